"""DuckDB: a database file, or `duckdb://` with a query over Parquet files."""

from typing import Any

import sqlalchemy as sa

from monitor.source.dialects.base import Dialect


class DuckDB(Dialect):
    extra = "duckdb"

    def engine(self, url: sa.URL, timeout: float, **options: Any) -> sa.Engine:
        on_disk = url.database not in (None, "", ":memory:")
        # An open connection locks the file against the process that writes it.
        return super().engine(url, timeout, poolclass=sa.NullPool, connect_args={"read_only": on_disk})

    def begin(self, connection: sa.Connection, timeout: float) -> None:
        connection.exec_driver_sql("SET TimeZone = 'UTC'")

    def abort(self, connection: Any, engine: sa.Engine) -> None:
        connection.interrupt()


DIALECT = DuckDB
