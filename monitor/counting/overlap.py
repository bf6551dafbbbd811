"""Keeps the source busy with the next piece of a long job while we work on the last."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from itertools import pairwise
from typing import TypeVar

import numpy as np

from monitor.source.predictions import Scope
from monitor.source.reader import Reader

Piece = TypeVar("Piece")
Result = TypeVar("Result")

ROWS_PER_STATEMENT = 2_000_000
_ONE_PIECE_ROWS = 500_000
_AT_ONCE = 2


def pieces(reader: Reader, scope: Scope, *, rows: float) -> list[Scope]:
    """Of one span that has about so many rows."""
    # Without an index each piece would be a scan of its own.
    if rows <= _ONE_PIECE_ROWS or not reader.can_seek(by_label=scope.by_label):
        return [scope]
    count = _AT_ONCE * math.ceil(rows / ROWS_PER_STATEMENT / _AT_ONCE)
    ((start, end),) = scope.spans
    cuts = np.unique(np.linspace(start, end, count + 1).round().astype(int))
    return [replace(scope, spans=[span]) for span in pairwise(cuts.tolist())]


def overlapped(work: Callable[[Piece], Result], pieces: Iterable[Piece]) -> Iterator[Result]:
    """As `map`, two pieces at a time. Unlike an executor's `map`, it takes a piece only when it can start on it."""
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        running: deque[Future[Result]] = deque()
        for piece in pieces:
            running.append(pool.submit(work, piece))
            if len(running) == _AT_ONCE:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
