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
        try:
            driver.from_df(_readable(frame)).create(name)
        except duckdb.Error as error:
            raise ConfigError(f"a frame can't be read: {first_line(error)}. Drop or convert that column.") from None
        return name


def _readable(frame: pd.DataFrame) -> pd.DataFrame:
    named_levels = [level for level in frame.index.names if level is not None and level not in frame.columns]
    frame = frame.reset_index(named_levels) if named_levels else frame
    names = frame.columns.astype(str).str.lower()
    if names.has_duplicates:  # The database would take them for one.
        alike = ", ".join(map(repr, frame.columns[names.duplicated(keep=False)]))
        raise ConfigError(f"the frame's columns {alike} differ at most in letter case. Rename or drop one.")
    return pd.DataFrame({str(name): _readable_column(column) for name, column in frame.items()}).copy()


def _readable_column(column: pd.Series[Any]) -> pd.Series[Any]:
    column = column.reset_index(drop=True)
    if isinstance(column.dtype, pd.SparseDtype):
        column = pd.Series(column.to_numpy())
    if isinstance(column.dtype, pd.CategoricalDtype | pd.PeriodDtype | pd.IntervalDtype):
        return column.astype("string")
    # A missing value turns integers into floats. Beyond 2**53 they have lost digits, which is refused later.
    if pd.api.types.is_float_dtype(column) and column.hasnans:
        present = column.dropna()
        if ((present % 1 == 0) & (present.abs() < 2**53)).all():
            return column.astype("Int64")
    return column
