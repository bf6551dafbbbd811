"""Statements on the source: read-only, bounded in time and in number, and tried again after a conflict."""

import threading
import weakref
from collections.abc import Callable, Hashable, Iterable
from importlib import import_module
from itertools import chain
from typing import Any

import numpy as np
import sqlalchemy as sa
from tenacity import Retrying, retry_if_exception_type, stop_before_delay, wait_random_exponential

from monitor.config.urls import display_name
from monitor.errors import (
    ConfigError,
    MonitorError,
    SourceConflict,
    SourceError,
    SourceRefusal,
    first_line,
)
from monitor.scoring.arrays import Array
from monitor.source.dialects.base import Kind
from monitor.source.dialects.connector import Connector, Failure
from monitor.source.files import FileListing
from monitor.source.limit import ConnectionLimit
from monitor.source.numbering import Numbering, TextColumn
from monitor.source.sql import AnySelect, Template
from monitor.watchdog import Watchdog

_LONGEST_CONNECT_SECONDS = 10
_GRACE_SECONDS = 1  # Lets a server that enforces the timeout itself give its own error.
_BATCH = 4000  # Rows turned into objects at once. The interpreter serves no scrape meanwhile.


class _Server:
    """What the models on one source share, for as long as any of them reads it."""

    def __init__(self, url: sa.URL, connections: int, connect_seconds: float) -> None:
        connector: type[Connector] = import_module(f"monitor.source.dialects.{url.get_backend_name()}").CONNECTOR
        try:
            self.connector = connector(url, connections=connections, connect_seconds=connect_seconds)
        except ImportError, sa.exc.NoSuchModuleError:
            raise ConfigError(
                f"the {connector.extra} driver is missing. "
                f"In the project's folder, run: pip install '.[{connector.extra}]'"
            ) from None
        except ConfigError as error:
            raise ConfigError(f"{display_name(url)}: {error}") from None
        self.limit = ConnectionLimit(connections)
        weakref.finalize(self, self.connector.engine.dispose)


_servers: weakref.WeakValueDictionary[Hashable, _Server] = weakref.WeakValueDictionary()
_servers_lock = threading.Lock()


def _server(url: sa.URL, connections: int, connect_seconds: float) -> _Server:
    with _servers_lock:
        server = _servers.get((url, connections)) or _Server(url, connections, connect_seconds)
        return _servers.setdefault((url, connections), server)


