"""Reads a column as a number, as text, or as one of some classes, however it is stored."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import sqlalchemy as sa

from monitor.config.relations import FALSE, TRUE
from monitor.source.dialects.base import NUMERIC, Dialect, Kind
from monitor.source.sql import Sql, Template, case, constant

# What a label or decision is read as. Of two labels with the same time the higher code wins, so the order matters.
BLANK, UNKNOWN, FIRST_CLASS = range(3)
CODES = 256
LARGEST = 1e308  # NaN and infinity are over this, or else unordered, in every engine.
_MISSING = ("", "nan", "nat", "<na>", "null")  # What is left of a missing value once it has been written as text.


@dataclass(frozen=True)
class Column:
    name: str
    sql: Sql
    kind: Kind
    dialect: Dialect

    def text(self) -> Sql:
        return Template(self.dialect.texts.get(self.kind, self.dialect.text), self.sql)

    def segment_value(self) -> Sql:
        return Template(self.dialect.valid_text, self.text())

    def is_blank(self) -> Sql:
        if self.kind in (Kind.TEXT, Kind.OTHER, Kind.ANY):
            return sa.or_(self.sql.is_(None), self._folded("").in_(_MISSING))
        return self.sql.is_(None)

    def number(self, *, as_written: bool = False) -> Sql:
        """A double, possibly NaN, or NULL. `as_written` reads a 4-byte 0.7 as 0.7 and not as 0.699999988."""
        if self.kind is Kind.BOOLEAN:
            return case([(self.sql, 1.0), (Template("NOT {0}", self.sql), 0.0)])
        if self.kind is Kind.ANY:
            return self.dialect.parse_number(self.sql)
        if self.kind not in NUMERIC or (as_written and self.kind is Kind.SINGLE):
            return self.dialect.parse_number(self.text())
        double = self.sql if self.kind is Kind.DOUBLE else Template(self.dialect.double, self.sql)
        if self.kind is Kind.DECIMAL:  # One that no double can hold would fail the statement.
            return Template("CASE WHEN abs({0}) < 1e-300 THEN 0 WHEN abs({0}) < 1e300 THEN {1} END", self.sql, double)
        return double

    def classify(self, spellings: Sequence[Sequence[str]]) -> Sql:
        """BLANK, UNKNOWN, or FIRST_CLASS plus the index of the spellings that the value is among."""
        words = {word.strip().lower(): FIRST_CLASS + index for index, group in enumerate(spellings) for word in group}
        values = _numeric_meanings(words)
        if self.kind is Kind.BOOLEAN:
            branches = [(self.sql, values.get(1, UNKNOWN)), (Template("NOT {0}", self.sql), values.get(0, UNKNOWN))]
            return case([*branches], BLANK)
        by_value: list[tuple[Sql, Sql | float]] = [(constant(value), code) for value, code in values.items()]
        if self.kind in NUMERIC:
            blank: Sql = self.sql.is_(None)
            if self.kind not in (Kind.INTEGER, Kind.BITS):  # pandas writes a missing label as NaN.
                blank = Template("{0} IS NULL OR lower({1}) = 'nan'", self.sql, self.text())
            return case(by_value, case([(blank, BLANK)], UNKNOWN), of=self.sql)
        by_word: list[tuple[Sql, Sql | float]] = [
            (sa.literal(word), code) for word, code in (dict.fromkeys(_MISSING, BLANK) | words).items()
        ]
        as_number = case(by_value, UNKNOWN, of=self.number())
        as_text = case([(self.sql.is_(None), BLANK)], case(by_word, as_number, of=self._folded("".join(words))))
        return case(by_value, as_text, of=Template("+{0}", self.sql)) if self.kind is Kind.ANY else as_text

    def _folded(self, letters: str) -> Sql:
        """In lower case. SQLite, and others under the C locale, only lower ASCII by themselves."""
        text = Template(self.dialect.trim, self.text())
        for letter in sorted({letter for letter in letters if not letter.isascii() and len(letter.upper()) == 1}):
            text = Template("replace({0}, {1}, {2})", text, letter.upper(), letter)
        return Template("lower({0})", text)


def _numeric_meanings(words: dict[str, int]) -> dict[float, int]:
    """The class of each number. `yes` also means 1 and `no` 0, since many engines store booleans so."""
    values: dict[float, int] = {}
    for word, code in words.items():
        with suppress(ValueError):
            if math.isfinite(value := float(word)):
                values.setdefault(int(word) if word.isdecimal() else int(value) if value.is_integer() else value, code)
    for word, code in words.items():
        if word in TRUE or word in FALSE:
            values.setdefault(int(word in TRUE), code)
    return values
