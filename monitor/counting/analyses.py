"""Keeps each window's analysis, and reads it again when that is due."""

import logging
import math
import sys
from collections.abc import Collection, Mapping
from datetime import UTC, datetime
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from monitor.config.model import Model
from monitor.counting.analysis import analyse
from monitor.counting.histograms import pauses_in_a_pass
from monitor.counting.model_counts import ModelCounts
from monitor.counting.piecemeal import Clock, Piecemeal, finished, go_on
from monitor.counting.schedule import refresh_period, rows_have_changed, window_read_is_due
from monitor.errors import SourceError
from monitor.results.curves import Analysis
from monitor.scoring.counts import Confusion
from monitor.scoring.lookback import last
from monitor.scoring.movement import bearing, has_moved
from monitor.scoring.window import sampling_weights
from monitor.source.predictions import Scope

log = logging.getLogger(__name__)

_RETRIES_PER_PERIOD = 6
_LONG_READ_ROWS = 200_000
_PASSES_PER_PERIOD = 6


class _LongRead(NamedTuple):
    """Of the window's span when the read began."""

    began: datetime
    work: Piecemeal[Analysis]
    pieces_a_cycle: int


class AnalysisTimes(Struct, frozen=True):
    read_at: dict[str, datetime] = {}
    """By window."""
    slice_changes: int = 0
    """As the counts had it then."""


class Analyses:
    def __init__(self, by_window: Mapping[str, Analysis] | None = None, times: AnalysisTimes | None = None) -> None:
        self.by_window = dict(by_window or {})
        self.times = times or AnalysisTimes()
        self._long_reads: dict[str, _LongRead] = {}
        self._now = datetime.min.replace(tzinfo=UTC)

    @property
    def has_long_reads(self) -> bool:
        return bool(self._long_reads)

    def distrust(self) -> None:
        self.times, self._long_reads = AnalysisTimes(), {}

    def expire(self, windows: Collection[str]) -> None:
        read_at = {window: at for window, at in self.times.read_at.items() if window not in windows}
        self.times = replace(self.times, read_at=read_at)

    def refresh(self, counts: ModelCounts, now: datetime, *, in_a_hurry: bool = False) -> None:
        """Those that are due. A failure is no reason to fail a cycle whose counts are good.

        In a hurry, a long read that the counts don't call for is left to `go_on_reading`.
        """
        model, self._now, by_window, read_at, long_reads = counts.model, now, {}, {}, {}
        for window in model.windows:
            confusion = counts.by_window_time.confusion(model.window_at(window, now))
            rows = float(confusion.whole_model.rows)
            still_fits = self._still_fits(counts, window, confusion)
            is_due = not still_fits or self._is_due(model, window, now, rows=rows)
            if in_a_hurry and still_fits and is_due and rows > _LONG_READ_ROWS:
                long_reads[window] = self._long_read(counts, window, now, rows=rows)
            if is_due and window not in long_reads:
                by_window[window], read_at[window] = finished(self._read(counts, window, now)), now
            else:
                by_window[window], read_at[window] = self.by_window[window], self.times.read_at[window]
        self.by_window, self._long_reads = by_window, long_reads
        self.times = AnalysisTimes(read_at, counts.slice_changes)

    def go_on_reading(self) -> bool:
        """One cycle's share of each long read. Tells whether any has ended."""
        before = len(self._long_reads)
        for window, read in list(self._long_reads.items()):
            if analysis := go_on(read.work, pieces=read.pieces_a_cycle):
                self.by_window = self.by_window | {window: analysis}
                self.times = replace(self.times, read_at=self.times.read_at | {window: read.began})
                del self._long_reads[window]
        return len(self._long_reads) < before

    def _long_read(self, counts: ModelCounts, window: str, now: datetime, *, rows: float) -> _LongRead:
        """The one that is under way, or else a new one. After a load it all follows this cycle."""
        model = counts.model
        if rows_have_changed(rows, then=self.by_window[window].rows):
            return _LongRead(now, self._read(counts, window, now), pieces_a_cycle=sys.maxsize)
        if under_way := self._long_reads.get(window):
            return under_way
        pieces = pauses_in_a_pass(rows) * max(len(model.segments), 1) * len(counts.reader.schema.scores)
        cycles = refresh_period(model, window) / _PASSES_PER_PERIOD / model.interval
        work = self._read(counts, window, now, clock=lambda: self._now)
        return _LongRead(now, work, pieces_a_cycle=max(math.ceil(pieces / cycles), 1))

    def _read(
        self, counts: ModelCounts, window: str, now: datetime, *, clock: Clock | None = None
    ) -> Piecemeal[Analysis]:
        model, span = counts.model, counts.model.window_at(window, now)
        confusion, scope = counts.by_window_time.confusion(span), Scope([span], now, counts.by_window_time.by_label)
        rows = float(confusion.whole_model.rows)
        weights = sampling_weights(model.scoring, counts.lookback(now), last(model.window_minutes[window]))
        try:
            analysis = yield from analyse(counts.reader, counts.slices, scope, rows=rows, weights=weights, clock=clock)
        except SourceError as error:
            if not (window in self.by_window and self.by_window[window].error):
                log.warning("%s: no curves for the %s window: %s", model.name, window, error)
            return Analysis(error=str(error), lag=model.lag.total_seconds(), rows=rows)
        return replace(analysis, bearing=bearing(confusion))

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
