"""ClickHouse, over HTTP. A user with `readonly=1` may change no setting, so the SQL leans on as few as it can."""

import re
import uuid
from typing import Any, ClassVar

import sqlalchemy as sa
from urllib3 import Timeout

from monitor.errors import SchemaError
from monitor.source.dialects.base import Dialect, Kind
from monitor.source.dialects.connector import LOCK_WAIT_SECONDS, Connector, Failure
from monitor.source.sql import Sql, Template, literal, numbers

OLDEST_VERSION = "24.12"  # It brought indexOfAssumeSorted.

_LIMITS = ("read", "result", "timeout", "group_by", "sort", "set", "join", "distinct", "transfer")
# Any other value would silently change a result. These are the server's defaults.
_NEEDED = {
    **{f"{limit}_overflow_mode": "throw" for limit in _LIMITS},
    **{f"{limit}_overflow_mode_leaf": "throw" for limit in ("read", "timeout")},
    **dict.fromkeys(("limit", "offset", "skip_unavailable_shards", "use_query_cache", "transform_null_in"), "0"),
    **dict.fromkeys(("aggregate_functions_null_for_empty", "empty_result_for_aggregation_by_empty_set"), "0"),
    "join_default_strictness": "ALL",
}
# We do without these where the user may not set them.
_WANTED = {
    "final": "1",
    "precise_float_parsing": "1",
    "max_query_size": "10000000",
    "lock_acquire_timeout": str(LOCK_WAIT_SECONDS),
    "cancel_http_readonly_queries_on_client_close": "1",
    "readonly": "2",
}
_FAILURES = {159: Failure.TIMEOUT, 202: Failure.CONFLICT, 473: Failure.CONFLICT, 497: Failure.DENIED}
_ILLEGAL_FINAL = 181
_KEEPS_REPLACED_ROWS = "(Replacing|Collapsing|Summing|Aggregating|Coalescing)MergeTree"
_GRACE_SECONDS = 2  # Longer than the watchdog's, so that it is the one to report a hung server.


class ClickHouse(Dialect):
    bins_by_function = True
    keeps_replaced_rows = True
    text = "toString({0})"
    nullable = "toNullable({0})"
    valid_text = "if(isValidUTF8({0}), {0}, concat('0x', hex({0})))"
    double = "CAST({0} AS Nullable(Float64))"
    integer = "accurateCastOrNull({0}, 'Int64')"
    trim = "trimBoth({0})"
    matches = "match({0}, {1})"
    strip_pattern = "replaceRegexpOne({0}, {1}, '')"
    epoch = "toUnixTimestamp64Micro(toDateTime64({0}, 6, 'UTC')) / 1e6"
    date = "YYYYMMDDToDate32(toUInt32OrNull({0}))"
    time_literals: ClassVar = {
        Kind.DATE: "toDate32('{0}')",
        Kind.INSTANT: "toDateTime64('{0} {1}', 6, 'UTC')",
    }

    def among_results(self, value: Sql, statement: sa.Select[Any]) -> Sql:
        """Without GLOBAL, each shard of a Distributed table would have to ask all the others, which is refused."""
        return value.op("GLOBAL IN", is_comparison=True)(statement.scalar_subquery())

    def item(self, column: str, item: int | str) -> str:
        """A subscript would give 0 for an item that is missing."""
        return self.json_item(f"toJSONString({column})", item)

    def json_item(self, column: str, item: int | str) -> str:
        return f"JSONExtract({column}, {item + 1 if isinstance(item, int) else literal(item)}, 'Nullable(Float64)')"

    def bin(self, score: Sql, edges: list[float]) -> Sql:
        name = f"m_edges_{abs(hash(tuple(edges)))}"  # Written once, since a statement may be limited to 256 KiB.
        array = f"[-inf, {numbers(edges)}] AS {name}"
        return Template(f"indexOfAssumeSorted({array}, assumeNotNull(roundDown({{0}}, {name}))) - 1", score)


