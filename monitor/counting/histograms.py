"""Asks the source for score histograms that are as fine as their use requires."""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np

from monitor.counting.ledger import ROWS_PER_STATEMENT, Ledger
from monitor.counting.overlap import overlapped
from monitor.counting.slots import Slots
from monitor.scoring.counts import Array
from monitor.scoring.curves import NEGATIVE, POSITIVE, UNLABELED, Histogram, first_edges, split
from monitor.source.groups import Groups
from monitor.source.reader import Kept, Reader
from monitor.source.rows import Scope
from monitor.source.schema import UNFLAGGED
from monitor.source.values import BLANK, FIRST_CLASS
from monitor.times import merge_spans

_EXACT_ROWS = 30_000
_ONE_PIECE_ROWS = 500_000
_SAMPLE_SPANS = 30
_NEW_EDGES = 6000
_ROUNDS = 6


def histograms(
    reader: Reader,
    ledger: Ledger,
    slots: Slots,
    scope: Scope,
    of_class: int,
    kept: Kept,
    coarse: Callable[[Histogram], Array],
) -> dict[int, Histogram]:
    """By slot: the whole model, and the values of the one segment column in `kept`, if there is one.

    A small window is grouped by exact score. A large one is binned at edges from a sample, and asked for again with
    the bins that `coarse` marks split, until it marks none.
    """
    total = ledger.rows(*scope.spans[0])
    edges = None
    if total > _EXACT_ROWS:
        sample = reader.scores(_sample(scope, _EXACT_ROWS / total), of_class, {}, None, limit=3 * _EXACT_ROWS)
        edges = first_edges(_gather([sample], of_class, slots, {})[0])
    # Without an index each piece would be a scan of its own. Pieces are read two at a time, so their number is even.
    large = total > _ONE_PIECE_ROWS and reader.can_seek(scope.by_label)
    pieces = _pieces(scope, 2 * math.ceil(total / ROWS_PER_STATEMENT / 2) if large else 1)
    for _ in range(_ROUNDS):
        fetch = partial(reader.scores, of_class=of_class, kept=kept, edges=edges)
        found = _gather(overlapped(fetch, pieces), of_class, slots, kept)
        marked = [(histogram, coarse(histogram)) for histogram in found.values()] if edges is not None else []
        if edges is None or not any(mask.any() for _, mask in marked):
            break
        low, high = (np.concatenate([getattr(one, end)[mask] for one, mask in marked]) for end in ("low", "high"))
        edges = split(edges, low, high, _NEW_EDGES)
    return found


def _sample(scope: Scope, share: float) -> Scope:
    start, end = scope.spans[0]
    length = max(round((end - start) * share / _SAMPLE_SPANS), 1)
    firsts = np.linspace(start, end - length, min(_SAMPLE_SPANS, max(round((end - start) * share), 1)))
    return replace(scope, spans=merge_spans([(int(first), int(first) + length) for first in firsts]))


def _pieces(scope: Scope, count: int) -> list[Scope]:
    cuts = np.unique(np.linspace(*scope.spans[0], count + 1).round().astype(int))
    return [replace(scope, spans=[span]) for span in pairwise(cuts.tolist())]


def _gather(parts: Iterable[Groups], of_class: int, slots: Slots, kept: Kept) -> dict[int, Histogram]:
    found: dict[int, Histogram] = {}
    for groups in parts:
        valid = (groups.decision >= FIRST_CLASS) & ((groups.truth >= FIRST_CLASS) | (groups.truth == BLANK))
        outcome = np.select(
            [groups.truth == BLANK, groups.truth == FIRST_CLASS + of_class], [UNLABELED, POSITIVE], NEGATIVE
        )
        cells = groups.planes[..., None] * np.eye(3)[outcome][:, None]
        ungrouped = Histogram(
            groups.extra["bin"], groups.extra["low"], groups.extra["high"], cells, groups.decision == UNFLAGGED
        )
        members = {0: valid} | {
            int(index): valid & (slot == index) for slot in slots.of_groups(groups, kept) for index in np.unique(slot)
        }
        for index, mask in members.items():
            own = Histogram(*(array[mask] for array in ungrouped))
            found[index] = Histogram.merge([own, found[index]] if index in found else [own])
    return found
