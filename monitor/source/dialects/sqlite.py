"""SQLite. Any column may hold any type, so each is read as text with a short cut for the usual forms.

All of it is SQL. A Python function would need the interpreter for each row, and crawl while another model had it.
"""

import sqlite3
import threading
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from monitor.errors import SourceError
from monitor.source.dialects.base import Dialect, Kind
from monitor.source.sql import Sql, Template, numbers
from monitor.source.zones import to_utc

_SECONDS = "round((julianday({}) - 2440587.5) * 86400)"
_NN = "[0-9][0-9]"
# SQLite's own functions round fractions up and reject the offsets +02 and +0200, so they only get whole local times.
_USUAL = (
    f"WHEN {{0}} GLOB '????????????????:??' THEN {_SECONDS.format('{0}')}"
    f" WHEN {{0}} GLOB '????-??-?????:??:??.{_NN * 3}' THEN {_SECONDS.format('substr({0}, 1, 19)')} + substr({{0}}, 20)"
)
_OFFSET = "trim(ltrim(substr({0}, 17), ':.0123456789'))"
_LOCAL = f"{_SECONDS.format('substr({0}, 1, 16)')} + (substr({{0}}, 17, 1) = ':') * CAST(substr({{0}}, 18, 9) AS REAL)"
_NO_DATE = "date(substr({0}, 1, 10), '+0 days') IS NOT substr({0}, 1, 10)"
_OFFSET_SECONDS = (
    "CASE WHEN {0} IN ('', 'Z', 'UTC') THEN 0"
    f" WHEN {{0}} GLOB '[+-]{_NN}' OR {{0}} GLOB '[+-]{_NN * 2}'"
    " THEN substr({0}, 1, 3) * 3600 + (substr({0}, 1, 1) || substr({0}, 4)) * 60 END"
)


class SQLite(Dialect):
    has_indexes = True
    most_ranges = 900  # An expression may be 1,000 levels deep, and each OR adds one.
    text = "CAST({0} AS TEXT) COLLATE BINARY"
    double = "CAST({0} AS REAL)"
    integer = floor = "CAST({0} AS INTEGER)"  # Only ever applied to times, which are positive.

    def __init__(self) -> None:
        self._pending = threading.local()

    def engine(self, url: sa.URL, timeout: float, **options: Any) -> sa.Engine:
        path = Path(str(url.database))

        def connect() -> sqlite3.Connection:
            if not path.is_file():
                raise SourceError(f"there is no file {path}. Relative paths start at the config's folder.")
            connection = sqlite3.connect(f"{path.as_uri()}?mode=ro", timeout=min(timeout, 10), uri=True)
            connection.text_factory = partial(str, errors="replace")
            return connection

        # A pooled connection would go on reading a file that was replaced.
        return super().engine(url, timeout, creator=connect, poolclass=sa.NullPool)

    def begin(self, connection: sa.Connection, timeout: float) -> None:
        if edges := vars(self._pending).pop("edges", None):
            connection.exec_driver_sql("CREATE TEMP TABLE m_edges (m_edge REAL PRIMARY KEY, m_bin) WITHOUT ROWID")
            connection.exec_driver_sql("REPLACE INTO m_edges SELECT value, key + 1 FROM json_each(?)", (edges,))

    def abort(self, connection: Any, engine: sa.Engine) -> None:
        connection.interrupt()

    def kind(self, column: Sequence[Any]) -> Kind:
        return Kind.ANY

    def seeks(self, connection: sa.Connection, statement: str) -> bool:
        steps = [step.detail for step in connection.exec_driver_sql(f"EXPLAIN QUERY PLAN {statement}")]
        return any(step.startswith("SEARCH") for step in steps) and not any(step.startswith("SCAN") for step in steps)

    def parse_number(self, text: Sql) -> Sql:
        """Text that is compared with a number is converted first, but only if all of it is a number."""
        return Template("CASE WHEN {0} = CAST({0} AS REAL) THEN CAST({0} AS REAL) END", text)

    def parse_time(self, text: Sql, zone: str, otherwise: Sql) -> Sql:
        """One flat CASE, because the parser of SQLite before 3.46 has a stack of only 100."""
        trimmed = Template("trim({0})", text)
        local, offset = Template(_LOCAL, trimmed), Template(f"replace({_OFFSET}, ':', '')", trimmed)
        first, naive = (_USUAL, "") if zone == "UTC" else ("", "WHEN {4} = '' THEN {5}")
        return Template(
            f"CASE {first} WHEN {{0}} IS NULL THEN NULL WHEN {{1}} THEN {{2}} {naive} ELSE {{3}} END",
            *(text, Template(_NO_DATE, trimmed), otherwise, local - Template(_OFFSET_SECONDS, offset)),
            *(offset, to_utc(local, zone)),
        )

    def bin(self, score: Sql, edges: list[float]) -> Sql:
        self._pending.edges = (
            f"[{numbers(edges)}]"  # `begin` puts them in a temporary table for this thread's next statement.
        )
        return Template("coalesce((SELECT m_bin FROM m_edges WHERE m_edge <= {0} ORDER BY m_edge DESC), 0)", score)


DIALECT = SQLite
