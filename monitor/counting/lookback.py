"""The daemon's counts as scoring wants them."""

from collections.abc import Collection
from functools import cached_property

import numpy as np

from monitor.counting.minutes import MinuteCounts
from monitor.scoring.arrays import Array
from monitor.scoring.counts import Confusion, Outcomes
from monitor.scoring.delays import Delays
from monitor.scoring.lookback import EVERYTHING, Ages
from monitor.times import Span


class CurrentLookback:
    """A `Lookback` of one cycle, whose windows end at the minute `end`."""

    def __init__(
        self,
        by_window_time: MinuteCounts,
        by_prediction_time: MinuteCounts,
        *,
        end: int,
        delays: Delays | None,
        awaited: Collection[int] = (),
    ) -> None:
        """`awaited` are slices without rows that count as occupied."""
        self._by_window_time, self._by_prediction_time = by_window_time, by_prediction_time
        self.end, self.delays, self._awaited = end, delays, awaited
        firsts = (by_window_time.first_minute, by_prediction_time.first_minute)
        self.depth = end - min((first for first in firsts if first is not None), default=end)
        self.depths = np.array([self.depth])
        self._sums: dict[tuple[MinuteCounts, Span], Confusion] = {}

    @cached_property
    def occupied(self) -> Array:
        is_occupied = self.counts(EVERYTHING).rows > 0
        is_occupied[list(self._awaited)] = True
        return is_occupied

    def counts(self, ages: Ages) -> Confusion:
        return self._sum(self._by_window_time, ages)

    def traffic(self, ages: Ages) -> Confusion:
        return self._sum(self._by_prediction_time, ages)

    def older_half(self) -> Confusion:
        return self.counts(Ages(newest=self.depth // 2, oldest=self.depth))

    def rows_by_block(self, ages: Ages, *, minutes: int, slices: Array, of_class: int | None) -> Outcomes:
        span = (self.end - ages.oldest, self.end - ages.newest)
        return self._by_window_time.rows_by_block(span, minutes=minutes, slices=slices, of_class=of_class)

    def _sum(self, counts: MinuteCounts, ages: Ages) -> Confusion:
        span = (self.end - min(ages.oldest, self.depth), self.end - ages.newest)
        if (counts, span) not in self._sums:
            self._sums[counts, span] = counts.confusion(span)
        return self._sums[counts, span]
