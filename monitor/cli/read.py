"""Commands that read the store. They work beside a running daemon."""

import csv
import sys
from datetime import UTC, datetime
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import click

from monitor.cli import options, views
from monitor.cli.output import print_json, say
from monitor.config.document import Document
from monitor.errors import ConfigError, MonitorError
from monitor.results.documents import Json, flattened, record_json, status_document
from monitor.results.history import Record
from monitor.text import format_exact, printable
from monitor.times import readable_time

if TYPE_CHECKING:
    from monitor.store.database import Store

_TABLE_ROWS = 30


def _open_store(path: Path) -> tuple[Store, list[str]]:
    from monitor.config.urls import locate_store
    from monitor.store.database import Store

    url, names = locate_store(Document.from_file(path))
    store = Store(url)
    click.get_current_context().call_on_close(store.close)
    return store.open_to_read(), names


@click.command()
@options.common
@options.as_json
@click.option("--check", is_flag=True, help="Exit with 3 while a floor alert fires, or 4 if that is not known.")
def status(path: Path, as_json: bool, check: bool) -> None:
    """Show the latest results and alerts."""
    from monitor.store.status import read_reports

    reports = read_reports(*_open_store(path), datetime.now(UTC))
    if as_json:
        print_json(status_document(reports))
    else:
        views.show_status(reports)
    if check and any(report.breaches_a_floor for report in reports.values()):
        sys.exit(3)
    if check and (unknown := [name for name, report in reports.items() if report.is_unknown]):
        click.echo(printable(f"Stale, unmeasured, or without a verdict on a floor: {', '.join(unknown)}."), err=True)
        sys.exit(4)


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
    from monitor.config.urls import locate_store
    from monitor.store.history import Selection, read_history, read_history_as_json
    from monitor.tasks.history import recorded

    store, configured = locate_store(Document.from_file(path))
    limit = limit or (_TABLE_ROWS if format_ == "table" and not start else None)
    ask = partial(recorded, store, model, configured=configured)
    selection = Selection(window=window, start=start, end=end, limit=limit)
    write = _write_csv if format_ == "csv" else print_json
    if format_ != "table" and not restated:
        return write(ask(selection, read=partial(read_history_as_json, floats=str if format_ == "csv" else float)))
    records = ask(selection, read=read_history)
    if restated:
        from monitor.config.load import load, pick_model
        from monitor.tasks.restate import restate

        records = restate(pick_model(load(path), model), records, datetime.now(UTC))
    if format_ != "table":
        write([record_json(record) for record in records])
    elif records:
        views.results_table(["evaluated, UTC", "window", "threshold"], [(_names(one), one.result) for one in records])
        if any(record.restated for record in records):
            say("r: restated, with labels and settings from after that time.")
        if len(records) == limit:
            say(f"The newest {limit} rows. For more, give --limit, --from or --format csv.")
    else:
        known = sorted({record.window for record in ask(Selection(limit=100), read=read_history)})
        say(f"Nothing is recorded for that window and time. The newest windows: {', '.join(known) or 'none'}.")
    return None


def _names(record: Record) -> list[str]:
    threshold = "" if record.threshold is None else format_exact(record.threshold)
    time = readable_time(record.evaluated_at).removesuffix(" UTC")
    return [f"{time} r" if record.restated else time, record.window, threshold]


def _write_csv(documents: list[Json]) -> None:
    """No cell can run as a formula: each is a number, a time, or a window's name, which starts with a digit."""
    rows = list(map(flattened, documents))
    found = dict.fromkeys(chain(["evaluated_at", "window", "threshold"], *dict.fromkeys(map(tuple, rows))))
    columns = [*(name for name in found if name != "restated"), "restated"]
    csv.writer(sys.stdout, lineterminator="\n").writerows(chain([columns], (map(row.get, columns) for row in rows)))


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
    from monitor.web.page.render import render_report

    store, names = _open_store(path)
    page = render_report(store, names, datetime.now(UTC))
    try:
        _require_replaceable(output, store)
        output.write_text(page, encoding="utf-8")
    except OSError as error:
        raise MonitorError(f"{output}: {error.strerror}. Name another file with -o FILE.") from None
    say(f"Wrote {output}")


def _require_replaceable(output: Path, store: Store) -> None:
    """Only a web page is overwritten, so the store, the config and the sources are safe under any name."""
    is_the_stores = store.is_file and str(output.resolve()).startswith(f"{Path(str(store.url.database)).resolve()}-")
    start = b""
    if output.is_file():
        with output.open("rb") as file:
            start = file.read(100).lstrip().lower()
    if is_the_stores or (start and not start.startswith((b"<!doctype html", b"<html"))):
        raise ConfigError(f"{output} is not a web page, and is never overwritten. Name another file with -o FILE.")
