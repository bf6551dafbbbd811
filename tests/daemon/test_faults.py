"""Each fault ends with counts equal to a fresh count of the source, and with no notification lost."""

import random
import resource
import signal
import time
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

import psutil
import pytest

from tests.support.network import Inbox, Relay
from tests.support.processes import NotInstalled, free_port, wait_for
from tests.support.project import Project
from tests.support.rig import Rig


def kill_at_random(rig, kills):
    """A third of the starts must build the counts anew, and the first ones find no store."""
    chance, began = random.Random(kills), time.monotonic()
    for day in range(1, 30):
        rig.project.source.add(500, 0.9, 1, rig.now() - timedelta(days=day, hours=5))
    with rig.configure().daemon():
        startup = time.monotonic() - began
    for file in rig.project.folder.glob("monitor.db*"):
        file.unlink()
    for kill in range(kills):
        daemon = rig.configure({"threshold": 0.5 + kill // 3 / 1000}).daemon(wait=False).start()
        time.sleep(chance.uniform(0.3, 1.3) * startup)
        daemon.stop(signal.SIGKILL)
        rig.add(2)
        if len(rig.inbox.states()) == len(rig.expected):
            rig.flip()
    with rig.project.daemon() as daemon:
        rig.settle(daemon)


def test_kill_9_at_random_moments(rig):
    kill_at_random(rig, kills=6)


@contextmanager
def stopped(server, relay, source):
    server.stop()
    yield
    server.start()


@contextmanager
def frozen(server, relay, source):
    master = psutil.Process(server.child.pid)
    master.suspend()  # First, so that it reaps no child that is on the list.
    processes = [master, *master.children()]
    for process in processes:
        process.suspend()
    try:
        yield
    finally:
        for process in reversed(processes):
            process.resume()


@contextmanager
def black_holed(server, relay, source):
    relay.open.clear()
    yield
    relay.open.set()


@contextmanager
def dropped(server, relay, source):
    source.execute("CREATE TABLE backup AS SELECT * FROM p", "DROP TABLE p")
    yield
    source.execute("CREATE TABLE p AS SELECT * FROM backup")


@pytest.mark.parametrize("fault", [stopped, frozen, black_holed, dropped])
def test_the_source_fails_and_returns(own_postgresql, tmp_path, inbox, fault):
    rig = Rig(Project(tmp_path, own_postgresql.new_database()), inbox)
    with Relay(own_postgresql.port) as relay:
        url = rig.project.source.url.replace(str(own_postgresql.port), str(relay.port))
        with rig.configure(source=url).daemon() as daemon, rig.scraping(daemon):
            rig.flip()
            rig.settle(daemon)
            with fault(own_postgresql, relay, rig.project.source):
                wait_for(lambda: inbox.states("ClassifierSourceDown") and daemon.gauge("classifier_precision") is None)
                assert daemon.gauge("monitor_source_up") == 0
                assert daemon.gauge("classifier_alert", alert="ClassifierBelowFloor", state="firing") == 1
            rig.flip()
            rig.settle(daemon)
            assert inbox.states("ClassifierSourceDown") == ["firing", "resolved"]


def outlast_store_fault(rig, daemon, fault):
    with rig.scraping(daemon):
        with fault:
            rig.flip()
            wait_for(lambda: daemon.gauge("monitor_store_up") == 0 and daemon.gauge("classifier_precision") is None)
            assert (daemon.get("/healthz").status_code, daemon.get("/readyz").status_code) == (200, 503)
        rig.settle(daemon)
        wait_for(lambda: daemon.gauge("monitor_store_up") == 1)


def test_the_store_is_down(rig, own_postgresql):
    with rig.configure(store=own_postgresql.new_database()).daemon() as daemon:
        outlast_store_fault(rig, daemon, stopped(own_postgresql, None, None))


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
def test_no_file_can_be_written(rig):
    @contextmanager
    def no_space(pid):
        limits = resource.prlimit(pid, resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
        yield
        resource.prlimit(pid, resource.RLIMIT_FSIZE, limits)

    with rig.configure().daemon() as daemon:
        outlast_store_fault(rig, daemon, no_space(daemon.child.pid))


@pytest.fixture
def set_clock(rig, monkeypatch):
    """Moves the wall clock of the processes that the test starts."""
    if not (library := next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None)):
        raise NotInstalled("libfaketime is not installed")
    file = rig.project.folder / "clock"
    settings = {
        "LD_PRELOAD": library,
        "FAKETIME_TIMESTAMP_FILE": file,
        "FAKETIME_NO_CACHE": 1,
        "FAKETIME_DONT_FAKE_MONOTONIC": 1,
        "FAKETIME_FORCE_MONOTONIC_FIX": 0,  # Else a thread that waits for the interpreter spins, and starves the rest.
    }
    for name, value in settings.items():
        monkeypatch.setenv(name, str(value))

    def set_clock(**offset):
        rig.offset = timedelta(**offset)
        file.with_suffix(".new").write_text(f"{rig.offset.total_seconds():+.0f}")
        file.with_suffix(".new").replace(file)

    set_clock()
    return set_clock


def test_the_clock_steps_back_and_forward(rig, set_clock):
    with rig.configure().daemon() as daemon:
        for hours in (-1, 5, 0.5):
            set_clock(hours=hours)
            rig.add(2)
            rig.project.source.execute("UPDATE p SET labeled_at = predicted_at")  # None may lie in the clock's future.
            rig.flip()
            rig.settle(daemon)


def test_a_day_of_downtime(rig, set_clock):
    with rig.configure().daemon() as daemon:
        rig.flip()
        rig.settle(daemon)
    set_clock(hours=15)
    rig.add(60)
    rig.flip()
    set_clock(hours=25)
    with daemon:
        rig.settle(daemon)


def test_receivers_that_are_down_slow_or_refusing_delay_only_themselves(rig):
    port = free_port()
    with Inbox() as slow, Inbox() as refusing:
        slow.open.clear()
        refusing.statuses = [429, 500]
        urls = (f"http://127.0.0.1:{port}", slow.url, refusing.url, rig.inbox.url)
        with (
            rig.configure(notify=[{"webhook": url, "timeout": "2s"} for url in urls]).daemon() as daemon,
            rig.scraping(daemon),
        ):
            for _ in range(2):
                rig.flip()
                rig.settle(daemon)
            wait_for(
                lambda: slow.attempts >= 2 and daemon.gauge("monitor_notifications_waiting", receiver="webhook-1") == 2
            )
            slow.open.set()
            with Inbox(port) as down:
                wait_for(lambda: all(inbox.states() == rig.expected for inbox in (down, slow, refusing)))
            assert refusing.attempts == 4
