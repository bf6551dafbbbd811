"""The best threshold for a goal, under constraints."""

from collections.abc import Callable
from dataclasses import dataclass
from decimal import ROUND_FLOOR, ROUND_HALF_EVEN, Context

import numpy as np

from monitor.scoring.arrays import Array
from monitor.scoring.counts import Counts, Outcome
from monitor.scoring.curves import Histogram
from monitor.scoring.formulas import Sample
from monitor.text import format_exact

_SLACK = 0.001
_POSITIVE = np.isin(list(Outcome), (Outcome.TP, Outcome.FN))


@dataclass(frozen=True, kw_only=True)
class Constraint:
    metric: str
    limit: float
    is_ceiling: bool

    def holds(self, sample: Sample) -> Array:
        value = sample.value(self.metric)
        return value <= self.limit if self.is_ceiling else value >= self.limit

    def __str__(self) -> str:
        return f"{self.metric} at {'most' if self.is_ceiling else 'least'} {format_exact(self.limit)}"


@dataclass(frozen=True, kw_only=True)
class Goal:
    """The highest `metric`, or without one the lowest cost."""

    metric: str | None
    fp_cost: float = 0
    fn_cost: float = 0
    constraints: tuple[Constraint, ...] = ()

    def cost(self, sample: Sample) -> Array:
        weights = sample.counts.weights
        return np.asarray(weights[Outcome.FP] * self.fp_cost + weights[Outcome.FN] * self.fn_cost)

    def merit(self, sample: Sample) -> Array:
        return np.nan_to_num(sample.value(self.metric) if self.metric else -self.cost(sample), nan=-np.inf)


@dataclass(frozen=True, kw_only=True)
class Search:
    goal: Goal
    days: float
    flagged_only: bool = False
    """Labels are one-sided, so only thresholds that flag no row which the deployed model let through can be judged."""

    def reach(self, histogram: Histogram) -> int:
        """How many bins a threshold may flag."""
        blocked = np.flatnonzero(histogram.unflagged & self.flagged_only)
        return int(blocked[0]) if len(blocked) else len(histogram)

    def candidates(self, histogram: Histogram) -> Sample:
        """By how many bins they flag, from none on."""
        return histogram.sweep(days=self.days)[: self.reach(histogram) + 1]

    def best(self, histogram: Histogram) -> int | None:
        """How many bins to flag, or None if no threshold meets the constraints. F1 breaks ties."""
        candidates = self.candidates(histogram)
        merit = self._merit(candidates)
        if not np.isfinite(merit.max()):
            return None
        f1 = np.nan_to_num(candidates.value("f1"))
        return int(np.argmax(np.where(merit == merit.max(), f1, -np.inf)))

    def coarse_bins(self, histogram: Histogram) -> Array:
        """The bins inside which some order of the rows would give a threshold better than the best one so far."""
        sweep = histogram.sweep(days=self.days)
        corners = Sample(_corners(sweep.counts), _corners(sweep.traffic), self.days)
        best = self._merit(self.candidates(histogram)).max()
        slack = _SLACK * (1 if self.goal.metric or not np.isfinite(best) else abs(best))
        coarse: Array = (self.goal.merit(corners).max(0) > best + slack) & (histogram.low < histogram.high)
        for constraint in self.goal.constraints:
            coarse &= constraint.holds(corners).any(0)
        coarse[self.reach(histogram) + 1 :] = False
        return coarse

    def _merit(self, candidates: Sample) -> Array:
        merit = self.goal.merit(candidates)
        for constraint in self.goal.constraints:
            merit[~constraint.holds(candidates)] = -np.inf
        if self.goal.metric:  # Flagging nothing can be the cheapest, but is no way to maximize a metric.
            merit[0] = -np.inf
        return merit


def _corners(sweep: Counts) -> Counts:
    """[corner, bin]: with none of a bin's rows flagged, all, only its positives, and only the others.

    Each metric is monotone in the positives and in the others that are flagged, so its extremes lie there.
    """
    before, after = sweep.array[:-1], sweep.array[1:]
    corners = [before, after, np.where(_POSITIVE, after, before), np.where(_POSITIVE, before, after)]
    return Counts(sweep.layout, np.stack(corners))


def threshold_flagging(
    histogram: Histogram, bins: int, *, as_stored: Callable[[float], float], prefer: float | None = None
) -> float:
    """A short number that flags exactly the first `bins` bins."""

    def step_from(score: float) -> float:
        return max(abs(score), 1e-30) / 10

    top = float(histogram.high[0])
    at_most = float(histogram.low[bins - 1]) if bins else top + step_from(top)
    above = float(histogram.high[bins]) if bins < len(histogram) else at_most - step_from(at_most)
    roundings = (Context(digits, mode) for digits in range(1, 18) for mode in (ROUND_HALF_EVEN, ROUND_FLOOR))
    shortest_first = [float(rounding.create_decimal(at_most)) for rounding in roundings]
    candidates = shortest_first if prefer is None else [prefer, *shortest_first]
    return next((value for value in candidates if above < as_stored(value) <= at_most), at_most)
