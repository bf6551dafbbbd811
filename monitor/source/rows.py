"""The one normalized selectable that every query reads: a row for each prediction, with its label as known now."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from monitor.source.schema import Schema
from monitor.source.sql import Sql, Template, case, constant
from monitor.source.timestamps import minute_among
from monitor.source.values import BLANK
from monitor.times import Span

_CODES = 256  # A label packs into one number, microseconds * _CODES + code, so that `max` picks the latest.


@dataclass(frozen=True)
class Scope:
    """Which rows: those in these sorted spans of prediction time, or of label time."""

    spans: list[Span]
    now: datetime
    by_label: bool = False
    ids: tuple[int, int] | None = None
    """The lowest and highest id of the predictions, if there are few others between them."""


def rows(schema: Schema, scope: Scope, wanted: Mapping[str, Sql], *, dated: bool = False) -> sa.CTE:
    """The wanted expressions of the predictions, with `m_minute`, `m_truth` and, if dated, `m_labeled` in seconds.

    Steps are named in a WITH clause instead of nested, which would overflow SQLite's parser.
    """
    columns = [expression.label(name) for name, expression in wanted.items()]
    statement = (_joined if schema.model.labels else _in_place)(schema, scope, columns)
    needed = (column for column in statement.selected_columns if dated or column.name != "m_labeled")
    return statement.with_only_columns(*needed).cte("m_rows")


def _in_place(schema: Schema, scope: Scope, columns: list[sa.Label[Any]]) -> sa.Select[Any]:
    labeled_at = schema.labeled_at
    time = labeled_at if labeled_at and scope.by_label else schema.predicted_at
    truth = case([(labeled_at.is_after(scope.now), BLANK)], schema.truth) if labeled_at else schema.truth
    seconds = labeled_at.seconds if labeled_at else constant(0.0)
    own = [time.minute.label("m_minute"), truth.label("m_truth"), seconds.label("m_labeled")]
    return schema.predictions.select_during(time, scope.spans, *own, *columns)


def chosen_predictions(schema: Schema, scope: Scope, columns: list[sa.Label[Any]]) -> tuple[sa.CTE, sa.Select[Any]]:
    """With labels in a second table: the scope's predictions, and a statement that gives their ids."""
    own = [schema.predicted_at.minute.label("m_minute"), schema.ids.prediction_id.label("m_id")]
    if scope.by_label:
        ids = labeled_ids(schema, scope.spans)
        chosen = schema.predictions.select(*own, *columns).where(
            schema.dialect.among_results(schema.ids.prediction_id, ids)
        )
    else:
        ids = schema.predictions.select_during(schema.predicted_at, scope.spans, schema.ids.prediction_id).correlate(
            None
        )
        chosen = schema.predictions.select_during(schema.predicted_at, scope.spans, *own, *columns)
    return chosen.cte("m_predictions"), ids


def _joined(schema: Schema, scope: Scope, columns: list[sa.Label[Any]]) -> sa.Select[Any]:
    predictions, ids = chosen_predictions(schema, scope, columns)
    join, label = schema.ids, packed_label(schema, scope.now)
    source: sa.FromClause
    if join.label_id_indexed and not scope.ids:
        lookup = schema.labels.select(sa.func.max(label)).where(join.same(join.label_id, predictions.c.m_id))
        source = predictions = sa.select(predictions, lookup.scalar_subquery().label("m_packed")).cte("m_latest")
        packed = predictions.c.m_packed
    else:
        theirs = schema.dialect.among_results(join.label_id, ids)
        if scope.ids:
            theirs = Template("{0} BETWEEN {1} AND {2}", join.label_id, *scope.ids)
        labels = schema.labels.select(join.label_id.label("m_id"), label.label("m_label")).where(theirs).cte("m_labels")
        newest = sa.select(labels.c.m_id, sa.func.max(labels.c.m_label).label("m_packed"))
        latest = newest.group_by(*join.keys(labels.c.m_id)).cte("m_latest")
        source, packed = predictions.outerjoin(latest, join.same(latest.c.m_id, predictions.c.m_id)), latest.c.m_packed
    truth, seconds = unpack(schema, packed)
    minute = minute_at(schema, seconds) if scope.by_label else predictions.c.m_minute
    own = [minute.label("m_minute"), truth.label("m_truth"), seconds.label("m_labeled")]
    statement = sa.select(*own, *(predictions.c[column.name] for column in columns)).select_from(source)
    return statement.where(minute_among(minute, scope.spans)) if scope.by_label else statement


def labeled_ids(schema: Schema, spans: list[Span]) -> sa.Select[Any]:
    assert schema.labeled_at
    return schema.labels.select_during(schema.labeled_at, spans, schema.ids.label_id).correlate(None)


def packed_label(schema: Schema, now: datetime) -> Sql:
    """NULL for a label that is not known yet. One without a time is older than any that has one."""
    if not (labeled_at := schema.labeled_at):
        return schema.truth
    micros = Template(schema.dialect.integer, Template("round({0} * 1e6)", labeled_at.seconds))
    dated = Template("{0} * {1} + {2}", micros, _CODES, schema.truth)
    return case([(labeled_at.is_after(now), sa.null()), (labeled_at.is_unreadable(), schema.truth)], dated)


def unpack(schema: Schema, packed: Sql) -> tuple[Sql, Sql]:
    """The label's code, and its time in seconds."""
    truth = sa.func.coalesce(Template("{0} % {1}", packed, _CODES), constant(BLANK))
    whole = Template(schema.dialect.double, Template("nullif({0} - {0} % {1}, 0)", packed, _CODES))
    return truth, Template("{0} / {1}", whole, _CODES * 1e6)


def minute_at(schema: Schema, seconds: Sql) -> Sql:
    return Template(schema.dialect.floor, Template("{0} / 60", seconds))
