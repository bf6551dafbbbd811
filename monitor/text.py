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
    if 0.9995 <= value < 1:  # It must not read as perfect.
        return f"{1 - float(f'{1 - value:.1g}'):.15g}"
    return f"{value:.2g}" if 0 < abs(value) < 0.001 else f"{value:.3f}"


def format_exact(number: float) -> str:
    """For a threshold or a limit, which someone may copy."""
    return repr(float(number)).removesuffix(".0")


def format_count(count: float) -> str:
    return f"{count:,.1f}".removesuffix(".0")


def format_estimate(value: float | None, interval: Iterable[float] | None) -> str:
    if value is None or not interval:
        return format_value(value)
    return f"{format_value(value)} ({' to '.join(map(format_value, interval))})"


def format_share(share: float) -> str:
    """As a percentage, with two digits that say something."""
    percent = 100 * share
    if 99.5 <= percent < 100:
        return f"{100 - float(f'{100 - percent:.1g}'):.12g}%"
    return (
        f"{percent:.0f}%"
        if percent >= 9.95 or not percent
        else f"{float(f'{percent:.2g}'):.12f}".rstrip("0").rstrip(".") + "%"
    )
