"""How a source's recent labels fit the predictions, measured on a sample."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sa

from monitor.scoring.counts import POSITIVE_CLASS
from monitor.source.dialects.base import Kind
from monitor.source.ids import IdJoin
from monitor.source.label_sources import LabelSource
from monitor.source.lookups import Lookup, attach
from monitor.source.schema import Schema
from monitor.source.sql import Sql, Template, case, constant
from monitor.source.values import BLANK, FIRST_CLASS
from monitor.times import MINUTE, minute_of

_SAMPLE_ROWS = 100_000
_MICROSECOND = timedelta(microseconds=1)


@dataclass(frozen=True, kw_only=True)
class JoinAudit:
    source: str
    labels: int
    """In the sample, like all that follow."""
    matched: int
    early: int
    """Dated before the first prediction with their id."""
    positives: int
    late_positives: int
    """Dated over `assume_negative_after` after the last."""
    ids_with_several: int
    ids_in_dispute: int


def audit_join(schema: Schema, source: LabelSource, now: datetime) -> JoinAudit:
    database, wait = source.relation.database, schema.model.assume_negative_after
    paired = _with_prediction_times(schema, source, now)
    is_matched, slack = paired.c.m_first.is_not(None), _clock_slack(source) // _MICROSECOND
    is_positive = sa.and_(is_matched, Template("{0} = {1}", paired.c.m_truth, FIRST_CLASS + POSITIVE_CLASS))
    is_early = Template("{0} > 0 AND {0} + {1} < {2}", paired.c.m_labeled, slack, paired.c.m_first)
    is_late = Template("{0} - {1} > {2}", paired.c.m_labeled, paired.c.m_last, (wait or timedelta(0)) // _MICROSECOND)
    conditions = (is_matched, is_early, is_positive, sa.and_(is_positive, is_late))
    ((labels, matched, early, positives, late),) = database.rows(
        sa.select(sa.func.count(), *map(_count_where, conditions)).select_from(paired)
    )
    several, disputed = _ids_with_several_labels(schema, source, now) if source.join else (0, 0)
    return JoinAudit(
        source=source.name,
        labels=int(labels),
        matched=int(matched),
        early=int(early),
        positives=int(positives),
        late_positives=int(late) if wait and not source.within else 0,
        ids_with_several=several,
        ids_in_dispute=disputed,
    )


def _clock_slack(source: LabelSource) -> timedelta:
    """A date alone is midnight, which is before that day's predictions."""
    is_a_date = source.labeled_at and source.labeled_at.column.kind is Kind.DATE
    return timedelta(days=1) if is_a_date else MINUTE


def _count_where(condition: Sql) -> Sql:
    return sa.func.count(case([(condition, 1)]))


def _recent(schema: Schema, source: LabelSource, now: datetime, *columns: Any) -> sa.Select[Any]:
    is_label = Template("{0} <> {1}", source.truth, BLANK)
    if not source.labeled_at:
        return source.relation.select(*columns).where(is_label)
    start, _ = schema.model.lookback_at(now)
    return source.relation.select_during(source.labeled_at, [(start, minute_of(now) + 1)], *columns).where(is_label)


def _with_prediction_times(schema: Schema, source: LabelSource, now: datetime) -> sa.CTE:
    """`m_truth` and `m_labeled`, with `m_first` and `m_last` of the predictions. Times are microseconds."""
    labeled = source.labeled_at.microseconds if source.labeled_at else constant(0)
    own = [source.truth.label("m_truth"), labeled.label("m_labeled")]
    predicted = sa.func.coalesce(schema.predicted_at.microseconds, constant(0))
    if not source.join:
        times = [predicted.label("m_first"), predicted.label("m_last")]
        return _recent(schema, source, now, *own, *times).limit(_SAMPLE_ROWS).cte("m_paired")
    theirs, ours = (
        [column.name for column in side] for side in (source.ids.label_columns, source.ids.prediction_columns)
    )
    back = IdJoin("m_id", source.relation, theirs, schema.predictions, ours)  # From the labels to the predictions.
    sample = _recent(schema, source, now, *own, *back.of_predictions()).limit(_SAMPLE_ROWS).cte("m_sample")
    lookups = [
        Lookup(name=name, relation=schema.predictions, join=back, value=predicted, aggregate=aggregate)
        for name, aggregate in (("m_first", sa.func.min), ("m_last", sa.func.max))
    ]
    recent_ids = [_recent(schema, source, now, id_).correlate(None) for id_ in back.of_predictions()]
    return attach(
        sample, lookups, name="m_paired", narrowing=lambda join: join.among(join.of_labels(), recent_ids), in_bulk=False
    )


def _ids_with_several_labels(schema: Schema, source: LabelSource, now: datetime) -> tuple[int, int]:
    """How many there are, and how many of them have labels that differ."""
    ids = source.ids
    sample = (
        _recent(schema, source, now, source.truth.label("m_truth"), *ids.of_labels())
        .limit(_SAMPLE_ROWS)
        .cte("m_sample")
    )
    spread = Template("max({0}) - min({0})", sample.c.m_truth).label("m_spread")
    by_id = sa.select(spread).select_from(sample).group_by(*ids.keys(ids.columns_in(sample)))
    several = by_id.having(Template("count(*) > 1")).cte("m_several")
    counts = sa.select(sa.func.count(), _count_where(Template("{0} > 0", several.c.m_spread))).select_from(several)
    ((with_several, disputed),) = source.relation.database.rows(counts)
    return int(with_several), int(disputed)
