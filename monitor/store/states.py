"""What a model's owner keeps between cycles, and the fence that lets only one owner write it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import sqlalchemy as sa
from msgspec import convert, to_builtins

from monitor.errors import StoreError
from monitor.results.curves import Analysis
from monitor.results.documents import Json
from monitor.results.parsing import parse_status
from monitor.store.database import PackedRow, Store
from monitor.store.tables import analyses, buckets, models, present

_PAGE = 2000


class Superseded(StoreError):
    """Another process has claimed the model since this one did."""


class Claim:
    """The right to write one model, until someone else claims it. Its attributes are what the store held then."""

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
            self.analyses = read_analyses(connection, name)
        self.state: Json = state or {}
        self.status = parse_status(status or {})
        self._held = mine & (models.c.epoch == epoch)

    def buckets(self, axis: str) -> Iterator[tuple[int, bytes]]:
        return read_buckets(self.store, self._name, axis)

    @contextmanager
    def writing(self, state: Json | None) -> Iterator[sa.Connection]:
        """A transaction that saves the state, and holds the model's row against a claim until it ends."""
        with self.store.transaction() as connection:
            if not connection.execute(models.update().where(self._held).values(state=state or sa.null())).rowcount:
                raise Superseded(f"another process has taken {self._name} over")
            yield connection

    def write_status(self, connection: sa.Connection, status: Json | None) -> None:
        connection.execute(models.update().where(self._held).values(status=status or sa.null()))

    def wipe(self, connection: sa.Connection) -> None:
        for table in (buckets, analyses):
            connection.execute(table.delete().where(table.c.model == self._name))

    def wipe_present(self, connection: sa.Connection) -> None:
        connection.execute(present.delete().where(present.c.model == self._name))

    def write_buckets(self, connection: sa.Connection, axis: str, changed: Mapping[int, bytes]) -> None:
        self._replace(connection, buckets, [(self._name, axis, *bucket) for bucket in changed.items()])

    def write_present(self, connection: sa.Connection, changed: Mapping[tuple[str, int], bytes]) -> None:
        self._replace(connection, present, [(self._name, *key, content) for key, content in changed.items()])

    def _replace(self, connection: sa.Connection, table: sa.Table, rows: list[PackedRow]) -> None:
        """A row without content is deleted."""
        self.store.upsert_packed(connection, table, [row for row in rows if row[-1]])
        if emptied := [dict(zip(table.c.keys(), row, strict=True)) for row in rows if not row[-1]]:
            connection.execute(
                table.delete().where(*(key == sa.bindparam(key.name) for key in table.primary_key)), emptied
            )

    def write_analyses(self, connection: sa.Connection, windows: dict[str, Analysis]) -> None:
        self.store.upsert(connection, analyses, [{"model": self._name, "windows": to_builtins(windows, str_keys=True)}])


def read_state(store: Store, name: str) -> Json:
    with store.transaction(write=False) as connection:
        return connection.scalar(sa.select(models.c.state).where(models.c.name == name)) or {}


def read_buckets(store: Store, name: str, axis: str) -> Iterator[tuple[int, bytes]]:
    """In order of time."""
    mine = sa.select(buckets.c.minute, buckets.c.entries).where(buckets.c.model == name, buckets.c.axis == axis)
    after = -(2**31)
    while True:
        with store.transaction(write=False) as connection:
            page = connection.execute(
                mine.where(buckets.c.minute > after).order_by(buckets.c.minute).limit(_PAGE)
            ).all()
        yield from ((minute, entries) for minute, entries in page)
        if len(page) < _PAGE:
            return
        after = page[-1].minute


def read_present(store: Store, name: str, *, like: Sequence[str] = ("%",)) -> dict[tuple[str, int], bytes]:
    """What signals and estimates keep, by part and hour. `like` has patterns for the parts."""
    mine = sa.select(present.c.part, present.c.hour, present.c.content).where(present.c.model == name)
    with store.transaction(write=False) as connection:
        rows = connection.execute(mine.where(sa.or_(*map(present.c.part.like, like))))
        return {(part, hour): content for part, hour, content in rows}


def read_analyses(connection: sa.Connection, name: str) -> dict[str, Analysis]:
    """By window."""
    windows = connection.scalar(sa.select(analyses.c.windows).where(analyses.c.model == name))
    return convert(windows or {}, dict[str, Analysis], str_keys=True)


def stored_models(store: Store) -> set[str]:
    with store.transaction(write=False) as connection:
        return set(connection.scalars(sa.select(models.c.name).where(models.c.state.is_not(None))))
