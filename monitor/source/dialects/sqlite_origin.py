"""Which table's column SQLite reads for a view's or a query's. Indexes are tried out on an empty copy of the schema."""

import sqlite3
from contextlib import closing, suppress

import sqlalchemy as sa

from monitor.source.dialects.connector import Origin, StoredColumn
from monitor.source.sql import identifier


def find_origin(connection: sa.Connection, statement: str) -> Origin:
    quote = connection.dialect.identifier_preparer.quote
    definitions = connection.exec_driver_sql(
        "SELECT name, type, sql FROM sqlite_master WHERE type IN ('table', 'view')"
    )
    with closing(sqlite3.connect(":memory:", cached_statements=0)) as copy:
        tables = set()
        for name, kind, definition in definitions:
            with suppress(sqlite3.Error):  # Such as SQLite's own tables, or one that needs an extension.
                copy.execute(definition)
                tables |= {name} if kind == "table" else set()
        read = sorted((table, name) for table, name in _columns_read(copy, statement) if table in tables)
        stored = [
            StoredColumn(quote(table), quote(name)) for table, name in read if _serves(copy, table, name, statement)
        ]
    return Origin(tuple(stored), tuple(sorted({quote(table) for table, _ in read})))


def _columns_read(copy: sqlite3.Connection, statement: str) -> set[tuple[str, str]]:
    read = set()

    def note(action: int, table: str | None, column: str | None, *_: object) -> int:
        if action == sqlite3.SQLITE_READ and table and column:
            read.add((table, column))
        return sqlite3.SQLITE_OK

    copy.set_authorizer(note)
    with suppress(sqlite3.Error):
        copy.execute(f"EXPLAIN {statement}")
    copy.set_authorizer(None)
    return read


def _serves(copy: sqlite3.Connection, table: str, column: str, statement: str) -> bool:
    """Whether an index on the column finds a range of the statement's values, and not one that it asks for itself."""

    def searches_a_range(condition: str) -> bool:
        plan = copy.execute(f"EXPLAIN QUERY PLAN SELECT 1 FROM ({statement}) WHERE {condition}")
        return any(f"INDEX m_tried ({column}>? AND {column}<?)" in step for *_, step in plan)

    try:
        copy.execute(f"CREATE INDEX m_tried ON {identifier(table)} ({identifier(column)})")
        return searches_a_range("m_traced > 1 AND m_traced < 2") and not searches_a_range("1")
    except sqlite3.Error:  # A virtual table takes no index.
        return False
    finally:
        copy.execute("DROP INDEX IF EXISTS m_tried")
