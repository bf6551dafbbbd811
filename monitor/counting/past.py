"""The counts of past cycles, from the source: as they were known at the time, or restated with today's labels."""

import math
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

import numpy as np

from monitor.alerting.snapshot import Snapshot
from monitor.counting.analyses import analyse, areas_as_arrays, refresh_period
from monitor.counting.segments import assign_to_largest
from monitor.counting.slices import SliceIndex
from monitor.counting.spread import in_pieces, spread
from monitor.results.windows import Record
from monitor.scoring.arrays import Array
from monitor.scoring.lookback import last
from monitor.scoring.scorecard import whole_model_over_time
from monitor.scoring.timeline import Changes, PastCycles, Timeline
from monitor.scoring.window import AreasByClass
from monitor.source.events import label_events
from monitor.source.groups import Groups, Kept, relabeled
from monitor.source.reader import Reader
from monitor.source.rows import Scope
from monitor.source.values import BLANK
from monitor.times import DAY_MINUTES, MINUTE, Span, start_of

_CHUNK_MINUTES = 8 * DAY_MINUTES
_MOST_CHUNKS = 20
_FROM_THE_START = 0


class PastCounts:
    def __init__(
        self, reader: Reader, *, first: datetime, last: datetime, now: datetime, restated: bool = False
    ) -> None:
        """Reads what cycles from `first` to `last` would have needed."""
        self._reader, self._model, self._first, self._now, self._restated = reader, reader.model, first, now, restated
        model = self._model
        reader.survey(now)  # Refuses times that can't be read.
        span, by_label = (model.lookback_at(first)[0], model.end_at(last)), model.window_by == "label"
        self._slices = SliceIndex(model)
        for column in self._slices.columns:
            assign_to_largest(reader, self._slices, Scope([span], now, by_label), column)
        by_window_time = self._read(span, by_label=by_label)
        by_prediction_time = self._read(span, by_label=False) if by_label else by_window_time
        self._timeline = Timeline(
            options=model.scoring,
            slices=len(self._slices),
            lookback_minutes=model.counted_minutes,
            by_window_time=by_window_time,
            by_prediction_time=by_prediction_time,
            has_label_times=reader.schema.labeled_at is not None and not restated,
        )
        self._areas: dict[tuple[str, float], AreasByClass] = {}

    def snapshots(self, times: Array) -> Iterator[Snapshot]:
        """Of cycles at these seconds since 1970, some at a time."""
        for cycles in self._timeline.batches(times):
            areas = partial(self._areas_over_time, cycles)
            yield Snapshot(self._model, cycles, times=cycles.times, segments=self._slices.names(), areas=areas)

    def records(self, window: str, times: Array) -> Iterator[Record]:
        for snapshot in self.snapshots(times):
            results = whole_model_over_time(snapshot.window(window))
            for time, result in zip(snapshot.times.tolist(), results, strict=True):
                at = datetime.fromtimestamp(time, UTC)
                start, end = map(start_of, self._model.window_at(window, at))
                threshold = self._model.threshold_at(at)
                yield Record(evaluated_at=at, window=window, threshold=threshold, start=start, end=end, result=result)

    def _areas_over_time(self, cycles: PastCycles, window: str) -> AreasByClass:
        """Only where a floor needs them, since each refresh is a read of the source."""
        model = self._model
        if not any(floor.definition.is_area and model.window_of(floor) == window for floor in model.floors):
            return {}
        interval = max(model.interval, MINUTE)
        period = (math.ceil(refresh_period(model, window) / interval) * interval).total_seconds()
        refreshed_at = (cycles.times - (cycles.times - self._first.timestamp()) % period).round(6).tolist()
        rows = cycles.counts(last(model.window_minutes[window])).whole_model.rows
        by_cycle = [
            self._areas_at(window, seconds, rows=held) for seconds, held in zip(refreshed_at, rows, strict=True)
        ]
        return {of_class: np.stack([areas[of_class] for areas in by_cycle]) for of_class in self._reader.schema.scores}

    def _areas_at(self, window: str, seconds: float, *, rows: float) -> AreasByClass:
        if (window, seconds) not in self._areas:
            then = datetime.fromtimestamp(seconds, UTC)
            scope = Scope([self._model.window_at(window, then)], then, self._model.window_by == "label")
            analysis = analyse(self._reader, self._slices, scope, rows=rows)
            self._areas[window, seconds] = areas_as_arrays(analysis, slices=len(self._slices))
        return self._areas[window, seconds]

    def _read(self, span: Span, *, by_label: bool) -> Changes:
        start, end = span
        # By label time, a row can move from one chunk to another, so those are read in one piece.
        length = end - start if by_label else max(_CHUNK_MINUTES, (end - start) // _MOST_CHUNKS)
        chunks = ((first, min(first + length, end)) for first in range(start, end, length))
        return Changes.in_order(
            [part for chunk in chunks for part in self._changes(Scope([chunk], self._now, by_label))]
        )

    def _changes(self, scope: Scope) -> Iterator[Changes]:
        model, kept = self._model, self._slices.kept()
        add, take_away = partial(self._spread, kept=kept, sign=1), partial(self._spread, kept=kept, sign=-1)
        if self._restated:
            yield from add(_known_from_the_start(self._reader.counts(scope, kept)))
            return
        labels = label_events(self._reader, scope, kept)
        yield from add(labels)
        replaced = relabeled(model, labels, labels.keys["before"])
        if scope.by_label:  # Only a label that replaces another finds its row counted, where that one put it.
            moved = replace(replaced, keys=replaced.keys | {"minute": replaced.keys["minute_before"]})
            yield from take_away(moved.take(moved.keys["minute"] > 0))
            return
        yield from take_away(replaced)
        everyone = self._reader.counts(scope, kept) if model.labels else labels
        yield from add(_known_from_the_start(relabeled(model, everyone, np.full(len(everyone), BLANK))))

    def _spread(self, groups: Groups, *, kept: Kept, sign: int) -> Iterator[Changes]:
        self._slices.admit(groups, kept)
        for piece in in_pieces(self._model, groups):
            flat, value = spread(self._model, self._slices, piece, kept)
            used = value != 0
            minute, known = (np.broadcast_to(piece.keys[key], flat.shape)[used] for key in ("minute", "known"))
            yield Changes(
                minute.astype(np.int32), known.astype(np.int32), flat[used].astype(np.int32), sign * value[used]
            )


def _known_from_the_start(groups: Groups) -> Groups:
    return replace(groups, keys=groups.keys | {"known": np.full(len(groups), _FROM_THE_START)})
