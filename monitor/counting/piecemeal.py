"""Work that pauses after each statement, so that it can be spread over several cycles."""

from collections.abc import Generator
from itertools import count

type Piecemeal[T] = Generator[None, None, T]


def go_on[T](work: Piecemeal[T], *, pieces: int) -> T | None:
    """Its result, if it ends within so many more pieces."""
    try:
        for _ in range(pieces):
            next(work)
    except StopIteration as end:
        result: T = end.value
        return result
    return None


def finished[T](work: Piecemeal[T]) -> T:
    return next(result for _ in count() if (result := go_on(work, pieces=1)) is not None)
