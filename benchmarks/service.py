"""The running daemon: many models, scrapes under load, and the page."""

import signal
import time
from datetime import UTC, datetime
from statistics import median, quantiles

import psutil
import yaml
from playwright.sync_api import sync_playwright

from benchmarks.loads import Load, fill
from tests.support.processes import find, wait_for


def _fill_until_the_future(project, load):
    """The rows run until ten minutes from now, so that every cycle finds new predictions and labels."""
    fill(project.source, load, until=datetime.fromtimestamp(time.time() + 600, UTC))


def _add_models(path, models):
    config = yaml.safe_load(path.read_text())
    config["models"] |= models
    path.write_text(yaml.safe_dump(config))


def _missed(daemon):
    return sum(one.value for one in daemon.samples("monitor_cycles_total") if one.labels["result"] != "success")


def many_models(project, shrink, models=200, minutes=3):
    """Each has the default windows and two floors, over 30,000 rows."""
    _fill_until_the_future(project, Load(rows=30_000))
    model = {"table": "p", "threshold": 0.5, "floors": {"precision": 0.3, "recall": 0.3}}
    _add_models(
        project.configure(**model, windows=None).path,
        {f"m{number}": dict(model) for number in range(1, models // shrink)},
    )
    with project.daemon(wait=False) as daemon:
        began, process = time.monotonic(), psutil.Process(daemon.child.pid)
        wait_for(lambda: daemon.get("/readyz").ok, 1200)
        ready, memory = time.monotonic() - began, 0
        missed_at_first = _missed(daemon)
        process.cpu_percent()
        for _ in range(minutes * 4):
            time.sleep(15)
            daemon.get("/metrics")
            memory = max(memory, process.memory_info().rss)
        share = process.cpu_percent()
        missed = _missed(daemon) - missed_at_first
        fewest = min(sample.value for sample in daemon.samples("monitor_cycles_total", result="success"))
    return (
        f"ready in {ready:.0f} s; then over {minutes} min {share:.0f}% of a core, {memory / 2**20:.0f} "
        f"MiB, {missed:.0f} cycles missed, at least {fewest:.0f} run each"
    )


def scrape_during_backfill(project, shrink):
    _fill_until_the_future(project, Load(rows=10_000_000 // shrink))
    project.source.execute(
        "CREATE TABLE recent AS SELECT *, id % 101 AS a, id % 103 AS b, id % 107 AS c "
        "FROM p ORDER BY predicted_at DESC LIMIT 100000"
    )
    project.configure(table="recent", segments=["a", "b", "c"], windows=["2h", "24h", "7d"], lookback="7d")
    with project.daemon() as daemon:
        series = sum(not line.startswith("#") for line in daemon.get("/metrics").text.splitlines())
        _add_models(project.folder / "monitor.yaml", {"big": {"table": "p", "threshold": 0.5, **Load().model}})
        daemon.signal(signal.SIGHUP)
        seconds = []
        while True:
            began, content = time.perf_counter(), daemon.get("/metrics").content
            seconds.append(time.perf_counter() - began)
            if b'monitor_source_up{model="big"}' in content:
                break
            time.sleep(0.01)
    return (
        f"{series:,} series, {len(seconds)} scrapes: median {median(seconds) * 1000:.0f} ms, p99 "
        f"{quantiles(seconds, n=100, method='inclusive')[-1] * 1000:.0f} ms"
    )


def page(project):
    """Until the first chart is drawn: of the model, and of a segment value, whose history comes from the buckets.

    The table is out of reach, so the daemon serves what is stored.
    """
    project.source.execute("ALTER TABLE p RENAME TO hidden")
    found = []
    with project.daemon() as daemon, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find("chromium"))
        for name, query in (("page", "?model=m"), ("a segment value's", "?model=m&segment=shop&value=1")):
            seconds = []
            for _ in range(5):
                tab, began = browser.new_page(), time.perf_counter()
                tab.goto(daemon.url + query)
                tab.locator(".history canvas").wait_for()
                seconds.append(time.perf_counter() - began)
                tab.close()
            found.append(f"{name} {median(seconds):.2f} s (first load {seconds[0]:.2f} s)")
    return ", ".join(found)
