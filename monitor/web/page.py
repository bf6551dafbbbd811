"""The web page and the offline report. Both come from the store alone."""

import base64
import hashlib
from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import cache
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from monitor.scoring.ranking import ranking
from monitor.store.database import Store
from monitor.store.history import read_history, read_incidents
from monitor.store.states import read_analyses
from monitor.store.status import read_status
from monitor.text import format_count, format_value
from monitor.times import format_age, format_time, parse_time, readable_time
from monitor.web.charts import curve_charts, history_chart, lead_metrics, whole_floors

_MODELS_ON_ONE_PAGE = 4
_HISTORY = timedelta(days=30)
_FINE_HISTORY = timedelta(hours=3)


def render_page(store: Store, names: Sequence[str], now: datetime, model: str | None = None) -> str:
    """One model, or the overview. With few models the overview has them all below it."""
    if model is not None:
        return _render(store, [model], [model], now, overview=False, live=True)
    return _render(store, names, names if len(names) <= _MODELS_ON_ONE_PAGE else [], now, overview=True, live=True)


def render_report(store: Store, names: Sequence[str], now: datetime) -> str:
    return _render(store, names, names, now, overview=True, live=False)


def _render(
    store: Store, names: Sequence[str], detailed: Sequence[str], now: datetime, overview: bool, live: bool
) -> str:
    document = read_status(store, names, now)
    models = sorted(
        (_summary(name, status) for name, status in document["models"].items()), key=lambda model: model["order"]
    )
    for model in models:
        model["details"] = _details(store, model["name"], model["status"]) if model["name"] in detailed else None
    template = _environment().get_template("page.html")
    return template.render(models=models, ranking=ranking(document), overview=overview, live=live, now=format_time(now))


def _summary(name: str, status: dict[str, Any]) -> dict[str, Any]:
    firing = [alert["severity"] for alert in status["alerts"] if alert["state"] == "firing"]
    window = status["windows"].get(status.get("main_window"))
    metric = lead_metrics(status, window)[0] if window else None
    floor = whole_floors(status, status["main_window"]).get(metric) if metric else None
    value = window[metric] if window else None
    margin = 1 if value is None or not floor else value - floor["min"] if floor["max"] is None else floor["max"] - value
    states = {
        "critical": "critical" in firing,
        "warning": bool(firing),
        "failing": bool(status["error"]),
        "waiting": not window,
        "stale": status["stale"],
        "unmeasured": value is None or any(alert["name"] == "ClassifierUnmeasured" for alert in status["alerts"]),
        "pending": bool(status["alerts"]),
        "ok": bool(status.get("floors")),
        "no floors": True,
    }
    rank, state = next((rank, state) for rank, (state, holds) in enumerate(states.items()) if holds)
    return {
        "name": name,
        "status": status,
        "state": state,
        "window": window,
        "metric": metric,
        "floor": floor,
        "order": (rank, margin, name),
    }


def _details(store: Store, name: str, status: dict[str, Any]) -> dict[str, Any]:
    incidents = read_incidents(store, name)
    if not status["windows"]:
        return {"incidents": incidents, "windows": {}}
    latest = parse_time(status["evaluated_at"])
    history = read_history(store, name, start=latest - _HISTORY, landmarks_before=latest - _FINE_HISTORY)
    with store.transaction(write=False) as connection:
        analyses = read_analyses(connection, name)
    windows = {
        window: {
            "history": history_chart(status, window, [row for row in history if row["window"] == window], incidents),
            "curves": curve_charts(status, entry, analyses.get(window, {}).get("curves", {})),
        }
        for window, entry in status["windows"].items()
    }
    return {"incidents": incidents, "windows": windows}


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("monitor.web"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"value": format_value, "count_": format_count, "time": readable_time}
    environment.filters["age"] = lambda seconds: format_age(timedelta(seconds=seconds))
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
        "lead_metrics": lead_metrics,
        "whole_floors": whole_floors,
    }
    return environment
