"""Validates a config file, and words everything that is wrong with it."""

from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from monitor.config.document import Document, KeyPath
from monitor.config.fields import Problem, Section
from monitor.config.floors import Floor
from monitor.config.model import Model, Threshold
from monitor.config.relations import Columns, LabelColumns, Labels
from monitor.config.settings import Auth, Receiver, Settings, Tls
from monitor.config.urls import FILES_SOURCE, source_url
from monitor.errors import ConfigError
from monitor.text import suggest

_SECTIONS: dict[str, type[Section]] = {
    "": Settings,
    "tls": Tls,
    "auth": Auth,
    "notify": Receiver,
    "models": Model,
    "models.columns": Columns,
    "models.threshold": Threshold,
    "models.floors": Floor,
    "models.labels": Labels,
    "models.labels.columns": LabelColumns,
}
_WORDING = {
    "missing": "this key is missing. Add it.",
    "model_type": "expected keys and values here. Indent them under this key, or write {key: value}.",
    "dict_type": "expected keys and values here. Indent them under this key, or write {key: value}.",
    "string_type": "expected one value here. Remove the list or the keys under it.",
    "string_too_short": "this is empty. Give it a value.",
}


def load(path: Path) -> Settings:
    return validate(Document.from_file(path))


def validate(document: Document) -> Settings:
    problems = list(document.problems)
    # Keys that start with x- hold anchors for other keys to merge.
    data = {key: value for key, value in document.data.items() if not key.startswith("x-")}
    try:
        settings = Settings.model_validate(data, context={"folder": document.folder})
    except ValidationError as error:
        explained = {path for path, _ in problems}
        problems += [found for detail in error.errors() if (found := _problem(detail, data))[0] not in explained]
    if problems:
        raise document.error(problems)
    inherited = {key: getattr(settings, key) for key in ("source", "interval", "timeout", "connections")}
    inherited["source"] = settings.source or source_url(FILES_SOURCE, document.folder)
    models = {name: model.placed(name, document, inherited) for name, model in settings.models.items()}
    return settings.model_copy(update={"models": models})


def pick_model(settings: Settings, name: str) -> Model:
    if name not in settings.models:
        raise ConfigError(f"there is no model {name!r} in the config. {suggest(name, settings.models)}")
    return settings.models[name]


def _problem(detail: ErrorDetails, data: dict[str, Any]) -> Problem:
    path, found = detail["loc"], detail["input"]
    if detail["type"] == "value_error":
        text = str(detail["ctx"]["error"])
    elif detail["type"] == "extra_forbidden":
        text = f"unknown key. {_near_keys(path)}"
    elif detail["type"] == "float_parsing":
        text = f"{found!r} is not a number. Write it with a point and no percent sign, as in 0.8."
    else:
        text = _WORDING.get(detail["type"]) or f"{detail['msg'].replace('Input', 'the value', 1)}."
    return _as_written(path, data), text


def _near_keys(path: KeyPath) -> str:
    parents = [part for index, part in enumerate(path[:-1]) if isinstance(part, str) and index != 1]
    section, key = _SECTIONS[".".join(parents)], str(path[-1])
    if section is Settings and key in Model.model_fields:
        return "It belongs under a model: indent it."
    if section is Model and key in Columns.model_fields:
        return f"Write it as `columns: {{{key}: NAME}}`."
    return suggest(key, [field.alias or name for name, field in section.model_fields.items()])


def _as_written(path: KeyPath, data: Any) -> KeyPath:
    """Undoes the expansion of short forms such as `floors: {precision: 0.8}`."""
    written: list[str | int] = []
    for part in path:
        if isinstance(part, int) and isinstance(data, dict):
            if written[-1] == "floors" and "metric" not in data:
                return (*written, list(data)[part])
            continue
        if isinstance(data, str):
            break
        written.append(part)
        data = data.get(part) if isinstance(data, dict) else data[int(part)] if isinstance(data, list) else None
    return tuple(written)
