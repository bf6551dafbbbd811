"""Counts in arrays with named axes. docs/architecture.md draws them.

Leading axes are free, so the same code scores one window, every segment value, or every minute of a backtest.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import Enum, IntEnum, auto
from functools import cached_property
from typing import Any

import numpy as np

from monitor.results.windows import InvalidReason
from monitor.scoring.arrays import Array, product, ratio

WHOLE_MODEL = 0
"""Its place on the slice axis. The rules come next, and the segment values after them."""

NEGATIVE_CLASS, POSITIVE_CLASS = range(2)
"""A binary model's classes."""


def rule_slices(rules: int) -> range:
    return range(WHOLE_MODEL + 1, WHOLE_MODEL + 1 + rules)


def of_whole_model(array: Array, *, slice_axis: int = -1) -> Array:
    """The whole model's part, shaped to be compared with every slice's."""
    return array.take([WHOLE_MODEL], slice_axis)


class Plane(Enum):
    """What is added up over a cell's rows."""

    ROWS = auto()
    WEIGHTS = auto()
    SQUARED_WEIGHTS = auto()
    AMOUNTS = auto()
    """Each times its row's weight, also in the next."""
    SQUARED_AMOUNTS = auto()
    ROWS_WITH_AMOUNT = auto()


def reweighed(unweighted: Mapping[Plane, Array], weight: Array) -> dict[Plane, Array]:
    """The sums of rows that had no weights, if each had this one."""
    rows = unweighted[Plane.ROWS]
    sums = {**unweighted, Plane.WEIGHTS: rows * weight, Plane.SQUARED_WEIGHTS: rows * weight**2}
    if Plane.AMOUNTS in sums:
        sums[Plane.AMOUNTS] = sums[Plane.AMOUNTS] * weight
        sums[Plane.SQUARED_AMOUNTS] = sums[Plane.SQUARED_AMOUNTS] * weight**2
    return sums


class Outcome(IntEnum):
    """Of a row, for one class against the rest."""

    TP = 0
    FP = auto()
    FN = auto()
    TN = auto()
    FLAGGED_UNLABELED = auto()
    UNFLAGGED_UNLABELED = auto()
    INVALID = auto()


class Side(IntEnum):
    """Of the threshold."""

    FLAGGED = 0
    UNFLAGGED = auto()


_SIDES = {Outcome.TP: Side.FLAGGED, Outcome.FP: Side.FLAGGED, Outcome.FN: Side.UNFLAGGED, Outcome.TN: Side.UNFLAGGED}


