"""Past evaluations, and the pruning of all that is past."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any, NamedTuple

import sqlalchemy as sa
from msgspec import json, to_builtins

from monitor.results.documents import Json, estimate_json, record_json
from monitor.results.history import Record
from monitor.results.parsing import parse_record
from monitor.results.windows import Interval
from monitor.store.database import Store
from monitor.store.tables import history, incidents
from monitor.times import format_time

THIN_AFTER = timedelta(days=7)
_COUNT_COLUMNS = ("tp", "fp", "fn", "tn", "unlabeled", "invalid")
_OTHER_COLUMNS = ("evaluated_at", "window", "threshold")
_ONLY_FOR_THE_PAGE = ("limits", "estimate")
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


class Selection(NamedTuple):
    """The newest `limit` of some records."""

    window: str | None = None
    start: datetime | None = None
    end: datetime | None = None
    limit: int | None = None
    landmarks_before: datetime | None = None


def read_history(store: Store, model: str, selection: Selection) -> list[Record]:
    """Oldest first."""
    return [
        parse_record(json.decode(metrics) | _counts(counts), evaluated_at=at, window=window, threshold=threshold)
        for at, window, threshold, metrics, *counts in _rows(store, model, selection)
    ]


def read_history_as_json(store: Store, model: str, selection: Selection, *, floats: type = float) -> list[Json]:
    """What `record_json` would give for those records, several times sooner. `floats=str` is quicker still."""
    decoder, documents = json.Decoder(float_hook=None if floats is float else floats), []
    for at, window, threshold, metrics, *counts in _rows(store, model, selection):
        document = {"evaluated_at": format_time(at), "window": window, "threshold": threshold, **_counts(counts)}
        document |= decoder.decode(metrics)
        for key in _ONLY_FOR_THE_PAGE:
            document.pop(key, None)
        document.setdefault("restated", False)
        documents.append(document)
    return documents


def _rows(store: Store, model: str, selection: Selection) -> Sequence[Any]:
    metrics = sa.cast(history.c.metrics, sa.Text)
    query = sa.select(*history.c["evaluated_at", "window_name", "threshold"], metrics, *history.c[*_COUNT_COLUMNS])
    query = query.where(history.c.model == model)
    if selection.window:
        query = query.where(history.c.window_name == selection.window)
    if selection.start:
        query = query.where(history.c.evaluated_at >= selection.start)
    if selection.end:
        query = query.where(history.c.evaluated_at <= selection.end)
    if selection.landmarks_before:
        query = query.where(history.c.landmark | (history.c.evaluated_at >= selection.landmarks_before))
    newest_first = query.order_by(history.c.evaluated_at.desc(), history.c.window_name.desc())
    with store.transaction(write=False) as connection:
        return connection.execute(newest_first.limit(selection.limit)).all()[::-1]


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