class ClickHouseConnector(Connector):
    dialect = ClickHouse()
    extra = "clickhouse"

    def create_engine(self) -> sa.Engine:
        waits = dict.fromkeys(("connect_timeout", "send_receive_timeout"), round(self.connect_seconds))
        engine = self.pooled(self.url, connect_args=waits | {"autogenerate_session_id": False})
        sa.event.listen(engine, "connect", _pin_settings)
        return engine

    def begin(self, connection: sa.Connection, timeout: float) -> None:
        client = _client(connection)
        client.timeout = Timeout(connect=self.connect_seconds, read=timeout + _GRACE_SECONDS)
        client.set_client_setting("query_id", f"classifier-monitor-{uuid.uuid4()}")
        if "max_execution_time" in connection.info["changeable"]:
            client.set_client_setting("max_execution_time", round(timeout))

    def abort(self, connection: Any) -> None:
        query_id = connection.client.get_client_setting("query_id")
        with self.engine.connect() as other:
            self.begin(other, self.connect_seconds)
            _client(other).command(f"KILL QUERY WHERE query_id = '{query_id}'")

    def failure(self, error: BaseException) -> Failure:
        code = _error_code(error)
        return Failure.UNREACHABLE if code is None else _FAILURES.get(code, Failure.REFUSED)

    def columns(self, connection: sa.Connection, table: str) -> dict[str, bool]:
        """`SELECT *` leaves out MATERIALIZED and ALIAS columns."""
        *database, name = (part.strip('"`') for part in table.split("."))
        statement = sa.text(
            "SELECT name FROM system.columns WHERE database = coalesce(:database, currentDatabase())"
            " AND table = :name AND default_kind != 'EPHEMERAL' ORDER BY position"
        )
        return dict.fromkeys(
            connection.scalars(statement, {"database": next(iter(database), None), "name": name}), True
        )

    def deduplicated(self, connection: sa.Connection, statement: str, is_table: bool) -> str | None:
        if connection.info["reads_final"]:
            return None
        client = _client(connection)
        final = _with_final(client, statement) if is_table else None
        # A view takes FINAL and ignores it, so the plan has the last word.
        plan = "\n".join(line for (line,) in client.query(f"EXPLAIN actions = 1 {final or statement}").result_rows)
        tables = f"SELECT database || '.' || name FROM system.tables WHERE match(engine, '{_KEEPS_REPLACED_ROWS}')"
        replacing = {name for (name,) in client.query(tables).result_rows}
        for step in plan.split("ReadFromMergeTree (")[1:]:
            if (table := step.partition(")")[0]) in replacing and "FINAL: 1" not in step:
                raise SchemaError(
                    f"it reads {table} without FINAL, and would count rows that were replaced. Add FINAL there, or "
                    "give this user `final = 1` or `readonly = 2`."
                )
        return final


def _client(connection: sa.Connection) -> Any:
    driver: Any = connection.connection.driver_connection
    return driver.client


def _error_code(error: BaseException) -> int | None:
    found = re.search(r"[Cc]ode:? (\d+)", str(error))
    return int(found[1]) if found else None


def _with_final(client: Any, statement: str) -> str | None:
    """None if the table's engine takes no FINAL."""
    from clickhouse_connect.driver.exceptions import DatabaseError

    try:
        client.query(f"{statement} FINAL LIMIT 1")
    except DatabaseError as error:
        if _error_code(error) != _ILLEGAL_FINAL:
            raise
        return None
    return f"{statement} FINAL"


def _pin_settings(connection: Any, record: Any) -> None:
    client, wanted = connection.client, _NEEDED | _WANTED
    if not client.min_version(OLDEST_VERSION):
        raise SchemaError(f"this is ClickHouse {client.server_version}. Upgrade it to {OLDEST_VERSION} or later.")
    # In one row, since the driver's own list is cut short by the very limits that we look for.
    statement = "SELECT groupArray([name, value, toString(readonly)]) FROM system.settings WHERE name IN %(names)s"
    settings = client.query(statement, {"names": (*wanted, "max_execution_time")}).first_row[0]
    fixed = {name: value for name, value, readonly in settings if readonly == "1"}
    changeable = {name for name, _, _ in settings} - fixed.keys()
    for name, needed in _NEEDED.items():
        if fixed.get(name, needed) != needed:
            raise SchemaError(
                f"this user has `{name} = {fixed[name]}` and may not change it, so counts could be wrong. "
                f"Give the user `{name} = {needed}`, or `readonly = 2`."
            )
    for name in wanted:
        if name in changeable:
            client.set_client_setting(name, wanted[name])
    record.info.update(changeable=changeable, reads_final=fixed.get("final", "1") == "1")


CONNECTOR = ClickHouseConnector
