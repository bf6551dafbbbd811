"""From verdicts to pending, firing and ended alerts."""

import hashlib
import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from monitor.alerting.verdicts import BREACHED, DIP, NARROWLY_MET, NONE, Labels
from monitor.config.floors import Floor
from monitor.times import MINUTE, format_age, format_time, parse_time

BELOW_FLOOR = "ClassifierBelowFloor"
DEGRADED = "ClassifierDegraded"
UNMEASURED = "ClassifierUnmeasured"
SOURCE_DOWN = "ClassifierSourceDown"

_TIMES = ("since", "fired_at", "met_since", "unjudged_since")

Alert = dict[str, Any]
"""As the status document, the store and webhooks all have it."""


class Timer(NamedTuple):
    since: datetime
    fired_at: datetime | None = None
    met_since: datetime | None = None
    unjudged_since: datetime | None = None
    within_chance: bool = False
    """Whether it is pending on a dip that chance explains."""


@dataclass(frozen=True, kw_only=True)
class Waits:
    """How long each verdict must last to change an alert's state."""

    breached: timedelta = timedelta(0)
    met: timedelta = timedelta(0)
    dip: timedelta = timedelta(0)
    narrowly_met: timedelta = timedelta(0)
    dips_can_fire: bool = True


def floor_waits(name: str, floor: Floor, window_minutes: int) -> Waits:
    if name == DEGRADED:
        return Waits(met=floor.keep_firing_for)
    window = window_minutes * MINUTE
    return Waits(
        breached=floor.for_,
        met=floor.keep_firing_for,
        dip=max(floor.for_, window),
        narrowly_met=max(floor.keep_firing_for, window),
        dips_can_fire=not floor.on_every_value,  # Among a hundred values, some are always in a long dip.
    )


def step(timer: Timer | None, verdict: int, now: datetime, waits: Waits) -> Timer | None:
    """The next state of one alert, or None if there is none. Without a verdict it neither fires nor resolves."""
    if timer and _has_lapsed(timer, now, waits):
        timer = None
    if verdict in (BREACHED, DIP):
        return _step_under(timer, verdict, now, waits)
    if timer is None:
        return None
    if verdict == NONE:
        return timer._replace(met_since=None, unjudged_since=None if timer.fired_at else timer.unjudged_since or now)
    met_since = min(timer.met_since or now, now)
    hold = waits.narrowly_met if verdict == NARROWLY_MET else waits.met
    return timer._replace(met_since=met_since) if timer.fired_at and now - met_since < hold else None


def _has_lapsed(timer: Timer, now: datetime, waits: Waits) -> bool:
    """A pending alert outlasts a short gap in its verdicts, but not one as long as its wait."""
    wait = waits.dip if timer.within_chance else waits.breached
    return timer.unjudged_since is not None and now - timer.unjudged_since >= wait


def _step_under(timer: Timer | None, verdict: int, now: datetime, waits: Waits) -> Timer:
    since = min(timer.since, now) if timer else now  # `min`, in case the clock went back.
    if timer and timer.fired_at:
        return Timer(since, timer.fired_at)
    lasted = now - since
    is_due = lasted >= waits.breached if verdict == BREACHED else waits.dips_can_fire and lasted >= waits.dip
    return Timer(since, fired_at=now) if is_due else Timer(since, within_chance=bool(verdict == DIP))


@dataclass(frozen=True)
class Finding:
    name: str
    labels: Labels
    verdict: int
    describe: Callable[[], dict[str, Any]]
    """The facts and the summary. Only called for a verdict that concerns an alert."""
    waits: Waits = Waits()


def advance(
    model: str, alerts: list[Alert], findings: Iterable[Finding], now: datetime
) -> tuple[list[Alert], list[Alert]]:
    """The alerts that are now pending or firing, and those that have just fired or ended."""
    before = {_key(alert["name"], alert["labels"]): alert for alert in alerts}
    active, changes = [], []
    for finding in findings:
        alert = before.pop(_key(finding.name, finding.labels), None)
        if not alert and finding.verdict not in (BREACHED, DIP):
            continue
        timer = step(_timer(alert) if alert else None, finding.verdict, now, finding.waits)
        was_firing = bool(alert and alert["state"] == "firing")
        alert = alert or _new(model, finding, now)
        if finding.verdict != NONE:
            alert = alert | finding.describe()
            alert["summary"] += _reason_for_state(timer, finding, now)
        if timer:
            active.append(alert | _timer_fields(timer) | {"state": "firing" if timer.fired_at else "pending"})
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
    times = {key: alert[key] and parse_time(alert[key]) for key in _TIMES}
    return Timer(**times, within_chance=alert.get("within_chance", False))  # Older versions didn't save it.


def _timer_fields(timer: Timer) -> dict[str, Any]:
    fields = timer._asdict()
    return fields | {key: fields[key] and format_time(fields[key]) for key in _TIMES}


def _reason_for_state(timer: Timer | None, finding: Finding, now: datetime) -> str:
    """A sentence for the summary, where the value alone would suggest another state."""
    if timer is None:
        return ""
    if timer.within_chance:
        return " Chance can explain this dip so far."
    if finding.verdict == DIP and timer.fired_at == now:
        return f" The dip has lasted {format_age(now - timer.since)}."
    if finding.verdict == NARROWLY_MET:
        return " The margin is too small to call it a recovery yet."
    return ""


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
