"""Ends database calls from another thread: when a server hangs, and at shutdown."""

import os
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from monitor.errors import Interrupted


class Watchdog:
    """Watches the database calls of one daemon, or of one command."""

    def __init__(self) -> None:
        self._stopped = threading.Event()
        self._running: set[Callable[[], None]] = set()

    @contextmanager
    def deadline(self, seconds: float, abort: Callable[[], object]) -> Iterator[threading.Event]:
        """Calls `abort` if the block outlasts `seconds`, or at `stop`. The event tells whether it did."""
        aborted = threading.Event()

        def fire() -> None:
            aborted.set()
            with suppress(Exception):  # The call may have just ended and closed its connection.
                abort()

        timer = threading.Timer(seconds, fire)
        timer.daemon = True
        self._running.add(fire)
        timer.start()
        try:
            yield aborted
        finally:
            timer.cancel()
            self._running.discard(fire)

    def sleep(self, seconds: float) -> None:
        """Not past `stop`."""
        self._stopped.wait(seconds)

    def raise_if_stopped(self) -> None:
        if self._stopped.is_set():
            raise Interrupted("stopping")

    def stop(self) -> None:
        self._stopped.set()
        for fire in list(self._running):
            threading.Thread(target=fire, daemon=True).start()


def abort_postgresql(connection: Any) -> None:
    """Cancels the statement, then cuts the socket, since a frozen server never answers the cancellation."""
    with socket.socket(fileno=os.dup(connection.fileno())) as link:
        try:
            connection.cancel_safe(timeout=1)
        finally:
            link.shutdown(socket.SHUT_RDWR)
