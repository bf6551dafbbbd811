"""How the scores were spread in each step. A busy table gives a sample of each hour."""

from datetime import datetime

import numpy as np
from msgspec import Struct

from monitor.counting.slices import NO_SLICE, SliceIndex
from monitor.present.sampling import sample_of, sample_of_each_hour
from monitor.present.tally import Stored, Tally
from monitor.scoring.arrays import Array
from monitor.scoring.counts import WHOLE_MODEL, Plane
from monitor.scoring.lookback import Counted
from monitor.signals.mix import SAMPLED_ROWS_AN_HOUR
from monitor.signals.series import STEP_MINUTES, Series
from monitor.source.groups import Groups, Kept
from monitor.source.predictions import Scope
from monitor.source.present import score_counts, score_sample
from monitor.source.reader import Reader
from monitor.source.schema import FLAGGED
from monitor.source.values import FIRST_CLASS
from monitor.times import DAY_MINUTES, HOUR_MINUTES, Span, clip_spans, minute_of

_SAMPLE_ROWS = 20_000
_RECENT_ROWS_AN_HOUR = 15_000
_HOURS_PER_STATEMENT = 2000
_MINUTES_AT_ONCE = 3 * DAY_MINUTES
_OF_ALL = (0.25, 0.5, 0.75, 0.9, 0.975)
_OF_A_SIDE = (0.06, 0.125, 0.25, 0.375, 0.5, 0.625, 0.75, 0.82, 0.94, 0.99)
BINS_LAST = 14 * DAY_MINUTES
_GROWTH = 4


class ScoreBins(Struct, frozen=True):
    edges: tuple[float, ...] = ()
    """Empty where the model has no scores."""
    coarse_edges: tuple[float, ...] = ()
    """Those of them by which the spread is judged."""
    chosen_at: int = 0
    rows: float = 0
    """That there were then."""

    def __len__(self) -> int:
        return len(self.edges) + 1

    def is_outdated(self, minute: int, *, rows: float) -> bool:
        return rows > _GROWTH * self.rows or (rows > 0 and not self.chosen_at <= minute < self.chosen_at + BINS_LAST)

    @property
    def coarse_bins(self) -> Array:
        """[bin]"""
        return np.searchsorted(self.coarse_edges, [-np.inf, *self.edges], side="right")


def choose_bins(reader: Reader, counts: Counted, span: Span, now: datetime, *, rows: float) -> ScoreBins:
    """Each side gets its own quantiles, and the scores beyond those that were seen get a bin at each end."""
    if not (spans := sample_of(counts, span, rows=_SAMPLE_ROWS)):
        return ScoreBins()
    decision, scores, held = score_sample(reader, Scope(spans, now), limit=5 * _SAMPLE_ROWS)
    if not len(scores):
        return ScoreBins(chosen_at=span[1], rows=rows)

    def quantiles(among: Array, shares: tuple[float, ...]) -> list[float]:
        if not among.any():
            return []
        return list(np.quantile(scores[among], shares, weights=held[among], method="inverted_cdf").tolist())

    lowest, highest = float(scores.min()), float(scores.max())
    everywhere = np.ones(len(scores), bool)
    sides = [everywhere] if reader.model.classes else [decision == FLAGGED, decision != FLAGGED]
    # Where most rows share the lowest score, the quantiles are all that one, and the next is what sets them apart.
    above_lowest = float(scores[scores > lowest].min(initial=highest))
    coarse = {max(edge, above_lowest) for edge in quantiles(everywhere, _OF_ALL)}
    fine = [edge for side in sides for edge in quantiles(side, _OF_A_SIDE)]
    margin = 0.01 * (highest - lowest) + 1e-6 * max(abs(lowest), abs(highest), 1e-6)
    edges = {lowest - margin, *coarse, *(edge for edge in fine if edge > lowest), highest + margin}
    return ScoreBins(tuple(sorted(edges)), tuple(sorted(coarse)), chosen_at=span[1], rows=rows)


