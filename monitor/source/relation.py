"""A table, view or query of the users', with the columns that it turns out to have."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any
from uuid import UUID

import sqlalchemy as sa

from monitor.config.model import Model
from monitor.config.relations import Relation as RelationSettings
from monitor.errors import SchemaError, SourceError, SourceRefusal
from monitor.source.database import Database
from monitor.source.dialects.base import NUMERIC, TEMPORAL, Kind
from monitor.source.file import Selection
from monitor.source.files import FileListing, names_files
from monitor.source.sql import Sql, Template, verbatim
from monitor.source.time_numbers import Digits
from monitor.source.timestamps import Probe, TimeColumn
from monitor.source.values import Column
from monitor.text import suggest
from monitor.times import Span

_SAMPLE_ROWS = 200
_IN_1999 = 918_000_000


class Relation:
    def __init__(self, database: Database, settings: RelationSettings, place: Callable[..., str]) -> None:
        self.database, self.settings, self.place = database, settings, place
        self.problems: list[str] = []
        self._query = settings.query
        self._faults: Mapping[str, str] = {}
        self._notes: Mapping[str, str] = {}
        if settings.table and names_files(settings.table):
            files = self._open_files(settings.table)
            self._query, self._faults, self._notes = files.query, files.faults, files.notes
        try:
            self.kinds = database.describe(self._clause([]))
        except SourceRefusal as error:
            raise self._explain(error) from None
        readable = [name for name, kind in self.kinds.items() if kind is not Kind.DENIED]
        self._query = self._deduplicated(readable) or self._query
        self.clause = self._clause(readable)
        self._filter = [verbatim(settings.where)] if settings.where else []
        if settings.where:
            self.try_out(verbatim(settings.where), "where")

    def _open_files(self, pattern: str) -> Selection:
        model = self.settings if isinstance(self.settings, Model) else None
        categories = [*model.segments, *(name for entry in model.threshold for name in entry.when)] if model else []
        try:
            listing = FileListing.of(pattern, self.database.connector.url)
            files = listing.select(as_written=categories)
        except SchemaError as error:
            raise SchemaError(f"{self.place('table')}: {error}") from None
        self.database.listings[pattern] = listing
        return files

    def _clause(self, names: list[str]) -> sa.FromClause:
        columns: list[sa.ColumnClause[Any]] = [sa.column(sa.quoted_name(name, True)) for name in names]
        if self._query:
            return sa.text(self._query.replace(":", r"\:") + "\n").columns(*columns).subquery("m_source")
        return self.table(*columns)

    def table(self, *columns: sa.ColumnClause[Any]) -> sa.TableClause:
        *schema, name = (part.strip('"`') for part in str(self.settings.table).split("."))
        if len(schema) > 2:
            raise SchemaError(f"{self.place('table')}: this has too many dots. Write at most catalog.schema.table.")
        quote = self.database.engine.dialect.identifier_preparer.quote
        return sa.table(name, *columns, schema=sa.quoted_name(".".join(map(quote, schema)), False) if schema else None)

    def _deduplicated(self, names: list[str]) -> str | None:
        try:
            return self.database.deduplicated(self._clause(names))
        except SchemaError as error:
            raise SchemaError(f"{self.place('query' if self.settings.query else 'table')}: {error}") from None

    def _explain(self, error: SourceRefusal) -> SourceError:
        if self.settings.query:
            return SchemaError(f"{self.place('query')}: the database refuses it: {error}")
        if self._query:
            return SchemaError(f"{self.place('table')}: the files can't be read as one table: {error}")
        schema, _, name = str(self.settings.table).rpartition(".")
        tables = table_names(self.database, schema or None)
        if name in tables:
            return SourceError(f"{self.place('table')}: {error}")
        return SchemaError(
            f"{self.place('table')}: no table or view {name!r} is visible to this user. {suggest(name, tables)}"
        )

    def _spelling(self, name: str) -> str | None:
        """The name itself, or else the only column's that differs from it just in letter case."""
        matches = [name] if name in self.kinds else [found for found in self.kinds if found.lower() == name.lower()]
        return matches[0] if len(matches) == 1 else None

    def has(self, name: str) -> bool:
        """Whether or not this user may read it."""
        return self._spelling(name) is not None

    def find(self, name: str) -> Column | None:
        found = self._spelling(name)
        if found is None or self.kinds[found] is Kind.DENIED:
            return None
        return Column(found, self.clause.c[found], self.kinds[found], self.database.dialect)

    def require(self, name: str, *key: str | int, hint: str = "") -> None:
        where = self.settings.table or "the query"
        if not self.has(name):
            remedies = f"{suggest(name, self.kinds)} {hint}".strip()
            self.problems.append(f"{self.place(*key)}: {where} has no column {name!r}. {remedies}")
        elif fault := self._faults.get(name.lower()):
            self.problems.append(f"{self.place(*key)}: {fault}")
        elif self.find(name) is None:
            self.problems.append(f"{self.place(*key)}: this user may not read {name!r} of {where}. Grant it SELECT.")

    def column(self, name: str) -> Column:
        found = self.find(name)
        assert found, "`require` comes first"
        return found

    def sample(self, column: Column, *conditions: Sql) -> list[Any]:
        """Some values that aren't blank, as the driver gives them."""
        statement = self.select(column.sql).where(Template("NOT {0}", column.is_blank()), *conditions)
        return [value for (value,) in self.database.rows(statement.limit(_SAMPLE_ROWS))]

    def time(self, name: str, zone: str) -> TimeColumn:
        column, digits = self.column(name), Digits()
        if column.kind not in TEMPORAL:  # Programs write 0 or -1 for "not yet".
            digits = Digits.of(self.sample(column, Template("coalesce({0}, 1) > 0", column.number())))
        time = self.database.connector.time_column(column, "UTC" if column.kind is Kind.INSTANT else zone, digits)
        probe = time.probe()
        return replace(time, indexed=probe is not None and self._seeks(probe))

    def finds(self, id_: Sequence[Column]) -> bool:
        """Whether an index finds rows by these columns."""
        probes = list(map(_probe, id_))
        condition = sa.and_(*(probe.condition for probe in probes))
        return any(self._seeks(Probe(condition, constant)) for constant in {probe.constant for probe in probes})

    def is_unique_by(self, columns: Sequence[Column]) -> bool:
        """Whether the database keeps two rows from having the same values in them."""
        if not (self.settings.table and self.database.dialect.has_indexes):
            return False
        table = self.table()

        def unique_keys(connection: sa.Connection) -> list[Any]:
            inspector, schema = sa.inspect(connection), table.schema and table.schema.strip('"`')
            indexes = inspector.get_indexes(table.name, schema)
            whole = [
                one for one in indexes if not any(key.endswith("_where") for key in one.get("dialect_options", ()))
            ]
            primary = inspector.get_pk_constraint(table.name, schema)["constrained_columns"]
            return [primary, *(one["column_names"] for one in whole if one["unique"])]

        try:
            return any(key and set(key) <= {one.name for one in columns} for key in self.database.run(unique_keys))
        except SourceError:  # As for a view, or a table whose definition this user may not see.
            return False

    def _seeks(self, probe: Probe) -> bool:
        return self.database.seeks(self.select(sa.literal_column("1")).where(probe.condition), probe.constant)

    def refusal_of(self, statement: sa.Select[Any]) -> SourceRefusal | None:
        try:
            self.database.rows(statement)
        except SourceRefusal as error:
            return error
        return None

    def try_out(self, condition: Sql, *key: str) -> None:
        if faults := _mentioned(self._faults, condition):
            self.problems += [f"{self.place(*key)}: {fault}" for fault in faults]
        elif error := self.refusal_of(self.select(sa.literal_column("1")).where(condition).limit(0)):
            cause = " ".join(["the database refuses this SQL.", *_mentioned(self._notes, condition)])
            self.problems.append(f"{self.place(*key)}: {cause} Correct it: {error}")

    def select(self, *columns: Any) -> sa.Select[Any]:
        return sa.select(*columns).select_from(self.clause).where(*self._filter)

    def select_during(self, time: TimeColumn, spans: list[Span], *columns: Any) -> sa.Select[Any]:
        table, condition = time.within(spans)
        if table is None:
            return self.select(*columns).where(condition)
        return sa.select(*columns).select_from(table.join(self.clause, condition)).where(*self._filter)


def _probe(id_: Column) -> Probe:
    if id_.kind is Kind.OTHER:  # No constant suits every such type.
        return Probe(id_.sql.is_(None), "IS NULL")
    if id_.kind in TEMPORAL:
        return Probe(Template(f"{{0}} = {id_.dialect.moment(_IN_1999, id_.kind)}", id_.sql), "1999-")
    constant = "1999" if id_.kind in NUMERIC else f"'{UUID(int=0x1999) if id_.kind is Kind.UUID else 1999}'"
    return Probe(Template(f"{{0}} = {constant}", id_.sql), b"1999".hex() if id_.kind is Kind.BINARY else "1999")


def _mentioned(by_column: Mapping[str, str], condition: Sql) -> list[str]:
    """The entries of the columns that the condition names."""
    sql = str(condition).lower() if by_column else ""
    return [text for name, text in by_column.items() if re.search(rf"(?<!\w){re.escape(name)}(?!\w)", sql)]


def table_names(database: Database, schema: str | None = None) -> list[str]:
    def list_names(connection: sa.Connection) -> list[str]:
        inspector = sa.inspect(connection)
        return [*inspector.get_table_names(schema), *inspector.get_view_names(schema)]

    return database.run(list_names)
