"""Messages that are written with the change that they tell of, and deleted only once a receiver has them."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, NamedTuple

import sqlalchemy as sa

from monitor.results.alerts import Message
from monitor.results.documents import message_json
from monitor.results.parsing import parse_message
from monitor.store.database import Store
from monitor.store.tables import outbox

if TYPE_CHECKING:  # `monitor status` reads the outbox, and would start slower.
    from monitor.config.settings import Receiver


KEPT_FOR = timedelta(days=7)
"""Messages that were rejected, or whose receiver has gone."""


class Addressed(NamedTuple):
    receiver: str
    recipient: str
    message: Message


class Queue(NamedTuple):
    """What waits for one recipient of a receiver about one model."""

    model: str
    recipient: str
    length: int
    first_id: int
    oldest_at: datetime

    @property
    def key(self) -> tuple[str, str]:
        return self.model, self.recipient


class Rejections(NamedTuple):
    model: str
    reason: str
    messages: int
    newest_at: datetime


def enqueue(connection: sa.Connection, messages: Iterable[Addressed], receivers: list[str], now: datetime) -> None:
    rows = [
        {"receiver": receiver, "recipient": recipient, "model": message.model, "message": message_json(message)}
        for receiver, recipient, message in messages
    ]
    if rows:
        connection.execute(outbox.insert().values(peers=receivers, created_at=now), rows)


def queues(store: Store, receiver: str) -> list[Queue]:
    first, keys = sa.func.min(outbox.c.id), (outbox.c.model, outbox.c.recipient)
    query = sa.select(*keys, sa.func.count(), first, sa.func.min(outbox.c.created_at))
    waiting = query.where(outbox.c.receiver == receiver, outbox.c.rejection.is_(None))
    with store.transaction(write=False) as connection:
        return [Queue(*row) for row in connection.execute(waiting.group_by(*keys).order_by(first))]


def rejections(connection: sa.Connection, receiver: str | None = None) -> list[Rejections]:
    keys = (outbox.c.model, outbox.c.rejection)
    query = sa.select(*keys, sa.func.count(), sa.func.max(outbox.c.created_at)).where(outbox.c.rejection.is_not(None))
    if receiver:
        query = query.where(outbox.c.receiver == receiver)
    return [Rejections(*row) for row in connection.execute(query.group_by(*keys).order_by(*keys))]


def mark_rejected(store: Store, id_: int, reason: str) -> None:
    with store.transaction() as connection:
        connection.execute(outbox.update().where(outbox.c.id == id_).values(rejection=reason))


def read_message(store: Store, id_: int) -> Message | None:
    with store.transaction(write=False) as connection:
        document = connection.scalar(sa.select(outbox.c.message).where(outbox.c.id == id_))
    return parse_message(document) if document else None


def mark_delivered(store: Store, id_: int) -> None:
    with store.transaction() as connection:
        connection.execute(outbox.delete().where(outbox.c.id == id_))


def forward_strays(store: Store, receivers: Sequence[Receiver], now: datetime) -> int:
    """Deals with messages whose receiver has left the config, and returns how many still have none.

    If the same change of the config brought a receiver of that kind, as when a URL is mended, that one gets those that
    its filters let through. The others go to no later one, and are deleted after a week, as rejected ones are.
    """
    by_key = {receiver.key: receiver for receiver in receivers}
    is_stray, is_rejected = outbox.c.receiver.not_in(by_key), outbox.c.rejection.is_not(None)
    strays = sa.select(outbox.c.id, outbox.c.receiver, outbox.c.peers, outbox.c.message).where(is_stray, ~is_rejected)
    with store.transaction() as connection:
        connection.execute(outbox.delete().where(is_stray | is_rejected, outbox.c.created_at < now - KEPT_FOR))
        left = 0
        for id_, key, peers, document in connection.execute(strays).all():
            heir = _heir(key, parse_message(document), before=peers, now=receivers)
            values = {"receiver": heir.key, "peers": list(by_key)} if heir else {"peers": []}
            connection.execute(outbox.update().where(outbox.c.id == id_).values(values))
            left += heir is None
        return left


def _heir(key: str, message: Message, *, before: list[str], now: Sequence[Receiver]) -> Receiver | None:
    """`before` are the keys of the receivers that the message's own was listed with."""
    kind, present = key.partition(":")[0], {receiver.key for receiver in now}
    gone = [peer for peer in before if peer.startswith(kind) and peer not in present]
    new = [receiver for receiver in now if receiver.kind == kind and receiver.key not in before]
    if key not in gone:
        return None
    willing = [one for one in new if all(one.wants(alert.model, alert.severity) for alert in message.alerts)]
    in_its_place = dict(zip(gone, new, strict=False)).get(key)
    for_this_model = [receiver for receiver in willing if receiver.models]
    if in_its_place in willing:
        return in_its_place
    return for_this_model[0] if len(for_this_model) == 1 else None
