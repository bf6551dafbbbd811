"""What is remembered of one measure. These types are part of the store's format."""

from typing import NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from monitor.scoring.arrays import Array
from monitor.signals.series import DAY, SPANS, USUAL_WEEKS, WEEK, Steps

LOWEST_BAR = 14
"""In nats. Independent rows pass it about once in ten years."""

_MARGIN = 3  # A move must have this many times the evidence of the model's bad days.
_BY_CHANCE = 1.5  # Nats of that which any model has, and which need no margin.
_DAYS_TO_SPARE_THE_WORST = 10
_FOR_EVER = 2**31


class Episode(Struct, frozen=True, kw_only=True):
    """A time in which a measure was far from usual. Its times are steps."""

    onset: int
    """When that began, as nearly as the spans tell."""
    fired: int
    distance: float
    """How far from usual it was then, in nats a row."""
    grave_at: int | None = None
    ended: int | None = None
    retired: bool = False
    """It ended by becoming the new normal."""


class Silence(NamedTuple):
    """No row came since `onset`, which from `noticed` up to `until` was suspect, though too little for an episode."""

    onset: int
    noticed: int
    until: int


class Normal(NamedTuple):
    """The part of the past that says what is usual."""

    since: int
    until: int
    without: list[Steps]

    def holds(self, start: Array, end: Array) -> Array:
        inside = (start >= self.since) & (end <= self.until)
        for episode in self.without:
            inside = inside & ((end <= episode.start) | (start >= episode.end))
        return np.asarray(inside)


class Memory(Struct, frozen=True, kw_only=True):
    judged: int = 0
    """The last step that was."""
    episodes: tuple[Episode, ...] = ()
    silences: tuple[Silence, ...] = ()
    worst: dict[int, bytes] = {}
    """By day: for each of SPANS, the most evidence that it had outside episodes, in four bytes."""

    @property
    def open_episode(self) -> Episode | None:
        return self.episodes[-1] if self.episodes and self.episodes[-1].ended is None else None

    def normal(self, *, since: int, day: int) -> Normal:
        since = max([since, *(one.onset for one in self.episodes if one.retired)])
        until = self.open_episode.onset if self.open_episode else day * DAY
        ended = (one for one in self.episodes if not one.retired and (one.ended or _FOR_EVER) > until - 5 * WEEK)
        return Normal(since, until, without=[Steps(one.onset, one.ended or _FOR_EVER) for one in ended])

    def bars(self, day: int) -> Array:
        """[span]: the evidence that an episode takes. The one worst day may have been a real fault, and is left out."""
        ago = np.arange(1, 7 * (USUAL_WEEKS + 1))
        # The days that a span covers are not its past, or a fault that builds slowly would raise its own bar.
        beyond = ago[:, None] - SPANS // DAY
        is_past = (beyond > 0) & (beyond <= 7 * USUAL_WEEKS)
        days = np.array([self._worst_of(day - one) for one in ago.tolist()], float) * is_past
        worst, second, *_ = -np.sort(-days, axis=0)
        has_many_days = np.asarray(np.count_nonzero(days, axis=0) >= _DAYS_TO_SPARE_THE_WORST)
        bad_day = np.asarray(np.where(has_many_days, second, worst))
        return np.asarray(np.maximum(_MARGIN * (bad_day - _BY_CHANCE), LOWEST_BAR))

    def noting(self, day: int, evidence: Array) -> Memory:
        """`evidence` is [step, span]."""
        most = np.maximum(evidence.max(0).round(1), self._worst_of(day)).astype("<f4")
        recent = {one: worst for one, worst in self.worst.items() if one > day - 7 * (USUAL_WEEKS + 1)}
        return replace(self, worst=recent | {day: most.tobytes()})

    def _worst_of(self, day: int) -> Array:
        return np.frombuffer(self.worst.get(day, bytes(4 * len(SPANS))), "<f4")

    def with_last(self, episode: Episode) -> Memory:
        return replace(self, episodes=(*self.episodes[:-1], episode))

    def rewound(self, step: int) -> Memory:
        """As it was at the start of that step's day, so that rows which landed late are judged as if on time."""
        day = step // DAY
        judged = day * DAY - 1

        def as_then(episode: Episode) -> Episode:
            if episode.ended is not None and episode.ended > judged:
                episode = replace(episode, ended=None, retired=False)
            return replace(episode, grave_at=None) if (episode.grave_at or 0) > judged else episode

        return Memory(
            judged=judged,
            episodes=tuple(as_then(one) for one in self.episodes if one.fired <= judged),
            silences=tuple(one for one in self.silences if one.noticed <= judged),
            worst={one: worst for one, worst in self.worst.items() if one < day},
        )

    def forgetting(self, before: int) -> Memory:
        """The last episode always stays, since it says how an alert ended."""
        earlier = (one for one in self.episodes[:-1] if (one.ended or _FOR_EVER) >= before)
        return replace(self, episodes=(*earlier, *self.episodes[-1:]), silences=self.silences[-1:])
