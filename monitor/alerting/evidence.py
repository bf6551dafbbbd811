"""Whether chance can explain a shortfall, over a window or over its most recent part.

The evidence of a span is the one-sided binomial log-likelihood ratio against the floor, divided by how much more the
model's own history varies than independent rows would. The spans are the last 5, 10, 20 ... minutes, and the window.
"""

from typing import NamedTuple

import numpy as np

from monitor.config.floors import Floor
from monitor.scoring import guards
from monitor.scoring.counts import FN, FP, TN, TP, Array, rows, sides
from monitor.scoring.formulas import AREAS, PER_DAY, average_of, formulas, mean_weights, needs
from monitor.scoring.reading import Reading
from monitor.times import DAY_MINUTES

BAR = 12.5
"""At one look a minute, a model exactly at its floor passes this less than once a year."""

SHORTEST_SPAN = 5
_SPANS_BEYOND_WINDOW = (2 * DAY_MINUTES, 4 * DAY_MINUTES, 7 * DAY_MINUTES)


class Evidence(NamedTuple):
    """Of the span where it is strongest, for each slot."""

    strength: Array
    minutes: Array


class Trials(NamedTuple):
    """A metric as a binomial sample, in which a bad trial is one that counts against the floor."""

    bad: Array
    good: Array
    allowed: Array
    """The share of bad trials at which the metric equals its floor."""


def is_binomial(floor: Floor) -> bool:
    return floor.metric not in AREAS and not average_of(floor.metric)


def can_be_critical(floor: Floor) -> bool:
    return floor.critical and is_binomial(floor)


def spans(floor: Floor, minutes: int) -> list[int]:
    if _needs_whole_window(floor):
        return [minutes]
    return [*(SHORTEST_SPAN << step for step in range(20) if SHORTEST_SPAN << step < minutes), minutes]


def warning_spans(floor: Floor, minutes: int) -> list[int]:
    """`spans`, and then longer ones, in which a small fall at low volume can show."""
    if _needs_whole_window(floor):
        return [minutes]
    return [*spans(floor, minutes), *(span for span in _SPANS_BEYOND_WINDOW if span > minutes)]


def _needs_whole_window(floor: Floor) -> bool:
    """Traffic has its rush hours, and the newest rows are never labeled yet."""
    return floor.metric in PER_DAY or floor.metric.startswith("label_coverage")


def span_counts(reading: Reading, floor: Floor, minutes: int) -> Array:
    """The newest rows. A metric that needs no label goes by prediction time, even under `window_by: label`."""
    read = reading.past.traffic if needs(floor.metric) == "nothing" else reading.past.counts
    return reading.view(read(0, min(minutes, max(reading.past.depth, reading.minutes))))


def trials_of(floor: Floor, counts: Array, days: Array | float) -> Trials:
    share = formulas(floor.metric).share(counts, days)
    limit = share.from_metric(floor.limit)
    if floor.is_ceiling:
        return Trials(bad=share.hits, good=share.misses, allowed=limit)
    return Trials(bad=share.misses, good=share.hits, allowed=1 - limit)


def log_likelihood_ratio(bad: Array, good: Array, allowed: Array) -> Array:
    """How much better the share of bad trials fits itself than the allowed share. 0 unless it is the higher."""
    trials = bad + good
    allowed = np.broadcast_to(np.clip(allowed, 1e-15, 1 - 1e-15), trials.shape)
    over = bad > allowed * trials
    bad, good, trials, allowed = bad[over], good[over], trials[over], allowed[over]
    result = np.zeros(over.shape)
    result[over] = bad * np.log(bad / (trials * allowed)) + good * np.log(good.clip(1e-300) / (trials * (1 - allowed)))
    return result


def weigh(reading: Reading, floor: Floor, dispersion: Array) -> Evidence:
    """`dispersion` has the shape [span, slot], and starts with those of `spans`."""
    lengths, expected = spans(floor, reading.minutes), expected_coverage(reading)
    strengths = []
    for minutes, scale in zip(lengths, dispersion[: len(lengths)], strict=True):
        counts = span_counts(reading, floor, minutes)
        if labels_may_lag(reading, floor) and not (order_is_random(reading) and minutes == reading.minutes):
            counts = with_benefit_of_doubt(counts, expected, floor)
        strengths.append(log_likelihood_ratio(*trials_of(floor, counts, minutes / DAY_MINUTES))[..., 0] / scale)
    return Evidence(np.max(strengths, axis=0), np.array(lengths)[np.argmax(strengths, axis=0)])


def labels_may_lag(reading: Reading, floor: Floor) -> bool:
    return needs(floor.metric) != "nothing" and reading.rubric.guarded and not reading.rubric.by_label


def order_is_random(reading: Reading) -> bool:
    """Whether labels are known to take as long for one outcome as for the other."""
    return reading.past.delays is not None and not reading.past.delays.skewed


def expected_coverage(reading: Reading) -> Array:
    """[..., slot, side]: the share of rows that will have a label in the end."""
    return np.asarray(np.fmax(reading.settled_coverage, guards.coverage(rows(reading.counts))))


def with_benefit_of_doubt(counts: Array, expected: Array, floor: Floor) -> Array:
    """Guard 2 for a span: labels still to come are taken to favour the model, so their order can't matter."""
    table = formulas(floor.metric)
    labeled, unlabeled = sides(rows(counts))
    if not unlabeled.any():
        return counts
    missing = (expected * (labeled + unlabeled) - labeled).clip(0)
    merit = (table.hits - table.misses)[:, 0] * (-1 if floor.is_ceiling else 1)
    weight, counts = mean_weights(counts), counts.copy()
    for side, cells in enumerate(((TP, FP), (FN, TN))):
        for plane in range(counts.shape[-2]):
            counts[..., plane, max(cells, key=merit.__getitem__)] += missing[..., side] * weight[..., side] ** plane
    return counts
