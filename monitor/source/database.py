"""Connections to the source: read-only, bounded in time, and remade when they break."""

from collections.abc import Callable, Iterable
from functools import cache
from itertools import chain
from typing import Any, TypeVar

import numpy as np
import sqlalchemy as sa

from monitor import watchdog
from monitor.errors import ConfigError, MonitorError, SourceError, first_line
from monitor.scoring.counts import Array
from monitor.source.dialects import dialect_for
from monitor.source.dialects.base import Kind

T = TypeVar("T")

_GRACE_SECONDS = 1  # Lets a server that enforces the timeout itself give its own error.
_BATCH = 4000  # Rows turned into objects at once. The interpreter serves no scrape meanwhile.


@cache
def _engine(url: sa.URL, timeout: float) -> sa.Engine:
    """Models on one database share its idle connections. None ever waits for another's."""
    dialect = dialect_for(url)
    try:
        return dialect.engine(url, timeout)
    except (ImportError, sa.exc.NoSuchModuleError):
        raise ConfigError(
            f"the {dialect.extra} driver is missing. In the project's folder, run: pip install '.[{dialect.extra}]'"
        ) from None


class Database:
    def __init__(self, url: sa.URL, timeout: float) -> None:
        self.dialect = dialect_for(url)
        self.engine = _engine(url, timeout)
        self.name = url.set(query={}).render_as_string()
        self._timeout = timeout

    def run(self, work: Callable[[sa.Connection], T]) -> T:
        """Does the work in a short transaction of its own, so that nothing of ours holds up a vacuum or a migration."""
        try:
            try:
                return self._attempt(work)
            except sa.exc.DBAPIError as error:
                if not error.connection_invalidated:
                    raise
                return self._attempt(work)  # The pooled connection predates a restart of the server.
        except MonitorError:
            raise
        except Exception as error:  # Not every driver keeps to the DB-API's exceptions.
            raise SourceError(f"{self.name}: {first_line(error)}") from error

    def _attempt(self, work: Callable[[sa.Connection], T]) -> T:
        if watchdog.stopping.is_set():
            raise SourceError("stopping")
        with self.engine.connect() as connection:
            driver = connection.connection.driver_connection
            limit = self._timeout + _GRACE_SECONDS
            with watchdog.deadline(limit, lambda: self.dialect.abort(driver, self.engine)) as aborted:
                try:
                    self.dialect.begin(connection, self._timeout)
                    result = work(connection)
                    connection.rollback()  # Here, because it waits for the server too.
                    return result
                except Exception:
                    if not aborted.is_set():
                        raise
                    connection.invalidate()
                    raise SourceError(
                        f"{self.name}: no answer within {self._timeout:g}s. Check the server, add the indexes that "
                        "`monitor check` gives, or raise `timeout`."
                    ) from None

    def rows(self, statement: sa.Select[Any]) -> list[Any]:
        return self.run(lambda connection: list(connection.execute(statement)))

    def arrays(self, statement: sa.Select[Any], texts: int = 0) -> tuple[list[Array], list[tuple[list[Any], Array]]]:
        """The result by column. The first `texts` columns come as distinct values and indices, the rest as floats."""

        def fetch(connection: sa.Connection) -> tuple[list[Array], list[tuple[list[Any], Array]]]:
            distinct = [_Index() for _ in range(texts)]
            with connection.execute(statement) as result:
                width = len(statement.selected_columns)
                batches = [np.empty((0, width))]
                while batch := result.cursor.fetchmany(_BATCH):
                    batches.append(_to_array(batch, distinct, width))
            columns = list(np.concatenate(batches).T)
            indexed = zip(distinct, columns, strict=False)
            return columns[texts:], [(list(values), column.astype(np.int64)) for values, column in indexed]

        return self.run(fetch)

    def describe(self, relation: sa.FromClause) -> dict[str, Kind]:
        statement = sa.select(sa.text("*")).select_from(relation).limit(0)
        return self.run(lambda connection: self.dialect.describe(connection, statement))

    def seeks(self, statement: sa.Select[Any]) -> bool:
        if not self.dialect.has_indexes:
            return False
        text = str(statement.compile(self.engine, compile_kwargs={"literal_binds": True}))
        return self.run(lambda connection: self.dialect.seeks(connection, text))


class _Index(dict[Any, int]):
    def __missing__(self, value: Any) -> int:
        self[value] = len(self)
        return self[value]


def _to_array(batch: Any, distinct: list[_Index], width: int) -> Array:
    columns: list[Iterable[Any]] = list(zip(*batch, strict=True))
    for position, index in enumerate(distinct):
        columns[position] = map(index.__getitem__, columns[position])
    return np.fromiter(chain.from_iterable(columns), float, len(batch) * width).reshape(width, -1).T
