"""The status document, from the store."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from monitor.store.database import Store
from monitor.store.outbox import rejections
from monitor.store.tables import models
from monitor.times import format_time, parse_time, readable_time

FRESH_FOR_INTERVALS = 3


def read_status(store: Store, names: Sequence[str], now: datetime) -> dict[str, Any]:
    with store.transaction(write=False) as connection:
        stored = dict(
            connection.execute(sa.select(models.c.name, models.c.status).where(models.c.name.in_(names))).all()
        )
    document = status_document({name: stored.get(name) for name in names}, now)
    note_rejections(store, document)
    return document


def note_rejections(store: Store, document: dict[str, Any]) -> None:
    with store.transaction(write=False) as connection:
        rejected = rejections(connection)
    for model, reason, messages, newest_at in rejected:
        if status := document["models"].get(model):
            when = format_time(newest_at.replace(microsecond=0))
            status["rejected_messages"] += messages
            status["notices"] = [
                *status["notices"],
                f"{reason}. Messages that it never got: {messages}, the last from {readable_time(when)}. "
                "Try `monitor notify-test`.",
            ]


def status_document(statuses: dict[str, dict[str, Any] | None], now: datetime) -> dict[str, Any]:
    document = {}
    for name, status in statuses.items():
        status = {"evaluated_at": None, "error": None, "windows": {}, "alerts": [], "notices": [], **(status or {})}
        age = abs(now - parse_time(status["evaluated_at"])).total_seconds() if status["evaluated_at"] else None
        stale = age is None or age > FRESH_FOR_INTERVALS * status["interval_seconds"]
        document[name] = status | {"stale": stale, "rejected_messages": 0}
    return {"models": document}
