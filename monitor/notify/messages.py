"""Decides who is told what after a cycle. No I/O."""

import hashlib
from collections.abc import Iterator
from datetime import datetime
from typing import Any
from urllib.parse import quote

from monitor.alerting.lifecycle import Alert
from monitor.config.settings import Receiver, Settings
from monitor.times import format_time

Message = dict[str, Any]
"""The body of a webhook. docs/alerts.md describes it."""


def link_to(settings: Settings, model: str) -> str:
    return f"{settings.base_url}/?model={quote(model, safe='')}"


def firing_for(receiver: Receiver, alerts: list[Alert]) -> list[Alert]:
    return [
        alert for alert in alerts if alert["state"] == "firing" and receiver.wants(alert["model"], alert["severity"])
    ]


def compose(
    settings: Settings, model: str, active: list[Alert], changes: list[Alert], told_at: dict[str, float], now: datetime
) -> Iterator[tuple[str, Message]]:
    """At most one message for each receiver. `told_at` is when each last had one about this model."""
    for receiver in settings.notify:
        firing = firing_for(receiver, active)
        news = [alert for alert in changes if receiver.wants(model, alert["severity"])]
        if news:
            yield receiver.key, _message(settings, model, "change", news, firing, now)
        elif firing and receiver.key not in told_at:  # A receiver that was added while the alerts were firing.
            yield receiver.key, _message(settings, model, "change", firing, firing, now)
        elif firing and _reminder_is_due(receiver, abs(now.timestamp() - told_at[receiver.key])):
            yield receiver.key, _message(settings, model, "reminder", firing, firing, now)


def _reminder_is_due(receiver: Receiver, silent_seconds: float) -> bool:
    return not receiver.alertmanager and 0 < receiver.remind.total_seconds() <= silent_seconds


def _message(
    settings: Settings, model: str, kind: str, alerts: list[Alert], firing: list[Alert], now: datetime
) -> Message:
    identity = repr((kind, format_time(now), [(alert["id"], alert["state"]) for alert in alerts]))
    severities = {alert["severity"] for alert in firing}
    return {
        "version": 1,
        "id": hashlib.sha256(identity.encode()).hexdigest()[:20],
        "kind": kind,
        "model": model,
        "at": format_time(now),
        "link": link_to(settings, model),
        "firing": len(firing),
        "severity": min(severities, default=None),
        "alerts": sorted(
            alerts, key=lambda alert: (alert["state"] != "firing", alert["severity"], "value" in alert["labels"])
        ),
    }


def test_messages(settings: Settings, receiver: Receiver, now: datetime) -> Iterator[Message]:
    """An alert that fires. PagerDuty would keep its incident open, so it is also told that the alert has resolved."""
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
    link = {"link": f"{settings.base_url}/"}
    yield _message(settings, "notify-test", "test", [alert], [alert], now) | link
    if receiver.url.startswith("pagerduty://"):
        yield _message(settings, "notify-test", "test", [alert | {"state": "resolved"}], [], now) | link
