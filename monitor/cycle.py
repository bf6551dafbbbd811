"""One cycle of one model at a given time: count, score, judge, and commit it all in one transaction."""

import logging
import time
from collections.abc import Callable, Iterable
from datetime import datetime

import sqlalchemy as sa
from msgspec.structs import replace

from monitor.alerting.judge import Judge
from monitor.alerting.lifecycle import advance
from monitor.config.fingerprint import fingerprint, has_fingerprint
from monitor.config.model import Model
from monitor.config.settings import Settings
from monitor.counting.analyses import Analyses
from monitor.counting.model_counts import ModelCounts, OnProgress
from monitor.counting.windows import CycleResults
from monitor.errors import SourceError
from monitor.notify.routing import outgoing
from monitor.present.present import Present
from monitor.results.alerts import Alert
from monitor.results.documents import status_json
from monitor.results.status import Evaluation, ModelStatus
from monitor.results.windows import Record
from monitor.source.reader import Reader
from monitor.state import Landmark, SavedState
from monitor.store.database import Store
from monitor.store.history import record_history, record_incidents
from monitor.store.outbox import enqueue
from monitor.store.states import Claim
from monitor.times import format_time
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
        self._present = Present(reader, claim.present() if claim else {}, is_valid=is_same_model)
        if claim and is_same_model:
            self.counts = ModelCounts(reader, state.counts, claim.buckets)
            self.analyses = Analyses(claim.analyses, state.analyses)
        else:
            self.counts, self.analyses = ModelCounts(reader), Analyses()
            if state.fingerprint:
                log.info("%s: %s", model.name, self._why_rebuilding())
        self._stored_analyses = self.analyses.by_window

    @property
    def last_cycle_at(self) -> datetime | None:
        return self._state.cycle_at

    def run(self, settings: Settings, now: datetime, on_progress: OnProgress = lambda share: None) -> Evaluation:
        """Also updates `status`. A source that can't be read is recorded, and then raised."""
        began = time.monotonic()

        def on_chunk(share: float) -> None:
            self._commit()
            on_progress(share)

        try:
            self.audit_repairs = self.counts.update(now, on_chunk)
        except SourceError as error:
            self._record_failure(settings, error, now)
            raise
        self.analyses.refresh(self.counts, now)
        present = self._present
        present.update(self.counts, now)
        results = CycleResults(self.counts, now, self.analyses, outlook=present.outlook, stalls=present.stalls)
        judgement = self._judge.judge(results.snapshot)
        alerts, changes = advance(self.model.name, self.status.alerts, judgement.findings, now)
        floors = tuple(floor.status() for floor in judgement.floors)
        evaluation = results.evaluation(floors=floors, cycle_seconds=time.monotonic() - began)
        evaluation = present.added_to(evaluation)
        self.status = ModelStatus(evaluation=evaluation, alerts=alerts)
        self._state = replace(self._state, failures=0, landmark=_landmark(self._state.landmark, evaluation))
        self._conclude(settings, changes, now, records=list(_records(evaluation)))
        return evaluation

    def _record_failure(self, settings: Settings, error: SourceError, now: datetime) -> None:
        self.analyses.distrust()
        self._present.distrust()
        self._state = replace(self._state, failures=self._state.failures + 1)
        findings = self._judge.without_source(self.status.alerts, failures=self._state.failures, error=str(error))
        alerts, changes = advance(self.model.name, self.status.alerts, findings, now)
        self.status = replace(self.status, error=str(error), alerts=alerts)
        self._conclude(settings, changes, now, records=[])

    def _conclude(
        self, settings: Settings, changes: tuple[Alert, ...], now: datetime, *, records: list[Record]
    ) -> None:
        if not (claim := self._claim):
            return
        name, landmark = self.model.name, self._state.landmark
        messages, told = outgoing(settings, name, self._state.told, active=self.status.alerts, changes=changes, now=now)
        self._state = replace(self._state, told=told, cycle_at=now)
        is_landmark = landmark is not None and landmark.at == now.replace(microsecond=0)

        def write_results(connection: sa.Connection) -> None:
            claim.write_status(connection, status_json(self.status))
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
    hour, threshold = int(evaluation.at.timestamp() // 3600), evaluation.threshold
    return (
        last if last and (last.hour, last.threshold) == (hour, threshold) else Landmark(hour, threshold, evaluation.at)
    )


def _records(evaluation: Evaluation) -> Iterable[Record]:
    for name, window in evaluation.windows.items():
        yield Record(
            evaluated_at=evaluation.at,
            window=name,
            threshold=evaluation.threshold,
            start=window.start,
            end=window.end,
            result=window.whole_model,
            curves_at=window.curves_at,
        )
