"""PostgreSQL."""

import re
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar

import psycopg.errors
import sqlalchemy as sa

from monitor.source.dialects.base import Dialect, Kind
from monitor.source.dialects.connector import LOCK_WAIT_SECONDS, Connector, Failure, Origin
from monitor.source.dialects.postgresql_origin import find_origin
from monitor.source.sql import Sql, Template, literal, numbers, planned_alone
from monitor.watchdog import abort_postgresql

_KINDS = {
    16: Kind.BOOLEAN,
    17: Kind.BINARY,
    **dict.fromkeys((20, 21, 23), Kind.INTEGER),
    **dict.fromkeys((25, 1042, 1043), Kind.TEXT),
    700: Kind.SINGLE,
    701: Kind.DOUBLE,
    1082: Kind.DATE,
    1114: Kind.LOCAL_TIME,
    1184: Kind.INSTANT,
    1700: Kind.DECIMAL,
    2950: Kind.UUID,
}
_TYPES = {Kind.DATE: "date", Kind.LOCAL_TIME: "timestamp", Kind.INSTANT: "timestamptz"}
_SETTINGS = {
    # What a result depends on.
    "TimeZone": "UTC",
    "DateStyle": "ISO",
    "extra_float_digits": "3",
    "bytea_output": "hex",
    "gin_fuzzy_search_limit": "0",
    # The planner takes a GROUP BY of expressions to give a group for each row, and would compile it and sort
    # where a small hash will do.
    "jit": "off",
    "enable_sort": "off",
    "work_mem": "8MB",
    "lock_timeout": f"{LOCK_WAIT_SECONDS}s",
}
# For each transaction, so that nothing leaks to other clients of a connection pooler.
_APPLY_SETTINGS = "SELECT set_config('statement_timeout', '{}', true), " + ", ".join(
    f"set_config('{name}', '{value}', true)" for name, value in _SETTINGS.items()
)
_FAILURES = {
    psycopg.errors.LockNotAvailable: Failure.CONFLICT,
    psycopg.errors.DeadlockDetected: Failure.CONFLICT,
    psycopg.errors.SerializationFailure: Failure.CONFLICT,  # A standby's conflict with recovery.
    psycopg.errors.QueryCanceled: Failure.TIMEOUT,
    psycopg.errors.InsufficientPrivilege: Failure.DENIED,
}
_COLUMNS = sa.text(
    "SELECT attname, has_column_privilege(attrelid, attnum, 'SELECT') FROM pg_attribute"
    " WHERE attrelid = to_regclass(:table) AND attnum > 0 AND NOT attisdropped"
    " AND NOT has_table_privilege(attrelid, 'SELECT') ORDER BY attnum"
)
_PARTITIONS = sa.text("SELECT relid::text, isleaf FROM pg_partition_tree(to_regclass(:table)) ORDER BY 1")


class PostgreSQL(Dialect):
    has_indexes = True
    reads_id_runs = True
    sorts_lookups = True
    bins_by_function = True
    most_ranges = 5000
    text = "CAST({0} AS text)"
    hex = "encode({0}, 'hex')"
    double = "CAST({0} AS double precision)"
    matches = "{0} ~ {1}"
    epoch = "date_part('epoch', {0})"  # `extract` gives a numeric, which is several times slower.
    round_down = "date_bin('{1} seconds', {0}, '2000-01-01')"
    date = "CAST({0} AS timestamp)"
    time_literals: ClassVar = {
        Kind.DATE: "'{0}'",
        Kind.LOCAL_TIME: "'{0} {1}'",
        Kind.INSTANT: "'{0} {1}+00'",
    }

    def for_sorting(self, statement: sa.Select[Any]) -> sa.Select[Any]:
        """Else the planner would read the whole table to ease the sort."""
        return planned_alone(statement)

    def range_table(self, ranges: list[tuple[str, str]], kind: Kind) -> sa.FromClause | None:
        arrays: list[Sql] = [sa.literal_column(_array(bounds, kind)) for bounds in zip(*ranges, strict=True)]
        return sa.func.unnest(*arrays).table_valued("m_low", "m_high").render_derived("m_ranges")

    def among_ranges(self, value: Sql, ranges: list[tuple[str, str]], kind: Kind) -> Sql | None:
        """A time is in one if it has passed an odd number of their ends."""
        ends: Sql = sa.literal_column(_array([end for one in ranges for end in one], kind))
        return Template("mod(width_bucket({0}, {1}), 2) = 1", value, ends)

    def item(self, column: str, item: int | str) -> str:
        return f"to_jsonb({column}) ->> {item if isinstance(item, int) else literal(item)}"  # Arrays and JSON alike.

    def json_item(self, column: str, item: int | str) -> str:
        return f"CAST({column} AS jsonb) ->> {item if isinstance(item, int) else literal(item)}"

    def bin(self, score: Sql, edges: list[float]) -> Sql:
        # Written out, because a bound array would be parsed again for every row.
        return Template(f"width_bucket({{0}}, CAST('{{{{{numbers(edges)}}}}}' AS double precision[]))", score)


