"""A column of times in SQLite, where each value may be a number or text in any form, and text sorts as text."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property
from typing import Self

import sqlalchemy as sa

from monitor.source.dialects.sqlite_time_text import all_forms, usual_forms
from monitor.source.sql import Sql, Template, case
from monitor.source.time_numbers import STAMP_FORMATS, Digits
from monitor.source.time_ranges import DAY, Range, number_ranges, on_local_clock, utc
from monitor.source.timestamps import TimeColumn
from monitor.times import Span, coarsen_spans, merge_spans

_WIDEST_OFFSET = 15 * 3600
_MOST_UNUSUAL_SPANS = 20


@dataclass(frozen=True, eq=False)
class SQLiteTimeColumn(TimeColumn):
    plain_before: int = 0
    """The minute before which every value is known to be plain: text without an offset of its own."""

    def known_plain_before(self, minute: int) -> Self:
        return self if minute == self.plain_before else replace(self, plain_before=minute)

    @cached_property
    def seconds(self) -> Sql:
        value, dialect = self.column.sql, self.column.dialect
        text = Template("CASE typeof({0}) WHEN 'real' THEN CAST({0} AS INTEGER) ELSE {0} END", value)
        unusual = case([(value.is_not(None), all_forms(dialect, text, self.zone))])
        return sa.func.coalesce(usual_forms(dialect, value, self.zone), self._since_1970(self.column.number()), unusual)

    def is_after(self, moment: datetime) -> Sql:
        """Most rows are days old, which their text shows without being parsed."""
        may_be = f"{{0}} >= '{moment - timedelta(days=2):%Y-%m-%d}' OR {{0}} NOT GLOB '????-??-*'"
        after = Template("{0} > {1}", self.seconds, moment.timestamp())
        return Template(f"CASE WHEN {may_be} THEN {{1}} WHEN {{0}} NOT NULL THEN 0 END", self.column.sql, after)

    def is_irregular(self) -> Sql:
        offset = "'*[+-]*[1-9]*'" if self.zone == "UTC" else "'*[ZzUuGg+-]*'"
        plain = "{0} GLOB '????-??-??[ T][0-2]?:??*' AND substr({0}, 12, 2) < '24' OR {0} GLOB '????-??-??'"
        return Template(
            "CASE WHEN {0} GLOB '????-??-??[ T][01]?:??:[0-5]?' THEN {1} IS NULL"
            f" WHEN {plain} THEN substr({{0}}, 17) GLOB {offset} OR substr({{0}}, 17, 2) = ':6' OR {{1}} IS NULL"
            " ELSE coalesce({0} <> '', 0) END",
            self.column.sql,
            self.seconds,
        )

    def _is_in(self, range_: Range) -> str:
        """After ANALYZE, SQLite would scan the table for many ranges, and compare each row with them all.

        It heeds `unlikely` only for a bound that it can't look up in its statistics.
        """
        low, high = (f"{bound} || ''" if bound.startswith("'") else f"{bound} + 0" for bound in range_)
        return f"(unlikely({{0}} >= {low}) AND unlikely({{0}} < {high}))" if self.indexed else super()._is_in(range_)

    def _ranges(self, spans: list[Span]) -> list[Range]:
        """These may overlap."""
        return _stored_ranges(spans, self.digits, self.zone, self.plain_before)

    def _ranges_are_exact(self, spans: list[Span]) -> bool:
        return self.zone == "UTC" and spans[-1][1] <= self.plain_before


def _stored_ranges(spans: list[Span], digits: Digits, zone: str, plain_before: int) -> list[Range]:
    """Before the minute `plain_before`, all values are known to be plain text. Later ones may be anything."""
    plain = merge_spans([(start, min(end, plain_before)) for start, end in spans])
    unknown = merge_spans([(max(start, plain_before), end) for start, end in spans])
    wide = [(start * 60 - _WIDEST_OFFSET, end * 60 + _WIDEST_OFFSET) for start, end in unknown]
    texts = [one for local in merge_spans([*on_local_clock(plain, zone), *wide]) for one in _plain_texts(*local)]
    numbers = []
    if unknown:
        stamp_lengths = tuple(length for length in STAMP_FORMATS if length != 10 or digits.has_hour_stamps)
        numbers = number_ranges(coarsen_spans(unknown, _MOST_UNUSUAL_SPANS), digits, zone, stamp_lengths)
        # Text sorts by its first digits, so the range of seconds holds the smaller units too.
        texts += [(str(start * 60), str(end * 60)) for start, end in coarsen_spans(unknown, _MOST_UNUSUAL_SPANS)]
        texts += _unusual_dates(utc(wide[0][0] - DAY), utc(wide[-1][1]))
        # `_plain_texts` begins and ends within these days, and misses what has neither a space nor a T after the date.
        for day in sorted({utc(end).date() for local in merge_spans(wide) for end in local}):
            texts += [(f"{day}!", f"{day}T"), (f"{day}U", f"{day}~")]
    return numbers + [(f"'{low}'", f"'{high}'") for low, high in texts]


def _plain_texts(low: int, high: int) -> list[Range]:
    """A date alone sorts before its day's times, and the times with a T after those with a space."""
    first, last = utc(low), utc(high)
    lows = [f"{first:%Y-%m-%d %H:%M}".removesuffix(" 00:00"), f"{first:%Y-%m-%dT%H:%M}"]
    highs = [f"{last:%Y-%m-%d %H:%M}", f"{last:%Y-%m-%dT%H:%M}"]
    if first.date() == last.date():
        return list(zip(lows, highs, strict=True))
    return [(lows[0], f"{first:%Y-%m-%d}!"), (lows[1], highs[0]), (f"{last:%Y-%m-%d}T", highs[1])]


def _unusual_dates(first: datetime, last: datetime) -> Iterator[Range]:
    """Ranges for all other forms of these days. `~` sorts after every character of a time."""
    yield " ", "!"  # With a space in front, as CSV files may have it.
    yield f"{first:%Y%m%d}!", f"{last:%Y%m%d}~"
    yield f"{first:%Y/%m/%d}", f"{last:%Y/%m/%d}~"
    for year in range(first.isocalendar().year, last.isocalendar().year + 1):
        yield from ((f"{year}{mark}W", f"{year}{mark}X") for mark in ("-", ""))
    days = [first + timedelta(days=count) for count in range((last - first).days + 2)]
    yield from ((f"{tens}0", f"{tens}:") for tens in sorted({f"{day:%Y-%j}"[:-1] for day in days}))
