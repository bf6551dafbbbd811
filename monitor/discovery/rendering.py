"""A draft as YAML, with its reasons and questions as comments."""

import json
import re
import textwrap
from collections.abc import Iterator

from monitor.config.document import KeyPath
from monitor.discovery.draft import Question, Setting
from monitor.text import printable

_WIDTH = 110
_ORDER = (
    *("table", "query", "value", "where", "columns", "id", "predicted_at", "score", "decision", "threshold", "label"),
    *("labeled_at", "weight", "amount", "scores", "flagged", "unflagged", "classes", "positive", "negative", "repeats"),
    *("labels", "within", "pick", "assume_negative_after", "assume_negative_for", "maturity", "window_by", "segments"),
    "windows",
)

type Entry = Setting | Question


def model_lines(entries: list[Entry]) -> list[str]:
    return list(_block(entries, depth=0))


def quoted(text: str) -> str:
    """Text from the users' data, which must not be taken for YAML or for a variable."""
    is_plain = re.fullmatch(r"-?\w[\w./-]*", text) and text.lower() != "null"
    return text if is_plain else json.dumps(text.replace("${", "$${"), ensure_ascii=not text.isprintable())


def comment(text: str) -> list[str]:
    return [f"# {line}" for line in textwrap.wrap(printable(text), _WIDTH, break_on_hyphens=False)]


def _block(entries: list[Entry], *, depth: int) -> Iterator[str]:
    by_key: dict[str | int, list[Entry]] = {}
    for entry in sorted(entries, key=lambda entry: _rank(entry.path, depth)):
        by_key.setdefault(entry.path[depth], []).append(entry)
    for key, group in by_key.items():
        if len(group[0].path) == depth + 1:
            yield from _leaf(quoted(str(key)), group[0])
        elif isinstance(key, str):
            yield f"{key}:"
            yield from (f"  {line}" for line in _block(group, depth=depth + 1))
        elif len(by_key) == 1:  # A list of one needs no dash.
            yield from _block(group, depth=depth + 1)
        else:
            first, *rest = _block(group, depth=depth + 1)
            yield from (f"- {first}", *(f"  {line}" for line in rest))


def _rank(path: KeyPath, depth: int) -> int:
    key = path[depth]
    if isinstance(key, int):
        return key
    return _ORDER.index(key) if key in _ORDER and path[:depth] != ("classes",) else len(_ORDER)


def _leaf(key: str, entry: Entry) -> Iterator[str]:
    if isinstance(entry, Question):
        yield from comment(f"QUESTION: {entry.text}")
        yield from (f"#   {printable(candidate)}" for candidate in entry.candidates)
        # A key without a value gets its default, where an empty text is refused. A threshold has no default.
        yield f"{key}: " if entry.path == ("threshold",) else f'{key}: ""'
        return
    value = quoted(entry.value) if isinstance(entry.value, str) else f"[{', '.join(map(quoted, entry.value))}]"
    line = f"{key}: {value}"
    if len(line) + len(entry.reason) > _WIDTH:
        yield from (*comment(entry.reason), line)
    else:
        yield f"{line}  # {printable(entry.reason)}" if entry.reason else line
