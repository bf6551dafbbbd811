"""Reads what a window's rows say beyond their counts, and keeps it until it is due again."""

import logging
from collections.abc import Collection, Mapping
from datetime import datetime

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from monitor.config.model import Model
from monitor.counting.histograms import HistogramReader
from monitor.counting.model_counts import ModelCounts
from monitor.counting.schedule import refresh_period, window_read_is_due
from monitor.counting.slices import SliceIndex
from monitor.errors import SourceError
from monitor.results.curves import Analysis, Areas, Curve
from monitor.results.windows import RuleSet
from monitor.scoring.arrays import Array, number, numbers
from monitor.scoring.catalog import AREAS
from monitor.scoring.counts import NEGATIVE_CLASS, POSITIVE_CLASS, WHOLE_MODEL, Confusion, Plane
from monitor.scoring.curves import Histogram
from monitor.scoring.lookback import last
from monitor.scoring.movement import bearing, has_moved
from monitor.scoring.rules import rule_set
from monitor.scoring.window import AreasByClass, sampling_weights
from monitor.source.groups import Kept, as_sample
from monitor.source.predictions import Scope
from monitor.source.reader import Reader
from monitor.source.values import FIRST_CLASS

log = logging.getLogger(__name__)

_CURVE_POINTS = 160
_RETRIES_PER_PERIOD = 6
_LONG_READ_ROWS = 200_000


class AnalysisTimes(Struct, frozen=True):
    read_at: dict[str, datetime] = {}
    """By window."""
    slice_changes: int = 0
    """As the counts had it then."""


class Analyses:
    def __init__(self, by_window: Mapping[str, Analysis] | None = None, times: AnalysisTimes | None = None) -> None:
        self.by_window = dict(by_window or {})
        self.times = times or AnalysisTimes()
        self.postponed = False
        """Whether the last refresh left a read for later."""

    def distrust(self) -> None:
        self.times = AnalysisTimes()

    def expire(self, windows: Collection[str]) -> None:
        read_at = {window: at for window, at in self.times.read_at.items() if window not in windows}
        self.times = replace(self.times, read_at=read_at)

    def refresh(self, counts: ModelCounts, now: datetime, *, in_a_hurry: bool = False) -> None:
        """Those that are due. A failure is no reason to fail a cycle whose counts are good.

        In a hurry, a long read that is only due by the clock is left for later.
        """
        model, by_window, read_at, self.postponed = counts.model, {}, {}, False
        for window in model.windows:
            span = model.window_at(window, now)
            confusion = counts.by_window_time.confusion(span)
            rows = float(confusion.whole_model.rows)
            still_fits = self._still_fits(counts, window, confusion)
            is_due = not still_fits or self._is_due(model, window, now, rows=rows)
            if in_a_hurry and still_fits and is_due and rows > _LONG_READ_ROWS:
                is_due, self.postponed = False, True
            if not is_due:
                by_window[window], read_at[window] = self.by_window[window], self.times.read_at[window]
                continue
            try:
                ages = last(model.window_minutes[window])
                weights = sampling_weights(model.scoring, counts.lookback(now), ages)
                scope = Scope([span], now, counts.by_window_time.by_label)
                analysis = analyse(counts.reader, counts.slices, scope, rows=rows, weights=weights)
                by_window[window] = replace(analysis, bearing=bearing(confusion))
            except SourceError as error:
                if not (window in self.by_window and self.by_window[window].error):
                    log.warning("%s: no curves for the %s window: %s", model.name, window, error)
                by_window[window] = Analysis(error=str(error), lag=model.lag.total_seconds(), rows=rows)
            read_at[window] = now
        self.by_window, self.times = by_window, AnalysisTimes(read_at, counts.slice_changes)

    def _still_fits(self, counts: ModelCounts, window: str, confusion: Confusion) -> bool:
        known, lag = self.by_window.get(window), counts.model.lag.total_seconds()
        if not (known and window in self.times.read_at):
            return False
        if known.lag != lag or self.times.slice_changes != counts.slice_changes:
            return False
        return bool(known.error or (known.bearing and not has_moved(confusion, since=known.bearing)))

    def _is_due(self, model: Model, window: str, now: datetime, *, rows: float) -> bool:
        known, read_at = self.by_window[window], self.times.read_at[window]
        period = refresh_period(model, window) / (_RETRIES_PER_PERIOD if known.error else 1)
        return window_read_is_due(model, read_at, now, period=period, rows=rows, rows_then=known.rows)


def analyse(reader: Reader, slices: SliceIndex, scope: Scope, *, rows: float, weights: Array | None) -> Analysis:
    """`weights` are the window's `sampling_weights`."""
    # One column at a time, since the groups of several would multiply.
    by_column: list[Kept] = [{column: values} for column, values in slices.kept().items()] or [{}]
    areas: dict[int, list[Areas]] = {of_class: [] for of_class in reader.schema.scores}
    curves = {}
    for of_class in reader.schema.scores if rows else ():
        histograms = HistogramReader(
            reader=reader, slices=slices, scope=scope, rows=rows, of_class=of_class, weights=weights
        )
        by_slice: dict[int, Histogram] = {}
        for kept in by_column:
            by_slice |= histograms.by_slice(kept, Histogram.coarse_bins)
        areas[of_class] = [
            Areas(index, number(histogram.average_precision()), number(histogram.roc_auc()))
            for index, histogram in by_slice.items()
        ]
        if len(by_slice[WHOLE_MODEL]):
            curves[of_class] = _curve(reader.model, by_slice[WHOLE_MODEL])
    rules = read_rule_set(reader, scope, weights) if reader.model.rules else None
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
