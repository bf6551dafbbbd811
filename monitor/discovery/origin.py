"""What init was pointed at, and how a config names it."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from sqlalchemy import URL

from monitor.config.urls import FILES_SOURCE, SECRET_OPTION, source_url
from monitor.errors import ConfigError
from monitor.source.files import names_files


@dataclass(frozen=True, kw_only=True)
class Origin:
    url: URL
    written: str
    """With variables in place of its secrets."""
    variables: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    """As seen from the config's folder."""

    @classmethod
    def of(cls, addresses: Sequence[str], config: Path) -> Self:
        folder = config.resolve().parent
        if all(names_files(address) and "://" not in address for address in addresses):
            _refuse_parts(addresses)
            files = tuple(_seen_from(folder, address) for address in addresses)
            return cls(url=source_url(FILES_SOURCE, folder), written=FILES_SOURCE, files=files)
        if len(addresses) > 1:
            raise ConfigError("give one database URL, or only CSV and Parquet files, the predictions first.")
        try:
            url = source_url(addresses[0], Path.cwd())
        except ValueError as error:
            raise ConfigError(f"URL: {error}") from None
        written = _without_secrets(url, scheme=re.split("[+:]", addresses[0].strip())[0], folder=folder)
        return cls(url=url, written=written, variables=tuple(re.findall(r"\$\{(\w+)\}", written)))


def _seen_from(folder: Path, pattern: str) -> str:
    path = Path(os.path.normpath(Path(pattern).expanduser().absolute()))
    return str(path.relative_to(folder) if path.is_relative_to(folder) else path)


def _refuse_parts(files: Sequence[str]) -> None:
    """Only the first of the files that a shell made of a glob would be taken for the predictions."""
    parts = [file for file in files if re.sub(r"\d+", "0", file) == re.sub(r"\d+", "0", files[0])]
    if len(parts) > 1:
        glob = re.sub(r"\d[\d_-]*", "*", files[0])
        raise ConfigError(f"{parts[0]} and {parts[1]} look like parts of one table. Give a glob in quotes: '{glob}'")


def _without_secrets(url: URL, *, scheme: str, folder: Path) -> str:
    query = {key: value for key, value in url.query.items() if (key, value) != ("file_search_path", str(Path.cwd()))}
    for key in filter(SECRET_OPTION.search, url.query):
        query[key] = f"__DB_{key.upper()}__"
    file = Path(url.database or "")
    database = str(file.relative_to(folder)) if file.is_relative_to(folder) else url.database
    shown = url.set(drivername=scheme, query=query, database=database)
    text = shown.set(password="__DB_PASSWORD__" if url.password else None).render_as_string(hide_password=False)
    return re.sub(r"__(DB_\w+?)__", r"${\1}", text)
