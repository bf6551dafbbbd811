"""Score histograms, and the curves and areas that follow from them."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from monitor.scoring.counts import FLAGGED_UNLABELED, FN, FP, TN, TP, UNFLAGGED_UNLABELED, Array, ratio, rows, weights

NEGATIVE, POSITIVE, UNLABELED = range(3)
TOLERANCE = 0.002


class Histogram(NamedTuple):
    """The bins that hold rows, highest scores first. Where `low` equals `high`, a bin is one tied score."""

    bins: Array
    low: Array
    high: Array
    cells: Array
    """[bin, plane, (negative, positive, unlabeled)]"""
    unflagged: Array
    """Whether the deployed model left any of the bin's rows unflagged."""

    @classmethod
    def merge(cls, parts: Sequence[Self]) -> Self:
        """The parts' bins may repeat, and come in any order."""
        arrays = [np.concatenate(same) for same in zip(*parts, strict=True)]
        order = np.argsort(-arrays[0], kind="stable")
        (starts,) = np.diff(arrays[0][order], prepend=np.inf).nonzero()
        ways = (np.maximum, np.minimum, np.maximum, np.add, np.logical_or)
        return cls(*(way.reduceat(array[order], starts) for way, array in zip(ways, arrays, strict=True)))

    def counts(self) -> Array:
        """[bin + 1, plane, 7]: the counts when no bin is flagged, the first, the first two, and so on."""
        none = np.zeros((1, *self.cells.shape[1:]))
        counts = np.zeros((len(self.cells) + 1, self.cells.shape[1], 7))
        counts[..., [FP, TP, FLAGGED_UNLABELED]] = np.concatenate([none, self.cells.cumsum(0)])
        counts[..., [TN, FN, UNFLAGGED_UNLABELED]] = np.concatenate([self.cells[::-1].cumsum(0)[::-1], none])
        return counts

    def areas(self) -> tuple[float, float]:
        """Average precision and ROC AUC as scikit-learn defines them, or NaN."""
        positive, negative = weights(self.cells)[:, POSITIVE], weights(self.cells)[:, NEGATIVE]
        worst, best = self._precision_range()
        above = positive.cumsum() - positive / 2
        return (
            float(ratio((positive * (worst + best) / 2).sum(), positive.sum())),
            float(ratio((negative * above).sum(), positive.sum() * negative.sum())),
        )

    def coarse_bins(self) -> Array:
        """The bins to split so that no order of the rows inside bins could move an area by more than the tolerance."""
        positive, negative = weights(self.cells)[:, POSITIVE], weights(self.cells)[:, NEGATIVE]
        worst, best = self._precision_range()
        doubts = (
            ratio(positive * (best - worst) / 2, positive.sum(), 0),
            ratio(positive * negative * (self.low < self.high) / 2, positive.sum() * negative.sum(), 0),
        )
        coarse = np.zeros(len(positive), bool)
        for doubt in doubts:
            if doubt.sum() > TOLERANCE:
                order = doubt.argsort()
                coarse[order[doubt[order].cumsum() > TOLERANCE / 2]] = True
        return coarse

    def _precision_range(self) -> tuple[Array, Array]:
        """For each bin, bounds on the mean precision at its positives."""
        positive, negative = weights(self.cells)[:, POSITIVE], weights(self.cells)[:, NEGATIVE]
        tp, fp = positive.cumsum(), negative.cumsum()
        at_end = ratio(tp, tp + fp, 0)
        # At worst the negatives come first and the positives one by one. At best the positives tie, ahead of them.
        before = tp - positive
        one_by_one = 1 - ratio(fp * np.log1p(ratio(positive, before + fp, 0)), positive, 0)
        worst = np.where(rows(self.cells)[:, POSITIVE] > 1, np.minimum(one_by_one, at_end), at_end)
        best = ratio(tp, tp + fp - negative, 0)
        tied = self.low == self.high
        return np.where(tied, at_end, worst), np.where(tied, at_end, best)

    def outline(self, points: int) -> Array:
        """The indices of about this many bins that trace the curves: spread by recall, and by rank from the top."""
        picks = [np.array([0, len(self.low) - 1])]
        found, flagged = weights(self.cells)[:, POSITIVE].cumsum(), rows(self.cells).sum(-1).cumsum()
        picks.append(found.searchsorted(np.linspace(0, found[-1], points // 2)))
        picks.append(flagged.searchsorted(np.geomspace(1, flagged[-1], points // 2)))
        return np.unique(np.concatenate(picks).clip(0, len(self.low) - 1))


def first_edges(sample: Histogram) -> Array:
    """Bin edges that follow a sample: finest among the top ranks, where precision moves most, and among positives."""
    if not len(sample.low):
        return np.zeros(1)
    scores = sample.low
    top = scores[:100]
    between = np.interp(np.arange(0, len(top) - 1, 0.25), np.arange(len(top)), top)
    return np.unique(np.concatenate([scores[sample.outline(1200)], scores[:: len(scores) // 400 + 1], between]))


def split(edges: Array, low: Array, high: Array, limit: int) -> Array:
    """The edges, with these bins cut into pieces. A bin's highest score gets an edge, so ties come apart at once."""
    pieces = int(np.clip(limit // max(len(low), 1), 2, 32))
    shares = np.linspace(0, 1, pieces + 1)[:, None]
    # Even steps, and even steps in the floats' bit patterns, which suits scores spread over many orders of magnitude.
    even = low * (1 - shares) + high * shares
    bits = [np.abs(bound).view(np.int64).astype(float) * np.sign(bound) for bound in (low, high)]
    patterns = (bits[0] * (1 - shares) + bits[1] * shares)[:, bits[1] - bits[0] > 2.0**53]
    spread = np.abs(patterns).astype(np.int64).view(float) * np.sign(patterns)
    return np.unique(np.concatenate([edges, even.ravel(), spread[np.abs(spread) > 1e-300], np.nextafter(low, np.inf)]))
