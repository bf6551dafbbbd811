"""The past as a daemon's counts have it now: what each hour's cycle would have read with today's labels.

It takes no read of the source. `counting.past` does, to reach further back and to know when each label came.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
from msgspec import structs

from monitor.config.model import Axis, Model
from monitor.counting.model_counts import SavedCounts
from monitor.results.history import Record
from monitor.scoring.arrays import Array
from monitor.scoring.buckets import ENTRY, entries_of
from monitor.scoring.catalog import metric_named
from monitor.scoring.counts import NEGATIVE_CLASS, POSITIVE_CLASS, WHOLE_MODEL, rule_slices
from monitor.scoring.lookback import LabelFacts, Stall, last
from monitor.scoring.scorecard import slice_over_time
from monitor.scoring.timeline import Changes, PastCycles, Timeline
from monitor.scoring.window import WindowScores
from monitor.times import HOUR_MINUTES, hour_of, minute_of, start_of

type Entries = Callable[[Axis], Iterable[Array]]
"""Gives all the buckets' entries, some at a time."""

_BESIDE_THE_WHOLE_MODEL = WHOLE_MODEL + 1


class RestatedPast:
    """Of one slice. The guards need the whole model too, so it keeps both, and drops the others as it reads."""

    def __init__(
        self,
        model: Model,
        saved: SavedCounts,
        entries: Entries,
        *,
        slice_index: int = WHOLE_MODEL,
        stalls: Sequence[Stall] = (),
    ) -> None:
        self._model, self._saved, self._source_slice = model, saved, slice_index
        self._slice = WHOLE_MODEL if slice_index == WHOLE_MODEL else _BESIDE_THE_WHOLE_MODEL
        by_axis = {axis: self._in_blocks(entries(axis)) for axis in saved.progress}
        by_prediction_time, read = by_axis["prediction"], saved.side_reads
        self._first_row = int(by_prediction_time.minute[0]) if len(by_prediction_time.minute) else None
        repeats = {minutes: found.repeated_rows for minutes, found in read.repeats.items()}
        self._timeline = Timeline(
            options=replace(model.scoring, rules=int(slice_index in rule_slices(len(model.rules)))),
            slices=self._slice + 1,
            lookback_minutes=model.counted_minutes,
            by_window_time=by_axis[model.window_by],
            by_prediction_time=by_prediction_time,
            has_label_times=False,
            delays=read.delays.found if read.delays else None,
            real_labels=self._positives(by_prediction_time) if model.assume_negative_after else None,
            label_facts=read.labels.found if read.labels else LabelFacts(),
            repeated_rows=lambda times, minutes: np.full(len(times), repeats.get(minutes, 0)),
            stalls=stalls,
        )

    def records(self, window: str, *, after: datetime, before: datetime, of_class: int | None = None) -> list[Record]:
        """One for each clock hour between those of the two times, if the counts hold all of its window."""
        hours = hours_in_reach(self._model, self._saved, window, first_row=self._first_row, after=after, before=before)
        return list(self.at_hours(window, hours, of_class=of_class))

    def at_hours(self, window: str, hours: Sequence[int], *, of_class: int | None = None) -> Iterator[Record]:
        model, ages = self._model, last(self._model.window_minutes[window])
        for cycles in self._timeline.in_pieces(np.array(hours) * 3600.0):
            scores = WindowScores(self._timeline.options, cycles, ages, of_class=of_class)
            for record in records_of(model, window, cycles, scores, slice_index=self._slice):
                yield _without_rates(record) if minute_of(record.start) < (self._first_row or 0) else record

    def _in_blocks(self, parts: Iterable[Array]) -> Changes:
        """Added up in blocks that no window cuts, as long as it ends with a cycle on the hour."""
        size, lag = self._model.layout.size, self._model.scoring.lag_minutes
        block = math.gcd(HOUR_MINUTES, *self._model.window_minutes.values())
        sums = [np.empty(0, ENTRY)]
        for entries in parts:
            slice_index = entries["flat"] // size
            kept = entries[(slice_index == WHOLE_MODEL) | (slice_index == self._source_slice)]
            flat = np.where(kept["flat"] < size, kept["flat"], _BESIDE_THE_WHOLE_MODEL * size + kept["flat"] % size)
            sums.append(entries_of((kept["minute"] + lag) // block * block - lag, flat, kept["value"]))
        joined = np.concatenate(sums)
        known_from_the_start = np.zeros(len(joined), np.int32)
        return Changes(joined["minute"].copy(), known_from_the_start, joined["flat"].astype(np.int32), joined["value"])

    def _positives(self, changes: Changes) -> Changes:
        """The counts don't tell a real negative from an assumed one, so only these show that labels were coming."""
        cell = self._model.layout.cell
        positives = [cell(decision=decision, label=POSITIVE_CLASS) for decision in (NEGATIVE_CLASS, POSITIVE_CLASS)]
        return changes[np.isin(changes.flat, positives)]


def hours_in_reach(
    model: Model, saved: SavedCounts, window: str, *, first_row: int | None, after: datetime, before: datetime
) -> range:
    """Since 1970: those between the two times' own, whose window the counts hold in full."""
    if first_row is None:
        return range(0)
    counted_from = max(progress.counted[0] for progress in saved.progress.values())
    earliest_end = max(counted_from + model.window_minutes[window], first_row + 1)
    earliest = math.ceil((earliest_end + model.scoring.lag_minutes) / HOUR_MINUTES)
    return range(max(hour_of(after) + 1, earliest), hour_of(before))


def _without_rates(record: Record) -> Record:
    """A window that begins before the first row would read too low by the day."""
    result = record.result
    rates = {metric for metric in result.values if metric_named(metric).per_day}
    intervals = {metric: interval for metric, interval in result.intervals.items() if metric not in rates}
    values = result.values | dict.fromkeys(rates)
    return structs.replace(record, result=structs.replace(result, values=values, intervals=intervals))


def records_of(
    model: Model, window: str, cycles: PastCycles, scores: WindowScores, *, slice_index: int = WHOLE_MODEL
) -> Iterator[Record]:
    for seconds, result in zip(cycles.times.tolist(), slice_over_time(scores, slice_index), strict=True):
        at = datetime.fromtimestamp(seconds, UTC)
        start, end = map(start_of, model.window_at(window, at))
        threshold = model.threshold_at(at)
        yield Record(
            evaluated_at=at, window=window, threshold=threshold, start=start, end=end, result=result, restated=True
        )
