"""MySQL and MariaDB."""

import socket
from typing import Any, ClassVar

import sqlalchemy as sa
from pymysql.constants import CR, ER
from pymysql.constants import FIELD_TYPE as TYPE

from monitor.source.dialects.base import Dialect, Kind
from monitor.source.dialects.connector import LOCK_WAIT_SECONDS, Connector, Failure, Origin
from monitor.source.dialects.mysql_options import driver_options
from monitor.source.dialects.mysql_origin import find_origin
from monitor.source.sql import Sql, Template, numbers

_KINDS = {
    **dict.fromkeys((TYPE.TINY, TYPE.SHORT, TYPE.INT24, TYPE.LONG, TYPE.LONGLONG), Kind.INTEGER),
    **dict.fromkeys((TYPE.DECIMAL, TYPE.NEWDECIMAL), Kind.DECIMAL),
    **dict.fromkeys((TYPE.VARCHAR, TYPE.VAR_STRING, TYPE.STRING, TYPE.BLOB), Kind.TEXT),
    TYPE.BIT: Kind.BITS,
    TYPE.FLOAT: Kind.SINGLE,
    TYPE.DOUBLE: Kind.DOUBLE,
    TYPE.DATE: Kind.DATE,
    TYPE.DATETIME: Kind.LOCAL_TIME,
    TYPE.TIMESTAMP: Kind.INSTANT,
}
_BINARY_CHARSET = 63
_FAILURES = {
    **dict.fromkeys((ER.LOCK_WAIT_TIMEOUT, ER.LOCK_DEADLOCK, ER.TABLE_DEF_CHANGED), Failure.CONFLICT),
    **dict.fromkeys((1969, 3024), Failure.TIMEOUT),  # MariaDB's number, and MySQL's.
    **dict.fromkeys((CR.CR_SERVER_GONE_ERROR, CR.CR_SERVER_LOST, ER.QUERY_INTERRUPTED), Failure.UNREACHABLE),
    **dict.fromkeys((ER.TABLEACCESS_DENIED_ERROR, ER.COLUMNACCESS_DENIED_ERROR), Failure.DENIED),
}

_LONGEST_TEXT = _GROUPS_IN_MEMORY = 64 * 2**20
# The server's own values of these would change a result, fail it, or send its groups to disk.
_SETTINGS = [
    "time_zone = '+00:00'",
    "sql_select_limit = 18446744073709551615",
    "sql_auto_is_null = 0",
    "max_sort_length = 4096",  # A GROUP BY that sorts takes texts as equal if this many bytes are.
    f"group_concat_max_len = {_LONGEST_TEXT}",
    *(f"{size} = {_GROUPS_IN_MEMORY}" for size in ("tmp_table_size", "max_heap_table_size")),
    f"lock_wait_timeout = {LOCK_WAIT_SECONDS}",
]
_MARIADB_SETTINGS = [
    "default_regex_flags = ''",
    "system_versioning_asof = DEFAULT",
    # Level 4 allows hash joins, without which labels that have no index take quadratic time.
    "join_cache_level = 4",
    # A hash join through a rowid filter finds no rows. The cache of subqueries gives the id Ab the label of aB.
    "optimizer_switch = 'rowid_filter=off,subquery_cache=off'",
]
# These say how the users' own SQL is to be read, and change nothing in ours. All other modes are turned off.
_KEPT_MODES = {"ANSI_QUOTES", "PIPES_AS_CONCAT", "NO_BACKSLASH_ESCAPES", "IGNORE_SPACE", "NO_UNSIGNED_SUBTRACTION"}

# Other collations merge cat, Cat, cät and 'cat '. Each of the two servers runs just its own comment.
_EXACT = "/*M! COLLATE utf8mb4_nopad_bin */ /*!80017 COLLATE utf8mb4_0900_bin */"
_UTF8 = "CONVERT({0} USING utf8mb4)"


