"""Past evaluations and incidents."""

from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sa

from monitor.store.database import Store
from monitor.store.tables import history, incidents
from monitor.times import format_time, parse_time

THIN_AFTER = timedelta(days=7)
_COUNTS = ("tp", "fp", "fn", "tn", "unlabeled", "invalid")


def history_row(
    model: str, at: datetime, window: str, threshold: float | None, landmark: bool, entry: Mapping[str, Any]
) -> dict[str, Any]:
    """From a window's entry in the status document. Breakdowns are left out."""
    plain = {key: value for key, value in entry.items() if key not in _COUNTS and not isinstance(value, dict | list)}
    bounds = {metric: [round(bound, 5) for bound in pair] for metric, pair in entry["intervals"].items()}
    return {
        "model": model,
        "evaluated_at": at.replace(microsecond=0),
        "window_name": window,
        "landmark": landmark,
        "threshold": threshold,
        **{name: entry[name] for name in _COUNTS},
        "metrics": plain | {"intervals": bounds},
    }


def record_history(store: Store, connection: sa.Connection, rows: list[dict[str, Any]]) -> None:
    store.upsert(connection, history, rows)


def record_incidents(store: Store, connection: sa.Connection, changes: Iterable[dict[str, Any]]) -> None:
    for alert in changes:
        if alert["state"] == "firing":
            row = {"id": alert["id"], "model": alert["model"], "fired_at": parse_time(alert["fired_at"])}
            store.upsert(connection, incidents, [row | {"resolved_at": None, "alert": alert}])
        else:
            ending = {"resolved_at": parse_time(alert["resolved_at"])}
            connection.execute(incidents.update().where(incidents.c.id == alert["id"]).values(ending))


def read_history(
    store: Store,
    model: str,
    window: str | None = None,
    start: datetime | None = None,
    end: datetime | None = None,
    limit: int | None = None,
    landmarks_before: datetime | None = None,
) -> list[dict[str, Any]]:
    """The newest `limit` evaluations, oldest first, each in the form of a window's entry in the status document."""
    query = sa.select(history).where(history.c.model == model)
    if window:
        query = query.where(history.c.window_name == window)
    if start:
        query = query.where(history.c.evaluated_at >= start)
    if end:
        query = query.where(history.c.evaluated_at <= end)
    if landmarks_before:
        query = query.where(history.c.landmark | (history.c.evaluated_at >= landmarks_before))
    with store.transaction(write=False) as connection:
        rows = connection.execute(
            query.order_by(history.c.evaluated_at.desc(), history.c.window_name.desc()).limit(limit)
        ).all()
    return [
        {"evaluated_at": format_time(at), "window": name, "threshold": threshold}
        | {key: int(count) if count == int(count) else count for key, count in zip(_COUNTS, counts, strict=True)}
        | metrics
        for _, at, name, _, threshold, *counts, metrics in reversed(rows)
    ]


def read_incidents(store: Store, model: str, limit: int = 200) -> list[dict[str, Any]]:
    """The newest first, each as it was when it fired."""
    query = sa.select(incidents.c.alert, incidents.c.resolved_at).where(incidents.c.model == model)
    with store.transaction(write=False) as connection:
        rows = connection.execute(query.order_by(incidents.c.fired_at.desc()).limit(limit)).all()
    return [alert | {"resolved_at": resolved_at and format_time(resolved_at)} for alert, resolved_at in rows]


def open_incidents(store: Store) -> set[str]:
    with store.transaction(write=False) as connection:
        return set(connection.scalars(sa.select(incidents.c.id).where(incidents.c.resolved_at.is_(None))))


def prune(store: Store, now: datetime, retention: timedelta) -> None:
    """Thins history to landmarks after a week, and deletes whatever is older than the retention."""
    age = history.c.evaluated_at
    with store.transaction() as connection:
        connection.execute(
            history.delete().where(history.c.landmark == sa.false(), age < now - min(THIN_AFTER, retention))
        )
        connection.execute(history.delete().where(history.c.landmark == sa.true(), age < now - retention))
        connection.execute(incidents.delete().where(incidents.c.resolved_at < now - retention))
