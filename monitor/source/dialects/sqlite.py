"""SQLite. Any column may hold any type.

All of the reading is SQL. A Python function would need the interpreter for each row, and crawl while another model
had it.
"""

import re
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from monitor.source.dialects.base import Dialect, Kind
from monitor.source.dialects.connector import Connector, Failure, Origin
from monitor.source.dialects.sqlite_file import LONGEST_COPY_HOLD, USE_WAL, SQLiteFile
from monitor.source.dialects.sqlite_origin import find_origin
from monitor.source.dialects.sqlite_times import SQLiteTimeColumn
from monitor.source.sql import Sql, Template, numbers

_FAILURES = {
    **dict.fromkeys((sqlite3.SQLITE_BUSY, sqlite3.SQLITE_INTERRUPT), Failure.CONFLICT),
    sqlite3.SQLITE_ERROR: Failure.REFUSED,
}


class SQLite(Dialect):
    has_indexes = True
    most_ranges = 900
    text = "CAST({0} AS TEXT) COLLATE BINARY"
    # Each row of a result would wait for the interpreter, and so for whatever else runs.
    listing = "group_concat(ifnull({0}, 'nan'), ' ') || ' '"
    greatest = "max"
    json_value = "json_extract({0}, {1})"
    double = "CAST({0} AS REAL)"
    integer = floor = "CAST({0} AS INTEGER)"  # Only ever applied to times, which are positive.

    def for_joining(self, statement: sa.Select[Any]) -> sa.Select[Any]:
        """SQLite builds an index for a join only if it expects many rows, and else scans one side for each row.

        It expects 25 rows of a `json_each`, and these have one. The LIMIT keeps it all from being merged into the join.
        """
        rows = statement.subquery()
        one_row = [sa.func.json_each(sa.literal_column("'[0]'")).table_valued("key") for _ in range(2)]
        return (
            sa.select(rows)
            .join(one_row[0], sa.true(), isouter=True)
            .join(one_row[1], sa.true(), isouter=True)
            .limit(-1)
        )

    def worked_out_once(self, statement: sa.Select[Any]) -> sa.Select[Any]:
        """Else each expression is compiled and run again wherever its column is named, and again for each group."""
        return statement.limit(-1)

    def among_texts(self, text: Sql, values: Sequence[str]) -> Sql:
        in_hex = [value[2:] for value in values if re.fullmatch("0x[0-9A-F]+", value)]  # See `_decode`.
        return sa.or_(text.in_(values), sa.func.hex(text).in_(in_hex)) if in_hex else text.in_(values)

    def parse_number(self, text: Sql) -> Sql:
        """Text that is compared with a number is converted first, but only if all of it is a number."""
        return Template(
            "CASE WHEN {0} = CAST({0} AS REAL) OR {0} = CAST({0} AS INTEGER) THEN CAST({0} AS REAL) END", text
        )

    def significant_digits(self, value: Sql, text: Sql) -> Sql:
        return Template(
            "ltrim(CASE WHEN typeof({0}) = 'real' AND {0} = round({0}) THEN CAST({0} AS INTEGER)"
            " WHEN {0} GLOB '*.*' THEN rtrim(rtrim(trim({0}), '0'), '.') ELSE nullif(trim({0}), '') END, '0')",
            value,
        )

    def bin(self, score: Sql, edges: list[float]) -> Sql:
        return Template("coalesce((SELECT m_bin FROM m_edges WHERE m_edge <= {0} ORDER BY m_edge DESC), 0)", score)


class SQLiteConnector(Connector):
    dialect = SQLite()
    time_column = SQLiteTimeColumn

    def create_engine(self) -> sa.Engine:
        self._file = SQLiteFile(Path(str(self.url.database)))
        self._on_copy = self._engine(self._file.connect_to_copy)
        return self._engine(self._file.connect)

    def _engine(self, connect: Callable[[], sqlite3.Connection]) -> sa.Engine:
        def create() -> sqlite3.Connection:
            connection = connect()
            connection.text_factory = _decode
            return connection

        return self.unpooled(self.url, creator=create)  # A pooled connection would go on reading a replaced file.

    def connect(self, timeout: float, after_conflict: bool) -> AbstractContextManager[sa.Connection]:
        return (self._on_copy if after_conflict and not self._file.uses_wal else self.engine).connect()

    def load_edges(self, connection: sa.Connection, edges: list[float]) -> None:
        connection.exec_driver_sql("CREATE TEMP TABLE m_edges (m_edge REAL PRIMARY KEY, m_bin) WITHOUT ROWID")
        # As JSON, because SQLite can misread the last digit of a number in SQL.
        listed = f"[{numbers(edges)}]"
        connection.exec_driver_sql("REPLACE INTO m_edges SELECT value, key + 1 FROM json_each(?)", (listed,))

    def abort(self, connection: Any) -> None:
        connection.interrupt()

    def failure(self, error: BaseException) -> Failure:
        return _FAILURES.get(getattr(error, "sqlite_errorcode", 0) & 0xFF, Failure.UNREACHABLE)

    def kind(self, column: Sequence[Any]) -> Kind:
        return Kind.ANY

    def seeks(self, connection: sa.Connection, statement: str, constant: str) -> bool:
        steps = [step.detail for step in connection.exec_driver_sql(f"EXPLAIN QUERY PLAN {statement}")]
        return any(step.startswith("SEARCH") for step in steps) and not any(step.startswith("SCAN") for step in steps)

    def origin(self, connection: sa.Connection, statement: str) -> Origin:
        return find_origin(connection, statement)

    def warnings(self) -> list[str]:
        if self._file.uses_wal:
            return []
        return [
            f"The file is not in WAL mode, so a commit may have to wait for the monitor: up to {LONGEST_COPY_HOLD}s, "
            f"which needs a busy timeout in the writer. {USE_WAL}"
        ]


def _decode(value: bytes) -> str:
    """Bytes that are no text are shown in hex, so that different values stay different."""
    try:
        return value.decode()
    except UnicodeDecodeError:
        return f"0x{value.hex().upper()}"


CONNECTOR = SQLiteConnector
