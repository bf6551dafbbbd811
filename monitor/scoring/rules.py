"""Which rules earn their place."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from monitor.scoring.counts import Array, number, ratio


def productivity(names: Sequence[str], hits: Array, positives: Array, negatives: Array) -> dict[str, Any]:
    """`hits` has the shape [pattern, rule]; the other two give the weight of each pattern's rows by label."""
    hits = hits.astype(int)

    def f1(flagged: Array) -> Array:
        tp, fp = positives @ flagged, negatives @ flagged
        return ratio(2 * tp, tp + fp + positives.sum())

    def f1_without_each(kept: list[int]) -> Array:
        return f1(hits[:, kept].sum(1, keepdims=True) > hits[:, kept])

    kept = list(range(len(names)))
    alone = hits * (hits.sum(1, keepdims=True) == 1)
    rules = {
        name: {"unique_positives": float(unique), "f1_without": number(without)}
        for name, unique, without in zip(names, positives @ alone, f1_without_each(kept), strict=True)
    }
    best = with_all = f1(hits.sum(1) > 0)
    dropped = []
    while len(kept) > 1 and positives.sum() and (options := f1_without_each(kept)).max() >= best:
        best = options.max()
        dropped.append(names[kept.pop(int(np.argmax(options)))])
    subset = {"keep": [names[index] for index in kept], "drop": dropped, "f1": number(best)}
    return {"rules": rules, "f1": number(with_all), "best_subset": subset}
