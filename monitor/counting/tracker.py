"""Decides which minutes each cycle recounts, so that one time axis stays true to the source."""

import math
from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from monitor.counting.frontier import Frontier, grown_minutes
from monitor.counting.minutes import MinuteCounts
from monitor.counting.new_labels import Digests, Look, SeenLabels, look_for_labels
from monitor.counting.recounter import Recounter
from monitor.counting.schedule import CHEAP_ROWS
from monitor.scoring.arrays import Array
from monitor.source.reader import Reader
from monitor.times import DAY_MINUTES, HOUR_MINUTES, MINUTE, Span, clip_spans, minutes_in, spans_of, subtract_spans

_DRASTIC_SHARE = 0.5
_FIRST_REACH = DAY_MINUTES + HOUR_MINUTES  # Far enough to find the next of some daily batches.


class Progress(Struct, frozen=True, kw_only=True):
    counted: Span = (0, 0)
    looked_at: datetime | None = None
    """The last look for new labels, by our clock."""
    audited: int = 0
    """The audit's place on a ring of minutes as long as the lookback."""
    full_audit_due: bool = False
    unverified: Span | None = None
    """What must be recounted, after an outage, before results count as fresh."""
    frontier: Frontier | None = None
    labels: SeenLabels = SeenLabels()
    extra_rows: float = 0
    """Read in looking around changes. They are forgiven at the audit's pace."""


class CatchUp(NamedTuple):
    first_late: int | None
    """The first minute that gained rows long after its time."""
    repairs: int
    """Minutes that changed though nothing had pointed to them."""
    newest_label: float | None


