"""Many models start in turn, unless those before them only wait."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from monitor.starts import Starts
from tests.support.processes import wait_for


@pytest.fixture
def five_starts(monkeypatch):
    """Gives the list of those that have begun, and a semaphore that lets one end."""
    starts, begun, may_end = Starts(), [], threading.Semaphore(0)

    def start(model):
        with starts.turn():
            begun.append(model)
            may_end.acquire()

    with ThreadPoolExecutor(5) as pool:

        def begin(*, process_time):
            monkeypatch.setattr(time, "process_time", process_time)
            pool.map(start, range(5))
            return starts, begun, may_end

        yield begin
        may_end.release(5)


def test_a_busy_process_starts_two_at_a_time_until_it_is_stopped(five_starts):
    starts, begun, may_end = five_starts(process_time=time.monotonic)
    for expected in (2, 3):
        wait_for(lambda expected=expected: len(begun) >= expected)
        time.sleep(0.3)
        assert len(begun) == expected
        may_end.release()
    starts.stop()
    wait_for(lambda: len(begun) == 5, 5)


def test_starts_that_wait_for_their_source_hold_nobody_up(five_starts):
    _, begun, _ = five_starts(process_time=lambda: 0)
    wait_for(lambda: len(begun) == 5, 5)
    assert sorted(begun) == list(range(5))
