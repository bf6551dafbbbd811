"""How the past is cut up: into periods that share an offset, and those into blocks whose labels are about as due."""

import math
from collections.abc import Iterable
from itertools import pairwise

import numpy as np

from monitor.scoring.arrays import Array
from monitor.times import DAY_MINUTES, HOUR_MINUTES, Span

_MOST_PERIODS = 130
_NEWEST_PERIODS = tuple(hours * HOUR_MINUTES for hours in (0, 6, 12, 18))
_NEWEST_BLOCKS = (5, 15, 30, 60, 120, 240, 36 * HOUR_MINUTES)


class Blocks:
    """All are newest first. Ages are minutes before `now`."""

    def __init__(self, *, now: int, depth: int, cuts: Iterable[int]) -> None:
        """`cuts` are ages at which a block must end."""
        length = DAY_MINUTES * math.ceil(depth / DAY_MINUTES / _MOST_PERIODS)
        periods = np.array([*_NEWEST_PERIODS, *range(DAY_MINUTES, max(depth, DAY_MINUTES) + length, length)])
        self.now = now
        self.bounds = np.unique(np.clip([*periods, *_NEWEST_BLOCKS, *cuts], 0, depth))
        self.period_days = np.diff(periods) / DAY_MINUTES
        self._period = periods.searchsorted(self.bounds[:-1], side="right") - 1

    @property
    def spans(self) -> list[Span]:
        return [(self.now - oldest, self.now - newest) for newest, oldest in pairwise(self.bounds.tolist())]

    def older_than(self, minutes: int) -> Array:
        return np.asarray(self.bounds[:-1] >= minutes)

    def periods_within(self, minutes: int) -> int:
        return int(self._period[~self.older_than(minutes)].max()) + 1

    def by_period(self, by_block: Array, *, within: int | None = None) -> Array:
        """From [series, block, ...] to [series, period, ...], of all the blocks or of those within so many minutes."""
        periods = len(self.period_days) if within is None else self.periods_within(within)
        adds = self._period == np.arange(periods)[:, None]
        return np.asarray((adds if within is None else adds & ~self.older_than(within)).astype(float) @ by_block)
