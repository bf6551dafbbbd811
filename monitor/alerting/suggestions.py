"""Floors that would have suited a model's past."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from monitor.alerting.snapshot import Snapshot
from monitor.alerting.verdicts import obstacles
from monitor.alerting.watches import Watch, watch
from monitor.config.floors import Floor
from monitor.config.model import Model
from monitor.results.status import Obstacle
from monitor.scoring.arrays import Array
from monitor.scoring.catalog import lead_metrics
from monitor.scoring.counts import WHOLE_MODEL

_DEVIATIONS = 3
_MEDIAN_DEVIATIONS_IN_A_STANDARD_ONE = 1.4826


class Suggestion(NamedTuple):
    metric: str
    window: str
    median: float
    lowest: float
    floor: float
    share_below: float
    """Of the cycles with a verdict."""


def suggest_floors(model: Model, snapshots: Iterable[Snapshot]) -> list[Suggestion]:
    """For the whole model's floors and its lead metrics, from the cycles at which each would have had a verdict."""
    candidates = _candidates(model)
    by_batch = [[_judgeable_values(one, snapshot) for one in candidates] for snapshot in snapshots]
    by_candidate = (np.concatenate(batches) for batches in zip(*by_batch, strict=True))
    return [_suggestion(one, values) for one, values in zip(candidates, by_candidate, strict=True) if len(values)]


def _candidates(model: Model) -> list[Watch]:
    configured = [floor for floor in model.floors if floor.on_whole_model and not floor.is_ceiling]
    metrics = [f"{name}_macro" if model.classes else name for name in lead_metrics(model.betas)]
    leads = [Floor.model_validate({"metric": metric, "min": 0}) for metric in metrics]
    first_of_each: dict[tuple[str, str], Floor] = {}
    for floor in (*configured, *leads):
        first_of_each.setdefault((floor.metric, model.window_of(floor)), floor)
    return [watch(model, floor) for floor in first_of_each.values()]


def _judgeable_values(candidate: Watch, snapshot: Snapshot) -> Array:
    window = snapshot.window(candidate.window)
    scores = window.score(candidate.floor.metric, intervals=False)
    has_verdict = obstacles(window, candidate.floor, scores) == Obstacle.NONE
    return np.asarray(scores.value[..., WHOLE_MODEL][has_verdict[..., WHOLE_MODEL]])


def _suggestion(candidate: Watch, values: Array) -> Suggestion:
    """By medians, so that a past incident doesn't drag the floor down."""
    median, lowest = float(np.median(values)), float(values.min())
    deviation = _MEDIAN_DEVIATIONS_IN_A_STANDARD_ONE * np.median(abs(values - median))
    floor = float(np.floor(100 * max(median - _DEVIATIONS * deviation, lowest)) / 100)
    return Suggestion(candidate.floor.metric, candidate.window, median, lowest, floor, float((values < floor).mean()))
