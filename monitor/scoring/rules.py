"""Which rules earn their place."""

from collections.abc import Sequence

import numpy as np

from monitor.results.windows import RuleSet, RuleShare, Subset
from monitor.scoring.arrays import Array, number, ratio


def rule_set(names: Sequence[str], hits: Array, *, positives: Array, negatives: Array) -> RuleSet:
    """`hits` is [pattern, rule]. The other two give the weight of each pattern's rows by label."""
    hits = hits.astype(int)

    def f1(flagged: Array) -> Array:
        tp, fp = positives @ flagged, negatives @ flagged
        return ratio(2 * tp, tp + fp + positives.sum())

    def f1_without_each(kept: list[int]) -> Array:
        another_hits = hits[:, kept].sum(1, keepdims=True) > hits[:, kept]
        return f1(another_hits)

    kept = list(range(len(names)))
    hits_alone = hits * (hits.sum(1, keepdims=True) == 1)
    shares = {
        name: RuleShare(unique_positives=float(unique), f1_without=number(without))
        for name, unique, without in zip(names, positives @ hits_alone, f1_without_each(kept), strict=True)
    }
    best = with_all = f1(hits.sum(1) > 0)
    dropped = []
    while len(kept) > 1 and positives.sum():
        options = f1_without_each(kept)
        if options.max() < best:
            break
        best = options.max()
        dropped.append(names[kept.pop(int(np.argmax(options)))])
    subset = Subset(keep=tuple(names[index] for index in kept), drop=tuple(dropped), f1=number(best))
    return RuleSet(shares, f1=number(with_all), best_subset=subset)
