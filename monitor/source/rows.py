"""The one normalized selectable that every query reads: a row for each prediction, with its label as known now.

Steps are named in a WITH clause instead of nested, which would overflow SQLite's parser.
"""

from collections.abc import Mapping
from datetime import datetime, timedelta
from functools import partial
from typing import Any

import sqlalchemy as sa

from monitor.scoring.counts import POSITIVE_CLASS
from monitor.source.label_sources import LabelSource, code_of, seconds_of, truth_of
from monitor.source.lookups import Aggregate, Lookup, Test
from monitor.source.predictions import Predictions, Scope
from monitor.source.schema import Schema
from monitor.source.sql import Sql, Template, case, constant
from monitor.source.timestamps import minute_among
from monitor.source.values import BLANK, CODES, FIRST_CLASS

_MICROSECOND = timedelta(microseconds=1)


def rows(schema: Schema, scope: Scope, wanted: Mapping[str, Sql], *, dated: bool = False) -> sa.CTE:
    """The wanted expressions of the predictions, with `m_minute`, `m_truth` and, if dated, `m_labeled` in seconds."""
    statement = (_joined if schema.model.labels else _in_place)(schema, scope, wanted)
    needed = (column for column in statement.selected_columns if dated or column.name != "m_labeled")
    return statement.with_only_columns(*needed).cte("m_rows")


def _in_place(schema: Schema, scope: Scope, wanted: Mapping[str, Sql]) -> sa.Select[Any]:
    (source,), predictions = schema.sources, Predictions(schema, scope)
    labeled_at = source.labeled_at
    columns = {
        "m_minute": (labeled_at if labeled_at and scope.by_label else predictions.time).minute,
        "m_truth": case([(labeled_at.is_after(scope.now), BLANK)], source.truth) if labeled_at else source.truth,
        "m_labeled": labeled_at.seconds if labeled_at else constant(0.0),
        **wanted,
    }
    if not schema.repeat_ids:
        return predictions.candidates(*(expression.label(name) for name, expression in columns.items()))
    counted = predictions.counted(columns)
    statement = sa.select(counted)
    return statement.where(minute_among(counted.c.m_minute, scope.spans)) if scope.by_label else statement


def _joined(schema: Schema, scope: Scope, wanted: Mapping[str, Sql]) -> sa.Select[Any]:
    predictions = Predictions(schema, scope)
    counted = predictions.counted({"m_minute": predictions.time.minute, **label_keys(schema), **wanted})
    labeled, packed = with_labels(schema, predictions, counted, scope.now)
    seconds = seconds_of(schema.dialect, packed)
    minute = schema.dialect.minute_at(seconds) if scope.by_label else labeled.c.m_minute
    own = [minute.label("m_minute"), truth_of(packed).label("m_truth"), seconds.label("m_labeled")]
    carried = (labeled.c[name] for name in (*wanted, "m_until") if name in labeled.c)
    statement = sa.select(*own, *carried).select_from(labeled)
    return statement.where(minute_among(minute, scope.spans)) if scope.by_label else statement


def label_keys(schema: Schema) -> dict[str, Sql]:
    """What of a prediction decides its label: its id as each source has it, and under `within` its time."""
    keys: dict[str, Sql] = {id_.name: id_.element for source in schema.sources for id_ in source.ids.of_predictions()}
    if any(source.within for source in schema.sources):
        keys["m_time"] = sa.func.coalesce(schema.predicted_at.microseconds, constant(0))
    return keys


def with_labels(schema: Schema, predictions: Predictions, asking: sa.CTE, now: datetime) -> tuple[sa.CTE, Sql]:
    """A step with the columns of `asking`, which has the `label_keys`, and the packed label of each of its rows.

    If it has `m_known`, that is the label as known at the start of that minute.
    """
    lookups = []
    for position, source in enumerate(schema.sources):
        tests: dict[str, Test] = {"m_known": _is_known_by} if "m_known" in asking.c else {}
        if source.within:
            tests["m_time"] = partial(_is_within, source.within)
        lookups.append(
            Lookup(
                name=f"m_label{position}",
                relation=source.relation,
                join=source.ids,
                value=_candidate(source, now),
                aggregate=_aggregate(source, is_last=source is schema.sources[-1]),
                tests=tests,
            )
        )
    labeled = predictions.attach(asking, lookups, name="m_labeled_rows")
    first, *others = (labeled.c[lookup.name] for lookup in lookups)
    return labeled, sa.func.coalesce(first, *others) if others else first


def _candidate(source: LabelSource, now: datetime) -> Sql:
    """A blank withdraws the labels before it only where the latest counts. Elsewhere it is no vote."""
    if source.pick == "latest":
        return source.packed(now)
    return case([(Template("{0} <> {1}", source.truth, BLANK), source.packed(now))])


def _aggregate(source: LabelSource, *, is_last: bool) -> Aggregate | None:
    def first_positive_or_latest(packed: Sql) -> Sql:
        is_positive = Template("{0} = {1}", code_of(packed), FIRST_CLASS + POSITIVE_CLASS)
        return sa.func.coalesce(sa.func.min(case([(is_positive, packed)])), sa.func.max(packed))

    def latest_unless_withdrawn(packed: Sql) -> Sql:
        """So that the next source is asked."""
        return case([(Template("{0} <> {1}", code_of(sa.func.max(packed)), BLANK), sa.func.max(packed))])

    match source.pick:
        case "majority":
            return None
        case "any_positive":
            return first_positive_or_latest
        case "latest":
            return sa.func.max if is_last else latest_unless_withdrawn


def _is_within(within: timedelta, packed: Sql, predicted: Sql) -> Sql:
    reach = (within // _MICROSECOND + 1) * CODES - 1
    return Template("{0} BETWEEN {1} * {2} AND {1} * {2} + {3}", packed, predicted, CODES, reach)


def _is_known_by(packed: Sql, minute: Sql) -> Sql:
    return Template("{0} < ({1} * 60000000 + 1) * {2}", packed, minute, CODES)
