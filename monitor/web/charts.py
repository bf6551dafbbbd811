"""The data of the page's charts. static/page.js draws them."""

from itertools import pairwise
from typing import Any

from monitor.times import parse_time

_MOST_CLASS_CURVES = 12


def whole_floors(status: dict[str, Any], window: str) -> dict[str, dict[str, Any]]:
    """By metric, the first floor on the whole model over this window."""
    found: dict[str, dict[str, Any]] = {}
    for floor in status["floors"]:
        if floor["labels"]["window"] == window and _on_whole_model(floor["labels"]):
            found.setdefault(floor["labels"]["metric"], floor)
    return found


def lead_metrics(status: dict[str, Any], entry: dict[str, Any]) -> list[str]:
    """Those with a floor, and then the usual ones."""
    usual = [f"{name}_macro" if "f1_macro" in entry else name for name in ("f1", "precision", "recall")]
    floored = [floor["labels"]["metric"] for floor in status["floors"]]
    return [metric for metric in dict.fromkeys([*floored, *usual]) if metric in entry]


def history_chart(
    status: dict[str, Any], window: str, rows: list[dict[str, Any]], incidents: list[dict[str, Any]]
) -> dict[str, Any] | None:
    if len(rows) < 2:
        return None
    floors, times = whole_floors(status, window), [_seconds(row["evaluated_at"]) for row in rows]
    metrics = []
    for metric in lead_metrics(status, status["windows"][window]):
        bounds = [row["intervals"].get(metric, (None, None)) for row in rows]
        floor = floors.get(metric, {"min": None, "max": None})
        spans = [
            [
                _seconds(one["fired_at"]),
                _seconds(one["resolved_at"]) if one["resolved_at"] else times[-1],
                one["severity"],
            ]
            for one in incidents
            if (one["metric"], one["window"]) == (metric, window) and _on_whole_model(one["labels"])
        ]
        values = [None if row.get(metric) is None else round(row[metric], 5) for row in rows]
        limits = {"floor": floor["min"], "ceiling": floor["max"]}
        metrics.append(
            {
                "name": metric,
                "value": values,
                "low": [b[0] for b in bounds],
                "high": [b[1] for b in bounds],
                "spans": spans,
                **limits,
            }
        )
    changes = [
        [time, after["threshold"]]
        for time, (before, after) in zip(times[1:], pairwise(rows), strict=True)
        if before["threshold"] != after["threshold"]
    ]
    return {"kind": "history", "times": times, "metrics": metrics, "changes": changes}


def curve_charts(status: dict[str, Any], entry: dict[str, Any], curves: dict[str, Any]) -> list[dict[str, Any]]:
    """One for a binary model, or one for each class. A curve whose area is undefined would mislead, and is left out."""
    subjects = list(enumerate(entry["classes"].items())) or [(1, (None, entry))]
    return [
        {
            "class": name,
            "deployed": {"precision": one["precision"], "recall": one["recall"], "at": status["threshold"]},
            "chance": one["prevalence"],
            **curves[str(index)],
        }
        for index, (name, one) in subjects[:_MOST_CLASS_CURVES]
        if str(index) in curves and one["average_precision"] is not None
    ]


def _on_whole_model(labels: dict[str, str]) -> bool:
    return not labels.keys() & {"segment", "class", "rule", "reason"}


def _seconds(stamp: str) -> int:
    return int(parse_time(stamp).timestamp())
