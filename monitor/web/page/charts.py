"""The data of the page's charts, as JSON for static/charts.js. Times are seconds since 1970."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from itertools import groupby, pairwise
from typing import NamedTuple

from msgspec import to_builtins

from monitor.present.traffic import HourlyTraffic
from monitor.results.alerts import Alert, AlertName, Subject
from monitor.results.curves import Curve
from monitor.results.documents import Json
from monitor.results.history import Limit, Record
from monitor.results.outlook import Estimate
from monitor.results.status import are_neighbours
from monitor.results.windows import SliceResult
from monitor.scoring.arrays import numbers, ratio
from monitor.text import format_exact
from monitor.times import start_of
from monitor.web.page.incidents import Incident

_MOST_BARS = 200


class TimeAxis(NamedTuple):
    start: datetime
    end: datetime


class Estimated(NamedTuple):
    at: datetime
    estimate: Estimate | None


class History(NamedTuple):
    """Of one subject in one window."""

    subject: Subject
    window: str
    records: Sequence[Record]
    estimates: Sequence[Estimated]
    interval: timedelta
    """Between cycles."""


def history_chart(
    history: History, metric: str, axis: TimeAxis, *, alerts: Iterable[Alert], incidents: Iterable[Incident]
) -> Json | None:
    """Each value stands at the end of its window, so that a fall shows when it happened and not when it was seen."""
    records = _with_gaps(history.records, history.interval)
    if not any(record and record.result.values.get(metric) is not None for record in records):
        return None
    times = _times([_place_in_time(record) if record else None for record in records])
    lag = history.records[-1].evaluated_at - history.records[-1].end

    def is_about_it(alert: Alert) -> bool:
        labels = alert.labels
        is_the_metric = (labels.about, labels.metric, labels.window) == (history.subject, metric, history.window)
        return alert.name.is_breach_of_floor and is_the_metric

    onsets = (one.diagnosis.onset for one in incidents if one.diagnosis and is_about_it(one.lead))
    return {
        "kind": "history",
        "is_share": not metric.endswith("per_day"),
        "range": _seconds(axis),
        "times": times,
        **_values([record.result if record else None for record in records], metric),
        "provisional": [bool(record and record.result.provisional) for record in records],
        "restated": list(_restated_spans(times, records)),
        "limits": list(_limit_lines(records, metric, prefix="" if history.subject.is_whole_model else "today's ")),
        "estimate": _estimate_line(history, metric),
        "alerts": _alert_spans(filter(is_about_it, alerts), axis, earlier_by=lag),
        "marks": [
            *_threshold_marks(history.records),
            *([onset.at.timestamp(), "began"] for onset in onsets if onset),
        ],
    }


def _place_in_time(record: Record) -> datetime:
    """Windows end on the minute, so the cycle's seconds keep apart several that share one."""
    return record.end + timedelta(seconds=record.evaluated_at.second)


def _with_gaps(records: Sequence[Record], interval: timedelta) -> list[Record | None]:
    """In the order of their windows, with None where the line must break."""
    in_order = sorted(records, key=lambda record: (record.end, record.evaluated_at))
    points: list[Record | None] = list(in_order[:1])
    for earlier, later in pairwise(in_order):
        points += [later] if are_neighbours(earlier.end, later.end, interval=interval) else [None, later]
    return points


def _times(moments: Sequence[datetime | None]) -> list[float]:
    """Rising. A gap stands just after the point before it."""
    times: list[float] = []
    for moment in moments:
        just_after = times[-1] + 0.001 if times else 0
        times.append(max(moment.timestamp(), just_after) if moment else just_after)
    return times


def _values(results: Sequence[SliceResult | Estimate | None], metric: str) -> Json:
    intervals = [result and result.intervals.get(metric) for result in results]
    return {
        "value": [_short(result.values.get(metric)) if result else None for result in results],
        "low": [_short(interval.low) if interval else None for interval in intervals],
        "high": [_short(interval.high) if interval else None for interval in intervals],
    }


