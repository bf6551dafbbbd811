"""A model's counts by the minute of one time axis, and which of them the store still lacks."""

from collections.abc import Iterable

import numpy as np

from monitor.config.model import Axis, Model
from monitor.counting.quarters import Quarters
from monitor.counting.slices import SliceIndex
from monitor.counting.spread import bucket_entries
from monitor.scoring.arrays import Array, rounded
from monitor.scoring.buckets import MinuteBuckets
from monitor.scoring.counts import Confusion, Plane
from monitor.source.groups import Groups, Kept
from monitor.times import Span


class MinuteCounts:
    def __init__(self, model: Model, slices: SliceIndex, axis: Axis, stored: Iterable[tuple[int, bytes]] = ()) -> None:
        """`stored` are packed minutes, in order."""
        self._model, self._layout, self.slices, self.axis = model, model.layout, slices, axis
        self._buckets = MinuteBuckets()
        for minute, packed in stored:
            self._buckets.load(minute, packed)
        self._unsaved: dict[int, bytes] = {}
        self.quarters = Quarters()

    @property
    def by_label(self) -> bool:
        return self.axis == "label"

    @property
    def first_minute(self) -> int | None:
        return self._buckets.first_minute()

    def take_unsaved(self) -> dict[int, bytes]:
        """The minutes that have changed since the last call, packed. An emptied one has no bytes."""
        unsaved, self._unsaved = self._unsaved, {}
        return unsaved

    def replace(self, spans: list[Span], groups: Groups, kept: Kept) -> list[int]:
        """Makes the spans hold just these groups. Returns the minutes that changed."""
        self.quarters.forget(minute for span in spans for minute in range(*span))
        return self._put(spans, self._entries(groups, kept))

    def replace_quarters(self, spans: list[Span], groups: Groups, kept: Kept) -> list[int]:
        """The same for spans that `quarters.to_recount` gave."""
        return self._put(*self.quarters.replace(spans, self._entries(groups, kept)))

    def _entries(self, groups: Groups, kept: Kept) -> Array:
        self.slices.admit(groups, kept)
        return bucket_entries(self._model, self.slices, groups, kept)

    def _put(self, spans: list[Span], entries: Array) -> list[int]:
        if len(self._layout.planes) > 1:
            entries["value"] = rounded(entries["value"])  # Else the noise in a sum would look like a change.
        changed = self._buckets.replace(spans, entries)
        self._unsaved |= changed
        return list(changed)

    def keep_only(self, span: Span) -> None:
        dropped = self._buckets.keep(*span)
        self.quarters.forget(dropped)
        self._unsaved |= dropped

    def confusion(self, span: Span) -> Confusion:
        return self._layout.confusion(self._buckets.total(*span, size=len(self.slices) * self._layout.size))

    def cells(self, spans: list[Span]) -> Array:
        """The whole model's rows in each cell."""
        each = (self.confusion(span).whole_model.cells(Plane.ROWS) for span in spans)
        return sum(each, np.zeros(self._layout.cells))

    def rows(self, span: Span) -> float:
        return float(self.confusion(span).whole_model.rows)

    def rows_by_minute(self, span: Span) -> dict[int, int]:
        return self._buckets.by_minute(*span, among=self._layout.is_whole_model_rows)

    def entries(self, span: Span) -> Array:
        return self._buckets.entries(*span)
