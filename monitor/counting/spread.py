"""From the groups that the source gives to places in a confusion. Each counts in the whole model and in its slices."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from monitor.config.model import Model
from monitor.counting.slices import SliceIndex
from monitor.scoring.arrays import Array
from monitor.scoring.buckets import entries_of
from monitor.scoring.counts import WHOLE_MODEL, rule_slices
from monitor.source.groups import Groups, Kept, cells
from monitor.source.schema import FLAGGED, UNFLAGGED

_VALUES_AT_ONCE = 1_000_000


class Spread(NamedTuple):
    """Both are [plane, slice of the group, group]."""

    flat: Array
    value: Array


def spread(model: Model, slices: SliceIndex, groups: Groups, kept: Kept) -> Spread:
    """The groups' values must have been admitted."""
    layout, cell = model.layout, cells(model.layout, groups.decision, groups.truth)
    places: list[tuple[Array | int, Array]] = [(WHOLE_MODEL, cell)]
    for index, hits in zip(rule_slices(len(model.rules)), groups.rules.T, strict=True):
        places.append((index, cells(layout, np.where(hits, FLAGGED, UNFLAGGED), groups.truth)))
    places += [(indices, cell) for indices in slices.find(groups, kept)]
    flat = np.array(
        [[layout.flat(slice_index=index, plane=plane, cell=cell) for index, cell in places] for plane in layout.planes]
    )
    value = np.array([[groups.sums[plane]] for plane in layout.planes])
    return Spread(flat, np.broadcast_to(value, flat.shape))


def in_pieces(model: Model, groups: Groups) -> Iterator[Groups]:
    """Few enough at a time that `spread` stays small, however many rules and segments there are."""
    values_per_group = (1 + len(model.rules) + len(groups.segments)) * len(model.layout.planes)
    size = max(_VALUES_AT_ONCE // values_per_group, 1)
    return (groups.take(slice(first, first + size)) for first in range(0, max(len(groups), 1), size))


def bucket_entries(model: Model, slices: SliceIndex, groups: Groups, kept: Kept) -> Array:
    parts = []
    for piece in in_pieces(model, groups):
        flat, value = spread(model, slices, piece, kept)
        minute = np.broadcast_to(piece.keys["minute"], flat.shape)
        parts.append(entries_of(minute.ravel(), flat.ravel(), value.ravel()))
    if len(parts) == 1:
        return parts[0]
    joined = np.concatenate(parts)
    return entries_of(joined["minute"], joined["flat"], joined["value"])
