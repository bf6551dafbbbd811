"""Messages that are written with the change that they tell of, and deleted only once a receiver has them."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Any, NamedTuple

import sqlalchemy as sa

from monitor.store.database import Store
from monitor.store.tables import outbox


class Queue(NamedTuple):
    """What waits for one receiver about one model."""

    model: str
    length: int
    first_id: int
    oldest_at: datetime


def enqueue(
    connection: sa.Connection, messages: Iterable[tuple[str, dict[str, Any]]], receivers: list[str], now: datetime
) -> None:
    rows = [{"receiver": key, "model": message["model"], "message": message} for key, message in messages]
    if rows:
        connection.execute(outbox.insert().values(peers=receivers, created_at=now), rows)


def queues(store: Store, receiver: str) -> list[Queue]:
    first = sa.func.min(outbox.c.id)
    query = sa.select(outbox.c.model, sa.func.count(), first, sa.func.min(outbox.c.created_at))
    with store.transaction(write=False) as connection:
        rows = connection.execute(query.where(outbox.c.receiver == receiver).group_by(outbox.c.model).order_by(first))
        return [Queue(*row) for row in rows]


def read_message(store: Store, id_: int) -> dict[str, Any] | None:
    with store.transaction(write=False) as connection:
        message: dict[str, Any] | None = connection.scalar(sa.select(outbox.c.message).where(outbox.c.id == id_))
        return message


def mark_delivered(store: Store, id_: int) -> None:
    with store.transaction() as connection:
        connection.execute(outbox.delete().where(outbox.c.id == id_))


def forward_strays(store: Store, receivers: list[str], now: datetime) -> int:
    """Deals with messages whose receiver has left the config, and returns how many still have none.

    If a new receiver of the same kind has come in its place, as when a URL is mended, that one gets them.
    The others are deleted after a week.
    """
    stray = outbox.c.receiver.not_in(receivers)
    with store.transaction() as connection:
        connection.execute(outbox.delete().where(stray, outbox.c.created_at < now - timedelta(days=7)))
        left = 0
        for id_, key, peers in connection.execute(
            sa.select(outbox.c.id, outbox.c.receiver, outbox.c.peers).where(stray)
        ).all():
            kind = key.partition(":")[0]
            gone = [peer for peer in peers if peer.startswith(kind) and peer not in receivers]
            new = [receiver for receiver in receivers if receiver.startswith(kind) and receiver not in peers]
            if heir := dict(zip(gone, new, strict=False)).get(key):
                connection.execute(outbox.update().where(outbox.c.id == id_).values(receiver=heir, peers=receivers))
            left += not heir
        return left
