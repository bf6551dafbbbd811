"""Brings one model's counts up to date."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from monitor.config.model import Axis
from monitor.counting.lookback import CurrentLookback, SideFacts
from monitor.counting.minutes import MinuteCounts
from monitor.counting.segments import assign_to_largest, note_emptied, release_unused
from monitor.counting.side_reads import LastSurvey, SideReads, survey_is_due
from monitor.counting.slices import SegmentValue, SliceIndex
from monitor.counting.tracker import CatchUp, Progress, Tracker
from monitor.errors import SourceError
from monitor.scoring.arrays import Array
from monitor.scoring.lookback import LabelFacts, Stall
from monitor.source.predictions import Scope
from monitor.source.reader import Reader
from monitor.times import DAY_MINUTES, minute_of

type OnProgress = Callable[[float], None]
"""Is told the share of a backfill that is done."""

type StoredBuckets = Callable[[Axis], Iterable[tuple[int, bytes]]]


class SavedCounts(Struct, frozen=True, kw_only=True):
    """All that the store keeps of the counts, besides their buckets."""

    segment_values: tuple[SegmentValue | None, ...] = ()
    slice_changes: int = 0
    """Rises when a slice loses its value, which outdates whatever is kept by slice."""
    emptied: dict[int, datetime] = {}
    progress: dict[Axis, Progress] = {}
    survey: LastSurvey | None = None
    side_reads: SideReads = SideReads()
    newest_label: float | None = None
    assumed_after: float | None = None
    """The model's lag in seconds, if it assumes negatives. Older minutes hold them."""


class Unsaved(NamedTuple):
    replaces_all: bool
    """Whether the stored buckets must be deleted first."""
    buckets: dict[Axis, dict[int, bytes]]
    counts: SavedCounts


