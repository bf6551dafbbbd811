"""Standard SQL. An engine overrides what it spells differently."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from enum import Enum, auto
from typing import Any, ClassVar

import sqlalchemy as sa

from monitor.source.sql import Sql, Template, case, numbers
from monitor.source.zones import to_utc


class Kind(Enum):
    """How a column holds its values."""

    BOOLEAN = auto()
    INTEGER = auto()
    DECIMAL = auto()
    SINGLE = auto()
    DOUBLE = auto()
    DATE = auto()
    LOCAL_TIME = auto()
    INSTANT = auto()
    TEXT = auto()
    OTHER = auto()
    ANY = auto()
    """SQLite's: each value has a type of its own."""


NUMERIC = (Kind.INTEGER, Kind.DECIMAL, Kind.SINGLE, Kind.DOUBLE)
TEMPORAL = (Kind.DATE, Kind.LOCAL_TIME, Kind.INSTANT)

# Digits are limited so that a cast can neither overflow nor underflow, which would fail the whole statement.
_NUMBER = r"^[+-]?([0-9]{1,25}([.][0-9]{0,40})?|[.][0-9]{1,40})([eE][+-]?0*(1?[0-9]{1,2}|2[0-7][0-9]))?$"
_DAY = (
    "((19|2[0-9])[0-9]{2}-((0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)"
    "|(19|2[0-9])(0[48]|[2468][048]|[13579][26])-02-29|2000-02-29)"
)
_CLOCK = "([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9]([.][0-9]{1,9})?)?"
_OFFSET = " ?(Z|UTC|[+-](0[0-9]|1[0-4])(:?[0-5][0-9])?)"
_TIME = f"^{_DAY}([T ]{_CLOCK}({_OFFSET})?)?$"

_TYPE_NAMES = {
    Kind.BOOLEAN: "bool",
    Kind.INSTANT: "timestamp.* with time zone|datetime",
    Kind.LOCAL_TIME: "timestamp",
    Kind.DATE: "date",
    Kind.INTEGER: "u?(tiny|small|big|huge)?int(eger|[0-9]|$)",
    Kind.DECIMAL: "decimal",
    Kind.DOUBLE: "double|float64",
    Kind.SINGLE: "real|float",
    Kind.TEXT: "varchar|string",
}


class Dialect:
    extra: ClassVar[str] = ""
    """The packaging extra that installs the driver, if it is not always installed."""
    has_indexes: ClassVar[bool] = False
    reads_id_runs: ClassVar[bool] = False
    """Whether to join labels grouped over a run of ids, in place of a lookup for each."""
    folds_text: ClassVar[bool] = False
    """Whether `=` may take different texts as equal."""
    most_ranges: ClassVar[int] = 100
    """How many separate time ranges one statement may hold."""

    many_groups: ClassVar[tuple[str, ...]] = ()
    """Hints that follow SELECT when a GROUP BY will have a large result."""

    text = "CAST({0} AS VARCHAR)"
    double = "CAST({0} AS DOUBLE)"
    integer = "CAST({0} AS BIGINT)"
    floor = "floor({0})"
    trim = "trim({0})"
    matches = "regexp_matches({0}, {1})"
    strip_pattern = "regexp_replace({0}, {1}, '')"
    epoch = "epoch({0})"
    """Seconds since 1970 with their fraction, taking a time without a zone as UTC."""
    minute_start = ""
    """A time rounded down to the minute, if that is faster than `epoch`."""
    timestamp = "CAST({0} AS TIMESTAMP)"
    """From text of the form 2026-03-01 10:00:00."""
    moments: ClassVar[dict[Kind, str]] = {
        Kind.DATE: "DATE '{:%Y-%m-%d}'",
        Kind.LOCAL_TIME: "TIMESTAMP '{:%Y-%m-%d %H:%M:%S.%f}'",
        Kind.INSTANT: "TIMESTAMP '{:%Y-%m-%d %H:%M:%S.%f}'",
    }
    """Literals for a session whose zone is UTC."""

    def engine(self, url: sa.URL, timeout: float, **options: Any) -> sa.Engine:
        # Statements differ from one cycle to the next, so a cache of them would only hold memory.
        return sa.create_engine(url, query_cache_size=0, **options)

    def begin(self, connection: sa.Connection, timeout: float) -> None:
        """Prepares for one statement."""

    def abort(self, connection: Any, engine: sa.Engine) -> None:
        """Ends the driver connection's running statement. Called from another thread."""

    def describe(self, connection: sa.Connection, statement: sa.Select[Any]) -> dict[str, Kind]:
        with connection.execute(statement) as result:
            return {column[0]: self.kind(column) for column in result.cursor.description}

    def kind(self, column: Sequence[Any]) -> Kind:
        """From an entry of a cursor's description."""
        name = re.sub(r"(nullable|lowcardinality)\(", "", str(column[1]).lower())
        return next((kind for kind, pattern in _TYPE_NAMES.items() if re.match(pattern, name)), Kind.OTHER)

    def seeks(self, connection: sa.Connection, statement: str) -> bool:
        """Whether an index can serve the statement's condition."""
        return False

    def moment(self, seconds: float, kind: Kind) -> str:
        return self.moments[kind].format(datetime.fromtimestamp(seconds, UTC))

    def range_table(self, ranges: list[tuple[str, str]], kind: Kind) -> sa.FromClause | None:
        """The ranges as rows of `low` and `high`, where joining them beats a long OR."""
        return None

    def parse_number(self, text: Sql) -> Sql:
        text = Template(self.trim, text)
        return case([(Template(self.matches, text, _NUMBER), Template(self.double, text))])

    def parse_time(self, text: Sql, zone: str, otherwise: Sql) -> Sql:
        """Seconds since 1970 from ISO 8601 text."""
        text = Template(self.trim, text)
        local = Template(self.strip_pattern, text, "( ?(Z|UTC)$)")
        clock = Template(self.strip_pattern, Template("substr({0}, 12)", local), " ?[+-].*$")
        padded = "concat(substr({0}, 1, 10), ' ', substr({1}, 1, 8), substr('00:00:00', least(length({1}), 8) + 1))"
        whole = Template(self.epoch, Template(self.timestamp, Template(padded, text, clock)))
        seconds = whole + Template(self.double, Template("concat('0', substr({0}, 9, 7))", clock))
        # The offset as +HHMM, or nothing.
        offset = Template(
            "replace({0}, ':', '')", Template(self.strip_pattern, Template("substr({0}, 12)", local), "^[^+-]*")
        )
        hours, minutes = (
            Template(self.double, Template(f"concat('0', substr({{0}}, {at}, 2))", offset)) for at in (2, 4)
        )
        sign = Template("CASE WHEN substr({0}, 1, 1) = '-' THEN -1 ELSE 1 END", offset)
        zoned = Template(self.matches, text, ":[0-9.]+ ?[ZU+-]")
        utc = case(
            [(zoned, Template("{0} - {1} * ({2} * 3600 + {3} * 60)", seconds, sign, hours, minutes))],
            to_utc(seconds, zone),
        )
        return case([(Template(self.matches, text, _TIME), utc)], otherwise)

    def bin(self, score: Sql, edges: list[float]) -> Sql:
        """How many of the sorted edges the score reaches."""

        def search(first: int, last: int) -> str:
            if first == last:
                return str(first)
            middle = (first + last) // 2
            edge = numbers([edges[middle]])
            return f"CASE WHEN {{0}} < {edge} THEN {search(first, middle)} ELSE {search(middle + 1, last)} END"

        return Template(search(0, len(edges)), score)
