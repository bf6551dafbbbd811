"""Results as Prometheus text. Each model's is rendered when its cycle ends, so that a scrape only joins bytes."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from prometheus_client import Metric, generate_latest
from prometheus_client.samples import Sample

from monitor.scoring.formulas import average_of
from monitor.scoring.scorecard import COUNTS
from monitor.times import parse_time

Rendered = dict[bytes, bytes]
"""For each family, its HELP and TYPE lines and then its samples."""

_NOT_METRICS = {*COUNTS, "correct", "wrong", "provisional", "start", "end", "curves_at"}
_HELP = {
    "rows": "Rows in the window by outcome. Under weights, the labeled outcomes are sums of weights.",
    "provisional": "1 while the window's labels have not settled.",
    "invalid_rows": "Invalid rows in the window, by what they lack.",
    "curves_timestamp_seconds": "When average precision, ROC AUC and rule productivity were computed.",
    "threshold": "The threshold in force, if it is the same for every row.",
    "floor": "The configured minimum of a metric.",
    "ceiling": "The configured maximum of a metric.",
    "newest_label_age_seconds": "The age of the newest label at the last cycle.",
    "unreadable_time_rows": "Rows of the source whose time can't be read.",
    "unique_positives": "Positives that no other rule catches.",
    "f1_without": "F1 of the rule set without this rule.",
    "alert": "1 for each pending or firing alert.",
    "alerts_firing": "How many of the model's alerts are firing.",
}


@dataclass
class _One:
    family: Metric

    def collect(self) -> list[Metric]:
        return [self.family]


class Families:
    """Collects samples. An undefined value is left out, since a NaN would spoil every sum over its family."""

    def __init__(self) -> None:
        self._families: dict[str, Metric] = {}

    def add(self, name: str, help_: str, labels: dict[str, str], value: float | None, kind: str = "gauge") -> None:
        if value is not None:
            if name not in self._families:
                self._families[name] = Metric(name.removesuffix("_total"), help_, kind)
            self._families[name].samples.append(Sample(name, labels, value))

    def render(self) -> Rendered:
        parts = (generate_latest(_One(family)).split(b"\n", 2) for family in self._families.values())
        return {b"%b\n%b\n" % (help_, type_): samples for help_, type_, samples in parts}


def join(parts: Iterable[Rendered]) -> bytes:
    families: dict[bytes, list[bytes]] = {}
    for part in parts:
        for header, samples in part.items():
            families.setdefault(header, [header]).append(samples)
    return b"".join(chunk for chunks in families.values() for chunk in chunks)


def result_gauges(model: str, status: Mapping[str, Any]) -> Rendered:
    families, own = Families(), {"model": model}

    def add(name: str, labels: dict[str, str], value: float | None) -> None:
        families.add(f"classifier_{name}", _HELP[name], own | labels, value)

    add("threshold", {}, status["threshold"])
    add("newest_label_age_seconds", {}, status["newest_label_age_seconds"])
    for column, count in status["unreadable_times"].items():
        add("unreadable_time_rows", {"column": column}, count)
    for floor in status["floors"]:
        add("floor", floor["labels"], floor["min"])
        add("ceiling", floor["labels"], floor["max"])
    for window, entry in status["windows"].items():
        labels = own | {"window": window}
        add("provisional", labels, entry["provisional"])
        add("curves_timestamp_seconds", labels, entry["curves_at"] and parse_time(entry["curves_at"]).timestamp())
        for reason, count in entry["invalid_by_reason"].items():
            add("invalid_rows", labels | {"reason": reason}, count)
        _add_entry(families, "classifier", labels, entry, all_bounds=True)
        for segment, values in entry["segments"].items():
            for value, one in values.items():
                _add_entry(families, "classifier_segment", labels | {"segment": segment, "value": value}, one)
        for label, key in (("class", "classes"), ("rule", "rules")):
            for name, one in entry[key].items():
                _add_entry(families, f"classifier_{label}", labels | {label: name}, one)
    return families.render()


def _add_entry(
    families: Families, prefix: str, labels: dict[str, str], entry: Mapping[str, Any], all_bounds: bool = False
) -> None:
    for outcome in ("correct", "wrong", *COUNTS[4:]) if "correct" in entry else COUNTS:
        families.add(f"{prefix}_rows", _HELP["rows"], labels | {"outcome": outcome}, entry[outcome])
    for metric, value in entry.items():
        if metric in _NOT_METRICS or not isinstance(value, float):
            continue
        name = f"{prefix}_{metric.replace('.', '_')}"
        families.add(name, _HELP.get(metric) or f"The window's {metric}. Absent while undefined.", labels, value)
        base = (average_of(metric) or (metric,))[0]
        if all_bounds or base in ("precision", "recall", "f1"):
            for side, bound in zip(("lower", "upper"), entry["intervals"].get(metric, ()), strict=False):
                families.add(f"{name}_{side}", f"The {side} end of the 95% interval of {metric}.", labels, bound)


def alert_gauges(model: str, alerts: list[dict[str, Any]]) -> Rendered:
    families = Families()
    for alert in alerts:
        labels = {"model": model, "alert": alert["name"], "severity": alert["severity"], "state": alert["state"]}
        families.add("classifier_alert", _HELP["alert"], labels | alert["labels"], 1)
    for severity in ("warning", "critical"):
        firing = sum(alert["state"] == "firing" and alert["severity"] == severity for alert in alerts)
        families.add("classifier_alerts_firing", _HELP["alerts_firing"], {"model": model, "severity": severity}, firing)
    return families.render()
