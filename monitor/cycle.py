"""One cycle of one model at a given time: count, score, judge, and commit it all in one transaction."""

import logging
import time
import uuid
from collections.abc import Callable, Collection
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from monitor.alerting.findings import Judge
from monitor.alerting.lifecycle import Alert, advance
from monitor.alerting.verdicts import SegmentNames, labelled_floors
from monitor.config.model import Model
from monitor.config.settings import Settings
from monitor.counting.books import Books
from monitor.counting.results import Results
from monitor.errors import SourceError
from monitor.notify.courier import address
from monitor.notify.messages import Subject, compose
from monitor.store.database import Store
from monitor.store.history import history_row, prune, record_history, record_incidents
from monitor.store.outbox import enqueue, forward_strays
from monitor.store.states import Claim, stored_models
from monitor.times import format_time
from monitor.watchdog import Watchdog

log = logging.getLogger(__name__)

OnProgress = Callable[[float], None]


class Cycles:
    """Runs a model's cycles, carrying on from the store. Without one it starts afresh, and keeps and sends nothing.

    After any exception but SourceError it is ahead of the store, and must be thrown away.
    """

    def __init__(
        self, settings: Settings, model: Model, store: Store | None, *, watchdog: Watchdog | None = None
    ) -> None:
        self.settings, self.model = settings, model
        self._claim = Claim(store, model.name) if store else None
        state, self.status, analyses = self._claim.saved if self._claim else ({}, {}, {})
        self.alerts: list[Alert] = self.status.get("alerts", [])
        self.queued_messages = 0
        self._state: dict[str, Any] = {"cycle_at": 0, "failures": 0, "told_at": {}, "landmark": None, **state}
        self._state.setdefault("incident", f"classifier-monitor-{uuid.uuid4().hex[:16]}")
        self._judge = Judge(model)
        self._fingerprint = model.fingerprint
        if self._claim and state.get("fingerprint") == self._fingerprint:
            self.books = Books(model, state["books"], analyses, watchdog=watchdog)
            for axis, ledger in self.books.ledgers.items():
                for minute, packed in self._claim.buckets(axis):
                    ledger.tally.load(minute, packed)
        else:
            self.books = Books(model, watchdog=watchdog)
            if state:
                log.info("%s: %s", model.name, self._why_rebuilding())

    @property
    def last_cycle_at(self) -> datetime:
        return datetime.fromtimestamp(self._state["cycle_at"], UTC)

    def run(self, now: datetime, on_progress: OnProgress = lambda share: None) -> None:
        """Updates `status` and `alerts`. A source that can't be read is recorded, and then raised."""
        began = time.monotonic()

        def on_chunk(share: float) -> None:
            self._commit()
            on_progress(share)

        try:
            self.books.update(now, on_chunk)
            self.books.analyse(now)
        except SourceError as error:
            self._record_failure(error, now)
            raise
        results = Results(self.books, now)
        status = self._describe(results, now)
        self.alerts, changes = advance(self.model.name, self.alerts, self._judge.findings(results, now), now)
        self._state["failures"] = 0
        self.status = status | {"cycle_seconds": round(time.monotonic() - began, 4), "alerts": self.alerts}
        self._conclude(changes, self._history(now), now)

    def _record_failure(self, error: SourceError, now: datetime) -> None:
        self._state["failures"] += 1
        # Slots are lost in a rebuild, but an alert's segment can't be said to have gone while nothing can be read.
        segments: SegmentNames = {segment: {} for segment in self.model.segments} | _alerted_values(self.alerts)
        findings = self._judge.findings_without_source(segments, self._state["failures"], str(error))
        self.alerts, changes = advance(self.model.name, self.alerts, findings, now)
        self.status = self.status | {"error": str(error), "alerts": self.alerts}
        self._conclude(changes, [], now)

    def _describe(self, results: Results, now: datetime) -> dict[str, Any]:
        model, books = self.model, self.books
        return {
            "evaluated_at": format_time(now.replace(microsecond=0)),
            "interval_seconds": model.interval.total_seconds(),
            "error": None,
            "threshold": model.threshold_at(now),
            "newest_label_age_seconds": books.newest_label and round(now.timestamp() - books.newest_label, 3),
            "unreadable_times": books.survey.unreadable if books.survey else {},
            "notices": results.notices(),
            "main_window": model.main_window,
            "floors": [
                {"labels": labels, "min": floor.min, "max": floor.max} for floor, labels in labelled_floors(model)
            ],
            "windows": {window: results.window(window) for window in model.windows},
        }

    def _history(self, now: datetime) -> list[dict[str, Any]]:
        threshold = self.status["threshold"]
        period = [int(now.timestamp() // 3600), threshold]
        if period != (self._state["landmark"] or [])[:2]:
            self._state["landmark"] = [*period, self.status["evaluated_at"]]
        landmark = self._state["landmark"][2] == self.status["evaluated_at"]
        windows = self.status["windows"].items()
        return [history_row(self.model.name, now, window, threshold, landmark, entry) for window, entry in windows]

    def _conclude(self, changes: list[Alert], history: list[dict[str, Any]], now: datetime) -> None:
        if not self._claim:
            return
        store = self._claim.store
        subject = _subject(self.model.name, self._state)
        composed = compose(self.settings, subject, self.alerts, changes, self._state["told_at"], now)
        messages = [addressed for receiver, message in composed for addressed in address(receiver, message)]
        self._state["told_at"] |= {one.receiver: now.timestamp() for one in messages}
        if not any(alert["state"] == "firing" for alert in self.alerts):
            self._state.pop("open_incident", None)
        self._state["cycle_at"] = now.timestamp()

        def write(connection: sa.Connection) -> None:
            record_history(store, connection, history)
            record_incidents(store, connection, changes)
            enqueue(connection, messages, self.settings.receiver_keys, now)

        self._commit(write, status=self.status)
        self.queued_messages = len(messages)
        for alert in changes:
            level = logging.WARNING if alert["state"] == "firing" else logging.INFO
            log.log(level, "%s: %s %s: %s", self.model.name, alert["name"], alert["state"], alert["summary"])

    def _commit(self, also: Callable[[sa.Connection], None] = lambda connection: None, **columns: Any) -> None:
        """Counts and the record of how far they reach are saved together, so a crash loses work and nothing else."""
        books = self.books
        if self._claim:
            self._state |= {
                "fingerprint": self._fingerprint,
                "books": books.to_json(),
                "threshold": self.model.single_threshold,
            }
            with self._claim.writing(state=self._state, **columns) as connection:
                if books.wiped:
                    self._claim.wipe(connection)
                for axis, ledger in books.ledgers.items():
                    self._claim.write_buckets(connection, axis, ledger.unsaved)
                if books.analyses_changed:
                    self._claim.write_analyses(connection, books.analyses)
                also(connection)
        books.mark_saved()

    def _why_rebuilding(self) -> str:
        before, after = self._state.get("threshold"), self.model.single_threshold
        if None in (before, after) or before == after:
            return "a setting that defines the counts has changed, so they are being rebuilt. History stays."
        when = format_time(self.last_cycle_at.replace(microsecond=0))
        return (
            f"the threshold changed from {before} to {after}, and all rows are being recounted at {after}. If that was "
            f"a deployment, give its time instead: threshold: [{{value: {before}}}, {{value: {after}, from: {when}}}]"
        )


def _subject(name: str, state: dict[str, Any]) -> Subject:
    """The key is random, so no two deployments share one. An incident from store format 0001 keeps its own."""
    return Subject(name, state.get("open_incident") or state.get("incident", ""))


def tidy(settings: Settings, store: Store, configured: Collection[str], now: datetime) -> None:
    """The work on the store that belongs to no model's cycle."""
    for name in stored_models(store) - set(configured):
        _retire(settings, store, name, now)
    prune(store, now, settings.retention)
    if strays := forward_strays(store, settings.notify, now):
        log.warning("%d messages wait for receivers that have left the config. They are kept for a week.", strays)


def _retire(settings: Settings, store: Store, name: str, now: datetime) -> None:
    """Ends the alerts of a model that has left the config, and deletes its counts. Its history stays."""
    claim = Claim(store, name)
    _, changes = advance(name, claim.saved.status.get("alerts", []), [], now)
    state = claim.saved.state
    composed = compose(settings, _subject(name, state), [], changes, state.get("told_at", {}), now)
    messages = [addressed for receiver, message in composed for addressed in address(receiver, message)]
    with claim.writing(state=sa.null(), status=sa.null()) as connection:
        claim.wipe(connection)
        record_incidents(store, connection, changes)
        enqueue(connection, messages, settings.receiver_keys, now)
    log.info("%s: no longer in the config, so its alerts have ended and its counts are deleted", name)


def _alerted_values(alerts: list[Alert]) -> dict[str, dict[int, str]]:
    found: dict[str, dict[int, str]] = {}
    for segment, value in {(a["labels"]["segment"], a["labels"]["value"]) for a in alerts if "value" in a["labels"]}:
        values = found.setdefault(segment, {})
        values[len(values)] = value
    return found