@dataclass(frozen=True, kw_only=True)
class Layout:
    """Which planes and cells a model's confusions have. Stored counts are in this order."""

    classes: int = 2
    weighted: bool = False
    multiclass: bool = False
    has_amounts: bool = False

    @cached_property
    def planes(self) -> tuple[Plane, ...]:
        weights = (Plane.WEIGHTS, Plane.SQUARED_WEIGHTS) if self.weighted else ()
        amounts = (Plane.AMOUNTS, Plane.SQUARED_AMOUNTS, Plane.ROWS_WITH_AMOUNT) if self.has_amounts else ()
        return (Plane.ROWS, *weights, *amounts)

    def position(self, plane: Plane) -> int:
        if not self.weighted and plane in (Plane.WEIGHTS, Plane.SQUARED_WEIGHTS):
            plane = Plane.ROWS  # Each row weighs 1.
        return self.planes.index(plane)

    @property
    def unlabeled(self) -> int:
        """In a matrix of decision by label, the column after the classes."""
        return self.classes

    @property
    def matrix_cells(self) -> int:
        return self.classes * (self.classes + 1)

    @property
    def cells(self) -> int:
        """In one plane: the matrix, and then one for each InvalidReason."""
        return self.matrix_cells + len(InvalidReason)

    @property
    def size(self) -> int:
        """The numbers in one slice."""
        return len(self.planes) * self.cells

    def cell(self, *, decision: Any, label: Any) -> Any:
        return decision * (self.classes + 1) + label

    def invalid_cell(self, reason: InvalidReason) -> int:
        return self.matrix_cells + list(InvalidReason).index(reason)

    def flat(self, *, slice_index: Any, plane: Plane, cell: Any) -> Any:
        """The place in a flattened confusion."""
        return slice_index * self.size + self.position(plane) * self.cells + cell

    def is_whole_model_rows(self, flat: Array) -> Array:
        first = self.flat(slice_index=WHOLE_MODEL, plane=Plane.ROWS, cell=0)
        return np.asarray((flat >= first) & (flat < first + self.cells))

    def confusion(self, flat: Array) -> Confusion:
        """From [..., flat]."""
        slices = flat.shape[-1] // self.size
        return Confusion(self, flat.reshape(*flat.shape[:-1], slices, len(self.planes), self.cells))

    def outcome_of_cell(self, of_class: int | None) -> Array:
        """For a multi-class model as a whole, a right answer counts as TP and a wrong one as FP."""
        matrix = np.empty((self.classes, self.classes + 1), int)
        if self.multiclass and of_class is None:
            matrix[:] = Outcome.FP
            np.fill_diagonal(matrix, Outcome.TP)
            matrix[:, self.unlabeled] = Outcome.FLAGGED_UNLABELED
        else:
            positive = POSITIVE_CLASS if of_class is None else of_class
            matrix[:] = Outcome.TN
            matrix[:, positive] = Outcome.FN
            matrix[:, self.unlabeled] = Outcome.UNFLAGGED_UNLABELED
            matrix[positive] = Outcome.FP
            matrix[positive, positive] = Outcome.TP
            matrix[positive, self.unlabeled] = Outcome.FLAGGED_UNLABELED
        return np.append(matrix, [Outcome.INVALID] * len(InvalidReason))

    @cached_property
    def cells_to_outcomes(self) -> Array:
        """[cell, outcome], for the model as a whole."""
        return np.eye(len(Outcome))[self.outcome_of_cell(None)]

    def rows_by_block(
        self, block: Array, flat: Array, value: Array, *, blocks: int, slices: Array, of_class: int | None, plane: Plane
    ) -> Outcomes:
        """[block, slice]: adds up the rows of some sorted slices, from values at flat places in a confusion.

        It never makes the confusions themselves, which with many classes or slices are thousands of times larger.
        """
        slice_index, within = np.divmod(flat.astype(np.int64), self.size)
        position, cell = np.divmod(within, self.cells)
        place = slices.searchsorted(slice_index).clip(max=len(slices) - 1)
        wanted = (slices[place] == slice_index) & (position == self.position(plane))
        shape = (blocks, len(slices), len(Outcome))
        outcome = self.outcome_of_cell(of_class)[cell[wanted]]
        target = (block[wanted] * len(slices) + place[wanted]) * len(Outcome) + outcome
        return Outcomes(np.bincount(target, value[wanted], np.prod(shape)).reshape(shape))


@dataclass(frozen=True)
class Outcomes:
    """One plane of counts."""

    array: Array
    """[..., outcome]"""

    def __getitem__(self, outcome: Outcome) -> Array:
        return self.array[..., outcome]

    def _by_side(self, *, flagged: Outcome, unflagged: Outcome) -> Array:
        return self.array.take([flagged, unflagged], axis=-1)

    @property
    def right(self) -> Array:
        """[..., side], like the next four."""
        return self._by_side(flagged=Outcome.TP, unflagged=Outcome.TN)

    @property
    def wrong(self) -> Array:
        return self._by_side(flagged=Outcome.FP, unflagged=Outcome.FN)

    @cached_property
    def labeled(self) -> Array:
        return np.asarray(self.right + self.wrong)

    @cached_property
    def unlabeled(self) -> Array:
        return self._by_side(flagged=Outcome.FLAGGED_UNLABELED, unflagged=Outcome.UNFLAGGED_UNLABELED)

    @property
    def valid(self) -> Array:
        return np.asarray(self.labeled + self.unlabeled)

    @property
    def coverage(self) -> Array:
        """[..., side]: the share that is labeled."""
        return ratio(self.labeled, self.valid)

    @property
    def positives(self) -> Array:
        return np.asarray(self[Outcome.TP] + self[Outcome.FN])

    @property
    def negatives(self) -> Array:
        return np.asarray(self[Outcome.FP] + self[Outcome.TN])

    @property
    def total(self) -> Array:
        return np.asarray(self.array.sum(-1))


