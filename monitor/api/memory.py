"""DataFrames as tables of an in-memory DuckDB, so that they are counted by the same SQL as any other source."""

import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import duckdb
import pandas as pd

from monitor.config.urls import source_url
from monitor.errors import ConfigError, first_line
from monitor.source.database import Database


class MemoryTables:
    """They last until `close`."""

    def __init__(self) -> None:
        # Connections that give the same name and options join one database.
        self.url = f"duckdb:///:memory:{uuid.uuid4().hex}?file_search_path=."
        self._connection = Database(source_url(self.url, Path.cwd()), timeout=60).engine.raw_connection()
        self._tables = 0

    def with_names(self, value: Any) -> Any:
        """The same part of a config, with each DataFrame in it replaced by the name of a table that holds its rows."""
        if isinstance(value, pd.DataFrame):
            return self._add(value)
        if isinstance(value, Mapping):
            return {key: self.with_names(item) for key, item in value.items()}
        return [self.with_names(item) for item in value] if isinstance(value, list | tuple) else value

    def close(self) -> None:
        self._connection.close()

    def _add(self, frame: pd.DataFrame) -> str:
        self._tables += 1
        name, driver = f"frame_{self._tables}", self._connection.driver_connection
        assert driver
        named_levels = [level for level in frame.index.names if level is not None and level not in frame.columns]
        try:
            driver.from_df(frame.reset_index(named_levels) if named_levels else frame).create(name)
        except duckdb.Error as error:
            raise ConfigError(f"a frame can't be read: {first_line(error)}. Drop or convert that column.") from None
        return name
