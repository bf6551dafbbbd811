"""Counts by the minute, with sums over any span at a cost that hardly grows with its length."""

from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np

from monitor.scoring.arrays import Array, rounded
from monitor.times import DAY_MINUTES, HOUR_MINUTES, Span

ENTRY = np.dtype([("minute", "<i4"), ("flat", "<u4"), ("value", "<f8")])
"""One count that is not zero. `flat` is its place in a flattened confusion. The store keeps these bytes too."""

_WORTH_SUMMING_BYTES = 1024


def entries_of(minute: Array, flat: Array, value: Array) -> Array:
    """Sorted entries, with the values of equal minutes and places added up."""
    keys, inverse = np.unique((minute.astype(np.int64) << 32) | flat, return_inverse=True)
    entries = np.empty(len(keys), ENTRY)
    entries["minute"], entries["flat"] = keys >> 32, keys & 0xFFFFFFFF
    entries["value"] = rounded(np.bincount(inverse, value, len(keys)))  # Else the noise would look like a change.
    return entries.compress(entries["value"] != 0)


def _cut(packed: bytes, start: int, end: int) -> slice:
    first, last = np.frombuffer(packed, ENTRY)["minute"].searchsorted((start, end)).tolist()
    return slice(first * ENTRY.itemsize, last * ENTRY.itemsize)


def _by_minute(packed: bytes, start: int, end: int) -> list[bytes]:
    if end - start == 1:
        return [packed]
    cuts = np.frombuffer(packed, ENTRY)["minute"].searchsorted(np.arange(start, end + 1)) * ENTRY.itemsize
    return [packed[first:last] for first, last in pairwise(cuts.tolist())]


def _pieces(start: int, end: int, size: int) -> Iterator[Span]:
    """The span, split at multiples of `size`."""
    return pairwise([start, *range((start // size + 1) * size, end, size), end] if start < end else [])


def _add_up(packed: bytes, size: int = 0) -> Array:
    entries = np.frombuffer(packed, ENTRY)
    return np.bincount(entries["flat"], entries["value"], size).astype(float, copy=False)


class MinuteBuckets:
    """Entries are packed by the hour, so a quiet model costs a few bytes a row and a busy one a few bytes a cell."""

    def __init__(self) -> None:
        self._hours: dict[int, bytes] = {}
        self._sums: dict[int, dict[int, bytes]] = {HOUR_MINUTES: {}, DAY_MINUTES: {}}

    def load(self, minute: int, packed: bytes) -> None:
        """Adds a stored minute. They must come in order."""
        hour = minute // HOUR_MINUTES
        self._hours[hour] = self._hours.get(hour, b"") + packed

    def replace(self, spans: list[Span], entries: Array) -> dict[int, bytes]:
        """Makes the spans hold just these entries. Returns the minutes that changed, with their new content."""
        changed: dict[int, bytes] = {}
        for (start, end), old, new in self._put(spans, entries):
            minutes = zip(range(start, end), _by_minute(old, start, end), _by_minute(new, start, end), strict=True)
            changed.update((minute, after) for minute, before, after in minutes if before != after)
        return changed

    def replace_hours(self, spans: list[Span], entries: Array) -> set[int]:
        """The same, but it returns the hours that changed."""
        return {start // HOUR_MINUTES for (start, _), _, _ in self._put(spans, entries)}

    def _put(self, spans: list[Span], entries: Array) -> Iterator[tuple[Span, bytes, bytes]]:
        """Yields each part of an hour that it changes, with what that held and holds."""
        pieces = [piece for span in spans for piece in _pieces(*span, HOUR_MINUTES)]
        packed = entries.tobytes()
        cuts = (entries["minute"].searchsorted(pieces) * ENTRY.itemsize).tolist()
        for (start, end), (first, last) in zip(pieces, cuts, strict=True):
            hour, new = start // HOUR_MINUTES, packed[first:last]
            block = self._hours.get(hour, b"")
            cut = slice(0, len(block)) if end - start == HOUR_MINUTES else _cut(block, start, end)
            if block[cut] == new:
                continue
            yield (start, end), block[cut], new
            self._hours[hour] = block[: cut.start] + new + block[cut.stop :]
            if not self._hours[hour]:
                del self._hours[hour]
            for size, sums in self._sums.items():
                sums.pop(start // size, None)

    def keep(self, start: int, end: int) -> dict[int, bytes]:
        """Drops every minute outside the span, and returns them as changed."""
        for size, sums in self._sums.items():
            for index in [index for index in sums if (index + 1) * size <= start]:
                del sums[index]
        first, last = min(self._hours, default=0) * HOUR_MINUTES, (max(self._hours, default=-1) + 1) * HOUR_MINUTES
        return self.replace([(first, min(start, last)), (max(end, first), last)], np.empty(0, ENTRY))

    def first_minute(self) -> int | None:
        return int(np.frombuffer(self._hours[min(self._hours)], ENTRY)["minute"][0]) if self._hours else None

    def total(self, start: int, end: int, *, size: int) -> Array:
        """A flattened confusion of at least this size."""
        return _add_up(b"".join(self._parts(start, end, DAY_MINUTES)), size)

    def entries(self, start: int, end: int) -> Array:
        return np.frombuffer(b"".join(self._raw(*piece) for piece in _pieces(start, end, HOUR_MINUTES)), ENTRY)

    def by_minute(self, start: int, end: int, *, among: Callable[[Array], Array]) -> dict[int, int]:
        """For each minute that has any, the sum at the places that `among` marks."""
        found: dict[int, int] = {}
        for first, last in _pieces(start, end, DAY_MINUTES):
            entries = self.entries(first, last)
            entries = entries[among(entries["flat"])]
            sums = np.bincount(entries["minute"] - first, entries["value"]).astype(int)
            (held,) = sums.nonzero()
            found.update(zip((held + first).tolist(), sums[held].tolist(), strict=True))
        return found

    def _raw(self, start: int, end: int) -> bytes:
        block = self._hours.get(start // HOUR_MINUTES, b"")
        return block if end - start == HOUR_MINUTES or not block else block[_cut(block, start, end)]

    def _parts(self, start: int, end: int, size: int) -> Iterator[bytes]:
        for first, last in _pieces(start, end, size):
            if last - first == size:
                yield self._sum(first, size)
            elif size == DAY_MINUTES:
                yield from self._parts(first, last, HOUR_MINUTES)
            else:
                yield self._raw(first, last)

    def _sum(self, start: int, size: int) -> bytes:
        """The entries of a whole hour or day, added up."""
        sums = self._sums[size]
        if (packed := sums.get(start // size)) is not None:
            return packed
        if size == HOUR_MINUTES:
            parts = self._raw(start, start + size)
            if len(parts) < _WORTH_SUMMING_BYTES:
                return parts
        else:
            parts = b"".join(self._parts(start, start + size, HOUR_MINUTES))
        total = _add_up(parts)
        (places,) = total.nonzero()
        entries = np.zeros(len(places), ENTRY)
        entries["flat"], entries["value"] = places, total[places]
        sums[start // size] = entries.tobytes()
        return sums[start // size]
