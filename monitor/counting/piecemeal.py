"""Work that pauses after each statement, so that it can be spread over several cycles."""

from collections.abc import Callable, Generator
from datetime import datetime

type Piecemeal[T] = Generator[None, None, T]

type Clock = Callable[[], datetime]
"""Gives the time of the cycle that is running."""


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
    try:
        while True:
            next(work)
    except StopIteration as end:
        result: T = end.value
        return result
