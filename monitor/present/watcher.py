"""Keeps a model's traffic, scores and label flow up to date, and follows its signals through them."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from functools import partial

import numpy as np
from msgspec import Struct

from monitor.config.model import Model
from monitor.counting.slices import SliceIndex
from monitor.present.attempts import Attempts
from monitor.present.label_flow import FlowProgress, LabelFlow
from monitor.present.scores import BINS_LAST, ScoreBins, ScoreHistory, choose_bins
from monitor.present.tally import Stored, Tally, raise_to
from monitor.present.traffic import TRAFFIC, recounted
from monitor.results.alerts import AlertName
from monitor.results.outlook import Quantity
from monitor.scoring.lookback import Counted
from monitor.signals.follower import Follower, Habits
from monitor.signals.memory import Memory
from monitor.signals.series import HOUR, STEP_MINUTES, USUAL_WEEKS, WEEK, Series
from monitor.signals.signal import Labels, Signal, signals_of
from monitor.source.arrivals import Stream
from monitor.source.present import decisive_score
from monitor.source.reader import Reader
from monitor.times import DAY_MINUTES, HOUR_MINUTES, Span, merge_spans, minute_of

_USUAL_MINUTES = (USUAL_WEEKS + 1) * WEEK * STEP_MINUTES + DAY_MINUTES
_RECENT_MINUTES = 2 * DAY_MINUTES
_FEWEST_ROWS = 200
_NO_LABEL_TIMES = "It needs the time of each label, in `columns.labeled_at`."


class Watched(Struct, frozen=True, kw_only=True):
    """What the store keeps, besides the tallies and the habits."""

    looked_at: int | None = None
    bins: ScoreBins = ScoreBins()
    unscored_hours: tuple[Span, ...] = ()
    slice_changes: int = 0
    flows: dict[int, FlowProgress] = {}
    memories: dict[str, Memory] = {}


def _watched_since(model: Model, now: datetime) -> int:
    """The first minute of the tallies. It starts a day."""
    longest = max(model.scoring.lag_minutes, *model.window_minutes.values())
    return (minute_of(now) - longest - _USUAL_MINUTES) // DAY_MINUTES * DAY_MINUTES


class Watcher:
    def __init__(self, reader: Reader, stored: Stored, watched: Watched, habits: Habits) -> None:
        self._reader, self._model, self.attempts = reader, reader.model, Attempts(reader.model)
        self._looked_at, self._unscored_hours = watched.looked_at, list(watched.unscored_hours)
        self._slice_changes, self.follower = watched.slice_changes, Follower(habits, watched.memories)
        self._traffic, self.scores = Tally(TRAFFIC, stored), ScoreHistory(reader, stored, watched.bins)
        self._flows = [
            LabelFlow(self._model, place, stored, watched.flows.get(place, FlowProgress()))
            for place in range(len(self._model.labels) or 1)
        ]
        self.scores_error: str | None = None

    @property
    def tallies(self) -> list[Tally]:
        return [self._traffic, *self.scores.tallies, *(tally for flow in self._flows for tally in flow.tallies)]

    @property
    def watched(self) -> Watched:
        return Watched(
            looked_at=self._looked_at,
            bins=self.scores.bins,
            unscored_hours=tuple(self._unscored_hours),
            slice_changes=self._slice_changes,
            flows={place: flow.progress for place, flow in enumerate(self._flows)},
            memories=self.follower.memories,
        )

    def look(
        self, counts: Counted, slices: SliceIndex, now: datetime, *, first: datetime, slice_changes: int = 0
    ) -> list[Signal]:
        """Reads what is new, and judges each step up to now. `first` is the earliest cycle that will ask about them."""
        step, since = minute_of(now) // STEP_MINUTES, _watched_since(self._model, first)
        span = (since, (step + 1) * STEP_MINUTES)
        if self._looked_at is not None and step < self._looked_at:  # The clock went back.
            self.follower.rewind(step)
        for tally in self.tallies:
            tally.keep_since(since)
        traffic, late_since = self._count_traffic(counts, span, step)

        if slice_changes != self._slice_changes:
            self._unscored_hours, self._slice_changes = [_whole_hours(span)], slice_changes
        read_scores = partial(self._read_scores, counts, slices, traffic, now, first=minute_of(first))
        self.scores_error = self.attempts.error_of("the scores", read_scores, step=step)
        labels, obstacles = self._read_labels(traffic, now, also_since=late_since)
        self._looked_at = step
        return list(self._follow(traffic, span, labels, obstacles, step=step))

    def _count_traffic(self, counts: Counted, span: Span, step: int) -> tuple[Series, int]:
        """Also gives the step since which rows have landed late."""
        before = self._traffic.series(span, places=self._model.layout.classes + 1)
        traffic = raise_to(self._traffic, before, recounted(before, counts, self._model.layout))
        changed = traffic.start + np.flatnonzero((traffic.rows != before.rows).any(-1))
        hours = (_whole_hours((hour, hour + 1)) for hour in (np.unique(changed // HOUR) * HOUR_MINUTES).tolist())
        self._unscored_hours = merge_spans([*self._unscored_hours, *hours])
        if self._looked_at is None:
            return traffic, step
        return traffic, self.follower.note_landing(before, traffic, source=None, looked_at=self._looked_at, now=step)

    def _read_scores(self, counts: Counted, slices: SliceIndex, traffic: Series, now: datetime, *, first: int) -> None:
        model, rows = self._model, float(traffic.totals.sum())
        is_wanted = model.estimates or AlertName.OUTPUT_SHIFTED in model.signals
        if not is_wanted or rows < _FEWEST_ROWS or decisive_score(self._reader.schema) is None:
            return
        since, minute = traffic.start * STEP_MINUTES, minute_of(now)
        # New bins would lose the weeks that the counts no longer have.
        tallied_since = (traffic.first or 0) * STEP_MINUTES
        can_read_again = (counts.first_minute or minute) <= max(minute - BINS_LAST, tallied_since + DAY_MINUTES)
        if self.scores.bins.is_outdated(minute, rows=rows) and (can_read_again or not self.scores.bins.edges):
            has_a_past = traffic.total(traffic.start, first // STEP_MINUTES) >= _FEWEST_ROWS
            bins = choose_bins(self._reader, counts, (since, first if has_a_past else minute), now, rows=rows)
            self.scores.start_again(bins)
            self._unscored_hours = [_whole_hours((since, minute))]
        recent, _ = _whole_hours((first - _RECENT_MINUTES, first))
        self.scores.read(self._unscored_hours, counts, slices, now, recent=recent)
        self._unscored_hours = []

    def _read_labels(
        self, traffic: Series, now: datetime, *, also_since: int
    ) -> tuple[dict[str, Labels], dict[str | None, str | None]]:
        """By source: its labels, and what kept them from being read."""
        labels: dict[str, Labels] = {}
        obstacles: dict[str | None, str | None] = {}
        if not (self._model.estimates or AlertName.LABELS_STALLED in self._model.signals):
            return labels, obstacles
        schema, step = self._reader.schema, traffic.end - 1
        has_a_past = traffic.first is not None and step - traffic.first >= WEEK
        is_of_use = has_a_past or (self._model.estimates and traffic.totals.sum() >= _FEWEST_ROWS)

        def read(flow: LabelFlow, stream: Stream, name: str) -> None:
            before, looked_at = flow.labels(traffic), flow.progress.looked_at
            after = flow.read(stream, before, traffic, now, also_since=also_since)
            if looked_at is not None:
                self.follower.note_landing(before, after, source=name, looked_at=looked_at, now=step)

        for source, flow in zip(schema.sources, self._flows, strict=True):
            if not source.labeled_at:
                obstacles[source.name] = _NO_LABEL_TIMES
            elif is_of_use or flow.progress.looked_at:
                reading = partial(read, flow, Stream(schema, source, now, by_label=False), source.name)
                obstacles[source.name] = self.attempts.error_of(f"the labels of {source.name}", reading, step=step)
            labels[source.name] = Labels(flow.labels(traffic), flow.waited(traffic))
        return labels, obstacles

    def _follow(
        self,
        traffic: Series,
        span: Span,
        labels: dict[str, Labels],
        obstacles: dict[str | None, str | None],
        *,
        step: int,
    ) -> Iterator[Signal]:
        model = self._model
        scores = self.scores.series(span) if self.scores.bins.edges else None
        restarts = sorted({minute_of(entry.from_) // STEP_MINUTES + 1 for entry in model.threshold if entry.from_})
        for signal in signals_of(traffic, scores, labels, multiclass=bool(model.classes), restarts=restarts):
            if signal.alert in model.signals or signal.source:  # Estimates need the labels' in any case.
                obstacle = self.scores_error if signal.quantity is Quantity.SCORES else obstacles.get(signal.source)
                yield self.follower.follow(replace(signal, obstacle=obstacle), now=step)


def _whole_hours(span: Span) -> Span:
    start, end = span
    return start // HOUR_MINUTES * HOUR_MINUTES, -(-end // HOUR_MINUTES) * HOUR_MINUTES
