"""How the source is read, in terms that a user can check against what they know of it."""

from collections.abc import Iterator

import sqlalchemy as sa

from monitor.source.indexes import create_index
from monitor.source.label_sources import LabelSource
from monitor.source.probes import unknown_values
from monitor.source.schema import NO_DECISION, NO_THRESHOLD, Schema
from monitor.source.sql import Sql, Template
from monitor.source.survey import examples, unreadable_times
from monitor.times import Span

_SAMPLE_ROWS = 200_000


def time_range(schema: Schema) -> tuple[float, float] | None:
    """The first and last prediction times, in seconds."""
    time = schema.predicted_at
    readable = sa.and_(Template("NOT {0}", time.is_unreadable()), Template("{0} < 1e11", time.seconds))
    statement = schema.predictions.select(sa.func.min(time.seconds), sa.func.max(time.seconds)).where(readable)
    first, last = schema.predictions.database.rows(statement)[0]
    return None if first is None else (float(first), float(last))


def label_values(source: LabelSource, *, limit: int = 12) -> list[tuple[str | None, int, int]]:
    """The commonest values in a sample, each with the code that it is read as and its rows."""
    if not source.label:
        return []
    both = source.relation.select(source.label.text().label("m_value"), source.truth.label("m_code"))
    sample = both.limit(_SAMPLE_ROWS).subquery("m_sample")
    statement = sa.select(sample, sa.func.count()).group_by(*sample.c).order_by(sa.func.count().desc()).limit(limit)
    return [(value, int(code), int(count)) for value, code, count in source.relation.database.rows(statement)]


def bad_values(schema: Schema, problem: str, span: Span) -> tuple[str, list[str | None]]:
    """The column behind a reason for invalid rows, or behind unreadable times, and some of its values there."""
    names, predictions = schema.model.columns, schema.predictions
    if problem in (times := unreadable_times(schema)):
        relation, time, condition = times[problem]
        return time.column.name, examples(relation, time.column.text(), condition)
    if problem == "label":
        columns = ", ".join(source.label.name for source in schema.sources if source.label)
        return columns, list(unknown_values(schema))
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
    for source in schema.sources:
        if not source.labeled_at:
            yield f"-- {source.name} has no labeled_at column, so every cycle recounts the whole lookback."
    if not schema.dialect.has_indexes:
        return
    times = [(schema.predictions, schema.predicted_at), *((one.relation, one.labeled_at) for one in schema.sources)]
    for relation, time in times:
        if time and time.probe() is None:
            yield f"-- {time.column.name} is text, which no index can search by time. Store it as a timestamp."
        elif time and not time.indexed:
            yield from create_index(relation, [time.column])
    if schema.joins and not schema.predictions.finds(ours := schema.joins[0].prediction_columns):
        yield from create_index(schema.predictions, ours)
    for source in (one for one in schema.sources if one.join):
        if not source.ids.is_stored:
            yield f"-- Give the ids in {source.name} the predictions' type and spelling, for an index to join them."
        elif not source.ids.is_indexed:
            yield from create_index(source.relation, source.ids.label_columns)
