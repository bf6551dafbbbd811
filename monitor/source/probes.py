"""Small questions about the source that its counts can't answer."""

import sqlalchemy as sa

from monitor.scoring.lookback import Unmatched
from monitor.source.label_sources import LabelSource
from monitor.source.predictions import Predictions, Scope
from monitor.source.relation import Relation
from monitor.source.rows import rows
from monitor.source.schema import Schema
from monitor.source.sql import Template, constant
from monitor.source.survey import examples
from monitor.source.values import BLANK, UNKNOWN, Column
from monitor.times import DAY_MINUTES, Span

_LABELS_COUNTED = 1000
_LONGEST_PAUSE_MINUTES = 35 * DAY_MINUTES  # Longer than between monthly batches.
_UNKNOWN_VALUES = 5


def has_a_label(schema: Schema, scope: Scope) -> bool:
    """Other than an assumed one."""
    found = rows(schema, scope, {})
    statement = sa.select(constant(1)).select_from(found).where(Template("{0} <> {1}", found.c.m_truth, BLANK))
    return bool(schema.predictions.database.rows(statement.limit(1)))


def has_rows(schema: Schema, span: Span, *, at_least: int = 1) -> bool:
    statement = schema.predictions.select_during(schema.predicted_at, [span], constant(1))
    return len(schema.predictions.database.rows(statement.limit(at_least))) == at_least


def has_rows_before(schema: Schema, minute: int) -> bool:
    return has_rows(schema, (minute - _LONGEST_PAUSE_MINUTES, minute))


def repeated_rows(schema: Schema, scope: Scope) -> int:
    """How many more predictions there are than ids."""
    ids = schema.sources[0].ids
    given = Predictions(schema, scope).candidates(*ids.of_predictions()).where(ids.is_given())
    # Integers mostly rise with time. In the order of other ids, the rows lie all over the table.
    chosen = (given if ids.is_one_integer else schema.dialect.for_sorting(given)).cte("m_ids")
    by_id = sa.select(sa.func.count().label("m_rows")).select_from(chosen).group_by(*ids.keys(ids.columns_in(chosen)))
    repeated = by_id.having(Template("count(*) > 1")).cte("m_repeated")
    ((rows_of_repeated, ids_repeated),) = schema.predictions.database.rows(
        sa.select(sa.func.sum(repeated.c.m_rows), sa.func.count())
    )
    return int(rows_of_repeated or 0) - int(ids_repeated)


def unknown_values(schema: Schema) -> tuple[str, ...]:
    """Some of the label values that are not understood."""
    found = []
    for source in schema.sources:
        if source.label:
            is_unknown = Template("{0} = {1}", source.truth, UNKNOWN)
            found += examples(source.relation, source.label.text(), is_unknown, limit=_UNKNOWN_VALUES)
    return tuple(sorted(set(filter(None, found)))[:_UNKNOWN_VALUES])


def unmatched(schema: Schema, source: LabelSource) -> Unmatched | None:
    """None if any of the source's labels has the id of any prediction."""
    database, ids = source.relation.database, source.ids
    is_label = Template("{0} <> {1}", source.truth, BLANK)
    labels = ids.set_apart(source.relation.select(*ids.of_labels()).where(is_label)).cte("m_labels")
    predictions = schema.predictions.select(*ids.of_predictions()).cte("m_predictions")
    if database.rows(
        sa.select(constant(1)).select_from(labels.join(predictions, ids.same_in(labels, predictions))).limit(1)
    ):
        return None
    some = source.relation.select(constant(1).label("m_one")).where(is_label).limit(_LABELS_COUNTED).subquery("m_some")
    ((count,),) = database.rows(sa.select(sa.func.count()).select_from(some))
    return Unmatched(
        source=source.name,
        labels=int(count),
        prediction_id=_an_id(schema.sources[0].ids.prediction_columns, schema.predictions),
        label_id=_an_id(ids.label_columns, source.relation),
    )


def _an_id(columns: list[Column], relation: Relation) -> str | None:
    texts = (column.segment_value().label(f"m_id{place}") for place, column in enumerate(columns))
    found = relation.database.rows(relation.select(*texts).where(*(one.sql.is_not(None) for one in columns)).limit(1))
    return ", ".join(repr(text[:80]) for text in found[0]) if found else None
