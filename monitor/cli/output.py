"""Tables, prose and progress on a terminal. Text from users' data is never taken as markup or control codes."""

import json
import shutil
import sys
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate
from typing import Any

import click

from monitor.errors import MonitorError
from monitor.text import printable

_INDENT = "  "
_WIDEST_PROSE = 120


def print_json(document: Any) -> None:
    click.echo(json.dumps(document, indent=2 if sys.stdout.isatty() else None, allow_nan=False))


def fail_with(errors: Sequence[MonitorError]) -> None:
    if errors:
        click.echo("\n".join(dict.fromkeys(map(str, errors))), err=True)
        sys.exit(max(error.exit_status for error in errors))


def heading(text: str) -> None:
    click.secho(printable(text), bold=True)


def say(text: str = "", *, colour: str | None = None, indented: bool = False) -> None:
    text, indent = printable(text), _INDENT if indented else ""
    if sys.stdout.isatty():
        width = min(shutil.get_terminal_size().columns, _WIDEST_PROSE)
        click.secho(click.wrap_text(text, width, initial_indent=indent, subsequent_indent=indent + _INDENT), fg=colour)
    else:
        click.echo(indent + text)


def table(headers: Sequence[str], rows: Iterable[Sequence[object]], *, left: int = 1) -> None:
    """The first `left` columns hold words, and the others numbers. A header may have two lines."""
    from rich.box import SIMPLE_HEAD
    from rich.cells import cell_len
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    columns = list(zip(*([printable(str(cell)) for cell in row] for row in rows), strict=True))
    if not columns:
        return
    titles = [[printable(line) for line in header.split("\n")] for header in headers]
    widths = [max(map(cell_len, {*title, *cells})) for title, cells in zip(titles, columns, strict=True)]
    ends = list(accumulate(width + len(_INDENT) for width in widths))
    room = shutil.get_terminal_size().columns if sys.stdout.isatty() else ends[-1]
    shown = max(bisect_right(ends, room), left + 1)  # A row that wraps is unreadable, so the last columns give way.

    drawn = Table(box=SIMPLE_HEAD, show_edge=False, padding=(0, 0, 0, 1), pad_edge=False)
    for place, (title, width) in enumerate(zip(titles[:shown], widths, strict=False)):
        drawn.add_column(Text("\n".join(title)), width=width, justify="left" if place < left else "right", no_wrap=True)
    # One tall row is drawn many times faster than a row for each line.
    drawn.add_row(*(Text("\n".join(cells)) for cells in columns[:shown]))
    console = Console(width=ends[-1], safe_box=True)
    lines = ["".join(segment.text for segment in line) for line in console.render_lines(drawn, pad=False)]
    if shown < len(headers):
        lines.append(f"(A wider terminal shows {len(headers) - shown} more columns.)")
    click.echo("".join(f"{_INDENT}{line.rstrip()}\n" for line in lines))


@contextmanager
def backfill_bars() -> Iterator[Callable[[str, float], None]]:
    """Gives a function that shows how far a model's backfill is, for as long as one is going on."""
    if not sys.stderr.isatty():
        yield lambda model, share: None
        return
    from threading import Lock

    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress, TaskID

    progress, lock = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False), Lock()
    tasks: dict[str, TaskID] = {}

    def show(model: str, share: float) -> None:
        with lock:
            if share < 1:
                if model not in tasks:
                    tasks[model] = progress.add_task(f"Counting {escape(printable(model))}", total=1)
                progress.start()
                progress.update(tasks[model], completed=share)
            elif model in tasks:
                progress.remove_task(tasks.pop(model))
                if not tasks:
                    progress.stop()

    try:
        yield show
    finally:
        if tasks:
            progress.stop()
