"""Whether chance can explain a value under its floor, given what the model usually scores.

A model at 0.83 with 100 rows a day reads under 0.80 a fifth of the time. So each recent span is compared with the rows
before it, and with the floor, and the strongest evidence counts. Only the slots that are under the floor are weighed.
"""

from typing import NamedTuple

import numpy as np

from monitor.alerting.evidence import (
    Trials,
    expected_coverage,
    labels_may_lag,
    log_likelihood_ratio,
    order_is_random,
    span_counts,
    trials_of,
    warning_spans,
    with_benefit_of_doubt,
)
from monitor.config.floors import Floor
from monitor.scoring.counts import Array, ratio
from monitor.scoring.formulas import PER_DAY, formulas
from monitor.scoring.intervals import Z
from monitor.scoring.reading import Reading, Scores
from monitor.times import DAY_MINUTES

WARNING_BAR = 7.0


class Dips(NamedTuple):
    """For each slot. They mean nothing where the value is not under the floor."""

    usual: Array
    """The metric over the rows older than the window. NaN if they are too few."""
    strength: Array
    minutes: Array
    """The span where the evidence is strongest."""


def weigh_dips(reading: Reading, floor: Floor, *, under: Array, dispersion: Array, depth: Array | int) -> Dips:
    """`under` marks the slots to weigh, `dispersion` is [span, slot], and `depth` is the age of the oldest row."""
    table = formulas(floor.metric)
    depths = np.broadcast_to(depth, under.shape)[under][:, None]
    lookback = span_counts(reading, floor, reading.past.depth)[under]
    doubtful = labels_may_lag(reading, floor) and not order_is_random(reading)
    expected = expected_coverage(reading)[under]

    def older_than(minutes: int) -> tuple[Array, Array]:
        """Their counts, and the days that they cover."""
        counts = (lookback - span_counts(reading, floor, minutes)[under]).clip(0)
        return counts, (depths - minutes).clip(0) / DAY_MINUTES

    past_counts, past_days = older_than(reading.minutes)
    past = trials_of(floor, past_counts, past_days)
    lengths, strengths = warning_spans(floor, reading.minutes), []
    for minutes, scale in zip(lengths, dispersion, strict=True):
        counts = span_counts(reading, floor, minutes)[under]
        if doubtful and minutes < reading.minutes:
            counts = with_benefit_of_doubt(counts, expected, floor)
        recent = trials_of(floor, counts, minutes / DAY_MINUTES)
        before = past if minutes <= reading.minutes else trials_of(floor, *older_than(minutes))
        strength = np.maximum(log_likelihood_ratio(*recent), _evidence_of_change(recent, before))
        strengths.append(strength[:, 0] / np.broadcast_to(scale, under.shape)[under])

    if floor.metric in PER_DAY:
        is_enough = past_days >= reading.days
    else:
        is_enough = table.support(past_counts) >= max(floor.min_support, 1)
    usual = np.where(is_enough, table.values(past_counts, past_days), np.nan)
    return Dips(
        usual=_in_place(usual[:, 0], under),
        strength=_in_place(np.max(strengths, axis=0), under),
        minutes=_in_place(np.array(lengths)[np.argmax(strengths, axis=0)], under),
    )


def weigh_dips_of_average(reading: Reading, floor: Floor, scores: Scores) -> Dips:
    """An average over classes is no binomial share, so its evidence comes from its interval, over the whole window."""
    value = scores.value[..., 0]
    error = standard_error(scores, upward=not floor.is_ceiling)
    standard_errors = ratio(abs(floor.limit - value), error, 0)
    usual = np.full(value.shape, np.nan)
    if (past_minutes := reading.past.depth - reading.minutes) > 0:
        past = Reading(reading.rubric, reading.past, past_minutes, age=reading.minutes).scores((floor.metric,))
        usual = np.where(past.support >= max(floor.min_support, 1), past.value, np.nan)[..., 0]
        joint_error = np.hypot(error, standard_error(past, upward=floor.is_ceiling))
        fall = value - usual if floor.is_ceiling else usual - value
        standard_errors = np.fmax(standard_errors, ratio(fall, joint_error, 0))
    return Dips(usual, strength=standard_errors**2 / 2, minutes=np.full(value.shape, reading.minutes))


def standard_error(scores: Scores, *, upward: bool) -> Array:
    """Of the first metric, from one side of its interval."""
    reach = scores.high - scores.value if upward else scores.value - scores.low
    return np.asarray(reach[..., 0] / Z)


def _evidence_of_change(recent: Trials, before: Trials) -> Array:
    """Two rates against one, so that a short past, whose own rate is uncertain, proves less. 0 unless it got worse."""
    bad, good = recent.bad + before.bad, recent.good + before.good
    pooled = ratio(bad, bad + good, 0)
    worse_now = log_likelihood_ratio(recent.bad, recent.good, pooled)
    better_before = log_likelihood_ratio(before.good, before.bad, 1 - pooled)
    return np.asarray(worse_now + better_before)


def _in_place(values: Array, where: Array) -> Array:
    everywhere = np.full(where.shape, np.nan)
    everywhere[where] = values
    return everywhere
