"""What no window shows: rows whose time cannot be read, and the newest label."""

from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from monitor.errors import SchemaError
from monitor.source.dialects.base import TEMPORAL
from monitor.source.label_sources import LabelSource
from monitor.source.relation import Relation
from monitor.source.schema import Schema
from monitor.source.sql import Sql, Template, constant
from monitor.source.time_faults import why_unreadable
from monitor.source.timestamps import TimeColumn
from monitor.source.values import FIRST_CLASS
from monitor.times import DAY_MINUTES, minute_of


@dataclass(frozen=True)
class Survey:
    unreadable: dict[str, int]
    """Rows, by the role of the column."""
    newest_label: float | None
    plain_until: dict[str, float]
    """For the roles whose columns hold only plain text times, the newest of them. See `Reader.rely_on`."""
    notation: str
    """See `Schema.notation`."""

    def reads_more_than(self, before: Survey) -> bool:
        """Whether there may be rows that were passed over or misread since then."""
        return bool(before.plain_until.keys() - self.plain_until.keys()) or before.notation != self.notation


def unreadable_times(schema: Schema) -> dict[str, tuple[Relation, TimeColumn, Sql]]:
    """By the role of each time column, the condition that its value is a problem."""
    found = {"predicted_at": (schema.predictions, schema.predicted_at, schema.predicted_at.is_unreadable())}
    for source in schema.sources:
        if source.labeled_at and (condition := _is_bad_label_time(schema, source, source.labeled_at)) is not None:
            found[source.time_role] = (source.relation, source.labeled_at, condition)
    return found


def _is_bad_label_time(schema: Schema, source: LabelSource, time: TimeColumn) -> Sql | None:
    if schema.model.window_by == "label" or source.within:  # There a label without a time counts nowhere.
        return sa.and_(time.is_unreadable(), Template("{0} >= {1}", source.truth, FIRST_CLASS))
    if time.is_real_day:  # 0000-00-00 is MySQL's way to say "not yet".
        return Template("{0} > '1970-01-02' AND NOT {1}", time.column.sql, *time.is_real_day)
    if time.column.kind not in TEMPORAL:
        return sa.and_(Template("NOT {0}", time.column.is_blank()), time.is_unreadable())
    return None


def survey(schema: Schema, now: datetime) -> Survey:
    unreadable, plain_until = {}, {}
    for role, (relation, time, condition) in unreadable_times(schema).items():
        if time.indexed and (irregular := time.is_irregular()) is not None and not _exists(relation, irregular):
            newest = relation.database.rows(relation.select(time.seconds).order_by(time.column.sql.desc()).limit(1))
            plain_until[role] = min(newest[0][0] or 0, now.timestamp()) if newest else 0
            # Then the index finds the few values that can be unreadable.
            condition = sa.and_(Template("{0} IS NULL OR {0} < '1970-01-02'", time.column.sql), condition)
        unreadable[role] = int(relation.database.rows(relation.select(sa.func.count()).where(condition))[0][0])
        if unreadable[role] and not _exists(relation, Template("NOT {0}", time.is_unreadable())):
            _refuse(relation, role, time)
    newest_label = max(filter(None, (_newest_label(source, now) for source in schema.sources)), default=None)
    return Survey(unreadable, newest_label, plain_until, schema.notation)


def examples(relation: Relation, value: Sql, condition: Sql, *, limit: int = 3) -> list[str | None]:
    sample = relation.select(value.label("m_value")).where(condition).limit(1000).subquery("m_sample")
    return [found for (found,) in relation.database.rows(sa.select(sample).distinct().limit(limit))]


def _exists(relation: Relation, condition: Sql) -> bool:
    return bool(relation.database.rows(relation.select(constant(1)).where(condition).limit(1)))


def _refuse(relation: Relation, role: str, time: TimeColumn) -> None:
    found = examples(relation, time.column.text(), Template("NOT {0}", time.column.is_blank()), limit=1)
    # An "n/a" among labels that have no times is a bad row, and no sign of a format that we can't read.
    if found and (role == "predicted_at" or any(map(str.isdigit, found[0] or ""))):
        key = "predicted_at" if role == "predicted_at" else "labeled_at"
        raise SchemaError(
            f"{relation.place('columns', key)}: no value of {time.column.name} reads as a time; one is {found[0]!r}. "
            f"{why_unreadable(found[0] or '')}"
        )


def _newest_label(source: LabelSource, now: datetime) -> float | None:
    if not (time := source.labeled_at):
        return None
    known = Template("NOT {0}", time.is_after(now))
    everything = source.relation.select(sa.func.max(time.seconds)).where(known)
    for minutes in (60, 7 * DAY_MINUTES, None):  # Most tables have a recent label, and needn't be read whole.
        recent = [time.within([(minute_of(now) - minutes, minute_of(now) + 1)])[1]] if minutes else []
        if not recent or time.indexed or not time.column.dialect.has_indexes:
            newest = source.relation.database.rows(everything.where(*recent))[0][0]
            if newest and newest > 0:
                return float(newest)
    return None
