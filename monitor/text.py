"""Small pieces of wording that errors, messages, tables and the page share."""

from collections.abc import Iterable
from difflib import get_close_matches


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the near misses of a word, or else what there is to choose from."""
    folded = {choice.casefold(): choice for choice in choices}
    if near := get_close_matches(word.casefold(), folded, n=3, cutoff=0.65):
        return f"Did you mean {' or '.join(repr(folded[name]) for name in near)}?"
    names = list(folded.values())
    return f"Choose from: {', '.join(names[:40])}{', ...' if len(names) > 40 else ''}." if names else "There are none."


def printable(text: str) -> str:
    """Text from users' data with line breaks and control characters spelt out."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def format_value(value: float | None) -> str:
    if value is None:
        return "undefined"
    if abs(value) > 1:
        return f"{value:,.{0 if abs(value) >= 10 else 1}f}"
    return f"{value:.2g}" if 0 < abs(value) < 0.001 else f"{value:.3f}"


def format_count(count: float) -> str:
    return f"{count:,.1f}".removesuffix(".0")


def format_estimate(value: float | None, interval: Iterable[float] | None) -> str:
    if value is None or not interval:
        return format_value(value)
    return f"{format_value(value)} ({' to '.join(map(format_value, interval))})"
