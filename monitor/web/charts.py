"""The data of the page's charts, as JSON for static/page.js."""

from collections.abc import Sequence
from itertools import pairwise

from msgspec import to_builtins

from monitor.results.alerts import Alert
from monitor.results.curves import Analysis
from monitor.results.documents import Json
from monitor.results.status import Evaluation
from monitor.results.windows import Record, SliceResult, WindowResult

_MOST_CLASS_CURVES = 12
_POSITIVE_CLASS = 1


def shown_metrics(evaluation: Evaluation, result: SliceResult) -> list[str]:
    """Those with a floor, and then the usual ones."""
    precision, recall, f1 = result.lead_metrics
    floored = [str(floor.labels.metric) for floor in evaluation.floors]
    return [metric for metric in dict.fromkeys([*floored, f1, precision, recall]) if metric in result.values]


def history_chart(
    evaluation: Evaluation, window: str, records: Sequence[Record], incidents: Sequence[Alert]
) -> Json | None:
    if len(records) < 2:
        return None
    metrics = shown_metrics(evaluation, evaluation.windows[window].whole_model)
    return {
        "kind": "history",
        "times": [record.evaluated_at.timestamp() for record in records],
        "metrics": [_series(evaluation, window, metric, records, incidents) for metric in metrics],
        "changes": [
            [after.evaluated_at.timestamp(), after.threshold]
            for before, after in pairwise(records)
            if before.threshold != after.threshold
        ],
    }


def _series(
    evaluation: Evaluation, window: str, metric: str, records: Sequence[Record], incidents: Sequence[Alert]
) -> Json:
    values = [record.result.values.get(metric) for record in records]
    intervals = [record.result.intervals.get(metric) for record in records]
    floors = [floor for floor in evaluation.whole_model_floors(window) if floor.labels.metric == metric]
    breaches = [
        incident
        for incident in incidents
        if incident.name.is_breach_of_floor
        and incident.labels.on_whole_model
        and (incident.labels.metric, incident.labels.window) == (metric, window)
    ]
    return {
        "name": metric,
        "value": [None if value is None else round(value, 5) for value in values],
        "low": [interval and interval.low for interval in intervals],
        "high": [interval and interval.high for interval in intervals],
        "limits": [{"name": "ceiling" if floor.is_ceiling else "floor", "at": floor.limit} for floor in floors],
        "spans": [
            [one.fired_at.timestamp(), (one.resolved_at or records[-1].evaluated_at).timestamp(), one.severity]
            for one in breaches
        ],
    }


def curve_charts(evaluation: Evaluation, window: WindowResult, analysis: Analysis | None) -> list[Json]:
    """One for a binary model, or one for each class. A curve whose area is undefined would mislead, and is left out."""
    classes: dict[int, tuple[str | None, SliceResult]] = dict(enumerate(window.classes.items()))
    subjects = list(classes.items())[:_MOST_CLASS_CURVES] or [(_POSITIVE_CLASS, (None, window.whole_model))]
    curves = analysis.curves if analysis else {}
    return [
        {
            "class": name,
            "deployed": {
                "precision": result.values["precision"],
                "recall": result.values["recall"],
                "at": evaluation.threshold,
            },
            "chance": result.values["prevalence"],
            **to_builtins(curves[place]),
        }
        for place, (name, result) in subjects
        if place in curves and result.values["average_precision"] is not None
    ]
