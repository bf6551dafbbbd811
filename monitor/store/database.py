"""Opens the store, brings its tables up to date, and runs transactions on it."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import cache, partial
from pathlib import Path
from typing import Any

import psutil
import sqlalchemy as sa

from monitor.config.urls import display_name
from monitor.errors import StoreError, first_line
from monitor.store.tables import REVISION, VERSION_TABLE, replicas
from monitor.watchdog import Watchdog, abort_postgresql

_TIMEOUT_SECONDS = 60
_MIGRATION_LOCK = 0x6D6F6E69746F72
_LOCAL_FILE_SYSTEMS = {
    *("ext2", "ext3", "ext4", "xfs", "btrfs", "zfs", "f2fs", "bcachefs", "tmpfs", "overlay"),
    *("apfs", "hfs", "ufs"),
}

type PackedRow = tuple[str, str, int, bytes]
"""Of a table that holds bytes under a key of three columns."""


class Store:
    def __init__(self, url: sa.URL, *, longest_pause: float = 30, watchdog: Watchdog | None = None) -> None:
        """A process that pauses inside a transaction loses it, and its locks, after `longest_pause` seconds."""
        self.url, self.name = url, display_name(url)
        self.is_file = url.get_backend_name() == "sqlite"
        self.healthy = True
        self.format: str | None = REVISION
        self._longest_pause = longest_pause
        self._watchdog = watchdog or Watchdog()
        options: dict[str, Any] = {"json_serializer": partial(json.dumps, separators=(",", ":"), allow_nan=False)}
        if self.is_file:
            self._engine = sa.create_engine(url, connect_args={"timeout": _TIMEOUT_SECONDS}, max_overflow=-1, **options)
            sa.event.listen(self._engine, "connect", partial(_prepare_sqlite, _journal_mode(Path(str(url.database)))))
        else:
            defaults = {"connect_timeout": "10", "application_name": "classifier-monitor"}
            arguments = {"prepare_threshold": None, "client_encoding": "utf8"}
            self._engine = sa.create_engine(
                url.set(query=defaults | dict(url.query)), connect_args=arguments, **options
            )

    @contextmanager
    def transaction(self, *, write: bool = True) -> Iterator[sa.Connection]:
        try:
            with self._engine.connect() as connection, self._deadline(connection):
                self._begin(connection, write)
                yield connection
                connection.commit()
        except sa.exc.SQLAlchemyError as error:
            self.healthy = False
            raise StoreError(f"store {self.name}: {first_line(error)}") from error
        self.healthy = self.healthy or write  # A full disk can still be read.

    def _begin(self, connection: sa.Connection, write: bool) -> None:
        if self.is_file:
            # A transaction that reads first and then writes fails at once when another has written meanwhile.
            connection.exec_driver_sql("BEGIN IMMEDIATE" if write else "BEGIN")
        elif write:
            pause = str(round(self._longest_pause * 1000))
            connection.execute(sa.select(sa.func.set_config("idle_in_transaction_session_timeout", pause, True)))

    def _deadline(self, connection: sa.Connection) -> Any:
        abort = partial(abort_postgresql, connection.connection.driver_connection)
        return nullcontext() if self.is_file else self._watchdog.deadline(_TIMEOUT_SECONDS, abort)

    def upsert(self, connection: sa.Connection, table: sa.Table, rows: Sequence[dict[str, Any]]) -> None:
        if rows:
            connection.execute(_upsert(table, in_sqlite=self.is_file), rows)

    def upsert_packed(self, connection: sa.Connection, table: sa.Table, rows: list[PackedRow]) -> None:
        """They need no converting, and SQLAlchemy would take longer over each than SQLite does."""
        if not self.is_file:
            self.upsert(connection, table, [dict(zip(table.c.keys(), row, strict=True)) for row in rows])
        elif rows:
            connection.exec_driver_sql(str(_upsert(table, in_sqlite=True).compile(connection)), rows)

    def open(self) -> Store:
        """For writing. It migrates a store from an earlier release."""
        if self.check() != REVISION:
            self._migrate()
        return self

    def open_to_read(self) -> Store:
        """A daemon of an earlier release may be running on it, so it stays in its format."""
        self.format = self.check()
        if self.format is None:
            raise StoreError(f"store {self.name} holds no results yet. Start with `monitor run`.")
        return self

    def close(self) -> None:
        self._engine.dispose()

    def check(self) -> str | None:
        """The store's format, or None if it has no tables yet. Changes nothing."""
        if self.is_file and not Path(str(self.url.database)).exists():
            return None
        with self.transaction(write=False) as connection:
            if not sa.inspect(connection).has_table(VERSION_TABLE):
                return None
            revision: str | None = connection.scalar(
                sa.select(sa.column("version_num")).select_from(sa.table(VERSION_TABLE))
            )
        if revision and not (revision.isdigit() and revision <= REVISION):
            raise StoreError(
                f"store {self.name} was written by a newer release (format {revision}; ours is {REVISION}). "
                "Upgrade classifier-monitor, or restore a backup."
            )
        return revision

    def _migrate(self) -> None:
        """In one transaction, so that a crash leaves the store as it was."""
        from alembic import command  # Slow to import, and seldom needed.
        from alembic.config import Config

        config = Config()
        config.set_main_option("script_location", "monitor.migrations:.")
        with self.transaction() as connection:
            if not self.is_file:
                connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = '60s'")
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
                self._require_no_older_daemon(connection)
            config.attributes["connection"] = connection
            command.upgrade(config, "head")

    def _require_no_older_daemon(self, connection: sa.Connection) -> None:
        """It would go on writing in its own format. On SQLite, the lock on the file sees to that."""
        if not sa.inspect(connection).has_table(replicas.name):
            return
        is_older = connection.scalar(sa.text(f"SELECT version_num FROM {VERSION_TABLE}")) != REVISION
        if is_older and connection.scalar(
            sa.select(sa.exists().where(replicas.c.expires_at > sa.func.clock_timestamp()))
        ):
            raise StoreError(
                f"store {self.name} must be migrated, and a daemon of an earlier release is running on it. Stop all of "
                "those first. One that was killed counts as running for 90s."
            )


@cache
def _upsert(table: sa.Table, *, in_sqlite: bool) -> sa.Insert:
    from sqlalchemy.dialects import postgresql, sqlite

    insert = (sqlite.insert if in_sqlite else postgresql.insert)(table)
    others = {column.name: insert.excluded[column.name] for column in table.c if not column.primary_key}
    return insert.on_conflict_do_update(index_elements=list(table.primary_key), set_=others)


def _prepare_sqlite(journal_mode: str, connection: Any, _: object) -> None:
    connection.isolation_level = None  # We begin transactions ourselves, which also makes DDL part of them.
    connection.execute(f"PRAGMA journal_mode = {journal_mode}")
    connection.execute(f"PRAGMA synchronous = {'NORMAL' if journal_mode == 'WAL' else 'FULL'}")


def _journal_mode(file: Path) -> str:
    """WAL is faster, but needs shared memory, which only a local file system is sure to give."""
    holders = [mount for mount in psutil.disk_partitions(all=True) if file.resolve().is_relative_to(mount.mountpoint)]
    # Of two mounts on one folder, the later is in effect.
    innermost = max(reversed(holders), key=lambda mount: len(mount.mountpoint), default=None)
    return "WAL" if innermost and innermost.fstype.lower() in _LOCAL_FILE_SYSTEMS else "DELETE"
