"""The questions that a cycle asks the source."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from functools import partial

import numpy as np
import sqlalchemy as sa

from monitor.config.model import Model
from monitor.scoring.arrays import Array
from monitor.scoring.delays import DELAY_STEPS, sample_minutes
from monitor.source.database import Database
from monitor.source.dialects.base import TEMPORAL
from monitor.source.groups import Groups, Kept, dimensions, group
from monitor.source.predictions import Predictions, Scope
from monitor.source.rows import rows
from monitor.source.schema import Schema, is_finite
from monitor.source.sql import Sql, Template
from monitor.source.survey import Survey, survey
from monitor.source.values import BLANK, FIRST_CLASS
from monitor.times import DAY_MINUTES, MINUTE, QUARTERS, minute_of
from monitor.watchdog import Watchdog

_YEAR_MINUTES = 365 * DAY_MINUTES


class Reader:
    def __init__(self, model: Model, watchdog: Watchdog | None = None) -> None:
        self.model = model
        self.database = Database(
            model.url,
            timeout=model.timeout.total_seconds(),
            connections=model.connections,
            table=model.table or model.query,
            watchdog=watchdog,
        )
        self._schema: Schema | None = None
        self._plain_before: dict[str, int] = {}

    @property
    def schema(self) -> Schema:
        if self._schema is None:
            self._schema = Schema(self.database, self.model)
        return self._schema

    def survey(self, now: datetime) -> Survey:
        """Also looks at the tables' columns and indexes again."""
        self._schema, self._plain_before = None, {}
        return survey(self.schema, now)

    def rely_on(self, surveyed: Survey, now: datetime) -> None:
        """Lets statements search more narrowly among the rows whose times a survey found to be plain text."""
        unsettled = self.model.overlap // MINUTE + 1
        self._plain_before = {
            role: max(int(min(seconds, now.timestamp()) // 60) - unsettled, 0)
            for role, seconds in surveyed.plain_until.items()
        }
        self._schema = self.schema.known_plain_before(self._plain_before)

    def stop_relying_on_plain_times(self) -> None:
        self._plain_before = {}
        self._schema = self.schema.known_plain_before(self._plain_before)

    def still_relies_on(self, surveyed: Survey) -> bool:
        return self._plain_before.keys() == surveyed.plain_until.keys()

    def can_seek(self, *, by_label: bool) -> bool:
        """Whether a statement on a span of time reads only that span's rows."""
        schema = self.schema
        times = [source.labeled_at for source in schema.sources] if by_label else [schema.predicted_at]
        return all(time and time.indexed for time in times) and all(join.is_indexed for join in schema.joins)

    def _with_id_run(self, scope: Scope) -> Scope:
        """Where ids rise with time, a long span's labels are one run of the index, which beats a lookup for each."""
        schema = self.schema
        if not (
            scope.is_a_long_span and schema.dialect.reads_id_runs and schema.joins and self.can_seek(by_label=False)
        ):
            return scope
        ids_come_back = any(source.within for source in schema.sources)
        if ids_come_back or not all(join.is_one_integer for join in schema.joins):
            return scope
        (id_,) = (column.sql for column in schema.joins[0].prediction_columns)
        summary = Predictions(schema, scope).candidates(sa.func.min(id_), sa.func.max(id_), sa.func.count())
        ((low, high, count),) = self.database.rows(summary)
        return replace(scope, id_run=(low, high)) if low is not None and high - low < 2 * count else scope

    def counts(self, scope: Scope, kept: Kept) -> Groups:
        """Groups by `minute`, every segment, and the rules that hit."""
        scope, wanted = self._with_id_run(scope), dimensions(self.schema, kept, rules=True)
        waited_until = self.model.end_at(scope.now) * (QUARTERS if scope.in_quarters else 1)
        grouped = partial(group, self.database, self.model, waited_until=waited_until)
        if scope.by_label or not (bucket := Predictions(self.schema, scope).time.bucket):
            source = rows(self.schema, scope, wanted)
            return grouped(source, {"minute": source.c.m_minute})
        source = rows(self.schema, scope, wanted | {"m_bucket": bucket.start})
        return grouped(source, {"minute": source.c.m_bucket}, finish={"minute": bucket.minute})

    def rule_patterns(self, scope: Scope) -> Groups:
        return group(self.database, self.model, rows(self.schema, scope, dimensions(self.schema, {}, rules=True)), {})

    def both_decisions(self, scope: Scope, *, other_decision: Sql) -> Groups:
        """Groups by `other`, which is another model's decision on the same rows."""
        source = rows(self.schema, self._with_id_run(scope), dimensions(self.schema, {}) | {"m_other": other_decision})
        return group(self.database, self.model, source, {"other": source.c.m_other})

    def scores(
        self,
        scope: Scope,
        *,
        of_class: int,
        kept: Kept,
        edges: Array | None,
        limit: int | None = None,
        needs_unlabeled: bool = True,
    ) -> Groups:
        """Groups by `bin`, with its `low` and `high` oriented score. Without edges, each score is a bin."""
        scope = self._with_id_run(scope)
        source = rows(
            self.schema, scope, dimensions(self.schema, kept) | {"m_score": self.schema.oriented_score(of_class)}
        )
        needed = (column for column in source.c if column.name != "m_minute")
        wanted = [is_finite(source.c.m_score)]
        # A label in another table would be looked up a second time for this.
        if not (needs_unlabeled or self.model.labels or self.model.assume_negative_after):
            wanted.append(Template("{0} <> {1}", source.c.m_truth, BLANK))
        scored = sa.select(*needed).where(*wanted).limit(limit).cte("m_scored")
        if edges is None:
            groups = group(self.database, self.model, scored, {"bin": scored.c.m_score}, keys_are_whole=False)
            return replace(groups, keys=groups.keys | dict.fromkeys(("low", "high"), groups.keys["bin"]))
        key = self.schema.dialect.bin(scored.c.m_score, edges.tolist())
        score: Sql = sa.column("m_score")
        ends: dict[str, Sql] = {"low": sa.func.min(score), "high": sa.func.max(score)}
        return group(self.database, self.model, scored, {"bin": key}, extremes=ends, edges=edges.tolist())

    def delays(self, scope: Scope) -> Array:
        """How long the labels took, as [decision, label, step]."""
        source = rows(
            self.schema,
            scope,
            {"m_predicted": self.schema.predicted_at.seconds, "m_decision": self.schema.decision},
            dated=True,
        )
        delay = Template("coalesce(({0} - {1}) / 60, -1e18)", source.c.m_labeled, source.c.m_predicted)
        edges = [-1e17, *(minutes + 1e-6 for minutes in DELAY_STEPS)]
        step = self.schema.dialect.bin(delay, edges)
        each_row = sa.select(source.c.m_decision, source.c.m_truth, step.label("m_step"))
        stepped = self.schema.dialect.worked_out_once(each_row).cte("m_stepped")
        (*keys, count), _ = self.database.arrays(
            sa.select(stepped, sa.func.count()).group_by(*stepped.c), edges=edges, are_whole=True
        )
        codes = FIRST_CLASS + self.model.layout.classes
        histogram = np.zeros((codes, codes, len(DELAY_STEPS) + 2))
        histogram[tuple(key.astype(int) for key in keys)] = count
        return histogram[FIRST_CLASS:, FIRST_CLASS:, 1:]  # Step 0 holds the labels that have no time.

    def delays_of_a_year(self, now: datetime, *, rows_a_minute: float) -> Array:
        """As `delays`, of the oldest rows up to a year back, since labels may take longer than the lookback."""
        time, end = self.schema.predicted_at, minute_of(now)
        year = Predictions(self.schema, Scope([(end - _YEAR_MINUTES, end)], now))
        if time.indexed and time.column.kind in TEMPORAL:
            oldest = year.candidates(time.minute).order_by(time.column.sql).limit(1)
        else:
            oldest = year.candidates(sa.func.min(time.minute))
        found = self.database.rows(oldest)
        start = int(found[0][0]) if found and found[0][0] else end - 1
        return self.delays(
            Scope([(start, start + sample_minutes(end - start, rows=rows_a_minute * (end - start)))], now)
        )

    def largest_values(self, scope: Scope, segment: int, *, limit: int) -> list[str | None]:
        source = rows(self.schema, scope, {"m_value": self.schema.segments[segment].segment_value()})
        ranked = (
            sa.select(source.c.m_value).group_by(source.c.m_value).order_by(sa.func.count().desc(), source.c.m_value)
        )
        return [value for (value,) in self.database.rows(ranked.limit(limit))]


@contextmanager
def reading(model: Model) -> Iterator[Reader]:
    """For a one-off question. It leaves no connection open."""
    reader = Reader(model)
    try:
        yield reader
    finally:
        reader.database.disconnect()
