"""Counts by the minute, with sums over any span at a cost that hardly grows with its length."""

from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np

from monitor.scoring.arrays import Array
from monitor.times import DAY_MINUTES, HOUR_MINUTES, Span

ENTRY = np.dtype([("minute", "<i4"), ("flat", "<u4"), ("value", "<f8")])
"""One count that is not zero. `flat` is its place in a flattened confusion. The store keeps these bytes too."""

_WORTH_SUMMING_BYTES = 1024


def entries_of(minute: Array, flat: Array, value: Array) -> Array:
    """Sorted entries, with the values of equal minutes and places added up."""
    keys, inverse = np.unique((minute.astype(np.int64) << 32) | flat, return_inverse=True)
    entries = np.empty(len(keys), ENTRY)
    entries["minute"], entries["flat"] = keys >> 32, keys & 0xFFFFFFFF
    entries["value"] = np.bincount(inverse, value, len(keys))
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


def _summed(packed: bytes) -> bytes:
    """One entry for each place."""
    total = _add_up(packed)
    (places,) = total.nonzero()
    entries = np.zeros(len(places), ENTRY)
    entries["flat"], entries["value"] = places, total[places]
    return entries.tobytes()


def _whole(start: int, end: int, size: int) -> range:
    """The numbers of the pieces of this size that lie within the span."""
    return range(-(-start // size), end // size)


class MinuteBuckets:
    """Entries are packed by the hour, so a quiet model costs a few bytes a row and a busy one a few bytes a cell."""

    def __init__(self) -> None:
        self._hours: dict[int, bytes] = {}
        self._hour_sums: dict[int, bytes] = {}
        self._day_sums: dict[int, bytes] = {}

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
            self._hour_sums.pop(hour, None)
            self._day_sums.pop(start // DAY_MINUTES, None)

    def keep(self, start: int, end: int) -> dict[int, bytes]:
        """Drops every minute outside the span, and returns them as changed."""
        self._day_sums = {day: packed for day, packed in self._day_sums.items() if day >= start // DAY_MINUTES}
        first, last = min(self._hours, default=0) * HOUR_MINUTES, (max(self._hours, default=-1) + 1) * HOUR_MINUTES
        return self.replace([(first, min(start, last)), (max(end, first), last)], np.empty(0, ENTRY))

    def first_minute(self) -> int | None:
        return int(np.frombuffer(self._hours[min(self._hours)], ENTRY)["minute"][0]) if self._hours else None

    def total(self, start: int, end: int, *, size: int) -> Array:
        """A flattened confusion of at least this size."""
        return _add_up(b"".join(self._by_days(start, end)), size)

    def entries(self, start: int, end: int) -> Array:
        return np.frombuffer(b"".join(self._by_hours(start, end, self._hour)), ENTRY)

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

    def _by_days(self, start: int, end: int) -> list[bytes]:
        """Packed entries that add up to the span's."""
        if not (days := _whole(start, end, DAY_MINUTES)):
            return self._by_hours(start, end, self._hour_sum)
        before = self._by_hours(start, days.start * DAY_MINUTES, self._hour_sum)
        after = self._by_hours(days.stop * DAY_MINUTES, end, self._hour_sum)
        return [*before, *map(self._day_sum, days), *after]

    def _by_hours(self, start: int, end: int, of_hour: Callable[[int], bytes]) -> list[bytes]:
        hours = _whole(start, end, HOUR_MINUTES)
        if hours.start > hours.stop:
            return [self._within_an_hour(start, end)]
        before = self._within_an_hour(start, hours.start * HOUR_MINUTES)
        return [before, *map(of_hour, hours), self._within_an_hour(hours.stop * HOUR_MINUTES, end)]

    def _within_an_hour(self, start: int, end: int) -> bytes:
        block = self._hours.get(start // HOUR_MINUTES) if start < end else None
        return block[_cut(block, start, end)] if block else b""

    def _hour(self, hour: int) -> bytes:
        return self._hours.get(hour, b"")

    def _hour_sum(self, hour: int) -> bytes:
        block = self._hours.get(hour, b"")
        if len(block) < _WORTH_SUMMING_BYTES:
            return block
        if hour not in self._hour_sums:
            self._hour_sums[hour] = _summed(block)
        return self._hour_sums[hour]

    def _day_sum(self, day: int) -> bytes:
        if day not in self._day_sums:
            hours = _whole(day * DAY_MINUTES, (day + 1) * DAY_MINUTES, HOUR_MINUTES)
            self._day_sums[day] = _summed(b"".join(map(self._hour_sum, hours)))
        return self._day_sums[day]
