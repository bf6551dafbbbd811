"""Decides who is told what after a cycle. No I/O."""

import hashlib
from collections.abc import Iterator
from datetime import datetime
from typing import Any, NamedTuple
from urllib.parse import quote

from monitor.alerting.lifecycle import Alert
from monitor.config.settings import Receiver, Settings
from monitor.times import format_time, parse_time

Message = dict[str, Any]
"""The body of a webhook. docs/alerts.md describes it."""


def link_to(settings: Settings, model: str) -> str:
    return f"{settings.base_url}/?model={quote(model, safe='')}"


def firing_for(receiver: Receiver, alerts: list[Alert]) -> list[Alert]:
    return [
        alert for alert in alerts if alert["state"] == "firing" and receiver.wants(alert["model"], alert["severity"])
    ]


class Subject(NamedTuple):
    model: str
    incident: str
    """The key of the model's incident at services such as PagerDuty."""


def compose(
    settings: Settings,
    subject: Subject,
    active: list[Alert],
    changes: list[Alert],
    told_at: dict[str, float],
    now: datetime,
) -> Iterator[tuple[Receiver, Message]]:
    """At most one message for each receiver. `told_at` is when each last had one about this model."""
    for receiver in settings.notify:
        firing = firing_for(receiver, active)
        news = [alert for alert in changes if _concerns(receiver, alert, told_at.get(receiver.key))]
        if news:
            yield receiver, _message(settings, subject, "change", news, firing, now)
        elif firing and receiver.key not in told_at:  # A receiver that was added while the alerts were firing.
            yield receiver, _message(settings, subject, "change", firing, firing, now)
        elif firing and _reminder_is_due(receiver, abs(now.timestamp() - told_at[receiver.key])):
            yield receiver, _message(settings, subject, "reminder", firing, firing, now)


def _concerns(receiver: Receiver, alert: Alert, told_at: float | None) -> bool:
    """Whoever heard that an alert fired hears that it ended, also if its `models` now has the model's new name."""
    has_heard = told_at is not None and told_at >= parse_time(alert["fired_at"]).timestamp()
    is_owed_the_end = has_heard and alert["state"] != "firing" and alert["severity"] in receiver.severity
    return is_owed_the_end or receiver.wants(alert["model"], alert["severity"])


def _reminder_is_due(receiver: Receiver, silent_seconds: float) -> bool:
    return not receiver.alertmanager and 0 < receiver.remind.total_seconds() <= silent_seconds


def _message(
    settings: Settings, subject: Subject, kind: str, alerts: list[Alert], firing: list[Alert], now: datetime
) -> Message:
    identity = repr((kind, format_time(now), [(alert["id"], alert["state"]) for alert in alerts]))
    severities = {alert["severity"] for alert in firing}
    return {
        "version": 1,
        "id": hashlib.sha256(identity.encode()).hexdigest()[:20],
        "kind": kind,
        "model": subject.model,
        "incident": subject.incident,
        "at": format_time(now),
        "link": link_to(settings, subject.model),
        "firing": len(firing),
        "severity": min(severities, default=None),
        "alerts": sorted(alerts, key=_worst_first),
    }


def _worst_first(alert: Alert) -> tuple[bool, bool, bool, float]:
    limit = alert.get("floor", alert.get("ceiling"))
    gap = abs(alert["value"] - limit) if limit is not None else 0
    return alert["state"] != "firing", alert["severity"] != "critical", "value" in alert["labels"], -gap


def test_messages(settings: Settings, receiver: Receiver, now: datetime) -> Iterator[Message]:
    """An alert that fires. A service that would keep its incident open is also told that it has resolved."""
    stamp = format_time(now)
    alert: Alert = {
        "id": f"test-{stamp}",
        "name": "ClassifierMonitorTest",
        "severity": max(receiver.severity),
        "model": "notify-test",
        "metric": None,
        "window": None,
        "labels": {},
        "state": "firing",
        "since": stamp,
        "fired_at": stamp,
        "summary": "A test from `monitor notify-test`. Nothing is wrong.",
    }
    subject = Subject("notify-test", "classifier-monitor-test")
    link = {"link": f"{settings.base_url}/"}
    yield _message(settings, subject, "test", [alert], [alert], now) | link
    if receiver.keeps_incidents:
        yield _message(settings, subject, "test", [alert | {"state": "resolved"}], [], now) | link
