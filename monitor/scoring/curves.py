"""Score histograms, and the curves and areas that follow from them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum, auto
from typing import Self

import numpy as np

from monitor.scoring.arrays import Array, ratio
from monitor.scoring.counts import Counts, Layout, Outcome, Plane
from monitor.scoring.formulas import Sample

TOLERANCE = 0.002

_TRACED_POINTS = 1200
_EVEN_POINTS, _FEWEST_EVEN_POINTS = 400, 40
_TOP_RANKS = 100


class Truth(IntEnum):
    NEGATIVE = 0
    POSITIVE = auto()
    UNLABELED = auto()


# In the order of Truth.
_IF_FLAGGED = [Outcome.FP, Outcome.TP, Outcome.FLAGGED_UNLABELED]
_IF_UNFLAGGED = [Outcome.TN, Outcome.FN, Outcome.UNFLAGGED_UNLABELED]


@dataclass(frozen=True, kw_only=True)
class Histogram:
    """The bins that hold rows, highest scores first. Where `low` equals `high`, a bin is one tied score."""

    layout: Layout
    key: Array
    """Rises with the score. Parts that were read with the same edges have the same keys."""
    low: Array
    high: Array
    cells: Array
    """[bin, plane, truth]"""
    unflagged: Array
    """Whether the deployed model left any of the bin's rows unflagged."""
    traffic: Array | None = None
    """As `cells`, of the rows that were predicted in a window that goes by label time."""

    def __len__(self) -> int:
        return len(self.key)

    def __getitem__(self, which: Array) -> Self:
        return replace(
            self,
            key=self.key[which],
            low=self.low[which],
            high=self.high[which],
            cells=self.cells[which],
            unflagged=self.unflagged[which],
            traffic=None if self.traffic is None else self.traffic[which],
        )

    @classmethod
    def merge(cls, parts: Sequence[Self]) -> Self:
        """The parts' bins may repeat, and come in any order."""
        keys = np.concatenate([part.key for part in parts])
        order = np.argsort(-keys, kind="stable")
        (starts,) = np.diff(keys[order], prepend=np.inf).nonzero()

        def combined(way: np.ufunc, arrays: list[Array]) -> Array:
            return np.asarray(way.reduceat(np.concatenate(arrays)[order], starts))

        traffic = [part.traffic for part in parts if part.traffic is not None]
        return cls(
            layout=parts[0].layout,
            key=keys[order][starts],
            low=combined(np.minimum, [part.low for part in parts]),
            high=combined(np.maximum, [part.high for part in parts]),
            cells=combined(np.add, [part.cells for part in parts]),
            unflagged=combined(np.logical_or, [part.unflagged for part in parts]),
            traffic=combined(np.add, traffic) if traffic else None,
        )

    def with_traffic(self, predicted: Self) -> Self:
        labeled = replace(self, traffic=np.zeros_like(self.cells))
        return self.merge([labeled, replace(predicted, cells=np.zeros_like(predicted.cells), traffic=predicted.cells)])

    def sweep(self, *, days: float) -> Sample:
        """Along its first axis: with no bin flagged, with the first, with the first two, and so on."""
        counts = self._sweep(self.cells)
        return Sample(counts, counts if self.traffic is None else self._sweep(self.traffic), days)

    def _sweep(self, cells: Array) -> Counts:
        nothing = np.zeros((1, *cells.shape[1:]))
        counts = np.zeros((len(cells) + 1, len(self.layout.planes), len(Outcome)))
        counts[..., _IF_FLAGGED] = np.concatenate([nothing, cells.cumsum(0)])
        counts[..., _IF_UNFLAGGED] = np.concatenate([cells[::-1].cumsum(0)[::-1], nothing])
        return Counts(self.layout, counts)

    def _plane(self, plane: Plane) -> Array:
        return self.cells[:, self.layout.position(plane)]

    @property
    def positive_rows(self) -> Array:
        return self._plane(Plane.ROWS)[:, Truth.POSITIVE]

    @property
    def _positive(self) -> Array:
        return self._plane(Plane.WEIGHTS)[:, Truth.POSITIVE]

    @property
    def _negative(self) -> Array:
        return self._plane(Plane.WEIGHTS)[:, Truth.NEGATIVE]

    def average_precision(self) -> float:
        """As scikit-learn defines it, or NaN."""
        worst, best = self._precision_range()
        return float(ratio((self._positive * (worst + best) / 2).sum(), self._positive.sum()))

    def roc_auc(self) -> float:
        positive, negative = self._positive, self._negative
        positives_above = positive.cumsum() - positive / 2
        return float(ratio((negative * positives_above).sum(), positive.sum() * negative.sum()))

    def coarse_bins(self) -> Array:
        """The bins to split so that no order of the rows inside bins could move an area by more than the tolerance."""
        positive, negative = self._positive, self._negative
        worst, best = self._precision_range()
        in_average_precision = ratio(positive * (best - worst) / 2, positive.sum(), otherwise=0)
        unordered_pairs = positive * negative * (self.low < self.high)
        in_roc_auc = ratio(unordered_pairs / 2, positive.sum() * negative.sum(), otherwise=0)
        coarse = np.zeros(len(self), bool)
        for doubt in (in_average_precision, in_roc_auc):
            if doubt.sum() > TOLERANCE:
                order = doubt.argsort()
                coarse[order[doubt[order].cumsum() > TOLERANCE / 2]] = True
        return coarse

    def _precision_range(self) -> tuple[Array, Array]:
        """For each bin, bounds on the mean precision at its positives."""
        positive, negative = self._positive, self._negative
        tp, fp = positive.cumsum(), negative.cumsum()
        at_end = ratio(tp, tp + fp, otherwise=0)
        # At worst the negatives come first and the positives one by one. At best the positives tie, ahead of them.
        growth = ratio(positive, tp - positive + fp, otherwise=0)
        one_by_one = 1 - ratio(fp * np.log1p(growth), positive, otherwise=0)
        has_several = self.positive_rows > 1
        worst = np.where(has_several, np.minimum(one_by_one, at_end), at_end)
        best = ratio(tp, tp + fp - negative, otherwise=0)
        tied = self.low == self.high
        return np.where(tied, at_end, worst), np.where(tied, at_end, best)

    def outline(self, points: int) -> Array:
        """The indices of about this many bins that trace the curves: spread by recall, and by rank from the top."""
        found, flagged = self._positive.cumsum(), self._plane(Plane.ROWS).sum(-1).cumsum()
        ends = [0, len(self) - 1]
        by_recall = found.searchsorted(np.linspace(0, found[-1], points // 2))
        by_rank = flagged.searchsorted(np.geomspace(1, max(flagged[-1], 1), points // 2))
        return np.unique(np.concatenate([ends, by_recall, by_rank]).clip(0, len(self) - 1))


def first_edges(sample: Histogram) -> Array:
    """Bin edges that follow a sample: finest among the top ranks, where precision moves most, and among positives."""
    if not len(sample):
        return np.zeros(1)
    scores = sample.low
    top = scores[:_TOP_RANKS]
    between_the_top = np.interp(np.arange(0, len(top) - 1, 0.25), np.arange(len(top)), top)
    # Most rows are far below any positive, and cost the source least in a few wide bins.
    even_points = max(_EVEN_POINTS - int(sample.positive_rows.sum()) // 2, _FEWEST_EVEN_POINTS)
    evenly = scores[:: len(scores) // even_points + 1]
    return np.unique(np.concatenate([scores[sample.outline(_TRACED_POINTS)], evenly, between_the_top]))


def split(edges: Array, low: Array, high: Array, *, new_edges: int) -> Array:
    """The edges, with these bins cut into pieces. A bin's highest score gets an edge, so ties come apart at once."""
    pieces = int(np.clip(new_edges // max(len(low), 1), 2, 32))
    shares = np.linspace(0, 1, pieces + 1)[:, None]
    even = low * (1 - shares) + high * shares
    # Even steps in the floats' bit patterns suit scores that are spread over many orders of magnitude.
    low_bits, high_bits = (np.abs(bound).view(np.int64).astype(float) * np.sign(bound) for bound in (low, high))
    is_wide = high_bits - low_bits > 2.0**53
    patterns = (low_bits * (1 - shares) + high_bits * shares)[:, is_wide]
    spread = np.abs(patterns).astype(np.int64).view(float) * np.sign(patterns)
    return np.unique(np.concatenate([edges, even.ravel(), spread[np.abs(spread) > 1e-300], np.nextafter(low, np.inf)]))
