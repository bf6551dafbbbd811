"""Runs one model's cycles for the daemon, survives whatever goes wrong in them, and keeps its gauges ready."""

import logging
import time
from datetime import datetime

from monitor.alerting.lifecycle import Alert
from monitor.config.model import Model
from monitor.config.settings import Settings
from monitor.cycle import Cycles, OnProgress
from monitor.errors import Interrupted, MonitorError, SourceError
from monitor.logs import Fault
from monitor.store.database import Store
from monitor.store.states import Superseded
from monitor.store.status import FRESH_FOR_INTERVALS
from monitor.times import parse_time
from monitor.watchdog import Watchdog
from monitor.web.gauges import Families, Rendered, alert_gauges, result_gauges

log = logging.getLogger(__name__)


class Worker:
    def __init__(self, settings: Settings, model: Model, store: Store, *, watchdog: Watchdog | None = None) -> None:
        self._watchdog = watchdog
        self.settings, self.model, self._store = settings, model, store
        self.alerts: list[Alert] = []
        self._knows_alerts = False
        self.has_tried = False
        self._cycles: Cycles | None = None
        self._fault = Fault(model.name)
        self._source_up: bool | None = None
        self._last_success: float | None = None
        self._seconds: float | None = None
        self._backfilled = 0.0
        self._totals = {"success": 0, "failure": 0, "skipped": 0}
        self._repaired = 0
        self._results: tuple[Rendered, float] = ({}, 0)
        self._health: Rendered = {}
        self._publish_health()

    @property
    def holds_claim(self) -> bool:
        return self._cycles is not None

    def gauges(self) -> list[Rendered]:
        results, fresh_until = self._results
        return [self._health, results] if time.monotonic() < fresh_until else [self._health]

    def note_skipped(self) -> None:
        self._totals["skipped"] += 1
        self._publish_health()

    def run(self, now: datetime, on_progress: OnProgress = lambda share: None) -> bool:
        """One cycle. Tells whether it may have left messages in the outbox."""
        began = time.monotonic()

        def on_chunk(share: float) -> None:
            self._backfilled = share
            self._publish_health()
            on_progress(share)

        try:
            cycles = self._resume()
            cycles.run(now, on_chunk)
        except Superseded as error:
            log.info("%s", error)
            self._cycles, self.alerts, self._knows_alerts, self._results = None, [], False, ({}, 0)
        except Interrupted:
            return False
        except Exception as error:
            self._note_failure(error)
        else:
            self._note_success(cycles, began)
        self.has_tried = True
        self._publish_health()
        return bool(self._cycles and self._cycles.queued_messages)

    def _resume(self) -> Cycles:
        if self._cycles is None:
            self._cycles = Cycles(self.settings, self.model, self._store, watchdog=self._watchdog)
            self.alerts, self._knows_alerts = self._cycles.alerts, True
            if evaluated_at := self._cycles.status.get("evaluated_at"):
                self._last_success = parse_time(evaluated_at).timestamp()
            self._publish_health()
        self._cycles.settings = self.settings
        return self._cycles

    def _note_success(self, cycles: Cycles, began: float) -> None:
        self.alerts = cycles.alerts  # At once, or a resend could fire again what the outbox has just resolved.
        # The results are as of the cycle's start, so that is when they begin to age.
        fresh_until = began + FRESH_FOR_INTERVALS * self.model.interval.total_seconds()
        self._results = (result_gauges(self.model.name, cycles.status), fresh_until)
        self._source_up, self._backfilled = True, 1
        self._last_success, self._seconds = cycles.last_cycle_at.timestamp(), time.monotonic() - began
        self._totals["success"] += 1
        for ledger in cycles.books.ledgers.values():
            self._repaired, ledger.repaired = self._repaired + ledger.repaired, 0
        self._fault.clear()

    def _note_failure(self, error: Exception) -> None:
        self._totals["failure"] += 1
        self._fault.report(error, traceback=not isinstance(error, MonitorError))
        if isinstance(error, SourceError) and self._cycles:
            self.alerts, self._source_up = self._cycles.alerts, False
        else:
            self._cycles = None

    def _publish_health(self) -> None:
        families, labels = Families(), {"model": self.model.name}
        for name, help_, value in (
            ("source_up", "1 if the last cycle could read the source.", self._source_up),
            ("last_success_timestamp_seconds", "The time of the last cycle that gave results.", self._last_success),
            ("cycle_duration_seconds", "How long that cycle took.", self._seconds),
            ("interval_seconds", "The time between cycles.", self.model.interval.total_seconds()),
            ("backfill_progress_ratio", "The share of the lookback that is counted.", self._backfilled),
        ):
            families.add(f"monitor_{name}", help_, labels, value)
        for result, total in self._totals.items():
            help_ = "Cycles by result. One is skipped while the one before it still runs."
            families.add("monitor_cycles_total", help_, labels | {"result": result}, total, "counter")
        help_ = "One-minute buckets that only the audit found to have changed."
        families.add("monitor_audit_repairs_total", help_, labels, self._repaired, "counter")
        self._health = families.render() | (alert_gauges(self.model.name, self.alerts) if self._knows_alerts else {})
