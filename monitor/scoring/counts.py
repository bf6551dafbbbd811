"""How confusion counts are laid out in arrays.

A *confusion* has the shape [..., plane, cell]. Its cells are decision by label (with "unlabeled" as one more label),
then one for each reason that a row is invalid. *Counts* have the shape [..., plane, 7] and see one class against the
rest. The first plane counts rows. Under weights, two more hold the sums of weights and of squared weights.
Leading axes are free, so the same code scores one window, every segment, or every minute of a backtest.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

TP, FP, FN, TN, FLAGGED_UNLABELED, UNFLAGGED_UNLABELED, INVALID = range(7)
INVALID_REASONS = ("decision", "threshold", "label", "weight")


@dataclass(frozen=True)
class Layout:
    classes: int = 2
    weighted: bool = False
    multiclass: bool = False

    @property
    def planes(self) -> int:
        return 3 if self.weighted else 1

    @property
    def first_invalid(self) -> int:
        return self.classes * (self.classes + 1)

    @property
    def width(self) -> int:
        return self.first_invalid + len(INVALID_REASONS)

    @property
    def size(self) -> int:
        return self.planes * self.width

    def matrix(self, confusion: Array) -> Array:
        """[..., plane, decision, label]"""
        return confusion[..., : self.first_invalid].reshape(*confusion.shape[:-1], self.classes, self.classes + 1)

    def counts(self, confusion: Array, of_class: int | None = None) -> Array:
        """One class against the rest. For a multi-class model as a whole, right answers are TP and wrong ones FP."""
        if of_class is not None:
            return self.per_class(confusion)[of_class, ...].copy()  # A view would keep all the classes in memory.
        return product(confusion, self._whole)

    def per_class(self, confusion: Array) -> Array:
        """Counts with the class as a new first axis."""
        matrix = self.matrix(confusion)
        labeled, unlabeled = matrix[..., :-1], matrix[..., -1]
        tp = np.diagonal(labeled, axis1=-2, axis2=-1)
        wrong = labeled * (1 - np.eye(self.classes))
        fp, fn = wrong.sum(-1), wrong.sum(-2)
        total = labeled.sum((-2, -1))[..., None]
        tn = total - tp - fp - fn
        tn[tn < total * 1e-13] = 0  # What subtracting sums of weights leaves of a zero.
        invalid = np.broadcast_to(confusion[..., self.first_invalid :].sum(-1, keepdims=True), tp.shape)
        cells = [tp, fp, fn, tn, unlabeled, unlabeled.sum(-1, keepdims=True) - unlabeled, invalid]
        return np.moveaxis(np.stack(cells, axis=-1), -2, 0)

    def count_blocks(
        self, block: Array, cell: Array, value: Array, *, blocks: int, slots: Array, of_class: int | None
    ) -> Array:
        """[block, slot, count]: adds up the rows of some sorted slots, from amounts in flat cells of a confusion.

        It never makes the confusions themselves, which with many classes or slots are thousands of times larger.
        """
        slot, within = np.divmod(cell.astype(np.int64), self.size)
        place = slots.searchsorted(slot).clip(max=len(slots) - 1)
        wanted = (slots[place] == slot) & (within < self.width)
        flat = (block[wanted] * len(slots) + place[wanted]) * 7 + self._count_of_cell(of_class)[within[wanted]]
        return np.bincount(flat, value[wanted], blocks * len(slots) * 7).reshape(blocks, len(slots), 7)

    def _count_of_cell(self, of_class: int | None) -> Array:
        """For each cell of a confusion, the count that it adds to."""
        if self.multiclass and of_class is None:
            cells = np.full((self.classes, self.classes + 1), FP)
            np.fill_diagonal(cells, TP)
            cells[:, -1] = FLAGGED_UNLABELED
        else:
            positive = 1 if of_class is None else of_class
            cells = np.full((self.classes, self.classes + 1), TN)
            cells[:, positive], cells[:, -1] = FN, UNFLAGGED_UNLABELED
            cells[positive] = FP
            cells[positive, positive], cells[positive, -1] = TP, FLAGGED_UNLABELED
        return np.append(cells, [INVALID] * len(INVALID_REASONS))

    @cached_property
    def _whole(self) -> Array:
        return np.eye(7)[self._count_of_cell(None)]


def rows(counts: Array) -> Array:
    return counts[..., 0, :]


def weights(counts: Array) -> Array:
    return counts[..., min(1, counts.shape[-2] - 1), :]


def squares(counts: Array) -> Array:
    return counts[..., -1, :]


def sides(cells: Array) -> tuple[Array, Array]:
    """What is labeled and what is not, each as [..., (flagged, unflagged)]."""
    return cells[..., [TP, FN]] + cells[..., [FP, TN]], cells[..., FLAGGED_UNLABELED:INVALID]


def product(array: Array, matrix: Array) -> Array:
    """`array @ matrix` as one flat product, which is many times faster than a stack of small ones."""
    flat: Array = array.reshape(-1, array.shape[-1]) @ matrix
    return flat.reshape(*array.shape[:-1], *matrix.shape[1:])


def ratio(top: Any, bottom: Any, otherwise: float = np.nan) -> Array:
    """Inside arrays, undefined is NaN."""
    result: Array = np.full(np.broadcast(top, bottom).shape, otherwise, float)
    np.divide(top, bottom, out=result, where=np.asarray(bottom) > 0)
    return result


def rounded(sums: Array) -> Array:
    """To 11 significant digits. Weights are added in any order, and the last bits are noise."""
    scale = 10 ** (10 - np.floor(np.log10(np.abs(sums).clip(1e-280)))).clip(0)
    return np.asarray(np.round(sums * scale) / scale)


def number(value: Any) -> float | None:
    """Outside arrays, undefined is None."""
    return None if value != value else float(value)
