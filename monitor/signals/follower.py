"""Follows a model's signals from one look to the next, allowing for rows that land late."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from msgspec import Struct

from monitor.results.alerts import AlertName
from monitor.signals.episodes import follow
from monitor.signals.lateness import Lateness, first_late_step
from monitor.signals.memory import Memory
from monitor.signals.series import DAY, HOUR, Series
from monitor.signals.signal import Signal

_PREDICTIONS = ""
_NOT_YET = 2**31


class Habits(Struct, frozen=True, kw_only=True):
    """What only watching can teach."""

    began: int = _NOT_YET
    """The step at which the monitor first ran."""
    lateness: dict[str, Lateness] = {}
    """By the source of labels, and under an empty name the predictions'."""


class Follower:
    def __init__(self, habits: Habits, memories: Mapping[str, Memory]) -> None:
        self.habits, self.memories = habits, dict(memories)

    def note_landing(self, before: Series, after: Series, *, source: str | None, looked_at: int, now: int) -> int:
        """`before` is what the last look saw. Returns the step since which rows have landed late, or `now`."""
        # Either side's labels may be loaded apart from the other's.
        cells = np.eye(before.rows.shape[-1]) if source else np.ones((1, before.rows.shape[-1]))
        firsts = (first_late_step(before.summed([one]), after.summed([one]), looked_at=looked_at) for one in cells)
        if (first := min((step for step in firsts if step is not None), default=None)) is None:
            return now
        noted = self._lateness(source).noting(looked_at - first, now=now)
        self.habits = Habits(began=self.habits.began, lateness=self.habits.lateness | {source or _PREDICTIONS: noted})
        if first < looked_at - HOUR:
            self.rewind(first)
        return first

    def rewind(self, step: int) -> None:
        self.memories = {key: one.rewound(step) if one.judged > step else one for key, one in self.memories.items()}

    def follow(self, signal: Signal, *, now: int) -> Signal:
        """How rows divide is plain from those that have landed. How many there are is not."""
        self.habits = Habits(began=min(self.habits.began, now), lateness=self.habits.lateness)
        memory = self.memories.get(signal.key, Memory()).forgetting(before=signal.measure.series.start - DAY)
        if not signal.obstacle:
            late = 0 if signal.alert is AlertName.OUTPUT_SHIFTED else self._lateness(signal.source).usual(now)
            memory = self.memories[signal.key] = follow(signal.measure, memory, until=now - late)
        return replace(signal, memory=memory)

    def _lateness(self, source: str | None) -> Lateness:
        return self.habits.lateness.get(source or _PREDICTIONS, Lateness())