@dataclass(frozen=True)
class Counts:
    """One class against the rest."""

    layout: Layout
    array: Array
    """[..., plane, outcome]"""

    def __getitem__(self, leading: Any) -> Counts:
        """Picks along the leading axes."""
        return Counts(self.layout, self.array[leading])

    def plane(self, plane: Plane) -> Outcomes:
        return Outcomes(self.array[..., self.layout.position(plane), :])

    @cached_property
    def rows(self) -> Outcomes:
        return self.plane(Plane.ROWS)

    @property
    def weights(self) -> Outcomes:
        return self.plane(Plane.WEIGHTS)

    @property
    def whole_model(self) -> Counts:
        return self.of_slice(WHOLE_MODEL)

    def of_slice(self, index: int) -> Counts:
        return Counts(self.layout, self.array[..., index, :, :])

    def without(self, part: Counts) -> Counts:
        return Counts(self.layout, (self.array - part.array).clip(0))

    def with_more_rows(self, rows: dict[Outcome, Any]) -> Counts:
        """As if so many more typical rows had these labeled outcomes."""
        array = self.array.copy()
        for outcome, added in rows.items():
            for plane, each in self._typical_row(outcome).items():
                array[..., self.layout.position(plane), outcome] += added * each
        return Counts(self.layout, array)

    def _typical_row(self, outcome: Outcome) -> dict[Plane, Any]:
        """What it adds. Its weight is like those of its side, and its amount like those of its label."""
        if len(self.layout.planes) == 1:
            return {Plane.ROWS: 1}
        weights = ratio(self.weights.labeled, self.rows.labeled, otherwise=1)
        weight = weights[..., _SIDES[outcome]]
        adds = {Plane.ROWS: 1, Plane.WEIGHTS: weight, Plane.SQUARED_WEIGHTS: weight**2, Plane.ROWS_WITH_AMOUNT: 1}
        if self.layout.has_amounts:
            alike = (Outcome.TP, Outcome.FN) if outcome in (Outcome.TP, Outcome.FN) else (Outcome.FP, Outcome.TN)
            own, of_all = self._amount_moments(alike, weights), self._amount_moments(tuple(_SIDES), weights)
            mean, mean_square = np.where(np.isnan(own), np.nan_to_num(of_all), own)
            adds |= {Plane.AMOUNTS: weight * mean, Plane.SQUARED_AMOUNTS: weight**2 * mean_square}
        return {plane: adds[plane] for plane in self.layout.planes}

    def _amount_moments(self, outcomes: tuple[Outcome, ...], weights: Array) -> Array:
        """The mean amount and the mean square of these outcomes' rows, along a new first axis."""
        weight = sum(self.weights[one] for one in outcomes)
        amount = sum(self.plane(Plane.AMOUNTS)[one] for one in outcomes)
        squares = self.plane(Plane.SQUARED_AMOUNTS)
        square = sum(ratio(squares[one], weights[..., _SIDES[one]], otherwise=0) for one in outcomes)
        return ratio(np.array([amount, square]), weight)


