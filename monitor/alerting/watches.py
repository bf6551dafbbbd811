"""What each floor watches."""

from collections.abc import Mapping
from dataclasses import dataclass

from msgspec.structs import replace

from monitor.config.floors import Floor
from monitor.config.model import Model
from monitor.results.alerts import AlertLabels
from monitor.scoring.counts import WHOLE_MODEL, rule_slices

type SegmentNames = Mapping[str, Mapping[int, str]]
"""For each segment column, the name of the value in each slice."""


@dataclass(frozen=True, kw_only=True)
class Watch:
    """A floor, placed in its model."""

    floor: Floor
    labels: AlertLabels
    window: str
    window_minutes: int
    of_class: int | None
    fixed_slice: int | None
    """None for a floor on a segment, whose values come and go."""

    def slices(self, segments: SegmentNames) -> dict[int, AlertLabels]:
        """Each with the labels of its alerts."""
        if self.fixed_slice is not None:
            return {self.fixed_slice: self.labels}
        names = segments[str(self.floor.segment)].items()
        return {index: replace(self.labels, value=name) for index, name in names if self.floor.value in (None, name)}


def watches(model: Model) -> list[Watch]:
    return [watch(model, floor, told_apart_by=_distinction(model, place)) for place, floor in enumerate(model.floors)]


def watch(model: Model, floor: Floor, *, told_apart_by: str | None = None) -> Watch:
    window = model.window_of(floor)
    fixed_slice = WHOLE_MODEL
    if floor.rule:
        fixed_slice = rule_slices(len(model.rules))[list(model.rules).index(floor.rule)]
    return Watch(
        floor=floor,
        labels=replace(_subject(model, floor), value=floor.value or None, floor=told_apart_by),
        window=window,
        window_minutes=model.window_minutes[window],
        of_class=list(model.classes).index(floor.class_) if floor.class_ else None,
        fixed_slice=None if floor.segment else fixed_slice,
    )


def _subject(model: Model, floor: Floor) -> AlertLabels:
    window = model.window_of(floor)
    return AlertLabels(metric=floor.metric, window=window, segment=floor.segment, class_=floor.class_, rule=floor.rule)


def _distinction(model: Model, place: int) -> str | None:
    """A floor's limit is a label only where another could watch the same thing, so changing it can keep the alert."""
    floor = model.floors[place]

    def overlaps(other: Floor) -> bool:
        shares_a_value = other.value == floor.value or None in (other.value, floor.value)
        return other.metric == floor.metric and shares_a_value and _subject(model, other) == _subject(model, floor)

    earlier, later = (list(filter(overlaps, others)) for others in (model.floors[:place], model.floors[place + 1 :]))
    if not (earlier or later):
        return None
    same_limit_before = sum(other.limit == floor.limit for other in earlier)
    return f"{floor.limit:g}" + "'" * same_limit_before
