"""The YAML file as plain text values that remember their lines, with secrets filled in.

Scalars stay text until a key gives them a type. So `no`, `007` and `2026-03-01` mean what they say, quoted or not.
"""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta
from pathlib import Path
from typing import Any
from urllib.parse import quote

import yaml

from monitor.errors import ConfigError
from monitor.redaction import remember, remember_in_sql
from monitor.times import format_duration

MAX_BYTES = 1_000_000
MAX_DEPTH = 20
MAX_VALUES = 100_000

KeyPath = tuple[str | int, ...]

_REFERENCE = re.compile(r"\$(\$?)\{([^}]*)\}")
_SECRET_KEYS = {"webhook", "apprise", "secret", "token", "password"}
# By its name or its length. Masking the value of `X-Team: fraud` would blank that word out of every message.
_SECRET_HEADER = re.compile(r"auth|token|key|secret|passw|cookie|sign|: .{16}", re.IGNORECASE)
_SQL_KEYS = {"where", "query"}
_NULLS = {"", "~", "null", "Null", "NULL"}


class Document:
    def __init__(self, content: bytes, *, name: str, folder: Path, has_lines: bool = True) -> None:
        """Relative paths in it start at `folder`."""
        self.name, self.folder, self._has_lines = name, folder, has_lines
        self.problems: list[tuple[KeyPath, str]] = []
        self._lines: dict[KeyPath, int] = {(): 1}
        self._values_read = 0
        root = self._compose(content)
        if not isinstance(root, yaml.MappingNode):
            raise ConfigError(f"{name}:1: expected keys such as `source` and `models`. `monitor init URL` writes them.")
        self.data: dict[str, Any] = self._read(root, ())

    @classmethod
    def from_file(cls, path: Path) -> Document:
        try:
            with path.open("rb") as file:
                return cls(file.read(MAX_BYTES + 1), name=str(path), folder=path.absolute().parent)
        except OSError as error:
            raise ConfigError(
                f"{path}: {error.strerror}. Name the config with -c FILE, or write one with `monitor init URL`."
            ) from None

    @classmethod
    def from_mapping(cls, mapping: Mapping[str, Any]) -> Document:
        """It means what it would in a file in the working folder."""
        content = yaml.safe_dump(_as_written(mapping), sort_keys=False, encoding="utf-8")
        return cls(content, name="config", folder=Path.cwd(), has_lines=False)

    def place(self, path: Sequence[str | int]) -> str:
        """`file:line: key`"""
        key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path).lstrip(".")
        where = f"{self.name}:{self._line(tuple(path))}" if self._has_lines else self.name
        return f"{where}: {key}" if key else where

    def _line(self, path: KeyPath) -> int:
        """That of the nearest enclosing key, if this one is not written out."""
        return self._lines.get(path) or self._line(path[:-1])

    def error(self, problems: Sequence[tuple[KeyPath, str]]) -> ConfigError:
        in_order = sorted({(self._line(path), f"{self.place(path)}: {text}") for path, text in problems})
        return ConfigError("\n".join(text for _, text in in_order))

    def _compose(self, content: bytes) -> yaml.Node | None:
        if len(content) > MAX_BYTES:
            raise ConfigError(f"{self.name}: over the limit of {MAX_BYTES:,} bytes. Is this the config file?")
        try:
            depth = 0
            for event in yaml.parse(content, yaml.BaseLoader):
                depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
                if depth > MAX_DEPTH:
                    raise self._too_deep(event.start_mark.line + 1 if event.start_mark else 1)
            root: yaml.Node | None = yaml.compose(content, yaml.BaseLoader)
        except yaml.MarkedYAMLError as error:  # Its own text quotes the line, which may hold a password.
            mark = error.problem_mark or error.context_mark
            raise ConfigError(
                f"{self.name}:{mark.line + 1 if mark else 1}: not valid YAML: {error.problem}. Indent with spaces, "
                "close brackets and quotes, and quote a value that holds ': ', or '${...}' inside brackets."
            ) from None
        except yaml.reader.ReaderError as error:
            raise ConfigError(f"{self.name}: byte {error.position}: {error.reason}. Save the file as UTF-8.") from None
        return root

    def _too_deep(self, line: int) -> ConfigError:
        return ConfigError(f"{self.name}:{line}: nested over the limit of {MAX_DEPTH} levels. Flatten it.")

    def _read(self, node: yaml.Node, path: KeyPath, depth: int = 0) -> Any:
        self._values_read += 1
        if self._values_read > MAX_VALUES:
            raise ConfigError(f"{self.name}: over the limit of {MAX_VALUES:,} values, aliases included. Split it.")
        if depth > MAX_DEPTH:
            raise self._too_deep(node.start_mark.line + 1)
        if isinstance(node, yaml.MappingNode):
            return self._read_mapping(node, path, depth + 1)
        if isinstance(node, yaml.SequenceNode):
            self._lines |= {(*path, index): item.start_mark.line + 1 for index, item in enumerate(node.value)}
            return [self._read(item, (*path, index), depth + 1) for index, item in enumerate(node.value)]
        assert isinstance(node, yaml.ScalarNode)
        if not node.style and node.value in _NULLS:
            return None
        text = _REFERENCE.sub(lambda reference: self._fill(reference, path), node.value)
        is_secret_header = "headers" in path and (text != node.value or _SECRET_HEADER.search(f"{path[-1]}: {text}"))
        if path[0] in ("notify", "auth") and (path[-1] in _SECRET_KEYS or is_secret_header):
            remember(text)
        return text

    def _read_mapping(self, node: yaml.MappingNode, path: KeyPath, depth: int) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key_node, value_node in sorted(node.value, key=lambda pair: pair[0].value != "<<"):
            if not isinstance(key_node, yaml.ScalarNode):
                self.problems.append((path, "a key must be plain text. Remove the brackets around it."))
            elif (key := key_node.value) == "<<":
                for base in value_node.value if isinstance(value_node, yaml.SequenceNode) else [value_node]:
                    if isinstance(values := self._read(base, path, depth), dict):
                        merged = values | merged
                    else:
                        self.problems.append((path, "`<<` takes an alias of a mapping, as in `<<: *defaults`."))
            else:
                if key in own:
                    first = self._lines[(*path, key)]
                    self.problems.append(((*path, key), f"this key is also on line {first}. Keep one of the two."))
                self._lines[(*path, key)] = key_node.start_mark.line + 1
                own[key] = self._read(value_node, (*path, key), depth)
        return {key: value for key, value in (merged | own).items() if value is not None}

    def _fill(self, reference: re.Match[str], path: KeyPath) -> str:
        escaped, name = reference.groups()
        if escaped:
            return reference[0][1:]
        try:
            if name.startswith("file:"):
                value = (self.folder / name.removeprefix("file:")).read_text("utf-8-sig").rstrip("\r\n")
            else:
                value = os.environ[name]
        except KeyError:
            self.problems.append((path, f"the environment variable {name} is not set. Export it, or write the value."))
            return ""
        except (OSError, ValueError) as error:
            self.problems.append((path, f"cannot read {name}: {getattr(error, 'strerror', 'it is not UTF-8 text')}."))
            return ""
        if path[-1] in _SQL_KEYS or path[-2:-1] == ("rules",):
            remember_in_sql(value)
        before, after = reference.string[: reference.start()], reference.string[reference.end() :]
        in_credentials = re.fullmatch(r"[\w+]+://[^@]*", before) and "@" in after
        return quote(value, safe="") if in_credentials else value


def _as_written(value: object) -> object:
    """A Python value as the text, lists and mappings that a file would hold."""
    if isinstance(value, Mapping):
        return {str(key): _as_written(item) for key, item in value.items()}
    if isinstance(value, timedelta):
        return format_duration(value)
    if isinstance(value, Iterable) and not isinstance(value, str | bytes):
        return [_as_written(item) for item in value]
    return None if value is None else str(value)
