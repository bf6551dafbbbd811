"""What a model's owner keeps between cycles, and the fence that lets only one owner write it."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import sqlalchemy as sa

from monitor.errors import StoreError
from monitor.store.database import Store
from monitor.store.tables import analyses, buckets, models

_PAGE = 2000


class Superseded(StoreError):
    """Another process has claimed the model since this one did."""


class Saved(NamedTuple):
    state: dict[str, Any]
    status: dict[str, Any]
    analyses: dict[str, Any]


class Claim:
    """The right to write one model, until someone else claims it."""

    def __init__(self, store: Store, name: str) -> None:
        self.store, self._name = store, name
        mine = models.c.name == name
        with store.transaction() as connection:
            epoch = connection.scalar(
                models.update().where(mine).values(epoch=models.c.epoch + 1).returning(models.c.epoch)
            )
            if epoch is None:
                connection.execute(models.insert().values(name=name, epoch=(epoch := 1)))
            state, status = connection.execute(sa.select(models.c.state, models.c.status).where(mine)).one()
            self.saved = Saved(state or {}, status or {}, read_analyses(connection, name))
        self._held = mine & (models.c.epoch == epoch)

    def buckets(self, axis: str) -> Iterator[tuple[int, bytes]]:
        """In order of time."""
        mine = sa.select(buckets.c.minute, buckets.c.entries).where(
            buckets.c.model == self._name, buckets.c.axis == axis
        )
        after = -(2**31)
        while True:
            with self.store.transaction(write=False) as connection:
                page = connection.execute(
                    mine.where(buckets.c.minute > after).order_by(buckets.c.minute).limit(_PAGE)
                ).all()
            yield from ((minute, entries) for minute, entries in page)
            if len(page) < _PAGE:
                return
            after = page[-1].minute

    @contextmanager
    def writing(self, **values: Any) -> Iterator[sa.Connection]:
        """A transaction that sets these columns of the model, and holds its row against a claim until it ends."""
        with self.store.transaction() as connection:
            if not connection.execute(models.update().where(self._held).values(values)).rowcount:
                raise Superseded(f"another process has taken {self._name} over")
            yield connection

    def wipe(self, connection: sa.Connection) -> None:
        for table in (buckets, analyses):
            connection.execute(table.delete().where(table.c.model == self._name))

    def write_buckets(self, connection: sa.Connection, axis: str, changed: Mapping[int, bytes]) -> None:
        rows = [
            {"model": self._name, "axis": axis, "minute": minute, "entries": entries}
            for minute, entries in changed.items()
        ]
        self.store.upsert(connection, buckets, [row for row in rows if row["entries"]])
        if emptied := [row for row in rows if not row["entries"]]:
            connection.execute(
                buckets.delete().where(*(key == sa.bindparam(key.name) for key in buckets.primary_key)), emptied
            )

    def write_analyses(self, connection: sa.Connection, windows: dict[str, Any]) -> None:
        self.store.upsert(connection, analyses, [{"model": self._name, "windows": windows}])


def read_analyses(connection: sa.Connection, name: str) -> dict[str, Any]:
    return connection.scalar(sa.select(analyses.c.windows).where(analyses.c.model == name)) or {}


def stored_models(store: Store) -> set[str]:
    with store.transaction(write=False) as connection:
        return set(connection.scalars(sa.select(models.c.name).where(models.c.state.is_not(None))))
