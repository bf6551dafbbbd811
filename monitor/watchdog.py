"""Ends database calls from another thread: when a server hangs, and at shutdown."""

import os
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

stopping = threading.Event()
_running: set[Callable[[], None]] = set()


@contextmanager
def deadline(seconds: float, abort: Callable[[], object]) -> Iterator[threading.Event]:
    """Calls `abort` if the block is still running after `seconds`, or at shutdown. The event tells whether it did."""
    aborted = threading.Event()

    def fire() -> None:
        aborted.set()
        with suppress(Exception):  # The call may have just ended and closed its connection.
            abort()

    timer = threading.Timer(seconds, fire)
    timer.daemon = True
    _running.add(fire)
    timer.start()
    try:
        yield aborted
    finally:
        timer.cancel()
        _running.discard(fire)


def pause(seconds: float) -> None:
    """Sleeps, but not past a shutdown."""
    stopping.wait(seconds)


def abort_all() -> None:
    stopping.set()
    for fire in list(_running):
        threading.Thread(target=fire, daemon=True).start()


def abort_postgresql(connection: Any) -> None:
    """Cancels the statement, then cuts the socket, since a frozen server never answers the cancellation."""
    with socket.socket(fileno=os.dup(connection.fileno())) as link:
        try:
            connection.cancel_safe(timeout=1)
        finally:
            link.shutdown(socket.SHUT_RDWR)
