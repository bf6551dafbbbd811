"""Reads what a window's rows say beyond their counts: curves, their areas, and what each rule adds."""

from dataclasses import replace

import numpy as np

from monitor.config.model import Model
from monitor.counting.histograms import BySlice, HistogramReader
from monitor.counting.piecemeal import Clock, Piecemeal
from monitor.counting.slices import SliceIndex
from monitor.results.curves import Analysis, Areas, Curve
from monitor.results.windows import RuleSet
from monitor.scoring.arrays import Array, number, numbers
from monitor.scoring.catalog import AREAS
from monitor.scoring.counts import NEGATIVE_CLASS, POSITIVE_CLASS, WHOLE_MODEL, Plane
from monitor.scoring.curves import Histogram
from monitor.scoring.rules import rule_set
from monitor.scoring.window import AreasByClass
from monitor.source.groups import Kept, as_sample
from monitor.source.predictions import Scope
from monitor.source.reader import Reader
from monitor.source.values import FIRST_CLASS

_CURVE_POINTS = 160


def analyse(
    reader: Reader,
    slices: SliceIndex,
    scope: Scope,
    *,
    rows: float,
    weights: Array | None,
    clock: Clock | None = None,
) -> Piecemeal[Analysis]:
    """`weights` are the window's `sampling_weights`. For `clock`, see `HistogramReader`."""
    # One column at a time, since the groups of several would multiply.
    by_column: list[Kept] = [{column: values} for column, values in slices.kept().items()] or [{}]
    areas: dict[int, list[Areas]] = {of_class: [] for of_class in reader.schema.scores}
    curves = {}
    for of_class in reader.schema.scores if rows else ():
        histograms = HistogramReader(
            reader=reader,
            slices=slices,
            scope=scope,
            rows=rows,
            of_class=of_class,
            weights=weights,
            needs_unlabeled=False,
            clock=clock,
        )
        by_slice: BySlice = {}
        for kept in by_column:
            by_slice |= yield from histograms.by_slice_piecemeal(kept, Histogram.coarse_bins)
        areas[of_class] = [
            Areas(index, number(histogram.average_precision()), number(histogram.roc_auc()))
            for index, histogram in by_slice.items()
        ]
        if len(by_slice[WHOLE_MODEL]):
            curves[of_class] = _curve(reader.model, by_slice[WHOLE_MODEL])
    latest = replace(scope, now=clock()) if clock else scope
    rules = read_rule_set(reader, latest, weights) if reader.model.rules else None
    return Analysis(areas=areas, curves=curves, rule_set=rules, lag=reader.model.lag.total_seconds(), rows=rows)


def areas_as_arrays(analysis: Analysis | None, *, slices: int) -> AreasByClass:
    by_class = {}
    for of_class, listed in analysis.areas.items() if analysis else ():
        by_class[of_class] = np.full((slices, len(AREAS)), np.nan)
        for areas in listed:
            by_class[of_class][areas.slice_index] = [getattr(areas, name) for name in AREAS]
    return by_class


def _curve(model: Model, histogram: Histogram) -> Curve:
    bins = histogram.outline(_CURVE_POINTS)
    flagging_each = histogram.sweep(days=1)[bins + 1]
    precision, recall, f1 = (numbers(flagging_each.value(name).round(4)) for name in ("precision", "recall", "f1"))
    return Curve(list(map(model.oriented, histogram.low[bins].tolist())), precision, recall, f1)


def read_rule_set(reader: Reader, scope: Scope, weights: Array | None) -> RuleSet:
    groups = as_sample(reader.rule_patterns(scope), weights)
    weight = groups.sums.get(Plane.WEIGHTS, groups.sums[Plane.ROWS])
    positives, negatives = (weight * (groups.truth == FIRST_CLASS + one) for one in (POSITIVE_CLASS, NEGATIVE_CLASS))
    return rule_set(list(reader.model.rules), groups.rules, positives=positives, negatives=negatives)
