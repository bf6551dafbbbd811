"""Which slot of a confusion holds which segment value."""

import hashlib
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from monitor.config.model import Model
from monitor.scoring.counts import Array
from monitor.scoring.tally import entries_of
from monitor.source.groups import Groups, cells, merged_mark
from monitor.source.reader import Kept
from monitor.source.schema import UNFLAGGED

NULL, OTHER = "(null)", "(other)"
_LONGEST_NAME = 200
_VALUES_AT_ONCE = 1_000_000


class Slot(NamedTuple):
    column: int
    value: str | None
    """Empty for NULL. None for the remainder, which holds the values that got no slot."""

    @property
    def name(self) -> str:
        if not self.value:
            return OTHER if self.value is None else NULL
        if len(self.value) > _LONGEST_NAME:
            return f"{self.value[:_LONGEST_NAME]}…{hashlib.sha256(self.value.encode()).hexdigest()[:8]}"
        return f'"{self.value}"' if self.value.strip('"') in (NULL, OTHER) else self.value


class Slots:
    """Slot 0 is the whole model and the rules come next. Segment values follow, in the order that they got a slot."""

    def __init__(self, model: Model, saved: Iterable[tuple[int, str | None] | None] = ()) -> None:
        self._model = model
        self.first = 1 + len(model.rules)
        self.segments = [Slot(*slot) if slot else None for slot in saved]
        self._index = {slot: self.first + index for index, slot in enumerate(self.segments) if slot}

    def __len__(self) -> int:
        return self.first + len(self.segments)

    def __contains__(self, slot: Slot) -> bool:
        return slot in self._index

    def of_column(self, column: int) -> dict[int, Slot]:
        return {index: slot for slot, index in self._index.items() if slot.column == column}

    def names(self) -> dict[str, dict[int, str]]:
        """For each segment column, the name of the value in each slot."""
        return {
            segment: {index: slot.name for index, slot in self.of_column(column).items()}
            for column, segment in enumerate(self._model.segments)
        }

    def values(self, column: int) -> list[str]:
        return [slot.value for slot in self._index if slot.column == column and slot.value]

    def overflows(self, column: int) -> bool:
        return Slot(column, None) in self._index

    def kept(self) -> Kept:
        columns = range(len(self._model.segments))
        return {column: self.values(column) if self.overflows(column) else None for column in columns}

    def pinned(self, column: int) -> list[str]:
        """The values that a floor names. They never merge into the remainder."""
        named = (floor.value for floor in self._model.floors if floor.segment == self._model.segments[column])
        return [value for value in named if value and value not in (NULL, OTHER)]

    def admit(self, column: int, values: Iterable[str | None], mark: str | None = None) -> Array:
        """The slot of each value. New ones get their own while there is room and nothing has been merged."""
        pinned, found = self.pinned(column), []
        room = 0 if self.overflows(column) else self._model.max_segment_values - len({*self.values(column)} - {*pinned})
        for value in values:
            slot = Slot(column, None if value == mark and mark else value or "")
            if slot.value and slot not in self._index and slot.value not in pinned:
                room -= 1
                slot = slot if room >= 0 else Slot(column, None)
            found.append(self._index.get(slot) or self._add(slot))
        return np.array(found, np.int64)

    def release(self, indices: Iterable[int]) -> None:
        for index in indices:
            if slot := self.segments[index - self.first]:
                del self._index[slot]
                self.segments[index - self.first] = None

    def _add(self, slot: Slot) -> int:
        if None not in self.segments:
            self.segments.append(None)
        position = self.segments.index(None)
        self.segments[position], self._index[slot] = slot, self.first + position
        return self.first + position

    def of_groups(self, groups: Groups, kept: Kept) -> list[Array]:
        """For each segment column in `kept`, the slot of every group."""
        found = []
        for (column, apart), (values, index) in zip(kept.items(), groups.segments, strict=True):
            found.append(self.admit(column, values, None if apart is None else merged_mark(apart))[index])
        return found

    def spread(self, groups: Groups, kept: Kept, truth: Array) -> tuple[Array, Array]:
        """The flat cells that each group adds to, and what it adds, both as [slot of the group, group, plane]."""
        model, layout = self._model, self._model.rubric.layout
        cell = cells(model, groups.decision, truth)
        by_rule = [
            cells(model, UNFLAGGED + hit, truth) + (1 + rule) * layout.size for rule, hit in enumerate(groups.rules.T)
        ]
        by_segment = [cell + slot * layout.size for slot in self.of_groups(groups, kept)]
        flat = np.stack([cell, *by_rule, *by_segment])[..., None] + np.arange(layout.planes) * layout.width
        return flat, np.broadcast_to(groups.planes, flat.shape)

    def pieces(self, groups: Groups) -> Iterator[Groups]:
        """Few enough groups at a time that `spread` stays small, however many rules and segments there are."""
        size = max(_VALUES_AT_ONCE // ((self.first + len(groups.segments)) * self._model.rubric.layout.planes), 1)
        return (groups.take(slice(first, first + size)) for first in range(0, max(len(groups), 1), size))

    def entries(self, groups: Groups, kept: Kept) -> Array:
        parts = []
        for piece in self.pieces(groups):
            flat, value = self.spread(piece, kept, piece.truth)
            minute = np.broadcast_to(piece.extra["minute"][:, None], flat.shape)
            parts.append(entries_of(minute.ravel(), flat.ravel(), value.ravel()))
        if len(parts) == 1:
            return parts[0]
        joined = np.concatenate(parts)
        return entries_of(joined["minute"], joined["cell"], joined["value"])