class ModelCounts:
    def __init__(
        self, reader: Reader, saved: SavedCounts | None = None, buckets: StoredBuckets = lambda axis: ()
    ) -> None:
        self.reader, self.model = reader, reader.model
        self._replaces_all = saved is None
        saved = saved or SavedCounts()
        self.slices = SliceIndex(self.model, saved.segment_values)
        self.slice_changes, self._emptied = saved.slice_changes, saved.emptied
        self._survey, self._side_reads, self.newest_label = saved.survey, saved.side_reads, saved.newest_label
        self._trackers = self._open(saved.progress, buckets)
        self._assumed_after = self.model.lag.total_seconds() if self.model.assume_negative_after else None
        if saved.assumed_after not in (None, self._assumed_after):
            self._trackers["prediction"].request_full_audit()

    def _open(self, progress: dict[Axis, Progress], buckets: StoredBuckets) -> dict[Axis, Tracker]:
        """Windows by label time need counts by prediction time too, for traffic and coverage."""
        axes: list[Axis] = ["label", "prediction"] if self.model.window_by == "label" else ["prediction"]
        counts = {axis: MinuteCounts(self.model, self.slices, axis, buckets(axis)) for axis in axes}
        return {axis: Tracker(self.reader, counts[axis], progress.get(axis, Progress())) for axis in axes}

    @property
    def by_window_time(self) -> MinuteCounts:
        return self._trackers[self.model.window_by].counts

    @property
    def by_prediction_time(self) -> MinuteCounts:
        return self._trackers["prediction"].counts

    @property
    def unreadable_times(self) -> dict[str, int]:
        return self._survey.found.unreadable if self._survey else {}

    @property
    def label_facts(self) -> LabelFacts:
        return self._side_reads.labels.found if self._side_reads.labels else LabelFacts()

    def lookback(self, now: datetime, stalls: Sequence[Stall] = ()) -> CurrentLookback:
        read = self._side_reads
        facts = SideFacts(
            delays=read.delays.found if read.delays else None,
            labels=self.label_facts,
            repeated_rows={minutes: last.repeated_rows for minutes, last in read.repeats.items()},
            has_older_rows=read.has_older_rows,
            awaited=self._emptied,
            stalls=stalls,
        )
        return CurrentLookback(
            self.by_window_time, self.by_prediction_time, facts, span=self.model.lookback_at(now), now=minute_of(now)
        )

    def entries(self, axis: Axis) -> Iterator[Array]:
        """All of them, a day at a time."""
        tracker = self._trackers[axis]
        start, end = tracker.progress.counted
        return (tracker.counts.entries((day, min(day + DAY_MINUTES, end))) for day in range(start, end, DAY_MINUTES))

    def saved(self) -> SavedCounts:
        return SavedCounts(
            segment_values=self.slices.saved(),
            slice_changes=self.slice_changes,
            emptied=self._emptied,
            progress={axis: tracker.progress for axis, tracker in self._trackers.items()},
            survey=self._survey,
            side_reads=self._side_reads,
            newest_label=self.newest_label,
            assumed_after=self._assumed_after,
        )

    def take_unsaved(self) -> Unsaved:
        """What has changed since the last call."""
        replaces_all, self._replaces_all = self._replaces_all, False
        buckets = {axis: one.counts.take_unsaved() for axis, one in self._trackers.items()}
        return Unsaved(replaces_all, buckets, self.saved())

    def update(self, now: datetime, on_progress: OnProgress = lambda share: None) -> int:
        """Makes the counts true as of now. Returns how many minutes only the audit found to have changed."""
        try:
            survey = self._current_survey(now)
            caught_up = self._catch_up(now)
            self._backfill(now, on_progress)
            self._side_reads = self._side_reads.refreshed(
                self.reader, self.by_window_time, self.by_prediction_time, now
            )
        except SourceError:
            self._distrust()
            raise
        dated = [self.newest_label, *(one.newest_label for one in caught_up)]
        self.newest_label = max((seconds for seconds in dated if seconds and seconds <= now.timestamp()), default=None)
        if not self.reader.still_relies_on(survey.found):
            self._survey = replace(survey, at=None)
        return sum(one.repairs for one in caught_up)

    def _distrust(self) -> None:
        """The table may come back different."""
        self._survey = self._survey and replace(self._survey, at=None)
        self._side_reads = self._side_reads.in_doubt()
        for tracker in self._trackers.values():
            tracker.distrust()

    def _current_survey(self, now: datetime) -> LastSurvey:
        survey, main = self._survey, self._trackers[self.model.window_by]
        rows = main.counts.rows(main.progress.counted)
        if (
            survey is None
            or survey_is_due(self.model, survey.at, now, rows=rows)
            or self.reader.database.files_have_changed()
        ):
            before, survey = survey, LastSurvey(self.reader.survey(now), at=now)
            self._release_unused_slices(now)
            if before and survey.found.reads_more_than(before.found):
                for tracker in self._trackers.values():
                    tracker.request_full_audit()
            self._survey, self.newest_label = survey, survey.found.newest_label
        self.reader.rely_on(survey.found, now)
        return survey

    def _catch_up(self, now: datetime) -> list[CatchUp]:
        had_rows = self._slices_with_rows(now)
        try:
            predictions = self._trackers["prediction"].catch_up(now)
            if self.model.window_by == "prediction":
                return [predictions]
            # Labels in a second table may have been waiting for those predictions.
            also_since = predictions.first_late if self.model.labels else None
            return [predictions, self._trackers["label"].catch_up(now, also_since=also_since)]
        finally:
            self._emptied = note_emptied(self._emptied, before=had_rows, after=self._slices_with_rows(now), now=now)

    def _slices_with_rows(self, now: datetime) -> Array:
        if not self.model.segments:
            return np.zeros(len(self.slices), bool)
        return self.by_window_time.confusion(self.model.lookback_at(now)).rows > 0

    def _release_unused_slices(self, now: datetime) -> None:
        trackers = self._trackers.values()
        if not all(tracker.is_complete for tracker in trackers):
            return
        in_use = np.any([tracker.counts.confusion(tracker.progress.counted).rows for tracker in trackers], axis=0)
        in_use[list(self._emptied)] = True
        released = release_unused(self.slices, in_use=in_use)
        self.slice_changes += released.any_slice
        for column in released.columns_with_room:
            self._start_again(now, column, keep=self.slices.values(column))

    def _start_again(self, now: datetime, column: int, *, keep: Sequence[str] = ()) -> None:
        """With this column's slices given out anew. Merged values can't be taken apart, so all is counted again."""
        scope = Scope([self.model.kept_at(now)], now, self.by_window_time.by_label)
        assign_to_largest(self.reader, self.slices, scope, column, keep=keep)
        self._trackers = self._open({}, lambda axis: ())
        self._replaces_all, self._emptied = True, {}
        self.slice_changes += 1

    def _backfill(self, now: datetime, on_progress: OnProgress) -> None:
        slices = self.slices
        for column in filter(slices.has_merged_a_pinned_value, slices.columns):
            self._start_again(now, column, keep=slices.values(column))
        ranked = set(filter(slices.overflows, slices.columns))
        while tracker := next((tracker for tracker in self._trackers.values() if not tracker.is_complete), None):
            if tracker.progress.looked_at is None:
                tracker.catch_up(now)
            for share in tracker.backfill(now):
                # The values that happened to come first have taken the slices, which should go to the largest.
                if crowded := set(filter(slices.overflows, slices.columns)) - ranked:
                    for column in sorted(crowded):
                        self._start_again(now, column)
                    ranked |= crowded
                    break
                on_progress(share)
