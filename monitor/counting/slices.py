"""Which place on the slice axis holds which segment value."""

import hashlib
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from monitor.alerting.watches import SegmentNames
from monitor.config.model import Model
from monitor.scoring.arrays import Array
from monitor.scoring.counts import rule_slices
from monitor.source.groups import Groups, Kept, merged_mark

NULL, OTHER = "(null)", "(other)"
NO_SLICE = -1
_LONGEST_NAME = 200


class SegmentValue(NamedTuple):
    column: int
    value: str | None
    """Empty for NULL. None for the remainder, which holds the values that got no slice."""

    @property
    def name(self) -> str:
        if not self.value:
            return OTHER if self.value is None else NULL
        if len(self.value) > _LONGEST_NAME:
            return f"{self.value[:_LONGEST_NAME]}…{hashlib.sha256(self.value.encode()).hexdigest()[:8]}"
        return f'"{self.value}"' if self.value.strip('"') in (NULL, OTHER) else self.value


class SliceIndex:
    """Segment values follow the whole model and the rules, in the order that they got a slice."""

    def __init__(self, model: Model, saved: Iterable[SegmentValue | None] = ()) -> None:
        self._model = model
        self._first = rule_slices(len(model.rules)).stop
        self._values = list(saved)
        self._index = {value: self._first + place for place, value in enumerate(self._values) if value}

    def __len__(self) -> int:
        return self._first + len(self._values)

    def saved(self) -> tuple[SegmentValue | None, ...]:
        """None marks a slice that is free."""
        return tuple(self._values)

    @property
    def columns(self) -> range:
        return range(len(self._model.segments))

    def of_column(self, column: int) -> dict[int, SegmentValue]:
        return {index: value for value, index in self._index.items() if value.column == column}

    def names(self) -> SegmentNames:
        return {
            segment: {index: value.name for index, value in self.of_column(column).items()}
            for column, segment in enumerate(self._model.segments)
        }

    def values(self, column: int) -> list[str]:
        """But for NULL and the remainder."""
        return [one.value for one in self._index if one.column == column and one.value]

    def overflows(self, column: int) -> bool:
        return SegmentValue(column, None) in self._index

    def kept(self) -> Kept:
        return {column: self.values(column) if self.overflows(column) else None for column in self.columns}

    def pinned(self, column: int) -> list[str]:
        """The values that a floor names. They never merge into the remainder."""
        named = (floor.value for floor in self._model.floors if floor.segment == self._model.segments[column])
        return [value for value in named if value and value not in (NULL, OTHER)]

    def has_merged_a_pinned_value(self, column: int) -> bool:
        return self.overflows(column) and not set(self.pinned(column)) <= set(self.values(column))

    def reassign(self, column: int, preferred: Iterable[str | None]) -> None:
        """Gives the column's slices to its pinned values, and then to these in order."""
        self.release(self.of_column(column))
        self._admit(column, [SegmentValue(column, value or "") for value in (*self.pinned(column), *preferred)])

    def admit(self, groups: Groups, kept: Kept) -> None:
        """Gives the groups' new values slices of their own, while there is room and nothing has been merged."""
        for column, segment in groups.segments.items():
            self._admit(column, _as_values(column, segment.distinct, kept[column]))

    def find(self, groups: Groups, kept: Kept) -> list[Array]:
        """For each of the groups' segment columns, the slice of each group, or NO_SLICE."""
        found = []
        for column, segment in groups.segments.items():
            remainder = self._index.get(SegmentValue(column, None), NO_SLICE)
            values = _as_values(column, segment.distinct, kept[column])
            found.append(np.array([self._index.get(value, remainder) for value in values], np.int64)[segment.places])
        return found

    def release(self, indices: Iterable[int]) -> None:
        for index in indices:
            if value := self._values[index - self._first]:
                del self._index[value]
                self._values[index - self._first] = None

    def _admit(self, column: int, values: Iterable[SegmentValue]) -> None:
        pinned = set(self.pinned(column))
        room = 0 if self.overflows(column) else self._model.max_segment_values - len(set(self.values(column)) - pinned)
        for value in values:
            if value in self._index:
                continue
            if value.value and value.value not in pinned:
                room -= 1
                value = value if room >= 0 else SegmentValue(column, None)
            if value not in self._index:
                self._add(value)

    def _add(self, value: SegmentValue) -> None:
        if len(self._index) == len(self._values):
            self._values.append(None)
        place = self._values.index(None)
        self._values[place], self._index[value] = value, self._first + place


def _as_values(column: int, texts: Sequence[str | None], kept: Sequence[str | None] | None) -> list[SegmentValue]:
    remainder = None if kept is None else merged_mark(kept)
    return [SegmentValue(column, None if remainder and text == remainder else text or "") for text in texts]
