"""The one operation on counts: ask the source for some minutes again, and replace ours.

That is idempotent, so a crash or an overlap can't count a row twice, and a corrected or deleted label needs no case of
its own. The backfill, new rows, new labels and the audit differ only in which minutes they ask for.
"""

from collections.abc import Container, Iterator
from datetime import datetime
from typing import NamedTuple

from monitor.counting.minutes import MinuteCounts
from monitor.counting.overlap import ROWS_PER_STATEMENT, in_even_shares, overlapped
from monitor.scoring.counts import Plane
from monitor.source.groups import Groups, Kept
from monitor.source.predictions import Scope
from monitor.source.reader import Reader
from monitor.times import DAY_MINUTES, QUARTERS, Span, clip_spans, minutes_in, split_spans, subtract_spans

_GROUPS_PER_STATEMENT = 100_000
_ROWS_WITHOUT_CHUNKS = 300_000
_SPANS_PER_STATEMENT = 5000
_ROWS_WORTH_HALVING = 30_000
_BUSY_ROWS_A_MINUTE = 400
_MOST_GROWTH = 8
_SHORTEST_CHUNK_MINUTES = 10


class Chunk(NamedTuple):
    first_minute: int
    changed: list[int]


class _Question(NamedTuple):
    spans: list[Span]
    kept: Kept
    in_quarters: bool = False


class Recounter:
    """For one cycle. It asks for no minute twice, but after `recount_quarters`."""

    def __init__(self, reader: Reader, counts: MinuteCounts, now: datetime) -> None:
        self._reader, self._counts, self._now = reader, counts, now
        self._done: list[Span] = []
        self.changed: list[int] = []
        """The minutes that any of its recounts has changed."""

    def left_of(self, spans: list[Span]) -> list[Span]:
        return subtract_spans(spans, self._done)

    def recount(self, spans: list[Span], *, size_is_known: bool) -> list[int]:
        """Returns the minutes that changed. `size_is_known` says that the source has about as many rows there as we."""
        if not (spans := self.left_of(spans)):
            return []
        if len(spans) > _SPANS_PER_STATEMENT:  # Listing them would cost more than reading what lies between.
            spans = [(spans[0][0], spans[-1][1])]
        rows = self._rows_a_minute(spans) * minutes_in(spans)
        if size_is_known and rows < _ROWS_WITHOUT_CHUNKS:
            kept = self._counts.slices.kept()
            return self._answer([_Question(part, kept) for part in self._shared_out(spans, rows=rows)])
        return [minute for chunk in self.in_chunks(spans) for minute in chunk.changed]

    def gains_by_quarters(self, minutes: list[Span]) -> bool:
        """Whether to leave these minutes, which labels have touched, to `recount_quarters`."""
        reader = self._reader
        if self._counts.by_label or not (reader.schema.predicted_at.finds_quarters and reader.can_seek(by_label=False)):
            return False
        return 0 < minutes_in(minutes) <= _SPANS_PER_STATEMENT and self._rows_a_minute(minutes) >= _BUSY_ROWS_A_MINUTE

    def recount_quarters(self, touched: Container[int], *, within: list[Span]) -> None:
        """`within` are their minutes. A later recount may still ask for those whole."""
        if not (minutes := self.left_of(within)):
            return
        quarters, kept = self._counts.quarters, self._counts.slices.kept()
        rows = self._rows_a_minute(minutes) * minutes_in(quarters.to_recount(touched, within=minutes)) / QUARTERS
        parts = (quarters.to_recount(touched, within=part) for part in self._shared_out(minutes, rows=rows))
        self._answer([_Question(part, kept, in_quarters=True) for part in parts])

    def _rows_a_minute(self, spans: list[Span]) -> float:
        """From the first of them to the last."""
        start, end = spans[0][0], spans[-1][1]
        return self._counts.rows((start, end)) / (end - start)

    def _shared_out(self, spans: list[Span], *, rows: float) -> list[list[Span]]:
        """Among statements that the source can work on side by side."""
        if rows < _ROWS_WORTH_HALVING or not self._reader.can_seek(by_label=self._counts.by_label):
            return [spans]
        return split_spans(spans, in_even_shares(rows, most=_ROWS_WITHOUT_CHUNKS))

    def _answer(self, questions: list[_Question]) -> list[int]:
        answers = overlapped(self._ask, questions)
        return [minute for question, groups in answers for minute in self._replace(question, groups)]

    def in_chunks(self, spans: list[Span]) -> Iterator[Chunk]:
        """From the newest minute to the oldest, with each statement sized by what the last ones held."""
        length = DAY_MINUTES

        def questions() -> Iterator[_Question]:
            end = spans[-1][1] if spans else 0
            while spans and end > spans[0][0]:
                chunk = clip_spans(spans, end - length, end)
                end -= length
                if chunk:
                    yield _Question(chunk, self._counts.slices.kept())

        for question, groups in overlapped(self._ask, questions()):
            first, end = question.spans[0][0], question.spans[-1][1]
            load = max(len(groups) / _GROUPS_PER_STATEMENT, groups.sums[Plane.ROWS].sum() / ROWS_PER_STATEMENT)
            length = max(int((end - first) / max(load, 1 / _MOST_GROWTH)), _SHORTEST_CHUNK_MINUTES)
            yield Chunk(first, self._replace(question, groups))

    def _ask(self, question: _Question) -> tuple[_Question, Groups]:
        scope = Scope(question.spans, self._now, self._counts.by_label, in_quarters=question.in_quarters)
        return question, self._reader.counts(scope, question.kept)

    def _replace(self, question: _Question, groups: Groups) -> list[int]:
        if question.in_quarters:
            changed = self._counts.replace_quarters(question.spans, groups, question.kept)
        else:
            changed = self._counts.replace(question.spans, groups, question.kept)
            self._done += question.spans
        self.changed += changed
        return changed
