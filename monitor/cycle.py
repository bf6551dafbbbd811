"""One cycle of one model at a given time: count, score, judge, and commit it all in one transaction."""

import logging
import time
from collections.abc import Callable, Sequence
from datetime import datetime
from functools import partial
from operator import call

import sqlalchemy as sa
from msgspec.structs import replace

from monitor.alerting.judge import Judge
from monitor.alerting.lifecycle import advance
from monitor.config.fingerprint import fingerprint, has_fingerprint
from monitor.config.model import Model
from monitor.config.settings import Settings
from monitor.counting.analyses import Analyses
from monitor.counting.model_counts import ModelCounts, OnProgress
from monitor.counting.overlap import overlapped
from monitor.counting.recording import LONGEST_FILL, records_missed, records_now
from monitor.counting.windows import CycleResults
from monitor.diagnosing.diagnose import ThresholdEdit
from monitor.errors import SourceError
from monitor.explaining import Explainer, Judged, Shadow
from monitor.notify.routing import outgoing
from monitor.present.present import Present
from monitor.results.alerts import Alert
from monitor.results.documents import status_json
from monitor.results.history import Record
from monitor.results.status import Evaluation, ModelStatus
from monitor.source.reader import Reader
from monitor.state import Landmark, SavedState
from monitor.store.database import Store
from monitor.store.history import landmark_times, record_history
from monitor.store.incidents import record_diagnoses, record_incidents
from monitor.store.outbox import enqueue
from monitor.store.states import Claim, read_present, read_state
from monitor.times import format_time, hour_of
from monitor.watchdog import Watchdog

log = logging.getLogger(__name__)


