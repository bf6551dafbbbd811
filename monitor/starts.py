"""Lets many models start in turn.

A first cycle may take the interpreter for seconds. Hundreds at once would all end last, hold their memory
together, and starve the models that are already running.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

_AT_ONCE = 2
_LOOK_SECONDS = 0.1
_BUSY_SHARE = 0.25
_MOST_LOOKS = 100


class Starts:
    def __init__(self) -> None:
        self._next_in_line, self._stopped = threading.Lock(), threading.Event()
        self._under_way: set[int] = set()

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Starts that only wait for their source hold nobody up, since they leave the process idle."""
        with self._next_in_line:
            for _ in range(_MOST_LOOKS):
                if len(self._under_way) < _AT_ONCE or not self._stays_busy():
                    break
            self._under_way.add(threading.get_ident())
        try:
            yield
        finally:
            self._under_way.remove(threading.get_ident())

    def stop(self) -> None:
        """Ends all waiting."""
        self._stopped.set()

    def _stays_busy(self) -> bool:
        before = time.process_time()
        return not self._stopped.wait(_LOOK_SECONDS) and time.process_time() - before > _BUSY_SHARE * _LOOK_SECONDS