class Database:
    def __init__(
        self,
        url: sa.URL,
        *,
        timeout: float,
        connections: int = 1,
        table: Hashable = None,
        watchdog: Watchdog | None = None,
    ) -> None:
        """`table` tells this reader's statements from those of models that read something else."""
        self._server = _server(url, connections, min(timeout, _LONGEST_CONNECT_SECONDS))
        self.connector: Connector = self._server.connector
        self.dialect, self.engine = self.connector.dialect, self.connector.engine
        self.name = display_name(url)
        self._timeout, self._table = timeout, table
        self._watchdog = watchdog or Watchdog()
        self.listings: dict[str, FileListing] = {}
        """For each `table` that names files, those that its SQL was written for."""
        self.numberings: dict[str, Numbering] = {}
        """By the name that statements give a column."""

    def files_have_changed(self) -> bool:
        return any(listing.is_outdated for listing in self.listings.values())

    def disconnect(self) -> None:
        """Closes the idle connections. A later statement opens a new one."""
        self.engine.dispose()

    def run[T](self, work: Callable[[sa.Connection], T]) -> T:
        """Does the work in a short transaction of its own, so that nothing of ours holds up a vacuum or a migration."""
        attempts = Retrying(
            retry=retry_if_exception_type(SourceConflict),
            wait=wait_random_exponential(0.05, max=5),
            stop=stop_before_delay(self._timeout),
            sleep=self._watchdog.sleep,
            reraise=True,
        )
        try:
            for attempt in attempts:
                with attempt, self._server.limit.turn(self._table, self._timeout):
                    result = self._attempt(work, after_conflict=attempt.retry_state.attempt_number > 1)
        except SourceConflict as error:
            self._watchdog.raise_if_stopped()
            raise SourceError(
                f"{self.name}: other work on the database was in the way for {self._timeout:g}s: {error}. "
                "Look for a long lock there, or raise `timeout`."
            ) from None
        except SourceError as error:
            self._watchdog.raise_if_stopped()
            raise type(error)(f"{self.name}: {error}") from None
        return result

    def _attempt[T](self, work: Callable[[sa.Connection], T], after_conflict: bool) -> T:
        self._watchdog.raise_if_stopped()
        try:
            with self.connector.connect(self._timeout, after_conflict) as connection:
                return self._transact(connection, work)
        except MonitorError:
            raise
        except Exception as error:  # Not every driver keeps to the DB-API's exceptions.
            is_conflict = self._failure(error) is Failure.CONFLICT
            raise (SourceConflict if is_conflict else SourceError)(first_line(error)) from error

    def _transact[T](self, connection: sa.Connection, work: Callable[[sa.Connection], T]) -> T:
        driver = connection.connection.driver_connection
        seconds = self._timeout + _GRACE_SECONDS
        with self._watchdog.deadline(seconds, abort=lambda: self.connector.abort(driver)) as aborted:
            try:
                self.connector.begin(connection, self._timeout)
                result = work(connection)
                connection.rollback()  # Here, because it waits for the server too.
                return result
            except MonitorError:
                raise
            except Exception as error:
                if aborted.is_set():
                    connection.invalidate()
                raise self._explain(error, Failure.TIMEOUT if aborted.is_set() else self._failure(error)) from error

    def _failure(self, error: Exception) -> Failure:
        if isinstance(error, sa.exc.DBAPIError) and error.connection_invalidated:
            return Failure.CONFLICT  # The pooled connection may predate a restart of the server, or a failover.
        return self.connector.failure(getattr(error, "orig", None) or error)

    def _explain(self, error: Exception, failure: Failure) -> SourceError:
        match failure:
            case Failure.TIMEOUT:
                return SourceError(
                    f"no answer within {self._timeout:g}s. Check the server, add the indexes that `monitor check` "
                    "gives, or raise `timeout`."
                )
            case Failure.CONFLICT:
                return SourceConflict(first_line(error))
            case Failure.DENIED:
                return SourceRefusal(f"{first_line(error)}. Grant this user SELECT on it.")
            case Failure.REFUSED:
                return SourceRefusal(first_line(error))
            case Failure.UNREACHABLE:
                return SourceError(first_line(error))

    def rows(self, statement: AnySelect) -> list[Any]:
        return self.run(lambda connection: list(connection.execute(statement)))

    def arrays(
        self, statement: AnySelect, *, texts: int = 0, edges: list[float] | None = None, are_whole: bool = False
    ) -> tuple[list[Array], list[TextColumn]]:
        """The result by column. The first `texts` columns come as distinct values and indices, the rest as floats.

        `edges` are those of the statement's `Dialect.bin`, if it has one. `are_whole`: no number has a fraction.
        """

        def fetch(connection: sa.Connection) -> tuple[list[Array], list[TextColumn]]:
            if edges is not None:
                self.connector.load_edges(connection, edges)
            if (
                not texts
                and self.dialect.can_list(are_whole=are_whole)
                and (listed := self._listed(connection, statement))
            ):
                return listed, []
            distinct = [_Index() for _ in range(texts)]
            with connection.execute(statement) as result:
                width = len(statement.selected_columns)
                batches = [np.empty((0, width))]
                while batch := result.cursor.fetchmany(_BATCH):
                    batches.append(_to_array(batch, distinct, width))
            columns = list(np.concatenate(batches).T)
            indexed = zip(distinct, columns, strict=False)
            return columns[texts:], [TextColumn(list(values), column.astype(np.int64)) for values, column in indexed]

        return self.run(fetch)

    def _listed(self, connection: sa.Connection, statement: AnySelect) -> list[Array] | None:
        """The columns by `Dialect.listing`, unless the server has cut one short."""
        named = (column.label(f"m_{place}") for place, column in enumerate(statement.selected_columns))
        result = statement.with_only_columns(*named, maintain_column_froms=True).subquery("m_result")
        lists = (Template(f"coalesce({self.dialect.listing}, '')", column) for column in result.c)
        rows, *texts = connection.execute(sa.select(sa.func.count(), *lists).select_from(result)).one()
        are_complete = all(text.count(" ") == rows for text in texts)
        return [np.fromstring(text, sep=" ") for text in texts] if are_complete else None

    def describe(self, relation: sa.FromClause) -> dict[str, Kind]:
        readable = {}
        if isinstance(relation, sa.TableClause):
            table = self.table_as_sql(relation)
            readable = self.run(lambda connection: self.connector.columns(connection, table))
        listed: list[Any] = [sa.column(sa.quoted_name(name, True)) for name, may_read in readable.items() if may_read]
        statement = sa.select(*(listed or [sa.text("*")])).select_from(relation).limit(0)
        kinds = self.run(lambda connection: self.connector.describe(connection, statement))
        return dict.fromkeys(readable, Kind.DENIED) | kinds

    def deduplicated(self, relation: sa.FromClause) -> str | None:
        """A SELECT to read in place of the relation, if that would give rows that were replaced."""
        if not self.dialect.keeps_replaced_rows:
            return None
        text = self.as_sql(sa.select(*relation.c)).replace("%%", "%")
        is_table = isinstance(relation, sa.TableClause)
        return self.run(lambda connection: self.connector.deduplicated(connection, text, is_table))

    def seeks(self, statement: sa.Select[Any], constant: str) -> bool:
        """Whether an index can serve the statement's condition that holds this constant."""
        if not self.dialect.has_indexes:
            return False
        text = self.as_sql(statement)
        return self.run(lambda connection: self.connector.seeks(connection, text, constant))

    def as_sql(self, statement: sa.Select[Any]) -> str:
        """For `exec_driver_sql`."""
        return str(statement.compile(self.engine, compile_kwargs={"literal_binds": True}))

    def table_as_sql(self, table: sa.TableClause) -> str:
        return self.engine.dialect.identifier_preparer.format_table(table).replace("%%", "%")


class _Index(dict[Any, int]):
    def __missing__(self, value: Any) -> int:
        self[value] = len(self)
        return self[value]


def _to_array(batch: Any, distinct: list[_Index], width: int) -> Array:
    columns: list[Iterable[Any]] = list(zip(*batch, strict=True))
    for position, index in enumerate(distinct):
        columns[position] = map(index.__getitem__, columns[position])
    return np.fromiter(chain.from_iterable(columns), float, len(batch) * width).reshape(width, -1).T
