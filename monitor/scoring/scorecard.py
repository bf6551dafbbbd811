"""A reading as the entries of the status document."""

from typing import Any

import numpy as np

from monitor.scoring.counts import FLAGGED_UNLABELED, FP, INVALID, TP, Array, rounded, rows, weights
from monitor.scoring.formulas import AREAS, class_metrics, overall_metrics
from monitor.scoring.reading import Reading

CELLS = ("tp", "fp", "fn", "tn")
COUNTS = (*CELLS, "unlabeled", "invalid")


def count_fields(reading: Reading) -> list[dict[str, Any]]:
    """For each slot, the counts among which its rows are divided. Leading axes are flattened."""
    layout = reading.rubric.layout
    cells, whole = (array.reshape(-1, 7) for array in (weights(reading.counts), rows(reading.counts)))
    names: tuple[str, ...] = COUNTS
    labeled = cells[:, :4]
    if layout.multiclass and reading.of_class is None:
        names, labeled = ("correct", "wrong", *COUNTS[4:]), cells[:, [TP, FP]]
    others = np.stack([whole[:, FLAGGED_UNLABELED:INVALID].sum(1), whole[:, INVALID]], 1).astype(int).tolist()
    first = (rounded(labeled) if layout.weighted else labeled.astype(int)).tolist()
    return [dict(zip(names, (*one, *other), strict=True)) for one, other in zip(first, others, strict=True)]


def entries(reading: Reading, with_areas: bool) -> list[dict[str, Any]]:
    """For each slot, its counts, metrics and intervals. Leading axes are flattened."""
    rubric = reading.rubric
    overall = rubric.layout.multiclass and reading.of_class is None
    metrics = (overall_metrics if overall else class_metrics)(rubric.betas)
    scores = reading.scores(metrics)
    values, lows, highs = (_listed(array) for array in scores[:3])
    areas = _listed(reading.scores(AREAS).value) if with_areas else None
    provisional = reading.provisional("recall").ravel().tolist()
    found = count_fields(reading)
    for index, entry in enumerate(found):
        if overall:  # Pooled over the classes, as micro averages are: a wrong row is one class's fp and another's fn.
            correct, wrong, others = entry["correct"], entry["wrong"], rubric.layout.classes - 1
            entry.update(tp=correct, fp=wrong, fn=wrong, tn=others * (correct + wrong) - wrong)
        entry.update(zip(metrics, values[index], strict=True))
        if areas:
            entry.update(zip(AREAS, areas[index], strict=True))
        bounds = zip(metrics, lows[index], highs[index], strict=True)
        entry["intervals"] = {metric: [low, high] for metric, low, high in bounds if low is not None}
        entry["provisional"] = provisional[index]
    return found


def _listed(array: Array) -> list[list[float | None]]:
    flat = array.reshape(-1, array.shape[-1])
    listed = flat.astype(object)
    listed[np.isnan(flat)] = None
    result: list[list[float | None]] = listed.tolist()
    return result
