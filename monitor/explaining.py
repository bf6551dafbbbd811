"""The reads that no alert should wait for: curves that are due or whose floor has fired, diagnoses, and comparisons."""

import time
from collections.abc import Callable, Sequence
from datetime import datetime
from functools import cache
from typing import NamedTuple

from msgspec.structs import replace

from monitor.comparing.challengers import comparisons
from monitor.config.model import Model
from monitor.counting.analyses import Analyses
from monitor.counting.model_counts import ModelCounts
from monitor.counting.windows import CycleResults
from monitor.diagnosing.diagnose import ThresholdEdit, diagnose, due_for_diagnosis
from monitor.results.alerts import Alert
from monitor.results.status import Evaluation, ModelStatus

_SLOW_SECONDS = 1
_REST_AFTER_SLOW_COMPARISONS = 20
"""Times as long as they took, so that a shadow model's SQL can't crowd out the deployed one's cycles."""


class Judged(NamedTuple):
    """A cycle that has been committed."""

    now: datetime
    evaluation: Evaluation
    alerts: tuple[Alert, ...]
    changes: tuple[Alert, ...]
    results: Callable[[], CycleResults]


class Shadow(NamedTuple):
    model: Model
    curves_at: datetime | None
    """They are read again when its counts move, and then so must the comparison be."""


class Explainer:
    def __init__(self, counts: ModelCounts, analyses: Analyses) -> None:
        self._counts, self._model, self._analyses = counts, counts.model, analyses
        self._compared: tuple[datetime | None, Sequence[Shadow]] | None = None
        """The time of the curves, and the shadow models, at the last comparisons."""
        self._rest_until = 0.0

    def explained(
        self, cycle: Judged, *, shadows: Sequence[Shadow], edit: ThresholdEdit | None, piecemeal: bool
    ) -> ModelStatus:
        cycle = cycle._replace(results=cache(cycle.results))  # Nothing asks for them before the curves are fresh.
        evaluation = cycle.evaluation
        if self._refresh_curves(cycle, piecemeal=piecemeal):
            evaluation = replace(evaluation, windows=cycle.results().windows())
        basis = (self._analyses.times.read_at.get(self._model.longest_window), shadows)
        if basis != self._compared and (began := time.monotonic()) >= self._rest_until:
            found = comparisons(
                self._counts.reader, cycle.results().snapshot, [one.model for one in shadows], cycle.now
            )
            evaluation, self._compared = replace(evaluation, comparisons=found), basis
            seconds = time.monotonic() - began
            self._rest_until = began + _REST_AFTER_SLOW_COMPARISONS * seconds if seconds > _SLOW_SECONDS else 0
        return ModelStatus(evaluation=evaluation, alerts=self._diagnosed(cycle, edit))

    def _refresh_curves(self, cycle: Judged, *, piecemeal: bool) -> bool:
        fired = (alert for alert in cycle.changes if alert.fires_on_a_floor)
        windows = {str(alert.labels.window) for alert in fired}
        outdated = {window for window in windows if self._analyses.times.read_at.get(window) != cycle.now}
        self._analyses.expire(outdated)
        if piecemeal and not outdated:
            return self._analyses.go_on_reading()
        if not (outdated or self._analyses.has_long_reads) or self._model.has_a_floor_on_an_area:
            return False  # Such a floor must judge the new areas, so the next cycle reads them.
        self._analyses.refresh(self._counts, cycle.now)
        return True

    def _diagnosed(self, cycle: Judged, edit: ThresholdEdit | None) -> tuple[Alert, ...]:
        diagnoses = {
            alert.labels: diagnose(self._counts, cycle.results().snapshot, alert, cycle.now, edit=edit)
            for alert in due_for_diagnosis(cycle.alerts, cycle.now, curves_at=self._analyses.times.read_at)
        }
        return tuple(
            replace(alert, diagnosis=diagnoses[alert.labels])
            if alert.labels in diagnoses and alert.fires_on_a_floor
            else alert
            for alert in cycle.alerts
        )
