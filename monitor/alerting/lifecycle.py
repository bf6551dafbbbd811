"""From verdicts to pending, firing and ended alerts."""

import hashlib
import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from msgspec.structs import replace

from monitor.results.alerts import Alert, AlertLabels, AlertName, Measurement, Severity, State, Timer
from monitor.results.status import PAST_THE_LIMIT, Verdict
from monitor.scoring.arrays import Array
from monitor.times import format_age, format_time


@dataclass(frozen=True, kw_only=True)
class Waits:
    """How long each verdict must last to change an alert's state."""

    breached: timedelta = timedelta(0)
    met: timedelta = timedelta(0)
    dip: timedelta = timedelta(0)
    narrowly_met: timedelta = timedelta(0)
    dips_can_fire: bool = True


class Description(NamedTuple):
    summary: str
    measurement: Measurement | None = None


class Finding(NamedTuple):
    """What a cycle says of one alert. An alert that gets no finding is retired."""

    name: AlertName
    labels: AlertLabels
    verdict: Array | Verdict
    """In a backtest, one for each cycle."""
    describe: Callable[[], Description]
    """Called only for a single cycle, and only if there is an alert and a verdict."""
    waits: Waits = Waits()
    severity: Severity = Severity.WARNING
    says_why_gone: bool = False
    """Whether `describe` gives the cause, as a clause, when the verdict is GONE."""


class Advance(NamedTuple):
    active: tuple[Alert, ...]
    """Pending or firing."""
    changes: tuple[Alert, ...]
    """Those that have just fired or ended."""


def step(timer: Timer | None, verdict: Verdict, now: datetime, waits: Waits) -> Timer | None:
    """The next state of one alert, or None if there is none. Without a verdict it neither fires nor resolves."""
    if timer and _has_lapsed(timer, now, waits):
        timer = None
    if verdict in PAST_THE_LIMIT:
        return _step_past_the_limit(timer, verdict, now, waits)
    if timer is None or verdict is Verdict.GONE:
        return None
    if verdict is Verdict.NONE:
        return replace(timer, met_since=None, unjudged_since=None if timer.fired_at else timer.unjudged_since or now)
    met_since = min(timer.met_since or now, now)
    hold = waits.narrowly_met if verdict is Verdict.NARROWLY_MET else waits.met
    return replace(timer, met_since=met_since) if timer.fired_at and now - met_since < hold else None


def ending(verdict: Verdict) -> State:
    """Of a firing alert that this verdict has ended."""
    return State.RETIRED if verdict is Verdict.GONE else State.RESOLVED


def _has_lapsed(timer: Timer, now: datetime, waits: Waits) -> bool:
    """A pending alert outlasts a short gap in its verdicts, but not one as long as its wait."""
    wait = waits.dip if timer.within_chance else waits.breached
    return timer.unjudged_since is not None and now - timer.unjudged_since >= wait


def _step_past_the_limit(timer: Timer | None, verdict: Verdict, now: datetime, waits: Waits) -> Timer:
    since = min(timer.since, now) if timer else now  # `min`, in case the clock went back.
    if timer and timer.fired_at:
        return Timer(since, timer.fired_at)
    is_dip, lasted = verdict is Verdict.DIP, now - since
    is_due = waits.dips_can_fire and lasted >= waits.dip if is_dip else lasted >= waits.breached
    return Timer(since, fired_at=now) if is_due else Timer(since, within_chance=is_dip)


def advance(model: str, alerts: Iterable[Alert], findings: Iterable[Finding], now: datetime) -> Advance:
    unjudged = {(alert.name, alert.severity, alert.labels): alert for alert in alerts}
    steps = []
    for finding in findings:
        before = unjudged.pop((finding.name, finding.severity, finding.labels), None)
        if before or finding.verdict in PAST_THE_LIMIT:
            steps.append((before, _next(before or _new(model, finding, now), finding, now)))
    steps += [(alert, _retired(alert, now)) for alert in unjudged.values()]

    active, changes = [], []
    for before, after in steps:
        if after and after.state in (State.PENDING, State.FIRING):
            active.append(after)
        if after and after.is_firing != bool(before and before.is_firing):
            changes.append(after)
    return Advance(tuple(active), tuple(changes))


def _new(model: str, finding: Finding, now: datetime) -> Alert:
    identity = json.dumps([model, finding.name, finding.severity, finding.labels.as_mapping(), format_time(now)])
    return Alert(
        id=hashlib.sha256(identity.encode()).hexdigest()[:20],
        name=finding.name,
        severity=finding.severity,
        model=model,
        labels=finding.labels,
        state=State.PENDING,
        timer=Timer(since=now),
        summary="",
    )


def _next(alert: Alert, finding: Finding, now: datetime) -> Alert | None:
    """None if it ends without having fired."""
    verdict = Verdict(int(finding.verdict))
    if verdict is Verdict.GONE:
        return _retired(alert, now, cause=finding.describe().summary if finding.says_why_gone else None)
    timer = step(alert.timer, verdict, now, finding.waits)
    if timer is None and not alert.is_firing:
        return None
    if verdict is not Verdict.NONE:
        summary, measurement = finding.describe()
        alert = replace(alert, summary=summary + _reason_for_state(timer, verdict, now), measurement=measurement)
    if timer is None:
        return _ended(alert, verdict, now)
    return replace(alert, timer=timer, state=State.FIRING if timer.fired_at else State.PENDING)


def _reason_for_state(timer: Timer | None, verdict: Verdict, now: datetime) -> str:
    """A sentence for the summary, where the value alone would suggest another state."""
    if timer is None:
        return ""
    if timer.within_chance:
        return " Chance can explain this dip so far."
    if verdict is Verdict.DIP and timer.fired_at == now:
        return f" The dip has lasted {format_age(now - timer.since)}."
    if verdict is Verdict.NARROWLY_MET:
        return " The margin is too small to call it a recovery yet."
    return ""


def _ended(alert: Alert, verdict: Verdict, now: datetime) -> Alert:
    return replace(alert, state=ending(verdict), resolved_at=max(now, alert.fired_at))


def _retired(alert: Alert, now: datetime, *, cause: str | None = None) -> Alert | None:
    if not alert.is_firing:
        return None
    if alert.labels.metric is None:
        cause = cause or "it was turned off, or its model was removed"
    elif alert.labels.value is None:
        cause = cause or "its floor or its model was removed or replaced"
    else:
        cause = cause or "its floor was removed or replaced, or its value has left the lookback"
    summary = f"No longer watched, and not known to have recovered: {cause}. Last seen: {alert.summary}"
    return _ended(replace(alert, summary=summary), Verdict.GONE, now)
