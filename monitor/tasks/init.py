"""Writes a first config from a look at the database."""

import json
import re
from datetime import datetime
from pathlib import Path

from sqlalchemy import URL

from monitor.config.model import Model
from monitor.config.urls import SECRET_OPTION, source_url
from monitor.errors import ConfigError, SchemaError
from monitor.source.database import Database
from monitor.source.discovery import Guess, discover
from monitor.tasks.check import Diagnosis, diagnose

_TIMEOUT_SECONDS = 60


def write_config(path: Path, address: str, table: str | None, threshold: float | None, now: datetime) -> list[str]:
    """Returns what the user still has to do."""
    taken = ConfigError(f"{path} exists, and is never overwritten. Name another file with -c FILE.")
    if path.exists():
        raise taken
    try:
        url = source_url(address, Path.cwd())
    except ValueError as error:
        raise ConfigError(f"URL: {error}") from None
    guess = discover(Database(url, timeout=_TIMEOUT_SECONDS), table)
    roles = {role: name for role, name in guess.columns.items() if role != "version" and (role != "id" or guess.labels)}
    if threshold is not None and "score" in roles:
        roles = {role: name for role, name in roles.items() if role not in ("decision", "threshold")}
    source, variables = _without_secrets(url, address, path)
    lines = [f"source: {_quoted(source)}", "", "models:", f"  {_quoted(guess.table.rpartition('.')[2])}:"]
    steps = [f"Set {name} in the environment. It is not written to the file." for name in variables]

    body = [f"table: {_quoted(guess.table)}", *_columns(roles, "")]
    if guess.labels:
        body += ["labels:", f"  table: {_quoted(guess.labels.table)}", *_columns(guess.labels.columns, "  ")]
    elif "label" not in roles:
        steps.append("Name the column that holds the true label in `columns.label`, or its table in `labels`.")
    if not roles.keys() & {"decision", "threshold"}:
        body.append(f"threshold: {'' if threshold is None else threshold}  # The deployed one. There is no default.")
        steps += ["Fill in `threshold`."] if threshold is None else []
    if "version" in guess.columns:
        body.append(f"segments: [{_quoted(guess.columns['version'])}]")
    if diagnosis := _diagnose(url, guess, roles, threshold, now, steps):
        body += _from_data(diagnosis, steps)
    body += ["windows: [1h, 24h, 7d]", "# floors: {precision: 0.8, recall: 0.6}  # `monitor backtest` suggests some."]
    lines += [*(f"    {line}" for line in body), "", "# notify:", "#   - alertmanager: http://localhost:9093", ""]
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write("\n".join(lines))
    except FileExistsError:
        raise taken from None
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}. Name another file with -c FILE.") from None
    return steps


def _diagnose(
    url: URL, guess: Guess, roles: dict[str, str], threshold: float | None, now: datetime, steps: list[str]
) -> Diagnosis | None:
    """Delays differ by outcome at any threshold if they do at one, so an unknown threshold needs only a stand-in."""
    if not guess.labels and "label" not in roles:
        return None
    labels = guess.labels and {"table": guess.labels.table, "columns": guess.labels.columns}
    settings = {
        "table": guess.table,
        "columns": roles,
        "labels": labels or (),
        "threshold": 0.5 if threshold is None else threshold,
    }
    try:
        return diagnose(Model.model_validate(settings).varied(source=url), now)
    except SchemaError as error:
        steps.append(str(error))
        return None


def _from_data(diagnosis: Diagnosis, steps: list[str]) -> list[str]:
    lines = []
    if unknown := [value for _, value, meaning, _ in diagnosis.label_values if meaning == "invalid"]:
        lines += [
            f"# Label values that are not understood: {json.dumps(unknown)[:200]}",
            "# positive: []",
            "# negative: []",
        ]
        steps.append("Say which label values are `positive` and which `negative`.")
    if advice := diagnosis.advice:
        lines.append(f"{advice.key}: {advice.value}  # {advice.reason}")
    return lines


def _columns(roles: dict[str, str], indent: str) -> list[str]:
    named = [
        f"{indent}  {role}: {_quoted(name)}"
        for role, name in roles.items()
        if role != name or role in ("decision", "threshold")
    ]
    return [f"{indent}columns:  # Guessed from their names.", *named] if named else []


def _without_secrets(url: URL, address: str, path: Path) -> tuple[str, list[str]]:
    variables = {"DB_PASSWORD": None} if url.password else {}
    query = dict(url.query)
    for key in filter(SECRET_OPTION.search, url.query):
        query[key] = f"__DB_{key.upper()}__"
        variables[f"DB_{key.upper()}"] = None
    file, folder = Path(url.database or ""), path.resolve().parent
    database = str(file.relative_to(folder)) if file.is_relative_to(folder) else url.database
    shown = url.set(drivername=re.split("[+:]", address.strip())[0], query=query, database=database)
    text = shown.set(password="__DB_PASSWORD__" if url.password else None).render_as_string(hide_password=False)
    return re.sub(r"__(DB_\w+?)__", r"${\1}", text), list(variables)


def _quoted(text: str) -> str:
    plain = re.fullmatch(r"[A-Za-z_][\w.:/@${}?=&%+-]*(?<!:)", text) and text.lower() != "null"
    return text if plain else json.dumps(text, ensure_ascii=False)
