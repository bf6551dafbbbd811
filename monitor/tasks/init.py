"""Writes a first config from a look at the data, and tries it."""

import json
import re
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from monitor.alerting.suggestions import Suggestion
from monitor.config.document import Document
from monitor.config.load import validate
from monitor.config.model import Model
from monitor.discovery import names
from monitor.discovery.catalog import survey
from monitor.discovery.discover import Discovery, discover
from monitor.discovery.draft import Ask, Question, Setting
from monitor.discovery.origin import Origin
from monitor.discovery.rendering import comment, model_lines, quoted
from monitor.errors import ConfigError, MonitorError
from monitor.results.windows import WindowResult
from monitor.source.database import Database
from monitor.tasks.backtest import backtest
from monitor.tasks.check import diagnose
from monitor.times import MINUTE

_SAMPLING_TIMEOUT_SECONDS = 20
_BACKTEST_STEP = timedelta(hours=1)
_LEAST_PATIENCE = timedelta(seconds=3)
_STAND_IN_THRESHOLD = Setting(("threshold",), "0.5")


@dataclass(frozen=True, kw_only=True)
class Trial:
    """What the config gives."""

    windows: dict[str, WindowResult]
    problems: list[str]
    notes: tuple[str, ...] = ()
    as_of: datetime | None = None
    """If not now, because the predictions end too long ago."""
    floors: tuple[Suggestion, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Written:
    text: str
    variables: tuple[str, ...]
    questions: list[Question]
    notes: list[str]
    trial: Trial | None
    """None while there are questions."""


def write_config(
    path: Path, addresses: list[str], ask: Ask, *, table: str | None, threshold: float | None, now: datetime
) -> Written:
    if path.exists():
        raise _taken(path)
    origin = Origin.of(addresses, path)
    if origin.files and table:
        raise ConfigError("--table is for databases. Of files, name the predictions first.")
    database = Database(origin.url, timeout=_SAMPLING_TIMEOUT_SECONDS)
    try:
        catalog = survey(database, table=table, files=origin.files)
        found = discover(catalog, ask, is_first_named=bool(table or origin.files), threshold=threshold, now=now)
    finally:
        database.disconnect()
    try:
        trial = _try(found, origin, now)
    except MonitorError as error:
        trial = Trial(windows={}, problems=[str(error)])
    text = _text(found, origin, floors=trial.floors if trial else ())
    _create(path, text)
    draft = found.draft
    return Written(text=text, variables=origin.variables, questions=draft.questions, notes=draft.notes, trial=trial)


def _try(found: Discovery, origin: Origin, now: datetime) -> Trial | None:
    """Adds to the draft what the labels' delays call for."""
    draft = found.draft
    if any(question.path != _STAND_IN_THRESHOLD.path for question in draft.questions):
        return None
    model = _model(found, origin)
    moment = _moment_with_rows(model, found, now)
    started = time.monotonic()
    diagnosis = diagnose(model, moment)
    patience = _LEAST_PATIENCE + timedelta(seconds=time.monotonic() - started)
    if advice := diagnosis.advice:
        draft.set((advice.key,), advice.value, advice.reason)
    if draft.questions:  # Delays differ by outcome at any threshold if they do at one, but counts need the real one.
        return None
    if advice:
        model = _model(found, origin)
        moment = _moment_with_rows(model, found, now)
        diagnosis = diagnose(model, moment)
    return Trial(
        windows=diagnosis.windows,
        problems=diagnosis.problems,
        notes=tuple(diagnosis.notes),
        as_of=None if moment == now else moment,
        floors=() if diagnosis.problems else _floors(model, moment, patience=patience),
    )


def _model(found: Discovery, origin: Origin) -> Model:
    """Read back from the text, so that what is tried is what is written."""
    settings = [_STAND_IN_THRESHOLD if isinstance(one, Question) else one for one in found.draft.entries.values()]
    lines = ["source: duckdb://", "models:", "  model:", *(f"    {line}" for line in model_lines([*settings]))]
    document = Document("\n".join(lines).encode(), name="the config", folder=Path.cwd(), has_lines=False)
    return validate(document).models["model"].varied(source=origin.url)


def _moment_with_rows(model: Model, found: Discovery, now: datetime) -> datetime:
    """Now, unless every window would be empty, as it is for an old export."""
    if found.newest_hour is None:
        return now
    end = datetime.fromtimestamp((found.newest_hour + 1) * 3600, UTC) + model.lag
    return end if now - end > max(model.window_minutes.values()) * MINUTE else now


def _floors(model: Model, end: datetime, *, patience: timedelta) -> tuple[Suggestion, ...]:
    """None if a statement takes longer than `patience`, as it may without indexes. The config is sound without them."""
    with suppress(MonitorError):
        quick = model.for_measuring().varied(interval=_BACKTEST_STEP, timeout=min(patience, model.timeout))
        past = backtest(quick, start=None, end=end.replace(second=0, microsecond=0))
        return tuple(one for one in past.suggestions if one.floor > 0)
    return ()


def _text(found: Discovery, origin: Origin, *, floors: tuple[Suggestion, ...]) -> str:
    body = model_lines(list(found.draft.entries.values()))
    if floors:
        body += comment(f"Floors that suit its past {floors[0].window} windows. To be alerted, remove the # below.")
        body.append(f"# floors: {{{', '.join(f'{one.metric}: {one.floor:g}' for one in floors)}}}")
    else:
        body.append("# floors: {precision: 0.8, recall: 0.6}  # An example. `monitor backtest` suggests some.")
    body += [line for note in found.draft.notes for line in comment(note)]
    is_plain = re.fullmatch(r"[\w.:/@${}?=&%+-]*(?<!:)", origin.written)
    lines = [
        f"source: {origin.written if is_plain else json.dumps(origin.written, ensure_ascii=False)}",
        *("", "models:", f"  {quoted(names.bare(found.table))}:"),
        *(f"    {line}" for line in body),
        *("", "# notify:", "#   - alertmanager: http://localhost:9093", ""),
    ]
    return "\n".join(lines)


def _create(path: Path, text: str) -> None:
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        raise _taken(path) from None
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}. Name another file with -c FILE.") from None


def _taken(path: Path) -> ConfigError:
    return ConfigError(f"{path} exists, and is never overwritten. Name another file with -c FILE.")
