"""The long-running process: a job for each model, a courier for each receiver, signals and the wall clock."""

import logging
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import nullcontext, suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

from apscheduler.events import EVENT_JOB_MAX_INSTANCES
from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.jobstores.base import JobLookupError
from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.schedulers.base import STATE_RUNNING
from prometheus_client import PROCESS_COLLECTOR, generate_latest

from monitor.config.load import load
from monitor.config.settings import MAX_MODELS, Settings
from monitor.errors import ConfigError, MonitorError, StoreError
from monitor.logs import Fault
from monitor.notify.courier import Courier
from monitor.redaction import redact
from monitor.results.alerts import Alert
from monitor.starts import Starts
from monitor.store.database import Store
from monitor.store.outbox import forward_strays
from monitor.store.ownership import Ownership
from monitor.store.tenancy import Outline, occupy
from monitor.tidy import tidy
from monitor.watchdog import Watchdog
from monitor.web import gauges
from monitor.web.exposition import Exposition, join
from monitor.web.server import Server
from monitor.worker import Worker

log = logging.getLogger(__name__)

_SHUTDOWN_SECONDS = 3
_LONGEST_STAGGER = timedelta(seconds=0.3)
_STALLED_SECONDS = 300


class Daemon:
    def __init__(
        self,
        path: Path,
        on_progress: Callable[[str, float], None] = lambda model, share: None,
        *,
        take_over: bool = False,
    ) -> None:
        self._path, self._on_progress = path, on_progress
        self.settings = load(path)
        self._watchdog, self._starts = Watchdog(), Starts()
        longest_pause = min(self._lease.total_seconds(), 30)
        self.store = Store(self.settings.store, longest_pause=longest_pause, watchdog=self._watchdog)
        self._ownership = Ownership(self.store)
        self.store.open()
        occupy(self.store, Outline.of(path, self.settings), take_over=take_over)
        self.workers: dict[str, Worker] = {}
        self._couriers: dict[str, Courier] = {}
        self._has_been_ready = False
        self.refused_config: str | None = None
        """Why the last reload was refused."""
        self._dealt_at = time.monotonic()
        self._reloading = threading.Lock()
        self._store_fault = Fault("store")
        self._scheduler = BackgroundScheduler(
            timezone=UTC,
            # Threads are made as they are needed, so no model ever waits for one.
            executors={"default": ThreadPoolExecutor(2 * MAX_MODELS)},
            job_defaults={"coalesce": True, "misfire_grace_time": None},
        )
        self._scheduler.add_listener(self._on_skipped, EVENT_JOB_MAX_INSTANCES)
        self.server = Server(self)

    @property
    def _lease(self) -> timedelta:
        """Renewed four times over, and short enough for another replica to take over within three intervals."""
        return 1.5 * min(timedelta(minutes=1), *(model.interval for model in self.settings.models.values()))

    def run(self, on_start: Callable[[], None] = lambda: None) -> None:
        """Until SIGTERM or SIGINT."""
        signals: SimpleQueue[int] = SimpleQueue()
        for name in ("SIGTERM", "SIGINT", "SIGHUP"):
            if hasattr(signal, name):
                signal.signal(getattr(signal, name), lambda number, _: signals.put(number))
        # A scrape gives up the interpreter at each read and write, and must get it back soon.
        sys.setswitchinterval(0.001)
        self.server.start()
        self._scheduler.start()
        self._apply(self.settings)
        log.info("watching %s; serving %s", ", ".join(list(self.settings.models)[:10]), self.server.url)
        on_start()
        offset = time.time() - time.monotonic()
        while True:
            with suppress(Empty):
                if signals.get(timeout=0.5) in (signal.SIGTERM, signal.SIGINT):
                    return self._shut_down()
                threading.Thread(target=self.reload, daemon=True).start()  # It may wait for the store.
            offset, before = time.time() - time.monotonic(), offset
            if offset < before - 1:
                log.warning("the clock went back by %.0fs", before - offset)
                for job in self._scheduler.get_jobs():  # Else they would wait for the clock to catch up.
                    with suppress(JobLookupError):
                        job.modify(next_run_time=datetime.now(UTC))

    def reload(self) -> None:
        with self._reloading:
            self._reload()

    def _reload(self) -> None:
        try:
            settings = load(self._path)
            for key in ("store", "listen", "tls"):
                if getattr(settings, key) != getattr(self.settings, key):
                    raise ConfigError(f"{self._path}: `{key}` has changed, and that takes a restart.")
        except ConfigError as error:
            self.refused_config = redact(str(error))
            log.error("the running config stays, since the new one is refused:\n%s", error)
        else:
            self.refused_config = None
            with suppress(StoreError):  # The outline from before the reload will do at the next start.
                occupy(self.store, Outline.of(self._path, settings), take_over=True)
            self._apply(settings)
            log.info("reloaded %s", self._path)

    def _apply(self, settings: Settings) -> None:
        self.settings = settings
        before = self._couriers
        for courier in before.values():
            courier.stop()
        with suppress(StoreError):  # Before newer messages can overtake them. `_tidy` tries again.
            forward_strays(self.store, settings.notify, datetime.now(UTC))
        self._couriers = {
            receiver.key: Courier(receiver, settings, self.store, self._ownership.speaks_for, self._alerts)
            for receiver in settings.notify
        }
        for key, courier in self._couriers.items():
            courier.start(after=before.get(key))
        self._schedule("deal", self._deal, self._lease / 4)
        self._schedule("tidy", self._tidy, timedelta(minutes=10), delay=timedelta(seconds=1))

    def _schedule(self, id_: str, job: Callable[[], None], every: timedelta, delay: timedelta = timedelta(0)) -> None:
        first = datetime.now(UTC) + delay
        self._scheduler.add_job(
            job, "interval", seconds=every.total_seconds(), id=id_, next_run_time=first, replace_existing=True
        )

    def _deal(self) -> None:
        """Learns which models are ours, and starts and stops workers to match."""
        settings = self.settings
        try:
            self._ownership.renew(settings.models, self._lease)
            self._store_fault.clear()
        except MonitorError as error:
            self._store_fault.report(error)
        self._dealt_at = time.monotonic()
        mine = {name: model for name, model in settings.models.items() if name in self._ownership.mine}
        kept = {name: w for name, w in self.workers.items() if name in mine and _same(w, settings)}
        for name in self.workers.keys() - kept.keys():
            self._scheduler.remove_job(f"model {name}")
        new = {
            name: Worker(model, self.store, watchdog=self._watchdog) for name, model in mine.items() if name not in kept
        }
        self.workers = kept | new
        for turn, (name, worker) in enumerate(new.items()):
            delay = turn * min(worker.model.interval / len(new), _LONGEST_STAGGER)
            self._schedule(f"model {name}", partial(self._cycle, worker), worker.model.interval, delay)

    def _cycle(self, worker: Worker) -> None:
        with nullcontext() if worker.has_tried else self._starts.turn():
            if self.workers.get(worker.model.name) is worker and self._scheduler.state == STATE_RUNNING:
                self._run(worker)

    def _run(self, worker: Worker) -> None:
        # One that holds a claim may go on while unsure: if the model has moved, its write is refused.
        if worker.holds_claim or self._ownership.is_sure:
            on_progress = partial(self._on_progress, worker.model.name)
            worker.run(self.settings, datetime.now(UTC), on_progress, self._wake_couriers)
            on_progress(1)

    def _wake_couriers(self) -> None:
        for courier in self._couriers.values():
            courier.wake()

    def _on_skipped(self, event: Any) -> None:
        kind, _, name = event.job_id.partition(" ")
        if kind == "model" and (worker := self.workers.get(name)):
            worker.note_skipped()

    def _tidy(self) -> None:
        if self._ownership.leads and self._ownership.is_sure:
            try:
                tidy(
                    self.settings, self.store, self._ownership.everyones | set(self.settings.models), datetime.now(UTC)
                )
            except MonitorError as error:
                log.error("could not prune the store: %s", error)

    def _alerts(self) -> dict[str, tuple[Alert, ...]]:
        return {name: worker.alerts for name, worker in self.workers.items()}

    def _shut_down(self) -> None:
        log.info("stopping")
        self._scheduler.pause()
        self._starts.stop()
        self._watchdog.stop()
        for courier in self._couriers.values():
            courier.stop()
        closers = [threading.Thread(target=close, daemon=True) for close in (self.server.stop, self._finish)]
        deadline = time.monotonic() + _SHUTDOWN_SECONDS
        for closer in closers:
            closer.start()
        for closer in closers:
            closer.join(max(deadline - time.monotonic(), 0))

    def _finish(self) -> None:
        self._scheduler.shutdown(wait=True)
        for courier in self._couriers.values():
            courier.join()
        self._ownership.release()
        self.store.close()

    def is_alive(self) -> bool:
        return bool(self._scheduler.running) and time.monotonic() - self._dealt_at < _STALLED_SECONDS

    def is_ready(self) -> bool:
        dealt = self._ownership.everyones and self._ownership.mine <= self.workers.keys()
        self._has_been_ready |= bool(dealt) and all(worker.has_tried for worker in self.workers.values())
        return self._has_been_ready and self.store.healthy

    def scrape(self) -> bytes:
        health = Exposition()
        health.add(gauges.STORE_UP, {}, self.store.healthy)
        health.add(gauges.CONFIG_IS_GOOD, {}, self.refused_config is None)
        health.add(gauges.REPLICAS, {}, self._ownership.replicas)
        for courier in self._couriers.values():
            labels = {"receiver": courier.receiver.name}
            age = (datetime.now(UTC) - courier.oldest_at).total_seconds() if courier.oldest_at else 0
            health.add(gauges.NOTIFICATIONS_WAITING, labels, courier.waiting)
            health.add(gauges.NOTIFICATION_WAIT, labels, age)
            health.add(gauges.NOTIFICATIONS_REJECTED, labels, courier.rejected)
            health.add(gauges.NOTIFICATIONS, labels | {"result": "success"}, courier.delivered)
            health.add(gauges.NOTIFICATIONS, labels | {"result": "failure"}, courier.failed)
        parts = [part for worker in self.workers.values() for part in worker.gauges()]
        return join([*parts, health.render()]) + generate_latest(PROCESS_COLLECTOR)


def _same(worker: Worker, settings: Settings) -> bool:
    model = settings.models[worker.model.name]
    return model is worker.model or model.model_dump() == worker.model.model_dump()
