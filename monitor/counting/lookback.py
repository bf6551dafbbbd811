"""The daemon's counts as scoring wants them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from monitor.scoring.arrays import Array
from monitor.scoring.counts import Confusion, Outcomes, Plane
from monitor.scoring.delays import Delays
from monitor.scoring.lookback import EVERYTHING, Ages, Counted, LabelFacts, Stall, stalled
from monitor.times import Span


@dataclass(frozen=True, kw_only=True)
class SideFacts:
    """What is known of a model besides its counts."""

    delays: Delays | None = None
    labels: LabelFacts
    repeated_rows: Mapping[int, int] = field(default_factory=dict)
    """By the minutes of the window."""
    has_older_rows: bool = True
    """Than the lookback."""
    awaited: Collection[int] = ()
    """Slices without rows that count as occupied."""
    stalls: Sequence[Stall] = ()


class CurrentLookback:
    """A `Lookback` of one cycle, at the minute `now`. Its windows end where `span` does."""

    def __init__(
        self, by_window_time: Counted, by_prediction_time: Counted, facts: SideFacts, *, span: Span, now: int
    ) -> None:
        (start, end), self._now = span, now
        self._by_window_time, self._by_prediction_time, self._facts = by_window_time, by_prediction_time, facts
        self.end, self.delays, self.label_facts = end, facts.delays, facts.labels
        firsts = (by_window_time.first_minute, by_prediction_time.first_minute)
        self.depth = end - min([end, *(max(first, start) for first in firsts if first is not None)])
        self.depths = np.array([self.depth])
        self._sums: dict[tuple[Counted, Span], Confusion] = {}

    @cached_property
    def occupied(self) -> Array:
        is_occupied = self.counts(EVERYTHING).rows > 0
        is_occupied[list(self._facts.awaited)] = True
        return is_occupied

    @property
    def table_depths(self) -> Array:
        first = self._by_prediction_time.first_minute
        return np.array(
            [np.inf if first is None or first >= self.end or self._facts.has_older_rows else self.end - first]
        )

    def repeated_rows(self, window_minutes: int) -> Array:
        return np.array([self._facts.repeated_rows.get(window_minutes, 0)])

    def stalled(self, ages: Ages) -> Array:
        return stalled(self._facts.stalls, start=self.end - ages.oldest, end=self.end - ages.newest, now=self._now)

    def counts(self, ages: Ages) -> Confusion:
        return self._sum(self._by_window_time, ages)

    def traffic(self, ages: Ages) -> Confusion:
        return self._sum(self._by_prediction_time, ages)

    def older_half(self) -> Confusion:
        return self.counts(Ages(newest=self.depth // 2, oldest=self.depth))

    def rows_by_block(
        self, ages: Ages, *, minutes: int, slices: Array, of_class: int | None, plane: Plane = Plane.ROWS
    ) -> Outcomes:
        start, end = self.end - ages.oldest, self.end - ages.newest
        entries, layout = self._by_window_time.entries((start, end)), self.counts(EVERYTHING).layout
        block = (entries["minute"].astype(np.int64) - start) // minutes
        return layout.rows_by_block(
            block,
            entries["flat"],
            entries["value"],
            blocks=(end - start) // minutes,
            slices=slices,
            of_class=of_class,
            plane=plane,
        )

    def _sum(self, counts: Counted, ages: Ages) -> Confusion:
        span = (self.end - min(ages.oldest, self.depth), self.end - ages.newest)
        if (counts, span) not in self._sums:
            confusion = counts.confusion(span)
            self._sums[counts, span] = confusion if self.label_facts.any_is_real else confusion.without_negatives()
        return self._sums[counts, span]
