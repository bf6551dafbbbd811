"""Results as tidy DataFrames. Undefined is NaN."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import pandas as pd
from msgspec.structs import asdict

from monitor.alerting.replay import Incident
from monitor.present.track_record import Trial
from monitor.results.comparisons import Comparison
from monitor.results.documents import Json, estimate_json, flattened, scores_json
from monitor.results.outlook import Estimate, WindowEstimate
from monitor.results.status import Evaluation
from monitor.results.windows import SliceResult, WindowResult
from monitor.scoring.catalog import is_metric, metric_named
from monitor.tasks.evaluate import NamedCurve
from monitor.tasks.tune import Advice

type Row = dict[str, Any]

_SLICE_COLUMNS = ("segment", "value", "class", "rule")
_ALERT_LABELS = ("metric", "window", *_SLICE_COLUMNS, "floor", "reason", "source")
_TEXT_COLUMNS = {"model", "name", "severity", "state", "verdict", "notices", *_ALERT_LABELS}
_TIME_COLUMNS = {"at", "evaluated_at", "start", "end", "curves_at", "fired_at", "resolved_at"}


def of_evaluations(by_model: Mapping[str, Evaluation]) -> pd.DataFrame:
    rows = [
        {"model": model, "window": name, **row}
        for model, evaluation in by_model.items()
        for name, window in evaluation.windows.items()
        for row in _slice_rows(window, evaluation)
    ]
    return _frame(rows, first=("model", "window", *_SLICE_COLUMNS), last=("start", "end", "provisional", "notices"))


def _slice_rows(window: WindowResult, evaluation: Evaluation) -> Iterator[Row]:
    def row(result: SliceResult, **more: Any) -> Row:
        notices = (*result.notices, *(evaluation.notices if result is window.whole_model else ()))
        text = " ".join(notice.text for notice in notices) or None
        return flattened(scores_json(result)) | {"start": window.start, "end": window.end, "notices": text, **more}

    yield row(window.whole_model)
    for segment, values in window.segments.items():
        yield from (row(result, segment=segment, value=value) for value, result in values.items())
    yield from (row(result) | {"class": name} for name, result in window.classes.items())
    for name, result in window.rules.items():
        yield row(result, rule=name, **(asdict(window.rule_set.rules[name]) if window.rule_set else {}))


def of_estimates(by_model: Mapping[str, Mapping[str, WindowEstimate]]) -> pd.DataFrame:
    rows = [
        {"model": model, "window": name, "start": window.start, "end": window.end, **row}
        for model, windows in by_model.items()
        for name, window in windows.items()
        for row in _estimate_rows(window)
    ]
    first = ("model", "window", "segment", "value", "class", "label_coverage")
    return _frame(rows, first=first, last=("start", "end", "notices"))


def _estimate_rows(window: WindowEstimate) -> Iterator[Row]:
    def row(estimate: Estimate) -> Row:
        return flattened(estimate_json(estimate)) | {"notices": " ".join(one.text for one in estimate.notices) or None}

    yield row(window.whole_model)
    for segment, values in window.segments.items():
        yield from (row(estimate) | {"segment": segment, "value": value} for value, estimate in values.items())
    yield from (row(estimate) | {"class": name} for name, estimate in window.classes.items())


def of_trials(model: str, trials: Iterable[Trial]) -> pd.DataFrame:
    return _frame([{"model": model, **trial._asdict()} for trial in trials], first=("model", *Trial._fields))


def of_curves(by_model: Mapping[str, Sequence[NamedCurve]]) -> pd.DataFrame:
    columns = ("threshold", "precision", "recall", "f1")
    rows = [
        {"model": model, "window": window, "class": class_, **dict(zip(columns, point, strict=True))}
        for model, curves in by_model.items()
        for window, class_, curve in curves
        for point in zip(curve.threshold, curve.precision, curve.recall, curve.f1, strict=True)
    ]
    return _frame(rows, first=("model", "window", "class", *columns))


def of_records(model: str, records: Iterable[Json]) -> pd.DataFrame:
    rows = [flattened(record) | {"model": model} for record in records]
    return _frame(rows, first=("model", "evaluated_at", "window", "threshold"))


def of_advice(model: str, advice: Advice) -> pd.DataFrame:
    rows = [
        {"model": model, "window": advice.window, "threshold": point.threshold}
        | {"advised": point.threshold == advice.advised.threshold, "deployed": point is advice.deployed}
        | flattened(scores_json(point.result))
        | ({} if point.cost is None else {"cost": point.cost})
        for point in advice.points
    ]
    frame = _frame(rows, first=("model", "window", "threshold", "advised", "deployed")).drop(columns="provisional")
    frame.attrs = {"rationale": advice.rationale, "notices": list(advice.notices)}
    return frame


def of_comparison(comparison: Comparison) -> pd.DataFrame:
    shared = {"paired": comparison.paired, "window": comparison.window, "start": comparison.start}
    shared |= {"end": comparison.end, "notices": " ".join(notice.text for notice in comparison.notices) or None}
    rows = []
    for metric, one in comparison.metrics.items():
        low, high = one.interval or (None, None)
        bounds = {"difference_lower": low, "difference_upper": high}
        values = {"metric": metric, "a": one.a, "b": one.b, "difference": one.difference, **bounds}
        rows.append(values | {"verdict": one.verdict.value} | shared)
    return _frame(rows, first=("metric",))


def of_incidents(model: str, incidents: Iterable[Incident]) -> pd.DataFrame:
    rows = [
        {"model": model, "name": one.name.value, "severity": one.severity.value, "state": one.state.value}
        | {"fired_at": one.fired_at, "resolved_at": one.resolved_at, **one.labels.as_mapping()}
        for one in incidents
    ]
    return _frame(rows, first=("model", "name", "severity", *_ALERT_LABELS, "fired_at", "resolved_at", "state"))


def _frame(rows: list[Row], *, first: Sequence[str], last: Sequence[str] = ()) -> pd.DataFrame:
    frame = pd.DataFrame(rows)
    middle = [name for name in frame.columns if name not in (*first, *last)]
    bounds = [f"{name}_{side}" for name in middle if _has_interval(name) for side in ("lower", "upper")]
    frame = frame.reindex(columns=[*first, *(name for name in middle if name not in bounds), *bounds, *last])
    for name in frame.columns:
        if name in _TIME_COLUMNS:
            frame[name] = pd.to_datetime(frame[name], utc=True, format="ISO8601").dt.as_unit("us")
        elif name in _TEXT_COLUMNS:
            frame[name] = frame[name].astype("str").where(frame[name].notna())
        elif frame[name].dtype == object:
            frame[name] = frame[name].astype(float)
    return frame


def _has_interval(column: str) -> bool:
    return is_metric(column) and not metric_named(column).is_area
