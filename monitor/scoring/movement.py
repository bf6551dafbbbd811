"""Whether a window's counts have moved so far that what was read beside them no longer fits."""

import numpy as np

from monitor.results.curves import Bearing
from monitor.scoring.arrays import Array, ratio
from monitor.scoring.counts import WHOLE_MODEL, Confusion, Counts
from monitor.scoring.formulas import formulas

_METRICS = ("precision", "recall")
_LEAST_MOVE = 0.01
_IN_THE_MIDDLE = 0.5
_MOST_CHANGE_IN_LABELS = 0.25


def bearing(confusion: Confusion) -> Bearing:
    values, _ = _values_and_supports(confusion)
    return Bearing(labeled_rows=_labeled_rows(confusion), values=values.round(4).tolist())


def has_moved(confusion: Confusion, since: Bearing) -> bool:
    """By more than chance moves it between two refreshes: a standard error, or two for one of many slices."""
    labeled = _labeled_rows(confusion)
    if abs(labeled - since.labeled_rows) > _MOST_CHANGE_IN_LABELS * max(labeled, since.labeled_rows):
        return True
    values, supports = _values_and_supports(confusion)
    then = np.full(values.shape, _IN_THE_MIDDLE)
    then[: len(since.values)] = since.values[: len(then)]
    largest_error = ratio(0.5, np.sqrt(supports), otherwise=np.inf)
    largest_error[WHOLE_MODEL + 1 :] *= 2
    return bool((abs(values - then) > np.maximum(largest_error, _LEAST_MOVE)).any())


def _labeled_rows(confusion: Confusion) -> float:
    return float(confusion.whole_model.counts().rows.labeled.sum())


def _values_and_supports(confusion: Confusion) -> tuple[Array, Array]:
    """[subject, metric]: the whole model, any classes, and then the other slices, to which new ones are added."""
    slices = confusion.counts().array
    classes = confusion.whole_model.counts_by_class().array if confusion.layout.multiclass else slices[:0]
    counts, table = Counts(confusion.layout, np.concatenate([slices[:1], classes, slices[1:]])), formulas(*_METRICS)
    return np.nan_to_num(table.values(counts, days=1), nan=_IN_THE_MIDDLE), table.support(counts)
