"""A score inside an array or JSON, as `predict_proba` leaves it. We don't guess which item it is."""

import json
from collections.abc import Mapping
from contextlib import suppress
from math import inf

import yaml

from monitor.config.model import Model
from monitor.source.dialects.base import NUMERIC
from monitor.source.files import names_files
from monitor.source.relation import Relation
from monitor.source.sql import literal
from monitor.source.values import Column
from monitor.text import printable

_MOST_ITEMS = 4
_MOST_CHARACTERS = 80


def refuse_nested_scores(predictions: Relation, model: Model) -> None:
    """Adds to the relation's problems, with a `query` for each item that could be the score."""
    if model.threshold or model.columns.threshold or "score" in model.columns.model_fields_set:
        _refuse_if_nested(predictions, model.columns.score, "columns", "score")
    for name, score in model.classes.items():
        if score:
            _refuse_if_nested(predictions, score, "classes", name)


def _refuse_if_nested(relation: Relation, name: str, *key: str) -> None:
    column = relation.find(name)
    if column is None or column.kind in NUMERIC or relation.problems:
        return
    stored = relation.database.rows(relation.select(column.sql).where(column.sql.is_not(None)).limit(1))
    if not stored or not (items := _items(stored[0][0])):
        return
    is_text = isinstance(stored[0][0], str | bytes)
    example = printable(str(stored[0][0]))[:_MOST_CHARACTERS]
    alias = f"{column.name}_value"
    change = (
        "Add one of these to what the query selects" if relation.settings.query else "Replace `table` with one of these"
    )
    lines = [
        f"{relation.place(*key)}: {column.name} holds an array or JSON, such as {example}, and a score is one number. "
        f"{change}, and name {alias} here."
    ]
    for item in items[:_MOST_ITEMS]:
        which = f"item {item + 1}" if isinstance(item, int) else repr(item)
        lines.append(f"  {_remedy(relation, column, item, alias, is_text=is_text)}  # If the score is {which}.")
    if names_files(relation.settings.table or ""):
        lines.append("  source: duckdb://  # A query needs this too.")
    relation.problems.append("\n".join(lines))


def _items(value: object) -> list[int | str]:
    """The positions or keys of an array or an object, those that hold numbers first."""
    if isinstance(value, str | bytes):
        with suppress(ValueError):
            value = json.loads(value)
    if isinstance(value, Mapping):
        return [str(key) for key in sorted(value, key=lambda key: not isinstance(value[key], int | float))]
    return list(range(len(value))) if isinstance(value, list | tuple) else []


def _remedy(relation: Relation, column: Column, item: int | str, alias: str, *, is_text: bool) -> str:
    database, table = relation.database, relation.settings.table
    quote = database.engine.dialect.identifier_preparer.quote
    take = column.dialect.json_item if is_text else column.dialect.item
    selected = f"{take(quote(column.name), item)} AS {quote(alias)}"
    if not table:
        return selected
    source = literal(table) if names_files(table) else database.table_as_sql(relation.table())
    return yaml.safe_dump({"query": f"SELECT *, {selected} FROM {source}"}, width=inf, allow_unicode=True).strip()
