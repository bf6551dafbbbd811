"""The two guards against partial labels. Arguments are the row plane of counts; results are masks."""

import numpy as np

from monitor.scoring.counts import FLAGGED_UNLABELED, FN, FP, TN, TP, Array, ratio, sides
from monitor.scoring.intervals import wilson

SETTLED_SHARE = 0.9
_LOPSIDED = 2
_MANY_ROWS = 20
_MANY_SHARE = 0.1
_BEYOND_CHANCE = 3  # Standard errors.


def unlabeled_sides(window: Array, traffic: Array) -> Array:
    """[..., side]: the side has rows, and none of them is labeled."""
    mask: Array = (sides(window)[0] == 0) & (sides(traffic)[1] > 0)
    return mask


def lopsided(traffic: Array) -> Array:
    """One side's label coverage is over twice the other's, beyond chance."""
    low, high = wilson(*sides(traffic))
    return np.asarray((low > _LOPSIDED * high[..., ::-1]).any(-1))


def only_positives(traffic: Array, lookback: Array) -> Array:
    """Many rows are unlabeled, flagged ones among them, and no negative label is on record."""
    labeled, unlabeled = (side.sum(-1) for side in sides(traffic))
    many = (unlabeled >= _MANY_ROWS) & (unlabeled > _MANY_SHARE * (labeled + unlabeled))
    mask: Array = many & (traffic[..., FLAGGED_UNLABELED] > 0) & (lookback[..., FP] + lookback[..., TN] == 0)
    return mask


def coverage(cells: Array) -> Array:
    """[..., side]"""
    labeled, unlabeled = sides(cells)
    return ratio(labeled, labeled + unlabeled)


def right_answers_lag(window: Array, older: Array) -> Array:
    """[..., side]: errors make up more of the labels than in older rows, but no more of the rows.

    Without `labeled_at`, that is all there is to show that the delay depends on the outcome.
    """
    labeled, unlabeled = sides(window)
    older_labeled, older_unlabeled = sides(older)
    errors, older_errors = window[..., [FP, FN]], older[..., [FP, FN]]

    def exceeds(expected: Array) -> Array:
        mask: Array = errors > expected + _BEYOND_CHANCE * np.sqrt(expected * (1 + ratio(expected, older_errors, 0)))
        return mask

    per_label, per_row = ratio(older_errors, older_labeled), ratio(older_errors, older_labeled + older_unlabeled)
    mask: Array = (errors > per_label * labeled) & ~exceeds(per_row * (labeled + unlabeled))
    return mask & (older[..., [TP, TN]] > 0)