class ScoreHistory:
    """The whole model's scores are kept by step, and the segment values' by the hour."""

    def __init__(self, reader: Reader, stored: Stored, bins: ScoreBins) -> None:
        self._reader, self._decisions, self.bins = reader, reader.model.layout.classes, bins
        self._whole_model, self._segments = self.tallies = Tally("scores", stored), Tally("segment scores", stored)

    @property
    def _places(self) -> int:
        return self._decisions * len(self.bins)

    def start_again(self, bins: ScoreBins) -> None:
        self.bins = bins
        for tally in self.tallies:
            tally.clear()

    def read(self, hours: list[Span], counts: Counted, slices: SliceIndex, now: datetime, *, recent: int) -> None:
        """Hours before the minute `recent` are only the past that others are held to, and are read more coarsely."""
        if not (hours and self.bins.edges):
            return
        (first, _), (_, end), kept = hours[0], hours[-1], slices.kept()
        parts = ((first, recent, SAMPLED_ROWS_AN_HOUR, HOUR_MINUTES), (recent, end, _RECENT_ROWS_AN_HOUR, STEP_MINUTES))
        for start, stop, rows, minutes in parts:
            length = _HOURS_PER_STATEMENT * HOUR_MINUTES * SAMPLED_ROWS_AN_HOUR // rows // HOUR_MINUTES * HOUR_MINUTES
            for chunk in range(start, stop, length):
                spans = clip_spans(hours, chunk, min(chunk + length, stop))
                if sample := clip_spans(sample_of_each_hour(counts, spans, rows=rows), first, minute_of(now)):
                    groups = score_counts(
                        self._reader, Scope(sample, now), kept, list(self.bins.edges), minutes=minutes
                    )
                    self._replace(spans, groups, slices, kept, minutes=minutes)

    def _replace(self, spans: list[Span], groups: Groups, slices: SliceIndex, kept: Kept, *, minutes: int) -> None:
        """A few days at a time, since each group adds to a value of every segment."""
        minute = groups.keys["block"] * minutes
        for first in range(spans[0][0], spans[-1][1], _MINUTES_AT_ONCE):
            some = (groups.decision >= FIRST_CLASS) & (minute >= first) & (minute < first + _MINUTES_AT_ONCE)
            if within := clip_spans(spans, first, first + _MINUTES_AT_ONCE):
                self._tally(within, groups.take(some), slices, kept, minutes=minutes)

    def _tally(self, spans: list[Span], groups: Groups, slices: SliceIndex, kept: Kept, *, minutes: int) -> None:
        minute, rows = groups.keys["block"] * minutes, groups.sums[Plane.ROWS]
        place = (groups.decision - FIRST_CLASS) * len(self.bins) + groups.keys["bin"]
        self._whole_model.replace(spans, minute=minute, place=place, value=rows)
        if len(indices := np.array(slices.find(groups, kept))):
            hour, place, rows = np.broadcast_arrays(
                minute // HOUR_MINUTES * HOUR_MINUTES, indices * self._places + place, rows
            )
            has_slice = indices != NO_SLICE
            self._segments.replace(spans, minute=hour[has_slice], place=place[has_slice], value=rows[has_slice])

    def rows(self, span: Span, *, slices: int) -> Array:
        """[slice, decision, bin], of the steps or hours that the span touches."""
        start, end = span
        rows = self._segments.total((start // HOUR_MINUTES * HOUR_MINUTES, end), places=slices * self._places)
        rows = rows.reshape(slices, self._places)
        rows[WHOLE_MODEL] = self._whole_model.total((start // STEP_MINUTES * STEP_MINUTES, end), places=self._places)
        return rows.reshape(slices, self._decisions, -1)

    def coarse_rows(self, span: Span, *, slices: int) -> Array:
        """[slice, coarse bin]"""
        coarse = self.bins.coarse_bins
        return np.asarray(self.rows(span, slices=slices).sum(1) @ np.eye(coarse.max() + 1)[coarse])

    def series(self, span: Span) -> Series:
        """By coarse bin."""
        cells = np.tile(self.bins.coarse_bins, self._decisions)
        return self._whole_model.series(span, places=self._places, cell_of_place=cells)
