"""A digest of the settings that a model's counts depend on. When it changes, they are counted again."""

import hashlib
import json
from typing import Any

from monitor.config.model import Model
from monitor.config.urls import SECRET_OPTION

# Any other key is taken to change the counts: a needless recount is safer than a missed one.
_LEAVE_COUNTS_ALONE = {
    *("source", "interval", "timeout", "connections", "overlap", "audit"),
    *("windows", "maturity", "lookback", "partial_labels", "betas", "intervals", "floors"),
    *("signals", "estimates"),
}
_DECIDE = {"threshold", "scores", "flagged", "unflagged", "rules", "classes"}
_COLUMNS_THAT_DECIDE = {"score", "decision", "threshold"}


def fingerprint(model: Model) -> str:
    """Keys at their defaults are left out, so a release that adds one changes no digest."""
    return _digest(json.dumps([_place(model), _definition(model)], default=str))


def fingerprint_of_rows(model: Model) -> str:
    """The same for models that decide on the same rows, and find the same labels for them."""
    left_out = {*_DECIDE, "segments", "max_segment_values", "columns"}
    keys = {key: value for key, value in _definition(model).items() if key not in left_out}
    columns = model.columns.model_dump(exclude={*_COLUMNS_THAT_DECIDE, "amount"})
    return _digest(json.dumps([_place(model), keys, columns, list(model.classes)], default=str))


def decide_alike(one: Model, other: Model) -> bool:
    def deciding(model: Model) -> list[Any]:
        return [model.model_dump(include=_DECIDE - {"rules"}), model.columns.model_dump(include=_COLUMNS_THAT_DECIDE)]

    return deciding(one) == deciding(other) and (not one.decides_by_rules or one.rules == other.rules)


def has_fingerprint(model: Model, saved: str | None) -> bool:
    return saved in (fingerprint(model), _fingerprint_of_format_0001(model))


def _place(model: Model) -> tuple[Any, ...]:
    url = model.url
    options = sorted(item for item in url.query.items() if not SECRET_OPTION.search(item[0]))
    return url.get_backend_name(), url.username, url.host, url.port, url.database, options


def _definition(model: Model) -> dict[str, Any]:
    """The order of classes and rules matters, and that of the keys does not."""
    keys = model.model_dump(exclude=_LEAVE_COUNTS_ALONE, exclude_defaults=True)
    if len(model.labels) == 1:  # As the digests from before there could be several have it.
        (keys["labels"],) = keys["labels"]
    return dict(sorted(keys.items()))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


# Store format 0001 hashed these keys in this order, defaults and all. A migration has no config to hash anew.
_RELATION_0001 = {"table": None, "query": None, "where": None}
_LABEL_COLUMNS_0001 = {"id": "id", "label": "label", "labeled_at": "labeled_at"}
_COLUMNS_0001 = {
    **_LABEL_COLUMNS_0001,
    "predicted_at": "predicted_at",
    "score": "score",
    "decision": None,
    "threshold": None,
    "weight": None,
}
_THRESHOLD_0001: dict[str, Any] = {"value": None, "from_": None, "when": {}}
_MODEL_0001: dict[str, Any] = {
    **_RELATION_0001,
    "columns": {},
    "threshold": (),
    "labels": None,
    "positive": (),
    "negative": (),
    "timezone": "UTC",
    "window_by": "prediction",
    "assume_negative_after": None,
    "assume_negative_for": "all",
    "segments": (),
    "max_segment_values": 100,
    "classes": {},
    "rules": {},
}


def _fingerprint_of_format_0001(model: Model) -> str:
    keys = _MODEL_0001 | _definition(model)
    keys["columns"] = _COLUMNS_0001 | keys["columns"]
    keys["threshold"] = tuple(_THRESHOLD_0001 | entry for entry in keys["threshold"])
    if isinstance(labels := keys["labels"], dict):
        keys["labels"] = _RELATION_0001 | labels | {"columns": _LABEL_COLUMNS_0001 | labels.get("columns", {})}
    return _digest(repr((_place(model), keys)))
