"""The counts of past cycles, from the source: as they were known at the time, or restated with today's labels."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from operator import call
from typing import NamedTuple

import numpy as np

from monitor.alerting.outlook import Outlook
from monitor.alerting.snapshot import Snapshot
from monitor.config.model import Model
from monitor.counting.analysis import analyse, areas_as_arrays
from monitor.counting.overlap import overlapped
from monitor.counting.piecemeal import finished
from monitor.counting.restated import records_of
from monitor.counting.schedule import refresh_period
from monitor.counting.segments import assign_to_largest
from monitor.counting.side_reads import Symptoms, label_facts
from monitor.counting.slices import SliceIndex
from monitor.counting.spread import in_pieces, spread
from monitor.results.history import Record
from monitor.scoring.arrays import Array
from monitor.scoring.counts import Plane
from monitor.scoring.known import KnownAt
from monitor.scoring.lookback import Stall, last
from monitor.scoring.timeline import Changes, PastCycles, Timeline
from monitor.scoring.window import AreasByClass, WindowScores, sampling_weights
from monitor.source import probes
from monitor.source.events import label_events
from monitor.source.groups import Groups, Kept, relabeled
from monitor.source.predictions import Scope
from monitor.source.reader import Reader
from monitor.source.values import BLANK
from monitor.times import DAY_MINUTES, MINUTE, Span

_CHUNK_MINUTES = 8 * DAY_MINUTES
_MOST_CHUNKS = 20
_FROM_THE_START = 0


class _Chunk(NamedTuple):
    kept: Kept
    labels: Groups
    everyone: Groups
    """With the rows that have no label too."""


class PastCounts:
    def __init__(
        self, reader: Reader, *, first: datetime, last: datetime, now: datetime, restated: bool = False
    ) -> None:
        """Reads what cycles from `first` to `last` would have needed."""
        self._reader, self._model, self._first, self._now, self._restated = reader, reader.model, first, now, restated
        model = self._model
        reader.rely_on(reader.survey(now), now)  # It also refuses times that can't be read.
        span, by_label = (model.kept_at(first)[0], model.kept_at(last)[1]), model.window_by == "label"
        self.slices = SliceIndex(model)
        for column in self.slices.columns:
            assign_to_largest(reader, self.slices, Scope([span], now, by_label), column)
        self._real_labels: list[Changes] = []
        self._unassumed_parts: list[Changes] = []
        by_window_time = self._read(span, by_label=by_label)
        by_prediction_time = self._read(span, by_label=False) if by_label else by_window_time
        scope, schema = Scope([span], now, by_label), reader.schema
        is_young = len(by_prediction_time.minute) and not probes.has_rows_before(schema, span[0])
        self.has_label_times = schema.has_label_times and not restated
        self._has_repeats = schema.may_repeat_unexplained and probes.repeated_rows(schema, scope) > 0
        self._unassumed = Changes.in_order(self._unassumed_parts) if self._unassumed_parts else by_prediction_time
        self._unassumed_parts.clear()
        self.label_facts = label_facts(reader, scope, Symptoms(may_lack_labels=False, has_unknown_labels=False))
        self._timeline = Timeline(
            options=model.scoring,
            slices=len(self.slices),
            lookback_minutes=model.counted_minutes,
            by_window_time=by_window_time,
            by_prediction_time=by_prediction_time,
            has_label_times=self.has_label_times,
            first_row=int(by_prediction_time.minute[0]) if is_young else None,
            real_labels=Changes.in_order(self._real_labels) if model.assume_negative_after else None,
            label_facts=self.label_facts,
            repeated_rows=self._repeated_rows,
        )
        self._areas: dict[tuple[str, float], AreasByClass] = {}
        self._repeats: dict[tuple[str, float], int] = {}

    def snapshots(
        self, times: Array, outlook: Outlook | None = None, stalls: Sequence[Stall] = ()
    ) -> Iterator[Snapshot]:
        """Of cycles at these seconds since 1970, some at a time."""
        for cycles in replace(self._timeline, stalls=stalls).batches(times):
            areas = partial(self._areas_over_time, cycles)
            yield Snapshot(
                self._model, cycles, times=cycles.times, segments=self.slices.names(), areas=areas, outlook=outlook
            )

    def known_at(self, now: datetime, *, in_full: bool = False) -> KnownAt:
        """By prediction time, as the daemon would have had them. `in_full` keeps what the first cycle had too."""
        (start, _), (_, end) = self._model.kept_at(self._first if in_full else now), self._model.kept_at(now)
        return KnownAt(
            self._model.layout,
            slices=len(self.slices),
            settled=self._timeline.by_prediction_time,
            unassumed=self._unassumed,
            kept=(start, end),
            waited_until=self._model.end_at(now),
        )

    def records(self, window: str, times: Array) -> Iterator[Record]:
        ages = last(self._model.window_minutes[window])
        for cycles in self._timeline.batches(times):
            yield from records_of(self._model, window, cycles, WindowScores(self._model.scoring, cycles, ages))

    def _areas_over_time(self, cycles: PastCycles, window: str) -> AreasByClass:
        """Only where a floor needs them, since each refresh is a read of the source."""
        model = self._model
        if not any(floor.definition.is_area and model.window_of(floor) == window for floor in model.floors):
            return {}
        ages, by_cycle = last(model.window_minutes[window]), []
        rows, weights = cycles.counts(ages).whole_model.rows, sampling_weights(model.scoring, cycles, ages)
        for cycle, seconds in enumerate(self._refreshes(window, cycles.times)):
            if (window, seconds) not in self._areas:
                own_weights = None if weights is None else weights[cycle]
                scope = self._scope(window, seconds)
                analysis = finished(analyse(self._reader, self.slices, scope, rows=rows[cycle], weights=own_weights))
                self._areas[window, seconds] = areas_as_arrays(analysis, slices=len(self.slices))
            by_cycle.append(self._areas[window, seconds])
        return {of_class: np.stack([areas[of_class] for areas in by_cycle]) for of_class in self._reader.schema.scores}

    def _repeated_rows(self, times: Array, window_minutes: int) -> Array:
        window = next((name for name, minutes in self._model.window_minutes.items() if minutes == window_minutes), None)
        if not (self._has_repeats and window):
            return np.zeros(len(times))
        refreshes = self._refreshes(window, times)
        for seconds in refreshes:
            if (window, seconds) not in self._repeats:
                self._repeats[window, seconds] = probes.repeated_rows(self._reader.schema, self._scope(window, seconds))
        return np.array([self._repeats[window, seconds] for seconds in refreshes])

    def _refreshes(self, window: str, times: Array) -> list[float]:
        """For each cycle, the last one at which the daemon would have read the whole window."""
        interval = max(self._model.interval, MINUTE)
        period = (math.ceil(refresh_period(self._model, window) / interval) * interval).total_seconds()
        seconds: list[float] = (times - (times - self._first.timestamp()) % period).round(6).tolist()
        return seconds

    def _scope(self, window: str, seconds: float) -> Scope:
        then = datetime.fromtimestamp(seconds, UTC)
        return Scope([self._model.window_at(window, then)], then, self._model.window_by == "label")

    def _read(self, span: Span, *, by_label: bool) -> Changes:
        start, end = span
        # By label time, a row can move from one chunk to another, so those are read in one piece.
        length = end - start if by_label else max(_CHUNK_MINUTES, (end - start) // _MOST_CHUNKS)
        scopes = (
            Scope([(first, min(first + length, end))], self._now, by_label, with_superseded=not self._restated)
            for first in range(start, end, length)
        )
        chunks = overlapped(call, (partial(self._ask, scope, self.slices.kept()) for scope in scopes))
        return Changes.in_order([part for chunk in chunks for part in self._changes(chunk, by_label=by_label)])

    def _ask(self, scope: Scope, kept: Kept) -> _Chunk:
        reader = self._reader
        if self._restated:
            labels = _known_from_the_start(reader.counts(scope, kept))
            return _Chunk(kept, labels, everyone=labels)
        labels = label_events(reader, scope, kept)
        has_everyone = scope.by_label or not self._model.labels
        return _Chunk(kept, labels, everyone=labels if has_everyone else reader.counts(scope, kept))

    def _changes(self, chunk: _Chunk, *, by_label: bool) -> Iterator[Changes]:
        model, (kept, labels, everyone) = self._model, chunk
        self._note_real_labels(labels.take(labels.has_label))
        if self._restated:
            return self._spread(labels, kept=kept, sign=1)
        as_labels_came = partial(self._as_labels_came, everyone=everyone, kept=kept, by_label=by_label)
        if model.assume_negative_after and model.watches_the_present:
            unassuming = model.varied(assume_negative_after=None)
            as_given = relabeled(unassuming, labels, np.where(labels.has_label, labels.truth, BLANK))
            self._unassumed_parts += as_labels_came(unassuming, as_given)
        return as_labels_came(model, labels)

    def _as_labels_came(
        self, model: Model, labels: Groups, *, everyone: Groups, kept: Kept, by_label: bool
    ) -> Iterator[Changes]:
        add, take_away = partial(self._spread, kept=kept, sign=1), partial(self._spread, kept=kept, sign=-1)
        yield from add(labels)
        replaced = relabeled(model, labels, labels.keys["before"])
        if by_label:  # Only a label that replaces another finds its row counted, where that one put it.
            moved = replace(replaced, keys=replaced.keys | {"minute": replaced.keys["minute_before"]})
            yield from take_away(moved.take(moved.keys["minute"] > 0))
            return
        yield from take_away(replaced)
        yield from add(_known_from_the_start(relabeled(model, everyone, np.full(len(everyone), BLANK))))

    def _note_real_labels(self, groups: Groups) -> None:
        if self._model.assume_negative_after:
            minute, known = (groups.keys[key].astype(np.int32) for key in ("minute", "known"))
            self._real_labels.append(Changes(minute, known, np.zeros_like(minute), groups.sums[Plane.ROWS]))

    def _spread(self, groups: Groups, *, kept: Kept, sign: int) -> Iterator[Changes]:
        self.slices.admit(groups, kept)
        if "until" in groups.keys:  # Whatever a superseded prediction has added is taken away again.
            ended = groups.take(groups.keys["until"] > 0)
            keys = {"minute": ended.keys["minute"], "known": np.maximum(ended.keys["known"], ended.keys["until"])}
            yield from self._spread(replace(ended, keys=keys), kept=kept, sign=-sign)
        for piece in in_pieces(self._model, groups):
            flat, value = spread(self._model, self.slices, piece, kept)
            used = value != 0
            minute, known = (np.broadcast_to(piece.keys[key], flat.shape)[used] for key in ("minute", "known"))
            yield Changes(
                minute.astype(np.int32), known.astype(np.int32), flat[used].astype(np.int32), sign * value[used]
            )


def _known_from_the_start(groups: Groups) -> Groups:
    return replace(groups, keys=groups.keys | {"known": np.full(len(groups), _FROM_THE_START)})
