"""A way to write one engine's SQL in a line, and still have SQLAlchemy quote every name and bind every value."""

from typing import Any

import sqlalchemy as sa
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler

type Sql = sa.ColumnElement[Any]
type AnySelect = sa.Select[*tuple[Any, ...]]


class Template(sa.ColumnElement[Any]):
    """Our own SQL text with `{0}`, `{1}` for its arguments. Numbers are written out; text is bound."""

    inherit_cache = False

    def __init__(self, text: str, *arguments: Sql | float | str) -> None:
        self.text = text
        self.arguments = [sa.literal(value) if isinstance(value, str) else value for value in arguments]


@compiles(Template)
def _compile(template: Template, compiler: SQLCompiler, **options: Any) -> str:
    options = {key: options[key] for key in ("literal_binds",) if key in options}
    arguments = [
        compiler.process(value.self_group(), **options) if isinstance(value, sa.ColumnElement) else _number(value)
        for value in template.arguments
    ]
    return f"({compiler.escape_literal_column(template.text).format(*arguments)})"  # type: ignore[no-untyped-call]


def _number(value: float) -> str:
    if isinstance(value, int):
        return str(value)
    text = repr(float(value))
    return text if "e" in text else f"{text}e0"  # Without an exponent, several engines would read a decimal.


def constant(value: float) -> Sql:
    return sa.literal_column(_number(value))


def numbers(values: Any) -> str:
    return ", ".join(map(_number, values))


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def verbatim(text: str) -> Sql:
    """SQL from the config. The line break ends a trailing comment."""
    return sa.literal_column(f"({text}\n)")


def case(branches: list[tuple[Sql, Sql | float]], otherwise: Sql | float | None = None, of: Sql | None = None) -> Sql:
    def expression(value: Sql | float) -> Sql:
        return value if isinstance(value, sa.ColumnElement) else constant(value)

    last = sa.null() if otherwise is None else expression(otherwise)
    return sa.case(*((when, expression(then)) for when, then in branches), value=of, else_=last) if branches else last


def planned_alone(statement: sa.Select[Any]) -> sa.Select[Any]:
    """A LIMIT that no table reaches keeps an engine from merging it into the statement around it."""
    return statement.limit(2**62)
