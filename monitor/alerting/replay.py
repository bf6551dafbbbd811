"""Runs the alert code over many past cycles at once, each knowing only the labels that had come by then."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cache, partial
from itertools import pairwise
from typing import Any

import numpy as np

from monitor.alerting.dispersion import Dispersions
from monitor.alerting.lifecycle import BELOW_FLOOR, DEGRADED, Timer, Waits, floor_waits, step
from monitor.alerting.verdicts import BREACHED, DIP, Labels, SegmentNames, class_of, judge, labelled_floors, watched
from monitor.config.floors import Floor
from monitor.config.model import Model
from monitor.scoring.counts import Array
from monitor.scoring.formulas import AREAS
from monitor.scoring.reading import Reading
from monitor.scoring.timeline import Timeline
from monitor.times import format_time


@dataclass
class _Series:
    """One alert's course."""

    name: str
    labels: Labels
    waits: Waits
    timer: Timer | None = None
    incidents: list[dict[str, Any]] = field(default_factory=list)

    def follow(self, times: Array, verdicts: Array) -> None:
        """While the verdict stays the same, the state can change only at first and when a waiting time runs out."""
        if self.timer is None and not ((verdicts == BREACHED) | (verdicts == DIP)).any():
            return
        for first, last in pairwise([0, *(np.flatnonzero(np.diff(verdicts)) + 1).tolist(), len(verdicts)]):
            self._hold(times[first:last], int(verdicts[first]))

    def _hold(self, times: Array, verdict: int) -> None:
        if self.timer is None and verdict not in (BREACHED, DIP):
            return
        self._take(times[0], verdict)
        if self._next(times[-1], verdict) != self.timer:
            self._take(
                times[bisect_left(times, True, key=lambda time: self._next(time, verdict) != self.timer)], verdict
            )

    def _next(self, time: float, verdict: int) -> Timer | None:
        return step(self.timer, verdict, datetime.fromtimestamp(time, UTC), self.waits)

    def _take(self, time: float, verdict: int) -> None:
        was_firing = bool(self.timer and self.timer.fired_at)
        self.timer = self._next(time, verdict)
        if was_firing != bool(self.timer and self.timer.fired_at):
            stamp = format_time(datetime.fromtimestamp(time, UTC))
            if was_firing:
                self.incidents[-1]["resolved_at"] = stamp
            else:
                named = {"name": self.name, "metric": self.labels["metric"], "window": self.labels["window"]}
                self.incidents.append(named | {"labels": self.labels, "fired_at": stamp, "resolved_at": None})


def replayable(model: Model) -> Iterator[tuple[Floor, Labels]]:
    """Curve areas don't follow from counts, so their floors are left out."""
    return ((floor, labels) for floor, labels in labelled_floors(model) if floor.metric not in AREAS)


def replay(model: Model, timeline: Timeline, segments: SegmentNames, times: Array) -> list[dict[str, Any]]:
    """The floor alerts that cycles at these times, in seconds since 1970, would have raised."""
    series: dict[tuple[int, str, int], _Series] = {}
    dispersions = Dispersions()
    for past in timeline.batches(times):
        readings = cache(partial(Reading, model.rubric, past))
        for index, (floor, labels) in enumerate(replayable(model)):
            reading = readings(model.window_minutes[labels["window"]], class_of(model, floor))
            slots = watched(model, floor, segments)
            dispersion = dispersions.of(reading, floor, slots, past.times[0])
            verdicts = judge(reading, floor, slots, dispersion=dispersion, depth=past.depths[:, None])
            for name, verdict in ((BELOW_FLOOR, verdicts.below), (DEGRADED, verdicts.degraded)):
                if verdict is None:
                    continue
                waits = floor_waits(name, floor, reading.minutes)
                for slot, own in slots.items():
                    course = series.setdefault((index, name, slot), _Series(name, labels | own, waits))
                    course.follow(past.times, verdict[:, slot])
    return sorted((one for course in series.values() for one in course.incidents), key=lambda one: one["fired_at"])
