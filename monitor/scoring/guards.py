"""The two guards against partial labels: one-sided ones hide a metric, and unsettled ones make it provisional."""

from functools import cached_property

import numpy as np

from monitor.scoring.arrays import Array, ratio
from monitor.scoring.catalog import Needs, metric_named
from monitor.scoring.counts import WHOLE_MODEL, Confusion, Outcome, Outcomes, Side, of_whole_model, rule_slices
from monitor.scoring.intervals import wilson
from monitor.scoring.lookback import EVERYTHING, Ages, Lookback, ScoringOptions
from monitor.times import DAY_MINUTES, HOUR_MINUTES, MINUTE

_SETTLED_SHARE = 0.9
_MATURE_SHARE = 0.97
_LOPSIDED = 2
_MANY_ROWS = 20
_MANY_SHARE = 0.1
_BEYOND_CHANCE = 3  # Standard errors.
_YOUNG_TABLE_MINUTES = 7 * DAY_MINUTES


class Guards:
    """For one window. Masks are [..., slice]."""

    def __init__(
        self, options: ScoringOptions, lookback: Lookback, window: Confusion, rows: Outcomes, of_class: int | None
    ) -> None:
        """`rows` are the window's, for that class."""
        self._options, self._lookback, self._of_class = options, lookback, of_class
        self._window, self._rows = window, rows

    def hidden(self, metric: str) -> Array:
        """Where one-sided labels would distort this metric."""
        return self._hidden[metric_named(metric).needs]

    def provisional(self, metric: str) -> Array:
        """Where the labels that this metric rests on have not settled."""
        return self._provisional[metric_named(metric).needs]

    def _rows_of(self, confusion: Confusion) -> Outcomes:
        return confusion.counts(self._of_class).rows

    def _masks(self, *, flagged_labels: Array | bool = False, all_labels: Array | bool = False) -> dict[Needs, Array]:
        nowhere = np.zeros(self._rows.total.shape, bool)
        return {
            Needs.NO_LABELS: nowhere,
            Needs.FLAGGED_LABELS: nowhere | flagged_labels,
            Needs.ALL_LABELS: nowhere | all_labels,
        }

    # One-sided labels

    @cached_property
    def _hidden(self) -> dict[Needs, Array]:
        if not self._options.guarded:
            return self._masks()
        all_labels = self.unlabeled_sides.any(-1) | self.lopsided | self.only_positives
        flagged_labels = self.unlabeled_sides[..., Side.FLAGGED] | self.only_positives
        if rules := list(rule_slices(self._options.rules)):
            # Rules are scored on the model's labels. If those are one-sided, a rule's hits may lie on the other side.
            is_one_sided = of_whole_model(all_labels)
            covered = self.traffic.coverage[..., Side.FLAGGED]
            is_as_covered = covered[..., rules] >= _SETTLED_SHARE * of_whole_model(covered)
            all_labels[..., rules] |= is_one_sided
            flagged_labels[..., rules] |= is_one_sided & ~is_as_covered
        return self._masks(flagged_labels=flagged_labels, all_labels=all_labels)

    @cached_property
    def _traffic(self) -> Confusion:
        """Recent predictions say nothing of a window by label time, so for that it is all of them."""
        return self._lookback.traffic(EVERYTHING) if self._options.by_label else self._window

    @cached_property
    def traffic(self) -> Outcomes:
        """The rows whose label coverage is judged."""
        return self._rows_of(self._traffic) if self._options.by_label else self._rows

    @cached_property
    def unlabeled_sides(self) -> Array:
        """[..., slice, side]"""
        return _has_rows_but_no_label(self._rows, self.traffic)

    @cached_property
    def lopsided(self) -> Array:
        layout = self._options.layout
        if layout.multiclass and self._of_class is None:
            traffic = self._traffic.counts_by_class().rows
            lacks_a_side = _has_rows_but_no_label(self._window.counts_by_class().rows, traffic).any(-1)
            return np.asarray((_is_lopsided(traffic) & (lacks_a_side | (not layout.weighted))).any(0))
        return np.asarray(_is_lopsided(self.traffic) & (not layout.weighted))

    @cached_property
    def only_positives(self) -> Array:
        """No negative label is on record, and many rows of the slice or the model are unlabeled, some flagged."""
        if self._options.layout.multiclass:
            return np.zeros(self._rows.total.shape, bool)
        on_record = self._rows_of(self._lookback.counts(EVERYTHING).whole_model)
        negatives = on_record[Outcome.FP] if self._options.assumes_unflagged else on_record.negatives
        unlabeled, valid = self.traffic.unlabeled, self.traffic.valid
        flagged_unlabeled = unlabeled[..., Side.FLAGGED]
        lacks_many = _are_many(unlabeled.sum(-1), among=valid.sum(-1))
        lacks_many |= _are_many(flagged_unlabeled, among=valid[..., Side.FLAGGED])
        lacks_many |= of_whole_model(lacks_many)
        return np.asarray(lacks_many & (flagged_unlabeled > 0) & (negatives == 0)[..., None])

    # Unsettled labels

    @cached_property
    def _provisional(self) -> dict[Needs, Array]:
        options, delays = self._options, self._lookback.delays
        has_settled = delays and (not delays.skewed or delays.maturity * MINUTE <= options.lag)
        if not options.guarded or options.by_label or has_settled:
            return self._masks()
        is_short = self._rows.coverage < _SETTLED_SHARE * self.settled_coverage
        if delays is None:
            is_short &= _right_answers_lag(self._rows, self._older)
        flagged_labels = is_short[..., Side.FLAGGED] & (delays is None or delays.skewed_flagged)
        # Where everything but precision is hidden, the unflagged side's delay no longer matters.
        all_labels = np.where(self._hidden[Needs.ALL_LABELS], flagged_labels, is_short.any(-1))
        return self._masks(flagged_labels=flagged_labels, all_labels=all_labels)

    @cached_property
    def _older(self) -> Outcomes:
        return self._rows_of(self._lookback.older_half())

    @cached_property
    def settled_coverage(self) -> Array:
        """[..., slice, side]: the coverage that older rows reach. A slice that has none is held to the model's."""
        older, delays, depth = self._older.coverage, self._lookback.delays, self._lookback.depth
        if delays and delays.skewed and delays.maturity > depth // 2 and depth < _YOUNG_TABLE_MINUTES:
            return np.ones_like(older)  # Even its oldest rows are still being labeled.
        return np.nan_to_num(np.where(np.isnan(older), of_whole_model(older, slice_axis=-2), older))

    def minutes_to_settle(self, window_minutes: int) -> int:
        """How much longer to wait: from the delays if they are known, else from the age at which coverage settles."""
        if delays := self._lookback.delays:
            return delays.maturity - self._options.lag // MINUTE
        age = HOUR_MINUTES
        while age < self._lookback.depth // 2:
            rows = self._rows_of(self._lookback.counts(Ages(newest=age, oldest=age + window_minutes)).whole_model)
            if (rows.labeled >= _MATURE_SHARE * self.settled_coverage[WHOLE_MODEL] * rows.valid).all():
                break
            age = age * 2 if age < 8 * HOUR_MINUTES else (age // DAY_MINUTES + 1) * DAY_MINUTES
        return age


def _has_rows_but_no_label(window: Outcomes, traffic: Outcomes) -> Array:
    """[..., side]"""
    return np.asarray((window.labeled == 0) & (traffic.unlabeled > 0))


def _is_lopsided(traffic: Outcomes) -> Array:
    """One side's coverage is over twice the other's, and chance can't explain that in the slice or the whole model."""

    def is_over_twice(side: Array, other_side: Array) -> Array:
        return np.asarray((side > _LOPSIDED * np.flip(other_side, -1)).any(-1))

    low, high = wilson(traffic.labeled, traffic.unlabeled)
    is_certain = is_over_twice(low, high)
    return np.asarray(is_certain | (of_whole_model(is_certain) & is_over_twice(traffic.coverage, traffic.coverage)))


def _are_many(rows: Array, *, among: Array) -> Array:
    return np.asarray((rows >= _MANY_ROWS) & (rows > _MANY_SHARE * among))


def _right_answers_lag(window: Outcomes, older: Outcomes) -> Array:
    """[..., side]. Without `labeled_at`, this is all there is to show that the delay depends on the outcome.

    Say 100 older rows had 10 errors. If 100 new ones have 10 errors among only 20 labels, the right answers are late.
    If they have 30 errors, the model is worse, whatever is still to come.
    """
    is_more_of_the_labels = window.wrong > ratio(older.wrong, older.labeled) * window.labeled
    expected = ratio(older.wrong, older.valid) * window.valid
    error = np.sqrt(expected * (1 + ratio(expected, older.wrong, otherwise=0)))
    is_more_of_the_rows = window.wrong > expected + _BEYOND_CHANCE * error
    return np.asarray(is_more_of_the_labels & ~is_more_of_the_rows & (older.right > 0))