class Cycles:
    """Runs a model's cycles, carrying on from the store. Without one it starts afresh, and keeps and sends nothing.

    After any exception but SourceError it is ahead of the store, and must be thrown away.
    """

    def __init__(self, model: Model, store: Store | None = None, *, watchdog: Watchdog | None = None) -> None:
        self.model, self._judge, self._fingerprint = model, Judge(model), fingerprint(model)
        self._claim = claim = Claim(store, model.name) if store else None
        self._state = state = SavedState.from_json(claim.state) if claim else SavedState()
        self.status = claim.status if claim else ModelStatus()
        self.queued_messages = self.audit_repairs = 0
        """By the last cycle."""
        reader = Reader(model, watchdog)
        is_same_model = has_fingerprint(model, state.fingerprint)
        self._present = Present(reader, read_present(store, model.name) if store else {}, is_valid=is_same_model)
        if claim and is_same_model:
            self.counts = ModelCounts(reader, state.counts, claim.buckets)
            self.analyses = Analyses(claim.analyses, state.analyses)
        else:
            self.counts, self.analyses = ModelCounts(reader), Analyses()
            self._state = replace(state, refill_due=True)
            if state.fingerprint:
                log.info("%s: %s", model.name, self._why_rebuilding())
        self._stored_analyses = self.analyses.by_window
        self._explainer = Explainer(self.counts, self.analyses)
        self._filled_in_hour: int | None = None
        self._unexplained: Judged | None = None

    @property
    def last_cycle_at(self) -> datetime | None:
        return self._state.cycle_at

    def run(self, settings: Settings, now: datetime, on_progress: OnProgress = lambda share: None) -> Evaluation:
        """Also updates `status`. A source that can't be read is recorded, and then raised."""
        began, self._unexplained = time.monotonic(), None
        self._note_threshold_edit(now)

        def on_chunk(share: float) -> None:
            self._commit()
            on_progress(share)

        try:
            self.audit_repairs = self.counts.update(now, on_chunk)
        except SourceError as error:
            self._record_failure(settings, error, now)
            raise
        self._read_beyond_the_counts(now)
        results, before = self._results(now), self.status.evaluation
        judgement = self._judge.judge(results.snapshot)
        alerts, changes = advance(self.model.name, self.status.alerts, judgement.findings, now)
        floors = tuple(floor.status() for floor in judgement.floors)
        evaluation = results.evaluation(floors=floors, cycle_seconds=time.monotonic() - began)
        evaluation = replace(self._present.added_to(evaluation), comparisons=before.comparisons if before else ())
        self.status = ModelStatus(evaluation=evaluation, alerts=alerts)
        self._state = replace(self._state, failures=0, landmark=_landmark(self._state.landmark, evaluation))
        missed = self._missed(settings, evaluation) if self._filled_in_hour != hour_of(now) else []
        self._filled_in_hour, self._state = hour_of(now), replace(self._state, refill_due=False)
        self._conclude(settings, changes, now, evaluation=evaluation, missed=missed)
        self._unexplained = Judged(now, evaluation, alerts, changes, results=partial(self._results, now))
        return evaluation

    def explain(self, settings: Settings, *, piecemeal: bool = False) -> bool:
        """Follows `run`, once that cycle's messages are on their way. Tells whether it changed `status`.

        `piecemeal` spreads a long read over the cycles to come.
        """
        cycle, self._unexplained, before = self._unexplained, None, self.status
        if cycle is None:
            return False
        shadows = [Shadow(one, self._curves_read_at(one)) for one in settings.shadows.get(self.model.name, [])]
        self.status = self._explainer.explained(
            cycle, shadows=shadows, edit=self._state.threshold_edit, piecemeal=piecemeal
        )
        if self.status == before:
            return False
        diagnosed = [alert for alert, was in zip(self.status.alerts, before.alerts, strict=True) if alert is not was]

        def write_findings(connection: sa.Connection) -> None:
            assert self._claim
            self._claim.write_status(connection, status_json(self.status))
            record_diagnoses(connection, diagnosed)

        self._commit(write_findings)
        return True

    def _read_beyond_the_counts(self, now: datetime) -> None:
        in_a_hurry = not self.model.has_a_floor_on_an_area
        jobs: list[Callable[[], None]] = [
            partial(self.analyses.refresh, self.counts, now, in_a_hurry=in_a_hurry),
            partial(self._present.update, self.counts, now),
        ]
        # After a backfill both have the whole lookback to read, and neither keeps the source busy on its own.
        list(map(call, jobs) if self.analyses.by_window else overlapped(call, jobs))

    def _curves_read_at(self, other: Model) -> datetime | None:
        state = SavedState.from_json(read_state(self._claim.store, other.name) if self._claim else {})
        return state.analyses.read_at.get(other.longest_window)

    def _results(self, now: datetime) -> CycleResults:
        return CycleResults(self.counts, now, self.analyses, outlook=self._present.outlook, stalls=self._present.stalls)

    def _missed(self, settings: Settings, evaluation: Evaluation) -> list[Record]:
        if not self._claim:
            return []
        since = evaluation.at - min(settings.retention, LONGEST_FILL)
        on_record = landmark_times(self._claim.store, self.model.name, since=since, restated=not self._state.refill_due)
        return list(
            records_missed(self.counts, evaluation, since=since, on_record=on_record, stalls=self._present.stalls)
        )

    def _note_threshold_edit(self, now: datetime) -> None:
        before, after = self._state.threshold, self.model.single_threshold
        if before is not None and after is not None and before != after:
            self._state = replace(self._state, threshold_edit=ThresholdEdit(now, before, after))

    def _record_failure(self, settings: Settings, error: SourceError, now: datetime) -> None:
        self.analyses.distrust()
        self._present.distrust()
        self._state = replace(self._state, failures=self._state.failures + 1)
        findings = self._judge.without_source(self.status.alerts, failures=self._state.failures, error=str(error))
        alerts, changes = advance(self.model.name, self.status.alerts, findings, now)
        self.status = replace(self.status, error=str(error), alerts=alerts)
        self._conclude(settings, changes, now)

    def _conclude(
        self,
        settings: Settings,
        changes: tuple[Alert, ...],
        now: datetime,
        *,
        evaluation: Evaluation | None = None,
        missed: Sequence[Record] = (),
    ) -> None:
        if not (claim := self._claim):
            return
        name, landmark = self.model.name, self._state.landmark
        messages, told = outgoing(settings, name, self._state.told, active=self.status.alerts, changes=changes, now=now)
        self._state = replace(self._state, told=told, cycle_at=now)
        is_landmark = landmark is not None and landmark.at == now.replace(microsecond=0)

        def write_results(connection: sa.Connection) -> None:
            claim.write_status(connection, status_json(self.status))
            record_history(claim.store, connection, name, missed, landmark=True)
            records = records_now(evaluation, with_estimates=is_landmark) if evaluation else ()
            record_history(claim.store, connection, name, records, landmark=is_landmark)
            record_incidents(claim.store, connection, changes)
            enqueue(connection, messages, settings.receiver_keys, now)

        self._commit(write_results)
        self.queued_messages = len(messages)
        for alert in changes:
            level = logging.WARNING if alert.is_firing else logging.INFO
            log.log(level, "%s: %s %s: %s", name, alert.name, alert.state, alert.summary)

    def _commit(self, also: Callable[[sa.Connection], None] = lambda connection: None) -> None:
        """Counts and the record of how far they reach are saved together, so a crash loses work and nothing else."""
        unsaved, of_the_present = self.counts.take_unsaved(), self._present.take_unsaved()
        if not (claim := self._claim):
            return
        self._state = replace(
            self._state,
            fingerprint=self._fingerprint,
            threshold=self.model.single_threshold,
            counts=unsaved.counts,
            analyses=self.analyses.times,
        )
        with claim.writing(self._state.to_json()) as connection:
            if unsaved.replaces_all:
                claim.wipe(connection)
            for axis, buckets in unsaved.buckets.items():
                claim.write_buckets(connection, axis, buckets)
            if unsaved.replaces_all or self.analyses.by_window != self._stored_analyses:
                claim.write_analyses(connection, self.analyses.by_window)
            claim.write_present(connection, of_the_present)
            also(connection)
        self._stored_analyses = self.analyses.by_window

    def _why_rebuilding(self) -> str:
        before, after, cycle_at = self._state.threshold, self.model.single_threshold, self._state.cycle_at
        if before is None or after is None or before == after or cycle_at is None:
            return "a setting that defines the counts has changed, so they are being rebuilt. History stays."
        when = format_time(cycle_at.replace(microsecond=0))
        return (
            f"the threshold changed from {before} to {after}, and all rows are being recounted at {after}. If that was "
            f"a deployment, give its time instead: threshold: [{{value: {before}}}, {{value: {after}, from: {when}}}]"
        )


def _landmark(last: Landmark | None, evaluation: Evaluation) -> Landmark:
    hour, threshold = hour_of(evaluation.at), evaluation.threshold
    return (
        last if last and (last.hour, last.threshold) == (hour, threshold) else Landmark(hour, threshold, evaluation.at)
    )
