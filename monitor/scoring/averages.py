"""A multi-class model's averages over its classes."""

import numpy as np

from monitor.scoring.arrays import Array, ratio
from monitor.scoring.catalog import Average, Metric
from monitor.scoring.counts import Counts
from monitor.scoring.formulas import Scores, formulas
from monitor.scoring.intervals import IntervalMethod, Z


def average(metric: Metric, *, by_class: Counts, accuracy: Scores, intervals: IntervalMethod | None) -> Scores:
    is_weighted = metric.average is Average.WEIGHTED
    if metric.average is Average.MICRO or (is_weighted and metric.averaged == "recall"):
        return accuracy  # With one label a row, these equal it.
    classes = formulas(metric.averaged).scores(by_class, days=1, intervals=intervals)
    weight = by_class.weights.positives[..., None] if is_weighted else np.ones(classes.value.shape)
    share = _shares(weight, is_defined=~np.isnan(classes.value))
    mean = np.where(np.isnan(share).all(0), np.nan, np.nansum(share * classes.value, 0))

    # Each distance from a class's value to its bound is taken as a standard error, which keeps the skew of small ones.
    down, up = (np.nansum((share * (bound - classes.value)) ** 2, 0) for bound in (classes.low, classes.high))
    # An error counts against two classes, so F-scores, and weights by support, move together.
    if is_weighted or metric.averaged not in ("precision", "recall"):
        down, up = 2 * down, 2 * up
    down, up = np.minimum(down, mean**2), np.minimum(up, (1 - mean) ** 2)
    if is_weighted:  # The classes' shares of the rows are a sample too.
        variance = ratio(np.nansum(weight * (classes.value - mean) ** 2, 0), weight.sum(0))
        spread = Z**2 * ratio(variance, accuracy.support)
        down, up = down + spread, up + spread
    return Scores(mean, (mean - np.sqrt(down)).clip(0), (mean + np.sqrt(up)).clip(max=1), accuracy.support)


def _shares(weight: Array, *, is_defined: Array) -> Array:
    """Of the classes whose value is defined. If none of those has weight they share alike, as in scikit-learn."""
    weight = np.where(is_defined, weight, 0)
    weight = np.where(weight.sum(0) > 0, weight, is_defined)
    return ratio(weight, weight.sum(0))
