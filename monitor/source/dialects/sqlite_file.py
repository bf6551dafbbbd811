"""Reads a SQLite file without getting in the way of the application that writes it.

In WAL mode readers block nobody. In the other modes no commit can go through while anyone reads. There, a statement
that has kept a writer waiting for a moment gives up, and is run again on a private copy.
"""

import os
import sqlite3
import stat
import threading
import time
from contextlib import closing
from pathlib import Path

from monitor.errors import SchemaError, SourceConflict, SourceError
from monitor.source.dialects.connector import LOCK_WAIT_SECONDS

LONGEST_STATEMENT_HOLD = 0.25
LONGEST_COPY_HOLD = 2
"""Seconds for which we may keep a writer waiting."""

USE_WAL = "Run `PRAGMA journal_mode = WAL` on it once, which lets readers and a writer work side by side."

# From SQLite's file format.
_WRITE_VERSION_OFFSET, _WAL = 18, b"\x02"
_PENDING_BYTE = 0x40000000  # A writer locks it once it is ready to commit, and then waits for the readers to leave.

_IS_POSIX = os.name == "posix"  # Elsewhere we can't see a writer's lock, and just read.
_STEPS_BETWEEN_LOOKS = 300_000
_PAGES_BETWEEN_LOOKS = 10_000


class SQLiteFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._descriptor: int | None = None
        self._reopening = threading.Lock()

    def __del__(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)

    @property
    def uses_wal(self) -> bool:
        return _IS_POSIX and os.pread(self._open(), 1, _WRITE_VERSION_OFFSET) == _WAL

    def connect(self) -> sqlite3.Connection:
        connection = self._connect()
        if not self.uses_wal:
            patience = _Patience(self, LONGEST_STATEMENT_HOLD)
            connection.set_progress_handler(patience.has_run_out, _STEPS_BETWEEN_LOOKS)
        return connection

    def connect_to_copy(self) -> sqlite3.Connection:
        patience = _Patience(self, LONGEST_COPY_HOLD)

        def check_patience(*_: int) -> None:
            if patience.has_run_out():
                raise SchemaError(f"{self.path} is too large to read without failing its writer. {USE_WAL}")

        copy = sqlite3.connect("")  # A file without a name, which goes with its connection.
        with closing(self._connect()) as original:
            original.execute("BEGIN")  # Holds the lock throughout, or each commit would start the copy again.
            original.execute("PRAGMA schema_version").fetchall()
            original.backup(copy, pages=_PAGES_BETWEEN_LOOKS, progress=check_patience)
        return copy

    def has_waiting_writer(self) -> bool:
        try:
            if _IS_POSIX:
                os.lockf(self._open(), os.F_TEST, 1)
        except BlockingIOError, PermissionError:
            return True
        return False

    def _connect(self) -> sqlite3.Connection:
        if self.uses_wal:
            self._require_shared_side_files()
        else:
            self._let_writer_go_first()
        return sqlite3.connect(f"{self.path.as_uri()}?mode=ro", timeout=LOCK_WAIT_SECONDS, uri=True)

    def _let_writer_go_first(self) -> None:
        """A process's connections share one lock, so ours could hand it on among themselves for ever."""
        deadline = time.monotonic() + LONGEST_COPY_HOLD
        while self.has_waiting_writer():
            if time.monotonic() > deadline:
                raise SourceConflict("the database is locked")
            time.sleep(0.005)

    def _require_shared_side_files(self) -> None:
        """A reader creates the -wal and -shm files if they are missing, with the database's mode but as its own."""
        file, folder = self.path.stat(), self.path.resolve().parent
        if os.geteuid() in (0, file.st_uid) or not os.access(folder, os.W_OK, effective_ids=True):
            return  # As root, SQLite hands them to the database's owner.
        group = folder.stat().st_gid if folder.stat().st_mode & stat.S_ISGID else os.getegid()
        if not (file.st_mode & stat.S_IWOTH or (file.st_mode & stat.S_IWGRP and group == file.st_gid)):
            raise SchemaError(
                f"{self.path} is another user's and in WAL mode, so reading it could leave -wal and -shm files that "
                "its owner can't write. Run the monitor as that user, or give both users the file's group and run: "
                "chmod g+w FILE; chmod g+ws FOLDER"
            )

    def _open(self) -> int:
        """One descriptor is kept, since closing any would drop the locks of all this process's connections."""
        with self._reopening:
            try:
                if self._descriptor is None or not os.path.samestat(os.fstat(self._descriptor), self.path.stat()):
                    replaced, self._descriptor = self._descriptor, os.open(self.path, os.O_RDONLY)
                    os.lseek(self._descriptor, _PENDING_BYTE, os.SEEK_SET)  # `lockf` tests from here.
                    if replaced is not None:
                        os.close(replaced)
            except FileNotFoundError:
                raise SourceError(
                    f"there is no file {self.path}. Relative paths start at the config's folder."
                ) from None
            return self._descriptor


class _Patience:
    def __init__(self, file: SQLiteFile, seconds: float) -> None:
        self._file, self._seconds = file, seconds
        self._writer_came_at: float | None = None

    def has_run_out(self) -> bool:
        if self._writer_came_at is None and self._file.has_waiting_writer():
            self._writer_came_at = time.monotonic()
        return self._writer_came_at is not None and time.monotonic() - self._writer_came_at > self._seconds
