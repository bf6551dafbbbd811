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


def enqueue(connection: sa.Connection, messages: Iterable[tuple[str, dict[str, Any]]], now: datetime) -> None:
    rows = [
        {"receiver": name, "model": message["model"], "created_at": now, "message": message}
        for name, message in messages
    ]
    if rows:
        connection.execute(outbox.insert(), rows)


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


def drop_strays(store: Store, receivers: list[str], now: datetime) -> dict[str, int]:
    """Deletes week-old messages for receivers other than these, and counts those that are left."""
    stray = outbox.c.receiver.not_in(receivers)
    with store.transaction() as connection:
        connection.execute(outbox.delete().where(stray, outbox.c.created_at < now - timedelta(days=7)))
        left = sa.select(outbox.c.receiver, sa.func.count()).where(stray).group_by(outbox.c.receiver)
        return dict(connection.execute(left).all())
