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
from monitor.counting.new_labels import Look, SeenLabels, look_for_labels
from monitor.counting.quarters import minutes_of
from monitor.counting.recounter import Recounter
from monitor.counting.schedule import CHEAP_ROWS
from monitor.scoring.arrays import Array
from monitor.source.arrivals import Digests, Stream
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
    streams: dict[int, SeenLabels] = {}
    """By their place in `Schema.streams`."""
    extra_rows: float = 0
    """Read in looking around changes. They are forgiven at the audit's pace."""


class CatchUp(NamedTuple):
    first_late: int | None
    """The first minute that gained rows long after its time."""
    repairs: int
    """Minutes that changed though nothing had pointed to them."""
    newest_label: float | None


class _Tail(NamedTuple):
    """The newest minutes, which every cycle recounts."""

    span: Span
    frontier: Frontier
    on_time_from: int
    """A row that turns up in an earlier minute is late."""
    rows: dict[int, int]
    """By minute, before the recount."""


class _Followed(NamedTuple):
    frontier: Frontier
    first_late: int | None
    shrunk: list[Span]
    has_emptied: bool


class _Around(NamedTuple):
    rows: float
    repairs: int


class Tracker:
    def __init__(self, reader: Reader, counts: MinuteCounts, progress: Progress) -> None:
        self._reader, self._model, self.counts = reader, reader.model, counts
        self.progress = progress
        self._digests: dict[int, Digests] = {}

    @property
    def is_complete(self) -> bool:
        return minutes_in([self.progress.counted]) >= self._model.kept_minutes

    def request_full_audit(self) -> None:
        self.progress = replace(self.progress, full_audit_due=True)

    def distrust(self) -> None:
        """After an outage the table may be another, so the windows are recounted. That resumes if it is cut short."""
        _, end = self.progress.counted
        if self.is_complete and not self.progress.unverified:
            model = self._model
            minutes = model.kept_minutes - model.counted_minutes + max(model.window_minutes.values())
            self.progress = replace(self.progress, unverified=(end - minutes, end))

    def backfill(self, now: datetime) -> Iterator[float]:
        """Counts what the lookback still lacks, newest first. After each chunk it yields the share that is done."""
        (first, end), size = self.progress.counted, self._model.kept_minutes
        for chunk in Recounter(self._reader, self.counts, now).in_chunks([(end - size, first)]):
            self.progress = replace(self.progress, counted=(chunk.first_minute, end))
            yield (end - chunk.first_minute) / size

    def catch_up(self, now: datetime, *, also_since: int | None = None) -> CatchUp:
        """Recounts the newest rows, what new labels touched and the audit's share, and then around any surprise."""
        model, counts, recounter = self._model, self.counts, Recounter(self._reader, self.counts, now)
        first, counted_until = self._drop_what_has_left(now)
        held = (first, end := model.kept_at(now)[1])
        looks, tail = self._look_for_labels(now), self._tail(first, counted_until, end)
        quarters = {quarter for look in looks for quarter in look.quarters}
        touched = clip_spans(minutes_of(quarters), *held)
        anywhere = [span for look in looks for span in look.spans]
        in_full = clip_spans([*anywhere, tail.span, self._newly_assumed(now), (also_since or end, end)], *held)
        audit_minutes = self._audit_minutes(now, rows=counts.rows(held))
        audit = clip_spans(self._on_the_ring(model.kept_at(now)[0], audit_minutes), *held)
        audited_before = counts.cells(audit)

        self._verify(recounter, held)
        recounter.recount(self._long_silence(tail), size_is_known=False)
        by_quarters = recounter.gains_by_quarters(touched)
        whole_minutes = [*in_full, *audit] if by_quarters else [*in_full, *audit, *touched]
        recounter.recount(whole_minutes, size_is_known=end - self.progress.counted[1] < DAY_MINUTES)
        if by_quarters:
            recounter.recount_quarters(quarters, within=touched)
        followed = self._follow(tail, recounter, now, within=held)

        surprises = subtract_spans(spans_of(recounter.changed), [*in_full, *touched])
        is_drastic = followed.has_emptied or _differ_much(audited_before, counts.cells(audit))
        extra_rows = max(self.progress.extra_rows - counts.rows(held) * audit_minutes / model.kept_minutes, 0)
        around = _Around(rows=0, repairs=0)
        # Without a limit, a trickle of edits would have all recounted each cycle.
        if is_drastic or extra_rows <= counts.rows(held):
            around = self._look_around(recounter, [*surprises, *followed.shrunk], within=held)
        frontier = followed.frontier
        if followed.shrunk:
            frontier = replace(self._find_frontier(held), holds=frontier.holds)

        self._digests = {place: look.digests for place, look in enumerate(looks)}
        self.progress = Progress(
            counted=held,
            looked_at=now,
            audited=(self.progress.audited + audit_minutes) % model.kept_minutes,
            frontier=frontier if first < end else None,
            streams={place: look.seen for place, look in enumerate(looks)},
            extra_rows=extra_rows + around.rows,
        )
        of_labels = looks[: len(self._reader.schema.sources)]
        newest_label = max(filter(None, (look.newest for look in of_labels)), default=None)
        return CatchUp(followed.first_late, repairs=minutes_in(surprises) + around.repairs, newest_label=newest_label)

    def _newly_assumed(self, now: datetime) -> Span:
        """The minutes whose unlabeled rows have become negatives since the last look."""
        model, looked_at = self._model, self.progress.looked_at
        return (model.end_at(looked_at), model.end_at(now)) if looked_at and model.assume_negative_after else (0, 0)

    def _tail(self, first: int, counted_until: int, end: int) -> _Tail:
        # A prediction can be committed a little after its time, just as a label can.
        on_time_from = counted_until - math.ceil(self._model.overlap / MINUTE)
        frontier = self.progress.frontier or self._find_frontier((first, counted_until))
        span = (max(min(on_time_from, frontier.start), first), end)
        return _Tail(span, frontier, on_time_from, rows=self.counts.rows_by_minute(span))

    def _follow(self, tail: _Tail, recounter: Recounter, now: datetime, *, within: Span) -> _Followed:
        """After the tail's recount. If rows have landed late, others may have landed just before them."""
        rows = self.counts.rows_by_minute(tail.span)
        first_grown = min(grown_minutes(tail.rows, rows), default=None)
        frontier = tail.frontier.advance(rows, first_grown, now, self._model.overlap)
        first_late = first_grown if first_grown is not None and first_grown < tail.on_time_from else None
        if first_late is not None:
            recounter.recount(clip_spans([(frontier.start, first_late)], *within), size_is_known=True)
        # By label time, a correction takes a row out of its minute in the ordinary way.
        shrunk = [] if self.counts.by_label else spans_of(grown_minutes(rows, tail.rows))
        return _Followed(frontier, first_late, shrunk, has_emptied=bool(tail.rows and not rows))

    def _drop_what_has_left(self, now: datetime) -> Span:
        """Returns what stays of the counted minutes. If none does, that is an empty span at the lookback's end."""
        start, end = self._model.kept_at(now)
        (kept,) = clip_spans([self.progress.counted], start, end) or [(end, end)]
        self.counts.keep_only(kept)
        return kept

    def _audit_minutes(self, now: datetime, *, rows: float) -> int:
        """Enough to come round within `audit`, and more where that is cheap."""
        model, looked_at = self._model, self.progress.looked_at
        # If the clock went back, labels that were known no longer are.
        if (
            not self._reader.schema.has_label_times
            or self.progress.full_audit_due
            or looked_at is None
            or now < looked_at
        ):
            return model.kept_minutes
        period = max(model.audit - model.interval, model.interval)
        share = max((now - looked_at) / period, CHEAP_ROWS / max(rows, 1))
        return min(math.ceil(share * model.kept_minutes), model.kept_minutes)

    def _on_the_ring(self, start_of_lookback: int, minutes: int) -> list[Span]:
        """A minute keeps its place on the ring as the lookback slides, so each is visited once a round."""
        size = self._model.kept_minutes
        first = start_of_lookback + (self.progress.audited - start_of_lookback) % size
        return [(first, first + minutes), (first - size, first + minutes - size)]

    def _look_for_labels(self, now: datetime) -> list[Look]:
        """In each stream."""
        model, schema, lookback = self._model, self._reader.schema, self._model.kept_at(now)
        if not schema.has_label_times:
            return [Look.at_everything(lookback)]
        looks, looked_at = [], self.progress.looked_at
        for place, source in enumerate(schema.streams):
            stream = Stream(schema, source, now, by_label=self.counts.by_label)
            if looked_at and looked_at <= now <= looked_at + model.audit:
                seen = self.progress.streams.get(place, SeenLabels())
                digests = self._digests.get(place, Digests.of_nothing())
                looks.append(look_for_labels(model, stream, seen, digests, looked_at=looked_at, now=now))
            else:
                afresh = look_for_labels(model, stream, SeenLabels(), Digests.of_nothing(), looked_at=now, now=now)
                looks.append(afresh._replace(spans=[lookback]))
        if any(look.met_irregular_time for look in looks):
            self._reader.stop_relying_on_plain_times()
        return looks

    def _find_frontier(self, counted: Span) -> Frontier:
        first, last = counted
        return Frontier.find(lambda since: self.counts.rows_by_minute((since, last)), earliest=first, latest=last)

    def _verify(self, recounter: Recounter, counted: Span) -> None:
        if self.progress.unverified:
            start, _ = self.progress.unverified
            for chunk in recounter.in_chunks(clip_spans([self.progress.unverified], *counted)):
                self.progress = replace(self.progress, unverified=(start, chunk.first_minute))
            self.progress = replace(self.progress, unverified=None)

    def _long_silence(self, tail: _Tail) -> list[Span]:
        """Days without a row may all be filled by one load, which could be too much for one statement."""
        start, end = tail.span
        start = max(tail.rows) + 1 if tail.rows else start
        seeks = self._reader.can_seek(by_label=self.counts.by_label) or not self._reader.schema.dialect.has_indexes
        return [(start, end)] if seeks and end - start > 2 * DAY_MINUTES else []

    def _look_around(self, recounter: Recounter, changed: list[Span], *, within: Span) -> _Around:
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


def _differ_much(before: Array, after: Array) -> bool:
    return bool(np.abs(after - before).sum() > _DRASTIC_SHARE * max(before.sum(), after.sum()))
