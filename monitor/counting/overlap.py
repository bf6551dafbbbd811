"""Keeps the source busy with the next piece of a long job while we work on the last."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace

from monitor.source.predictions import Scope
from monitor.source.reader import Reader
from monitor.times import split_spans

ROWS_PER_STATEMENT = 2_000_000
_ONE_PIECE_ROWS = 500_000
_AT_ONCE = 2


def in_even_shares(rows: float, *, most: int) -> int:
    """How many statements of at most so many rows keep the source busy to the end."""
    return _AT_ONCE * math.ceil(rows / most / _AT_ONCE)


def statements_for(rows: float, *, can_seek: bool, most: int = ROWS_PER_STATEMENT) -> int:
    """Without an index, each would be a scan of its own."""
    return in_even_shares(rows, most=most) if can_seek and rows > min(_ONE_PIECE_ROWS, most) else 1


def pieces(reader: Reader, scope: Scope, *, rows: float, most: int = ROWS_PER_STATEMENT) -> list[Scope]:
    """Of a scope that has about so many rows."""
    count = statements_for(rows, can_seek=reader.can_seek(by_label=scope.by_label), most=most)
    return [replace(scope, spans=spans) for spans in split_spans(scope.spans, count)] if count > 1 else [scope]


def overlapped[Piece, Result](work: Callable[[Piece], Result], pieces: Iterable[Piece]) -> Iterator[Result]:
    """As `map`, two pieces at a time. Unlike an executor's `map`, it takes a piece only when it can start on it."""
    if isinstance(pieces, list) and len(pieces) == 1:
        yield work(pieces[0])
        return
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        running: deque[Future[Result]] = deque()
        for piece in pieces:
            running.append(pool.submit(work, piece))
            if len(running) == _AT_ONCE:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
