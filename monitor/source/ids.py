"""How the ids of predictions are matched with those of a second table, however each of the two stores them."""

import re
from collections.abc import Iterable, Sequence
from decimal import Decimal
from enum import Enum, auto
from types import UnionType
from typing import Any
from uuid import UUID

import sqlalchemy as sa

from monitor.errors import SchemaError
from monitor.source.dialects.base import FLOATING, NUMERIC, Kind
from monitor.source.relation import Relation
from monitor.source.sql import Sql, Template, planned_alone

_UUID = re.compile(r"(urn:uuid:|\{)?[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}\}?", re.IGNORECASE)
_UUID_BYTES = 16
_FIRST_ROUNDED = {Kind.SINGLE: 2**24, Kind.DOUBLE: 2**53}


class Match(Enum):
    """What two ids are compared as."""

    STORED = auto()
    """The only way in which an index can find them."""
    DIGITS = auto()
    FLOATS = auto()
    UUIDS = auto()
    TEXT = auto()


class _Ids:
    """One table's ids, and what a sample shows of them."""

    def __init__(self, relation: Relation, name: str) -> None:
        self.relation, self.column = relation, relation.column(name)
        self.sample = relation.sample(self.column)
        self.sample += self._spelt_otherwise()
        self.are_numbers = self.column.kind in NUMERIC or self._all(int | float | Decimal)
        self.are_packed = self._all(bytes) and all(len(value) == _UUID_BYTES for value in self.sample)
        self.are_uuids = self.column.kind is Kind.UUID or self.are_packed or self.all_match(_UUID)

    @property
    def texts(self) -> list[str]:
        return [text for value in self.sample if (text := _as_text(value)) is not None]

    def _spelt_otherwise(self) -> list[Any]:
        """The first rows don't show that a later program, or a later batch from pandas, writes them another way."""
        if not self._all(str):
            return []
        if self.all_match(r"\d+"):
            return self.relation.sample(self.column, Template("{0} LIKE '%.0'", self.column.text()))
        if self.all_match(_UUID):
            return self.relation.sample(
                self.column, Template("length({0}) <> {1}", self.column.text(), len(self.sample[0]))
            )
        return []

    def _all(self, kinds: type | UnionType) -> bool:
        return bool(self.sample) and all(isinstance(value, kinds) for value in self.sample)

    def all_match(self, pattern: re.Pattern[str] | str) -> bool:
        return 0 < len(self.sample) == sum(bool(re.fullmatch(pattern, text)) for text in self.texts)

    def require_every_digit(self) -> None:
        """Beyond some size, a float holds one number for several ids, and a label could go to the wrong row."""
        first_rounded = _FIRST_ROUNDED.get(self.column.kind, _FIRST_ROUNDED[Kind.DOUBLE])
        floats = [value for value in self.sample if isinstance(value, float)]
        floats += [float(text) for text in self.texts if re.fullmatch(r"\d\.\d+[eE]\+\d+", text)]
        if rounded := [value for value in floats if abs(value) >= first_rounded]:
            raise SchemaError(
                f"{self.relation.place('columns', 'id')}: {self.column.name} holds floating-point numbers such as "
                f"{rounded[0]!r}, which have lost their last digits. Store the ids as integers or text. In pandas, "
                "a missing value turns integers into floats unless their dtype is Int64."
            )

    def compared_as(self, match: Match) -> Sql:
        column, dialect = self.column, self.column.dialect
        match match:
            case Match.STORED:
                return column.sql
            case Match.DIGITS:
                return Template(dialect.key_text, dialect.significant_digits(column.sql, column.text()))
            case Match.FLOATS:
                return column.number()
            case Match.UUIDS if self.are_packed:
                return Template(dialect.text, sa.func.lower(Template(dialect.hex, column.sql)))
            case Match.UUIDS:
                digits: Sql = sa.func.lower(Template(dialect.trim, column.text()))
                for mark in ("urn:uuid:", "{", "}", "-"):
                    digits = sa.func.replace(digits, mark, "")
                return Template(dialect.key_text, digits)
            case Match.TEXT:
                return column.text()


