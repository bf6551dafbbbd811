"""How the source is read, in terms that a user can check against what they know of it."""

from collections.abc import Iterator

import sqlalchemy as sa

from monitor.source.ids import Match
from monitor.source.indexes import create_index
from monitor.source.schema import NO_DECISION, NO_THRESHOLD, Schema
from monitor.source.sql import Sql, Template
from monitor.source.survey import examples, unreadable_times
from monitor.source.values import UNKNOWN
from monitor.times import Span

_SAMPLE_ROWS = 200_000


def time_range(schema: Schema) -> tuple[float, float] | None:
    """The first and last prediction times, in seconds."""
    time = schema.predicted_at
    readable = sa.and_(Template("NOT {0}", time.is_unreadable()), Template("{0} < 1e11", time.seconds))
    statement = schema.predictions.select(sa.func.min(time.seconds), sa.func.max(time.seconds)).where(readable)
    first, last = schema.predictions.database.rows(statement)[0]
    return None if first is None else (float(first), float(last))


def label_values(schema: Schema, limit: int = 12) -> list[tuple[str | None, int, int]]:
    """The commonest values in a sample, each with the code that it is read as and its rows."""
    both = schema.labels.select(schema.label.text().label("m_value"), schema.truth.label("m_code"))
    sample = both.limit(_SAMPLE_ROWS).subquery("m_sample")
    statement = sa.select(sample, sa.func.count()).group_by(*sample.c).order_by(sa.func.count().desc()).limit(limit)
    return [(value, int(code), int(count)) for value, code, count in schema.labels.database.rows(statement)]


def bad_values(schema: Schema, problem: str, span: Span) -> tuple[str, list[str | None]]:
    """The column behind a reason for invalid rows, or behind unreadable times, and some of its values there."""
    names, predictions = schema.model.columns, schema.predictions
    if problem in (times := unreadable_times(schema)):
        relation, time, condition = times[problem]
        return time.column.name, examples(relation, time.column.text(), condition)
    if problem == "label":
        return schema.label.name, examples(
            schema.labels, schema.label.text(), Template("{0} = {1}", schema.truth, UNKNOWN)
        )
    if problem == "weight":
        assert schema.weight is not None
        column, condition = predictions.column(str(names.weight)), schema.weight.is_(None)
    elif problem == "threshold":
        matched_on = (name for entry in schema.model.threshold for name in entry.when)
        column = predictions.column(names.threshold or next(matched_on, names.predicted_at))
        condition = Template("{0} = {1}", schema.decision, NO_THRESHOLD)
    else:
        column = predictions.column(names.decision) if names.decision else next(iter(schema.scores.values()))
        condition = Template("{0} = {1}", schema.decision, NO_DECISION)
    recent: list[Sql] = [] if schema.model.window_by == "label" else [schema.predicted_at.within([span])[1]]
    return column.name, examples(predictions, column.text(), sa.and_(*recent, condition))


def missing_indexes(schema: Schema) -> Iterator[str]:
    """A statement for each, or a comment where we can't write one."""
    if not schema.dialect.has_indexes:
        return
    for relation, time in ((schema.predictions, schema.predicted_at), (schema.labels, schema.labeled_at)):
        if time and time.probe() is None:
            yield f"-- {time.column.name} is text, which no index can search by time. Store it as a timestamp."
        elif time and not time.indexed:
            yield from create_index(relation, [time.column])
    if schema.model.labels:
        ours, theirs = schema.ids.columns
        if schema.ids.match is not Match.STORED:
            yield f"-- Give {ours.name} and {theirs.name} one type and spelling, so that an index can join them."
            return
        for relation, column in ((schema.predictions, ours), (schema.labels, theirs)):
            if not relation.finds(column):
                yield from create_index(relation, [column])
