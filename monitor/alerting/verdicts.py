"""What each floor watches, and its verdict there."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from monitor.alerting.evidence import BAR, Evidence, weigh
from monitor.config.floors import Floor
from monitor.config.model import Model
from monitor.scoring.counts import Array
from monitor.scoring.reading import Reading

NONE, MET, BREACHED = -1, 0, 1
_ROUNDING = 1e-12

Labels = dict[str, str]
SegmentNames = Mapping[str, Mapping[int, str]]
"""For each segment column, the name of the value in each slot."""


class Verdicts(NamedTuple):
    """Arrays of NONE, MET and BREACHED, with a slot on the last axis."""

    below: Array
    degraded: Array | None
    evidence: Evidence | None


def labelled_floors(model: Model) -> Iterator[tuple[Floor, Labels]]:
    """Each floor with the labels that identify it.

    Its limit is not among them, so changing that keeps its alert, unless another floor could watch the same thing.
    """
    subjects = []
    for floor in model.floors:
        named = {"segment": floor.segment, "class": floor.class_, "rule": floor.rule}
        subjects.append(
            {"metric": floor.metric, "window": model.window_of(floor)}
            | {key: value for key, value in named.items() if value}
        )
    for index, (floor, labels) in enumerate(zip(model.floors, subjects, strict=True)):
        alike = [
            (place, other.limit)
            for place, other in enumerate(model.floors)
            if subjects[place] == labels and (other.value == floor.value or None in (other.value, floor.value))
        ]
        twins = sum(place < index and limit == floor.limit for place, limit in alike)
        apart = {"floor": f"{floor.limit:g}" + "'" * twins} if len(alike) > 1 else {}
        yield floor, labels | ({"value": floor.value} if floor.value else {}) | apart


def watched(model: Model, floor: Floor, segments: SegmentNames) -> dict[int, Labels]:
    """The slots that a floor watches, each with the label that tells it from the others."""
    if floor.segment:
        return {slot: {"value": name} for slot, name in segments[floor.segment].items() if floor.value in (None, name)}
    return {1 + list(model.rules).index(floor.rule) if floor.rule else 0: {}}


def class_of(model: Model, floor: Floor) -> int | None:
    return list(model.classes).index(floor.class_) if floor.class_ else None


def judge(reading: Reading, floor: Floor, dispersion: Array | None, comparisons: int) -> Verdicts:
    """`comparisons` is how many slots the floor watches. The bar rises with it, so that together they are as quiet."""
    scores = reading.scores((floor.metric,), intervals=False)
    value, support = scores.value[..., 0], scores.support[..., 0]
    known = ~np.isnan(value) & (support >= floor.min_support) & ~reading.provisional(floor.metric)
    breached = value > floor.limit + _ROUNDING if floor.is_ceiling else value < floor.limit - _ROUNDING
    below = np.where(known, breached, NONE)
    if dispersion is None:
        return Verdicts(below, None, None)
    evidence = weigh(reading, floor, dispersion)
    return Verdicts(below, np.where(known, evidence.strength > BAR + np.log(max(comparisons, 1)), NONE), evidence)
