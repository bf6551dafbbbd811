"""Which alerts get a diagnosis, when, and how it is put together."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta

from msgspec import Struct
from msgspec.structs import replace

from monitor.alerting.snapshot import Snapshot
from monitor.alerting.verdicts import breaches
from monitor.alerting.watches import Watch, watches
from monitor.config.floors import Floor
from monitor.counting.model_counts import ModelCounts
from monitor.diagnosing.changes import Checked, what_changed, what_changed_in_scores
from monitor.diagnosing.onset import depth_to_search, find_fall
from monitor.diagnosing.remedy import can_be_tuned, find_remedy, find_rules_to_drop
from monitor.diagnosing.stretch import Stretch
from monitor.errors import SourceError
from monitor.results.alerts import Alert, AlertLabels, worst_first
from monitor.results.diagnoses import Cause, Change, Diagnosis, Factor, Onset, Remedy
from monitor.scoring.lookback import Ages, last
from monitor.text import format_exact, format_value
from monitor.times import DAY_MINUTES, MINUTE, readable_time, start_of

log = logging.getLogger(__name__)

MOST_DIAGNOSED = 10
_MOST_IN_A_CYCLE = 3
_SHORTEST_USE = timedelta(minutes=10)
_MINUTES_BEFORE = 7 * DAY_MINUTES


class ThresholdEdit(Struct, frozen=True):
    """The config's one threshold was changed, and all rows were recounted at the new one."""

    at: datetime
    before: float
    after: float


def due_for_diagnosis(alerts: Sequence[Alert], now: datetime, *, curves_at: Mapping[str, datetime]) -> list[Alert]:
    """One alert for each of the worst few floors.

    A diagnosis lasts longer as its incident grows older, but not past its window's curves, which follow the counts.
    """
    by_labels: dict[AlertLabels, list[Alert]] = {}
    for alert in worst_first(alerts):
        if alert.fires_on_a_floor and alert.measurement:
            by_labels.setdefault(alert.labels, []).append(alert)

    def is_current(alert: Alert) -> bool:
        if not (diagnosis := alert.diagnosis):
            return False
        has_moved = curves_at.get(str(alert.labels.window), now).replace(microsecond=0) > diagnosis.at
        use = _SHORTEST_USE if has_moved else max((diagnosis.at - alert.fired_at) / 2, _SHORTEST_USE)
        return diagnosis.at <= now < diagnosis.at + use

    due = [own[0] for own in list(by_labels.values())[:MOST_DIAGNOSED] if not all(map(is_current, own))]
    return sorted(due, key=lambda alert: alert.diagnosis is not None)[:_MOST_IN_A_CYCLE]


def diagnose(
    counts: ModelCounts, snapshot: Snapshot, alert: Alert, now: datetime, *, edit: ThresholdEdit | None
) -> Diagnosis:
    assert alert.measurement, "only an alert on a floor is diagnosed"
    watch, index = _watch_and_slice(snapshot, alert.labels)
    floor, lookback, end = watch.floor, snapshot.lookback, counts.model.end_at(now)
    window = Stretch(
        counts=counts,
        lookback=lookback,
        now=now,
        subject=alert.labels.about,
        slice_index=index,
        of_class=watch.of_class,
        ages=last(watch.window_minutes),
    )
    fall = find_fall(window, floor, value=alert.measurement.value)
    since, latest = (window.over(last(fall.age)), window.over(last(fall.steady_for))) if fall else (window, window)
    if fall and fall.steady_for == fall.age:
        latest = since  # So that its scores are read once.
    before, onset, checked = None, None, list(_edited_threshold(alert, edit, window=watch.window_minutes * MINUTE))
    if fall:
        # The rows whose side of the fall is in doubt are left out, unless they are most of those before it.
        newest = min(fall.oldest, (fall.age + lookback.depth) // 2)
        before = since.over(Ages(newest, min(newest + _MINUTES_BEFORE, lookback.depth)))
        onset = Onset(
            at=start_of(end - fall.age),
            earliest=start_of(end - fall.oldest),
            latest=start_of(end - fall.newest),
            compared_from=start_of(end - before.ages.oldest),
            before=before.value(floor.metric),
            since=since.value(floor.metric),
        )
        checked += what_changed(before, since, onset, snapshot.segments)
    remedy = None
    try:
        if since.has_scores and before:
            checked += what_changed_in_scores(before, since)
        remedy = _remedy(floor, before, latest, has_changed_again=latest is not since)
    except SourceError as error:
        log.warning("%s: the scores behind an alert could not be read: %s", alert.model, error)
        remedy = Remedy(Cause.UNKNOWN, f"The scores could not be read: {error}")
    changes = tuple(Change(factor, text) for factor, text in checked if text)
    changed = {change.factor for change in changes}
    return Diagnosis(
        at=now.replace(microsecond=0),
        onset=onset,
        looked_back_to=start_of(end - depth_to_search(lookback, watch.window_minutes)),
        changes=changes,
        unchanged=tuple(dict.fromkeys(factor for factor, _ in checked if factor not in changed)),
        remedy=remedy,
    )


def _remedy(floor: Floor, before: Stretch | None, latest: Stretch, *, has_changed_again: bool) -> Remedy | None:
    value = latest.value(floor.metric)
    if has_changed_again and value is not None and not breaches(floor, value):
        since = readable_time(start_of(latest.model.end_at(latest.now) - latest.ages.oldest))
        text = f"It looks over: since about {since} it is {format_value(value)}. The window still holds the bad rows."
        return Remedy(Cause.OVER, text)
    if latest.has_scores and floor.definition.is_area:
        remedy = find_remedy(before, latest)
        return replace(remedy, text=f"No threshold moves {floor.metric}. For the other metrics: {remedy.text}")
    if latest.has_scores and can_be_tuned(floor):
        return find_remedy(before, latest)
    return find_rules_to_drop(latest) if latest.model.decides_by_rules and latest.subject.is_whole_model else None


def _watch_and_slice(snapshot: Snapshot, labels: AlertLabels) -> tuple[Watch, int]:
    return next(
        (watch, index)
        for watch in watches(snapshot.model)
        if watch.labels in (labels, replace(labels, value=None))
        for index, watched in watch.slices(snapshot.segments).items()
        if watched == labels
    )


def _edited_threshold(alert: Alert, edit: ThresholdEdit | None, *, window: timedelta) -> Iterator[Checked]:
    """The counts show no trace of it, since it reached back over all of them."""
    if edit and edit.at <= alert.timer.since <= edit.at + window:
        change = f"from {format_exact(edit.before)} to {format_exact(edit.after)} by {readable_time(edit.at)}"
        yield Factor.THRESHOLD, f"The config's threshold went {change}, and all rows were recounted at it."
