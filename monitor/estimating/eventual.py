"""From the rows that are still to be labeled to a window's eventual counts."""

import numpy as np

from monitor.estimating.outstanding import Further
from monitor.scoring.arrays import Array, ratio
from monitor.scoring.counts import Confusion, Plane

_SQUARES = {Plane.WEIGHTS: Plane.SQUARED_WEIGHTS, Plane.AMOUNTS: Plane.SQUARED_AMOUNTS}
_IMAGINED_ERRORS = 30


def eventual_counts(so_far: Confusion, settled: Confusion, further: Further, random: np.random.Generator) -> Confusion:
    """[draw, slice, ...]. A further row is like the settled rows of its cell in weight and amount."""
    layout = so_far.layout
    right, wrong = (rows.reshape(len(rows), -1, layout.classes, 1) for rows in further)
    rows = right * np.eye(layout.classes) + _by_true_class(wrong, so_far, settled, random)
    settled_rows = settled.labeled(Plane.ROWS)

    def typical(plane: Plane) -> Array:
        sums = settled.labeled(plane)
        of_any = ratio(sums.sum((-2, -1), keepdims=True), settled_rows.sum((-2, -1), keepdims=True), otherwise=0)
        return np.where(settled_rows > 0, ratio(sums, settled_rows), of_any)

    added = {plane: rows * typical(plane) for plane in layout.planes}
    for plane in filter(added.__contains__, _SQUARES):
        mean = typical(plane)
        scale = (ratio(typical(_SQUARES[plane]), mean, otherwise=0) - mean).clip(1e-9 * mean + 1e-300)
        added[plane][1:] = random.gamma(rows * mean / scale, scale)[1:]
        factor = _known_over_expected(plane, so_far, settled, further_rows=rows[0], further=added[plane][0])[..., None]
        added[plane] *= factor
        added[_SQUARES[plane]] *= factor**2
    return so_far.with_labels(added)


def _known_over_expected(
    plane: Plane, so_far: Confusion, settled: Confusion, *, further_rows: Array, further: Array
) -> Array:
    """[slice, decision]: unlabeled rows may already have their weights or amounts, and those may not be as ever."""
    to_be_labeled, known = further_rows.sum(-1), so_far.unlabeled(plane)
    never_labeled = settled.unlabeled(Plane.ROWS)
    of_one = np.where(
        never_labeled > 0,
        ratio(settled.unlabeled(plane), never_labeled),
        ratio(further.sum(-1), to_be_labeled, otherwise=0),
    )
    expected = further.sum(-1) + (so_far.unlabeled(Plane.ROWS) - to_be_labeled) * of_one
    return np.where(known > 1e-6 * expected, ratio(known, expected, otherwise=1), 1)


def _by_true_class(wrong: Array, so_far: Confusion, settled: Confusion, random: np.random.Generator) -> Array:
    """[draw, slice, decision, label]: wrong rows divide like the window's so far, and like the settled ones."""
    is_error = 1 - np.eye(so_far.layout.classes)
    if so_far.layout.classes == 2:
        return np.asarray(wrong * is_error)
    usual = (settled.labeled(Plane.ROWS) + 1 / len(is_error)) * is_error
    errors = so_far.labeled(Plane.ROWS) * is_error + _IMAGINED_ERRORS * usual / usual.sum(-1, keepdims=True)
    shares = random.gamma(errors, size=(len(wrong), *errors.shape))
    drawn = random.multinomial(wrong[..., 0].astype(int), shares / shares.sum(-1, keepdims=True)).astype(float)
    drawn[0] = wrong[0] * errors / errors.sum(-1, keepdims=True)
    return np.asarray(drawn)
