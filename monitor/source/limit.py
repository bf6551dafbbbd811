"""Shares a few connections to one source among any number of models."""

import threading
import time
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from monitor.errors import SourceError, SourceRefusal


@dataclass(eq=False)
class _Request:
    table: Hashable
    waiting_since: float = field(default_factory=time.monotonic)
    granted: threading.Event = field(default_factory=threading.Event)


class ConnectionLimit:
    """First come, first served, but for the last free connection.

    That one is kept for tables that hold no other and whose last statement didn't get stuck. So however many models
    wait on a locked or slow table, those on other tables go on.
    """

    def __init__(self, connections: int) -> None:
        self._connections = connections
        self._lock = threading.Lock()
        self._requests: list[_Request] = []
        """Served or waiting, in the order that they came."""
        self._stuck: set[Hashable] = set()

    @contextmanager
    def turn(self, table: Hashable, timeout: float) -> Iterator[None]:
        """Gives up once `timeout` has passed without an earlier request succeeding."""
        request = _Request(table)
        with self._lock:
            self._requests.append(request)
            self._grant()
        succeeded = False
        try:
            self._wait(request, timeout)
            yield
            succeeded = True
        except SourceRefusal:
            succeeded = True  # The server answered, and promptly.
            raise
        finally:
            self._leave(request, succeeded)

    def _wait(self, request: _Request, timeout: float) -> None:
        while not request.granted.wait(request.waiting_since + timeout - time.monotonic()):
            if time.monotonic() >= request.waiting_since + timeout:
                raise SourceError(
                    f"none of the {self._connections} connections came free within {timeout:g}s. Look for a lock or "
                    "a slow query on the server, or raise `connections`."
                )

    def _leave(self, request: _Request, succeeded: bool) -> None:
        with self._lock:
            place = self._requests.index(request)
            del self._requests[place]
            if succeeded:
                self._stuck.discard(request.table)
                for later in self._requests[place:]:
                    later.waiting_since = time.monotonic()
            elif request.granted.is_set():
                self._stuck.add(request.table)
            self._grant()

    def _grant(self) -> None:
        busy = [request.table for request in self._requests if request.granted.is_set()]
        for request in self._requests:
            if len(busy) == self._connections:
                return
            is_the_last = bool(busy) and len(busy) == self._connections - 1
            may_take_the_last = request.table not in busy and request.table not in self._stuck
            if not request.granted.is_set() and (may_take_the_last or not is_the_last):
                request.granted.set()
                busy.append(request.table)
