"""The monitor beside a SQL exporter's queries and beside pandas with scikit-learn, on the same simulated data.

Every comparison checks that the counts agree. It starts its own servers, and takes two to three hours.

    python -m benchmarks.speed [--shrink 10] [--cycles 30] [--only-measure] [PART ...]
"""

import argparse
import compileall
import gc
import json
import logging
import os
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from datetime import timedelta
from functools import partial
from pathlib import Path
from statistics import median

import monitor
from benchmarks import rivals, service
from benchmarks.cycles import compare_cycles, timed_minutes
from benchmarks.loads import BUSINESS, Load, analyze, fill
from benchmarks.timing import report, run_once, timed
from monitor.results.history import Record
from monitor.store.database import Store
from monitor.store.history import prune, record_history
from monitor.store.status import read_reports
from tests.support import servers
from tests.support.processes import MONITOR
from tests.support.project import NOW, Project

MILLION = Load(rows=1_000_000)
LOADS = {
    "reference": Load(),
    "second-table": Load(second_table=True),
    **{name: Load(second_table=True, business=name) for name in BUSINESS},
    "uuid": Load(second_table=True, uuids=True),
    "collapsing": Load(collapsing=True),
    "40M": Load(rows=40_000_000, per_cycle=1000),
    "100M": Load(rows=100_000_000, per_cycle=2500),
    "updated-in-place": Load(updated=True),
    "1M": MILLION,
    "300-days": Load(days=300),
    "100k": Load(rows=100_000),
    "sqlite": replace(MILLION, engine="sqlite"),
    "mariadb": replace(MILLION, engine="mariadb"),
    "multi-class": replace(MILLION, multiclass=True),
    "10k-values": replace(MILLION, segment_values=10_000),
    "no-index": replace(MILLION, indexed=False),
}
_WITHOUT_PANDAS = ("collapsing", "40M", "100M", "updated-in-place", "300-days", "10k-values", *BUSINESS)


def backfill(name, project, load):
    seconds, memory, status = run_once(project, NOW)
    text = f"backfill {seconds:.1f} s, {memory:.0f} MiB"
    if name not in _WITHOUT_PANDAS:
        arguments = {"url": project.source.url, "windows": load.windows, "now": NOW.isoformat()}
        arguments |= {"second_table": load.second_table, "multiclass": load.multiclass}
        theirs, their_memory, output = timed([sys.executable, "-m", "benchmarks.rivals", json.dumps(arguments)])
        found = json.loads(output)
        rivals.require_agreement(status, found["counts"])
        text += (
            f"; pandas {theirs:.1f} s ({found['area_seconds']:.1f} s of it curve areas), "
            f"{their_memory:.0f} MiB: {theirs / seconds:.1f}x"
        )
    report(name, text)


