"""`run --once`: a cycle of each model, and one try at delivering what waits."""

import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import NamedTuple

from monitor.config.load import load
from monitor.config.model import Model
from monitor.config.settings import Settings
from monitor.cycle import Cycles
from monitor.errors import MonitorError, StoreError
from monitor.notify.courier import Courier
from monitor.results.status import ModelReport
from monitor.store.database import Store
from monitor.store.ownership import Ownership
from monitor.store.status import reports_on
from monitor.store.tenancy import Outline, occupy
from monitor.tidy import tidy
from monitor.times import format_time

log = logging.getLogger(__name__)

_AT_ONCE = 8

type OnProgress = Callable[[str, float], None]


class _Outcome(NamedTuple):
    cycles: Cycles
    error: MonitorError | None
    was_stored: bool


def run_once(
    path: Path, now: datetime | None, on_progress: OnProgress, *, take_over: bool
) -> tuple[dict[str, ModelReport], list[MonitorError]]:
    """How the models stand, and whatever failed."""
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
        is_given, now = now is not None, now or datetime.now(UTC)
        cycle = partial(_cycle, settings, store, now, on_progress, may_look_back=is_given)
        outcomes = dict(zip(settings.models, pool.map(cycle, settings.models.values()), strict=True))
        errors = [outcome.error for outcome in outcomes.values() if outcome.error]
        if alerts := {name: outcome.cycles.status.alerts for name, outcome in outcomes.items() if outcome.was_stored}:
            tidy(settings, store, settings.models, min(now, datetime.now(UTC)))
            couriers = [Courier(one, settings, store, lambda model: True, lambda: alerts) for one in settings.notify]
            for courier, worked in zip(couriers, pool.map(Courier.make_round, couriers), strict=True):
                if not worked:
                    errors.append(MonitorError(f"{courier.receiver.name} was not reached."))
        list(pool.map(lambda outcome: outcome.cycles.explain(settings), outcomes.values()))
        return reports_on(store, {name: outcome.cycles.status for name, outcome in outcomes.items()}, now), errors


def _cycle(
    settings: Settings, store: Store, now: datetime, on_progress: OnProgress, model: Model, *, may_look_back: bool
) -> _Outcome:
    """The clock's own time is never a look back, even after a cycle that was dated in the future."""
    cycles, was_stored = Cycles(model, store), True
    if may_look_back and cycles.last_cycle_at and now < cycles.last_cycle_at:
        last = format_time(cycles.last_cycle_at)
        log.info("%s: the last cycle was at %s, so this earlier one stores and sends nothing", model.name, last)
        cycles, was_stored = Cycles(model), False
    try:
        cycles.run(settings, now, partial(on_progress, model.name))
    except MonitorError as error:
        return _Outcome(cycles, error, was_stored)
    return _Outcome(cycles, None, was_stored)
