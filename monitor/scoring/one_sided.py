"""Labels that favour one side of the threshold, or one outcome. They would read as a perfect or a dead model."""

from functools import cached_property

import numpy as np

from monitor.scoring.arrays import Array, ratio
from monitor.scoring.counts import Confusion, Counts, Outcome, Outcomes, Side, of_whole_model, rule_slices
from monitor.scoring.intervals import wilson
from monitor.scoring.lookback import EVERYTHING, Lookback, ScoringOptions

_LOPSIDED = 2
_AS_COVERED = 0.9
_MANY_ROWS = 20
_MANY_SHARE = 0.1
_TOO_MANY_FOR_CHANCE = 5


class OneSided:
    """For one window. Masks are [..., slice]."""

    def __init__(
        self, options: ScoringOptions, lookback: Lookback, window: Confusion, counts: Counts, of_class: int | None
    ) -> None:
        """`counts` are the window's, for that class."""
        self._options, self._lookback, self._of_class = options, lookback, of_class
        self._window, self._counts = window, counts
        self._rules = list(rule_slices(options.rules))

    @cached_property
    def masks(self) -> tuple[Array, Array]:
        """For the metrics that need the flagged rows' labels, and for those that need all."""
        all_labels = self.unlabeled_sides.any(-1) | self.lopsided | self.only_positives | self.is_no_sample
        flagged_labels = self.unlabeled_sides[..., Side.FLAGGED] | self.only_positives
        if rules := self._rules:
            # Rules are scored on the model's labels. If those are one-sided, a rule's hits may lie on the other side.
            is_one_sided = of_whole_model(all_labels)
            if self._options.sampled:
                is_one_sided = is_one_sided | of_whole_model(_is_lopsided(self.traffic))
            covered = self.traffic.rows.coverage[..., Side.FLAGGED]
            is_as_covered = covered[..., rules] >= _AS_COVERED * of_whole_model(covered)
            all_labels[..., rules] |= is_one_sided
            flagged_labels[..., rules] |= is_one_sided & ~is_as_covered
        return flagged_labels, all_labels

    @cached_property
    def _traffic(self) -> Confusion:
        """Recent predictions say nothing of a window by label time, so for that it is all of them."""
        return self._lookback.traffic(EVERYTHING) if self._options.by_label else self._window

    @cached_property
    def traffic(self) -> Counts:
        """The rows whose label coverage is judged."""
        return self._traffic.counts(self._of_class) if self._options.by_label else self._counts

    @cached_property
    def on_record(self) -> Outcomes:
        """The whole model's rows in the whole lookback."""
        return self._lookback.counts(EVERYTHING).whole_model.counts(self._of_class).rows

    @cached_property
    def unlabeled_sides(self) -> Array:
        """[..., slice, side]"""
        return _has_rows_but_no_label(self._counts.rows, self.traffic.rows)

    @cached_property
    def lopsided(self) -> Array:
        options = self._options
        if options.layout.multiclass and self._of_class is None:
            traffic = self._traffic.counts_by_class()
            lacks_a_side = _has_rows_but_no_label(self._window.counts_by_class().rows, traffic.rows).any(-1)
            is_lopsided = _is_lopsided(traffic)
            return np.asarray((is_lopsided & (lacks_a_side | (not options.sampled))).any(0))
        return np.asarray(_is_lopsided(self.traffic) & (not options.sampled))

    @cached_property
    def only_positives(self) -> Array:
        """No negative label is on record, and many rows of the slice or the model are unlabeled, some flagged."""
        if self._options.layout.multiclass:
            return np.zeros(self._counts.rows.total.shape, bool)
        negatives = self.on_record[Outcome.FP] if self._options.assumes_unflagged else self.on_record.negatives
        unlabeled, valid = self.traffic.rows.unlabeled, self.traffic.rows.valid
        flagged_unlabeled = unlabeled[..., Side.FLAGGED]
        lacks_many = _are_many(unlabeled.sum(-1), among=valid.sum(-1))
        lacks_many |= _are_many(flagged_unlabeled, among=valid[..., Side.FLAGGED])
        lacks_many |= of_whole_model(lacks_many)
        return np.asarray(lacks_many & (flagged_unlabeled > 0) & (negatives == 0)[..., None])

    @cached_property
    def only_misses_are_reported(self) -> Array:
        """[..., 1]: every labeled row that was not flagged is positive, as with complaints or chargebacks."""
        rows = self.on_record
        is_so = (rows[Outcome.FN] > 0) & (rows[Outcome.TN] == 0) & (rows[Outcome.UNFLAGGED_UNLABELED] > 0)
        return np.asarray(is_so & (not self._options.layout.multiclass))[..., None]

    @property
    def is_no_sample(self) -> Array | bool:
        """[..., 1]: the config says that the labels are a random sample, and they show that they are not."""
        if not self._options.sampled:
            return False
        return self.only_misses_are_reported & (self.on_record[Outcome.FN] >= _TOO_MANY_FOR_CHANCE)[..., None]


def _has_rows_but_no_label(window: Outcomes, traffic: Outcomes) -> Array:
    """[..., side]"""
    return np.asarray((window.labeled == 0) & (traffic.unlabeled > 0))


def _is_lopsided(traffic: Counts) -> Array:
    """One side's coverage is over twice the other's, and weights don't make up for it.

    Chance must not explain that, in the slice or in the whole model.
    """

    def is_under_half(side: Array, other_side: Array) -> Array:
        return np.asarray(_LOPSIDED * side < np.flip(other_side, -1))

    rows = traffic.rows
    low, high = wilson(rows.labeled, rows.unlabeled)
    is_certain = is_under_half(high, low)
    is_less_covered = is_under_half(rows.coverage, rows.coverage)
    is_short = is_certain | (of_whole_model(is_certain, slice_axis=-2).max(-1, keepdims=True) & is_less_covered)
    weight_per_row = ratio(traffic.weights.labeled, rows.valid)
    return np.asarray((is_short & is_under_half(weight_per_row, weight_per_row)).any(-1))


def _are_many(rows: Array, *, among: Array) -> Array:
    return np.asarray((rows >= _MANY_ROWS) & (rows > _MANY_SHARE * among))
