"""Labels that are still coming, when one outcome's come sooner than another's."""

from functools import cached_property

import numpy as np

from monitor.scoring.arrays import Array, ratio
from monitor.scoring.counts import WHOLE_MODEL, Outcomes, Side, of_whole_model
from monitor.scoring.lookback import Ages, Lookback, ScoringOptions
from monitor.times import DAY_MINUTES, HOUR_MINUTES, MINUTE

_SETTLED_SHARE = 0.9
_MATURE_SHARE = 0.97
_BEYOND_CHANCE = 3  # Standard errors.
_YOUNG_TABLE_MINUTES = 7 * DAY_MINUTES


class Unsettled:
    """For one window. Masks are [..., slice]."""

    def __init__(self, options: ScoringOptions, lookback: Lookback, rows: Outcomes, of_class: int | None) -> None:
        self._options, self._lookback, self._rows, self._of_class = options, lookback, rows, of_class

    @property
    def may_be(self) -> bool:
        delays = self._lookback.delays
        has_settled = delays and (not delays.skewed or delays.maturity * MINUTE <= self._options.lag)
        return not (self._options.by_label or has_settled)

    @cached_property
    def masks(self) -> tuple[Array, Array]:
        """For the metrics that need the flagged rows' labels, and for those that need all."""
        delays = self._lookback.delays
        is_short = self._rows.coverage < _SETTLED_SHARE * self.settled_coverage
        if delays is None:
            is_short &= _right_answers_lag(self._rows, self._older)
        return is_short[..., Side.FLAGGED] & (delays is None or delays.skewed_flagged), np.asarray(is_short.any(-1))

    @cached_property
    def _older(self) -> Outcomes:
        return self._lookback.older_half().counts(self._of_class).rows

    @cached_property
    def settled_coverage(self) -> Array:
        """[..., slice, side]: the coverage that older rows reach. A slice that has none is held to the model's."""
        older, delays, depth = self._older.coverage, self._lookback.delays, self._lookback.depth
        if delays and delays.skewed and delays.maturity > depth // 2 and depth < _YOUNG_TABLE_MINUTES:
            return np.ones_like(older)  # Even its oldest rows are still being labeled.
        known: Array = np.where(np.isnan(older), of_whole_model(older, slice_axis=-2), older)
        return np.nan_to_num(known)

    def maturity_needed(self, window_minutes: int) -> int:
        """In minutes: from the delays if they are known, else from the age at which coverage settles."""
        if delays := self._lookback.delays:
            return max(delays.maturity, delays.advised_maturity or 0)
        age = HOUR_MINUTES
        while age < self._lookback.depth // 2:
            older = self._lookback.counts(Ages(newest=age, oldest=age + window_minutes))
            rows = older.whole_model.counts(self._of_class).rows
            if (rows.labeled >= _MATURE_SHARE * self.settled_coverage[WHOLE_MODEL] * rows.valid).all():
                break
            age = age * 2 if age < 8 * HOUR_MINUTES else (age // DAY_MINUTES + 1) * DAY_MINUTES
        return age + self._options.lag // MINUTE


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
