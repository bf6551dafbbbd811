"""Counts together with when each became known, and what cycles in the past would have seen of them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from monitor.scoring.counts import Array
from monitor.scoring.delays import DELAY_STEPS, Delays, sample_minutes, summarize
from monitor.scoring.reading import Rubric
from monitor.times import DAY_MINUTES

_VALUES_AT_ONCE = 500_000


@dataclass(frozen=True)
class Postings:
    """Amounts added to a minute's flat cell from the minute `known` on. A label moves a row between two cells."""

    minute: Array
    known: Array
    cell: Array
    value: Array

    def sorted(self) -> "Postings":
        order = self.minute.argsort(kind="stable")
        return Postings(self.minute[order], self.known[order], self.cell[order], self.value[order])

    def during(self, start: int, end: int) -> "Postings":
        cut = slice(*self.minute.searchsorted(np.array((start, end), self.minute.dtype)))
        return Postings(self.minute[cut], self.known[cut], self.cell[cut], self.value[cut])


@dataclass(frozen=True)
class Timeline:
    rubric: Rubric
    slots: int
    lookback: int
    main: Postings
    by_prediction: Postings
    dated: bool
    """Whether labels have times, from which their delays follow."""

    def batches(self, times: Array) -> Iterator["Moments"]:
        """The cycles, a day at most at a time. As in the daemon, what is known of older rows lasts that long."""
        most, first = max(_VALUES_AT_ONCE // (self.slots * self.rubric.layout.size), 1), 0
        while first < len(times):
            depth = Moments(self, times[first : first + 1]).depth
            minutes = min(max(depth // 8, 60), DAY_MINUTES)
            last = min(int(times.searchsorted(times[first] + minutes * 60)), first + most)
            yield Moments(self, times[first:last])
            first = last


@dataclass
class Moments:
    """Several cycles, along a leading axis. See `reading.Past`."""

    timeline: Timeline
    times: Array
    _sums: dict[tuple[bool, int, int], Array] = field(default_factory=dict)

    @cached_property
    def ends(self) -> Array:
        return np.asarray((self.times - self.timeline.rubric.lag.total_seconds()) // 60, np.int64)

    @cached_property
    def _nows(self) -> Array:
        return np.asarray(self.times // 60, np.int64)

    @cached_property
    def depths(self) -> Array:
        """The age of the oldest row at each cycle."""
        last = int(self.ends[-1])
        both = (self.timeline.main, self.timeline.by_prediction)
        held = [postings.during(int(self.ends[0]) - self.timeline.lookback, last).minute[:1] for postings in both]
        oldest = int(np.concatenate([*held, [last]]).min())
        return np.asarray((self.ends - oldest).clip(0, self.timeline.lookback))

    @cached_property
    def depth(self) -> int:
        return int(self.depths[-1])

    @cached_property
    def delays(self) -> Delays | None:
        layout, end = self.timeline.rubric.layout, int(self.ends[0])
        if not self.timeline.dated or self.timeline.rubric.by_label:
            return None
        held = self.timeline.main.during(end - self.depth, end)
        rows = held.value[held.cell < layout.width].sum()
        old = held.during(end - self.depth, end - self.depth + sample_minutes(self.depth, rows))
        came = (old.cell < layout.first_invalid) & (old.known > 0) & (old.known <= self._nows[0])
        # Both times are only known to the minute, and `known` is rounded up.
        step = np.searchsorted(DELAY_STEPS, old.known[came] - old.minute[came] - 1)
        steps = len(DELAY_STEPS) + 1
        histogram = np.bincount(old.cell[came] * steps + step, old.value[came], layout.first_invalid * steps)
        return summarize(histogram.reshape(layout.classes, -1, steps)[:, :-1].clip(0))

    def counts(self, newest: int, oldest: int) -> Array:
        return self._sum(False, newest, oldest)

    def traffic(self, newest: int, oldest: int) -> Array:
        return self._sum(self.timeline.rubric.by_label, newest, oldest)

    def blocks(self, newest: int, oldest: int, minutes: int, slots: Array, of_class: int | None) -> Array:
        start = int(self.ends[0]) - oldest
        held = self.timeline.main.during(start, start + oldest - newest)
        block, amounts = (held.minute - start) // minutes, held.value * (held.known <= self._nows[0])
        return self.timeline.rubric.layout.count_blocks(
            block, held.cell, amounts, blocks=(oldest - newest) // minutes, slots=slots, of_class=of_class
        )

    def _sum(self, other_axis: bool, newest: int, oldest: int) -> Array:
        """Each posting counts for one run of cycles, so it is added where that starts and taken away where it ends."""
        if (key := (other_axis, newest, oldest)) not in self._sums:
            postings = self.timeline.by_prediction if other_axis else self.timeline.main
            held = postings.during(int(self.ends[0]) - oldest, int(self.ends[-1]) - newest)
            first = np.maximum(
                _first_reaching(self.ends, held.minute + newest + 1), _first_reaching(self._nows, held.known)
            )
            last = np.maximum(_first_reaching(self.ends, held.minute + oldest + 1), first)
            cycles = len(self.times) + 1
            changes = self._add(first, held.cell, held.value, cycles) - self._add(last, held.cell, held.value, cycles)
            self._sums[key] = self._shaped(changes[:-1].cumsum(0))
        return self._sums[key]

    def _add(self, row: Array, cell: Array, value: Array, rows: int) -> Array:
        size = self.timeline.slots * self.timeline.rubric.layout.size
        return np.bincount(row * size + cell, value, rows * size).astype(float, copy=False).reshape(rows, size)

    def _shaped(self, flat: Array) -> Array:
        layout = self.timeline.rubric.layout
        confusion = flat.reshape(len(flat), self.timeline.slots, layout.planes, layout.width)
        if layout.weighted:  # Adding and taking away weights leaves dust where no row is.
            confusion *= confusion[..., :1, :] > 0
        return confusion


def _first_reaching(ascending: Array, values: Array) -> Array:
    """`ascending.searchsorted(values)`, by a table, since there are many values and few minutes between the ends."""
    table = ascending.searchsorted(np.arange(ascending[0], ascending[-1] + 2))
    return np.asarray(table.take(values - ascending[0], mode="clip"))
