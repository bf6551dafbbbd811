"""Database URLs as people write them."""

import re
from pathlib import Path
from urllib.parse import urlsplit

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from monitor.config.document import Document
from monitor.redaction import remember

DEFAULT_STORE = "sqlite:///monitor.db"
FILES_SOURCE = "duckdb://"
FILE_ENDING = re.compile(r"\.(parquet|[ct]sv(\.gz)?)$", re.IGNORECASE)

_DRIVERS = {
    "postgres": "postgresql+psycopg",
    "postgresql": "postgresql+psycopg",
    "mysql": "mysql+pymysql",
    "mariadb": "mysql+pymysql",
    "sqlite": "sqlite",
    "duckdb": "duckdb",
    "trino": "trino",
    "clickhouse": "clickhousedb",
    "clickhousedb": "clickhousedb",
}
_FILES = ("sqlite", "duckdb")
# The password runs to the last @ that comes before the options.
_PASSWORD = re.compile(r"^([\w+]+://[^:/]*:)((?:(?!\?\w+=).)*)@")
_HOST_LIST = re.compile(r"postgres[\w+]*://([^@]*@)?(?P<hosts>[^/?@]*,[^/?@]*)([/?]|$)")
_COMMON_WORDS = "password secret user database server connection"
SECRET_OPTION = re.compile("passw|token|secret", re.IGNORECASE)


def source_url(text: str, folder: Path) -> URL:
    """The URL with the driver that we test, and with a file's path made absolute."""
    try:
        url = _parse(_PASSWORD.sub(lambda found: found[1] + found[2].replace("@", "%40") + "@", text.strip()))
    except ArgumentError, ValueError:
        raise ValueError("not a database URL. Write postgresql://user:${PASSWORD}@host/db or sqlite:///file.") from None
    _refuse_misplaced_options(text, url)
    _remember_secrets(url)
    backend = url.get_backend_name()
    if backend not in _DRIVERS:
        raise ValueError(
            f"{backend} is not a database that we have tested, so its counts could be wrong. "
            "Use postgresql, mysql, mariadb, sqlite, duckdb, trino or clickhouse."
        )
    url = url.set(drivername=_DRIVERS[backend])
    if backend in ("mysql", "mariadb") and not url.database:
        raise ValueError("the URL names no database. Add it after the host, as in mysql://user@host/app.")
    if backend == "duckdb":  # So that files are found beside the config.
        url = url.set(query={"file_search_path": str(folder), **url.query})
    if backend in _FILES and names_a_file(url):
        return url.set(database=str(folder / Path(str(url.database)).expanduser()))
    if backend == "sqlite":
        raise ValueError("the URL names no file. Write sqlite:///relative.db or sqlite:////absolute.db.")
    return url


def names_files(table: str) -> bool:
    """Whether a `table` is the name of a file, or a glob."""
    return bool(FILE_ENDING.search(table))


def names_a_file(url: URL) -> bool:
    return bool(url.database) and not str(url.database).startswith(":memory:")


def _refuse_misplaced_options(text: str, url: URL) -> None:
    """They would be taken for a host's or a database's name, and be shown, or sent to the wrong machine."""
    if url.get_backend_name() in _FILES:
        return
    if re.search(r"[;&\s][\w -]+=", f"{url.host} {url.database}"):
        raise ValueError("options start with a question mark. Write host/db?name=value&other=value.")
    if (options := re.search(r"\?[\w-]+=(.*)", text)) and "@" in options[1] and not url.query:
        raise ValueError("an option holds an @, so the host is unclear. Write it as %40.")


def _remember_secrets(url: URL) -> None:
    """Masking a word that stands in the URL, or in any error, would show by the gap what the secret is."""
    for secret in (url.password, *(value for key, value in url.query.items() if SECRET_OPTION.search(key))):
        if secret and str(secret) not in f"{display_name(url)} {' '.join(_DRIVERS.values())} {_COMMON_WORDS}":
            remember(str(secret))


def _parse(text: str) -> URL:
    """SQLAlchemy takes several hosts with their ports as options, and not where libpq writes them."""
    listed = _HOST_LIST.match(text)
    if not listed or not re.search(r":\d+,|\]", listed["hosts"]):
        return make_url(text)
    url = make_url(text[: listed.start("hosts")] + text[listed.end("hosts") :])
    addresses = [urlsplit(f"//{host}") for host in listed["hosts"].split(",")]
    hosts = ",".join(address.hostname or "" for address in addresses)
    return url.update_query_dict({"host": hosts, "port": ",".join(str(one.port or 5432) for one in addresses)})


def display_name(url: URL) -> str:
    """Without its password and options."""
    hosts = ",".join(url.normalized_query.get("host", ()))
    return url.set(query={}, host=url.host or hosts or None).render_as_string()


def store_url(text: str, folder: Path) -> URL:
    url = source_url(text, folder)
    if url.get_backend_name() not in ("sqlite", "postgresql"):
        raise ValueError(f"the store must be SQLite or PostgreSQL. Leave the key out to use {DEFAULT_STORE}.")
    return url


def locate_store(document: Document) -> tuple[URL, list[str]]:
    """The store and the names of the models. Reading results needs no more, and none of the source's secrets."""
    models = document.data.get("models")
    problems = [problem for problem in document.problems if problem[0][:1] == ("store",)]
    if not isinstance(models, dict):
        problems.append((("models",), "expected a mapping of names to models."))
    if problems:
        raise document.error(problems)
    try:
        return store_url(str(document.data.get("store", DEFAULT_STORE)), document.folder), list(models or ())
    except ValueError as error:
        raise document.error([(("store",), str(error))]) from None
