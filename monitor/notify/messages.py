"""Decides who is told what after a cycle. No I/O."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from monitor.config.settings import Receiver, Settings
from monitor.results.alerts import (
    Alert,
    AlertLabels,
    AlertName,
    Message,
    MessageKind,
    Severity,
    State,
    Timer,
    worst,
    worst_first,
)
from monitor.times import format_time


class Heard(Struct, frozen=True):
    """What one receiver has been told."""

    at: datetime
    """Its last message."""
    severities: tuple[Severity, ...] = ()
    """Of the alerts that it knows to fire, or did while its filter let them through."""


class Told(Struct, frozen=True, kw_only=True):
    """What the receivers know of one model."""

    incident: str
    """The key of its incident at services such as PagerDuty."""
    open_incident: str | None = None
    """The key of one that store format 0001 opened, until it is closed."""
    heard: dict[str, Heard] = {}
    """By the receiver's key."""


class News(NamedTuple):
    kind: MessageKind
    alerts: Sequence[Alert]


def firing_for(receiver: Receiver, alerts: Iterable[Alert]) -> list[Alert]:
    return [alert for alert in alerts if alert.is_firing and receiver.wants(alert.model, alert.severity)]


def news_for(
    receiver: Receiver, heard: Heard | None, *, firing: Sequence[Alert], changes: Sequence[Alert], now: datetime
) -> News | None:
    """`firing` are the alerts that fire for this receiver."""
    changed = [alert for alert in changes if _concerns(receiver, alert, heard)]
    if heard is None:  # It may have been added while some were firing.
        changed = [*firing, *(alert for alert in changed if not alert.is_firing)]
    if changed:
        return News(MessageKind.CHANGE, changed)
    is_due = heard and not receiver.alertmanager and timedelta(0) < receiver.remind <= abs(now - heard.at)
    return News(MessageKind.REMINDER, firing) if firing and is_due else None


def _concerns(receiver: Receiver, alert: Alert, heard: Heard | None) -> bool:
    """Whoever heard that an alert fired hears that it ended, also if its filters have changed since."""
    has_heard = heard and heard.at >= alert.fired_at and alert.severity in (*heard.severities, *receiver.severity)
    return bool(has_heard and not alert.is_firing) or receiver.wants(alert.model, alert.severity)


def message_of(news: News, *, model: str, incident: str, link: str, firing: Sequence[Alert], now: datetime) -> Message:
    identity = repr((news.kind.value, format_time(now), [(alert.id, alert.state.value) for alert in news.alerts]))
    return Message(
        id=hashlib.sha256(identity.encode()).hexdigest()[:20],
        kind=news.kind,
        model=model,
        incident=incident,
        at=now,
        link=link,
        firing=len(firing),
        severity=worst(alert.severity for alert in firing),
        alerts=tuple(worst_first(news.alerts)),
    )


def test_messages(settings: Settings, receiver: Receiver, now: datetime) -> Iterator[Message]:
    """An alert that fires. A service that would keep its incident open is also told that it has resolved."""
    alert = Alert(
        id=f"test-{format_time(now)}",
        name=AlertName.TEST,
        severity=Severity.WARNING if Severity.WARNING in receiver.severity else Severity.CRITICAL,
        model="notify-test",
        labels=AlertLabels(),
        state=State.FIRING,
        timer=Timer(since=now, fired_at=now),
        summary="A test from `monitor notify-test`. Nothing is wrong.",
    )
    for state in (State.FIRING, State.RESOLVED) if receiver.keeps_incidents else (State.FIRING,):
        news = News(MessageKind.TEST, [replace(alert, state=state)])
        firing = [one for one in news.alerts if one.is_firing]
        link, incident = f"{settings.base_url}/", "classifier-monitor-test"
        yield message_of(news, model=alert.model, incident=incident, link=link, firing=firing, now=now)
