"""The types of a CSV file's columns, so that a `where` or a rule compares numbers as numbers.

A column gets a type only if every value keeps its meaning in it, and otherwise stays text. DuckDB's own choice would
round ids of 20 digits, and guess whether 03/04/2026 is in March.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Self

from monitor.source.sql import identifier, literal

_WHOLE = "-?(0|[1-9][0-9]{0,14})"
_EXPONENT = "([eE][+-]?[0-9]{1,3})?"
_DAY = "[0-9]{4}-[0-9]{2}-[0-9]{2}"
_TIME = _DAY + "[T ][0-9]{2}:[0-9]{2}:[0-9]{2}([.][0-9]+)?"


class Form(Enum):
    """How a value is written. It has the first form whose pattern it matches."""

    INTEGER = "0|-?[1-9][0-9]{0,17}"
    POINT_OR_THOUSANDS = "-?[1-9][0-9]{0,2}[.][0-9]{3}"
    POINT = f"{_WHOLE}([.][0-9]+)?{_EXPONENT}"
    LOCAL_TIME = _TIME
    INSTANT = _TIME + "(Z|[+-][0-9]{2}(:[0-9]{2})?)"
    DATE = _DAY
    BOOLEAN = "(?i)true|false"
    MISSING = r"(?i)na|nan|nat|<na>|#?n/a|null|\\N"
    COMMA_OR_THOUSANDS = "-?[1-9][0-9]{0,2},[0-9]{3}"
    COMMA = f"{_WHOLE},[0-9]+{_EXPONENT}"
    THOUSANDS = "-?[1-9][0-9]{0,2}([.,' \u00a0\u202f][0-9]{3})+([.,][0-9]+)?"
    TEXT = "(?s).*"


_FRACTIONS = {Form.POINT, Form.POINT_OR_THOUSANDS, Form.COMMA, Form.COMMA_OR_THOUSANDS}
_EXACT_TYPES = {
    Form.INTEGER: "BIGINT",
    Form.LOCAL_TIME: "TIMESTAMP",
    Form.INSTANT: "TIMESTAMPTZ",
    Form.DATE: "DATE",
    Form.BOOLEAN: "BOOLEAN",
}


@dataclass(frozen=True)
class Sighting:
    """That a column holds values of a form."""

    column: str
    form: Form
    example: str

    @classmethod
    def of(cls, column: str, position: int, example: str) -> Self:
        return cls(column, list(Form)[position], example)


def form_of(value: str) -> str:
    """SQL for the position of the value's form."""
    tests = (f"WHEN regexp_full_match({value}, {literal(form.value)}) THEN {at}" for at, form in enumerate(Form))
    return f"CASE {' '.join(tests)} END"


def typed(column: str, sightings: Sequence[Sighting], *, as_written: bool) -> str:
    """SQL for the column in its type."""
    examples, text = _examples(column, sightings), identifier(column)
    forms = examples.keys() - {Form.MISSING}
    if len(forms) == 1 and (exact := _EXACT_TYPES.get(next(iter(forms)))):
        return f"TRY_CAST({text} AS {exact})"
    if as_written or not forms or separator_fault(column, sightings):
        return text
    if Form.COMMA in forms:
        text = rf"regexp_replace({text}, '^(-?[0-9]+),([0-9]+{_EXPONENT})$', '\1.\2')"
    # To DuckDB, NaN is over every number.
    return f"nullif(TRY_CAST({text} AS DOUBLE), 'NaN')" if forms <= {Form.INTEGER, *_FRACTIONS} else text


def separator_fault(column: str, sightings: Sequence[Sighting]) -> str | None:
    """1,234 is a fraction only beside a value such as 0,5. And beside that, 1.234 may be over a thousand."""
    examples = _examples(column, sightings)
    doubtful = [Form.THOUSANDS]
    if Form.COMMA not in examples:
        doubtful.append(Form.COMMA_OR_THOUSANDS)
    if Form.POINT not in examples and any(sighting.form is Form.COMMA for sighting in sightings):
        doubtful.append(Form.POINT_OR_THOUSANDS)
    example = next((examples[form] for form in doubtful if form in examples), None)
    return example and (
        f"the column {column!r} holds {example!r}, which may have a thousands separator. "
        "Save its numbers without one, and with a decimal point."
    )


def why_text(column: str, sightings: Sequence[Sighting]) -> str | None:
    examples = _examples(column, sightings)
    if Form.TEXT in examples:
        return f"{column} is read as text, since it holds {examples[Form.TEXT][:80]!r}."
    return None if examples.keys() - {Form.MISSING} else f"{column} is read as text, since it holds no value."


def _examples(column: str, sightings: Sequence[Sighting]) -> dict[Form, str]:
    return {sighting.form: sighting.example for sighting in sightings if sighting.column.lower() == column.lower()}
