"""Runs one model's cycles for the daemon, survives whatever goes wrong in them, and keeps its gauges ready."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime

from monitor.config.model import Model
from monitor.config.settings import Settings
from monitor.counting.model_counts import OnProgress
from monitor.cycle import Cycles
from monitor.errors import Interrupted, MonitorError, SourceError
from monitor.logs import Fault
from monitor.results.alerts import Alert
from monitor.results.status import FRESH_FOR_INTERVALS, Evaluation
from monitor.store.database import Store
from monitor.store.states import Superseded
from monitor.watchdog import Watchdog
from monitor.web import gauges
from monitor.web.exposition import Exposition, Rendered
from monitor.web.result_gauges import alert_gauges, result_gauges

log = logging.getLogger(__name__)

_CYCLE_RESULTS = ("success", "failure", "skipped")


class Worker:
    def __init__(self, model: Model, store: Store, *, watchdog: Watchdog | None = None) -> None:
        self.model, self._store, self._watchdog = model, store, watchdog
        self.has_tried = False
        self._alerts: tuple[Alert, ...] | None = None
        """None until they are loaded."""
        self._cycles: Cycles | None = None
        self._fault = Fault(model.name)
        self._source_up: bool | None = None
        self._last_success: float | None = None
        self._seconds: float | None = None
        self._backfilled = 0.0
        self._totals: Counter[str] = Counter()
        self._audit_repairs = 0
        self._results: tuple[Rendered, float] = ({}, 0)
        """With the monotonic time until which they are fresh."""
        self._health: Rendered = {}
        self._publish_health()

    @property
    def alerts(self) -> tuple[Alert, ...]:
        return self._alerts or ()

    @property
    def holds_claim(self) -> bool:
        return self._cycles is not None

    def gauges(self) -> list[Rendered]:
        results, fresh_until = self._results
        return [self._health, results] if time.monotonic() < fresh_until else [self._health]

    def note_skipped(self) -> None:
        self._totals["skipped"] += 1
        self._publish_health()

    def run(
        self,
        settings: Settings,
        now: datetime,
        on_progress: OnProgress = lambda share: None,
        on_messages: Callable[[], None] = lambda: None,
    ) -> None:
        """One cycle. `on_messages` is called as soon as it has left some in the outbox."""
        began = time.monotonic()

        def on_chunk(share: float) -> None:
            self._backfilled = share
            self._publish_health()
            on_progress(share)

        with self._surviving():
            cycles = self._cycles or self._resume()
            evaluation = cycles.run(settings, now, on_chunk)
            self._last_success = now.timestamp()
            self._note_success(cycles, evaluation, began=began)
        self._publish_health()
        if not (current := self._cycles):
            return
        if current.queued_messages:
            on_messages()
        with self._surviving():
            if current.explain(settings, piecemeal=True) and current.status.evaluation:
                _, fresh_until = self._results
                self._results = (result_gauges(self.model.name, current.status.evaluation), fresh_until)
                self._seconds = time.monotonic() - began
                self._publish_health()

    @contextmanager
    def _surviving(self) -> Iterator[None]:
        try:
            yield
        except Superseded as error:
            log.info("%s", error)
            self._cycles, self._alerts, self._results = None, None, ({}, 0)
            self._publish_health()
        except Interrupted:
            return
        except Exception as error:
            self._note_failure(error)
        self.has_tried = True

    def _resume(self) -> Cycles:
        self._cycles = Cycles(self.model, self._store, watchdog=self._watchdog)
        status = self._cycles.status
        self._alerts = status.alerts
        if status.evaluation:
            self._last_success = status.evaluation.at.timestamp()
        self._publish_health()
        return self._cycles

    def _note_success(self, cycles: Cycles, evaluation: Evaluation, *, began: float) -> None:
        self._alerts = cycles.status.alerts  # At once, or a resend could fire again what the outbox has just resolved.
        # The results are as of the cycle's start, so that is when they begin to age.
        fresh_until = began + FRESH_FOR_INTERVALS * self.model.interval.total_seconds()
        self._results = (result_gauges(self.model.name, evaluation), fresh_until)
        self._source_up, self._backfilled, self._seconds = True, 1, time.monotonic() - began
        self._totals["success"] += 1
        self._audit_repairs += cycles.audit_repairs
        self._fault.clear()

    def _note_failure(self, error: Exception) -> None:
        self._totals["failure"] += 1
        self._fault.report(error, traceback=not isinstance(error, MonitorError))
        if isinstance(error, SourceError) and self._cycles:
            self._alerts, self._source_up = self._cycles.status.alerts, False
        else:
            self._cycles = None

    def _publish_health(self) -> None:
        health, labels = Exposition(), {"model": self.model.name}
        health.add(gauges.SOURCE_UP, labels, self._source_up)
        health.add(gauges.LAST_SUCCESS, labels, self._last_success)
        health.add(gauges.CYCLE_DURATION, labels, self._seconds)
        health.add(gauges.INTERVAL, labels, self.model.interval.total_seconds())
        health.add(gauges.BACKFILL_PROGRESS, labels, self._backfilled)
        for result in _CYCLE_RESULTS:
            health.add(gauges.CYCLES, labels | {"result": result}, self._totals[result])
        health.add(gauges.AUDIT_REPAIRS, labels, self._audit_repairs)
        self._health = health.render() | ({} if self._alerts is None else alert_gauges(self.model.name, self._alerts))
