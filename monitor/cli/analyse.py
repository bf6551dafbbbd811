"""Commands that ask the source what would be, or would have been."""

import logging
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click
from msgspec import to_builtins

from monitor import arguments
from monitor.cli import options
from monitor.cli.output import heading, print_json, say, table
from monitor.results.documents import Json, scores_json
from monitor.text import format_count, format_estimate, format_value
from monitor.times import format_age, format_time, readable_time

if TYPE_CHECKING:
    from monitor.alerting.replay import Incident
    from monitor.tasks.backtest import Backtest
    from monitor.tasks.tune import Advice, Point

log = logging.getLogger(__name__)


@click.command()
@click.argument("model")
@options.common
@click.option(
    "--window", type=arguments.window, metavar="DURATION", help="The rows to tune on.  [default: the longest window]"
)
@options.now
@click.option("--maximize", metavar="METRIC", help="Such as precision, recall, f1, f2 or f0.5.  [default: f1]")
@click.option("--fp-cost", type=arguments.amount, metavar="N", help="The price of a false positive, to minimize cost.")
@click.option("--fn-cost", type=arguments.amount, metavar="N", help="The price of a false negative.")
@click.option("--max-fpr", type=arguments.share, metavar="SHARE")
@click.option("--min-precision", type=arguments.share, metavar="SHARE")
@click.option("--min-recall", type=arguments.share, metavar="SHARE")
@click.option("--max-flagged-per-day", type=arguments.amount, metavar="N")
@click.option("--max-false-alarms-per-day", type=arguments.amount, metavar="N")
@click.option("--min-precision-by-amount", type=arguments.share, metavar="SHARE")
@click.option("--min-recall-by-amount", type=arguments.share, metavar="SHARE")
@click.option("--max-missed-amount-per-day", type=arguments.amount, metavar="N")
@click.option("--max-false-alarm-amount-per-day", type=arguments.amount, metavar="N")
@options.as_json
def tune(
    model: str,
    path: Path,
    window: str | None,
    now: datetime | None,
    maximize: str | None,
    as_json: bool,
    **costs_and_limits: float | None,
) -> None:
    """Find the best threshold for a metric or a cost."""
    from monitor.config.load import load, pick_model
    from monitor.tasks.tune import goal_of, tune

    goal = goal_of(maximize=maximize, **costs_and_limits)
    advice = tune(pick_model(load(path), model), goal, window=window, now=now or datetime.now(UTC))
    if as_json:
        print_json(_advice_json(advice))
    else:
        _show_advice(advice)


def _advice_json(advice: Advice) -> Json:
    def point_json(point: Point) -> Json:
        cost = {} if point.cost is None else {"cost": point.cost}
        return {"threshold": point.threshold, **scores_json(point.result), **cost}

    return {
        **point_json(advice.advised),
        "window": advice.window,
        "start": format_time(advice.start),
        "end": format_time(advice.end),
        "deployed": point_json(advice.deployed),
        "table": [point_json(point) for point in advice.table],
        "notices": advice.notices,
        "rationale": advice.rationale,
    }


def _show_advice(advice: Advice) -> None:
    goal, pair = advice.goal, (advice.advised, advice.deployed)
    constrained = (constraint.metric for constraint in goal.constraints)
    columns = list(dict.fromkeys(["precision", "recall", "f1", goal.metric or "cost", *constrained, "flagged_per_day"]))

    def value(point: Point, column: str) -> float | None:
        return point.cost if column == "cost" else point.result.values[column]

    heading(f"Thresholds over the {advice.window} to {readable_time(advice.end)}")
    marks = {advice.deployed.threshold: "deployed", advice.advised.threshold: "advised"}
    by_threshold = [
        [point.threshold, *(format_value(value(point, column)) for column in columns), marks.get(point.threshold, "")]
        for point in advice.points
        if point.threshold is not None
    ]
    table(["threshold", *columns, ""], by_threshold, left=0)

    side_by_side = [["threshold", *("varies" if point.threshold is None else point.threshold for point in pair)]]
    for column in columns:
        estimates = (format_estimate(value(point, column), point.result.intervals.get(column)) for point in pair)
        side_by_side.append([column, *estimates])
    for outcome in ("tp", "fp", "fn", "tn"):
        side_by_side.append([outcome, *(format_count(point.result.counts.by_outcome[outcome]) for point in pair)])
    table(["", "advised", "deployed"], side_by_side)
    for notice in advice.notices:
        say(notice, colour="yellow")
    say(advice.rationale)