class IdJoin:
    """An id may have several columns, which are paired in order."""

    def __init__(
        self, name: str, predictions: Relation, prediction_id: Sequence[str], labels: Relation, label_id: Sequence[str]
    ) -> None:
        """Its columns in a statement start with `name`."""
        ours, theirs = [_Ids(predictions, one) for one in prediction_id], [_Ids(labels, one) for one in label_id]
        for side in (*ours, *theirs):
            side.require_every_digit()
        self.prediction_columns, self.label_columns = [one.column for one in ours], [one.column for one in theirs]
        self.matches = tuple(map(_choose, ours, theirs, strict=True))
        self._ours = [side.compared_as(match) for side, match in zip(ours, self.matches, strict=True)]
        self._theirs = [side.compared_as(match) for side, match in zip(theirs, self.matches, strict=True)]
        self._names = [f"{name}_{place}" for place in range(len(ours))]
        self._dialect = predictions.database.dialect
        self.is_stored = set(self.matches) == {Match.STORED}
        self.is_indexed = self.is_stored and labels.finds(self.label_columns)
        """Whether an index finds the labels of an id."""

    @property
    def is_one_integer(self) -> bool:
        return [column.kind for column in self.prediction_columns] == [Kind.INTEGER]

    def of_predictions(self) -> list[sa.Label[Any]]:
        return [id_.label(name) for id_, name in zip(self._ours, self._names, strict=True)]

    def of_labels(self) -> list[sa.Label[Any]]:
        return [id_.label(name) for id_, name in zip(self._theirs, self._names, strict=True)]

    def columns_in(self, step: sa.CTE) -> list[Any]:
        """Of a step that has selected either of those."""
        return [step.c[name] for name in self._names]

    def is_given(self) -> Sql:
        """Whether a prediction has an id."""
        return sa.and_(*(Template("NOT {0}", column.is_blank()) for column in self.prediction_columns))

    def keys(self, ids: Sequence[Sql]) -> list[Sql]:
        """What tells ids apart. A column itself comes first, for its index, also where it takes aB for Ab."""
        keys = []
        for id_, column, match in zip(map(_unnamed, ids), self.prediction_columns, self.matches, strict=True):
            is_loose = self._dialect.folds_text and match is Match.STORED and column.kind is Kind.TEXT
            keys += [id_, Template(self._dialect.text, id_)] if is_loose else [id_]
        return keys

    def same(self, one: Sequence[Sql], other: Sequence[Sql]) -> Sql:
        return sa.and_(*(left == right for left, right in zip(self.keys(one), self.keys(other), strict=True)))

    def same_in(self, one: sa.CTE, other: sa.CTE) -> Sql:
        return self.same(self.columns_in(one), self.columns_in(other))

    def among(self, ids: Sequence[Sql], statements: Sequence[sa.Select[Any]]) -> Sql:
        """Each column is among its statement's results. With several columns that lets some other ids through."""
        pairs = zip(map(_unnamed, ids), statements, strict=True)
        return sa.and_(*(self._dialect.among_results(id_, statement) for id_, statement in pairs))

    def in_order(self, step: sa.CTE, *, name: str) -> sa.CTE:
        """Many rows that will each be looked up by id. In order they go through the index once, and not to and fro."""
        if not self._dialect.sorts_lookups:
            return step
        rows = planned_alone(sa.select(step)).cte(f"{name}_unsorted")
        return sa.select(rows).order_by(*self.columns_in(rows)).cte(name)

    def set_apart(self, statement: sa.Select[Any]) -> sa.Select[Any]:
        """So that the engine makes an index of ids that have none. Else each would scan the table it is joined to."""
        if not self.is_stored:
            return planned_alone(statement)
        return statement if self.is_indexed else self._dialect.for_joining(statement)


def _unnamed(id_: Sql) -> Sql:
    return id_.element if isinstance(id_, sa.Label) else id_


def _choose(ours: _Ids, theirs: _Ids) -> Match:
    sides, kinds = (ours, theirs), {ours.column.kind, theirs.column.kind}
    if ours.are_numbers and theirs.are_numbers and _can_join(ours, theirs):
        return Match.STORED
    if kinds & set(FLOATING):
        return Match.FLOATS
    if not (ours.are_uuids or theirs.are_uuids) and _spell_numbers_differently(ours, theirs):
        return Match.DIGITS
    are_uuids = any(side.are_uuids and not side.are_packed for side in sides)
    if are_uuids and (len(kinds) > 1 or _spell_uuids_differently(sides)):
        return Match.UUIDS
    is_one_type = len(kinds) == 1 and len({type(value) for side in sides for value in side.sample}) <= 1
    if is_one_type and _can_join(ours, theirs):
        return Match.STORED
    return Match.DIGITS if ours.are_numbers or theirs.are_numbers else Match.TEXT


def _spell_numbers_differently(ours: _Ids, theirs: _Ids) -> bool:
    """As 7 and '7', or as '7' and the '7.0' that pandas writes once a column has a missing value."""
    values = [*ours.sample, *theirs.sample]
    are_integers = all(re.fullmatch(r" *\d+(\.0*)? *", str(value)) for value in values)
    return are_integers and len({(isinstance(value, str), "." in str(value)) for value in values}) > 1


def _spell_uuids_differently(sides: Iterable[_Ids]) -> bool:
    texts = [text for side in sides for text in side.texts if _UUID.fullmatch(text)]
    has_both_cases = any(text != text.lower() for text in texts) and any(text != text.upper() for text in texts)
    return any(side.are_packed for side in sides) or len(set(map(len, texts))) > 1 or has_both_cases


def _can_join(ours: _Ids, theirs: _Ids) -> bool:
    """Types or collations that we take as one kind may still not compare."""
    left, right = (side.relation.select(side.column.sql.label("m_id")).limit(0).subquery() for side in (ours, theirs))
    joined = sa.select(left.c.m_id).join(right, left.c.m_id == right.c.m_id)
    return ours.relation.refusal_of(joined) is None


def _as_text(value: object) -> str | None:
    if isinstance(value, bytes):
        return value.decode("latin-1")
    return str(value) if isinstance(value, str | UUID) else None
