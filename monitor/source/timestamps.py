"""Reads a column as time, and finds rows by time in a way that its index can serve."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property, partial
from typing import NamedTuple, Self

import numpy as np
import sqlalchemy as sa
from numpy.typing import ArrayLike

from monitor.source import time_text
from monitor.source.dialects.base import FLOATING, NUMERIC, TEMPORAL, Dialect, Kind
from monitor.source.sql import Sql, Template, case
from monitor.source.time_numbers import EPOCH_UNITS, FIRST_EPOCH, LAST_EPOCH, Digits
from monitor.source.time_ranges import DAY, Range, number_ranges, on_local_clock
from monitor.source.values import Column
from monitor.times import QUARTERS, Span, coarsen_spans

_PROBED_MINUTE = 15_300_000  # In 1999.
_NANOSECONDS = EPOCH_UNITS[-1]
_MAY_BE_WHOLE = {Kind.ANY, *NUMERIC} - {*FLOATING}
_RANGES_IN_A_LEAF = 4
_ORS_IN_A_ROW = 100  # SQLite takes an expression 1,000 levels deep, and each OR adds one.
# PostgreSQL takes a joined range to hold a ninth of the table, and may then compare every row with every range instead
# of using the index. Each time that the range is said again, it expects a ninth as many rows.
_TIMES_TO_SAY_A_RANGE = 4


class Bucket(NamedTuple):
    """A cheaper way to group by minute: `start` for each row, and then `minute` of that for each group."""

    start: Sql
    minute: Callable[[Sql], Sql]


class Probe(NamedTuple):
    """A condition for asking the planner whether it would use an index, and a constant that marks it in the plan."""

    condition: Sql
    constant: str


@dataclass(frozen=True, eq=False)
class TimeColumn:
    column: Column
    zone: str
    """Of the values that have none of their own."""
    digits: Digits
    indexed: bool = False
    unit: int = 60
    """The seconds in what `minute`, `bucket` and spans count. See `in_quarters`."""

    @property
    def finds_quarters(self) -> bool:
        """Whether a statement on a part of a minute reads only that part."""
        return self.indexed and self._is_utc_timestamp

    def in_quarters(self) -> Self:
        """For a column that `finds_quarters`: with quarters wherever it would take or give minutes."""
        return replace(self, unit=60 // QUARTERS)

    def known_plain_before(self, minute: int) -> Self:
        """For statements that may rely on no older value being irregular. See `is_irregular`."""
        return self

    @cached_property
    def seconds(self) -> Sql:
        """Since 1970, or NULL."""
        column, dialect, zone = self.column, self._dialect, self.zone
        if column.kind in TEMPORAL:
            return dialect.to_utc(Template(dialect.epoch, column.sql), zone)
        if column.kind not in NUMERIC:
            since_1970 = dialect.let("m_number", column.number(), self._since_1970)
            return sa.func.coalesce(since_1970, time_text.by_patterns(dialect, column.text(), zone))
        if not self.digits.stamp_lengths:
            return self._since_1970(column.number())
        fits = Template("{0} BETWEEN 1e7 AND 1e14", column.number())
        stamp = Template(dialect.text, case([(fits, Template(dialect.integer, column.sql))]))
        return sa.func.coalesce(self._since_1970(column.number()), time_text.by_patterns(dialect, stamp, zone))

    @property
    def minute(self) -> Sql:
        return self._dialect.block_at(self.seconds, self.unit)

    @property
    def microseconds(self) -> Sql:
        """A whole number. A time that is out of all range would overflow it, and is NULL."""
        seconds = self.seconds
        if self.column.kind in TEMPORAL:
            seconds = case([(Template("abs({0}) < 3e10", seconds), seconds)])
        return Template(self._dialect.integer, Template("round({0} * 1e6)", seconds))

    @property
    def bucket(self) -> Bucket | None:
        dialect = self._dialect
        if not (self._is_utc_timestamp and dialect.round_down):
            return None
        minute = partial(Template, dialect.integer.format(f"{dialect.epoch} / {self.unit}"))
        return Bucket(start=Template(dialect.round_down, self.column.sql, self.unit), minute=minute)

    @property
    def is_real_day(self) -> list[Sql]:
        """A condition, if the column may hold such days as 2026-03-00, which sort among the real ones."""
        may_be_false = self._dialect.is_real_day and self.column.kind in (Kind.DATE, Kind.LOCAL_TIME)
        return [Template(self._dialect.is_real_day, self.column.sql)] if may_be_false else []

    @property
    def _dialect(self) -> Dialect:
        return self.column.dialect

    @property
    def _is_utc_timestamp(self) -> bool:
        return self.column.kind in (Kind.LOCAL_TIME, Kind.INSTANT) and self.zone == "UTC"

    def _since_1970(self, number: Sql) -> Sql:
        """Each number says by its size what unit it has."""
        column = self.column
        seconds = {unit: Template("{0} / {1}", number, float(unit)) for unit in EPOCH_UNITS}
        if column.kind in _MAY_BE_WHOLE:
            # A double would round the last nanoseconds of a minute up into the next.
            whole = Template(self._dialect.integer, column.sql)
            seconds[_NANOSECONDS] = Template("({0} - {0} % 1000) / 1e9", whole)
        if self.digits.has_hour_stamps:
            del seconds[1]
        in_range = "{0} >= {1} AND {0} < {2}"
        return case(
            [
                (Template(in_range, number, float(FIRST_EPOCH * unit), float(LAST_EPOCH * unit)), value)
                for unit, value in seconds.items()
            ]
        )

    def is_after(self, moment: datetime) -> Sql:
        if self._is_utc_timestamp:
            after = Template(f"{{0}} > {self._dialect.moment(moment.timestamp(), self.column.kind)}", self.column.sql)
        else:
            after = Template("{0} > {1}", self.seconds, moment.timestamp())
        return sa.and_(after, *self.is_real_day)

    def is_unreadable(self) -> Sql:
        """Blank too. A time in the first day of 1970 is a program's stand-in for none."""
        if self.column.kind in TEMPORAL:
            blank = Template(f"{{0}} IS NULL OR {{0}} < {self._dialect.moment(DAY, self.column.kind)}", self.column.sql)
            return sa.or_(blank, *(Template("NOT {0}", is_real) for is_real in self.is_real_day))
        return Template("coalesce({0}, 0) < {1}", self.seconds, DAY)

    def is_irregular(self) -> Sql | None:
        """Where times are kept as text under an index: whether the value sorts elsewhere than its time would."""
        return None

    def probe(self) -> Probe | None:
        ranges = self._ranges([(_PROBED_MINUTE, _PROBED_MINUTE + 1)])
        if not ranges:
            return None
        return Probe(self._any_of(ranges[:1]), "1999-" if self.column.kind in TEMPORAL else ranges[0][0])

    def within(self, spans: list[Span]) -> tuple[sa.FromClause | None, Sql]:
        """The condition that a row is in these sorted spans, and a table to join for it, if it needs one.

        Without an index each further range would cost a comparison, or a scan, for every row. So then the statement
        gets one range that covers them all, and a set of minutes.
        """
        seeks = self.indexed or not self._dialect.has_indexes
        most = self._dialect.most_ranges // (1 if self.column.kind in TEMPORAL else 3) if seeks else 1
        fine = coarsen_spans(spans, most)
        ranges = self._ranges(fine)
        conditions = [] if self._ranges_are_exact(spans) and fine == spans else [self._among(spans)]
        conditions += self.is_real_day
        table = None
        if len(fine) > 1 and ranges and (table := self._dialect.range_table(ranges, self.column.kind)) is not None:
            in_range = " AND ".join(["{0} >= {1} AND {0} < {2}"] * _TIMES_TO_SAY_A_RANGE)
            conditions.append(Template(in_range, self.column.sql, *table.c))
        elif ranges:
            conditions.append(self._any_of(ranges))
        return table, sa.and_(*reversed(conditions))

    def _among(self, spans: list[Span]) -> Sql:
        """A test that no index serves."""
        if self._is_utc_timestamp:
            quick = self._dialect.among_ranges(self.column.sql, self._ranges(spans), self.column.kind)
            if quick is not None:
                return quick
        return minute_among(self.minute, spans)

    def _any_of(self, ranges: list[Range]) -> Sql:
        if self._dialect.tests_every_range and self.column.kind in TEMPORAL:
            return Template(_as_a_tree(ranges), self.column.sql)
        tests = list(map(self._is_in, ranges))
        runs = (" OR ".join(tests[first : first + _ORS_IN_A_ROW]) for first in range(0, len(tests), _ORS_IN_A_ROW))
        return Template(" OR ".join(f"({run})" for run in runs), self.column.sql)

    def _is_in(self, range_: Range) -> str:
        return _is_in(range_)

    def _ranges(self, spans: list[Span]) -> list[Range]:
        """Ranges of stored values that hold every row of the spans."""
        kind = self.column.kind
        if kind in NUMERIC:
            return number_ranges(spans, self.digits, self.zone, self.digits.stamp_lengths)
        if kind in TEMPORAL:
            ends = self._dialect.moments(self._as_stored(spans), kind)
            return list(zip(ends[::2], ends[1::2], strict=True))
        return []

    def _as_stored(self, spans: list[Span]) -> ArrayLike:
        """[span, end], in seconds on the column's clock."""
        if self._is_utc_timestamp:
            return np.asarray(np.multiply(spans, self.unit))
        return on_local_clock(spans, self.zone, step=DAY if self.column.kind is Kind.DATE else 1)

    def _ranges_are_exact(self, spans: list[Span]) -> bool:
        """Whether they hold no other rows."""
        return self._is_utc_timestamp


def _is_in(range_: Range) -> str:
    low, high = range_
    return f"({{0}} >= {low} AND {{0}} < {high})"


def _as_a_tree(ranges: list[Range]) -> str:
    """Sorted ranges, nested so that a row is compared with only a few."""
    if len(ranges) <= _RANGES_IN_A_LEAF:
        return " OR ".join(map(_is_in, ranges))
    earlier, later = ranges[: len(ranges) // 2], ranges[len(ranges) // 2 :]
    middle, _ = later[0]
    return f"({{0}} < {middle} AND ({_as_a_tree(earlier)})) OR ({{0}} >= {middle} AND ({_as_a_tree(later)}))"


def minute_among(minute: Sql, spans: list[Span]) -> Sql:
    """Each BETWEEN works the minute out again, so all but a few long spans go into one set."""
    long = sorted((span for span in spans if span[1] - span[0] > 60), key=lambda span: span[0] - span[1])[:8]
    tests = [f"{{0}} BETWEEN {start} AND {end - 1}" for start, end in long]
    if rest := [str(minute) for span in spans if span not in long for minute in range(*span)]:
        tests.append(f"{{0}} IN ({', '.join(rest)})")
    return Template(" OR ".join(tests), minute)