def touch_every_bucket(project, shrink):
    """One cycle after labels changed in every minute of the lookback, and then a first backfill of the same table."""
    load, now = Load(rows=Load.rows // shrink), NOW + timedelta(minutes=1)
    fill(project.source, load)
    run_once(project.configure(**load.model), NOW)
    at = project.source.literal(NOW + timedelta(seconds=30), "time")
    project.source.execute(
        f"UPDATE p SET label = 1 - coalesce(label, 0), labeled_at = {at} WHERE id % {max(load.rows // 100_000, 1)} = 0"
    )
    analyze(project.source, "p")  # Else whichever reads first would pay for the update's cleanup.
    seconds, memory, status = run_once(project, now)
    with project.source.engine.connect() as connection:
        rivals.require_agreement(status, rivals.exporter(connection, load, now))
    for file in project.folder.glob("monitor.db*"):
        file.unlink()
    return f"{seconds:.1f} s, {memory:.0f} MiB; backfill {run_once(project, now)[0]:.1f} s"


def a_year_of_history(name, project, now):
    """Adds what a year of cycles would have left. Before the last two weeks, only what thinning keeps is written."""
    store = Store(project.settings().store).open()
    windows = read_reports(store, ["m"], now)["m"].status.evaluation.windows
    for day in range(365, 0, -1):
        times = [now - timedelta(days=day, minutes=minute) for minute in range(0, 1440, 1 if day <= 14 else 60)]
        with store.transaction() as connection:
            for at in times:
                records = [
                    Record(
                        evaluated_at=at,
                        window=name,
                        threshold=0.5,
                        start=one.start,
                        end=one.end,
                        result=one.whole_model,
                    )
                    for name, one in windows.items()
                ]
                record_history(store, connection, "m", records, landmark=at.minute == now.minute)
        prune(store, times[0], timedelta(days=400))
    store.close()
    report(
        name,
        "store with a year of history "
        f"{sum(file.stat().st_size for file in project.folder.glob('monitor.db*')) / 1e6:.0f} MB",
    )


def commands(name, project, now):
    at = ["--now", now.isoformat()]
    listed = [
        ["status"],
        ["history", "m"],
        ["history", "m", "--format", "csv"],
        ["history", "m", "--restated"],
        ["report", "-o", project.folder / "r.html"],
    ]
    listed += [["check", *at], ["tune", "m", *at], ["compare", "0", "1", "--segment=shop", *at]]
    listed += [["backtest", "m", *at]]
    labels = [
        " ".join(word for word in map(str, words) if (word.isalpha() and word != "m") or word == "--restated")
        for words in listed
    ]
    report(
        name,
        ", ".join(
            f"{label} {timed([*MONITOR, *words, '-c', project.path])[0]:.1f} s"
            for label, words in zip(labels, listed, strict=True)
        ),
    )


def in_python(name, project, now):
    """In a process that has already imported what they need, as in a notebook."""
    asked, found = monitor.Monitor(project.path), []
    questions = {method: partial(getattr(asked, method), now=now) for method in ("evaluate", "estimates", "curves")}
    questions |= {"history": asked.history, "tune": partial(asked.tune, now=now)}
    questions |= {"compare": partial(asked.compare, "0", "1", segment="shop", now=now)}
    for method, ask in questions.items():
        began = time.perf_counter()
        ask()
        found.append(f"{method}() {time.perf_counter() - began:.1f} s")
    report(name, ", ".join(found))


def start_up(name, project):
    candidates = {
        "import sqlalchemy": [sys.executable, "-c", "import sqlalchemy"],
        "--help": [*MONITOR, "--help"],
        "status": [*MONITOR, "status", "-c", project.path],
    }
    runs = [[timed(command)[0] for command in candidates.values()] for _ in range(9)]
    seconds = [median(column) for column in zip(*runs, strict=True)]
    report(
        name,
        ", ".join(
            f"{label} {time * 1000:.0f} ms ({time / seconds[0]:.2f}x)"
            for label, time in zip(candidates, seconds, strict=True)
        ),
    )


@contextmanager
def project_on(engine):
    """Servers keep their default settings."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        kinds = {"postgresql": servers.PostgreSQL, "mariadb": servers.MariaDB}
        server = stack.enter_context(kinds[engine](settings=())) if engine in kinds else None
        yield Project(folder, server and server.new_database()), server


def compare(name, load, minutes):
    end = NOW + timedelta(minutes=minutes[-1])
    with project_on(load.engine) as (project, server):
        fill(project.source, load)
        project.configure(**load.model)
        os.sync()
        backfill(name, project, load)
        report(name, compare_cycles(project, server, load, minutes))
        if name == "reference":
            a_year_of_history(name, project, end)
            start_up(name, project)
        if name in ("reference", "1M", "sqlite"):
            commands(name, project, end)
            in_python(name, project, end)
            report(name, service.page(project))


def main():
    services = {
        "every-bucket": touch_every_bucket,
        "200-models": service.many_models,
        "scrape": service.scrape_during_backfill,
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument(
        "parts", nargs="*", default=[*LOADS, *services], metavar="PART", help=", ".join([*LOADS, *services])
    )
    parser.add_argument("--shrink", type=int, default=1, help="divides the rows")
    parser.add_argument("--cycles", type=int, help="times only the first so many")
    parser.add_argument("--only-measure", action="store_true", help="without signals and estimates, like the rivals")
    options = parser.parse_args()
    compileall.compile_dir(Path(monitor.__file__).parent, quiet=1)  # As installing it does.
    logging.disable(logging.WARNING)  # The simulated labels make alerts fire.
    gc.set_threshold(50_000)  # As the `monitor` command does.
    for name in options.parts:
        if name in services:
            with project_on("postgresql") as (project, _):
                report(name, services[name](project, options.shrink))
        else:
            load = replace(LOADS[name], rows=LOADS[name].rows // options.shrink, only_measure=options.only_measure)
            compare(name, load, timed_minutes(LOADS[name])[: options.cycles])


if __name__ == "__main__":
    main()
