"""Alertmanager's API. It forgets alerts at a restart and resolves those that lapse, so firing ones are sent again."""

import json
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from monitor.config.settings import Receiver, Settings
from monitor.errors import DeliveryError, MessageRejected
from monitor.notify.http import post, request
from monitor.results.addresses import PageAddress
from monitor.results.alerts import Alert
from monitor.times import format_time

_ALERTS_AT_ONCE = 250  # Well within the megabyte that a proxy in front of it may allow.


def resend_period(settings: Settings) -> timedelta:
    return min(settings.interval, timedelta(minutes=1))


def send(receiver: Receiver, settings: Settings, ours: Sequence[Alert]) -> None:
    now = datetime.now(UTC)
    # Long enough to outlast a restart, a takeover, or the wait for the next `run --once`.
    lapses = now + max(4 * settings.interval, timedelta(minutes=10))
    alerts = [_translate(alert, PageAddress.of(alert).url(settings.base_url), now, lapses) for alert in ours]
    rejection = None
    for first in range(0, len(alerts), _ALERTS_AT_ONCE):
        try:
            post(receiver, _url(receiver), json.dumps(alerts[first : first + _ALERTS_AT_ONCE]).encode())
        except MessageRejected as error:  # It has still stored the valid ones.
            rejection = error
    if rejection:
        raise rejection


def firing_ids(receiver: Receiver) -> set[str]:
    """Of our alerts that it still has."""
    with request(receiver, "GET", _url(receiver)) as response:
        try:
            return {alert["annotations"].get("id") for alert in response.json()}
        except OSError, ValueError:
            raise DeliveryError("its list of alerts could not be read") from None


def _url(receiver: Receiver) -> str:
    return receiver.url.rstrip("/").removesuffix("/api/v2/alerts") + "/api/v2/alerts"


def _translate(alert: Alert, link: str, now: datetime, lapses: datetime) -> dict[str, Any]:
    """An alert is its labels there, so whatever can change goes in the annotations."""
    labels = {"alertname": alert.name, "severity": alert.severity, "model": alert.model, **alert.labels.as_mapping()}
    facts = {"summary": alert.summary, "state": alert.state, "id": alert.id}
    if measured := alert.measurement:
        facts |= {"value": str(measured.value), "ceiling" if measured.is_ceiling else "floor": str(measured.limit)}
    ends = min(alert.resolved_at, now) if alert.resolved_at else lapses
    return {
        "labels": labels,
        "annotations": facts,
        "startsAt": format_time(min(alert.fired_at, ends)),
        "endsAt": format_time(ends),
        "generatorURL": link,
    }
