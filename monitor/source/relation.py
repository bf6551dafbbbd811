"""A table, view or query of the users', with the columns that it turns out to have."""

from collections.abc import Callable
from typing import Any

import sqlalchemy as sa

from monitor.config.model import Relation as RelationSettings
from monitor.errors import SchemaError, SourceError
from monitor.source.database import Database
from monitor.source.dialects.base import NUMERIC, Kind
from monitor.source.sql import Sql, Template, verbatim
from monitor.source.timestamps import TimeColumn
from monitor.source.values import Column
from monitor.text import suggest
from monitor.times import Span


class Relation:
    def __init__(self, database: Database, settings: RelationSettings, place: Callable[..., str]) -> None:
        self.database, self.settings, self.place = database, settings, place
        self.problems: list[str] = []
        database.run(lambda connection: None)  # Tells a server that is down from a table that is missing.
        try:
            self.kinds = database.describe(self._clause([]))
        except SourceError as error:
            raise self._explain(error) from None
        self.clause = self._clause(list(self.kinds))
        self._filter = [verbatim(settings.where)] if settings.where else []
        if settings.where:
            self.try_out(sa.true(), "where")

    def _clause(self, names: list[str]) -> sa.FromClause:
        columns: list[sa.ColumnClause[Any]] = [sa.column(sa.quoted_name(name, True)) for name in names]
        if self.settings.query:
            return sa.text(self.settings.query.replace(":", r"\:") + "\n").columns(*columns).subquery("m_source")
        *schema, name = (part.strip('"`') for part in str(self.settings.table).split("."))
        quote = self.database.engine.dialect.identifier_preparer.quote
        return sa.table(name, *columns, schema=sa.quoted_name(".".join(map(quote, schema)), False) if schema else None)

    def _explain(self, error: SourceError) -> SourceError:
        if self.settings.query:
            return SchemaError(f"{self.place('query')}: the database refuses it: {error}")
        schema, _, name = str(self.settings.table).rpartition(".")
        tables = table_names(self.database, schema or None)
        if name in tables:
            return SourceError(
                f"{self.place('table')}: {error}. Check that this user may SELECT it, and use its schema."
            )
        return SchemaError(
            f"{self.place('table')}: no table or view {name!r} is visible to this user. {suggest(name, tables)}"
        )

    def find(self, name: str) -> Column | None:
        """The column of this name, or else the only one that differs from it just in letter case."""
        matches = [name] if name in self.kinds else [found for found in self.kinds if found.lower() == name.lower()]
        if len(matches) != 1:
            return None
        return Column(matches[0], self.clause.c[matches[0]], self.kinds[matches[0]], self.database.dialect)

    def require(self, name: str, *key: str | int) -> None:
        if self.find(name) is None:
            where = self.settings.table or "the query"
            self.problems.append(f"{self.place(*key)}: {where} has no column {name!r}. {suggest(name, self.kinds)}")

    def column(self, name: str) -> Column:
        found = self.find(name)
        assert found, "`require` comes first"
        return found

    def time(self, name: str, zone: str) -> TimeColumn:
        time = TimeColumn(self.column(name), zone)
        probe = time.probe()
        time.indexed = probe is not None and self._seeks(probe)
        return time

    def finds(self, id_: Column) -> bool:
        """Whether an index finds rows by this column."""
        if id_.kind is Kind.OTHER:  # No constant suits every such type, UUIDs among them.
            return self._seeks(id_.sql.is_(None))
        return self._seeks(Template("{0} = 1999" if id_.kind in NUMERIC else "{0} = '1999'", id_.sql))

    def _seeks(self, condition: Sql) -> bool:
        return self.database.seeks(self.select(sa.text("*")).where(condition))

    def refusal(self, condition: Sql) -> SourceError | None:
        try:
            self.database.rows(self.select(sa.literal_column("1")).where(condition).limit(0))
        except SourceError as error:
            self.database.run(lambda connection: None)  # Raises if it was the server and not the SQL.
            return error
        return None

    def try_out(self, condition: Sql, *key: str) -> None:
        if error := self.refusal(condition):
            self.problems.append(f"{self.place(*key)}: the database refuses this SQL. Correct it: {error}")

    def select(self, *columns: Any) -> sa.Select[Any]:
        return sa.select(*columns).select_from(self.clause).where(*self._filter)

    def select_during(self, time: TimeColumn, spans: list[Span], *columns: Any) -> sa.Select[Any]:
        table, condition = time.within(spans)
        if table is None:
            return self.select(*columns).where(condition)
        return sa.select(*columns).select_from(table.join(self.clause, condition)).where(*self._filter)


def table_names(database: Database, schema: str | None = None) -> list[str]:
    def list_names(connection: sa.Connection) -> list[str]:
        inspector = sa.inspect(connection)
        return [*inspector.get_table_names(schema), *inspector.get_view_names(schema)]

    return database.run(list_names)
