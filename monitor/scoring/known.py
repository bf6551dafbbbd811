"""A timeline's counts as they stood at one moment."""

import numpy as np

from monitor.scoring.arrays import Array
from monitor.scoring.buckets import ENTRY
from monitor.scoring.counts import Confusion, Layout, Plane
from monitor.scoring.timeline import Changes
from monitor.times import Span


class KnownAt:
    """It is `Counted` for the minutes `kept`, at the last of them."""

    def __init__(
        self, layout: Layout, *, slices: int, settled: Changes, unassumed: Changes, kept: Span, waited_until: int
    ) -> None:
        """From the minute `waited_until` on, no row is assumed negative yet, and `unassumed` has the counts."""
        self._layout, self._size, (self._start, self._now) = layout, slices * layout.size, kept
        self._settled, self._unassumed, self._waited_until = settled, unassumed, waited_until

    @property
    def first_minute(self) -> int | None:
        minutes = self._settled.during(self._start, self._now).minute
        return int(minutes[0]) if len(minutes) else None

    def confusion(self, span: Span) -> Confusion:
        sums = np.zeros(self._size)
        for part in self._parts(span):
            sums += np.bincount(part.flat, part.value * (part.known <= self._now), self._size)
        # Adding and taking away weights or amounts leaves dust, also under 0 and where no row is.
        confusion = self._layout.confusion(sums.clip(0))
        has_rows = confusion.cells(Plane.ROWS) > 0
        return Confusion(self._layout, confusion.array * has_rows[..., None, :])

    def entries(self, span: Span) -> Array:
        known = Changes.in_order([part[part.known <= self._now] for part in self._parts(span)])
        entries = np.empty(len(known.minute), ENTRY)
        entries["minute"], entries["flat"], entries["value"] = known.minute, known.flat, known.value
        return entries

    def rows_by_minute(self, span: Span) -> dict[int, int]:
        entries = self.entries(span)
        entries = entries[self._layout.is_whole_model_rows(entries["flat"])]
        sums = np.bincount(entries["minute"] - self._start, entries["value"]).astype(int)
        (held,) = sums.nonzero()
        return dict(zip((held + self._start).tolist(), sums[held].tolist(), strict=True))

    def _parts(self, span: Span) -> tuple[Changes, Changes]:
        start, end = max(span[0], self._start), min(span[1], self._now)
        return self._settled.during(start, min(end, self._waited_until)), self._unassumed.during(
            max(start, self._waited_until), end
        )
