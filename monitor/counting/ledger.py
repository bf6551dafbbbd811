"""Keeps one tally true to the source, by one operation: recount some minutes and replace them.

That is idempotent, so a crash or an overlap cannot count a row twice, and a corrected or deleted label needs no case
of its own. Backfill, new rows, new labels and the audit differ only in which minutes they ask for.
"""

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from functools import partial
from typing import Any

import numpy as np

from monitor.config.model import Model
from monitor.counting.frontier import Frontier, grown_minutes
from monitor.counting.new_labels import SeenLabels
from monitor.counting.overlap import overlapped
from monitor.counting.slots import Slots
from monitor.scoring.counts import Array
from monitor.scoring.tally import Tally
from monitor.source.groups import Groups
from monitor.source.reader import Kept, Reader
from monitor.source.rows import Scope
from monitor.times import DAY_MINUTES, HOUR_MINUTES, MINUTE, Span, clip_spans, spans_of, subtract_spans

CHEAP_ROWS = 5000
"""Reading this many rows costs about as much as a statement that reads none."""

_GROUPS_PER_STATEMENT = 100_000
ROWS_PER_STATEMENT = 2_000_000
_SPANS_PER_STATEMENT = 5000
_DRASTIC_SHARE = 0.5
_FIRST_REACH = DAY_MINUTES + HOUR_MINUTES  # Far enough to find the next of some daily batches.


@dataclass
class Progress:
    counted: Span = (0, 0)
    cursor: float = 0
    """The time of the last look for new labels, by our clock."""
    audited: int = 0
    """The audit's place on a ring of minutes as long as the lookback."""
    full_audit_due: bool = False
    unverified: Span | None = None
    """What must be recounted, after an outage, before results count as fresh."""
    frontier: Frontier | None = None
    labels: SeenLabels = field(default_factory=SeenLabels)
    extra_rows: float = 0
    """Read in looking around changes. They are forgiven at the audit's pace."""

    def to_json(self) -> dict[str, Any]:
        frontiers = {"frontier": self.frontier, "label_frontier": self.labels.frontier}
        plain = {key: value for key, value in vars(self).items() if key != "labels"}
        by_minute = {"labels_by_minute": list(self.labels.by_minute.items())}
        return plain | by_minute | {key: frontier and asdict(frontier) for key, frontier in frontiers.items()}

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Progress":
        plain = dict(saved)
        labels = SeenLabels(
            Frontier.from_json(plain.pop("label_frontier", None)), dict(plain.pop("labels_by_minute", ()))
        )
        return cls(frontier=Frontier.from_json(plain.pop("frontier", None)), labels=labels, **plain)


