"""The two guards against partial labels. Arguments are the row plane of counts; results are masks."""

import numpy as np

from monitor.scoring.counts import FN, FP, TN, TP, Array, ratio, sides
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
    """One side's label coverage is over twice the other's, beyond chance in the slot or in the whole model."""
    low, high = wilson(*sides(traffic))
    certain, shares = np.asarray((low > _LOPSIDED * high[..., ::-1]).any(-1)), coverage(traffic)
    return np.asarray(certain | (certain[..., :1] & (shares > _LOPSIDED * shares[..., ::-1]).any(-1)))


def only_positives(traffic: Array, negatives: Array) -> Array:
    """No negative label is on record, and many rows of the slot or the model are unlabeled, some of them flagged."""
    labeled, unlabeled = sides(traffic)

    def many(unlabeled: Array, labeled: Array) -> Array:
        return np.asarray((unlabeled >= _MANY_ROWS) & (unlabeled > _MANY_SHARE * (labeled + unlabeled)))

    lacking = many(unlabeled.sum(-1), labeled.sum(-1)) | many(unlabeled[..., 0], labeled[..., 0])
    mask: Array = (lacking | lacking[..., :1]) & (unlabeled[..., 0] > 0) & (negatives == 0)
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