@click.command()
@click.argument("model")
@options.common
@options.time_option("--from", "start", help="The first cycle.  [default: 30 days before the last]")
@options.time_option("--to", "end", help="The last cycle.  [default: the present]")
@options.now
@click.option("--estimates", is_flag=True, help="Only the estimates' track record, also with --json.")
@options.as_json
def backtest(
    model: str,
    path: Path,
    start: datetime | None,
    end: datetime | None,
    now: datetime | None,
    estimates: bool,
    as_json: bool,
) -> None:
    """Show the alerts that would have fired, how good the estimates were, and floors to set."""
    from monitor.config.load import load, pick_model
    from monitor.tasks.backtest import backtest

    chosen = pick_model(load(path), model)
    found = backtest(chosen, start=start, end=end or now, with_trials=estimates or not as_json)
    if not found.has_label_times:
        log.info("%s has no labeled_at, so each label is taken as known from its prediction on", model)
    if as_json:
        print_json(to_builtins(found.track_record) if estimates else list(map(_incident_json, found.incidents)))
        return
    if estimates:
        _show_track_record(found)
        return
    span = f"from {found.start:%Y-%m-%d %H:%M} to {readable_time(found.end)}"
    heading(
        f"{len(found.incidents)} alerts {span}" if chosen.floors or found.incidents else f"{model} has no floors yet"
    )
    table(["alert", "on", "fired", "lasted"], map(_incident_cells, found.incidents), left=3)
    if chosen.estimates:
        _show_track_record(found)
    _show_suggestions(found)


def _incident_json(incident: Incident) -> Json:
    return {
        "name": incident.name,
        "severity": incident.severity,
        "metric": incident.labels.metric,
        "window": incident.labels.window,
        "labels": incident.labels.as_mapping(),
        "state": incident.state,
        "fired_at": format_time(incident.fired_at),
        "resolved_at": incident.resolved_at and format_time(incident.resolved_at),
    }


def _incident_cells(incident: Incident) -> list[str]:
    lasted = "still firing"
    if incident.resolved_at:
        lasted = f"{format_age(incident.resolved_at - incident.fired_at)}, {incident.state}"
    return [incident.name, incident.labels.subject, readable_time(incident.fired_at), lasted]


def _show_track_record(found: Backtest) -> None:
    record = found.track_record
    heading(
        "Estimates against what the labels said later" if record else "No estimate has been settled by its labels yet"
    )
    rows = [
        [
            one.metric,
            one.window,
            one.estimates,
            *map(format_value, (one.error, one.error_of_labels_so_far, one.width)),
            f"{one.coverage:.0%}",
        ]
        for one in record
    ]
    table(
        ["metric", "window", "estimates", "mean error", "error of the\nlabels so far", "interval's\nwidth", "it held"],
        rows,
        left=2,
    )


def _show_suggestions(found: Backtest) -> None:
    heading("Suggested floors" if found.suggestions else "No floors to suggest: no window held enough settled labels")
    rows = [
        [
            one.metric,
            one.window,
            format_value(one.median),
            format_value(one.lowest),
            f"{one.floor:.2f}",
            f"{one.share_below:.1%}",
        ]
        for one in found.suggestions
    ]
    table(["metric", "window", "median", "lowest", "floor", "time under it"], rows, left=2)
