"""Counts together with when each became known, and what cycles in the past would have seen of them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from monitor.scoring.arrays import Array
from monitor.scoring.counts import Confusion, Outcomes, Plane
from monitor.scoring.delays import DELAY_STEPS, Delays, sample_minutes, summarize
from monitor.scoring.lookback import EVERYTHING, Ages, LabelFacts, ScoringOptions, Stall, stalled
from monitor.times import DAY_MINUTES, HOUR_MINUTES

_VALUES_AT_ONCE = 500_000
_DUST = 1e-13


@dataclass(frozen=True)
class Changes:
    """Each adds a value to one minute's counts, from the minute `known` on. A label moves a row between two cells."""

    minute: Array
    known: Array
    flat: Array
    """The place in a flattened confusion."""
    value: Array

    @classmethod
    def in_order(cls, parts: Sequence[Changes]) -> Changes:
        joined = cls(
            minute=np.concatenate([part.minute for part in parts]),
            known=np.concatenate([part.known for part in parts]),
            flat=np.concatenate([part.flat for part in parts]),
            value=np.concatenate([part.value for part in parts]),
        )
        return joined[joined.minute.argsort(kind="stable")]

    def __getitem__(self, which: Array | slice) -> Changes:
        return Changes(self.minute[which], self.known[which], self.flat[which], self.value[which])

    def during(self, start: int, end: int) -> Changes:
        first, last = self.minute.searchsorted(np.array((start, end), self.minute.dtype))
        return self[first:last]


