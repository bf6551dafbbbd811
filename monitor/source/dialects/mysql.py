"""MySQL and MariaDB."""

import socket
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa
from pymysql.constants import FIELD_TYPE as TYPE

from monitor.source.dialects.base import Dialect, Kind
from monitor.source.sql import Sql, Template, numbers

_KINDS = {
    **dict.fromkeys((TYPE.TINY, TYPE.SHORT, TYPE.INT24, TYPE.LONG, TYPE.LONGLONG), Kind.INTEGER),
    **dict.fromkeys((TYPE.DECIMAL, TYPE.NEWDECIMAL), Kind.DECIMAL),
    **dict.fromkeys((TYPE.VARCHAR, TYPE.VAR_STRING, TYPE.STRING, TYPE.BLOB), Kind.TEXT),
    TYPE.BIT: Kind.BOOLEAN,
    TYPE.FLOAT: Kind.SINGLE,
    TYPE.DOUBLE: Kind.DOUBLE,
    TYPE.DATE: Kind.DATE,
    TYPE.DATETIME: Kind.LOCAL_TIME,
    TYPE.TIMESTAMP: Kind.INSTANT,
}


class MySQL(Dialect):
    has_indexes = True
    folds_text = True
    most_ranges = 1000
    many_groups = ("SQL_BIG_RESULT",)  # Sorts, where a temporary table would spill to disk.
    text = "CONVERT({0} USING utf8mb4) COLLATE utf8mb4_bin"  # The default collations merge cat, Cat and cät.
    double = "{0} + 0e0"
    integer = "CAST({0} AS SIGNED)"
    matches = "{0} REGEXP {1}"
    epoch = "timestampdiff(MICROSECOND, '1970-01-01', {0}) / 1e6"
    timestamp = "CAST({0} AS DATETIME)"

    def engine(self, url: sa.URL, timeout: float, **options: Any) -> sa.Engine:
        waits = {"connect_timeout": min(timeout, 10), "read_timeout": timeout + 5, "write_timeout": timeout + 5}
        engine = super().engine(url, timeout, max_overflow=-1, connect_args=waits)

        @sa.event.listens_for(engine, "connect")
        def prepare(connection: Any, _: object) -> None:
            # Level 4 allows hash joins. The cache of subqueries would give the id Ab the label of aB.
            mariadb = f"max_statement_time = {timeout}, join_cache_level = 4, optimizer_switch = 'subquery_cache=off'"
            limit = (
                mariadb if "MariaDB" in connection.get_server_info() else f"max_execution_time = {timeout * 1000:.0f}"
            )
            with connection.cursor() as cursor:
                cursor.execute(f"SET time_zone = '+00:00', {limit}")
                cursor.execute("SET SESSION TRANSACTION READ ONLY")

        return engine

    def abort(self, connection: Any, engine: sa.Engine) -> None:
        connection._sock.shutdown(socket.SHUT_RDWR)  # PyMySQL has no public way to end a read.
        with engine.connect() as other:
            other.exec_driver_sql(f"KILL QUERY {connection.thread_id():d}")

    def kind(self, column: Sequence[Any]) -> Kind:
        return _KINDS.get(column[1], Kind.OTHER)

    def seeks(self, connection: sa.Connection, statement: str) -> bool:
        plan = connection.exec_driver_sql(f"EXPLAIN FORMAT=TRADITIONAL {statement}").mappings()
        return any(step["type"] in ("range", "ref", "const") or "const" in (step["Extra"] or "") for step in plan)

    def bin(self, score: Sql, edges: list[float]) -> Sql:
        return Template(f"INTERVAL({{0}}, {numbers(edges)})", score)


DIALECT = MySQL
