"""The alerts that are about a floor: ClassifierBelowFloor, ClassifierDegraded, and that it has no verdict."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

import numpy as np
from msgspec.structs import replace

from monitor.alerting.dispersion import Dispersions
from monitor.alerting.facts import describe, why_no_verdict
from monitor.alerting.lifecycle import Description, Finding, Waits
from monitor.alerting.snapshot import Snapshot
from monitor.alerting.verdicts import Verdicts, verdicts_on
from monitor.alerting.watches import SegmentNames, Watch
from monitor.config.floors import Floor
from monitor.results.alerts import AlertLabels, AlertName, Severity
from monitor.results.status import FloorStatus, FloorVerdict, Obstacle, Verdict
from monitor.scoring.arrays import Array
from monitor.scoring.counts import WHOLE_MODEL
from monitor.scoring.window import WindowScores
from monitor.times import MINUTE

_UNMEASURED_AFTER = timedelta(hours=1)


@dataclass(frozen=True)
class JudgedFloor:
    watch: Watch
    window: WindowScores
    segments: SegmentNames
    slices: dict[int, AlertLabels]
    verdicts: Verdicts

    @classmethod
    def of(cls, watch: Watch, snapshot: Snapshot, dispersions: Dispersions) -> JudgedFloor:
        window, slices = snapshot.window(watch.window, watch.of_class), watch.slices(snapshot.segments)
        watched = np.zeros(window.counts.rows.total.shape, bool)
        watched[..., list(slices)] = True
        if watch.floor.segment:
            watched &= snapshot.lookback.occupied
        dispersion = dispersions.of(window, watch.floor, slices, seconds=snapshot.times.min())
        verdicts = verdicts_on(window, watch.floor, watched=watched, dispersion=dispersion)
        return cls(watch, window, snapshot.segments, slices, verdicts)

    def findings(self) -> Iterator[Finding]:
        floor, verdicts = self.watch.floor, self.verdicts
        warning_waits, critical_waits = waits_of_warning(floor, self.watch.window_minutes), waits_of_critical(floor)
        for index, labels in self.slices.items():
            warning = partial(self._describe, index, partial(verdicts.warning_span, floor))
            yield Finding(AlertName.BELOW_FLOOR, labels, verdicts.warning[..., index], warning, warning_waits)
            if verdicts.critical is not None:
                critical, verdict = (
                    partial(self._describe, index, verdicts.critical_span),
                    verdicts.critical[..., index],
                )
                yield Finding(AlertName.DEGRADED, labels, verdict, critical, critical_waits, Severity.CRITICAL)
        if floor.on_whole_model:
            has_verdict = verdicts.obstacle[..., WHOLE_MODEL] == Obstacle.NONE
            yield unmeasured(self.watch, has_verdict=has_verdict, reason=self._why_no_verdict)

    def status(self) -> FloorStatus:
        """Of a single cycle."""
        floor, outcomes, obstacles = self.watch.floor, self.verdicts.warning.tolist(), self.verdicts.obstacle.tolist()
        verdicts = tuple(
            FloorVerdict(
                value=labels.value,
                outcome=Verdict(outcomes[index]),
                obstacle=Obstacle(obstacles[index]),
                is_degraded=self.verdicts.is_critical(index),
            )
            for index, labels in self.slices.items()
        )
        return FloorStatus(labels=self.watch.labels, limit=floor.limit, is_ceiling=floor.is_ceiling, verdicts=verdicts)

    def _describe(self, index: int, span_of: Callable[[int], int | None]) -> Description:
        span, usual, labels = span_of(index), self.verdicts.usual(index), self.slices[index]
        return describe(self.window, self.watch.floor, labels, index, segments=self.segments, span=span, usual=usual)

    def _why_no_verdict(self) -> str:
        return why_no_verdict(self.window, self.watch.floor, WHOLE_MODEL, Obstacle(self.verdicts.obstacle[WHOLE_MODEL]))


def waits_of_warning(floor: Floor, window_minutes: int) -> Waits:
    window = window_minutes * MINUTE
    return Waits(
        breached=floor.for_,
        met=floor.keep_firing_for,
        dip=max(floor.for_, window),
        narrowly_met=max(floor.keep_firing_for, window),
        dips_can_fire=not floor.on_every_value,  # Among a hundred values, some are always in a long dip.
    )


def waits_of_critical(floor: Floor) -> Waits:
    return Waits(met=floor.keep_firing_for)


def waits_of_risk(floor: Floor) -> Waits:
    return Waits(breached=floor.for_, met=floor.keep_firing_for)


def unmeasured(watch: Watch, *, has_verdict: Array | bool, reason: Callable[[], str]) -> Finding:
    def description() -> Description:
        subject = watch.labels.subject
        return Description(
            f"{subject} has a verdict again." if has_verdict else f"{subject} has no verdict. {reason()}"
        )

    labels, verdict = replace(watch.labels, reason="no_verdict"), np.where(has_verdict, Verdict.MET, Verdict.BREACHED)
    return Finding(AlertName.UNMEASURED, labels, verdict, description, Waits(breached=_UNMEASURED_AFTER))
