"""How to reach an engine and what to ask of its catalog. An engine overrides what it does differently."""

import re
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, ClassVar, NamedTuple

import sqlalchemy as sa

from monitor.source.dialects.base import Dialect, Kind
from monitor.source.timestamps import TimeColumn

LOCK_WAIT_SECONDS = 1
"""How long a statement waits for a lock before it gives its connection to another model, and is tried again."""

_TYPE_NAMES = {
    Kind.BOOLEAN: "bool",
    Kind.INSTANT: "timestamp.* with time zone|datetime",
    Kind.LOCAL_TIME: "timestamp",
    Kind.DATE: "date",
    Kind.INTEGER: "u?(tiny|small|big|huge)?int(eger|[0-9]|$)",
    Kind.DECIMAL: "decimal",
    Kind.DOUBLE: "double|float64",
    Kind.SINGLE: "real|float",
    Kind.TEXT: "varchar|string",
    Kind.BINARY: "varbinary|blob",
    Kind.UUID: "uuid",
}


class Failure(Enum):
    """Why a statement failed."""

    CONFLICT = auto()
    """With someone else's work, such as a lock. It may pass if tried again."""
    TIMEOUT = auto()
    UNREACHABLE = auto()
    DENIED = auto()
    REFUSED = auto()
    """For any other reason, such as a name that doesn't exist."""


class StoredColumn(NamedTuple):
    """Both names are SQL."""

    table: str
    name: str


@dataclass(frozen=True)
class Origin:
    """Where a column of a table, a view or a query comes from."""

    columns: tuple[StoredColumn, ...] = ()
    """Those on which an index would serve it. A UNION has several."""
    tables: tuple[str, ...] = ()
    """All that are read."""
    foreign_tables: tuple[str, ...] = ()
    """Those that hold it in another database."""


class Connector:
    dialect: ClassVar[Dialect]
    time_column: ClassVar[type[TimeColumn]] = TimeColumn
    extra: ClassVar[str] = ""
    """The packaging extra that installs the driver, if it is not always installed."""

    def __init__(self, url: sa.URL, *, connections: int, connect_seconds: float) -> None:
        self.url, self.connections, self.connect_seconds = url, connections, connect_seconds
        self.engine = self.create_engine()

    def create_engine(self) -> sa.Engine:
        raise NotImplementedError

    def pooled(self, url: sa.URL, **options: Any) -> sa.Engine:
        """The pool never makes anyone wait: `ConnectionLimit` does that, and `abort` may need one more."""
        return _engine(url, pool_size=self.connections, max_overflow=-1, **options)

    def unpooled(self, url: sa.URL, **options: Any) -> sa.Engine:
        return _engine(url, poolclass=sa.NullPool, **options)

    def connect(self, timeout: float, after_conflict: bool) -> AbstractContextManager[sa.Connection]:
        return self.engine.connect()

    def begin(self, connection: sa.Connection, timeout: float) -> None:
        """Prepares for one statement."""

    def load_edges(self, connection: sa.Connection, edges: list[float]) -> None:
        """Prepares for a statement that uses `Dialect.bin` with these edges."""

    def abort(self, connection: Any) -> None:
        """Ends the driver connection's running statement. Called from another thread."""

    def failure(self, error: BaseException) -> Failure:
        """From the driver's own exception."""
        return Failure.REFUSED

    def describe(self, connection: sa.Connection, statement: sa.Select[Any]) -> dict[str, Kind]:
        with connection.execute(statement) as result:
            return {column[0]: self.kind(column) for column in result.cursor.description}

    def kind(self, column: Sequence[Any]) -> Kind:
        """From a column's name and type, as in a cursor's description."""
        name = re.sub(r"(nullable|lowcardinality)\(", "", str(column[1]).lower())
        if name.endswith("]"):  # DuckDB's DOUBLE[] is a list.
            return Kind.OTHER
        return next((kind for kind, pattern in _TYPE_NAMES.items() if re.match(pattern, name)), Kind.OTHER)

    def columns(self, connection: sa.Connection, table: str) -> dict[str, bool]:
        """Whether this user may read each column, where `SELECT *` would be denied or miss some. `table` is SQL."""
        return {}

    def deduplicated(self, connection: sa.Connection, statement: str, is_table: bool) -> str | None:
        """A SELECT to read in place of this one, if this one would give rows that were replaced."""
        return None

    def seeks(self, connection: sa.Connection, statement: str, constant: str) -> bool:
        """Whether an index can serve the condition that holds this constant."""
        return False

    def origin(self, connection: sa.Connection, statement: str) -> Origin:
        """Of the statement's only column, `m_traced`."""
        return Origin()

    def create_index(self, connection: sa.Connection, table: str, columns: Sequence[str]) -> list[str]:
        """The statements that make one index. The names are SQL."""
        name = "_".join(re.findall(r"\w+", f"{table.rpartition('.')[2]} {' '.join(columns)} idx".lower()))[-60:]
        return [
            f"CREATE INDEX {self.engine.dialect.identifier_preparer.quote(name)} ON {table} ({', '.join(columns)});"
        ]

    def warnings(self) -> list[str]:
        """What `monitor check` should say about this set-up."""
        return []


def _engine(url: sa.URL, **options: Any) -> sa.Engine:
    # Statements differ from one cycle to the next, so a cache of them would only hold memory.
    return sa.create_engine(url, query_cache_size=0, **options)
