"""Past evaluations and incidents."""

from collections.abc import Iterable
from datetime import datetime, timedelta

import sqlalchemy as sa
from msgspec.structs import replace

from monitor.results.alerts import Alert
from monitor.results.documents import Json, alert_json, record_json
from monitor.results.parsing import parse_alert, parse_record
from monitor.results.windows import Record
from monitor.store.database import Store
from monitor.store.tables import history, incidents

THIN_AFTER = timedelta(days=7)
_COUNT_COLUMNS = ("tp", "fp", "fn", "tn", "unlabeled", "invalid")
_OTHER_COLUMNS = ("evaluated_at", "window", "threshold")
_BOUND_DECIMALS = 5


def record_history(
    store: Store, connection: sa.Connection, model: str, records: Iterable[Record], *, landmark: bool
) -> None:
    """Only landmarks outlast thinning."""
    store.upsert(connection, history, [_row(record) | {"model": model, "landmark": landmark} for record in records])


def _row(record: Record) -> Json:
    document = record_json(record)
    rest = {key: value for key, value in document.items() if key not in (*_COUNT_COLUMNS, *_OTHER_COLUMNS)}
    intervals = {
        metric: [round(low, _BOUND_DECIMALS), round(high, _BOUND_DECIMALS)]
        for metric, (low, high) in record.result.intervals.items()
    }
    return {
        "evaluated_at": record.evaluated_at,
        "window_name": record.window,
        "threshold": record.threshold,
        **{name: document[name] for name in _COUNT_COLUMNS},
        "metrics": rest | {"intervals": intervals},
    }


def record_incidents(store: Store, connection: sa.Connection, changes: Iterable[Alert]) -> None:
    for alert in changes:
        if alert.is_firing:
            row = {"id": alert.id, "model": alert.model, "fired_at": alert.fired_at, "resolved_at": None}
            store.upsert(connection, incidents, [row | {"alert": alert_json(alert)}])
        else:
            connection.execute(
                incidents.update().where(incidents.c.id == alert.id).values(resolved_at=alert.resolved_at)
            )


def read_history(
    store: Store,
    model: str,
    *,
    window: str | None = None,
    start: datetime | None = None,
    end: datetime | None = None,
    limit: int | None = None,
    landmarks_before: datetime | None = None,
) -> list[Record]:
    """The newest `limit`, oldest first."""
    columns = history.c["evaluated_at", "window_name", "threshold", "metrics", *_COUNT_COLUMNS]
    query = sa.select(*columns).where(history.c.model == model)
    if window:
        query = query.where(history.c.window_name == window)
    if start:
        query = query.where(history.c.evaluated_at >= start)
    if end:
        query = query.where(history.c.evaluated_at <= end)
    if landmarks_before:
        query = query.where(history.c.landmark | (history.c.evaluated_at >= landmarks_before))
    newest_first = query.order_by(history.c.evaluated_at.desc(), history.c.window_name.desc())
    with store.transaction(write=False) as connection:
        rows = connection.execute(newest_first.limit(limit)).all()
    return [
        parse_record(metrics | _counts(counts), evaluated_at=evaluated_at, window=name, threshold=threshold)
        for evaluated_at, name, threshold, metrics, *counts in reversed(rows)
    ]


def _counts(values: Iterable[float]) -> Json:
    """The columns can hold sums of weights, and give whole numbers back as floats."""
    return {name: int(value) if value % 1 == 0 else value for name, value in zip(_COUNT_COLUMNS, values, strict=True)}


def read_incidents(store: Store, model: str, *, limit: int = 200) -> list[Alert]:
    """The newest first, each as it was when it fired, but for `resolved_at`."""
    query = sa.select(incidents.c.alert, incidents.c.resolved_at).where(incidents.c.model == model)
    with store.transaction(write=False) as connection:
        rows = connection.execute(query.order_by(incidents.c.fired_at.desc()).limit(limit)).all()
    return [replace(parse_alert(alert), resolved_at=resolved_at) for alert, resolved_at in rows]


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
