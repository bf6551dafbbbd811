"""The histograms that signals and estimates ask for."""

from typing import NamedTuple

import numpy as np
import sqlalchemy as sa

from monitor.estimating.lesson import DELAY_EDGES
from monitor.scoring.arrays import Array
from monitor.source.groups import Groups, Kept, dimensions, group
from monitor.source.predictions import Predictions, Scope
from monitor.source.reader import Reader
from monitor.source.rows import rows
from monitor.source.schema import Schema, is_finite
from monitor.source.sql import Sql, Template, case, constant, planned_alone
from monitor.source.values import BLANK, FIRST_CLASS
from monitor.times import HOUR_MINUTES


class Delays(NamedTuple):
    """Arrays with an element for each group."""

    hour: Array
    decision: Array
    truth: Array
    """As it is in the source, with nothing assumed."""
    rows: Array
    minutes: Array
    """The mean. A label without a time, or from before its prediction, took none."""


def decisive_score(schema: Schema) -> Sql | None:
    """A binary model's score, or a multi-class model's score of the class that it chose."""
    model = schema.model
    if not schema.scores or (model.classes and len(schema.scores) < len(model.classes)):
        return None
    if not model.classes:
        return schema.oriented_score(*schema.scores)
    scores = {index: schema.oriented_score(index) for index in schema.scores}
    if not model.columns.decision:
        highest: Sql = getattr(sa.func, schema.dialect.greatest)(*scores.values())
        return highest
    return case([(constant(FIRST_CLASS + index), score) for index, score in scores.items()], of=schema.decision)


def score_sample(reader: Reader, scope: Scope, *, limit: int) -> tuple[Array, Array, Array]:
    """Decisions, scores, and how many rows have each pair."""
    schema, score = reader.schema, decisive_score(reader.schema)
    assert score is not None
    found = Predictions(schema, scope).candidates(schema.decision.label("m_decision"), score.label("m_score"))
    sample = found.where(is_finite(score)).limit(limit).cte("m_sample")
    (decisions, scores, counts), _ = reader.database.arrays(sa.select(sample, sa.func.count()).group_by(*sample.c))
    return decisions, scores, counts


def score_counts(reader: Reader, scope: Scope, kept: Kept, edges: list[float], *, minutes: int) -> Groups:
    """Groups by `block` of so many minutes, score `bin` and every segment. It reads no label."""
    schema, score = reader.schema, decisive_score(reader.schema)
    assert score is not None
    block = schema.dialect.block_at(schema.predicted_at.seconds, minutes * 60)
    wanted = dimensions(schema, kept) | {"m_truth": constant(BLANK), "m_score": score, "m_block": block}
    found = Predictions(schema, scope).candidates(*(sql.label(name) for name, sql in wanted.items()))
    scored = _scored(found.cte("m_rows"))
    keys = {"block": scored.c.m_block, "bin": schema.dialect.bin(scored.c.m_score, edges)}
    return group(reader.database, reader.model, scored, keys, edges=edges)


def labeled_counts(reader: Reader, scope: Scope, edges: list[float]) -> Groups:
    """Groups by label and score `bin`. Without edges, all are in one."""
    schema, score = reader.schema, decisive_score(reader.schema)
    if not edges or score is None:
        groups = group(reader.database, reader.model, rows(schema, scope, dimensions(schema, {})), {})
        groups.keys["bin"] = np.zeros(len(groups))
        return groups
    scored = _scored(rows(schema, scope, dimensions(schema, {}) | {"m_score": score}))
    keys = {"bin": schema.dialect.bin(scored.c.m_score, edges)}
    return group(reader.database, reader.model, scored, keys, edges=edges)


def _scored(source: sa.CTE) -> sa.CTE:
    return sa.select(source).where(is_finite(source.c.m_score)).cte("m_scored")


def delay_counts(reader: Reader, scope: Scope) -> Delays:
    schema, edges = reader.schema, list(map(float, DELAY_EDGES))
    source = rows(
        schema, scope, {"m_predicted": schema.predicted_at.seconds, "m_decision": schema.decision}, dated=True
    )
    delay = Template("coalesce(({0} - {1}) / 60, 0)", source.c.m_labeled, source.c.m_predicted)
    hour = schema.dialect.block_at(source.c.m_predicted, HOUR_MINUTES * 60)
    # Set apart, or an engine may look each label up again wherever its delay is used.
    timed = sa.select(hour.label("m_hour"), source.c.m_decision, source.c.m_truth, delay.label("m_delay"))
    *keys, waited = planned_alone(timed).cte("m_timed").c
    no_less = case([(Template("{0} > 0", waited), waited)], 0.0).label("m_waited")
    *by, minutes = sa.select(*keys, schema.dialect.bin(waited, edges).label("m_step"), no_less).cte("m_stepped").c
    statement = sa.select(*by, sa.func.count(), sa.func.sum(minutes)).group_by(*by)
    (hours, decision, truth, _, counts, sums), _ = reader.database.arrays(statement, edges=edges)
    return Delays(hours, decision, truth, counts, minutes=sums / counts)
