"""The share of each outcome's labels that should have come by now, for rows of each age.

Labels that come each night at 02:00, or never on a Sunday, wait by the hour of their prediction. So each age goes by
the settled rows of the same hour of the week, where those differ beyond chance, or else of the day, or else by all.
"""

import numpy as np

from monitor.estimating.lesson import DELAY, DELAY_EDGES, WEEK_HOURS, Answer
from monitor.scoring.arrays import Array, ratio
from monitor.times import HOUR_MINUTES

_POINTS = 24  # In each span of ages.
_BEYOND_CHANCE = 5  # Squared standard errors.
_GAP_BY_CHANCE = 1.6  # Passed about once in a hundred times.
_NEVER = 2.0**24  # Minutes.


class _Waits:
    """One outcome's delays, by the hour of the prediction within a period."""

    def __init__(self, delays: Array, *, period: int) -> None:
        self.period = period
        keys = self._key(delays["hour"], np.minimum(delays["minutes"], _NEVER - 1))
        order = keys.argsort()
        self._keys, self._running = keys[order], np.concatenate([[0], delays["rows"][order].astype(float).cumsum()])

    def _key(self, hour: Array, minutes: Array | float) -> Array:
        return np.asarray((hour % self.period).astype(float) * _NEVER + minutes)

    def under(self, hour: Array, minutes: Array | float) -> Array:
        """The rows of that hour which waited less."""
        first, last = (self._keys.searchsorted(self._key(hour, limit)) for limit in (0, minutes))
        return np.asarray(self._running[last] - self._running[first])


def _by_period(delays: Array) -> list[_Waits]:
    return [_Waits(delays, period=period) for period in (1, 24, WEEK_HOURS)]


def _differ(one: Array, other: Array) -> bool:
    """By Kolmogorov and Smirnov's test. Within a step of delays only their mean is known, so it goes by steps."""
    edges = [0, *DELAY_EDGES, _NEVER, np.inf]
    counts = np.array(
        [np.histogram(own["minutes"].clip(max=_NEVER), edges, weights=own["rows"])[0] for own in (one, other)]
    )
    sizes = counts.sum(-1, keepdims=True)
    gap = abs(np.diff(counts.cumsum(-1) / sizes, axis=0)).max()
    return bool(gap > _GAP_BY_CHANCE * np.sqrt((1 / sizes).sum()))


class Pace:
    def __init__(self, packed: bytes, *, sides: int) -> None:
        delays = np.frombuffer(packed, DELAY)
        own = [
            delays[(delays["side"] == side) & (delays["answer"] == answer)]
            for side in range(sides)
            for answer in Answer
        ]
        self.labels = np.array([one["rows"][np.isfinite(one["minutes"])].sum() for one in own]).reshape(sides, -1)
        """[side, answer]: how many it was learned from."""
        self._waits = []
        for right, wrong in zip(own[:: len(Answer)], own[1 :: len(Answer)], strict=True):
            # Chance alone would make one seem the slower, and every unlabeled row the likelier to be that.
            are_told_apart = len(right) and len(wrong) and _differ(right, wrong)
            together = np.concatenate([right, wrong]) if len(right) or len(wrong) else delays
            self._waits += [_by_period(right), _by_period(wrong)] if are_told_apart else [_by_period(together)] * 2

    def come(self, bounds: Array, *, now: int) -> Array:
        """[side, block, answer], for the rows between each two ages in minutes."""
        lengths = np.diff(bounds)
        ages = bounds[:-1, None] + lengths[:, None] * (np.arange(_POINTS) + 0.5) / _POINTS
        hours = (now - ages) // HOUR_MINUTES
        hours_per_point = (lengths / HOUR_MINUTES).clip(1, _POINTS) / _POINTS
        by_outcome = []
        for at_any_time, *by_period in self._waits:
            in_all = at_any_time.under(hours, _NEVER)
            share = ratio(at_any_time.under(hours, ages), in_all, otherwise=0).mean(-1)
            for waits in by_period:
                came, rows = (waits.under(hours, limit).sum(-1) * hours_per_point for limit in (ages, _NEVER))
                share = _as_far_as_it_differs(came, rows, usual=share)
            by_outcome.append(share)
        return np.reshape(by_outcome, (*self.labels.shape, -1)).swapaxes(1, 2)


def _as_far_as_it_differs(came: Array, rows: Array, *, usual: Array) -> Array:
    own = ratio(came, rows, otherwise=0)
    between = (own + usual) / 2
    surprise = ratio(rows * (own - usual) ** 2, between * (1 - between), otherwise=0)
    return np.asarray(usual + (own - usual) * (1 - ratio(_BEYOND_CHANCE, surprise, otherwise=1)).clip(0))
