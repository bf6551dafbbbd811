"""Rows over time, in steps of five minutes.

A step's number is its start in minutes since 1970, divided by five. A span that ends at a step leaves that step out.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from monitor.scoring.arrays import Array
from monitor.times import HOUR_MINUTES

STEP_MINUTES = 5
HOUR = HOUR_MINUTES // STEP_MINUTES
DAY = 24 * HOUR
WEEK = 7 * DAY

SPANS = np.array([1, 2, 3, 6, 9, 12, 18, 24, 36, 48, 72, 96, 144, 192, 288, 384, 576, 864, 1152, WEEK])
"""The lengths that each step looks back over."""

USUAL_WEEKS = 4
_DAYS_FOR_PAUSES = 14


class Steps(NamedTuple):
    start: int
    end: int


class Series:
    """Rows as [step, cell], from the step `start` on. There are none outside."""

    def __init__(self, start: int, rows: Array) -> None:
        self.start, self.end, self.rows = start, start + len(rows), rows

    def summed(self, cells: Sequence[Array]) -> Series:
        """Each new cell is given by a mask of those that it adds up."""
        return Series(self.start, self.rows @ np.array(cells, float).T)

    @cached_property
    def totals(self) -> Array:
        return np.asarray(self.rows.sum(-1))

    @cached_property
    def _busy_steps(self) -> Array:
        return self.start + np.flatnonzero(self.totals)

    @property
    def first(self) -> int | None:
        """The first step that has rows."""
        return int(self._busy_steps[0]) if len(self._busy_steps) else None

    def silent_since(self, step: int) -> int:
        """The end of the last step before this one that has rows."""
        earlier = int(self._busy_steps.searchsorted(step))
        return int(self._busy_steps[earlier - 1]) + 1 if earlier else self.start

    @cached_property
    def _running(self) -> Array:
        return np.concatenate([np.zeros((1, self.rows.shape[1])), self.rows.cumsum(0)])

    @cached_property
    def _running_total(self) -> Array:
        return np.concatenate([[0], self.totals.cumsum()])

    def between(self, start: Any, end: Any) -> Array:
        """[..., cell]"""
        return self._difference(self._running, start, end)

    def total(self, start: Any, end: Any) -> Array:
        return self._difference(self._running_total, start, end)

    def _difference(self, running: Array, start: Any, end: Any) -> Array:
        before, after = (running.take(step - self.start, axis=0, mode="clip") for step in (start, end))
        return np.asarray(after - before)

    def usual_pause(self, before: int) -> int:
        """The longest silence that a typical day is part of: a night, or the week between two batches."""
        busy = self._busy_steps
        busy = busy[max(busy.searchsorted(before - _DAYS_FOR_PAUSES * DAY) - 1, 0) : busy.searchsorted(before)]
        gaps = np.diff(busy)
        at_each_step = np.repeat(gaps, gaps)
        if not (days := len(at_each_step) // DAY):
            return 0
        return int(np.median(at_each_step[-days * DAY :].reshape(days, DAY).max(1)))
