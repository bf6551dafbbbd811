"""Results as tables and sentences."""

from collections.abc import Iterable, Mapping
from typing import Any

from monitor.cli.output import heading, say, table
from monitor.scoring.ranking import ranking
from monitor.text import format_count, format_value
from monitor.times import readable_time

_LISTED = 12


def leads(entry: Mapping[str, Any]) -> list[str]:
    return [f"{name}_macro" if "f1_macro" in entry else name for name in ("precision", "recall", "f1")]


def entries_table(first: list[str], named: Iterable[tuple[list[str], Mapping[str, Any]]]) -> None:
    """One row for each entry of a status document or of history."""
    if not (named := list(named)):
        return
    sample = named[-1][1]
    counts = [*(("correct", "wrong") if "correct" in sample else ("tp", "fp", "fn", "tn")), "unlabeled"]
    counts += ["invalid"] * any(entry["invalid"] for _, entry in named)
    metrics = leads(sample)

    def cells(entry: Mapping[str, Any]) -> list[str]:
        mark = "*" if entry.get("provisional") else ""
        scores = [format_value(entry.get(name)) for name in metrics]
        return [
            *(score + mark * (score != "undefined") for score in scores),
            *(format_count(entry.get(name, 0)) for name in counts),
        ]

    table(
        [*first, *(name.replace("_", "\n") for name in metrics), *counts],
        ([*names, *cells(entry)] for names, entry in named),
        left=len(first),
    )


def show_windows(windows: Mapping[str, Any], quiet_about: str | None = None) -> None:
    entries_table(["window"], (([name], entry) for name, entry in windows.items()))
    noted: dict[str, list[str]] = {}
    for name, entry in windows.items():
        for notice in entry["notices"]:
            shown = "Provisional: many labels are still to come." if quiet_about and quiet_about in notice else notice
            noted.setdefault(shown, []).append(name + "*" * entry["provisional"])
    for notice, names in noted.items():
        say(f"{', '.join(names)}: {notice}", "yellow", "  ")
    if noted:
        say()


def show_status(document: dict[str, Any]) -> None:
    for name, status in document["models"].items():
        if not status["evaluated_at"]:
            heading(f"{name}: no results yet")
        else:
            threshold = "" if status["threshold"] is None else f", threshold {status['threshold']:g}"
            heading(f"{name}: as of {readable_time(status['evaluated_at'])}{threshold}{' (stale)' * status['stale']}")
            end = next(iter(status["windows"].values()))["end"]
            if end[:16] != status["evaluated_at"][:16]:
                say(f"Windows end at {readable_time(end)}, to let labels mature.", indent="  ")
        if status["error"]:
            say(f"The last cycle failed: {status['error']}", "red", "  ")
        for notice in status["notices"]:
            say(notice, "yellow", "  ")
        say()
        show_windows(status["windows"])
        if status["windows"]:
            _show_breakdowns(status["main_window"], status["windows"][status["main_window"]])
        show_alerts(status["alerts"])
    if len(ranked := ranking(document)) > 1:
        heading("Side by side")
        table(
            ["model", "version", "window", "average precision", "rank", "f1", "rank"], map(_rank_cells, ranked), left=3
        )


def show_alerts(alerts: list[dict[str, Any]]) -> None:
    for alert in sorted(alerts, key=lambda alert: (alert["state"], alert["severity"]))[:_LISTED]:
        colour = None if alert["state"] == "pending" else "red" if alert["severity"] == "critical" else "yellow"
        say(
            f"{alert['state'].upper()} {alert['name']} since {readable_time(alert['since'])}: {alert['summary']}",
            colour,
            "  ",
        )
    if len(alerts) > _LISTED:
        say(f"And {len(alerts) - _LISTED} more; --json has them all.", indent="  ")
    if alerts:
        say()


def _show_breakdowns(window: str, entry: Mapping[str, Any]) -> None:
    for title, group in [*entry["segments"].items(), ("class", entry["classes"]), ("rule", entry["rules"])]:
        largest = sorted(group.items(), key=lambda item: -sum(item[1][cell] for cell in ("tp", "fp", "fn")))
        entries_table([f"{title}, {window}"], (([name], one) for name, one in largest[:_LISTED]))
        if len(group) > _LISTED:
            say(f"And {len(group) - _LISTED} smaller ones; --json has them all.", indent="  ")
            say()
    if not (rule_set := entry.get("rule_set")):
        return
    shares = (
        [name, format_count(rule["unique_positives"]), format_value(rule["f1_without"])]
        for name, rule in entry["rules"].items()
    )
    table([f"rule, {window}", "only it catches", "set's f1 without it"], shares)
    if (subset := rule_set["best_subset"])["drop"]:
        change = f"from {format_value(rule_set['f1'])} to {format_value(subset['f1'])}"
        say(f"Dropping {', '.join(subset['drop'])} would take the rule set's f1 {change}.", indent="  ")
        say()


def _rank_cells(row: dict[str, Any]) -> list[object]:
    scores = [
        cell for name in ("average_precision", "f1") for cell in (format_value(row[name]), row[f"{name}_rank"] or "")
    ]
    return [row["model"], row["version"] or "all", row["window"], *scores]
