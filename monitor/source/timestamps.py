"""Reads a column as time, and finds rows by time in a way that its index can serve."""

import math
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import sqlalchemy as sa

from monitor.source.dialects.base import NUMERIC, TEMPORAL, Kind
from monitor.source.sql import Sql, Template
from monitor.source.values import Column
from monitor.source.zones import offsets_near, to_utc
from monitor.times import Span, merge_spans

_DAY = 86400
_WIDEST_OFFSET = 15 * 3600
# Each number says by its size whether it is seconds or milliseconds. Others, such as 20260301, are not read.
_EPOCH = "CASE WHEN {0} >= 1e8 AND {0} < 1e10 THEN {0} WHEN {0} >= 1e11 AND {0} < 1e13 THEN {0} / 1e3 END"

Range = tuple[str, str]
"""SQL literals of ours: the lowest stored value, and the first that is too high."""


class Bucket(NamedTuple):
    """A cheaper way to group by minute: `start` for each row, and then `minute` of that for each group."""

    start: Sql
    minute: Callable[[Sql], Sql]


class TimeColumn:
    def __init__(self, column: Column, zone: str) -> None:
        self.column, self._dialect = column, column.dialect
        self._zone = "UTC" if column.kind is Kind.INSTANT or column.kind in NUMERIC else zone
        self.indexed = False
        self.plain_before = 0
        """In SQLite, the minute before which every value is known to be text without an offset of its own."""
        self.seconds = self._seconds()
        self.minute = Template(self._dialect.floor, Template("{0} / 60", self.seconds))
        self._native = column.kind in (Kind.LOCAL_TIME, Kind.INSTANT) and self._zone == "UTC"
        self.bucket = None
        if self._native and self._dialect.minute_start:
            minute = partial(Template, self._dialect.integer.format(f"{self._dialect.epoch} / 60"))
            self.bucket = Bucket(Template(self._dialect.minute_start, column.sql), minute)

    def _seconds(self) -> Sql:
        column = self.column
        if column.kind in TEMPORAL:
            return to_utc(Template(self._dialect.epoch, column.sql), self._zone)
        epoch = Template(_EPOCH, column.number())
        if column.kind in NUMERIC:
            return epoch
        text = column.sql if column.kind is Kind.ANY else column.text()
        return self._dialect.parse_time(text, self._zone, epoch)

    def is_after(self, moment: datetime) -> Sql:
        if self._native:
            return Template(f"{{0}} > {self._dialect.moment(moment.timestamp(), self.column.kind)}", self.column.sql)
        after = Template("{0} > {1}", self.seconds, moment.timestamp())
        if self.column.kind is Kind.ANY:  # Most rows are days old, which their text shows without being parsed.
            recent = f"{{0}} >= '{moment - timedelta(days=1):%Y-%m-%d}' OR {{0}} NOT GLOB '????-*'"
            return Template(f"CASE WHEN {recent} THEN {{1}} WHEN {{0}} NOT NULL THEN 0 END", self.column.sql, after)
        return after

    def is_unreadable(self) -> Sql:
        """Blank too. A time in the first day of 1970 is a program's stand-in for none."""
        if self.column.kind in TEMPORAL:
            return Template(f"{{0}} IS NULL OR {{0}} < {self._dialect.moment(_DAY, self.column.kind)}", self.column.sql)
        return Template("coalesce({0}, 0) < {1}", self.seconds, _DAY)

    def is_irregular(self) -> Sql | None:
        """In SQLite, whether the value sorts elsewhere than the plain text of its local time would."""
        if self.column.kind is not Kind.ANY:
            return None
        offset = "substr({0}, 17) GLOB '*[+-]*[1-9]*'" if self._zone == "UTC" else "substr({0}, 17) GLOB '*[ZU+-]*'"
        return Template(
            f"CASE WHEN {{0}} GLOB '????-*' THEN {offset} OR {{1}} IS NULL ELSE coalesce({{0}} <> '', 0) END",
            self.column.sql,
            self.seconds,
        )

    def probe(self) -> Sql | None:
        """A condition on some day of 1999, for asking the planner whether it would use an index."""
        ranges = self._ranges([(15_300_000, 15_300_001)])
        return self._any_of(ranges[:1]) if ranges else None

    def within(self, spans: list[Span]) -> tuple[sa.FromClause | None, Sql]:
        """The condition that a row is in these sorted spans, and a table to join for it, if it needs one.

        Without an index each further range would cost a comparison, or a scan, for every row. So then the statement
        gets one range that covers them all, and a set of minutes.
        """
        seeks = self.indexed or not self._dialect.has_indexes
        fine = _coarsen(spans, self._dialect.most_ranges // (3 if self.column.kind is Kind.ANY else 1) if seeks else 1)
        ranges = self._ranges(fine)
        exact = self._native or (self._zone == "UTC" and spans[-1][1] <= self.plain_before)
        conditions = [] if exact and fine == spans else [minute_among(self.minute, spans)]
        table = None
        if len(fine) > 1 and ranges and (table := self._dialect.range_table(ranges, self.column.kind)) is not None:
            conditions.append(Template("{0} >= {1} AND {0} < {2}", self.column.sql, *table.c))
        elif ranges:
            conditions.append(self._any_of(ranges))
        return table, sa.and_(*reversed(conditions))

    def _any_of(self, ranges: list[Range]) -> Sql:
        return Template(" OR ".join(f"({{0}} >= {low} AND {{0}} < {high})" for low, high in ranges), self.column.sql)

    def _ranges(self, spans: list[Span]) -> list[Range]:
        """Ranges of stored values that hold every row of the spans, and do not overlap."""
        kind = self.column.kind
        if kind in NUMERIC:
            return _epoch_ranges(spans)
        if kind in TEMPORAL:
            unit = _DAY if kind is Kind.DATE else 1
            local = [(low // unit, math.ceil(high / unit)) for low, high in map(self._local, spans)]
            moment = self._dialect.moment
            return [(moment(low * unit, kind), moment(high * unit, kind)) for low, high in merge_spans(local)]
        return self._sqlite_ranges(spans) if kind is Kind.ANY else []

    def _local(self, span: Span) -> Span:
        start, end = span[0] * 60, span[1] * 60
        if self._zone == "UTC":
            return start, end
        return start + min(offsets_near(self._zone, start)), end + max(offsets_near(self._zone, end))

    def _sqlite_ranges(self, spans: list[Span]) -> list[Range]:
        plain = merge_spans([(start, min(end, self.plain_before)) for start, end in spans])
        unknown = merge_spans([(max(start, self.plain_before), end) for start, end in spans])
        wide = [(start * 60 - _WIDEST_OFFSET, end * 60 + _WIDEST_OFFSET) for start, end in unknown]
        ranges = _epoch_ranges(_coarsen(unknown, 20))
        ranges += [(f"'{low}'", f"'{high}'") for low, high in ranges]
        for low, high in merge_spans([*map(self._local, plain), *wide]):
            first, last = datetime.fromtimestamp(low, UTC), datetime.fromtimestamp(high, UTC)
            # A date alone sorts before its day's times, and the times with a T after those with a space.
            lows = [f"'{first:%Y-%m-%d %H:%M}'".replace(" 00:00", ""), f"'{first:%Y-%m-%dT%H:%M}'"]
            highs = [f"'{last:%Y-%m-%d %H:%M}'", f"'{last:%Y-%m-%dT%H:%M}'"]
            if first.date() == last.date():
                ranges += zip(lows, highs, strict=True)
            else:
                ranges += [(lows[0], f"'{first:%Y-%m-%d}!'"), (lows[1], highs[0]), (f"'{last:%Y-%m-%d}T'", highs[1])]
        return ranges


def minute_among(minute: Sql, spans: list[Span]) -> Sql:
    """Each BETWEEN works the minute out again, so all but a few long spans go into one set."""
    long = sorted((span for span in spans if span[1] - span[0] > 60), key=lambda span: span[0] - span[1])[:8]
    tests = [f"{{0}} BETWEEN {start} AND {end - 1}" for start, end in long]
    if rest := [str(minute) for span in spans if span not in long for minute in range(*span)]:
        tests.append(f"{{0}} IN ({', '.join(rest)})")
    return Template(" OR ".join(tests), minute)


def _epoch_ranges(spans: list[Span]) -> list[Range]:
    return [(str(start * unit), str(end * unit)) for unit in (60, 60_000) for start, end in spans]


def _coarsen(spans: list[Span], most: int) -> list[Span]:
    """At most this many spans, made by closing the narrowest gaps."""
    if len(spans) <= most:
        return spans
    gaps = sorted(((before[1], after[0]) for before, after in pairwise(spans)), key=lambda gap: gap[1] - gap[0])
    return merge_spans([*spans, *gaps[: len(spans) - most]])