class MySQL(Dialect):
    has_indexes = True
    folds_text = True
    bins_by_function = True
    most_ranges = 1000
    tests_every_range = True
    # PyMySQL takes longer to read a row than the server to make it.
    listing = "group_concat(ifnull(concat({0}, ' '), 'nan ') SEPARATOR '')"
    lists_fractions = True
    groups_of_texts = ("SQL_BIG_RESULT",)  # Sorts, where a temporary table would spill to disk.
    text = f"{_UTF8} {_EXACT}"
    texts: ClassVar = {
        Kind.BITS: text.format("{0} + 0"),
        Kind.BINARY: text.format(f"IF(CAST({_UTF8} AS BINARY) = {{0}}, {{0}}, concat('0x', hex({{0}})))"),
    }
    key_text = f"CAST({{0}} AS CHAR(200) CHARACTER SET utf8mb4) {_EXACT}"
    double = "{0} + 0e0"
    integer = "CAST({0} AS SIGNED)"
    matches = "{0} REGEXP {1}"
    epoch = "timestampdiff(MICROSECOND, '1970-01-01', {0}) / 1e6"
    is_real_day = "(dayofmonth({0}) BETWEEN 1 AND dayofmonth(last_day({0}))) IS TRUE"
    json_value = "json_value({0}, {1})"
    date = "CAST({0} AS DATETIME)"

    def bin(self, score: Sql, edges: list[float]) -> Sql:
        return Template(f"INTERVAL({{0}}, {numbers(edges)})", score)


class MySQLConnector(Connector):
    dialect = MySQL()

    def create_engine(self) -> sa.Engine:
        waits = dict.fromkeys(("connect_timeout", "read_timeout", "write_timeout"), self.connect_seconds)
        url, options = driver_options(self.url)
        engine = self.pooled(url, connect_args=options | waits | {"charset": "utf8mb4"})
        sa.event.listen(engine, "connect", _pin_settings, insert=True)  # Before SQLAlchemy reads `sql_mode`.
        return engine

    def begin(self, connection: sa.Connection, timeout: float) -> None:
        driver: Any = connection.connection.driver_connection
        driver._read_timeout = None  # It was for the handshake. PyMySQL has no public way to change it.
        with driver.cursor() as cursor:
            if _is_mariadb(driver):
                cursor.execute(f"SET max_statement_time = {timeout}")
            else:
                cursor.execute(f"SET max_execution_time = {timeout * 1000:.0f}")

    def abort(self, connection: Any) -> None:
        connection._sock.shutdown(socket.SHUT_RDWR)  # PyMySQL has no public way to end a read.
        with self.engine.connect() as other:
            self.begin(other, self.connect_seconds)
            other.exec_driver_sql(f"KILL QUERY {connection.thread_id():d}")

    def failure(self, error: BaseException) -> Failure:
        return _FAILURES.get(error.args[0] if error.args else 0, Failure.REFUSED)

    def describe(self, connection: sa.Connection, statement: sa.Select[Any]) -> dict[str, Kind]:
        with connection.execute(statement) as result:
            cursor: Any = result.cursor
            return {field.name: _kind(field) for field in cursor._result.fields}  # The description has no charset.

    def columns(self, connection: sa.Connection, table: str) -> dict[str, bool]:
        listed = connection.exec_driver_sql(f"SHOW FULL COLUMNS FROM {table.replace('%', '%%')}").mappings()
        readable = {column["Field"]: "select" in column["Privileges"] for column in listed}
        return readable if any(readable.values()) else {}

    def seeks(self, connection: sa.Connection, statement: str, constant: str) -> bool:
        plan = connection.exec_driver_sql(f"EXPLAIN FORMAT=TRADITIONAL {statement}").mappings()
        return any(step["type"] in ("range", "ref", "const") or "const" in (step["Extra"] or "") for step in plan)

    def origin(self, connection: sa.Connection, statement: str) -> Origin:
        return find_origin(connection, statement, is_mariadb=_is_mariadb(connection.connection.driver_connection))


def _is_mariadb(connection: Any) -> bool:
    return "MariaDB" in connection.get_server_info()


def _pin_settings(connection: Any, _: object) -> None:
    with connection.cursor() as cursor:
        cursor.execute("SELECT @@sql_mode LIMIT 1")
        modes = ",".join(_KEPT_MODES.intersection(cursor.fetchone()[0].split(",")))
        cursor.execute(f"SET sql_mode = '{modes}'")
        cursor.execute(f"SET {', '.join(_SETTINGS + (_MARIADB_SETTINGS if _is_mariadb(connection) else []))}")
        # A lower level would count rows that are never committed, and a higher one would lock those that it reads.
        cursor.execute("SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")


def _kind(field: Any) -> Kind:
    kind = _KINDS.get(field.type_code, Kind.OTHER)
    return Kind.BINARY if kind is Kind.TEXT and field.charsetnr == _BINARY_CHARSET else kind


CONNECTOR = MySQLConnector
