"""When each label came, so that a backtest can know at each moment only what was known then."""

import sqlalchemy as sa

from monitor.source.groups import Groups, Kept, dimensions, group
from monitor.source.reader import Reader
from monitor.source.rows import Scope, chosen_predictions, minute_at, packed_label, rows, unpack
from monitor.source.sql import Sql, Template, constant
from monitor.source.values import BLANK


def label_events(reader: Reader, scope: Scope, kept: Kept) -> Groups:
    """Groups by the label's `minute` in the scope's time and `known`, the first whole minute at which it was known.

    `before` is the label that it replaced, and `minute_before` is where that one counted. A label kept in the
    prediction's row has no past, so it replaces a blank.
    """
    schema = reader.schema
    wanted = dimensions(schema, kept, rules=True)
    if not schema.model.labels:
        source = rows(schema, scope, wanted, dated=True)
        before: Sql = constant(BLANK)
        minute_before: Sql = constant(0)
    else:
        source = _each_label(reader, scope, wanted)
        before, seconds_before = unpack(schema, source.c.m_before)
        minute_before = (
            sa.func.coalesce(minute_at(schema, seconds_before), constant(0)) if scope.by_label else constant(0)
        )
    known = sa.func.coalesce(minute_at(schema, Template("{0} + 59.999999", source.c.m_labeled)), constant(0))
    keys = {"minute": source.c.m_minute, "known": known, "before": before, "minute_before": minute_before}
    return group(reader.database, schema.model, source, keys)


def _each_label(reader: Reader, scope: Scope, wanted: dict[str, Sql]) -> sa.CTE:
    schema = reader.schema
    predictions, ids = chosen_predictions(schema, scope, [value.label(name) for name, value in wanted.items()])
    packed = schema.labels.select(schema.ids.label_id.label("m_id"), packed_label(schema, scope.now).label("m_packed"))
    labels = packed.where(schema.dialect.among_results(schema.ids.label_id, ids)).cte("m_labels")
    # As `lag`, which ClickHouse has only since 25.6.
    before = sa.func.max(labels.c.m_packed).over(
        partition_by=schema.ids.keys(labels.c.m_id), order_by=labels.c.m_packed, rows=(-1, -1)
    )
    ordered = sa.select(labels, before.label("m_before")).where(labels.c.m_packed.is_not(None)).cte("m_ordered")
    truth, seconds = unpack(schema, ordered.c.m_packed)
    minute = sa.func.coalesce(minute_at(schema, seconds), constant(0)) if scope.by_label else predictions.c.m_minute
    own = [minute.label("m_minute"), truth.label("m_truth"), seconds.label("m_labeled"), ordered.c.m_before]
    joined = predictions.join(ordered, schema.ids.same(ordered.c.m_id, predictions.c.m_id))
    return sa.select(*own, *(predictions.c[name] for name in wanted)).select_from(joined).cte("m_rows")
