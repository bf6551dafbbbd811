"""One version of one file, and how to ask DuckDB about it."""

import glob
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from monitor.source.sql import literal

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


@dataclass(frozen=True)
class Selection:
    """Some files as one SELECT. The mappings go by the columns' names in lower case."""

    query: str
    faults: Mapping[str, str]
    """Why a column would be misread, and what to do about it."""
    notes: Mapping[str, str]
    """Why a column is text, for when SQL takes it for a number."""


def ask(statement: str) -> list[Any]:
    import duckdb  # Takes time and memory, and most sources do without it.

    with duckdb.connect() as connection:
        return connection.execute(statement).fetchall()
