"""The one operation on counts: ask the source for some minutes again, and replace ours.

That is idempotent, so a crash or an overlap can't count a row twice, and a corrected or deleted label needs no case of
its own. The backfill, new rows, new labels and the audit differ only in which minutes they ask for.
"""

from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from monitor.counting.minutes import MinuteCounts
from monitor.counting.overlap import ROWS_PER_STATEMENT, overlapped
from monitor.scoring.counts import Plane
from monitor.source.groups import Groups, Kept
from monitor.source.predictions import Scope
from monitor.source.reader import Reader
from monitor.times import DAY_MINUTES, Span, clip_spans, minutes_in, subtract_spans

_GROUPS_PER_STATEMENT = 100_000
_ROWS_WITHOUT_CHUNKS = 300_000
_SPANS_PER_STATEMENT = 5000
_MOST_GROWTH = 8
_SHORTEST_CHUNK_MINUTES = 10


class Chunk(NamedTuple):
    first_minute: int
    changed: list[int]


class _Question(NamedTuple):
    spans: list[Span]
    kept: Kept


class Recounter:
    """For one cycle. It asks for no minute twice."""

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
        whole = (spans[0][0], spans[-1][1])
        if len(spans) > _SPANS_PER_STATEMENT:  # Listing them would cost more than reading what lies between.
            spans = [whole]
        rows = self._counts.rows(whole) * minutes_in(spans) / minutes_in([whole])
        if size_is_known and rows < _ROWS_WITHOUT_CHUNKS:
            return self._replace(*self._ask(_Question(spans, self._counts.slices.kept())))
        return [minute for chunk in self.in_chunks(spans) for minute in chunk.changed]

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
        return question, self._reader.counts(Scope(question.spans, self._now, self._counts.by_label), question.kept)

    def _replace(self, question: _Question, groups: Groups) -> list[int]:
        changed = self._counts.replace(question.spans, groups, question.kept)
        self._done += question.spans
        self.changed += changed
        return changed
