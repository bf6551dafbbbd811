"""One version of one file, and how to ask DuckDB about it."""

import glob
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

MOST_CACHED = 20_000
"""For how many versions of files we remember what was found in them."""


@dataclass(frozen=True)
class File:
    path: Path
    size: int
    modified_ns: int

    @classmethod
    def at(cls, path: Path) -> Self:
        status = path.stat()
        return cls(path.absolute(), status.st_size, status.st_mtime_ns)

    @property
    def is_gzipped(self) -> bool:
        return self.path.suffix.lower() == ".gz"

    @property
    def sql(self) -> str:
        """DuckDB takes every path for a glob."""
        return literal(glob.escape(str(self.path)))


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def ask(statement: str) -> list[Any]:
    import duckdb  # Takes time and memory, and most sources do without it.

    with duckdb.connect() as connection:
        return connection.execute(statement).fetchall()
