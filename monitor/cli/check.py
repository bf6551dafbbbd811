"""`monitor check`."""

import sys
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from monitor.cli import options, views
from monitor.cli.output import fail_with, heading, say, table
from monitor.errors import MonitorError

if TYPE_CHECKING:
    from monitor.tasks.check import Diagnosis


@click.command()
@options.common
@options.now
def check(path: Path, now: datetime | None) -> None:
    """Check the config against the data. Exits with 3 on a problem. Stores nothing."""
    from monitor.config.load import load
    from monitor.store.database import Store
    from monitor.tasks.check import diagnose

    settings, errors, diagnoses = load(path), [], []
    try:
        Store(settings.store).check()
    except MonitorError as error:
        errors.append(error)
    for name, model in settings.models.items():
        try:
            diagnoses.append(diagnose(model, now or datetime.now(UTC)))
            _show(name, diagnoses[-1])
        except MonitorError as error:
            errors.append(error)
    fail_with(errors)
    if problems := sum(len(diagnosis.problems) for diagnosis in diagnoses):
        say(f"{path} has {problems} {'problem' if problems == 1 else 'problems'}, listed above.", colour="red")
        sys.exit(3)
    if any(diagnosis.notes for diagnosis in diagnoses):
        say(f"{path} can run, but see the notes above.", colour="yellow")
    else:
        say(f"{path} is ready to run.", colour="green")


def _show(name: str, found: Diagnosis) -> None:
    heading(f"{name}: {found.source}")
    span = " to ".join(f"{moment:%Y-%m-%d %H:%M}" for moment in found.time_range or ())
    say(f"Predictions run from {span} UTC." if span else "There are no predictions yet.", indented=True)
    say()
    _show_tables(found)
    views.results_table(["window"], (([window], results.whole_model) for window, results in found.windows.items()))
    if found.indexes:
        say("Each cycle scans a table, for want of these:", colour="yellow", indented=True)
        click.echo("".join(f"    {statement}\n" for statement in found.indexes))
    for title, colour, texts in (("Note", "yellow", found.notes), ("Problem", "red", found.problems)):
        for text in texts:
            say(f"{title}: {text}", colour=colour, indented=True)
            say()


def _show_tables(found: Diagnosis) -> None:
    def shown(value: str | None) -> str:
        return "NULL" if value is None else repr(value[:40])

    values = [[one.source, shown(one.value), one.meaning, f"{one.rows:,}"] for one in found.label_values]
    table(["labels in", "value", "read as", "rows in a sample"], values, left=3)
    joins = [
        [
            one.source,
            f"{one.labels:,}",
            f"{one.matched / one.labels:.1%}" if one.labels else "",
            *(f"{count:,}" for count in (one.ids_with_several, one.ids_in_dispute, one.early, one.late_positives)),
        ]
        for one in found.joins
    ]
    headers = ["recent\nlabels", "match a\nprediction", "ids with\nseveral", "that\ndisagree", "before the\nprediction"]
    table(["join", *headers, "after the\nassumption"], joins)
    bad = [
        [f"no usable {one.lacking}", one.column, ", ".join(map(shown, one.examples)), f"{one.rows:,}"]
        for one in found.bad_rows
    ]
    table(["bad rows", "column", "examples", "rows"], bad, left=3)
    delays = [[one.outcome, f"{one.labels:,}", one.half_within, one.most_within] for one in found.delays]
    table(["label delay, rounded up", "labels", "half within", "95% within"], delays)
