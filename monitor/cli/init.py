"""The command that writes a first config, and its questions."""

import sys
from datetime import UTC, datetime
from pathlib import Path
from string import ascii_lowercase
from typing import TYPE_CHECKING

import click

from monitor.cli import options, views
from monitor.cli.output import heading, say
from monitor.times import format_time

if TYPE_CHECKING:
    from monitor.discovery.draft import Question
    from monitor.tasks.init import Trial, Written


@click.command()
@click.argument("addresses", nargs=-1, required=True, metavar="URL | FILE...")
@options.common
@click.option("--table", help="The table of predictions.")
@click.option("--threshold", type=float, help="The deployed threshold.")
@click.option("--ask/--no-ask", default=None, help="Ask what the data can't tell.  [default: on a terminal]")
def init(addresses: tuple[str, ...], path: Path, table: str | None, threshold: float | None, ask: bool | None) -> None:
    """Look at a database or at files, and write a config.

    FILEs are CSV or Parquet, or globs in quotes: the predictions first, and then any labels.
    """
    from monitor.tasks.init import write_config

    may_ask = sys.stdin.isatty() and sys.stdout.isatty() if ask is None else ask
    asking = _ask if may_ask else lambda question: []
    written = write_config(path, list(addresses), asking, table=table, threshold=threshold, now=datetime.now(UTC))
    click.echo(written.text)
    if written.trial:
        _show_trial(written.trial)
    heading(f"Wrote {path}. Next:")
    for step in _next_steps(written):
        say(f"- {step}")


def _ask(question: Question) -> list[str]:
    """Candidates have letters, since they may themselves be numbers."""
    by_letter = dict(zip(ascii_lowercase, question.candidates, strict=False))
    if not by_letter and not question.read:
        return []

    def read(text: str) -> list[str]:
        words = text.replace(",", " ").split()
        if all(word in by_letter for word in words) and (len(words) <= 1 or question.several):
            return [by_letter[word] for word in dict.fromkeys(words)]
        if not question.read:
            raise click.BadParameter(f"give {'some' if question.several else 'one'} of {', '.join(by_letter)}.")
        try:
            question.read(text)
        except ValueError as error:
            raise click.BadParameter(str(error)) from None
        return [text.strip()]

    say(question.text)
    for letter, candidate in by_letter.items():
        say(f"{letter}) {candidate}", indented=True)
    hint = f"{'one or more letters; ' if question.several else ''}Enter leaves it blank"
    answer: list[str] = click.prompt(f"{question.key} ({hint})", default="", show_default=False, value_proc=read)
    say()
    return answer


def _show_trial(trial: Trial) -> None:
    if trial.as_of:
        heading(f"The predictions end long ago. With --now {format_time(trial.as_of)}, this config gives:")
    elif trial.windows:
        heading("This config gives:")
    views.results_table(["window"], (([name], window.whole_model) for name, window in trial.windows.items()))
    for title, colour, texts in (("Note", "yellow", trial.notes), ("Problem", "red", trial.problems)):
        for text in texts:
            say(f"{title}: {text}", colour=colour, indented=True)
            say()


def _next_steps(written: Written) -> list[str]:
    steps = [f"Set {name} in the environment. It is not written to the file." for name in written.variables]
    for question in written.questions:
        candidates = f" Candidates: {' | '.join(question.candidates)}" if question.candidates else ""
        steps.append(f"Fill in `{question.key}`. {question.text}{candidates}")
    if written.trial:
        steps.append("Mend the problems above." if written.trial.problems else "See that the counts are as you expect.")
    return [*steps, *written.notes, "Run `monitor check`, and then `monitor run`."]
