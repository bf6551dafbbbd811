"""Keeps one tally true to the source, by one operation: recount some minutes and replace them.

That is idempotent, so a crash or an overlap cannot count a row twice, and a corrected or deleted label needs no case
of its own. Backfill, new labels and the audit differ only in which minutes they ask for.
"""

import math
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

import numpy as np

from monitor.config.model import Model
from monitor.counting.overlap import overlapped
from monitor.counting.slots import Slots
from monitor.scoring.counts import Array
from monitor.scoring.tally import Tally
from monitor.source.groups import Groups
from monitor.source.reader import Kept, Reader
from monitor.source.rows import Scope
from monitor.times import DAY_MINUTES, Span, merge_spans, minute_of

CHEAP_ROWS = 5000
"""Reading this many rows costs about as much as a statement that reads none."""

_GROUPS_PER_STATEMENT = 100_000
ROWS_PER_STATEMENT = 2_000_000
_SAME = 1e-7


@dataclass
class Progress:
    counted: Span = (0, 0)
    cursor: float = 0
    """The time of the last look for new labels. It is our clock: the largest `labeled_at` could be one bad row's."""
    audited: int = 0
    """The audit's place on a ring of minutes as long as the lookback."""


class Ledger:
    def __init__(self, model: Model, slots: Slots, by_label: bool) -> None:
        self._model, self._slots, self.by_label = model, slots, by_label
        self.progress = Progress()
        self.tally = Tally()
        self.unsaved: dict[int, bytes] = {}
        self.repaired = 0
        self.newest_label: float | None = None
        self.met_irregular_time = False
        self._seen: dict[tuple[float, float], float] = {}

    @property
    def complete(self) -> bool:
        return self.progress.counted[1] - self.progress.counted[0] >= self._model.counted_minutes

    def audit_everything_next(self) -> None:
        self.progress.cursor -= self._model.audit.total_seconds() + 1 if self.progress.cursor else 0

    def rows(self, start: int, end: int) -> float:
        return float(self.tally.total(start, end, 0)[: self._model.rubric.layout.width].sum())

    def catch_up(self, reader: Reader, now: datetime) -> None:
        """Recounts what new labels touched, the minutes that have just closed, and the audit's share."""
        model, progress = self._model, self.progress
        end = model.end_at(now)
        start = end - model.counted_minutes
        first, last = max(progress.counted[0], start), min(progress.counted[1], end)
        if first >= last:
            first = last = end
        self.unsaved |= self.tally.keep(first, last)

        elapsed = abs(now.timestamp() - progress.cursor)
        share = self._audit_share(reader, elapsed, first, last)
        audit = self._ring(start, progress.audited, share)
        touched, seen = self._touched(reader, now, (start, end), everything=share == end - start)
        # A prediction can be committed a little after its time, just as a label can.
        news = _clip([*touched, (last - math.ceil(model.overlap.total_seconds() / 60), end)], first, end)
        changed = self._recount(reader, _clip([*news, *audit], first, end), now)

        starts = [span[0] for span in news]
        self.repaired += sum(
            (at := bisect_right(starts, minute)) == 0 or minute >= news[at - 1][1] for minute in changed
        )
        self._seen = seen
        self.progress = Progress((first, end), now.timestamp(), (progress.audited + share) % model.counted_minutes)

    def backfill(self, reader: Reader, now: datetime) -> Iterator[float]:
        """Counts what the lookback still lacks, newest first. After each chunk it yields the share that is done."""
        first, end = self.progress.counted
        for reached, _ in self._recount_in_chunks(reader, [(end - self._model.counted_minutes, first)], now):
            self.progress.counted = (reached, end)
            yield (end - reached) / self._model.counted_minutes

    def _audit_share(self, reader: Reader, elapsed: float, first: int, last: int) -> int:
        """Minutes to audit now: enough to come round within `audit`, and more where that is cheap."""
        model = self._model
        if not reader.schema.labeled_at:
            return model.counted_minutes
        period = max(model.audit - model.interval, model.interval).total_seconds()
        share = max(elapsed / period, CHEAP_ROWS / max(self.rows(first, last), 1))
        return min(math.ceil(share * model.counted_minutes), model.counted_minutes)

    def _ring(self, start: int, position: int, share: int) -> list[Span]:
        """A minute keeps its place on the ring as the lookback slides, so each is visited once a round."""
        size = self._model.counted_minutes
        first = start + (position - start) % size
        return [(first, first + share), (first - size, first + share - size)]

    def _touched(
        self, reader: Reader, now: datetime, counted: Span, everything: bool
    ) -> tuple[list[Span], dict[tuple[float, float], float]]:
        """The minutes with labels that came since the last look, leaving out those that it already saw."""
        if not reader.schema.labeled_at:
            return [counted], {}
        last_look = datetime.fromtimestamp(self.progress.cursor, UTC)
        if last_look > now:  # The clock went back, so labels that were known no longer are.
            return [counted], {}
        long_ago = everything and now - last_look > self._model.audit
        recent = minute_of(now - self._model.overlap)
        since = recent if long_ago or not self.progress.cursor else minute_of(last_look - self._model.overlap)
        arrivals = reader.arrivals(since, now, counted, self.by_label)
        self.newest_label = arrivals.newest or self.newest_label
        if arrivals.irregular:
            self.met_irregular_time = True
            time = reader.schema.labeled_at if self.by_label else reader.schema.predicted_at
            time.plain_before = 0
        inside = (arrivals.minute >= counted[0]) & (arrivals.minute < counted[1])
        minute, came, digest = (array[inside].tolist() for array in arrivals[:3])
        found = dict(zip(zip(minute, came, strict=True), digest, strict=True))
        new = {key[0] for key, digest in found.items() if abs(self._seen.get(key, 0) - digest) > _SAME}
        gone = {key[0] for key in self._seen.keys() - found.keys() if key[1] >= since}
        touched = [counted] if long_ago else [(int(minute), int(minute) + 1) for minute in new | gone]
        return touched, {key: digest for key, digest in found.items() if key[1] >= recent}

    def _recount(self, reader: Reader, spans: list[Span], now: datetime) -> list[int]:
        """One statement, unless the spans hold so much that its time or its result would be too great."""
        if not spans:
            return []
        first, last = spans[0][0], spans[-1][1]
        share = sum(end - start for start, end in spans) / (last - first)
        if self.rows(first, last) * share < _GROUPS_PER_STATEMENT * 3 and last - self.progress.counted[1] < DAY_MINUTES:
            return self._replace(*self._fetch(reader, now, (spans, self._slots.kept())))
        return [minute for _, changed in self._recount_in_chunks(reader, spans, now) for minute in changed]

    def _recount_in_chunks(self, reader: Reader, spans: list[Span], now: datetime) -> Iterator[tuple[int, list[int]]]:
        """From the newest minute to the oldest. Yields how far back it has come, and the minutes that changed."""
        stride = DAY_MINUTES

        def chunks() -> Iterator[tuple[list[Span], Kept]]:
            last = spans[-1][1]
            while last > spans[0][0]:
                chunk, last = _clip(spans, last - stride, last), last - stride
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

    def blocks(self, start: int, end: int, minutes: int) -> Array:
        layout = self._model.rubric.layout
        blocks = self.tally.blocks(start, end, minutes, len(self._slots) * layout.size)
        return np.reshape(blocks, (-1, len(self._slots), layout.planes, layout.width))


def _clip(spans: list[Span], first: int, last: int) -> list[Span]:
    return merge_spans([(max(start, first), min(end, last)) for start, end in spans])
