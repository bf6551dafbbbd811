"""The alerts that signals raise. Each is on while any of its measures is in an episode."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from monitor.alerting.lifecycle import Description, Finding
from monitor.alerting.signal_facts import Breakdown, summary
from monitor.config.model import Model
from monitor.results.alerts import AlertLabels, AlertName, Severity
from monitor.results.status import Verdict
from monitor.scoring.arrays import Array
from monitor.signals.episodes import SHORTEST_ALERT
from monitor.signals.memory import Episode
from monitor.signals.series import STEP_MINUTES
from monitor.signals.signal import Signal

_NEW_NORMAL = "it has lasted so long that it is the new normal, or the config has changed"


def signal_findings(
    model: Model, every: Sequence[Signal], seconds: Array, *, began: int, breakdown: Breakdown | None = None
) -> Iterator[Finding]:
    """`began` is the step at which the monitor first ran."""
    by_alert: dict[tuple[AlertName, str | None], list[Signal]] = {}
    for signal in every:
        by_alert.setdefault((signal.alert, signal.source), []).append(signal)
    steps = _steps(seconds)
    for (name, source), signals in by_alert.items():
        warning, critical = verdicts(signals, steps, began=began, may_page=bool(model.floors))
        for severity, verdict in ((Severity.WARNING, warning), (Severity.CRITICAL, critical)):
            describe = partial(_describe, signals, model, breakdown, verdict)
            yield Finding(name, AlertLabels(source=source), verdict, describe, severity=severity, says_why_gone=True)


def _steps(seconds: Array) -> Array:
    return np.asarray(seconds // (STEP_MINUTES * 60))


def labels_have_stalled(signals: Sequence[Signal], seconds: Array) -> Array:
    steps, is_open = _steps(seconds), np.zeros(seconds.shape, bool)
    for episode in (episode for signal in signals if signal.source for episode in signal.memory.episodes):
        is_open |= (episode.fired <= steps) & (steps < (episode.ended or np.inf))
    return is_open


def verdicts(signals: Sequence[Signal], steps: Array, *, began: int, may_page: bool) -> tuple[Array, Array]:
    """For the warning, and for the critical alert. While that is on, the warning has nothing to add."""
    is_ready, is_open, is_grave = (np.zeros(steps.shape, bool) for _ in range(3))
    last_end, was_retired = np.zeros(steps.shape), np.zeros(steps.shape, bool)
    for signal in signals:
        if signal.ready_at is not None and not signal.obstacle:
            is_ready |= steps >= signal.ready_at
        for episode in signal.memory.episodes:
            has_ended = steps >= (episode.ended or np.inf)
            is_open |= (steps >= episode.fired) & ~has_ended
            if may_page and episode.grave_at and _may_page(signal, episode, began=began):
                is_grave |= (steps >= episode.grave_at) & ~has_ended
            is_latest = has_ended & (last_end <= (episode.ended or 0))
            last_end, was_retired = (
                np.where(is_latest, episode.ended or 0, last_end),
                np.where(is_latest, episode.retired, was_retired),
            )
    is_met = (is_ready | (last_end > 0)) & ~was_retired
    otherwise = np.select(
        [is_met, was_retired | _starts_afresh(signals[0], steps)], [Verdict.MET, Verdict.GONE], Verdict.NONE
    )
    warning = np.select([is_grave, is_open], [Verdict.NONE, Verdict.BREACHED], otherwise)
    return warning, np.select([is_grave, is_open], [Verdict.BREACHED, Verdict.NONE], otherwise)


def _starts_afresh(widest: Signal, steps: Array) -> Array:
    """Without a past, an alert can only be from another config. It stays while there are no predictions."""
    has_rows = widest.measure.series.total(0, steps.astype(int) + 1) > 0
    return np.asarray((has_rows | (widest.alert is not AlertName.TRAFFIC_DROPPED)) & (not widest.obstacle))


def _may_page(signal: Signal, episode: Episode, *, began: int) -> bool:
    """A silence that began before the monitor did may be no more than rows that land late."""
    if signal.alert is AlertName.TRAFFIC_DROPPED:
        return episode.fired > began and episode.onset >= began - SHORTEST_ALERT
    return signal.alert is AlertName.OUTPUT_SHIFTED


def _describe(signals: Sequence[Signal], model: Model, breakdown: Breakdown | None, verdict: Array) -> Description:
    return Description(_NEW_NORMAL if verdict == Verdict.GONE else summary(signals, model, breakdown))
