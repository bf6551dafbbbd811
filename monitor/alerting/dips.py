"""Whether chance can explain a value under its floor, given what the model usually scores.

A model at 0.83 with 100 rows a day reads under 0.80 a fifth of the time. So each recent span is compared with the rows
before it, and with the floor, and the strongest evidence counts. Only the slices that are under the floor are weighed.
"""

from typing import NamedTuple

import numpy as np

from monitor.alerting.evidence import (
    Evidence,
    Trials,
    counts_over,
    expected_coverage,
    labels_may_lag,
    order_is_random,
    trials_of,
    warning_spans,
    with_benefit_of_doubt,
)
from monitor.config.floors import Floor
from monitor.scoring.arrays import Array, ratio
from monitor.scoring.counts import Counts
from monitor.scoring.formulas import Scores, formulas
from monitor.scoring.intervals import Z
from monitor.scoring.lookback import EVERYTHING, Ages, last
from monitor.scoring.window import WindowScores
from monitor.times import DAY_MINUTES

WARNING_BAR = 7.0


class Dips(NamedTuple):
    """For each slice. They mean nothing where the value is not under the floor."""

    usual: Array
    """The metric over the rows older than the window. NaN if they are too few."""
    evidence: Evidence


class _Older(NamedTuple):
    counts: Counts
    days: Array


def weigh_dips(window: WindowScores, floor: Floor, *, under: Array, dispersion: dict[int, Array]) -> Dips:
    """`under` marks the slices to weigh, and `dispersion` is by span."""
    depths = np.broadcast_to(window.lookback.depths, under.shape)[under][:, None]
    everything = counts_over(window, floor, EVERYTHING)[under]
    is_doubtful = labels_may_lag(window, floor) and not order_is_random(window)
    expected = expected_coverage(window)[under]

    def older_than(minutes: int) -> _Older:
        newer = counts_over(window, floor, last(minutes))[under]
        return _Older(everything.without(newer), days=(depths - minutes).clip(0) / DAY_MINUTES)

    past = older_than(window.minutes)
    past_trials = trials_of(floor, past.counts, days=past.days)
    by_span = {}
    for minutes in warning_spans(floor, window.minutes):
        counts, before = counts_over(window, floor, last(minutes))[under], past_trials
        if minutes < window.minutes and is_doubtful:
            counts = with_benefit_of_doubt(counts, floor, coverage=expected)
        if minutes > window.minutes:
            older = older_than(minutes)
            before = trials_of(floor, older.counts, days=older.days)
        recent = trials_of(floor, counts, days=minutes / DAY_MINUTES)
        strength = np.maximum(recent.evidence(), _evidence_of_change(recent, before))
        by_span[minutes] = strength / np.broadcast_to(dispersion[minutes], under.shape)[under]

    strength, minutes_of_strongest = Evidence.strongest(by_span)
    evidence = Evidence(_in_place(strength, under), _in_place(minutes_of_strongest, under))
    return Dips(usual=_in_place(_usual(floor, past, window), under), evidence=evidence)


def _usual(floor: Floor, past: _Older, window: WindowScores) -> Array:
    scores = formulas(floor.metric).scores(past.counts, days=past.days, intervals=None)
    is_enough = past.days >= window.sample.days if floor.definition.per_day else scores.support >= floor.fewest_rows
    return np.where(is_enough, scores.value, np.nan).squeeze(-1)


def weigh_dips_of_average(window: WindowScores, floor: Floor, scores: Scores) -> Dips:
    """An average over classes is no binomial share, so its evidence comes from its interval, over the whole window."""
    error = standard_error(scores, upward=not floor.is_ceiling)
    standard_errors = ratio(abs(floor.limit - scores.value), error, otherwise=0)
    usual = np.full(scores.value.shape, np.nan)
    if window.lookback.depth > window.minutes:
        older = Ages(newest=window.minutes, oldest=window.lookback.depth)
        past = WindowScores(window.options, window.lookback, older).score(floor.metric)
        usual = np.where(past.support >= floor.fewest_rows, past.value, np.nan)
        joint_error = np.hypot(error, standard_error(past, upward=floor.is_ceiling))
        fall = scores.value - usual if floor.is_ceiling else usual - scores.value
        standard_errors = np.fmax(standard_errors, ratio(fall, joint_error, otherwise=0))
    return Dips(usual, Evidence(strength=standard_errors**2 / 2, minutes=np.full(usual.shape, window.minutes)))


def standard_error(scores: Scores, *, upward: bool) -> Array:
    """From one side of the interval."""
    reach = scores.high - scores.value if upward else scores.value - scores.low
    return np.asarray(reach / Z)


def _evidence_of_change(recent: Trials, before: Trials) -> Array:
    """Two rates against one, so that a short past, whose own rate is uncertain, proves less. 0 unless it got worse."""
    bad, good = recent.bad + before.bad, recent.good + before.good
    pooled = ratio(bad, bad + good, otherwise=0)
    worse_now = Trials(bad=recent.bad, good=recent.good, allowed=pooled)
    better_before = Trials(bad=before.good, good=before.bad, allowed=1 - pooled)
    return np.asarray(worse_now.evidence() + better_before.evidence())


def _in_place(values: Array, where: Array) -> Array:
    everywhere = np.full(where.shape, np.nan)
    everywhere[where] = values
    return everywhere