@dataclass(frozen=True)
class Confusion:
    """Decision by label, for every class at once."""

    layout: Layout
    array: Array
    """[..., slice, plane, cell]"""

    @property
    def whole_model(self) -> Confusion:
        """Without the slice axis."""
        return self.of_slice(WHOLE_MODEL)

    def of_slice(self, index: int | Array) -> Confusion:
        """Or of several."""
        return Confusion(self.layout, self.array[..., index, :, :])

    def cells(self, plane: Plane) -> Array:
        return self.array[..., self.layout.position(plane), :]

    @property
    def rows(self) -> Array:
        """[..., slice]: how many there are in all."""
        return np.asarray(self.cells(Plane.ROWS).sum(-1))

    @property
    def invalid_by_reason(self) -> dict[InvalidReason, Array]:
        return {reason: self.cells(Plane.ROWS)[..., self.layout.invalid_cell(reason)] for reason in InvalidReason}

    def labeled(self, plane: Plane) -> Array:
        """[..., decision, label]"""
        return self._matrix()[..., self.layout.position(plane), :, : self.layout.unlabeled]

    def unlabeled(self, plane: Plane) -> Array:
        """[..., decision]"""
        return self._matrix()[..., self.layout.position(plane), :, self.layout.unlabeled]

    def with_labels(self, added: Mapping[Plane, Array]) -> Confusion:
        """With so much of each plane, as [..., decision, label], moved out of the unlabeled cells."""
        labeled = np.stack([self.labeled(plane) + added[plane] for plane in self.layout.planes], axis=-3)
        left = np.stack([self.unlabeled(plane) - added[plane].sum(-1) for plane in self.layout.planes], axis=-2)
        matrix = np.concatenate([labeled, left.clip(0)[..., None]], axis=-1).reshape(*left.shape[:-1], -1)
        invalid = np.broadcast_to(self.array[..., self.layout.matrix_cells :], (*left.shape[:-1], len(InvalidReason)))
        return Confusion(self.layout, np.concatenate([matrix, invalid], axis=-1))

    def sampling_weights(self) -> Array:
        """[..., decision]: how many valid rows each labeled one stands for."""
        valid = self._matrix()[..., self.layout.position(Plane.ROWS), :, :].sum(-1)
        return ratio(valid, self.labeled(Plane.ROWS).sum(-1), otherwise=1)

    def as_sample(self, weights: Array) -> Confusion:
        """With each row weighed by its decision. `weights` is [..., slice, decision]."""
        layout = replace(self.layout, weighted=True)
        of_matrix = np.repeat(weights, layout.classes + 1, axis=-1)
        of_invalid = np.ones((*weights.shape[:-1], len(InvalidReason)))
        unweighted = {plane: self.cells(plane) for plane in self.layout.planes}
        sums = reweighed(unweighted, np.concatenate([of_matrix, of_invalid], axis=-1))
        return Confusion(layout, np.stack([sums[plane] for plane in layout.planes], axis=-2))

    def without_negatives(self) -> Confusion:
        """With a binary model's negatives unlabeled. That undoes `assume_negative_after` where no label is real."""
        layout, array = self.layout, self.array.copy()
        for decision in (NEGATIVE_CLASS, POSITIVE_CLASS):
            negatives = layout.cell(decision=decision, label=NEGATIVE_CLASS)
            array[..., layout.cell(decision=decision, label=layout.unlabeled)] += array[..., negatives]
            array[..., negatives] = 0
        return Confusion(layout, array)

    def counts(self, of_class: int | None = None) -> Counts:
        """See `Layout.outcome_of_cell`."""
        if of_class is None:
            return Counts(self.layout, product(self.array, self.layout.cells_to_outcomes))
        # A view would keep all the classes in memory.
        return Counts(self.layout, self.counts_by_class().array[of_class].copy())

    def counts_by_class(self) -> Counts:
        """With the class as a new first axis."""
        layout, matrix = self.layout, self._matrix()
        labeled, unlabeled = matrix[..., : layout.unlabeled], matrix[..., layout.unlabeled]
        tp = np.diagonal(labeled, axis1=-2, axis2=-1)
        wrong = labeled * (1 - np.eye(layout.classes))
        fp, fn = wrong.sum(-1), wrong.sum(-2)
        total = labeled.sum((-2, -1))[..., None]
        tn = total - tp - fp - fn
        tn[tn < total * 1e-13] = 0  # What subtracting sums of weights leaves of a zero.
        invalid = self.array[..., layout.matrix_cells :].sum(-1, keepdims=True)
        by_outcome = {
            Outcome.TP: tp,
            Outcome.FP: fp,
            Outcome.FN: fn,
            Outcome.TN: tn,
            Outcome.FLAGGED_UNLABELED: unlabeled,
            Outcome.UNFLAGGED_UNLABELED: unlabeled.sum(-1, keepdims=True) - unlabeled,
            Outcome.INVALID: np.broadcast_to(invalid, tp.shape),
        }
        return Counts(layout, np.moveaxis(np.stack([by_outcome[outcome] for outcome in Outcome], axis=-1), -2, 0))

    def _matrix(self) -> Array:
        """[..., plane, decision, label]"""
        classes = self.layout.classes
        return self.array[..., : self.layout.matrix_cells].reshape(*self.array.shape[:-1], classes, classes + 1)
