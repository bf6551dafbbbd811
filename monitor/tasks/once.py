"""`run --once`: a cycle of each model, and one try at delivering what waits."""

import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

from monitor.config.load import load
from monitor.config.model import Model
from monitor.config.settings import Settings
from monitor.cycle import Cycles, tidy
from monitor.errors import MonitorError, StoreError
from monitor.notify.courier import Courier
from monitor.store.database import Store
from monitor.store.ownership import Ownership
from monitor.store.status import note_rejections, status_document
from monitor.store.tenancy import Outline, occupy
from monitor.times import format_time

log = logging.getLogger(__name__)

_AT_ONCE = 8


def run_once(
    path: Path, now: datetime | None, on_progress: Callable[[str, float], None], *, take_over: bool
) -> tuple[dict[str, Any], list[MonitorError]]:
    """The status document, and whatever failed."""
    settings = load(path)
    store = Store(settings.store)
    with ExitStack() as stack:
        stack.callback(store.close)
        ownership = Ownership(store)
        stack.callback(ownership.release)
        store.open()
        if ownership.others_are_running():
            raise StoreError(
                f"a daemon is running on the store {store.name}. Use `monitor status` to read its results."
            )
        occupy(store, Outline.of(path, settings), take_over=take_over)
        pool = stack.enter_context(ThreadPoolExecutor(_AT_ONCE))
        now = now or datetime.now(UTC)
        outcomes = dict(
            zip(
                settings.models,
                pool.map(partial(_cycle, settings, store, now, on_progress), settings.models.values()),
                strict=True,
            )
        )
        errors = [error for _, error, _ in outcomes.values() if error]
        alerts = {name: status.get("alerts", []) for name, (status, _, stored) in outcomes.items() if stored}
        if alerts:
            tidy(settings, store, settings.models, min(now, datetime.now(UTC)))
            couriers = [
                Courier(receiver, settings, store, lambda model: True, lambda: alerts) for receiver in settings.notify
            ]
            worked = pool.map(Courier.make_round, couriers)
            errors += [
                MonitorError(f"{one.receiver.name} was not reached.")
                for one, ok in zip(couriers, worked, strict=True)
                if not ok
            ]
        document = status_document({name: status for name, (status, _, _) in outcomes.items()}, now)
        note_rejections(store, document)
    return document, errors


def _cycle(
    settings: Settings, store: Store, now: datetime, on_progress: Callable[[str, float], None], model: Model
) -> tuple[dict[str, Any], MonitorError | None, bool]:
    cycles = Cycles(settings, model, store)
    if not (stored := now >= cycles.last_cycle_at):
        last = format_time(cycles.last_cycle_at)
        log.info("%s: the last cycle was at %s, so this earlier one stores and sends nothing", model.name, last)
        cycles = Cycles(settings, model, None)
    try:
        cycles.run(now, partial(on_progress, model.name))
    except MonitorError as error:
        return cycles.status, error, stored
    return cycles.status, None, stored
