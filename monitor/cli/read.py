"""Commands that read the store. They work beside a running daemon."""

import sys
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from monitor.cli import options, views
from monitor.cli.output import print_json, say
from monitor.errors import ConfigError, MonitorError
from monitor.text import suggest
from monitor.times import readable_time

if TYPE_CHECKING:
    from monitor.store.database import Store

_FLOOR_ALERTS = ("ClassifierBelowFloor", "ClassifierDegraded")
_TABLE_ROWS = 30


def _open_store(path: Path) -> tuple["Store", list[str]]:
    from monitor.config.urls import locate_store
    from monitor.store.database import Store

    url, names = locate_store(path)
    store = Store(url)
    click.get_current_context().call_on_close(store.close)
    return store.open(create=False), names


@click.command()
@options.common
@options.as_json
@click.option("--check", is_flag=True, help="Exit with 3 while a floor alert fires.")
def status(path: Path, as_json: bool, check: bool) -> None:
    """Show the latest results and alerts."""
    from monitor.store.status import read_status

    document = read_status(*_open_store(path), datetime.now(UTC))
    (print_json if as_json else views.show_status)(document)
    alerts = [alert for model in document["models"].values() for alert in model["alerts"]]
    if check and any(alert["state"] == "firing" and alert["name"] in _FLOOR_ALERTS for alert in alerts):
        sys.exit(3)


@click.command()
@click.argument("model")
@options.common
@click.option("--window", help="Only this window.")
@options.time_option("--from", "start", help="The first evaluation to show.")
@options.time_option("--to", "end", help="The last evaluation to show.")
@click.option("--limit", type=click.IntRange(1), help=f"Only the newest N rows.  [default: {_TABLE_ROWS} in a table]")
@click.option("--format", "format_", type=click.Choice(["table", "csv", "json"]), default="table")
@click.option("--restated", is_flag=True, help="Recompute them from the source, with the labels known today.")
def history(
    model: str,
    path: Path,
    window: str | None,
    start: datetime | None,
    end: datetime | None,
    limit: int | None,
    format_: str,
    restated: bool,
) -> None:
    """Show a model's recorded results."""
    from monitor.store.history import read_history

    store, names = _open_store(path)
    limit = limit or (_TABLE_ROWS if format_ == "table" and not start else None)
    rows = read_history(store, model, window, start, end, limit)
    if not rows and model not in names:
        raise ConfigError(f"there is no model {model!r} in the config or the store. {suggest(model, names)}")
    if restated:
        from monitor.config.load import load, pick_model
        from monitor.tasks.past import restate

        rows = restate(pick_model(load(path), model), rows, datetime.now(UTC))
    if format_ == "json":
        print_json(rows)
    elif format_ == "csv":
        _write_csv(rows)
    else:
        named = (
            (
                [
                    readable_time(row["evaluated_at"]).removesuffix(" UTC"),
                    row["window"],
                    f"{row['threshold']:g}" if row["threshold"] is not None else "",
                ],
                row,
            )
            for row in rows
        )
        views.entries_table(["evaluated, UTC", "window", "threshold"], named)
        if not rows:
            known = sorted({row["window"] for row in read_history(store, model, limit=100)})
            say(f"Nothing is recorded for that window and time. The newest windows: {', '.join(known) or 'none'}.")
        elif len(rows) == limit:
            say(f"The newest {limit} rows. For more, give --limit, --from or --format csv.")


def _write_csv(rows: list[dict[str, Any]]) -> None:
    """No cell can run as a formula: each is a number, a time, or a window's name, which starts with a digit."""
    import pandas as pd

    def flat(row: dict[str, Any]) -> dict[str, Any]:
        bounds = {
            f"{metric}_{side}": bound
            for metric, pair in row["intervals"].items()
            for side, bound in zip(("lower", "upper"), pair, strict=True)
        }
        return {key: value for key, value in row.items() if key != "intervals"} | bounds

    frame = pd.DataFrame(map(flat, rows)) if rows else pd.DataFrame(columns=["evaluated_at", "window", "threshold"])
    frame.to_csv(sys.stdout, index=False, lineterminator="\n")


@click.command()
@options.common
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    default="report.html",
    metavar="FILE",
    help="[default: report.html]",
)
def report(path: Path, output: Path) -> None:
    """Write the web page as one file that works offline."""
    from monitor.web.page import render_report

    store, names = _open_store(path)
    page = render_report(store, names, datetime.now(UTC))
    try:
        _require_replaceable(output, store)
        output.write_text(page, encoding="utf-8")
    except OSError as error:
        raise MonitorError(f"{output}: {error.strerror}. Name another file with -o FILE.") from None
    say(f"Wrote {output}")


def _require_replaceable(output: Path, store: "Store") -> None:
    """Only a web page is overwritten, so the store, the config and the sources are safe under any name."""
    is_the_stores = store.is_file and str(output.resolve()).startswith(f"{Path(str(store.url.database)).resolve()}-")
    start = b""
    if output.is_file():
        with output.open("rb") as file:
            start = file.read(100).lstrip().lower()
    if is_the_stores or (start and not start.startswith((b"<!doctype html", b"<html"))):
        raise ConfigError(f"{output} is not a web page, and is never overwritten. Name another file with -o FILE.")
