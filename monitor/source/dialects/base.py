"""Standard SQL. An engine overrides what it spells differently."""

import json
from collections.abc import Callable, Sequence
from enum import Enum, auto
from typing import Any, ClassVar

import numpy as np
import sqlalchemy as sa
from numpy.typing import ArrayLike

from monitor.source.sql import Sql, Template, case, constant, literal, numbers
from monitor.source.zones import offset_changes


class Kind(Enum):
    """How a column holds its values."""

    BOOLEAN = auto()
    BITS = auto()
    INTEGER = auto()
    DECIMAL = auto()
    SINGLE = auto()
    DOUBLE = auto()
    DATE = auto()
    LOCAL_TIME = auto()
    INSTANT = auto()
    TEXT = auto()
    BINARY = auto()
    UUID = auto()
    OTHER = auto()
    ANY = auto()
    """SQLite's: each value has a type of its own."""
    DENIED = auto()
    """Unknown, since this user may not read the column."""


FLOATING = (Kind.SINGLE, Kind.DOUBLE)
NUMERIC = (Kind.BITS, Kind.INTEGER, Kind.DECIMAL, *FLOATING)
TEMPORAL = (Kind.DATE, Kind.LOCAL_TIME, Kind.INSTANT)

# Digits are limited so that a cast can neither overflow nor underflow, which would fail the whole statement.
_NUMBER = r"^[+-]?([0-9]{1,25}([.][0-9]{0,40})?|[.][0-9]{1,40})([eE][+-]?0*(1?[0-9]{1,2}|2[0-7][0-9]))?$"


