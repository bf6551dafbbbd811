"""The web page and the offline report. Both come from the store alone."""

import base64
import hashlib
from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import cache
from importlib.resources import files
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from monitor.results.alerts import Alert, Severity, worst, worst_first
from monitor.results.documents import Json
from monitor.results.ranking import ranking
from monitor.results.status import Evaluation, FloorStatus, Health, ModelReport, Obstacle, Verdict
from monitor.store.database import Store
from monitor.store.history import read_history, read_incidents
from monitor.store.states import read_analyses
from monitor.store.status import read_reports
from monitor.text import format_count, format_value
from monitor.times import format_age, readable_time
from monitor.web.charts import curve_charts, history_chart, shown_metrics

_MODELS_ON_ONE_PAGE = 4
_HISTORY = timedelta(days=30)
_FINE_HISTORY = timedelta(hours=3)

_OBSTACLES = {
    Obstacle.UNUSABLE_LABELS: "see the notice",
    Obstacle.PROVISIONAL: "provisional",
    Obstacle.TOO_FEW_ROWS: "too few rows",
    Obstacle.NO_CURVE: "no curve",
    Obstacle.UNDEFINED: "undefined",
    Obstacle.YOUNG_TABLE: "the table is younger than the window",
}


class Lead(NamedTuple):
    """What stands for a model in the overview."""

    metric: str
    floors: list[FloorStatus]
    margin: float
    """By how much the value is inside its nearest limit."""


class Charts(NamedTuple):
    history: Json | None
    curves: list[Json]


class Details(NamedTuple):
    incidents: list[Alert]
    charts: dict[str, Charts]
    """By window."""


class ModelView(NamedTuple):
    name: str
    report: ModelReport
    lead: Lead | None
    details: Details | None


def render_page(store: Store, names: Sequence[str], now: datetime, model: str | None = None) -> str:
    """One model, or the overview. With few models the overview has them all below it."""
    if model is not None:
        return _render(store, [model], [model], now, overview=False, live=True)
    return _render(store, names, names if len(names) <= _MODELS_ON_ONE_PAGE else [], now, overview=True, live=True)


def render_report(store: Store, names: Sequence[str], now: datetime) -> str:
    return _render(store, names, names, now, overview=True, live=False)


def _render(
    store: Store, names: Sequence[str], detailed: Sequence[str], now: datetime, *, overview: bool, live: bool
) -> str:
    reports, models = read_reports(store, names, now), []
    for name, report in reports.items():
        evaluation = report.status.evaluation
        details = _details(store, name, evaluation) if name in detailed else None
        models.append(ModelView(name, report, _lead(evaluation) if evaluation else None, details))
    models.sort(key=lambda one: (list(Health).index(one.report.health), one.lead.margin if one.lead else 1, one.name))
    template = _environment().get_template("page.html")
    return template.render(models=models, ranking=ranking(reports), overview=overview, live=live, now=now)


def _lead(evaluation: Evaluation) -> Lead:
    result = evaluation.windows[evaluation.main_window].whole_model
    metric, *_ = shown_metrics(evaluation, result)
    floors = [floor for floor in evaluation.whole_model_floors(evaluation.main_window) if floor.labels.metric == metric]
    if (value := result.values[metric]) is None:
        return Lead(metric, floors, margin=1)
    margins = (floor.limit - value if floor.is_ceiling else value - floor.limit for floor in floors)
    return Lead(metric, floors, margin=min(margins, default=1))


def _details(store: Store, name: str, evaluation: Evaluation | None) -> Details:
    incidents = read_incidents(store, name)
    if evaluation is None:
        return Details(incidents, {})
    history = read_history(store, name, start=evaluation.at - _HISTORY, landmarks_before=evaluation.at - _FINE_HISTORY)
    with store.transaction(write=False) as connection:
        analyses = read_analyses(connection, name)
    charts = {
        window: Charts(
            history=history_chart(evaluation, window, [one for one in history if one.window == window], incidents),
            curves=curve_charts(evaluation, result, analyses.get(window)),
        )
        for window, result in evaluation.windows.items()
    }
    return Details(incidents, charts)


def _severities(alerts: Sequence[Alert], window: str, label: str, segment: str | None) -> dict[str, Severity | None]:
    """Of the firing alerts, for each segment value, class or rule. `label` says which of those."""
    by_name: dict[str, list[Severity]] = {}
    for alert in alerts:
        name = alert.labels.as_mapping().get(label)
        if name is not None and alert.is_firing and (alert.labels.window, alert.labels.segment) == (window, segment):
            by_name.setdefault(name, []).append(alert.severity)
    return {name: worst(severities) for name, severities in by_name.items()}


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("monitor.web"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"value": format_value, "count_": format_count, "time": readable_time, "age": format_age}
    static = files("monitor.web") / "static"
    style, script = (
        "\n".join((static / name).read_text("utf-8") for name in (f"uplot.min.{kind}", f"page.{kind}"))
        for kind in ("css", "js")
    )
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    environment.globals |= {
        "style": style,
        "script": script,
        "script_digest": digest,
        "shown_metrics": shown_metrics,
        "severities": _severities,
        "worst_first": worst_first,
        "obstacles": _OBSTACLES,
        "Verdict": Verdict,
    }
    return environment
