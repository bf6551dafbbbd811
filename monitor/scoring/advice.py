"""The best threshold for a goal, under constraints."""

from collections.abc import Callable
from dataclasses import dataclass
from decimal import ROUND_FLOOR, ROUND_HALF_EVEN, Context
from typing import NamedTuple

import numpy as np

from monitor.scoring.counts import FLAGGED_UNLABELED, FN, FP, TN, TP, UNFLAGGED_UNLABELED, Array, weights
from monitor.scoring.curves import Histogram
from monitor.scoring.formulas import formulas

_SLACK = 0.001


class Constraint(NamedTuple):
    metric: str
    limit: float
    is_ceiling: bool

    def holds(self, counts: Array, days: float) -> Array:
        value = formulas(self.metric).values(counts, days)[..., 0]
        return value <= self.limit if self.is_ceiling else value >= self.limit

    def __str__(self) -> str:
        return f"{self.metric} at {'most' if self.is_ceiling else 'least'} {self.limit:g}"


@dataclass(frozen=True)
class Goal:
    """The highest `metric`, or without one the lowest cost."""

    metric: str | None
    fp_cost: float = 0
    fn_cost: float = 0
    constraints: tuple[Constraint, ...] = ()

    def cost(self, counts: Array) -> Array:
        return weights(counts)[..., FP] * self.fp_cost + weights(counts)[..., FN] * self.fn_cost

    def merit(self, counts: Array, days: float) -> Array:
        merit = formulas(self.metric).values(counts, days)[..., 0] if self.metric else -self.cost(counts)
        return np.nan_to_num(merit, nan=-np.inf)


@dataclass(frozen=True)
class Search:
    goal: Goal
    days: float
    flagged_only: bool = False
    """Labels are one-sided, so only thresholds that flag no row which the deployed model let through can be judged."""

    def reach(self, histogram: Histogram) -> int:
        """How many bins a threshold may flag."""
        blocked = np.flatnonzero(histogram.unflagged & self.flagged_only)
        return int(blocked[0]) if len(blocked) else len(histogram.low)

    def best(self, histogram: Histogram) -> int | None:
        """How many bins to flag, or None if no threshold meets the constraints. F1 breaks ties."""
        counts = histogram.counts()[: self.reach(histogram) + 1]
        merit = self._merit(counts)
        if not np.isfinite(merit.max()):
            return None
        return int(np.argmax(np.where(merit == merit.max(), np.nan_to_num(formulas("f1").values(counts, 1)[:, 0]), -1)))

    def coarse_bins(self, histogram: Histogram) -> Array:
        """The bins inside which some order of the rows would give a threshold better than the best one so far."""
        counts, reach = histogram.counts(), self.reach(histogram)
        before, after = counts[:-1], counts[1:]
        positives, others = (
            np.isin(range(7), (TP, FN)),
            np.isin(range(7), (FP, TN, FLAGGED_UNLABELED, UNFLAGGED_UNLABELED)),
        )
        # Each metric is monotone in the positives and in the others flagged, so its extremes lie at these corners.
        corners = np.stack([before, after, np.where(positives, after, before), np.where(others, after, before)])
        best = self._merit(counts[: reach + 1]).max()
        slack = _SLACK * (1 if self.goal.metric or not np.isfinite(best) else abs(best))
        coarse: Array = (self.goal.merit(corners, self.days).max(0) > best + slack) & (histogram.low < histogram.high)
        for constraint in self.goal.constraints:
            coarse &= constraint.holds(corners, self.days).any(0)
        coarse[reach + 1 :] = False
        return coarse

    def _merit(self, counts: Array) -> Array:
        merit = self.goal.merit(counts, self.days)
        for constraint in self.goal.constraints:
            merit[~constraint.holds(counts, self.days)] = -np.inf
        if self.goal.metric:  # Flagging nothing can be the cheapest, but is no way to maximize a metric.
            merit[0] = -np.inf
        return merit


def threshold_flagging(
    histogram: Histogram, bins: int, as_stored: Callable[[float], float], prefer: float | None = None
) -> float:
    """A short number that flags exactly the first `bins` bins."""
    top = float(histogram.high[0])
    highest = float(histogram.low[bins - 1]) if bins else top + max(abs(top), 1e-30) / 10
    above = float(histogram.high[bins]) if bins < len(histogram.low) else highest - max(abs(highest), 1e-30) / 10
    roundings = (Context(digits, mode) for digits in range(1, 18) for mode in (ROUND_HALF_EVEN, ROUND_FLOOR))
    candidates = [prefer, *(float(rounding.create_decimal(highest)) for rounding in roundings)]
    return next((value for value in candidates if value is not None and above < as_stored(value) <= highest), highest)
