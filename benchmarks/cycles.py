"""The daemon's cycles, with a SQL exporter's queries in between, so that both meet the same moods of the machine."""

import resource
import time
from contextlib import suppress
from datetime import timedelta
from statistics import mean, median
from typing import NamedTuple

import psutil

from benchmarks import rivals
from benchmarks.loads import traffic
from benchmarks.timing import run_once
from monitor.results.documents import status_json
from monitor.store.status import read_reports
from monitor.worker import Worker
from tests.support.project import NOW

_EXPORTER_RUNS = 4


def timed_minutes(load):
    """After the backfill. From 10M rows they are an audit period, with one whole read of the longest window's curve.

    A small table would double in that time.
    """
    return range(61, 421) if load.rows >= 10_000_000 else range(1, 121)


class Cost(NamedTuple):
    seconds: float
    cpu: float
    """Of this process and the database's together."""


def _cpu_seconds(server):
    seconds = time.process_time()
    if server:
        parent = psutil.Process(server.child.pid)
        for process in (*parent.children(), parent):
            with suppress(psutil.NoSuchProcess):
                times = process.cpu_times()
                seconds += times.user + times.system + times.children_user + times.children_system
    return seconds


def _cost(server, work, *arguments):
    cpu, began = _cpu_seconds(server), time.perf_counter()
    result = work(*arguments)
    return Cost(seconds=time.perf_counter() - began, cpu=_cpu_seconds(server) - cpu), result


def rows_read(project):
    """By PostgreSQL's own count. A session reports its reads when it ends."""
    if project.source.kind != "postgresql":
        return None
    project.source.execute(
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = "
        "current_database() AND pid <> pg_backend_pid()"
    )
    time.sleep(0.5)
    tables, indexes = (
        "SELECT sum(seq_tup_read) FROM pg_stat_user_tables",
        "SELECT sum(idx_tup_read) FROM pg_stat_user_indexes",
    )
    return float(project.source.execute(f"SELECT ({tables}) + ({indexes})")[0][0])


def _export(project, server, load, status):
    """Its cost on a connection that is open and warm."""
    with project.source.engine.connect() as connection:
        connection.exec_driver_sql("SELECT * FROM p LIMIT 1").all()
        cost, counts = _cost(server, rivals.exporter, connection, load, status.evaluation.at)
    rivals.require_agreement(status_json(status), counts)
    return cost


def compare_cycles(project, server, load, minutes):
    """A cycle is the daemon's whole job, gauges and store included."""
    for minute in range(1, minutes[0]):
        traffic(project.source, load, NOW + timedelta(minutes=minute))
    run_once(project, now := NOW + timedelta(minutes=minutes[0] - 1))
    settings, ours, theirs, before = project.settings(), [], [], rows_read(project)
    with project.store() as store:
        worker = Worker(settings.models["m"], store)
        worker.run(settings, now)
        for number, minute in enumerate(minutes, 1):
            traffic(project.source, load, now := NOW + timedelta(minutes=minute))
            ours.append(_cost(server, worker.run, settings, now)[0])
            if number % (len(minutes) // _EXPORTER_RUNS) == 0:
                status = read_reports(store, ["m"], now)["m"].status
                theirs.append(_export(project, server, load, status))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024  # With the benchmark's own, and earlier loads'.
    text = f"{_in_words(ours, theirs)}; at most {peak:.0f} MiB"
    if project.source.kind != "postgresql":
        return text
    after = rows_read(project)
    _export(project, server, load, status)
    their_rows = rows_read(project) - after
    our_rows = (after - before - their_rows * len(theirs)) / len(minutes)
    return f"{text}; rows read {our_rows:,.0f} against {their_rows:,.0f}: {their_rows / our_rows:.1f}x"


def _in_words(ours, theirs):
    cycle, cycle_cpu = map(mean, zip(*ours, strict=True))
    exporter, exporter_cpu = map(median, zip(*theirs, strict=True))
    slowest = max(ours).seconds
    return (
        f"cycle {cycle * 1000:.0f} ms (slowest {slowest:.2f} s, {slowest / cycle:.1f} times that); "
        f"exporter {exporter * 1000:.0f} ms: {exporter / cycle:.1f}x; "
        f"CPU {cycle_cpu * 1000:.0f} against {exporter_cpu * 1000:.0f} ms: {exporter_cpu / cycle_cpu:.1f}x"
    )