def _short(value: float | None) -> float | None:
    return None if value is None else float(f"{value:.7g}")


def _restated_spans(times: list[float], records: Sequence[Record | None]) -> Iterator[tuple[float, float]]:
    """Each reaches to the recorded point after it."""
    for is_restated, run in groupby(enumerate(records), key=lambda pair: bool(pair[1] and pair[1].restated)):
        places = [place for place, _ in run]
        if is_restated:
            yield times[places[0]], times[min(places[-1] + 1, len(times) - 1)]


def _limit_lines(records: Sequence[Record | None], metric: str, *, prefix: str) -> Iterator[Json]:
    in_force: list[Sequence[Limit]] = [record.limits if record else () for record in records]
    for name, is_ceiling in (("floor", False), ("ceiling", True)):
        levels = [
            sorted({one.at for one in limits if (one.metric, one.is_ceiling) == (metric, is_ceiling)})
            for limits in in_force
        ]
        for rank in range(max(map(len, levels))):
            yield {"name": prefix + name, "value": [own[rank] if rank < len(own) else None for own in levels]}


def _estimate_line(history: History, metric: str) -> Json | None:
    points: list[Estimated | None] = list(history.estimates[:1])
    for earlier, later in pairwise(history.estimates):
        points += [later] if are_neighbours(earlier.at, later.at, interval=history.interval) else [None, later]
    line = _values([point and point.estimate for point in points], metric)
    has_values = any(value is not None for value in line["value"])
    return {"times": _times([point and point.at for point in points]), **line} if has_values else None


def _threshold_marks(records: Sequence[Record]) -> Iterator[tuple[float, str]]:
    """A restated value has the threshold of a later config, which shows no change beside a recorded one."""
    for before, after in pairwise(records):
        if before.threshold != after.threshold and before.restated == after.restated:
            threshold = "varies" if after.threshold is None else format_exact(after.threshold)
            yield after.evaluated_at.timestamp(), f"threshold {threshold}"


def _alert_spans(alerts: Iterable[Alert], axis: TimeAxis, *, earlier_by: timedelta = timedelta(0)) -> list[Json]:
    return [
        {"range": _seconds((alert.fired_at - earlier_by, end - earlier_by)), "severity": alert.severity}
        for alert in alerts
        if (end := alert.resolved_at or axis.end) > axis.start
    ]


def _seconds(moments: Iterable[datetime]) -> list[float]:
    return [moment.timestamp() for moment in moments]


def traffic_charts(traffic: HourlyTraffic, axis: TimeAxis, alerts: Sequence[Alert], *, has_sides: bool) -> list[Json]:
    """What the signals watch, in blocks of whole hours."""
    hours = -(-len(traffic.predictions) // _MOST_BARS)
    blocks = traffic.in_blocks(hours)
    times = [start_of(minute).timestamp() for minute in blocks.ends.tolist()]
    lines = [("predictions an hour", AlertName.TRAFFIC_DROPPED, blocks.predictions / hours)]
    if has_sides:
        lines.append(("flag rate", AlertName.OUTPUT_SHIFTED, ratio(blocks.flagged, blocks.predictions)))
    if blocks.labels.any():
        lines.append(("labels an hour", AlertName.LABELS_STALLED, blocks.labels / hours))
    return [
        {
            "kind": "signal",
            "name": name,
            "range": _seconds(axis),
            "times": times,
            "value": list(map(_short, numbers(values))),
            "alerts": _alert_spans((alert for alert in alerts if alert.name is alert_name), axis),
        }
        for name, alert_name, values in lines
        if len(times) > 1
    ]


def curve_chart(curve: Curve | None, result: SliceResult, *, threshold: float | None) -> Json | None:
    """A curve whose area is undefined would mislead, and is left out."""
    if curve is None or result.values["average_precision"] is None:
        return None
    deployed = {"precision": result.values["precision"], "recall": result.values["recall"], "at": threshold}
    return {"deployed": deployed, "chance": result.values["prevalence"], **to_builtins(curve)}
