"""Follows a measure step by step, and finds where its episodes begin and end.

It takes up to a day of steps at once, so the daemon and a backtest differ only in how far behind they are.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
from msgspec.structs import replace
from numpy.typing import ArrayLike

from monitor.scoring.arrays import Array
from monitor.signals.memory import Episode, Memory, Normal, Silence
from monitor.signals.series import DAY, SPANS, Series

PAST_NEEDED = 9 * DAY
"""A week to know the rhythm, and two days to see how well that holds."""

SHORTEST_ALERT = 3
"""Steps. A restart of the model's service is no fault."""

STILL_COMING = 20
"""Rows in half a week."""

_SUSPECT_SILENCE = 1 / 3  # Of the bar.
_MOST = 0.7


class Look(NamedTuple):
    """Each is [step, span], for the span that ends at the step. Evidence is 0 where nothing is known to be usual."""

    evidence: Array
    distance: Array
    matters: Array
    is_grave: Array
    is_silent: Array


class Measure(Protocol):
    series: Series
    restarts: Sequence[int]
    """Steps from which the past no longer says what is usual."""

    def look(self, steps: Array, normal: Normal) -> Look: ...

    def is_back(self, steps: Array, normal: Normal, episode: Episode) -> Array: ...

    def lasting(self, episode: Episode) -> int:
        """After how many steps it is the new normal."""

    def is_alive(self, start: Array, end: Array) -> Array:
        """If not, it has stopped, which never becomes normal."""


def follow(measure: Measure, memory: Memory, *, until: int) -> Memory:
    if (first := measure.series.first) is None:
        return memory
    memory = replace(memory, judged=max(memory.judged, first))
    while memory.judged < until:
        start = memory.judged + 1
        if start in measure.restarts and (episode := memory.open_episode):
            memory = memory.with_last(replace(episode, ended=start, retired=True))
        end = min(until + 1, (start // DAY + 1) * DAY, *(step for step in measure.restarts if step > start))
        steps, normal = np.arange(start, end), normal_at(measure, memory, start)
        if episode := memory.open_episode:
            memory = _during(episode, measure, memory, steps, normal)
        else:
            memory = _while_usual(measure, memory, steps, normal, ready_at=first + PAST_NEEDED)
    return memory


def normal_at(measure: Measure, memory: Memory, step: int) -> Normal:
    since = max([measure.series.first or 0, *(one for one in measure.restarts if one <= step)])
    return memory.normal(since=since, day=step // DAY)


def _while_usual(measure: Measure, memory: Memory, steps: Array, normal: Normal, *, ready_at: int) -> Memory:
    """Up to the step at which an episode begins, or through them all."""
    day, look = int(steps[0]) // DAY, measure.look(steps, normal)
    since = max([normal.since, *(one.ended or 0 for one in memory.episodes[-1:])])
    evidence = np.where(steps[:, None] - SPANS >= since, look.evidence, 0)
    strength = np.where((steps >= ready_at)[:, None] & look.matters, evidence / memory.bars(day), 0)
    passes = (strength >= 1) & (SPANS >= SHORTEST_ALERT)
    last = _first_or_last(passes.any(1))
    # If rows were already few before a silence, it is no surprise.
    explains_most = evidence >= _MOST * evidence.max(1, keepdims=True)
    step, is_suspect = int(steps[last]), look.is_silent & explains_most & (strength >= _SUSPECT_SILENCE)
    silences = _with_silences(memory.silences, measure.series, steps[: last + 1][is_suspect[: last + 1].any(1)])
    memory = replace(memory.noting(day, evidence[: last + 1]), judged=step, silences=silences)
    if not passes[last].any():
        return memory
    span = np.where(passes[last], evidence[last], 0).argmax()
    episode = Episode(
        onset=measure.series.silent_since(step) if look.is_silent[last, span] else step - int(SPANS[span]),
        fired=step,
        distance=float(look.distance[last, span]),
        grave_at=step if (passes & look.is_grave)[last].any() else None,
    )
    return replace(memory, episodes=(*memory.episodes, episode))


def _during(episode: Episode, measure: Measure, memory: Memory, steps: Array, normal: Normal) -> Memory:
    """Up to the step at which it ends, or through them all."""
    is_back, has_lasted = measure.is_back(steps, normal, episode), _has_lasted(measure, steps, episode)
    last = _first_or_last(is_back | has_lasted)
    if episode.grave_at is None:
        look, bars = measure.look(steps, normal), memory.bars(episode.fired // DAY)
        is_grave = look.is_grave & look.matters & (look.evidence >= bars) & (SPANS >= SHORTEST_ALERT)
        if is_grave[: last + 1].any():
            episode = replace(episode, grave_at=int(steps[_first_or_last(is_grave.any(1))]))
    if is_back[last] or has_lasted[last]:
        episode = replace(episode, ended=int(steps[last]), retired=not is_back[last])
    return replace(memory.with_last(episode), judged=int(steps[last]))


def _has_lasted(measure: Measure, steps: Array, episode: Episode) -> Array:
    """With rows in both halves of that time, since those that end a stop are no new level."""
    lasting = measure.lasting(episode)
    middle = steps - lasting // 2
    is_alive = measure.is_alive(steps - lasting, middle) & measure.is_alive(middle, steps)
    return np.asarray((steps >= episode.fired + lasting) & is_alive)


def _with_silences(silences: tuple[Silence, ...], series: Series, suspect_steps: Array) -> tuple[Silence, ...]:
    for step in suspect_steps.tolist():
        if silences and silences[-1].until == step:
            silences = (*silences[:-1], silences[-1]._replace(until=step + 1))
        else:
            silences = (*silences, Silence(onset=series.silent_since(step), noticed=step, until=step + 1))
    return silences


def _first_or_last(mask: ArrayLike) -> int:
    marks = np.asarray(mask)
    return int(marks.argmax()) if marks.any() else len(marks) - 1


def shortest(is_enough: Array, values: Array) -> Array:
    """[step], from [step, span]: the value of the shortest span that is enough, or False."""
    return np.asarray(is_enough.any(1) & values[np.arange(len(values)), is_enough.argmax(1)])
