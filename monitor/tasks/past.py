"""The past, from the source: as it was known at the time, or restated with today's labels."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import numpy as np
import pandas as pd

from monitor.alerting.replay import replay, replayable
from monitor.config.model import Model
from monitor.counting.slots import Slots
from monitor.scoring.counts import Array
from monitor.scoring.formulas import lead_metrics
from monitor.scoring.reading import Reading
from monitor.scoring.scorecard import entries
from monitor.scoring.timeline import Postings, Timeline
from monitor.source.events import label_events
from monitor.source.groups import Groups, relabeled
from monitor.source.reader import Kept, Reader
from monitor.source.rows import Scope
from monitor.source.survey import survey
from monitor.source.values import BLANK
from monitor.times import DAY_MINUTES, format_time, start_of

_CHUNK_MINUTES = 8 * DAY_MINUTES
_MOST_CHUNKS = 20
_SAMPLES = 2000


class Past:
    def __init__(self, model: Model, first: datetime, last: datetime, now: datetime, restated: bool = False) -> None:
        """Reads what cycles from `first` to `last` would have needed. Only segments that a floor watches are kept."""
        watched = {floor.segment for floor in model.floors}
        self.model = model = model.varied(segments=tuple(name for name in model.segments if name in watched))
        self._reader, self.slots, self._now, self._restated = Reader(model), Slots(model), now, restated
        survey(self._reader.schema, now)  # Refuses times that can't be read.
        self._span = (model.end_at(first) - model.counted_minutes, model.end_at(last))
        by_label = model.window_by == "label"
        for column in range(len(model.segments)):
            largest = self._reader.largest_values(
                Scope([self._span], now, by_label), column, model.max_segment_values + 9
            )
            self.slots.admit(column, dict.fromkeys([*self.slots.pinned(column), *largest]))
        main = self._postings(by_label)
        self.dated = self._reader.schema.labeled_at is not None
        by_prediction = self._postings(False) if by_label else main
        self.timeline = Timeline(
            model.rubric, len(self.slots), model.counted_minutes, main, by_prediction, self.dated and not restated
        )

    def _postings(self, by_label: bool) -> Postings:
        start, end = self._span
        # By label time, a row can move from one chunk to another, so those are read in one piece.
        step = end - start if by_label else max(_CHUNK_MINUTES, (end - start) // _MOST_CHUNKS)
        scopes = (Scope([(first, min(first + step, end))], self._now, by_label) for first in range(start, end, step))
        parts = [part for scope in scopes for part in self._read(scope, self.slots.kept())]
        return Postings(*map(np.concatenate, zip(*parts, strict=True))).sorted()

    def _read(self, scope: Scope, kept: Kept) -> Iterator[tuple[Array, ...]]:
        def post(
            groups: Groups, truth: Array, minute: Array, known: Array | int, sign: Array | int
        ) -> tuple[Array, ...]:
            cell, value = self.slots.spread(groups, kept, truth)
            arrays = np.broadcast_arrays(
                minute[:, None], np.reshape(known, (-1, 1)), cell, value * np.reshape(sign, (-1, 1))
            )
            used = arrays[3] != 0
            return *(array[used].astype(np.int32) for array in arrays[:3]), arrays[3][used]

        if self._restated:
            groups = self._reader.counts(scope, kept)
            yield post(groups, groups.truth, groups.extra["minute"], 0, 1)
            return
        labels = label_events(self._reader, scope, kept)
        minute, known, before = (labels.extra[key] for key in ("minute", "known", "before"))
        replaced = relabeled(self.model, labels, before)
        yield post(labels, labels.truth, minute, known, 1)
        if scope.by_label:
            yield post(labels, replaced, labels.extra["minute_before"], known, -1 * (labels.extra["minute_before"] > 0))
            return
        yield post(labels, replaced, minute, known, -1)
        everyone = self._reader.counts(scope, kept) if self.model.labels else labels
        yield post(
            everyone, relabeled(self.model, everyone, np.full(len(everyone), BLANK)), everyone.extra["minute"], 0, 1
        )

    def incidents(self, times: Array) -> list[dict[str, Any]]:
        return replay(self.model, self.timeline, self.slots.names(), times)

    def results(self, window: str, times: Array) -> list[dict[str, Any]]:
        """The window's entry at each time, as history has it."""
        found, minutes = [], self.model.window_minutes[window]
        for past in self.timeline.batches(times):
            scored = entries(Reading(self.model.rubric, past, minutes), with_areas=False)[:: len(self.slots)]
            for time, end, entry in zip(past.times.tolist(), past.ends.tolist(), scored, strict=True):
                at = datetime.fromtimestamp(time, UTC)
                when = {"evaluated_at": format_time(at), "window": window, "threshold": self.model.threshold_at(at)}
                found.append(
                    when | {"start": format_time(start_of(end - minutes)), "end": format_time(start_of(end))} | entry
                )
        return found

    def suggested_floors(self, times: Array) -> list[dict[str, Any]]:
        """Three robust standard deviations under the usual value, so that a past incident doesn't drag a floor down."""
        model, times = self.model, times[:: len(times) // _SAMPLES + 1]
        leads = [f"{name}_macro" if model.classes else name for name in lead_metrics(model.betas)]
        wanted = [
            (labels["window"], floor.metric)
            for floor, labels in replayable(model)
            if floor.on_whole_model and not floor.is_ceiling
        ]
        found = []
        for window, metric in dict.fromkeys([*wanted, *((model.window_of(), name) for name in leads)]):
            values = pd.Series(np.concatenate(list(self._judgeable(window, metric, times)))).dropna()
            if len(values):
                usual = values.median()
                floor = max(
                    np.floor(100 * max(usual - 3 * 1.4826 * (values - usual).abs().median(), values.min())) / 100, 0
                )
                facts = {
                    "median": usual,
                    "lowest": values.min(),
                    "floor": floor,
                    "share_below": (values < floor).mean(),
                }
                found.append({"metric": metric, "window": window} | facts)
        return found

    def _judgeable(self, window: str, metric: str, times: Array) -> Iterator[Array]:
        for past in self.timeline.batches(times):
            reading = Reading(self.model.rubric, past, self.model.window_minutes[window])
            scores = reading.scores((metric,), intervals=False)
            yield np.where(
                (scores.support[:, 0, 0] >= 30) & ~reading.provisional(metric)[:, 0], scores.value[:, 0, 0], np.nan
            )


def restate(model: Model, recorded: list[dict[str, Any]], now: datetime) -> list[dict[str, Any]]:
    """The recorded evaluations again, with today's labels and settings."""
    if not recorded:
        return []
    frame = pd.DataFrame(recorded, columns=["evaluated_at", "window"]).astype({"evaluated_at": "datetime64[s, UTC]"})
    first, last = frame["evaluated_at"].min(), frame["evaluated_at"].max()
    model = model.varied(windows=tuple(frame["window"].unique()), floors=())
    past = Past(model, first, last, max(now, last), restated=True)
    restated = [
        result
        for window, times in frame.groupby("window")["evaluated_at"]
        for result in past.results(str(window), times.astype("int64").to_numpy(float))
    ]
    return sorted(restated, key=lambda result: (result["evaluated_at"], result["window"]))