class Tracker:
    def __init__(self, reader: Reader, counts: MinuteCounts, progress: Progress) -> None:
        self._reader, self._model, self.counts = reader, reader.model, counts
        self.progress = progress
        self._digests: Digests = {}

    @property
    def is_complete(self) -> bool:
        return minutes_in([self.progress.counted]) >= self._model.counted_minutes

    def request_full_audit(self) -> None:
        self.progress = replace(self.progress, full_audit_due=True)

    def distrust(self) -> None:
        """After an outage the table may be another, so the windows are recounted. That resumes if it is cut short."""
        _, end = self.progress.counted
        if self.is_complete and not self.progress.unverified:
            self.progress = replace(self.progress, unverified=(end - max(self._model.window_minutes.values()), end))

    def backfill(self, now: datetime) -> Iterator[float]:
        """Counts what the lookback still lacks, newest first. After each chunk it yields the share that is done."""
        (first, end), size = self.progress.counted, self._model.counted_minutes
        for chunk in Recounter(self._reader, self.counts, now).in_chunks([(end - size, first)]):
            self.progress = replace(self.progress, counted=(chunk.first_minute, end))
            yield (end - chunk.first_minute) / size

    def catch_up(self, now: datetime, *, also_since: int | None = None) -> CatchUp:
        """Recounts the newest rows, what new labels touched and the audit's share, and then around any surprise."""
        model, counts, recounter = self._model, self.counts, Recounter(self._reader, self.counts, now)
        start_of_lookback, end = model.lookback_at(now)
        first, last = self._drop_what_has_left(now)

        audit_minutes = self._audit_minutes(now, rows=counts.rows((first, last)))
        audit = clip_spans(self._on_the_ring(start_of_lookback, audit_minutes), first, end)
        look = self._look_for_labels(now)
        # A prediction can be committed a little after its time, just as a label can.
        prompt = last - math.ceil(model.overlap / MINUTE)
        frontier = self.progress.frontier or self._find_frontier((first, last))
        tail = (max(min(prompt, frontier.start), first), end)
        expected = clip_spans([*look.touched, tail, (also_since or end, end)], first, end)
        tail_before, audit_before = counts.rows_by_minute(tail), counts.cells(audit)

        size_is_known = end - self.progress.counted[1] < DAY_MINUTES
        self._verify(recounter, (first, end))
        recounter.recount(self._long_silence(tail, newest=max(tail_before, default=None)), size_is_known=False)
        recounter.recount([*expected, *audit], size_is_known=size_is_known)

        tail_after = counts.rows_by_minute(tail)
        first_grown = min(grown_minutes(tail_before, tail_after), default=None)
        frontier = frontier.advance(tail_after, first_grown, now, model.overlap)
        first_late = first_grown if first_grown is not None and first_grown < prompt else None
        if first_late is not None:
            recounter.recount(clip_spans([(frontier.start, first_late)], first, end), size_is_known=True)

        surprises = subtract_spans(spans_of(recounter.changed), expected)
        # By label time, a correction takes a row out of its minute in the ordinary way.
        shrunk = [] if counts.by_label else spans_of(grown_minutes(tail_after, tail_before))
        is_drastic = _differ_much(audit_before, counts.cells(audit)) or (tail_before and not tail_after)
        held = counts.rows((first, end))
        extra_rows = max(self.progress.extra_rows - held * audit_minutes / model.counted_minutes, 0)
        around = _Around(rows=0, repairs=0)
        if is_drastic or extra_rows <= held:  # Else a trickle of silent edits would have all recounted in each cycle.
            around = self._look_around(recounter, [*surprises, *shrunk], within=(first, end))
        if shrunk:
            frontier = replace(self._find_frontier((first, end)), holds=frontier.holds)

        self._digests = look.digests
        self.progress = Progress(
            counted=(first, end),
            looked_at=now,
            audited=(self.progress.audited + audit_minutes) % model.counted_minutes,
            frontier=frontier if first < end else None,
            labels=look.seen,
            extra_rows=extra_rows + around.rows,
        )
        return CatchUp(first_late, repairs=minutes_in(surprises) + around.repairs, newest_label=look.newest)

    def _drop_what_has_left(self, now: datetime) -> Span:
        """Returns what stays of the counted minutes. If none does, that is an empty span at the lookback's end."""
        start, end = self._model.lookback_at(now)
        (kept,) = clip_spans([self.progress.counted], start, end) or [(end, end)]
        self.counts.keep_only(kept)
        return kept

    def _audit_minutes(self, now: datetime, *, rows: float) -> int:
        """Enough to come round within `audit`, and more where that is cheap."""
        model, looked_at = self._model, self.progress.looked_at
        # If the clock went back, labels that were known no longer are.
        if not self._reader.schema.labeled_at or self.progress.full_audit_due or looked_at is None or now < looked_at:
            return model.counted_minutes
        period = max(model.audit - model.interval, model.interval)
        share = max((now - looked_at) / period, CHEAP_ROWS / max(rows, 1))
        return min(math.ceil(share * model.counted_minutes), model.counted_minutes)

    def _on_the_ring(self, start_of_lookback: int, minutes: int) -> list[Span]:
        """A minute keeps its place on the ring as the lookback slides, so each is visited once a round."""
        size = self._model.counted_minutes
        first = start_of_lookback + (self.progress.audited - start_of_lookback) % size
        return [(first, first + minutes), (first - size, first + minutes - size)]

    def _look_for_labels(self, now: datetime) -> Look:
        reader, by_label, lookback = self._reader, self.counts.by_label, self._model.lookback_at(now)
        if not reader.schema.labeled_at:
            return Look(touched=[lookback], seen=SeenLabels(), digests={})
        looked_at = self.progress.looked_at
        if looked_at and looked_at <= now <= looked_at + self._model.audit:
            look = look_for_labels(reader, self.progress.labels, self._digests, looked_at, now, by_label=by_label)
        else:
            look = look_for_labels(reader, SeenLabels(), {}, now, now, by_label=by_label)._replace(touched=[lookback])
        if look.met_irregular_time:
            reader.stop_relying_on_plain_times("labeled_at" if by_label else "predicted_at")
        return look

    def _find_frontier(self, counted: Span) -> Frontier:
        first, last = counted
        return Frontier.find(lambda since: self.counts.rows_by_minute((since, last)), earliest=first, latest=last)

    def _verify(self, recounter: Recounter, counted: Span) -> None:
        if self.progress.unverified:
            start, _ = self.progress.unverified
            for chunk in recounter.in_chunks(clip_spans([self.progress.unverified], *counted)):
                self.progress = replace(self.progress, unverified=(start, chunk.first_minute))
            self.progress = replace(self.progress, unverified=None)

    def _long_silence(self, tail: Span, *, newest: int | None) -> list[Span]:
        """Days without a row may all be filled by one load, which could be too much for one statement."""
        start, end = tail if newest is None else (newest + 1, tail[1])
        seeks = self._reader.can_seek(by_label=self.counts.by_label) or not self._reader.schema.dialect.has_indexes
        return [(start, end)] if seeks and end - start > 2 * DAY_MINUTES else []

    def _look_around(self, recounter: Recounter, changed: list[Span], *, within: Span) -> "_Around":
        """A load or a delete seldom ends where the audit's share did.

        So this recounts ever wider rings around the changes, each newest first, until a ring has none.
        """
        reach, rows_read, repairs = _FIRST_REACH, 0.0, 0
        while around := clip_spans([(start - reach, end + reach) for start, end in changed], *within):
            ring = recounter.left_of(around)
            repaired = recounter.recount(ring, size_is_known=False)
            rows = {span: self.counts.rows(span) for span in ring}
            rows_read, repairs = rows_read + sum(rows.values()), repairs + len(repaired)
            # A gap, such as a weekend, says nothing of what lies beyond it.
            gaps = [span for span, held in rows.items() if not held and minutes_in([span]) > DAY_MINUTES / 2]
            changed, reach = [*spans_of(repaired), *gaps], reach * 2
        return _Around(rows_read, repairs)


class _Around(NamedTuple):
    rows: float
    repairs: int


def _differ_much(before: Array, after: Array) -> bool:
    return bool(np.abs(after - before).sum() > _DRASTIC_SHARE * max(before.sum(), after.sum()))
