"""Asks the source for score histograms that are as fine as their use requires."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from monitor.counting.overlap import overlapped, pieces, statements_for
from monitor.counting.piecemeal import Clock, Piecemeal, finished
from monitor.counting.slices import NO_SLICE, SliceIndex
from monitor.scoring.arrays import Array
from monitor.scoring.counts import WHOLE_MODEL, Plane
from monitor.scoring.curves import Histogram, Truth, first_edges, split
from monitor.source.groups import Groups, Kept, as_sample
from monitor.source.predictions import Scope
from monitor.source.reader import Reader
from monitor.source.schema import UNFLAGGED
from monitor.source.values import BLANK, FIRST_CLASS
from monitor.times import merge_spans

_EXACT_ROWS = 30_000
_SAMPLE_SPANS = 30
_NEW_EDGES = 6000
_ROUNDS = 6
ROWS_PER_SMALL_PIECE = 250_000

type CoarseBins = Callable[[Histogram], Array]
"""Marks the bins that are too wide for a purpose."""

type BySlice = dict[int, Histogram]


def pauses_in_a_pass(rows: float) -> int:
    """Of a read with a clock: one before the pass, and one after each piece."""
    return 1 + statements_for(rows, can_seek=True, most=ROWS_PER_SMALL_PIECE)


@dataclass(frozen=True, kw_only=True)
class HistogramReader:
    """For one class in one window. A small window is grouped by exact score.

    A large one is binned at edges from a sample, and read again with the coarse bins split, until there are none.
    """

    reader: Reader
    slices: SliceIndex
    scope: Scope
    rows: float
    """About how many the window has."""
    of_class: int
    weights: Array | None
    """The window's `sampling_weights`."""
    needs_unlabeled: bool = True
    clock: Clock | None = None
    """With one, the read comes in small pieces, each with the labels as they are at its time."""

    def by_slice(self, kept: Kept, coarse: CoarseBins) -> BySlice:
        """The whole model's, and those of the values of the segment columns in `kept`."""
        return finished(self.by_slice_piecemeal(kept, coarse))

    def by_slice_piecemeal(self, kept: Kept, coarse: CoarseBins) -> Piecemeal[BySlice]:
        return self._refined(partial(self._read, self.scope, kept), coarse)

    def with_traffic(self, coarse: CoarseBins) -> Histogram:
        """The whole model's. For a window by label time, it also has the rows that were predicted in it."""

        def read(edges: Array | None) -> Piecemeal[BySlice]:
            histogram = (yield from self._read(self.scope, {}, edges))[WHOLE_MODEL]
            if self.scope.by_label:
                predicted = yield from self._read(replace(self.scope, by_label=False), {}, edges)
                histogram = histogram.with_traffic(predicted[WHOLE_MODEL])
            return {WHOLE_MODEL: histogram}

        return finished(self._refined(read, coarse))[WHOLE_MODEL]

    def _refined(self, read: Callable[[Array | None], Piecemeal[BySlice]], coarse: CoarseBins) -> Piecemeal[BySlice]:
        if self.rows <= _EXACT_ROWS:
            return (yield from read(None))
        edges = self._first_edges()
        for _ in range(_ROUNDS):
            yield
            found = yield from read(edges)
            too_wide = [histogram[coarse(histogram)] for histogram in found.values()]
            if not any(map(len, too_wide)):
                break
            low = np.concatenate([bins.low for bins in too_wide])
            high = np.concatenate([bins.high for bins in too_wide])
            edges = split(edges, low, high, new_edges=_NEW_EDGES)
        return found

    def _first_edges(self) -> Array:
        ((start, end),) = self.scope.spans
        minutes = (end - start) * _EXACT_ROWS / self.rows
        length = max(round(minutes / _SAMPLE_SPANS), 1)
        firsts = np.linspace(start, end - length, np.clip(round(minutes), 1, _SAMPLE_SPANS)).astype(int).tolist()
        scope = replace(self.scope, spans=merge_spans([(first, first + length) for first in firsts]))
        sample = self.reader.scores(scope, of_class=self.of_class, kept={}, edges=None, limit=3 * _EXACT_ROWS)
        return first_edges(self._added({}, sample, kept={})[WHOLE_MODEL])

    def _read(self, scope: Scope, kept: Kept, edges: Array | None) -> Piecemeal[BySlice]:
        reader = self.reader
        ask = partial(
            reader.scores, of_class=self.of_class, kept=kept, edges=edges, needs_unlabeled=self.needs_unlabeled
        )
        if clock := self.clock:
            small = pieces(reader, scope, rows=self.rows, most=ROWS_PER_SMALL_PIECE)
            answers: Iterator[Groups] = (ask(replace(piece, now=clock())) for piece in small)
        else:
            answers = overlapped(ask, pieces(reader, scope, rows=self.rows))
        found: BySlice = {}
        for groups in answers:
            found = self._added(found, groups, kept=kept)
            yield
        return found

    def _added(self, found: BySlice, groups: Groups, *, kept: Kept) -> BySlice:
        is_valid = (groups.decision >= FIRST_CLASS) & ((groups.truth >= FIRST_CLASS) | (groups.truth == BLANK))
        members = {WHOLE_MODEL: is_valid}
        for indices in self.slices.find(groups, kept):
            members |= {index: is_valid & (indices == index) for index in np.unique(indices).tolist()}
        members.pop(NO_SLICE, None)  # A value that has come since the rows were counted.
        unmerged = self._bin_for_each(groups)
        return found | {
            index: Histogram.merge([unmerged[is_member], *([found[index]] if index in found else [])])
            for index, is_member in members.items()
        }

    def _bin_for_each(self, groups: Groups) -> Histogram:
        groups = as_sample(groups, self.weights)
        layout = replace(self.reader.model.layout, weighted=Plane.WEIGHTS in groups.sums)
        is_positive = groups.truth == FIRST_CLASS + self.of_class
        truth = np.select([groups.truth == BLANK, is_positive], [Truth.UNLABELED, Truth.POSITIVE], Truth.NEGATIVE)
        cells = np.zeros((len(groups), len(layout.planes), len(Truth)))
        for plane in layout.planes:
            cells[np.arange(len(groups)), layout.position(plane), truth] = groups.sums[plane]
        return Histogram(
            layout=layout,
            key=groups.keys["bin"],
            low=groups.keys["low"],
            high=groups.keys["high"],
            cells=cells,
            unflagged=groups.decision == UNFLAGGED,
        )
