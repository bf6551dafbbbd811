"""What a window's rows say beyond their counts: curves, their areas, and rule productivity."""

from typing import Any

import numpy as np

from monitor.counting.histograms import histograms
from monitor.counting.ledger import Ledger
from monitor.counting.slots import Slots
from monitor.scoring.counts import number, weights
from monitor.scoring.curves import Histogram
from monitor.scoring.formulas import formulas
from monitor.scoring.rules import productivity
from monitor.source.reader import Kept, Reader
from monitor.source.rows import Scope
from monitor.source.values import FIRST_CLASS

_CURVE_POINTS = 160


def analyse(reader: Reader, ledger: Ledger, slots: Slots, scope: Scope) -> dict[str, Any]:
    """As JSON. By class, `areas` has rows of [slot, average precision, ROC AUC] and `curves` has its curve."""
    result: dict[str, Any] = {"areas": {}, "curves": {}}
    by_column: list[Kept] = [{column: values} for column, values in slots.kept().items()] or [{}]
    for of_class in reader.schema.scores:
        found: dict[int, Histogram] = {}
        for kept in by_column:
            found |= histograms(reader, ledger, slots, scope, of_class, kept, Histogram.coarse_bins)
        result["areas"][str(of_class)] = [[slot, *map(number, one.areas())] for slot, one in found.items()]
        if len(found[0].low):
            result["curves"][str(of_class)] = _curve(found[0])
    if reader.model.rules:
        groups = reader.rule_patterns(scope)
        weight = weights(groups.planes[..., None])[:, 0]
        negatives, positives = (weight * (groups.truth == FIRST_CLASS + label) for label in (0, 1))
        result["rule_set"] = productivity(list(reader.model.rules), groups.rules, positives, negatives)
    return result


def _curve(histogram: Histogram) -> dict[str, list[float | None]]:
    points, metrics = histogram.outline(_CURVE_POINTS), ("precision", "recall", "f1")
    values = np.round(formulas(*metrics).values(histogram.counts()[points + 1], days=1), 4)
    series = {metric: [number(value) for value in column] for metric, column in zip(metrics, values.T, strict=True)}
    return {"threshold": histogram.low[points].tolist(), **series}
