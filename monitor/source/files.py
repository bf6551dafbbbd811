"""Parquet and CSV files as a table. DuckDB reads them."""

import glob
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Self

import sqlalchemy as sa

from monitor.config.urls import FILE_ENDING, names_files
from monitor.errors import SchemaError, first_line
from monitor.source.csv_files import read_csv, select_from_csv
from monitor.source.file import MOST_CACHED, File, Selection, ask

__all__ = ["FileListing", "names_files"]


@dataclass(frozen=True)
class FileListing:
    """The files that a name or a glob matched at one moment."""

    folder: Path
    pattern: str
    files: tuple[File, ...]

    @classmethod
    def of(cls, pattern: str, source: sa.URL) -> Self:
        if source.get_backend_name() != "duckdb":
            raise SchemaError(
                f"{pattern} names a file, which only DuckDB reads. Give this model `source: duckdb://`, "
                "or load the file into your database."
            )
        folder = Path(str(source.query.get("file_search_path", ".")))
        return cls(folder, pattern, _matching(folder, pattern))

    @property
    def is_outdated(self) -> bool:
        return _matching(self.folder, self.pattern) != self.files

    def select(self, *, as_written: Collection[str] = ()) -> Selection:
        """In the columns `as_written`, 1.1 and 1.10 are two values."""
        if not self.files:
            raise SchemaError(
                f"no file matches {self.folder / self.pattern}. Relative paths start at the config's folder."
            )
        files = [file for file in self.files if file.size]
        if not files:
            raise SchemaError(f"{self.files[0].path} is empty. Export it again.")
        if self.pattern.lower().endswith(".parquet"):
            query = f"SELECT * FROM read_parquet([{', '.join(file.sql for file in files)}], union_by_name = true)"
            return Selection(query, _missing_somewhere({file: _parquet_columns(file) for file in files}), notes={})
        sheets = [read_csv(file) for file in files]
        selection = select_from_csv(sheets, as_written)
        missing = _missing_somewhere({sheet.file: sheet.columns for sheet in sheets})
        return replace(selection, faults={**selection.faults, **missing})


def _matching(folder: Path, pattern: str) -> tuple[File, ...]:
    path = Path(pattern).expanduser()
    if (folder / path).is_file():  # Its name may hold brackets.
        return (File.at(folder / path),)
    # So that *.csv doesn't pass over MARCH.CSV.
    any_case = FILE_ENDING.sub(lambda ending: "".join(map(_in_either_case, ending[0])), str(path))
    names = glob.glob(any_case, root_dir=folder, recursive=True)  # noqa: PTH207 (Path.glob takes hidden files too.)
    return tuple(File.at(folder / name) for name in sorted(set(names)) if (folder / name).is_file())


def _in_either_case(character: str) -> str:
    return f"[{character.lower()}{character.upper()}]" if character.isalpha() else character


@lru_cache(MOST_CACHED)
def _parquet_columns(file: File) -> tuple[str, ...]:
    import duckdb

    try:
        return tuple(name for name, *_ in ask(f"DESCRIBE FROM read_parquet({file.sql})"))
    except duckdb.Error as error:
        raise SchemaError(f"{file.path} can't be read as Parquet. Export it again: {first_line(error)}") from None


def _missing_somewhere(columns: Mapping[File, Sequence[str]]) -> dict[str, str]:
    """A column that one file lacks would be NULL in its rows, and a renamed label would go unnoticed."""
    everywhere = {name.lower(): name for names in columns.values() for name in names}
    faults: dict[str, str] = {}
    for file, names in columns.items():
        for lacking in everywhere.keys() - {name.lower() for name in names}:
            faults[lacking] = (
                f"{file.path} has no column {everywhere[lacking]!r}, though other files do. "
                "Add it there, or narrow the glob."
            )
    return faults
