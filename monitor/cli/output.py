"""Tables, prose and progress on a terminal. Text from users' data is never taken as markup or control codes."""

import json
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import click

from monitor.text import printable


def print_json(document: Any) -> None:
    click.echo(json.dumps(document, indent=2 if sys.stdout.isatty() else None, allow_nan=False))


def heading(text: str) -> None:
    click.secho(printable(text), bold=True)


def say(text: str = "", colour: str | None = None, indent: str = "") -> None:
    text = printable(text)
    if sys.stdout.isatty():
        text = click.wrap_text(
            text, min(shutil.get_terminal_size().columns, 120), subsequent_indent=indent + "  ", initial_indent=indent
        )
    click.secho(text if sys.stdout.isatty() else indent + text, fg=colour)


def table(headers: Sequence[str], rows: Iterable[Sequence[object]], left: int = 1) -> None:
    """The first `left` columns hold words, and the others numbers."""
    import tabulate

    tabulate.MIN_PADDING = 0
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    if not cells:
        return
    titles = ["\n".join(map(printable, header.split("\n"))) for header in headers]
    room = shutil.get_terminal_size().columns - 2 if sys.stdout.isatty() else sys.maxsize
    for shown in range(len(headers), 0, -1):  # A row that wraps is unreadable, so the last columns give way.
        align = ["left" if index < left else "right" for index in range(shown)]
        lines = tabulate.tabulate(
            [row[:shown] for row in cells], titles[:shown], colalign=align, disable_numparse=True
        ).splitlines()
        if max(map(len, lines)) <= room or shown <= left + 1:
            break
    if shown < len(headers):
        lines.append(f"(A wider terminal shows {len(headers) - shown} more columns.)")
    click.echo("".join(f"  {line}\n" for line in lines))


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
