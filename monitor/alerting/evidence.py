"""Whether chance can explain a shortfall, over a window or over its most recent part.

The evidence of a span is the one-sided binomial log-likelihood ratio against the floor, divided by how much more the
model's own history varies than independent rows would. The spans are the last 5, 10, 20 ... minutes, and the window.
"""

from typing import NamedTuple

import numpy as np

from monitor.config.floors import Floor
from monitor.scoring import guards
from monitor.scoring.counts import FN, FP, TN, TP, Array, rows, sides
from monitor.scoring.formulas import AREAS, PER_DAY, Formulas, average_of, formulas, mean_weights, needs
from monitor.scoring.reading import Reading
from monitor.times import DAY_MINUTES

BAR = 12.5
"""At one look a minute, a model exactly at its floor passes this less than once a year."""

SHORTEST_SPAN = 5


class Evidence(NamedTuple):
    """Of the span where it is strongest, for each slot."""

    strength: Array
    minutes: Array


def can_be_critical(floor: Floor) -> bool:
    return floor.critical and floor.metric not in AREAS and not average_of(floor.metric)


def spans(floor: Floor, minutes: int) -> list[int]:
    """Traffic has its rush hours and the newest rows are never labeled yet, so those are judged over whole windows."""
    if floor.metric in PER_DAY or floor.metric.startswith("label_coverage"):
        return [minutes]
    return [*(SHORTEST_SPAN << step for step in range(20) if SHORTEST_SPAN << step < minutes), minutes]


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
    """`dispersion` has the shape [span, slot]."""
    table, lengths = formulas(floor.metric), spans(floor, reading.minutes)
    labeled = needs(floor.metric) != "nothing"
    read = reading.past.counts if labeled else reading.past.traffic
    doubtful = labeled and reading.rubric.guarded and not reading.rubric.by_label
    independent = reading.past.delays is not None and not reading.past.delays.skewed
    expected = np.fmax(reading.settled_coverage, guards.coverage(rows(reading.counts)))
    strengths = []
    for minutes, scale in zip(lengths, dispersion, strict=True):
        counts = reading.view(read(0, minutes))
        if doubtful and not (independent and minutes == reading.minutes):
            counts = _with_benefit_of_doubt(counts, expected, table, floor)
        share = table.share(counts, minutes / DAY_MINUTES)
        limit = share.from_metric(floor.limit)
        trials = (share.hits, share.misses, limit) if floor.is_ceiling else (share.misses, share.hits, 1 - limit)
        strengths.append(log_likelihood_ratio(*trials)[..., 0] / scale)
    return Evidence(np.max(strengths, axis=0), np.array(lengths)[np.argmax(strengths, axis=0)])


def _with_benefit_of_doubt(counts: Array, expected: Array, table: Formulas, floor: Floor) -> Array:
    """Guard 2 for a span: labels still to come are taken to favour the model, so their order can't matter."""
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
