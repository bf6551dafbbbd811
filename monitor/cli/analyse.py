"""Commands that ask the source what would be, or would have been."""

import logging
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import click

from monitor.cli import options
from monitor.cli.output import heading, print_json, say, table
from monitor.errors import ConfigError
from monitor.text import format_count, format_estimate, format_value
from monitor.times import format_age, parse_time, readable_time

log = logging.getLogger(__name__)

_MOST_CYCLES = 10_000_000


@click.command()
@click.argument("model")
@options.common
@click.option(
    "--window", type=options.window_, metavar="DURATION", help="The rows to tune on.  [default: the longest window]"
)
@options.now
@click.option("--maximize", metavar="METRIC", help="Such as precision, recall, f1, f2 or f0.5.  [default: f1]")
@click.option("--fp-cost", type=options.amount, metavar="N", help="The price of a false positive, to minimize cost.")
@click.option("--fn-cost", type=options.amount, metavar="N", help="The price of a false negative.")
@click.option("--max-fpr", type=options.share, metavar="SHARE")
@click.option("--min-precision", type=options.share, metavar="SHARE")
@click.option("--min-recall", type=options.share, metavar="SHARE")
@click.option("--max-flagged-per-day", type=options.amount, metavar="N")
@click.option("--max-false-alarms-per-day", type=options.amount, metavar="N")
@options.as_json
def tune(
    model: str,
    path: Path,
    window: str | None,
    now: datetime | None,
    maximize: str | None,
    fp_cost: float | None,
    fn_cost: float | None,
    as_json: bool,
    **limits: float | None,
) -> None:
    """Find the best threshold for a metric or a cost."""
    from monitor.config.load import load, pick_model
    from monitor.scoring.advice import Constraint, Goal
    from monitor.tasks.tune import tune

    if (fp_cost is None) != (fn_cost is None) or (maximize and fp_cost is not None):
        raise click.UsageError("give either --maximize, or both --fp-cost and --fn-cost.")
    constraints = tuple(
        Constraint(key[4:], limit, key.startswith("max")) for key, limit in limits.items() if limit is not None
    )
    goal = Goal((maximize or "f1") if fp_cost is None else None, fp_cost or 0, fn_cost or 0, constraints)
    settings = pick_model(load(path), model)
    window = window or max(settings.windows, key=settings.window_minutes.__getitem__)
    advice = tune(settings, window, goal, now or datetime.now(UTC))
    if as_json:
        return print_json(advice)
    return _show_advice(
        advice,
        list(
            dict.fromkeys(
                [
                    "precision",
                    "recall",
                    "f1",
                    goal.metric or "cost",
                    *(c.metric for c in constraints),
                    "flagged_per_day",
                ]
            )
        ),
    )


def _show_advice(advice: dict[str, Any], metrics: list[str]) -> None:
    heading(f"Thresholds over the {advice['window']} to {readable_time(advice['end'])}")
    marks = {advice["deployed"]["threshold"]: "deployed", advice["threshold"]: "advised"}
    points = {one["threshold"]: one for one in (advice["deployed"], *advice["table"]) if one["threshold"] is not None}
    rows = (
        [threshold, *(format_value(points[threshold][name]) for name in metrics), marks.get(threshold, "")]
        for threshold in sorted(points, reverse=True)
    )
    table(["threshold", *metrics, ""], rows, left=0)
    pair = (advice, advice["deployed"])
    table(
        ["", "advised", "deployed"],
        [
            ["threshold", *("varies" if point["threshold"] is None else point["threshold"] for point in pair)],
            *(
                [name, *(format_estimate(point[name], point["intervals"].get(name)) for point in pair)]
                for name in metrics
            ),
            *([name, *(format_count(point[name]) for point in pair)] for name in ("tp", "fp", "fn", "tn")),
        ],
    )
    for notice in advice["notices"]:
        say(notice, "yellow")
    say(advice["rationale"])


@click.command()
@click.argument("model")
@options.common
@options.time_option("--from", "start", help="The first cycle.  [default: 30 days before the last]")
@options.time_option("--to", "end", help="The last cycle.  [default: the present]")
@options.now
@options.as_json
def backtest(
    model: str, path: Path, start: datetime | None, end: datetime | None, now: datetime | None, as_json: bool
) -> None:
    """Show the alerts that the floors would have raised, and suggest floors."""
    import numpy as np

    from monitor.alerting.replay import replayable
    from monitor.config.load import load, pick_model
    from monitor.tasks.past import Past

    settings = pick_model(load(path), model)
    end = end or now or datetime.now(UTC).replace(second=0, microsecond=0)
    start = start or end - timedelta(days=30)
    step = max(settings.interval.total_seconds(), 60)  # Windows move by the minute.
    if not 0 <= (end - start).total_seconds() / step <= _MOST_CYCLES:
        raise ConfigError(f"--from must come before --to, by at most {_MOST_CYCLES:,} cycles.")
    past, times = Past(settings, start, end, end), np.arange(start.timestamp(), end.timestamp() + 1, step)
    if not past.dated:
        log.info("%s has no labeled_at, so each label is taken as known from its prediction on", model)
    if len(list(replayable(settings))) < len(settings.floors):
        log.warning("floors on curve areas are not replayed")
    incidents = past.incidents(times)
    if as_json:
        return print_json(incidents)
    heading(
        f"{len(incidents)} alerts from {start:%Y-%m-%d %H:%M} to {end:%Y-%m-%d %H:%M} UTC"
        if settings.floors
        else f"{model} has no floors yet"
    )
    table(["alert", "on", "fired", "lasted"], map(_incident_cells, incidents), left=3)
    suggestions = past.suggested_floors(times)
    heading("Suggested floors" if suggestions else "No floors to suggest: no window held 30 settled labels")
    rows = (
        [
            one["metric"],
            one["window"],
            format_value(one["median"]),
            format_value(one["lowest"]),
            f"{one['floor']:.2f}",
            f"{one['share_below']:.1%}",
        ]
        for one in suggestions
    )
    return table(["metric", "window", "median", "lowest", "floor", "time under it"], rows, left=2)


def _incident_cells(incident: dict[str, Any]) -> list[str]:
    from monitor.alerting.facts import subject

    fired, resolved = incident["fired_at"], incident["resolved_at"]
    lasted = format_age(parse_time(resolved) - parse_time(fired)) if resolved else "still firing"
    return [incident["name"], subject(incident["labels"]), readable_time(fired), lasted]
