"""Alerts that have fired. Each is kept as it was when it fired, with how it ended and its last diagnosis."""

from collections.abc import Iterable, Iterator

import sqlalchemy as sa
from msgspec import to_builtins
from msgspec.structs import replace

from monitor.results.alerts import Alert
from monitor.results.documents import Json, alert_json
from monitor.results.parsing import parse_alert
from monitor.store.database import Store
from monitor.store.tables import incidents

_ROWS_AT_ONCE = 1000


def record_incidents(store: Store, connection: sa.Connection, changes: Iterable[Alert]) -> None:
    for alert in changes:
        if alert.is_firing:
            row = {"id": alert.id, "model": alert.model, "fired_at": alert.fired_at, "resolved_at": None}
            store.upsert(connection, incidents, [row | {"alert": alert_json(alert)}])
        else:
            _amend(connection, alert, {"state": alert.state.value})


def record_diagnoses(connection: sa.Connection, alerts: Iterable[Alert]) -> None:
    for alert in alerts:
        _amend(connection, alert, {"diagnosis": to_builtins(alert.diagnosis)})


def _amend(connection: sa.Connection, alert: Alert, fields: Json) -> None:
    is_it = incidents.c.id == alert.id
    if as_fired := connection.scalar(sa.select(incidents.c.alert).where(is_it)):
        connection.execute(
            incidents.update().where(is_it).values(alert=as_fired | fields, resolved_at=alert.resolved_at)
        )


def read_incidents(store: Store, model: str) -> Iterator[Alert]:
    """The newest first. One that ended before its ending was recorded has a `resolved_at`, and the state FIRING."""
    query = sa.select(incidents.c.alert, incidents.c.resolved_at).where(incidents.c.model == model)
    with store.transaction(write=False) as connection:
        rows = connection.execute(
            query.order_by(incidents.c.fired_at.desc()).execution_options(yield_per=_ROWS_AT_ONCE)
        )
        yield from (replace(parse_alert(alert), resolved_at=resolved_at) for alert, resolved_at in rows)


def open_incidents(store: Store) -> set[str]:
    with store.transaction(write=False) as connection:
        return set(connection.scalars(sa.select(incidents.c.id).where(incidents.c.resolved_at.is_(None))))
