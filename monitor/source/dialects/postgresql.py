from collections.abc import Sequence
from typing import Any, ClassVar

import sqlalchemy as sa

from monitor.source.dialects.base import Dialect, Kind
from monitor.source.sql import Sql, Template, numbers
from monitor.watchdog import abort_postgresql

_KINDS = {
    16: Kind.BOOLEAN,
    **dict.fromkeys((20, 21, 23), Kind.INTEGER),
    **dict.fromkeys((25, 1042, 1043), Kind.TEXT),
    700: Kind.SINGLE,
    701: Kind.DOUBLE,
    1082: Kind.DATE,
    1114: Kind.LOCAL_TIME,
    1184: Kind.INSTANT,
    1700: Kind.DECIMAL,
}
_TYPES = {Kind.DATE: "date", Kind.LOCAL_TIME: "timestamp", Kind.INSTANT: "timestamptz"}
# Set for each transaction, so that nothing leaks to other clients of a connection pooler. The planner takes a
# GROUP BY of expressions to give a group for each row, and would compile it and sort where a small hash will do.
_SETTINGS = sa.text(
    "SELECT set_config('statement_timeout', :timeout, true), set_config('TimeZone', 'UTC', true),"
    " set_config('jit', 'off', true), set_config('enable_sort', 'off', true), set_config('work_mem', '8MB', true),"
    " set_config('extra_float_digits', '3', true)"
)


class PostgreSQL(Dialect):
    has_indexes = True
    reads_id_runs = True
    most_ranges = 5000
    text = "CAST({0} AS text)"
    double = "CAST({0} AS double precision)"
    matches = "{0} ~ {1}"
    epoch = "date_part('epoch', {0})"  # `extract` gives a numeric, which is several times slower.
    minute_start = "date_bin('1 minute', {0}, '2000-01-01')"
    moments: ClassVar = {
        Kind.DATE: "'{:%Y-%m-%d}'",
        Kind.LOCAL_TIME: "'{:%Y-%m-%d %H:%M:%S.%f}'",
        Kind.INSTANT: "'{:%Y-%m-%d %H:%M:%S.%f}+00'",
    }

    def engine(self, url: sa.URL, timeout: float, **options: Any) -> sa.Engine:
        defaults = {"connect_timeout": str(round(min(timeout, 10))), "application_name": "classifier-monitor"}
        return super().engine(
            url.set(query=defaults | dict(url.query)),
            timeout,
            max_overflow=-1,
            connect_args={"prepare_threshold": None, "client_encoding": "utf8"},
            execution_options={"postgresql_readonly": True},
        )

    def begin(self, connection: sa.Connection, timeout: float) -> None:
        connection.execute(_SETTINGS, {"timeout": str(round(timeout * 1000))})

    def abort(self, connection: Any, engine: sa.Engine) -> None:
        abort_postgresql(connection)

    def kind(self, column: Sequence[Any]) -> Kind:
        return _KINDS.get(column[1], Kind.OTHER)

    def seeks(self, connection: sa.Connection, statement: str) -> bool:
        connection.exec_driver_sql("SET LOCAL enable_seqscan = off")
        plan = connection.exec_driver_sql(f"EXPLAIN {statement}").scalars()
        # A view may rename the column, so the probe's own constant identifies its condition.
        return any("Index Cond" in line and any(mark in line for mark in ("1999", "IS NULL")) for line in plan)

    def range_table(self, ranges: list[tuple[str, str]], kind: Kind) -> sa.FromClause | None:
        lows, highs = (",".join(bounds).replace("'", '"') for bounds in zip(*ranges, strict=True))
        array = f"{_TYPES.get(kind, 'bigint')}[]"
        arrays: list[Sql] = [sa.literal_column(f"CAST('{{{bounds}}}' AS {array})") for bounds in (lows, highs)]
        return sa.func.unnest(*arrays).table_valued("m_low", "m_high").render_derived("m_ranges")

    def bin(self, score: Sql, edges: list[float]) -> Sql:
        # Written out, because a bound array would be parsed again for every row.
        return Template(f"width_bucket({{0}}, CAST('{{{{{numbers(edges)}}}}}' AS double precision[]))", score)


DIALECT = PostgreSQL
