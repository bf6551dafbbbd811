"""Which segment values keep their slices, as rows come and go."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np

from monitor.counting.slices import SliceIndex
from monitor.scoring.arrays import Array
from monitor.source.predictions import Scope
from monitor.source.reader import Reader

_LONGEST_RELOAD = timedelta(hours=6)
_SPARE_VALUES = 9  # NULL and the empty text take no room, and one value too many must show as the remainder.


def note_emptied(emptied: Mapping[int, datetime], *, before: Array, after: Array, now: datetime) -> dict[int, datetime]:
    """When each slice lost its last row other than by age, while that may be a reload of the table.

    `before` and `after` mark the slices that have rows.
    """
    lost = dict.fromkeys(np.flatnonzero(before).tolist(), now) | dict(emptied)
    return {index: at for index, at in lost.items() if not after[index] and now - at < _LONGEST_RELOAD}


class Released(NamedTuple):
    any_slice: bool
    columns_with_room: list[int]
    """Those that merge values into a remainder, and could now keep more apart."""


def release_unused(slices: SliceIndex, *, in_use: Array) -> Released:
    any_slice, with_room = False, []
    for column in slices.columns:
        pinned = slices.pinned(column)
        unused = {
            index: one.value
            for index, one in slices.of_column(column).items()
            if not in_use[index] and one.value not in pinned
        }
        slices.release(unused)
        any_slice |= bool(unused)
        if slices.overflows(column) and any(unused.values()):
            with_room.append(column)
    return Released(any_slice, with_room)


def assign_to_largest(
    reader: Reader, slices: SliceIndex, scope: Scope, column: int, *, keep: Sequence[str] = ()
) -> None:
    """Gives the column's slices to the values in `keep`, and then to those with the most rows in the scope."""
    limit = reader.model.max_segment_values + len(keep) + len(slices.pinned(column)) + _SPARE_VALUES
    slices.reassign(column, [*keep, *reader.largest_values(scope, column, limit=limit)])