def _array(literals: Iterable[str], kind: Kind) -> str:
    listed = ",".join(literals).replace("'", '"')
    return f"CAST('{{{listed}}}' AS {_TYPES.get(kind, 'bigint')}[])"


class PostgreSQLConnector(Connector):
    dialect = PostgreSQL()

    def create_engine(self) -> sa.Engine:
        defaults = {"connect_timeout": str(round(self.connect_seconds)), "application_name": "classifier-monitor"}
        return self.pooled(
            self.url.set(query=defaults | dict(self.url.query)),
            connect_args={"prepare_threshold": None, "client_encoding": "utf8"},
            isolation_level="READ COMMITTED",  # A serializable read could fail the application's writes.
            execution_options={"postgresql_readonly": True},
        )

    def begin(self, connection: sa.Connection, timeout: float) -> None:
        connection.exec_driver_sql(_APPLY_SETTINGS.format(round(timeout * 1000)))

    def abort(self, connection: Any) -> None:
        abort_postgresql(connection)

    def failure(self, error: BaseException) -> Failure:
        otherwise = Failure.UNREACHABLE if isinstance(error, psycopg.OperationalError) else Failure.REFUSED
        return next((failure for kind, failure in _FAILURES.items() if isinstance(error, kind)), otherwise)

    def kind(self, column: Sequence[Any]) -> Kind:
        return _KINDS.get(column[1], Kind.OTHER)

    def columns(self, connection: sa.Connection, table: str) -> dict[str, bool]:
        return dict(connection.execute(_COLUMNS, {"table": table}).all())

    def seeks(self, connection: sa.Connection, statement: str, constant: str) -> bool:
        """In every partition: one without the index would be scanned for each range."""
        for setting in ("enable_seqscan", "enable_partition_pruning", "constraint_exclusion"):
            connection.exec_driver_sql(f"SET LOCAL {setting} = off")
        plan = connection.exec_driver_sql(f"EXPLAIN {statement}").scalars()
        # A view may rename the column, so the constant identifies the condition.
        uses = {found[1] for line in plan if (found := re.match(r" *(Index Cond|Filter):", line)) and constant in line}
        return uses == {"Index Cond"}

    def origin(self, connection: sa.Connection, statement: str) -> Origin:
        return find_origin(connection, statement)

    def create_index(self, connection: sa.Connection, table: str, columns: Sequence[str]) -> list[str]:
        """A partitioned table takes no CONCURRENTLY, but adopts the indexes that its partitions already have."""
        listed = ", ".join(columns)
        tree = connection.execute(_PARTITIONS, {"table": table}).all()
        if all(is_leaf for _, is_leaf in tree):
            return [f"CREATE INDEX CONCURRENTLY ON {table} ({listed});"]
        partitions = [f"CREATE INDEX CONCURRENTLY ON {name} ({listed});" for name, is_leaf in tree if is_leaf]
        return [*partitions, f"CREATE INDEX ON {table} ({listed});"]


CONNECTOR = PostgreSQLConnector
