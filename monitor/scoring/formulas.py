"""From counts to the values, supports and intervals of the metrics that are hits / (hits + misses)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from monitor.scoring.arrays import Array, product, ratio
from monitor.scoring.catalog import Needs, metric_named
from monitor.scoring.counts import Counts, Outcome, Plane
from monitor.scoring.intervals import IntervalMethod

# A rate a day is taken as a share of this many chances a day, which makes binomial methods into Poisson ones.
CHANCES_PER_DAY = 1e10

_ONE_ROW_OF_EACH = dict.fromkeys((Outcome.TP, Outcome.FP, Outcome.FN, Outcome.TN), 1)


class Scores(NamedTuple):
    """Each is [..., metric]."""

    value: Array
    low: Array
    high: Array
    support: Array

    @classmethod
    def side_by_side(cls, parts: Sequence[Scores]) -> Scores:
        return cls(*(np.concatenate(arrays, axis=-1) for arrays in zip(*parts, strict=True)))

    def only(self) -> Scores:
        """The one metric that was scored, without the metric axis."""
        return Scores(*(array.squeeze(-1) for array in self))

    def withholding(self, mask: Array) -> Scores:
        undefined = mask | np.isnan(self.value)
        value, low, high = (np.where(undefined, np.nan, array) for array in (self.value, self.low, self.high))
        return Scores(value, low, high, self.support)


@dataclass(frozen=True)
class Binomial:
    """A metric as a sample of `hits + misses` equally heavy trials.

    A real hit weighs `odds` times a real miss. For F1 that is 2, which makes the sample tp in tp + fp + fn. Under
    weights, hits and misses are each an effective sample size, so ten misses that weigh 100 each count as ten trials.
    """

    hits: Array
    misses: Array
    odds: Array
    unit: Array

    def to_metric(self, share: Array) -> Array:
        return self.unit * ratio(share * self.odds, share * self.odds + 1 - share)

    def to_share(self, value: float) -> Array:
        share = value / self.unit
        return ratio(share, share + (1 - share) * self.odds)


class Formulas:
    """Several metrics at once. They make the last axis of each result."""

    def __init__(self, names: tuple[str, ...]) -> None:
        metrics = [metric_named(name) for name in names]
        self.hits = _terms([metric.hits for metric in metrics])
        self.misses = _terms([metric.misses for metric in metrics])
        self.of_traffic = np.array([metric.needs is Needs.NO_LABELS for metric in metrics])
        self._per_day = np.array([metric.per_day for metric in metrics])
        self._by_amount = np.array([metric.by_amount for metric in metrics])

    def scores(self, counts: Counts, *, days: Array | float, intervals: IntervalMethod | None) -> Scores:
        value = self.values(counts, days=days)
        low = high = np.full(value.shape, np.nan)
        if intervals:
            sample = self.binomial(counts, days=days)
            low, high = map(sample.to_metric, intervals(sample.hits, sample.misses))
        return Scores(value, low, high, self.support(counts))

    def values(self, counts: Counts, *, days: Array | float) -> Array:
        hits, misses = self.sums(counts)
        return ratio(hits, np.where(self._per_day, days, hits + misses))

    def sums(self, counts: Counts) -> tuple[Array, Array]:
        """Of the hits, and of the misses."""
        return self._sum(counts, self.hits), self._sum(counts, self.misses)

    def support(self, counts: Counts) -> Array:
        """Rows in the denominator. A rate a day has time there, and is never short of it."""
        return np.where(self._per_day, np.inf, product(counts.rows.array, np.sign(self.hits + self.misses)))

    def binomial(self, counts: Counts, *, days: Array | float) -> Binomial:
        hits, misses = self.sums(counts)
        hit_weight, miss_weight = self._typical_weight(counts, self.hits), self._typical_weight(counts, self.misses)
        trial_hits = hits / hit_weight
        if not self._per_day.any():
            return Binomial(trial_hits, misses / miss_weight, odds=hit_weight / miss_weight, unit=np.ones(1))
        return Binomial(
            trial_hits,
            misses=np.where(self._per_day, days * CHANCES_PER_DAY - trial_hits, misses / miss_weight),
            odds=np.where(self._per_day, 1, hit_weight / miss_weight),
            unit=np.where(self._per_day, CHANCES_PER_DAY * hit_weight, 1),
        )

    def _sum(self, counts: Counts, terms: Array, *, squared: bool = False) -> Array:
        """Each metric adds up its own plane."""
        weights, amounts = (Plane.SQUARED_WEIGHTS, Plane.SQUARED_AMOUNTS) if squared else (Plane.WEIGHTS, Plane.AMOUNTS)
        sums = product(counts.rows.array, terms)
        if counts.layout.weighted:
            sums = np.where(self.of_traffic, sums, product(counts.plane(weights).array, terms))
        if self._by_amount.any():
            sums = np.where(self._by_amount, product(counts.plane(amounts).array, terms), sums)
        return sums

    def _typical_weight(self, counts: Counts, terms: Array) -> Array:
        """Sum of squares over sum. One imagined row per cell keeps a heavy cell that is still empty in the estimate."""
        largest = terms.max(0)
        are_alike = ((terms == 0) | (terms == largest)).all()
        if are_alike and not counts.layout.weighted and not self._by_amount.any():
            return np.where(largest > 0, largest, 1)
        padded = counts.with_more_rows(_ONE_ROW_OF_EACH)
        typical = self._squares_over_sum(padded, terms)
        if self._by_amount.any():  # A few rows seldom include one of the largest, which all of that label may show.
            of_the_label = self._squares_over_sum(padded.without(counts), terms)
            typical = np.where(self._by_amount, np.maximum(typical, of_the_label), typical)
        return typical

    def _squares_over_sum(self, counts: Counts, terms: Array) -> Array:
        squares = self._sum(counts, terms**2, squared=True)
        return ratio(squares, self._sum(counts, terms) * (squares > 0), otherwise=1)


def _terms(by_metric: Sequence[Mapping[Outcome, float]]) -> Array:
    """[outcome, metric]"""
    return np.array([[terms.get(outcome, 0) for terms in by_metric] for outcome in Outcome], float)


@cache
def formulas(*metrics: str) -> Formulas:
    return Formulas(metrics)


@dataclass(frozen=True)
class Sample:
    """Some days' rows, ready to be scored."""

    counts: Counts
    traffic: Counts
    """The rows that were predicted in those days. Under `window_by: label`, they are not those that were labeled."""
    days: float

    def __getitem__(self, leading: Array | int | slice) -> Sample:
        return Sample(self.counts[leading], self.traffic[leading], self.days)

    def counts_for(self, metric: str) -> Counts:
        return self.traffic if metric_named(metric).needs is Needs.NO_LABELS else self.counts

    def value(self, metric: str) -> Array:
        return formulas(metric).values(self.counts_for(metric), days=self.days).squeeze(-1)

    def scores(self, metrics: tuple[str, ...], *, intervals: IntervalMethod | None) -> Scores:
        table = formulas(*metrics)
        by_label = table.scores(self.counts, days=self.days, intervals=intervals)
        if self.traffic.array is self.counts.array or not table.of_traffic.any():
            return by_label
        by_prediction = table.scores(self.traffic, days=self.days, intervals=intervals)
        return Scores(*(np.where(table.of_traffic, *pair) for pair in zip(by_prediction, by_label, strict=True)))
