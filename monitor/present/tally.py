"""Sums by step of time and by place, kept by the hour."""

from collections.abc import Mapping

import numpy as np

from monitor.scoring.arrays import Array
from monitor.scoring.buckets import MinuteBuckets, entries_of
from monitor.signals.series import STEP_MINUTES, Series
from monitor.times import HOUR_MINUTES, Span, merge_spans

type Stored = Mapping[tuple[str, int], bytes]
"""By the name of a part, and by hour since 1970."""

_FAR_AHEAD = 2**31 - HOUR_MINUTES


class Tally:
    def __init__(self, name: str, stored: Stored) -> None:
        self._name, self._buckets = name, MinuteBuckets()
        self._unsaved_hours: set[int] = set()
        for (part, hour), packed in stored.items():
            if part == name:
                self._buckets.load(hour * HOUR_MINUTES, packed)

    def replace(self, spans: list[Span], *, minute: Array, place: Array, value: Array) -> None:
        entries = entries_of(minute.astype(np.int64), place.astype(np.int64), value)
        self._unsaved_hours |= self._buckets.replace_hours(spans, entries)

    def keep_since(self, minute: int) -> None:
        self._unsaved_hours |= {dropped // HOUR_MINUTES for dropped in self._buckets.keep(minute, _FAR_AHEAD)}

    def clear(self) -> None:
        self.keep_since(_FAR_AHEAD)

    def total(self, span: Span, *, places: int) -> Array:
        return self._buckets.total(*span, size=places)[:places]

    def series(self, span: Span, *, places: int, cell_of_place: Array | None = None) -> Series:
        """The span must be of whole steps."""
        (start, end), entries = span, self._buckets.entries(*span)
        cell_of_place = np.arange(places) if cell_of_place is None else cell_of_place
        steps, cells = (end - start) // STEP_MINUTES, int(cell_of_place.max()) + 1
        target = (entries["minute"] - start) // STEP_MINUTES * cells + cell_of_place[entries["flat"]]
        rows = np.bincount(target, entries["value"], steps * cells).astype(float, copy=False)
        return Series(start // STEP_MINUTES, rows.reshape(steps, cells))

    def take_unsaved(self) -> Stored:
        hours, self._unsaved_hours = self._unsaved_hours, set()
        return {
            (self._name, hour): self._buckets.entries(hour * HOUR_MINUTES, (hour + 1) * HOUR_MINUTES).tobytes()
            for hour in hours
        }


def raise_to(tally: Tally, before: Series, found: Series) -> Series:
    """Puts in the steps that were found with no fewer rows. Rows that came did come, also if they are deleted since."""
    steps = np.arange(found.start, found.end)
    known = before.between(steps, steps + 1)
    has_changed = (found.totals >= known.sum(-1)) & (found.rows != known).any(-1)
    step, place = np.nonzero(found.rows * has_changed[:, None])
    spans = merge_spans([(one * STEP_MINUTES, (one + 1) * STEP_MINUTES) for one in steps[has_changed].tolist()])
    tally.replace(spans, minute=steps[step] * STEP_MINUTES, place=place, value=found.rows[step, place])
    rows = before.rows.copy()
    rows[steps[has_changed] - before.start] = found.rows[has_changed]
    return Series(before.start, rows)
