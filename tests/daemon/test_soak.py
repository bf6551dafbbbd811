"""Cycle after cycle, memory, connections and threads stay flat."""

import gc
import logging
import time
import tracemalloc
from datetime import timedelta

import psutil

from monitor.store.database import Store
from monitor.worker import Worker
from tests.support.project import COLUMNS, NOW


def soak(project, store_url, cycles, monkeypatch, *, bytes_in_use):
    """The daemon's worker, a simulated minute a cycle, under traffic that makes an alert come and go."""
    project.source.create(columns=COLUMNS | {"shop": "text"}, indexed=["predicted_at", "labeled_at"])
    project.top = {"store": store_url}
    settings = project.configure(
        windows=["10m", "1h"], lookback="1h", segments=["shop"], floors={"precision": 0.6}
    ).settings()
    store, process, readings = Store(settings.store).open(), psutil.Process(), []
    worker = Worker(settings.models["m"], store)
    monkeypatch.setattr(logging.getLogger("monitor.cycle"), "disabled", True)  # pytest would keep every record.
    for cycle in range(cycles):
        now = NOW + timedelta(minutes=cycle)
        if cycle % 10 == 0:
            project.source.add(
                20, 0.9, cycle // 100 % 2, now, labeled_at=now + timedelta(minutes=2), shop=str(cycle // 50)
            )
        worker.run(settings, now)
        if cycle + 1 in (cycles // 2, cycles):
            gc.collect()
            time.sleep(0.1)  # Lets the last statement's timer end.
            readings.append((bytes_in_use(), len(gc.get_objects()), process.num_fds(), process.num_threads()))
    store.close()
    assert b'result="failure"} 0.0' in b"".join(worker.gauges()[0].values())
    (memory, objects, *handles), (last_memory, last_objects, *last_handles) = readings
    assert last_memory - memory < 5e6
    assert last_objects - objects < 2000
    assert all(last <= first for first, last in zip(handles, last_handles, strict=True))
    return readings


def test_a_short_soak(project_on, postgresql, monkeypatch):
    """It goes by live allocations. The resident size also moves with what earlier tests left in this process."""
    project, store_url = project_on("postgresql"), postgresql.new_database()

    def bytes_in_use():
        """Since the first reading."""
        tracemalloc.start()
        return tracemalloc.get_traced_memory()[0]

    try:
        soak(project, store_url, 200, monkeypatch, bytes_in_use=bytes_in_use)
    finally:
        tracemalloc.stop()
