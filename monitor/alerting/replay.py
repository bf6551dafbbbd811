"""Runs the daemon's judge over many past cycles at once, and follows each alert through them."""

from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import pairwise

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from monitor.alerting.judge import Judge
from monitor.alerting.lifecycle import Waits, ending, step
from monitor.alerting.snapshot import Snapshot
from monitor.config.model import Model
from monitor.results.alerts import AlertLabels, AlertName, Severity, State, Timer
from monitor.results.status import PAST_THE_LIMIT, Verdict
from monitor.scoring.arrays import Array


class Incident(Struct, frozen=True, kw_only=True):
    """An alert that would have fired."""

    name: AlertName
    severity: Severity
    labels: AlertLabels
    state: State
    fired_at: datetime
    resolved_at: datetime | None = None


def replay(model: Model, snapshots: Iterable[Snapshot]) -> list[Incident]:
    judge = Judge(model)
    courses: dict[tuple[AlertName, Severity, AlertLabels], _Course] = {}
    for snapshot in snapshots:
        times, unjudged = snapshot.times, dict(courses)
        for finding in judge.judge(snapshot).findings:
            key = (finding.name, finding.severity, finding.labels)
            if not (course := unjudged.pop(key, None)):
                course = courses[key] = _Course(finding.name, finding.severity, finding.labels, finding.waits)
            course.follow(times, np.broadcast_to(finding.verdict, times.shape))
        for course in unjudged.values():
            course.follow(times, np.full(times.shape, Verdict.GONE))
    incidents = (incident for course in courses.values() for incident in course.incidents)
    return sorted(incidents, key=lambda incident: incident.fired_at)


@dataclass
class _Course:
    """One alert's life."""

    name: AlertName
    severity: Severity
    labels: AlertLabels
    waits: Waits
    timer: Timer | None = None
    incidents: list[Incident] = field(default_factory=list)

    def follow(self, times: Array, verdicts: Array) -> None:
        if self.timer is None and not any((verdicts == verdict).any() for verdict in PAST_THE_LIMIT):
            return
        changes = (np.flatnonzero(np.diff(verdicts)) + 1).tolist()
        for first, last in pairwise([0, *changes, len(verdicts)]):
            self._hold(times[first:last], Verdict(verdicts[first]))

    def _hold(self, times: Array, verdict: Verdict) -> None:
        """While the verdict stays the same, the state can change only at first and when a wait runs out."""
        if self.timer is None and verdict not in PAST_THE_LIMIT:
            return
        self._take(times[0], verdict)

        def changes_state(time: float) -> bool:
            return step(self.timer, verdict, _moment(time), self.waits) != self.timer

        if changes_state(times[-1]):
            self._take(times[bisect_left(times, True, key=changes_state)], verdict)

    def _take(self, time: float, verdict: Verdict) -> None:
        now, was_firing = _moment(time), self._is_firing
        self.timer = step(self.timer, verdict, now, self.waits)
        if self._is_firing and not was_firing:
            self.incidents.append(
                Incident(name=self.name, severity=self.severity, labels=self.labels, state=State.FIRING, fired_at=now)
            )
        elif was_firing and not self._is_firing:
            self.incidents.append(replace(self.incidents.pop(), state=ending(verdict), resolved_at=now))

    @property
    def _is_firing(self) -> bool:
        return bool(self.timer and self.timer.fired_at)


def _moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
