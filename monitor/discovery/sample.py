"""Some rows of a table. Every statement here has a limit on its rows and on the length of its values."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self
from uuid import UUID

import numpy as np
import pandas as pd
import sqlalchemy as sa

from monitor.discovery import names
from monitor.discovery.profile import Profile
from monitor.errors import SourceRefusal
from monitor.source.dialects.base import NUMERIC, TEMPORAL, Kind
from monitor.source.relation import Relation
from monitor.source.sql import Sql, Template
from monitor.source.values import Column

FIRST_ROWS = 1000
MOST_ROWS = 20_000

_MOST_COLUMNS = 80
_LONGEST_TEXT = 120
_TELLING = (names.SCORE, names.DECISION, names.PREDICTED, names.SURELY_TRUE, names.MAYBE_TRUE, names.ID, names.ROW_TIME)


@dataclass(frozen=True, eq=False)
class Sample:
    table: str
    relation: Relation
    rows: pd.DataFrame
    is_whole: bool

    @classmethod
    def first_of(cls, table: str, relation: Relation) -> Self:
        columns = _worth_reading(relation)
        try:
            rows = _read(relation, columns, limit=FIRST_ROWS)
        except SourceRefusal:  # Not every engine can turn an array or a map into text.
            rows = _read(relation, [one for one in columns if relation.kinds[one] is not Kind.OTHER], limit=FIRST_ROWS)
        return cls(table, relation, rows, is_whole=len(rows) < FIRST_ROWS)

    @cached_property
    def larger(self) -> Self:
        if self.is_whole or len(self) > FIRST_ROWS:
            return self
        rows = self.read(limit=MOST_ROWS)
        return replace(self, rows=rows, is_whole=len(rows) < MOST_ROWS)

    def read(self, *conditions: Sql, limit: int) -> pd.DataFrame:
        return _read(self.relation, list(self.rows.columns), *conditions, limit=limit)

    def with_rows_of(self, name: str, keys: Sequence[str]) -> Self:
        """This sample, with the table's rows that have these keys in that column."""
        if self.is_whole or (condition := _among(self.relation.column(name), self[name], keys)) is None:
            return self
        others = self.rows[~pd.Series(self[name].keys).isin(keys).to_numpy()]
        return replace(self, rows=pd.concat([others, self.read(condition, limit=MOST_ROWS)], ignore_index=True))

    @cached_property
    def _profiles(self) -> dict[str, Profile]:
        return {name: Profile(name, self.relation.kinds[name], self.rows[name]) for name in self.rows.columns}

    def __getitem__(self, name: str) -> Profile:
        return self._profiles[name]

    def __iter__(self) -> Iterator[Profile]:
        return iter(self._profiles.values())

    def __len__(self) -> int:
        return len(self.rows)

    def key(self, columns: Sequence[str]) -> pd.Series[Any]:
        """By the position of each row that has all these columns."""
        parts = [self[name].seconds.astype(str) if self[name].is_time else self[name].keys for name in columns]
        keys = pd.Series(["\0".join(row) for row in zip(*parts, strict=True)], dtype=object)
        lacks_one = pd.Series(np.any([self[name].is_blank for name in columns], axis=0))
        return keys[~lacks_one]

    def quoted(self, name: str) -> str:
        """For SQL in a config."""
        return self.relation.database.engine.dialect.identifier_preparer.quote(name).replace("%%", "%")

    def holds_one_of(self, name: str, words: Sequence[str]) -> str:
        """A condition for a config, with the values spelt as the table has them."""
        column = self[name]
        found = column.raw[pd.Series(column.words).isin(words).to_numpy()].unique()
        listed = ", ".join(sorted(self._literal(value) for value in found))
        return f"{self.quoted(name)} {f'= {listed}' if len(found) == 1 else f'IN ({listed})'}"

    def _literal(self, value: object) -> str:
        compiled = sa.literal(value).compile(self.relation.database.engine, compile_kwargs={"literal_binds": True})
        return str(compiled).replace("%%", "%")


def _worth_reading(relation: Relation) -> list[str]:
    """Of a wide table of features, those that have a telling name or type."""
    readable = [name for name, kind in relation.kinds.items() if kind is not Kind.DENIED]

    def is_plain(name: str) -> bool:
        return relation.kinds[name] not in TEMPORAL and not any(hint.fits(name) for hint in _TELLING)

    kept = set(sorted(readable, key=is_plain)[:_MOST_COLUMNS])
    return [name for name in readable if name in kept]


def _read(relation: Relation, columns: list[str], *conditions: Sql, limit: int) -> pd.DataFrame:
    listed = [_bounded(relation.column(name)).label(f"m_{place}") for place, name in enumerate(columns)]
    rows = relation.database.rows(relation.select(*listed).where(*conditions).limit(limit)) if listed else []
    return pd.DataFrame([tuple(row) for row in rows], columns=columns, dtype=object)


def _bounded(column: Column) -> Sql:
    if column.kind in TEMPORAL:  # Drivers fail on such days as infinity.
        return Template(column.dialect.epoch, column.sql)
    if column.kind is Kind.ANY:
        return Template("CASE WHEN length({0}) > {1} THEN substr({0}, 1, {1}) ELSE {0} END", column.sql, _LONGEST_TEXT)
    if column.kind is Kind.BOOLEAN or (column.kind in NUMERIC and column.kind is not Kind.BITS):
        return column.sql
    text = Template(column.dialect.hex, column.sql) if column.kind is Kind.BINARY else column.text()
    return Template("substr({0}, 1, {1})", text, _LONGEST_TEXT)


def _among(column: Column, profile: Profile, keys: Sequence[str]) -> Sql | None:
    """In the column's own type and spelling, so that its index serves. None if no key could be in it."""
    example = next(iter(profile.raw[~profile.is_blank]), "")
    spelt = [value for key in keys if (value := _spelt_like(example, key)) is not None]
    if not spelt:
        return None
    if column.kind is Kind.UUID:
        return column.sql.in_([sa.literal_column(f"CAST('{value!s}' AS UUID)") for value in spelt])
    if isinstance(spelt[0], int):
        return column.sql.in_([sa.literal_column(str(value)) for value in spelt])
    return (column.sql if column.kind in (Kind.TEXT, Kind.ANY) else _bounded(column)).in_(spelt)


def _spelt_like(example: object, key: str) -> int | str | bytes | None:
    if not isinstance(example, str | bytes):
        return int(key) if key.removeprefix("-").isdecimal() else None
    if _uuid(example) is None:
        is_padded = isinstance(example, str) and example.isdecimal() and example.startswith("0")
        return key.zfill(len(example)) if is_padded else key
    if (uuid := _uuid(key)) is None:
        return None
    if isinstance(example, bytes):
        return uuid.bytes
    text = str(uuid) if "-" in example else uuid.hex
    return text.upper() if example.isupper() else text


def _uuid(value: str | bytes) -> UUID | None:
    try:
        return UUID(bytes=value) if isinstance(value, bytes) else UUID(value)
    except ValueError:
        return None
