"""From verdicts to pending, firing and ended alerts."""

import hashlib
import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from monitor.alerting.verdicts import BREACHED, MET, Labels
from monitor.times import format_time, parse_time

BELOW_FLOOR = "ClassifierBelowFloor"
DEGRADED = "ClassifierDegraded"
UNMEASURED = "ClassifierUnmeasured"
SOURCE_DOWN = "ClassifierSourceDown"

Alert = dict[str, Any]
"""As the status document, the store and webhooks all have it."""


class Timer(NamedTuple):
    since: datetime
    fired_at: datetime | None = None
    met_since: datetime | None = None
    unjudged_since: datetime | None = None


def step(timer: Timer | None, verdict: int, now: datetime, wait: timedelta, hold: timedelta) -> Timer | None:
    """The next state of one alert, or None if there is none. Without a verdict it neither fires nor resolves."""
    if timer and timer.unjudged_since and now - timer.unjudged_since >= wait:
        timer = None  # A pending alert outlasts a short gap in its verdicts, but not one as long as its wait.
    if verdict == BREACHED:
        since = min(timer.since, now) if timer else now  # `min`, in case the clock went back.
        return Timer(since, (timer and timer.fired_at) or (now if now - since >= wait else None))
    if timer is None:
        return None
    if verdict != MET:
        return Timer(timer.since, timer.fired_at, None, None if timer.fired_at else timer.unjudged_since or now)
    met_since = min(timer.met_since or now, now)
    return timer._replace(met_since=met_since) if timer.fired_at and now - met_since < hold else None


@dataclass(frozen=True)
class Finding:
    name: str
    labels: Labels
    verdict: int
    describe: Callable[[], dict[str, Any]]
    """The facts and the summary. Only called for a verdict that concerns an alert."""
    wait: timedelta = timedelta(0)
    hold: timedelta = timedelta(0)


def advance(
    model: str, alerts: list[Alert], findings: Iterable[Finding], now: datetime
) -> tuple[list[Alert], list[Alert]]:
    """The alerts that are now pending or firing, and those that have just fired or ended."""
    before = {_key(alert["name"], alert["labels"]): alert for alert in alerts}
    active, changes = [], []
    for finding in findings:
        alert = before.pop(_key(finding.name, finding.labels), None)
        if not alert and finding.verdict != BREACHED:
            continue
        timer = step(_timer(alert) if alert else None, finding.verdict, now, finding.wait, finding.hold)
        was_firing = bool(alert and alert["state"] == "firing")
        alert = alert or _new(model, finding, now)
        if finding.verdict in (MET, BREACHED):
            alert = alert | finding.describe()
        if timer:
            times = {key: moment and format_time(moment) for key, moment in timer._asdict().items()}
            active.append(alert | times | {"state": "firing" if timer.fired_at else "pending"})
            changes += [active[-1]] if timer.fired_at and not was_firing else []
        elif was_firing:
            changes.append(_ended(alert, "resolved", now))
    for alert in before.values():
        if alert["state"] == "firing":
            changes.append(_ended(alert, "retired", now) | {"summary": _retirement(alert)})
    return active, changes


def _key(name: str, labels: Labels) -> tuple[object, ...]:
    return name, *sorted(labels.items())


def _timer(alert: Alert) -> Timer:
    return Timer(*(alert[key] and parse_time(alert[key]) for key in Timer._fields))


def _new(model: str, finding: Finding, now: datetime) -> Alert:
    identity = json.dumps([model, _key(finding.name, finding.labels), format_time(now)])
    return {
        "id": hashlib.sha256(identity.encode()).hexdigest()[:20],
        "name": finding.name,
        "severity": "critical" if finding.name == DEGRADED else "warning",
        "model": model,
        "metric": finding.labels.get("metric"),
        "window": finding.labels.get("window"),
        "labels": finding.labels,
    }


def _ended(alert: Alert, state: str, now: datetime) -> Alert:
    return alert | {"state": state, "resolved_at": format_time(max(now, parse_time(alert["fired_at"])))}


def _retirement(alert: Alert) -> str:
    cause = (
        "its floor was removed or replaced, or its value has left the lookback"
        if "value" in alert["labels"]
        else "its floor or its model was removed or replaced"
    )
    return f"No longer watched, and not known to have recovered: {cause}. Last seen: {alert['summary']}"
