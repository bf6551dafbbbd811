"""What each floor watches, and its verdict there."""

from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from monitor.alerting.dips import WARNING_BAR, Dips, standard_error, weigh_dips, weigh_dips_of_average
from monitor.alerting.evidence import BAR, Evidence, can_be_critical, weigh
from monitor.config.floors import Floor
from monitor.config.model import Model
from monitor.scoring.counts import Array, number
from monitor.scoring.formulas import AREAS
from monitor.scoring.reading import Reading

NONE, MET, BREACHED = -1, 0, 1
DIP = 2
"""Under the floor, but chance explains it."""
NARROWLY_MET = 3
"""The floor is met by less than a standard error."""

_ROUNDING = 1e-12

Labels = dict[str, str]
SegmentNames = Mapping[str, Mapping[int, str]]
"""For each segment column, the name of the value in each slot."""


class Verdicts(NamedTuple):
    """Arrays with a slot on the last axis. Only `below` may hold DIP and NARROWLY_MET."""

    below: Array
    dips: Dips | None
    degraded: Array | None
    evidence: Evidence | None

    def usual(self, slot: int) -> float | None:
        return number(self.dips.usual[slot]) if self.dips and self.below[slot] in (BREACHED, DIP) else None

    def warning_span(self, floor: Floor, slot: int) -> int | None:
        """The minutes in which the value fell from a past that met the floor, if chance can't explain the fall."""
        usual = self.usual(slot)
        has_fallen = self.below[slot] == BREACHED and usual is not None and not breaches(floor, usual)
        return int(self.dips.minutes[slot]) if self.dips and has_fallen else None

    def critical_span(self, slot: int) -> int | None:
        is_critical = self.degraded is not None and self.degraded[slot] == BREACHED
        return int(self.evidence.minutes[slot]) if self.evidence and is_critical else None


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


def judge(
    reading: Reading, floor: Floor, slots: Collection[int], *, dispersion: Array | None, depth: Array | int
) -> Verdicts:
    """`slots` are those that the floor watches, and `depth` is the age of the oldest row at each cycle."""
    allows_for_chance = not floor.strict and floor.metric not in AREAS
    scores = reading.scores((floor.metric,), intervals=allows_for_chance)
    value, support = scores.value[..., 0], scores.support[..., 0]
    is_watched = np.isin(np.arange(value.shape[-1]), list(slots))
    known = is_watched & ~np.isnan(value) & (support >= floor.min_support) & ~reading.provisional(floor.metric)
    under = known & breaches(floor, value)
    below = np.where(known, under, NONE)
    # Each bar rises with the number of slots, so that together they are as quiet as one.
    allowance = np.log(max(len(slots), 1))

    dips = None
    if allows_for_chance:
        is_narrow = abs(value - floor.limit) < standard_error(scores, upward=floor.is_ceiling)
        below[(below == MET) & is_narrow] = NARROWLY_MET
    if allows_for_chance and under.any():
        if dispersion is None:
            dips = weigh_dips_of_average(reading, floor, scores)
        else:
            dips = weigh_dips(reading, floor, under=under, dispersion=dispersion, depth=depth)
        has_good_past = ~np.isnan(dips.usual) & ~breaches(floor, dips.usual)
        bar = np.where(has_good_past, WARNING_BAR, 0) + allowance
        below[under & (dips.strength < bar)] = DIP

    if dispersion is None or not can_be_critical(floor):
        return Verdicts(below, dips, None, None)
    evidence = weigh(reading, floor, dispersion)
    return Verdicts(below, dips, np.where(known, evidence.strength > BAR + allowance, NONE), evidence)


def breaches(floor: Floor, value: Array | float) -> Array:
    """False where the value is undefined."""
    return np.asarray(value > floor.limit + _ROUNDING if floor.is_ceiling else value < floor.limit - _ROUNDING)