@dataclass(frozen=True, kw_only=True)
class Timeline:
    options: ScoringOptions
    slices: int
    lookback_minutes: int
    by_window_time: Changes
    by_prediction_time: Changes
    """The same, unless windows go by label time."""
    has_label_times: bool
    delays: Delays | None = None
    """If the changes have no label times to tell them."""
    first_row: int | None = None
    """The minute of the table's oldest prediction, unless that is before any cycle's lookback."""
    real_labels: Changes | None = None
    """Under `assume_negative_after`, the rows whose label is not assumed."""
    label_facts: LabelFacts = field(default_factory=LabelFacts)
    repeated_rows: Callable[[Array, int], Array] = lambda times, window_minutes: np.zeros(len(times))
    stalls: Sequence[Stall] = ()

    @property
    def _most_cycles(self) -> int:
        return max(_VALUES_AT_ONCE // (self.slices * self.options.layout.size), 1)

    def in_pieces(self, times: Array) -> Iterator[PastCycles]:
        """The cycles at these seconds since 1970, as many at a time as memory allows."""
        most = self._most_cycles
        return (PastCycles(self, times[first : first + most]) for first in range(0, len(times), most))

    def batches(self, times: Array) -> Iterator[PastCycles]:
        """The same, but as in the daemon, what is known of older rows lasts up to a day."""
        first = 0
        while first < len(times):
            depth = PastCycles(self, times[first : first + 1]).depth
            minutes = min(max(depth // 8, HOUR_MINUTES), DAY_MINUTES)
            last = min(int(times.searchsorted(times[first] + minutes * 60)), first + self._most_cycles)
            yield PastCycles(self, times[first:last])
            first = last


class PastCycles:
    """A `Lookback` of several cycles, along a leading axis."""

    def __init__(self, timeline: Timeline, times: Array) -> None:
        self._timeline, self._layout = timeline, timeline.options.layout
        self.times, self.label_facts = times, timeline.label_facts
        self.ends = np.asarray((times - timeline.options.lag.total_seconds()) // 60, np.int64)
        self._nows = np.asarray(times // 60, np.int64)
        self._sums: dict[tuple[bool, Ages], Confusion] = {}

    @cached_property
    def _oldest_minutes(self) -> Array:
        starts, oldest = self.ends - self._timeline.lookback_minutes, self.ends
        for changes in (self._timeline.by_window_time, self._timeline.by_prediction_time):
            if len(minutes := changes.minute):
                place = minutes.searchsorted(starts.astype(minutes.dtype))
                is_held = place < len(minutes)
                oldest = np.where(is_held, np.minimum(oldest, minutes.take(place, mode="clip")), oldest)
        return oldest

    @property
    def depths(self) -> Array:
        return np.asarray(self.ends - self._oldest_minutes)[:, None]

    @cached_property
    def depth(self) -> int:
        return int(self.depths.max())

    @property
    def table_depths(self) -> Array:
        first_row = -np.inf if self._timeline.first_row is None else self._timeline.first_row
        return np.where(self.ends > first_row, self.ends - first_row, np.inf)[:, None]

    def repeated_rows(self, window_minutes: int) -> Array:
        return self._timeline.repeated_rows(self.times, window_minutes)[:, None]

    def stalled(self, ages: Ages) -> Array:
        start, end = self.ends - ages.oldest, self.ends - ages.newest
        return stalled(self._timeline.stalls, start=start, end=end, now=self._nows)

    @cached_property
    def occupied(self) -> Array:
        return np.asarray(self.counts(EVERYTHING).rows > 0)

    @cached_property
    def delays(self) -> Delays | None:
        """As the first of the cycles knows them."""
        layout, end = self._layout, int(self.ends[0])
        if not self._timeline.has_label_times or self._timeline.options.by_label:
            return self._timeline.delays
        start = end - self.depth
        held = self._timeline.by_window_time.during(start, end)
        held = held[layout.is_whole_model_rows(held.flat)]
        oldest = held.during(start, start + sample_minutes(self.depth, rows=held.value.sum()))
        came = oldest[(oldest.flat < layout.matrix_cells) & (oldest.known > 0) & (oldest.known <= self._nows[0])]
        # Both times are only known to the minute, and `known` is rounded up.
        step = np.searchsorted(DELAY_STEPS, came.known - came.minute - 1)
        steps = len(DELAY_STEPS) + 1
        histogram = np.bincount(came.flat * steps + step, came.value, layout.matrix_cells * steps)
        return summarize(histogram.reshape(layout.classes, -1, steps)[:, : layout.unlabeled].clip(0))

    def counts(self, ages: Ages) -> Confusion:
        return self._by_age(ages, of_other_axis=False)

    def traffic(self, ages: Ages) -> Confusion:
        return self._by_age(ages, of_other_axis=self._timeline.options.by_label)

    def older_half(self) -> Confusion:
        return self._older_half

    @cached_property
    def _older_half(self) -> Confusion:
        middles = self.ends - (self.ends - self._oldest_minutes) // 2
        return self._as_known(self._sum(self._timeline.by_window_time, starts=self._oldest_minutes, ends=middles))

    def rows_by_block(
        self, ages: Ages, *, minutes: int, slices: Array, of_class: int | None, plane: Plane = Plane.ROWS
    ) -> Outcomes:
        start, end = int(self.ends[0]) - ages.oldest, int(self.ends[0]) - ages.newest
        held = self._timeline.by_window_time.during(start, end)
        block, known_values = (held.minute - start) // minutes, held.value * (held.known <= self._nows[0])
        return self._layout.rows_by_block(
            block,
            held.flat,
            known_values,
            blocks=(end - start) // minutes,
            slices=slices,
            of_class=of_class,
            plane=plane,
        )

    def _by_age(self, ages: Ages, *, of_other_axis: bool) -> Confusion:
        timeline = self._timeline
        ages = ages._replace(oldest=min(ages.oldest, timeline.lookback_minutes))
        if (key := (of_other_axis, ages)) not in self._sums:
            changes = timeline.by_prediction_time if of_other_axis else timeline.by_window_time
            self._sums[key] = self._as_known(
                self._sum(changes, starts=self.ends - ages.oldest, ends=self.ends - ages.newest)
            )
        return self._sums[key]

    def _as_known(self, confusion: Confusion) -> Confusion:
        """Nothing is assumed negative at a cycle whose lookback holds no label."""
        if self._has_real_label.all():
            return confusion
        has_label = self._has_real_label[:, None, None, None]
        return Confusion(self._layout, np.where(has_label, confusion.array, confusion.without_negatives().array))

    @cached_property
    def _has_real_label(self) -> Array:
        if (real_labels := self._timeline.real_labels) is None:
            return np.ones(len(self.times), bool)
        return (
            self._sum(real_labels, starts=self.ends - self._timeline.lookback_minutes, ends=self.ends).whole_model.rows
            > 0
        )

    def _sum(self, changes: Changes, *, starts: Array, ends: Array) -> Confusion:
        """Each change counts for one run of cycles, so it is added where that begins and taken away where it ends."""
        held = changes.during(int(starts[0]), int(ends[-1]))
        first = np.maximum(_first_reaching(ends, held.minute + 1), _first_reaching(self._nows, held.known))
        past_last = np.maximum(_first_reaching(starts, held.minute + 1), first)
        steps = self._by_cycle(first, held) - self._by_cycle(past_last, held)
        sums = steps[: len(self.times)].cumsum(0)
        if len(self._layout.planes) == 1:
            return self._layout.confusion(sums)
        # Adding and taking away weights leaves dust where there is no row, or none with a weight or an amount.
        sums[abs(sums) < _DUST * np.maximum.accumulate(abs(sums))] = 0
        confusion = self._layout.confusion(sums)
        return Confusion(self._layout, confusion.array * (confusion.cells(Plane.ROWS) > 0)[..., None, :])

    def _by_cycle(self, cycle: Array, changes: Changes) -> Array:
        """[cycle, flat], with one more cycle for what comes after the last."""
        cycles, size = len(self.times) + 1, self._timeline.slices * self._layout.size
        sums = np.bincount(cycle * size + changes.flat, changes.value, cycles * size)
        return sums.astype(float, copy=False).reshape(cycles, size)


def _first_reaching(ascending: Array, values: Array) -> Array:
    """`ascending.searchsorted(values)`, by a table, since there are many values and few minutes between the ends."""
    table = ascending.searchsorted(np.arange(ascending[0], ascending[-1] + 2))
    return np.asarray(table.take(values - ascending[0], mode="clip"))
