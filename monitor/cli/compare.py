"""`monitor compare`."""

import sys
from datetime import UTC, datetime
from pathlib import Path

import click

from monitor import arguments
from monitor.cli import options, views
from monitor.cli.output import print_json
from monitor.results.comparisons import Standing
from monitor.results.documents import comparison_json
from monitor.text import printable


@click.command()
@click.argument("names", nargs=-1, metavar="[MODEL] A B")
@options.common
@click.option("--segment", metavar="COLUMN", help="A and B are values of this column, in the rows of MODEL.")
@click.option(
    "--window", type=arguments.window, metavar="DURATION", help="The rows to compare on.  [default: A's longest window]"
)
@options.now
@click.option("--require", multiple=True, metavar="METRIC", help="Exit with 3 unless B is better by it, beyond chance.")
@options.as_json
def compare(
    names: tuple[str, ...],
    path: Path,
    segment: str | None,
    window: str | None,
    now: datetime | None,
    require: tuple[str, ...],
    as_json: bool,
) -> None:
    """Tell whether model B does better than model A, the one that is deployed."""
    from monitor.config.load import load, pick_model
    from monitor.tasks.compare import compare_models, compare_values, require_comparable

    settings, now = load(path), now or datetime.now(UTC)
    if segment and len(names) == 2 and len(settings.models) == 1:
        names = (*settings.models, *names)
    if len(names) != (3 if segment else 2):
        raise click.UsageError("name two models, or a model, two values and their --segment.")
    model = pick_model(settings, names[0])
    require_comparable(model, require)
    if segment:
        comparison = compare_values(model, segment, *names[1:], window=window, now=now)
    else:
        comparison = compare_models(model, pick_model(settings, names[1]), window=window, now=now)
    if as_json:
        print_json(comparison_json(comparison))
    else:
        views.show_comparison(comparison)
    better = [metric for metric, found in comparison.metrics.items() if found.verdict is Standing.BETTER]
    if unmet := [metric for metric in require if metric not in better]:
        click.echo(printable(f"{comparison.b} is not shown to be better by {', '.join(unmet)}."), err=True)
        sys.exit(3)
