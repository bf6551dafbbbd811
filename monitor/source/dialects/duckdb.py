"""DuckDB: a database file, or `duckdb://` for Parquet and CSV files.

A process that has a DuckDB file open, even to read, makes every other's attempt to open it for writing fail at once.
So we read a private copy, unless nobody may write the file.
"""

import shutil
import stat
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import sqlalchemy as sa

from monitor.config.urls import names_a_file
from monitor.errors import SchemaError, SourceConflict, SourceError
from monitor.source.dialects.base import Dialect
from monitor.source.dialects.connector import Connector

MAX_COPIED_BYTES = 4 * 2**30
_CHEAP_BYTES = 100 * 2**20
_LARGE_COPY_SECONDS = 20
_CLOCK_TICK_SECONDS = 0.02  # Two writes this close together may leave a file the same time.

type Version = tuple[int, int, int] | None


class DuckDB(Dialect):
    binding = "list_transform([{0}], lambda NAME: {1})[1]"


class DuckDBConnector(Connector):
    dialect = DuckDB()

    def create_engine(self) -> sa.Engine:
        self._file = Path(str(self.url.database)) if names_a_file(self.url) else None
        self._copy: _Copy | None = None
        self._copying = threading.Lock()
        return self.unpooled(self.url, connect_args={"read_only": self._file is not None})

    @contextmanager
    def connect(self, timeout: float, after_conflict: bool) -> Iterator[sa.Connection]:
        if self._file and not self._file.is_file():
            raise SourceError(f"there is no file {self._file}. Relative paths start at the config's folder.")
        may_be_written = self._file and self._file.stat().st_mode & (stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH)
        reading = self._current_copy(self._file.resolve()) if self._file and may_be_written else self
        with reading.engine.connect() as connection:
            yield connection

    def _current_copy(self, file: Path) -> _Copy:
        with self._copying:
            if self._copy is None or not self._copy.serves_for(file):
                self._copy = None  # Frees its space first.
                self._copy = _Copy(self, file)
            return self._copy

    def begin(self, connection: sa.Connection, timeout: float) -> None:
        connection.exec_driver_sql("SET TimeZone = 'UTC'")

    def abort(self, connection: Any) -> None:
        connection.interrupt()


class _Copy:
    """Its files are deleted as soon as they are open, so that not even a crash leaves them behind."""

    def __init__(self, connector: Connector, file: Path) -> None:
        if (size := file.stat().st_size) > MAX_COPIED_BYTES:
            raise SchemaError(
                f"{file} has {size / 2**30:.1f} GiB, over the {MAX_COPIED_BYTES / 2**30:g} that we copy so as not to "
                "lock its writer out. Export Parquet files and read those, or if nothing writes it: chmod a-w FILE"
            )
        self.versions = (_version(file), _version(_log(file)))
        time.sleep(_CLOCK_TICK_SECONDS)
        self._made_at, self._size = time.monotonic(), size
        with TemporaryDirectory(prefix="monitor-") as folder:
            copy = Path(folder, file.name)
            try:
                shutil.copyfile(file, copy)
                if self.versions[1]:  # The log is only appended to, and DuckDB passes over a torn end.
                    shutil.copyfile(_log(file), _log(copy))
            except FileNotFoundError:
                raise SourceConflict("the file changed while it was being copied") from None
            except OSError as error:
                raise SourceError(f"cannot copy {file} to read it: {error}. TMPDIR says where copies go.") from None
            if _version(file) != self.versions[0]:
                raise SourceConflict("the file changed while it was being copied")
            # The copy stays open between statements, and by default its cache may take most of the machine's memory.
            options = {"memory_limit": "400MB", "temp_directory": f"{folder}-spill", **connector.url.query}
            url = connector.url.set(database=str(copy), query=options)
            self.engine = connector.unpooled(url, connect_args={"read_only": True})
            self._holder = self.engine.raw_connection()  # Later connections join this one's database, by its path.

    def serves_for(self, file: Path) -> bool:
        """A large file that keeps changing is not copied again for each of a cycle's statements."""
        is_recent = self._size > _CHEAP_BYTES and time.monotonic() - self._made_at < _LARGE_COPY_SECONDS
        return is_recent or self.versions == (_version(file), _version(_log(file)))

    def __del__(self) -> None:
        if holder := getattr(self, "_holder", None):
            holder.close()


def _log(file: Path) -> Path:
    return file.with_name(f"{file.name}.wal")


def _version(file: Path) -> Version:
    try:
        status = file.stat()
    except FileNotFoundError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns


CONNECTOR = DuckDBConnector
