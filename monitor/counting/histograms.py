"""Asks the source for score histograms that are as fine as their use requires."""

from collections.abc import Callable

import numpy as np

from monitor.counting.ledger import Ledger
from monitor.counting.slots import Slots
from monitor.scoring.counts import Array
from monitor.scoring.curves import NEGATIVE, POSITIVE, UNLABELED, Histogram, first_edges, split
from monitor.source.groups import Groups
from monitor.source.reader import Kept, Reader
from monitor.source.rows import Scope
from monitor.source.schema import UNFLAGGED
from monitor.source.values import BLANK, FIRST_CLASS
from monitor.times import Span, merge_spans

_EXACT_ROWS = 30_000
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
        sample = Scope(_spread(scope.spans[0], _EXACT_ROWS / total), scope.now, scope.by_label)
        edges = first_edges(
            _gather(reader.scores(sample, of_class, {}, None, limit=3 * _EXACT_ROWS), of_class, None)[0]
        )
    for _ in range(_ROUNDS):
        groups = reader.scores(scope, of_class, kept, edges)
        found = _gather(groups, of_class, slots.of_groups(groups, kept)[0] if kept else None)
        marked = [(histogram, coarse(histogram)) for histogram in found.values()] if edges is not None else []
        if edges is None or not any(mask.any() for _, mask in marked):
            break
        low, high = (np.concatenate([getattr(one, end)[mask] for one, mask in marked]) for end in ("low", "high"))
        edges = split(edges, low, high, _NEW_EDGES)
    return found


def _spread(span: Span, share: float) -> list[Span]:
    start, end = span
    length = max(round((end - start) * share / _SAMPLE_SPANS), 1)
    firsts = np.linspace(start, end - length, min(_SAMPLE_SPANS, max(round((end - start) * share), 1)))
    return merge_spans([(int(first), int(first) + length) for first in firsts])


def _gather(groups: Groups, of_class: int, slot: Array | None) -> dict[int, Histogram]:
    valid = (groups.decision >= FIRST_CLASS) & ((groups.truth >= FIRST_CLASS) | (groups.truth == BLANK))
    outcome = np.select(
        [groups.truth == BLANK, groups.truth == FIRST_CLASS + of_class], [UNLABELED, POSITIVE], NEGATIVE
    )
    arrays = (
        groups.extra["bin"],
        groups.extra["low"],
        groups.extra["high"],
        outcome,
        groups.planes,
        groups.decision == UNFLAGGED,
    )
    members = {0: valid} | (
        {int(index): valid & (slot == index) for index in np.unique(slot)} if slot is not None else {}
    )
    return {index: Histogram.gather(*(array[mask] for array in arrays)) for index, mask in members.items()}
