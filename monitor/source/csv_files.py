"""CSV files as people save them.

DuckDB reads them, but is told their layout. Its sniffer takes a file with one ragged row for a single column, or
skips every row above that one. With the layout spelt out, the reader refuses such a row by its line.
"""

import csv
import gzip
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice

from monitor.errors import SchemaError, first_line
from monitor.source.csv_types import Sighting, form_of, separator_fault, typed, why_text
from monitor.source.file import MOST_CACHED, File, Selection, ask
from monitor.source.sql import identifier, literal

_LINES_SEARCHED = 30
_SEPARATORS = ",;\t|"
_OPTIONS = """quote = '"', escape = '"', comment = '', hive_partitioning = false, auto_detect = false, header = true"""


@dataclass(frozen=True)
class Layout:
    separator: str
    lines_above_header: int
    header: tuple[str, ...]
    """With an empty name for a column that has none, such as pandas's index."""

    def select(self, files: Sequence[File]) -> str:
        """Each named column as text, of the rows that hold anything."""
        declared = ", ".join(f"c{position}: 'VARCHAR'" for position in range(len(self.header)))
        cells = {name: f"nullif(trim(c{position}), '')" for position, name in enumerate(self.header) if name}
        listed = ", ".join(f"{cell} AS {identifier(name)}" for name, cell in cells.items())
        return (
            f"SELECT {listed} FROM read_csv([{', '.join(file.sql for file in files)}], {_OPTIONS}, "
            f"compression = '{'gzip' if files[0].is_gzipped else 'none'}', delim = {literal(self.separator)}, "
            f"skip = {self.lines_above_header}, columns = {{{declared}}}) "
            f"WHERE coalesce({', '.join(cells.values())}) IS NOT NULL"
        )


@dataclass(frozen=True)
class Sheet:
    """What one file was found to hold."""

    file: File
    layout: Layout
    sightings: tuple[Sighting, ...]

    @property
    def columns(self) -> list[str]:
        return [name for name in self.layout.header if name]


@lru_cache(MOST_CACHED)
def read_csv(file: File) -> Sheet:
    """Reads all of it, since a column's last value may be unlike the others."""
    import duckdb

    try:
        layout = _layout(file)
        cells = f"({layout.select([file])}) UNPIVOT (m_value FOR m_column IN (COLUMNS(*)))"
        found = ask(f"SELECT m_column, {form_of('m_value')}, min(m_value) FROM {cells} GROUP BY ALL")
    except (duckdb.Error, OSError, EOFError) as error:
        raise SchemaError(f"{file.path}: {_explain(error)}") from None
    return Sheet(file, layout, tuple(Sighting.of(*row) for row in found))


def select_from_csv(sheets: Sequence[Sheet], as_written: Collection[str]) -> Selection:
    alike: defaultdict[Layout, list[File]] = defaultdict(list)
    for sheet in sheets:
        alike[sheet.layout].append(sheet.file)
    texts = " UNION ALL BY NAME ".join(layout.select(files) for layout, files in alike.items())

    names = {name.lower(): name for sheet in sheets for name in sheet.columns}
    sightings = [sighting for sheet in sheets for sighting in sheet.sightings]
    kept = {name.lower() for name in as_written}
    columns = [f"{typed(name, sightings, as_written=key in kept)} AS {identifier(name)}" for key, name in names.items()]
    faults = {key: fault for key in names.keys() - kept if (fault := separator_fault(names[key], sightings))}
    notes = {key: note for key, name in names.items() if (note := why_text(name, sightings))}
    return Selection(f"SELECT {', '.join(columns)} FROM ({texts})", faults, notes)


def _layout(file: File) -> Layout:
    """The header is the first line that fills most of the cells of the line below it, which a title does not."""
    opener = gzip.open if file.is_gzipped else open
    with opener(file.path, "rt", encoding="utf-8-sig", errors="replace") as text:
        lines = [(above, line) for above, line in enumerate(islice(text, _LINES_SEARCHED)) if line.strip()]
    if any("\0" in line for _, line in lines):
        raise SchemaError(f"{file.path}: it is not in UTF-8, or is no text. Save the file as CSV UTF-8.")
    for (above, line), (_, next_line) in zip(lines, lines[1:] + lines[-1:], strict=True):
        separator = max(_SEPARATORS, key=line.count)
        cells, cells_below = _cells(line, separator), _cells(next_line, separator)
        names = [name.lower() for name in cells if name]
        if min(len(names), len(cells_below)) < 2 or len(names) <= max(len(cells), len(cells_below)) / 2:
            continue
        if twice := next((name for name in names if names.count(name) > 1), None):
            raise SchemaError(f"{file.path}: its header has {twice!r} twice. Give each column a name of its own.")
        while not cells[-1]:  # The reader allows empty cells at the end of a row.
            cells.pop()
        return Layout(separator, above, tuple(cells))
    raise SchemaError(
        f"{file.path}: found no header. Name the columns in its first line, parted by commas, semicolons, tabs or |."
    )


def _cells(line: str, separator: str) -> list[str]:
    start = line[: csv.field_size_limit()]
    return [cell.strip() for cell in next(csv.reader([start], delimiter=separator, skipinitialspace=True))]


def _explain(error: Exception) -> str:
    """DuckDB gives the cause some lines down, among options that a config has no place for."""
    text = str(error)
    line = re.search(r"CSV Error on Line: (\d+)", text)
    place = f"line {line[1]}" if line else "it"
    if "not utf-8 encoded" in text:
        return f"{place} is not in UTF-8. Save the file as CSV UTF-8."
    if widths := re.search(r"Expected Number of Columns: (\d+) Found: (\d+)", text):
        fewer_or_more = "fewer" if int(widths[2]) < int(widths[1]) else "more"
        return (
            f"{place} has {fewer_or_more} cells than the header's {widths[1]}. "
            "Remove any title, total or line of spaces, and put quotes around a value that holds the separator."
        )
    if "unterminated quote" in text:
        return f"{place} has a stray quote. Close it, or double it inside a quoted value."
    if "sniffing" in text or "state machine" in text:
        return "it has a stray quote, or line endings of two kinds. Open it in an editor and save it as CSV again."
    return f"it can't be read as CSV. Export it again: {first_line(error)}"
