"""Results as the JSON that the manual documents. The store keeps the same, and `results.parsing` reads it back."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import cache
from typing import Any

from msgspec import to_builtins

from monitor.results.alerts import Alert, Measurement, Message
from monitor.results.comparisons import Comparison
from monitor.results.history import Record
from monitor.results.outlook import Estimate, WindowEstimate
from monitor.results.status import Evaluation, FloorStatus, FloorVerdict, ModelReport, ModelStatus, Obstacle
from monitor.results.windows import Notice, OutcomeCounts, SliceResult, WindowResult
from monitor.times import format_time

type Json = dict[str, Any]

_NO_RESULTS: Json = {"evaluated_at": None, "windows": {}, "signals": [], "estimates": {}, "comparisons": []}


def status_document(reports: Mapping[str, ModelReport]) -> Json:
    """What `monitor status --json` and /api/status give."""
    return {"models": {name: _report(report) for name, report in reports.items()}}


def _report(report: ModelReport) -> Json:
    as_of_now = {"stale": report.is_stale, "rejected_messages": report.rejected_messages, **_notices(report.notices)}
    return status_json(report.status) | as_of_now


def status_json(status: ModelStatus) -> Json:
    results = _evaluation(status.evaluation) if status.evaluation else _NO_RESULTS
    return results | {"error": status.error, "alerts": [alert_json(alert) for alert in status.alerts]}


def _evaluation(evaluation: Evaluation) -> Json:
    label_age = evaluation.newest_label_age
    return {
        "evaluated_at": format_time(evaluation.at),
        "cycle_seconds": evaluation.cycle_seconds,
        "interval_seconds": evaluation.interval.total_seconds(),
        "threshold": evaluation.threshold,
        "newest_label_age_seconds": None if label_age is None else round(label_age.total_seconds(), 3),
        "unreadable_times": evaluation.unreadable_times,
        **_notices(evaluation.notices),
        "main_window": evaluation.main_window,
        "floors": [_floor(floor) for floor in evaluation.floors],
        "windows": {name: _window(window) for name, window in evaluation.windows.items()},
        "signals": to_builtins(evaluation.signals),
        "estimates": {name: _window_estimate(window) for name, window in evaluation.estimates.items()},
        "comparisons": [comparison_json(comparison) for comparison in evaluation.comparisons],
    }


def comparison_json(comparison: Comparison) -> Json:
    document: Json = to_builtins(comparison)
    return document | _notices(comparison.notices)


def _window_estimate(window: WindowEstimate) -> Json:
    def each(estimates: Mapping[str, Estimate]) -> Json:
        return {name: estimate_json(one) | _notices(one.notices) for name, one in estimates.items()}

    return {
        "start": format_time(window.start),
        "end": format_time(window.end),
        **estimate_json(window.whole_model),
        **_notices(window.whole_model.notices),
        "segments": {segment: each(values) for segment, values in window.segments.items()},
        "classes": each(window.classes),
    }


def estimate_json(estimate: Estimate) -> Json:
    return {"label_coverage": estimate.label_coverage, **estimate.values, "intervals": estimate.intervals}


def _floor(floor: FloorStatus) -> Json:
    return {
        "labels": floor.labels.as_mapping(),
        "min": None if floor.is_ceiling else floor.limit,
        "max": floor.limit if floor.is_ceiling else None,
        "verdicts": [_verdict(verdict) for verdict in floor.verdicts],
    }


def _verdict(verdict: FloorVerdict) -> Json:
    return {
        "value": verdict.value,
        "outcome": verdict.outcome.name.lower(),
        "reason": None if verdict.obstacle is Obstacle.NONE else verdict.obstacle.name.lower(),
        "degraded": verdict.is_degraded,
    }


def _window(window: WindowResult) -> Json:
    shares = window.rule_set.rules if window.rule_set else {}
    document = {
        "start": format_time(window.start),
        "end": format_time(window.end),
        **_slice(window.whole_model),
        "invalid_by_reason": to_builtins(window.invalid_by_reason),
        "curves_at": _time(window.curves_at),
        "segments": {segment: _slices(values) for segment, values in window.segments.items()},
        "classes": _slices(window.classes),
        "rules": {name: _slice(rule) | to_builtins(shares.get(name, {})) for name, rule in window.rules.items()},
    }
    if window.rule_set:
        document["rule_set"] = {"f1": window.rule_set.f1, "best_subset": to_builtins(window.rule_set.best_subset)}
    if window.confusion is not None:
        document["confusion"] = window.confusion
    return document


def _slices(results: Mapping[str, SliceResult]) -> Json:
    return {name: _slice(result) for name, result in results.items()}


def _slice(result: SliceResult) -> Json:
    return scores_json(result) | _notices(result.notices)


def scores_json(result: SliceResult) -> Json:
    return {
        **_cells(result.counts),
        **result.counts.by_outcome,
        **result.values,
        "intervals": result.intervals,
        "provisional": result.provisional,
    }


def _cells(counts: OutcomeCounts) -> Json:
    labeled = {"tp": counts.tp, "fp": counts.fp, "fn": counts.fn, "tn": counts.tn}
    return labeled | {"unlabeled": counts.unlabeled, "invalid": counts.invalid}


def _notices(notices: Sequence[Notice]) -> Json:
    return {"notices": [notice.text for notice in notices], "notice_kinds": [notice.kind.value for notice in notices]}


def record_json(record: Record) -> Json:
    return {
        "evaluated_at": format_time(record.evaluated_at),
        "window": record.window,
        "threshold": record.threshold,
        **_cells(record.result.counts),
        "start": format_time(record.start),
        "end": format_time(record.end),
        **scores_json(record.result),
        "curves_at": _time(record.curves_at),
        "restated": record.restated,
    }


def flattened(scores: Json) -> Json:
    """For a table: with two columns for each interval."""
    row = dict(scores)
    for metric, (low, high) in row.pop("intervals").items():
        lower, upper = _names_of_bounds(metric)
        row[lower], row[upper] = low, high
    return row


@cache
def _names_of_bounds(metric: str) -> tuple[str, str]:
    return f"{metric}_lower", f"{metric}_upper"


def alert_json(alert: Alert) -> Json:
    return {
        "id": alert.id,
        "name": alert.name.value,
        "severity": alert.severity.value,
        "state": alert.state.value,
        "model": alert.model,
        "metric": alert.labels.metric,
        "window": alert.labels.window,
        "labels": alert.labels.as_mapping(),
        **to_builtins(alert.timer),
        **({"resolved_at": format_time(alert.resolved_at)} if alert.resolved_at else {}),
        **(_measurement(alert.measurement) if alert.measurement else {}),
        "summary": alert.summary,
        **({"diagnosis": to_builtins(alert.diagnosis)} if alert.diagnosis else {}),
    }


def _measurement(measurement: Measurement) -> Json:
    document: Json = to_builtins(measurement)
    document["ceiling" if document.pop("is_ceiling") else "floor"] = document.pop("limit")
    return document


def message_json(message: Message) -> Json:
    """The body of a webhook."""
    return {
        "version": 1,
        "id": message.id,
        "kind": message.kind.value,
        "model": message.model,
        "incident": message.incident,
        "at": format_time(message.at),
        "link": message.link,
        "firing": message.firing,
        "severity": message.severity and message.severity.value,
        "alerts": [alert_json(alert) for alert in message.alerts],
        **({"recipients": message.recipients} if message.recipients else {}),
    }


def _time(moment: datetime | None) -> str | None:
    return format_time(moment) if moment else None