class Ledger:
    def __init__(self, model: Model, slots: Slots, by_label: bool) -> None:
        self._model, self._slots, self.by_label = model, slots, by_label
        self.progress = Progress()
        self.tally = Tally()
        self.unsaved: dict[int, bytes] = {}
        self.repaired = 0
        self.newest_label: float | None = None

    @property
    def complete(self) -> bool:
        return self.progress.counted[1] - self.progress.counted[0] >= self._model.counted_minutes

    def rows(self, start: int, end: int) -> float:
        return float(self.tally.total(start, end, 0)[: self._model.rubric.layout.width].sum())

    def distrust(self) -> None:
        """After an outage the table may be another, so the windows are recounted. That resumes if it is cut short."""
        end = self.progress.counted[1]
        if self.complete and not self.progress.unverified:
            self.progress.unverified = (end - max(self._model.window_minutes.values()), end)

    def catch_up(self, reader: Reader, now: datetime, also_since: int | None = None) -> int | None:
        """Recounts the newest rows, what new labels touched and the audit's share, and then around any surprise.

        Returns the first minute that gained rows late, if one did.
        """
        model, progress = self._model, self.progress
        end = model.end_at(now)
        lookback = (end - model.counted_minutes, end)
        first, last = max(progress.counted[0], lookback[0]), min(progress.counted[1], end)
        if first >= last:
            first = last = end
        self.unsaved |= self.tally.keep(first, last)

        share = self._audit_share(reader, now, self.rows(first, last))
        audit = clip_spans(self._ring(lookback[0], progress.audited, share), first, end)
        touched, labels = self._new_labels(reader, now, lookback)
        # A prediction can be committed a little after its time, just as a label can.
        prompt = last - math.ceil(model.overlap / MINUTE)
        frontier = progress.frontier or self._find_frontier(first, last)
        tail = (max(min(prompt, frontier.start), first), end)
        news = clip_spans([*touched, tail, (also_since or end, end)], first, end)
        tail_before, audit_before = self._rows_by_minute(*tail), self._cells(audit)

        changed, checked = self._verify(reader, now, first)
        silence = self._long_silence(reader, tail, newest=max(tail_before, default=None))
        changed += self._recount_much(reader, silence, now)
        changed += self._recount(reader, subtract_spans([*news, *audit], [*checked, *silence]), now)
        checked += [*news, *audit]

        tail_after = self._rows_by_minute(*tail)
        first_grown = min(grown_minutes(tail_before, tail_after), default=None)
        frontier = frontier.advance(tail_after, first_grown, now, model.overlap)
        first_late = first_grown if first_grown is not None and first_grown < prompt else None
        if first_late is not None:
            stepped_back = subtract_spans(clip_spans([(frontier.start, first_late)], first, end), checked)
            changed += self._recount(reader, stepped_back, now)
            checked += stepped_back

        surprises = subtract_spans(spans_of(changed), news)
        self.repaired += sum(end - start for start, end in surprises)
        # By label time, a correction takes a row out of its minute in the ordinary way.
        lost = [] if self.by_label else spans_of(grown_minutes(tail_after, tail_before))
        is_drastic = _differ_much(audit_before, self._cells(audit)) or (tail_before and not tail_after)
        held = self.rows(first, end)
        extra_rows = max(progress.extra_rows - held * share / model.counted_minutes, 0)
        if is_drastic or extra_rows <= held:  # Else a trickle of silent edits would have all recounted in each cycle.
            extra_rows += self._look_around(reader, now, [*surprises, *lost], checked, (first, end))
        if lost:
            frontier = replace(self._find_frontier(first, end), holds=frontier.holds)

        self.progress = Progress(
            counted=(first, end),
            cursor=now.timestamp(),
            audited=(progress.audited + share) % model.counted_minutes,
            frontier=frontier if first < end else None,
            labels=labels,
            extra_rows=extra_rows,
        )
        return first_late

    def backfill(self, reader: Reader, now: datetime) -> Iterator[float]:
        """Counts what the lookback still lacks, newest first. After each chunk it yields the share that is done."""
        first, end = self.progress.counted
        for reached, _ in self._recount_in_chunks(reader, [(end - self._model.counted_minutes, first)], now):
            self.progress.counted = (reached, end)
            yield (end - reached) / self._model.counted_minutes

    def _audit_share(self, reader: Reader, now: datetime, rows: float) -> int:
        """Minutes to audit now: enough to come round within `audit`, and more where that is cheap."""
        model = self._model
        elapsed = now.timestamp() - self.progress.cursor
        # If the clock went back, labels that were known no longer are.
        if not reader.schema.labeled_at or self.progress.full_audit_due or elapsed < 0:
            return model.counted_minutes
        period = max(model.audit - model.interval, model.interval).total_seconds()
        share = max(elapsed / period, CHEAP_ROWS / max(rows, 1))
        return min(math.ceil(share * model.counted_minutes), model.counted_minutes)

    def _ring(self, start: int, position: int, share: int) -> list[Span]:
        """A minute keeps its place on the ring as the lookback slides, so each is visited once a round."""
        size = self._model.counted_minutes
        first = start + (position - start) % size
        return [(first, first + share), (first - size, first + share - size)]

    def _new_labels(self, reader: Reader, now: datetime, lookback: Span) -> tuple[list[Span], SeenLabels]:
        if not reader.schema.labeled_at:
            return [lookback], SeenLabels()
        last_look = datetime.fromtimestamp(self.progress.cursor, UTC)
        starts_afresh = not last_look <= now <= last_look + self._model.audit
        seen, last_look = (SeenLabels(), now) if starts_afresh else (self.progress.labels, last_look)
        look = seen.look(reader, lookback, self.by_label, last_look, now)
        self.newest_label = look.newest or self.newest_label
        if look.met_irregular_time:
            reader.stop_relying_on_plain_times("labeled_at" if self.by_label else "predicted_at")
        return [lookback] if starts_afresh else look.touched, look.seen

    def _cells(self, spans: list[Span]) -> Array:
        """The whole model's rows."""
        width = self._model.rubric.layout.width
        return sum((self.tally.total(*span, width)[:width] for span in spans), np.zeros(width))

    def _rows_by_minute(self, start: int, end: int) -> dict[int, int]:
        return self.tally.by_minute(start, end, cells=self._model.rubric.layout.width)

    def _find_frontier(self, first: int, last: int) -> Frontier:
        return Frontier.find(lambda since: self._rows_by_minute(since, last), first, last)

    def _verify(self, reader: Reader, now: datetime, first: int) -> tuple[list[int], list[Span]]:
        """The minutes that changed in an outage, and those that were recounted to find out."""
        if not self.progress.unverified:
            return [], []
        spans, changed = clip_spans([self.progress.unverified], first, self._model.end_at(now)), []
        for reached, found in self._recount_in_chunks(reader, spans, now):
            self.progress.unverified = (spans[0][0], reached)
            changed += found
        self.progress.unverified = None
        return changed, spans

    def _long_silence(self, reader: Reader, tail: Span, newest: int | None) -> list[Span]:
        """Days without a row may all be filled by one load, which could be too much for one statement."""
        start = tail[0] if newest is None else newest + 1
        seeks = reader.can_seek(self.by_label) or not reader.schema.dialect.has_indexes
        return [(start, tail[1])] if seeks and tail[1] - start > 2 * DAY_MINUTES else []

    def _look_around(
        self, reader: Reader, now: datetime, changed: list[Span], checked: list[Span], counted: Span
    ) -> float:
        """A load or a delete seldom ends where the audit's share did. Returns the rows that it read.

        It recounts ever wider rings around the changes, each newest first, until a ring has none.
        """
        reach, read = _FIRST_REACH, 0.0
        while around := clip_spans([(start - reach, end + reach) for start, end in changed], *counted):
            ring = subtract_spans(around, checked)
            minutes = self._recount_much(reader, ring, now)
            self.repaired += len(minutes)
            rows = {span: self.rows(*span) for span in ring}
            read += sum(rows.values())
            # A gap, such as a weekend, says nothing of what lies beyond it.
            gaps = [(start, end) for (start, end), held in rows.items() if not held and end - start > DAY_MINUTES / 2]
            changed = [*spans_of(minutes), *gaps]
            checked, reach = [*checked, *around], reach * 2
        return read

    def _recount(self, reader: Reader, spans: list[Span], now: datetime) -> list[int]:
        """One statement, unless the spans hold so much that its time or its result would be too great."""
        if not spans:
            return []
        first, last = spans[0][0], spans[-1][1]
        if len(spans) > _SPANS_PER_STATEMENT:  # Listing them would cost more than reading what lies between.
            spans = [(first, last)]
        share = sum(end - start for start, end in spans) / (last - first)
        if self.rows(first, last) * share < _GROUPS_PER_STATEMENT * 3 and last - self.progress.counted[1] < DAY_MINUTES:
            return self._replace(*self._fetch(reader, now, (spans, self._slots.kept())))
        return self._recount_much(reader, spans, now)

    def _recount_much(self, reader: Reader, spans: list[Span], now: datetime) -> list[int]:
        return [minute for _, changed in self._recount_in_chunks(reader, spans, now) for minute in changed]

    def _recount_in_chunks(self, reader: Reader, spans: list[Span], now: datetime) -> Iterator[tuple[int, list[int]]]:
        """From the newest minute to the oldest. Yields how far back it has come, and the minutes that changed."""
        stride = DAY_MINUTES

        def chunks() -> Iterator[tuple[list[Span], Kept]]:
            last = spans[-1][1] if spans else 0
            while spans and last > spans[0][0]:
                chunk, last = clip_spans(spans, last - stride, last), last - stride
                if chunk:
                    yield chunk, self._slots.kept()

        for chunk, kept, groups in overlapped(partial(self._fetch, reader, now), chunks()):
            load = max(len(groups) / _GROUPS_PER_STATEMENT, groups.planes[:, 0].sum() / ROWS_PER_STATEMENT, 1 / 8)
            stride = max(int((chunk[-1][1] - chunk[0][0]) / load), 10)
            yield chunk[0][0], self._replace(chunk, kept, groups)

    def _fetch(self, reader: Reader, now: datetime, chunk: tuple[list[Span], Kept]) -> tuple[list[Span], Kept, Groups]:
        return *chunk, reader.counts(Scope(chunk[0], now, self.by_label), chunk[1])

    def _replace(self, spans: list[Span], kept: Kept, groups: Groups) -> list[int]:
        changed = self.tally.replace(spans, self._slots.entries(groups, kept))
        self.unsaved |= changed
        return list(changed)

    def confusion(self, start: int, end: int) -> Array:
        layout = self._model.rubric.layout
        total = self.tally.total(start, end, len(self._slots) * layout.size)
        return total.reshape(len(self._slots), layout.planes, layout.width)

    def blocks(self, start: int, end: int, minutes: int, slots: Array, of_class: int | None) -> Array:
        """[block, slot, count]: the rows of these slots."""
        entries = self.tally.entries(start, end)
        block = (entries["minute"].astype(np.int64) - start) // minutes
        return self._model.rubric.layout.count_blocks(
            block, entries["cell"], entries["value"], blocks=(end - start) // minutes, slots=slots, of_class=of_class
        )


def _differ_much(before: Array, after: Array) -> bool:
    return bool(np.abs(after - before).sum() > _DRASTIC_SHARE * max(before.sum(), after.sum()))
