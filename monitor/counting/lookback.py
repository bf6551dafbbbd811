"""The daemon's counts as scoring wants them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from monitor.counting.minutes import MinuteCounts
from monitor.scoring.arrays import Array
from monitor.scoring.counts import Confusion, Outcomes
from monitor.scoring.delays import Delays
from monitor.scoring.lookback import EVERYTHING, Ages, LabelFacts
from monitor.times import Span


@dataclass(frozen=True, kw_only=True)
class SideFacts:
    """What is known of a model besides its counts."""

    delays: Delays | None
    labels: LabelFacts
    repeated_rows: Mapping[int, int]
    """By the minutes of the window."""
    has_older_rows: bool
    """Than the lookback."""
    awaited: Collection[int]
    """Slices without rows that count as occupied."""


class CurrentLookback:
    """A `Lookback` of one cycle, whose windows end at the minute `end`."""

    def __init__(
        self, by_window_time: MinuteCounts, by_prediction_time: MinuteCounts, facts: SideFacts, *, end: int
    ) -> None:
        self._by_window_time, self._by_prediction_time, self._facts = by_window_time, by_prediction_time, facts
        self.end, self.delays, self.label_facts = end, facts.delays, facts.labels
        firsts = (by_window_time.first_minute, by_prediction_time.first_minute)
        self.depth = end - min((first for first in firsts if first is not None), default=end)
        self.depths = np.array([self.depth])
        self._sums: dict[tuple[MinuteCounts, Span], Confusion] = {}

    @cached_property
    def occupied(self) -> Array:
        is_occupied = self.counts(EVERYTHING).rows > 0
        is_occupied[list(self._facts.awaited)] = True
        return is_occupied

    @property
    def table_depths(self) -> Array:
        first = self._by_prediction_time.first_minute
        return np.array([np.inf if first is None or self._facts.has_older_rows else self.end - first])

    def repeated_rows(self, window_minutes: int) -> Array:
        return np.array([self._facts.repeated_rows.get(window_minutes, 0)])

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
            confusion = counts.confusion(span)
            self._sums[counts, span] = confusion if self.label_facts.any_is_real else confusion.without_negatives()
        return self._sums[counts, span]
