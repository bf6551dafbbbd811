"""A busy table's minutes by the quarter, so that a label has only a quarter of its minute recounted.

They are kept in memory alone, from the first time that a label touches a minute until that is recounted whole.
"""

from collections.abc import Container, Iterable
from itertools import pairwise

import numpy as np

from monitor.scoring.arrays import Array
from monitor.scoring.buckets import ENTRY, entries_of
from monitor.times import QUARTERS, Span, spans_of

_MOST_BYTES = 64 * 2**20


def minutes_of(quarters: Iterable[int]) -> list[Span]:
    return spans_of({quarter // QUARTERS for quarter in quarters})


class Quarters:
    """Each minute that it holds adds up to that minute's bucket."""

    def __init__(self) -> None:
        self._by_minute: dict[int, bytes] = {}
        self._bytes = 0

    def to_recount(self, touched: Container[int], *, within: list[Span]) -> list[Span]:
        """Spans of quarters: those of the minutes that were touched, and all of any minute that isn't held."""
        return spans_of(
            quarter
            for start, end in within
            for quarter in range(start * QUARTERS, end * QUARTERS)
            if quarter in touched or quarter // QUARTERS not in self._by_minute
        )

    def replace(self, spans: list[Span], entries: Array) -> tuple[list[Span], Array]:
        """Takes a recount of such spans. Returns the minutes that they are in, and all of those minutes' entries."""
        recounted = np.concatenate([np.arange(*span) for span in spans])
        minutes = np.unique(recounted // QUARTERS).tolist()
        held = np.frombuffer(b"".join(map(self._take, minutes)), ENTRY)
        joined = np.concatenate([held[~np.isin(held["minute"], recounted)], entries])
        joined = joined.take(joined["minute"].argsort(kind="stable"))
        starts = (joined["minute"] // QUARTERS).searchsorted(minutes).tolist()
        for minute, (first, last) in zip(minutes, pairwise([*starts, len(joined)]), strict=True):
            self._hold(minute, joined[first:last].tobytes())
        return spans_of(minutes), entries_of(joined["minute"] // QUARTERS, joined["flat"], joined["value"])

    def forget(self, minutes: Iterable[int]) -> None:
        for minute in minutes if self._by_minute else ():
            self._take(minute)

    def _hold(self, minute: int, packed: bytes) -> None:
        if packed and self._bytes + len(packed) <= _MOST_BYTES:
            self._by_minute[minute] = packed
            self._bytes += len(packed)

    def _take(self, minute: int) -> bytes:
        packed = self._by_minute.pop(minute, b"")
        self._bytes -= len(packed)
        return packed