class Dialect:
    has_indexes: ClassVar[bool] = False
    reads_id_runs: ClassVar[bool] = False
    """Whether to join labels grouped over a run of ids, in place of a lookup for each."""
    sorts_lookups: ClassVar[bool] = False
    """Whether it pays to sort ids before looking them up."""
    folds_text: ClassVar[bool] = False
    """Whether `=` may take different texts as equal."""
    keeps_replaced_rows: ClassVar[bool] = False
    """Whether a table may still give the old versions of its rows."""
    bins_by_function: ClassVar[bool] = False
    """Whether `bin` is a function of the engine's, which works its argument out only once."""
    most_ranges: ClassVar[int] = 100
    """How many separate time ranges one statement may hold."""

    tests_every_range: ClassVar[bool] = False
    """Whether a row that the index has found for one range of an OR is still compared with all the others."""
    listing = ""
    """An aggregate that gives a column's numbers as one text, each with a space after it, where rows come slowly."""
    lists_fractions: ClassVar[bool] = False
    """Whether that keeps all their digits."""
    groups_of_texts: ClassVar[tuple[str, ...]] = ()
    """Hints that follow SELECT when a GROUP BY of texts will have a large result."""

    text = "CAST({0} AS VARCHAR)"
    texts: ClassVar[dict[Kind, str]] = {}
    """For the kinds that `text` would garble."""
    valid_text = "{0}"
    """From text that may not be UTF-8, so that different values stay different."""
    key_text = "{0}"
    """From text that a function has made, so that a join can index it."""
    binding = ""
    """Gives `{0}` a NAME in `{1}`, where planning takes long for an expression that is repeated."""
    nullable = "{0}"
    """For a column that an outer join must fill with NULL where it finds no row."""
    hex = "hex({0})"
    double = "CAST({0} AS DOUBLE)"
    integer = "CAST({0} AS BIGINT)"
    floor = "floor({0})"
    greatest = "greatest"
    trim = "trim({0})"
    matches = "regexp_matches({0}, {1})"
    strip_pattern = "regexp_replace({0}, {1}, '')"
    epoch = "epoch({0})"
    """Seconds since 1970 with their fraction, taking a time without a zone as UTC."""
    is_real_day = ""
    """Where a date column may hold a day that doesn't exist."""
    round_down = ""
    """A time to a multiple of so many seconds, if that is faster than `epoch`."""
    date = "strptime({0}, '%Y%m%d')"
    """From text of the form 20260301."""
    json_value = "json_extract_string({0}, {1})"
    """From JSON text and a path."""
    subscript = "{0}[{1}]"
    """From an array and a position that counts from 1, or from a map and a key."""
    time_literals: ClassVar[dict[Kind, str]] = {
        Kind.DATE: "DATE '{0}'",
        Kind.LOCAL_TIME: "TIMESTAMP '{0} {1}'",
        Kind.INSTANT: "TIMESTAMP '{0} {1}'",
    }
    """From a day and a time of day, for a session whose zone is UTC."""

    def let(self, name: str, value: Sql, body: Callable[[Sql], Sql]) -> Sql:
        """`body(value)`, with the value written only once where the engine has a way to."""
        return (
            Template(self.binding.replace("NAME", name), value, body(Template(name))) if self.binding else body(value)
        )

    def can_list(self, *, are_whole: bool) -> bool:
        return bool(self.listing) and (are_whole or self.lists_fractions)

    def minute_at(self, seconds: Sql) -> Sql:
        return self.block_at(seconds, 60)

    def block_at(self, seconds: Sql, length: int) -> Sql:
        """Its number since 1970, among blocks of so many seconds."""
        return Template(self.floor, Template("{0} / {1}", seconds, length))

    def moment(self, seconds: float, kind: Kind) -> str:
        return self.moments([seconds], kind)[0]

    def moments(self, seconds: ArrayLike, kind: Kind) -> list[str]:
        times = np.round(np.ravel(seconds) * 1e6).astype(np.int64).view("datetime64[us]")
        form = self.time_literals[kind].format
        return [form(*text.split("T")) for text in np.datetime_as_string(times).tolist()]

    def range_table(self, ranges: list[tuple[str, str]], kind: Kind) -> sa.FromClause | None:
        """The ranges as rows of `low` and `high`, where joining them beats a long OR."""
        return None

    def among_ranges(self, value: Sql, ranges: list[tuple[str, str]], kind: Kind) -> Sql | None:
        """A test for sorted ranges of times that costs a row little however many they are, where there is one."""
        return None

    def among_results(self, value: Sql, statement: sa.Select[Any]) -> Sql:
        return value.in_(statement)

    def for_joining(self, statement: sa.Select[Any]) -> sa.Select[Any]:
        """As one side of a join that no index may serve."""
        return statement

    def worked_out_once(self, statement: sa.Select[Any]) -> sa.Select[Any]:
        """As a step whose columns are grouped by, or used several times."""
        return statement

    def for_sorting(self, statement: sa.Select[Any]) -> sa.Select[Any]:
        """As the rows of a window function, or of a GROUP BY that an index could serve."""
        return statement

    def among_texts(self, text: Sql, values: Sequence[str]) -> Sql:
        """The values are as earlier results gave them."""
        return text.in_(values)

    def parse_number(self, text: Sql) -> Sql:
        text = Template(self.trim, text)
        return case([(Template(self.matches, text, _NUMBER), Template(self.double, text))])

    def significant_digits(self, value: Sql, text: Sql) -> Sql:
        """The same text for 7, '007' and '7.0', however many digits they have."""
        text = Template("nullif({0}, '')", Template(self.trim, text))
        whole = case([(Template("{0} LIKE '%.%'", text), Template(self.strip_pattern, text, "[.]?0*$"))], text)
        return Template(self.strip_pattern, whole, "^0+")

    def item(self, column: str, item: int | str) -> str:
        """SQL for a user to copy, which takes a key, or a position that counts from 0, out of an array or a map."""
        return self.subscript.format(column, item + 1 if isinstance(item, int) else literal(item))

    def json_item(self, column: str, item: int | str) -> str:
        """The same out of JSON text."""
        path = f"$[{item}]" if isinstance(item, int) else f"$.{item if item.isidentifier() else json.dumps(item)}"
        return self.json_value.format(column, literal(path))

    def to_utc(self, local: Sql, zone: str) -> Sql:
        """From seconds on a zone's clock. An hour that occurs twice is read as its first occurrence."""
        if zone == "UTC":
            return local
        earliest, changes = offset_changes(zone)
        if changes and self.bins_by_function:
            passed = self.bin(local, [float(change.local_seconds) for change in changes])
            offsets = [(constant(count), float(change.offset)) for count, change in enumerate(changes, 1)]
            return Template("{0} - {1}", local, case([*offsets], float(earliest), of=passed))
        newest_first = " ".join(f"WHEN {{0}} >= {at} THEN {offset}" for at, offset in reversed(changes))
        return Template(
            f"{{0}} - CASE {newest_first} ELSE {earliest} END" if changes else f"{{0}} - ({earliest})", local
        )

    def bin(self, score: Sql, edges: list[float]) -> Sql:
        """How many of the sorted edges the score reaches."""

        def search(first: int, last: int) -> str:
            if first == last:
                return str(first)
            middle = (first + last) // 2
            edge = numbers([edges[middle]])
            return f"CASE WHEN {{0}} < {edge} THEN {search(first, middle)} ELSE {search(middle + 1, last)} END"

        return Template(search(0, len(edges)), score)
