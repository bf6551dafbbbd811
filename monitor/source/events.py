"""When each label came, so that a backtest can know at each moment only what was known then."""

from typing import Any

import sqlalchemy as sa

from monitor.source.groups import Groups, Kept, dimensions, group
from monitor.source.label_sources import seconds_of, truth_of
from monitor.source.predictions import Predictions, Scope
from monitor.source.reader import Reader
from monitor.source.rows import label_keys, rows, with_labels
from monitor.source.schema import Schema
from monitor.source.sql import Sql, Template, constant
from monitor.source.values import BLANK


def label_events(reader: Reader, scope: Scope, kept: Kept) -> Groups:
    """Groups by the label's `minute` in the scope's time and `known`, the first whole minute at which it was known.

    `before` is the label that it replaced, and `minute_before` is where that one counted. A label kept in the
    prediction's row has no past, so it replaces a blank.
    """
    schema = reader.schema
    wanted = dimensions(schema, kept, rules=True)
    keys: dict[str, Sql] = {"before": constant(BLANK), "minute_before": constant(0)}
    if schema.model.labels:
        source = _each_change(schema, scope, wanted)
        keys |= {"known": source.c.m_known, "before": truth_of(source.c.m_before)}
        if scope.by_label:
            # An id's label may be older than this prediction, which no cycle could have counted before it was made.
            keys["known"] = getattr(sa.func, schema.dialect.greatest)(source.c.m_known, source.c.m_made)
            keys["minute_before"] = _minute_or_0(schema, seconds_of(schema.dialect, source.c.m_before))
    else:
        source = rows(schema, scope, wanted, dated=True)
        keys["known"] = _known_minute(schema, source.c.m_labeled)
    return group(reader.database, schema.model, source, {"minute": source.c.m_minute, **keys})


def _minute_or_0(schema: Schema, seconds: Sql) -> Sql:
    return sa.func.coalesce(schema.dialect.minute_at(seconds), constant(0))


def _known_minute(schema: Schema, seconds: Sql) -> Sql:
    return Template(schema.dialect.integer, _minute_or_0(schema, Template("{0} + 59.999999", seconds)))


def _each_change(schema: Schema, scope: Scope, wanted: dict[str, Sql]) -> sa.CTE:
    """A row for each prediction and each minute in which it got a label, with its label then and before."""
    predictions, keys = Predictions(schema, scope), label_keys(schema)
    labeled, packed = with_labels(schema, predictions, _moments(schema, predictions, scope), scope.now)
    states = sa.select(*(labeled.c[name] for name in keys), labeled.c.m_known, packed.label("m_after")).cte("m_states")
    # As `lag`, which ClickHouse has only since 25.6.
    before = sa.func.max(states.c.m_after).over(
        partition_by=_keys(schema, states), order_by=states.c.m_known, rows=(-1, -1)
    )
    changes = schema.dialect.for_joining(sa.select(states, before.label("m_before"))).cte("m_changes")

    made = {"m_made": _known_minute(schema, schema.predicted_at.seconds)} if scope.by_label else {}
    counted = predictions.counted({"m_minute": schema.predicted_at.minute, **made, **keys, **wanted})
    counted = schema.dialect.for_joining(sa.select(counted)).cte("m_counted")
    same = (one == other for one, other in zip(_keys(schema, changes), _keys(schema, counted), strict=True))
    minute = (
        _minute_or_0(schema, seconds_of(schema.dialect, changes.c.m_after)) if scope.by_label else counted.c.m_minute
    )
    own = [
        minute.label("m_minute"),
        truth_of(changes.c.m_after).label("m_truth"),
        changes.c.m_known,
        changes.c.m_before,
    ]
    carried = (counted.c[name] for name in (*wanted, *made, "m_until") if name in counted.c)
    return sa.select(*own, *carried).select_from(counted.join(changes, sa.and_(*same))).cte("m_rows")


def _moments(schema: Schema, predictions: Predictions, scope: Scope) -> sa.CTE:
    """Each of the predictions' `label_keys` with each `m_known` at which any source has a label for it."""
    keys = label_keys(schema)
    askers = predictions.candidates(*(key.label(name) for name, key in keys.items())).cte("m_askers")
    by_source = []
    for position, source in enumerate(schema.sources):
        packed = source.relation.select(*source.ids.of_labels(), source.packed(scope.now).label("m_packed"))
        labels = source.ids.set_apart(packed.where(predictions.narrowing(source.ids))).cte(f"m_came{position}")
        known = _known_minute(schema, seconds_of(schema.dialect, labels.c.m_packed))
        moments = sa.select(*(askers.c[name].label(name) for name in keys), known.label("m_known"))
        joined = askers.join(labels, source.ids.same_in(askers, labels))
        by_source.append(moments.select_from(joined).where(labels.c.m_packed.is_not(None)))
    every = sa.union_all(*by_source).cte("m_every_moment")
    return sa.select(every).group_by(*_keys(schema, every), every.c.m_known).cte("m_moments")


def _keys(schema: Schema, step: sa.CTE) -> list[Any]:
    """What tells the `label_keys` of a step's rows apart."""
    ids = (key for source in schema.sources for key in source.ids.keys(source.ids.columns_in(step)))
    return [*ids, *([step.c.m_time] if "m_time" in step.c else [])]
