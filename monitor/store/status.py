"""The status document, from the store."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from monitor.store.database import Store
from monitor.store.tables import models
from monitor.times import parse_time

FRESH_FOR_INTERVALS = 3


def read_status(store: Store, names: Sequence[str], now: datetime) -> dict[str, Any]:
    with store.transaction(write=False) as connection:
        stored = dict(
            connection.execute(sa.select(models.c.name, models.c.status).where(models.c.name.in_(names))).all()
        )
    return status_document({name: stored.get(name) for name in names}, now)


def status_document(statuses: dict[str, dict[str, Any] | None], now: datetime) -> dict[str, Any]:
    document = {}
    for name, status in statuses.items():
        status = {"evaluated_at": None, "error": None, "windows": {}, "alerts": [], "notices": [], **(status or {})}
        age = abs(now - parse_time(status["evaluated_at"])).total_seconds() if status["evaluated_at"] else None
        document[name] = status | {"stale": age is None or age > FRESH_FOR_INTERVALS * status["interval_seconds"]}
    return {"models": document}
