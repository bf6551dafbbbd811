"""Every metric that comes from counts, as hits / (hits + misses).

That one form gives the value, the support, the interval and the evidence against a floor.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Literal

import numpy as np

from monitor.scoring.counts import Array, product, ratio, rows, sides, squares, weights

AREAS = ("average_precision", "roc_auc")
PER_DAY = ("flagged_per_day", "false_alarms_per_day")
LOWER_IS_BETTER = ("fpr", "false_alarms_per_day")
AVERAGES = ("macro", "weighted", "micro")

# A rate a day is taken as a share of this many chances a day, which makes binomial methods into Poisson ones.
CHANCES_PER_DAY = 1e10

Needs = Literal["nothing", "flagged", "both"]
"""The sides whose labels a metric rests on."""

#                                  tp fp fn tn  unlabeled: flagged, unflagged
_FORMULAS: dict[str, tuple[Sequence[float], Sequence[float], Needs]] = {
    "precision": ((1, 0, 0, 0, 0, 0), (0, 1, 0, 0, 0, 0), "flagged"),
    "recall": ((1, 0, 0, 0, 0, 0), (0, 0, 1, 0, 0, 0), "both"),
    "accuracy": ((1, 0, 0, 1, 0, 0), (0, 1, 1, 0, 0, 0), "both"),
    "fpr": ((0, 1, 0, 0, 0, 0), (0, 0, 0, 1, 0, 0), "both"),
    "prevalence": ((1, 0, 1, 0, 0, 0), (0, 1, 0, 1, 0, 0), "both"),
    "flag_rate": ((1, 1, 0, 0, 1, 0), (0, 0, 1, 1, 0, 1), "nothing"),
    "flagged_per_day": ((1, 1, 0, 0, 1, 0), (0, 0, 0, 0, 0, 0), "nothing"),
    "false_alarms_per_day": ((0, 1, 0, 0, 0, 0), (0, 0, 0, 0, 0, 0), "flagged"),
    "label_coverage": ((1, 1, 1, 1, 0, 0), (0, 0, 0, 0, 1, 1), "nothing"),
    "label_coverage_flagged": ((1, 1, 0, 0, 0, 0), (0, 0, 0, 0, 1, 0), "nothing"),
    "label_coverage_unflagged": ((0, 0, 1, 1, 0, 0), (0, 0, 0, 0, 0, 1), "nothing"),
}


def lead_metrics(betas: Sequence[float]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(["precision", "recall", "f1", *(f"f{beta:g}" for beta in betas)]))


def class_metrics(betas: Sequence[float]) -> tuple[str, ...]:
    """The metrics of a binary model, a rule, or one class against the rest."""
    return tuple(dict.fromkeys([*lead_metrics(betas), *_FORMULAS]))


def overall_metrics(betas: Sequence[float]) -> tuple[str, ...]:
    """The metrics of a multi-class model as a whole."""
    return (
        *(f"{name}_{average}" for average in AVERAGES for name in lead_metrics(betas)),
        "accuracy",
        "label_coverage",
    )


def average_of(metric: str) -> tuple[str, str] | None:
    """("f1", "macro") for f1_macro."""
    base, _, average = metric.rpartition("_")
    return (base, average) if average in AVERAGES else None


def needs(metric: str) -> Needs:
    return _FORMULAS[metric][2] if metric in _FORMULAS else "both"


def _terms(metric: str) -> tuple[Sequence[float], Sequence[float]]:
    if metric in _FORMULAS:
        return _FORMULAS[metric][:2]
    beta_squared = float(metric.removeprefix("f")) ** 2
    return (1 + beta_squared, 0, 0, 0, 0, 0), (0, 1, beta_squared, 0, 0, 0)


@dataclass(frozen=True)
class Share:
    """A metric as a binomial sample: `hits` in `hits + misses` equally heavy trials.

    A real hit weighs `odds` times a real miss. For F1 that is 2, which makes the sample tp in tp + fp + fn. Under
    weights, hits and misses are each an effective sample size, so ten misses that weigh 100 each count as ten trials.
    """

    hits: Array
    misses: Array
    odds: Array
    unit: Array

    def to_metric(self, share: Array) -> Array:
        return self.unit * ratio(share * self.odds, share * self.odds + 1 - share)

    def from_metric(self, value: float) -> Array:
        share = value / self.unit
        return ratio(share, share + (1 - share) * self.odds)


class Formulas:
    """Several metrics at once. They make the last axis of each result."""

    def __init__(self, metrics: tuple[str, ...]) -> None:
        self.metrics = metrics
        hits, misses = zip(*map(_terms, metrics), strict=True)
        self.hits, self.misses = (np.pad(np.array(terms, float).T, ((0, 1), (0, 0))) for terms in (hits, misses))
        self.needs = np.array([needs(metric) for metric in metrics])
        self._per_day = np.isin(metrics, PER_DAY)
        self._of_rows = self.needs == "nothing"  # Traffic and coverage describe rows, whatever their weight.

    def values(self, counts: Array, days: Array | float) -> Array:
        hits, misses = self.sums(counts)
        return ratio(hits, np.where(self._per_day, days, hits + misses))

    def sums(self, counts: Array) -> tuple[Array, Array]:
        return self._sum(counts, self.hits), self._sum(counts, self.misses)

    def support(self, counts: Array) -> Array:
        """Rows in the denominator. A rate a day has time there, and is never short of it."""
        return np.where(self._per_day, np.inf, product(rows(counts), np.sign(self.hits + self.misses)))

    def share(self, counts: Array, days: Array | float) -> Share:
        hits, misses = self.sums(counts)
        hit_weight, miss_weight = self._typical_weight(counts, self.hits), self._typical_weight(counts, self.misses)
        if self._per_day.any():
            misses = np.where(self._per_day, days * CHANCES_PER_DAY - hits, misses)
        unit = np.where(self._per_day, CHANCES_PER_DAY, 1)
        return Share(hits / hit_weight, misses / miss_weight, hit_weight / miss_weight, unit)

    def _sum(self, counts: Array, terms: Array) -> Array:
        if counts.shape[-2] == 1:
            return product(rows(counts), terms)
        return np.where(self._of_rows, product(rows(counts), terms), product(weights(counts), terms))

    def _typical_weight(self, counts: Array, terms: Array) -> Array:
        """Sum of squares over sum. One imagined row per cell keeps a heavy cell that is still empty in the estimate."""
        if counts.shape[-2] == 1 and np.isin(terms / terms.max(0).clip(1e-9), (0, 1)).all():
            return np.where(terms.any(0), terms.max(0), 1)
        imagined = np.zeros(rows(counts).shape)
        imagined[..., :4] = np.repeat(mean_weights(counts), 2, axis=-1)
        square = product(squares(counts) + imagined**2, terms**2)
        return np.where(self._of_rows, 1, ratio(square, product(weights(counts) + imagined, terms), 1))


def mean_weights(counts: Array) -> Array:
    """The mean weight of a labeled row, as [..., (flagged, unflagged)]."""
    return ratio(sides(weights(counts))[0], sides(rows(counts))[0], 1)


@cache
def formulas(*metrics: str) -> Formulas:
    return Formulas(metrics)
