"""Past evaluations, and the pruning of all that is past."""

from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta

import sqlalchemy as sa
from msgspec import to_builtins

from monitor.results.documents import Json, estimate_json, record_json
from monitor.results.history import Record
from monitor.results.parsing import parse_record
from monitor.results.windows import Interval
from monitor.store.database import Store
from monitor.store.tables import history, incidents

THIN_AFTER = timedelta(days=7)
_COUNT_COLUMNS = ("tp", "fp", "fn", "tn", "unlabeled", "invalid")
_OTHER_COLUMNS = ("evaluated_at", "window", "threshold")
_BOUND_DECIMALS = 5
_IS_RESTATED = sa.func.coalesce(history.c.metrics["restated"].as_boolean(), sa.false())


def record_history(
    store: Store, connection: sa.Connection, model: str, records: Iterable[Record], *, landmark: bool
) -> None:
    """Only landmarks outlast thinning."""
    store.upsert(connection, history, [_row(record) | {"model": model, "landmark": landmark} for record in records])


def _row(record: Record) -> Json:
    document = record_json(record)
    rest = {key: value for key, value in document.items() if key not in (*_COUNT_COLUMNS, *_OTHER_COLUMNS)}
    rest |= {"intervals": _rounded(record.result.intervals), "limits": to_builtins(record.limits)}
    if estimate := record.estimate:
        rest["estimate"] = estimate_json(estimate) | {"intervals": _rounded(estimate.intervals)}
    return {
        "evaluated_at": record.evaluated_at,
        "window_name": record.window,
        "threshold": record.threshold,
        **{name: document[name] for name in _COUNT_COLUMNS},
        "metrics": rest,
    }


def _rounded(intervals: Mapping[str, Interval]) -> Json:
    return {
        metric: [round(low, _BOUND_DECIMALS), round(high, _BOUND_DECIMALS)] for metric, (low, high) in intervals.items()
    }


def landmark_times(store: Store, model: str, *, since: datetime, restated: bool) -> dict[str, list[datetime]]:
    """By window, oldest first. With or without those that are `restated`."""
    query = sa.select(history.c.window_name, history.c.evaluated_at).order_by(history.c.evaluated_at)
    query = query.where(history.c.model == model, history.c.landmark, history.c.evaluated_at >= since)
    times: dict[str, list[datetime]] = {}
    with store.transaction(write=False) as connection:
        for window, at in connection.execute(query if restated else query.where(~_IS_RESTATED)):
            times.setdefault(window, []).append(at)
    return times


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


def prune(store: Store, now: datetime, retention: timedelta) -> None:
    """Thins history to landmarks after a week, and deletes whatever is older than the retention."""
    age = history.c.evaluated_at
    with store.transaction() as connection:
        connection.execute(
            history.delete().where(history.c.landmark == sa.false(), age < now - min(THIN_AFTER, retention))
        )
        connection.execute(history.delete().where(history.c.landmark == sa.true(), age < now - retention))
        connection.execute(incidents.delete().where(incidents.c.resolved_at < now - retention))
