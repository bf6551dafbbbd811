"""A table that labels come from, and a label with its time as one number."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import sqlalchemy as sa

from monitor.config.relations import Pick
from monitor.source.dialects.base import Dialect
from monitor.source.ids import IdJoin
from monitor.source.relation import Relation
from monitor.source.sql import Sql, Template, case, constant
from monitor.source.timestamps import TimeColumn
from monitor.source.values import BLANK, CODES, Column


@dataclass(frozen=True, kw_only=True, eq=False)
class LabelSource:
    name: str
    time_role: str
    """What its time column is called in the status."""
    relation: Relation
    label: Column | None
    """None in a table of events."""
    truth: Sql
    labeled_at: TimeColumn | None
    join: IdJoin | None
    """None where the label is in the prediction's own row."""
    within: timedelta | None = None
    pick: Pick = "latest"

    @property
    def ids(self) -> IdJoin:
        assert self.join, "a label in the prediction's row has no join"
        return self.join

    def packed(self, now: datetime) -> Sql:
        """Microseconds * CODES + code, so that `max` picks the latest. NULL for a label that is not known yet.

        One without a time is older than any that has one.
        """
        if not (time := self.labeled_at):
            return self.truth
        dated = Template("{0} * {1} + {2}", time.microseconds, CODES, self.truth)
        return case([(time.is_after(now), sa.null()), (time.is_unreadable(), self.truth)], dated)


def code_of(packed: Sql) -> Sql:
    return Template("{0} % {1}", packed, CODES)


def truth_of(packed: Sql) -> Sql:
    return sa.func.coalesce(code_of(packed), constant(BLANK))


def seconds_of(dialect: Dialect, packed: Sql) -> Sql:
    """NULL for a label without a time."""
    whole = Template(dialect.double, Template("nullif({0} - {0} % {1}, 0)", packed, CODES))
    return Template("{0} / {1}", whole, CODES * 1e6)
