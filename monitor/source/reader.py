"""The questions that a cycle asks the source."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa

from monitor.config.model import Model
from monitor.scoring.arrays import Array
from monitor.scoring.delays import DELAY_STEPS
from monitor.source.database import Database
from monitor.source.dialects.base import Kind
from monitor.source.groups import Groups, Kept, dimensions, group
from monitor.source.ids import Match
from monitor.source.rows import Scope, labeled_ids, minute_at, rows
from monitor.source.schema import Schema, is_finite
from monitor.source.sql import Sql, Template, case, constant
from monitor.source.survey import Survey, survey
from monitor.source.values import FIRST_CLASS
from monitor.times import DAY_MINUTES, MINUTE, Span, minute_of
from monitor.watchdog import Watchdog

_LATE = -1
_NO_LIMIT = 2**62


class Arrivals(NamedTuple):
    """Labels, summed by the minute that they came and, unless that is long ago, by the minute that they count in."""

    minute: Array
    came: Array
    labels: Array
    digest: Array
    newest: float | None
    irregular: bool

    def labels_by_minute(self) -> dict[int, int]:
        minutes, index = np.unique(self.came.astype(np.int64), return_inverse=True)
        return dict(zip(minutes.tolist(), np.bincount(index, self.labels).astype(int).tolist(), strict=True))

    def digests(self, counted: Span) -> dict[tuple[float, float], float]:
        inside = (self.minute >= counted[0]) & (self.minute < counted[1])
        minute, came, digest = (array[inside].tolist() for array in (self.minute, self.came, self.digest))
        return dict(zip(zip(minute, came, strict=True), digest, strict=True))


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

    def stop_relying_on_plain_times(self, role: str) -> None:
        self._plain_before.pop(role, None)
        self._schema = self.schema.known_plain_before(self._plain_before)

    def still_relies_on(self, surveyed: Survey) -> bool:
        return self._plain_before.keys() == surveyed.plain_until.keys()

    def can_seek(self, *, by_label: bool) -> bool:
        """Whether a statement on a span of time reads only that span's rows."""
        schema = self.schema
        time = schema.labeled_at if schema.labeled_at and by_label else schema.predicted_at
        return time.indexed and (not self.model.labels or schema.ids.label_id_indexed)

    def _with_ids(self, scope: Scope) -> Scope:
        """Where ids rise with time, a long span's labels are one run of the index, which beats a lookup for each."""
        schema, (start, end) = self.schema, scope.spans[0]
        if not self.model.labels or scope.by_label or len(scope.spans) > 1 or end - start < DAY_MINUTES:
            return scope
        if not schema.dialect.reads_id_runs:
            return scope
        if not (
            schema.ids.label_id_indexed and schema.predicted_at.indexed and schema.ids.columns[0].kind is Kind.INTEGER
        ):
            return scope
        summary = (sa.func.min(schema.ids.prediction_id), sa.func.max(schema.ids.prediction_id), sa.func.count())
        low, high, count = self.database.rows(
            schema.predictions.select_during(schema.predicted_at, scope.spans, *summary)
        )[0]
        return replace(scope, ids=(low, high)) if low is not None and high - low < 2 * count else scope

    def counts(self, scope: Scope, kept: Kept) -> Groups:
        """Groups by `minute`, every segment, and the rules that hit."""
        scope, wanted = self._with_ids(scope), dimensions(self.schema, kept, rules=True)
        if scope.by_label or not (bucket := self.schema.predicted_at.bucket):
            source = rows(self.schema, scope, wanted)
            return group(self.database, self.model, source, {"minute": source.c.m_minute})
        source = rows(self.schema, scope, wanted | {"m_bucket": bucket.start})
        return group(self.database, self.model, source, {"minute": source.c.m_bucket}, finish=bucket.minute)

    def rule_patterns(self, scope: Scope) -> Groups:
        return group(self.database, self.model, rows(self.schema, scope, dimensions(self.schema, {}, rules=True)), {})

    def scores(
        self, scope: Scope, *, of_class: int, kept: Kept, edges: Array | None, limit: int | None = None
    ) -> Groups:
        """Groups by `bin`, with its `low` and `high` score. Without edges, each score is a bin."""
        scope = self._with_ids(scope)
        source = rows(
            self.schema, scope, dimensions(self.schema, kept) | {"m_score": self.schema.scores[of_class].number()}
        )
        needed = (column for column in source.c if column.name != "m_minute")
        scored = sa.select(*needed).where(is_finite(source.c.m_score)).limit(limit).cte("m_scored")
        if edges is None:
            groups = group(self.database, self.model, scored, {"bin": scored.c.m_score})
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
        stepped = sa.select(source.c.m_decision, source.c.m_truth, step.label("m_step")).cte("m_stepped")
        (*keys, count), _ = self.database.arrays(sa.select(stepped, sa.func.count()).group_by(*stepped.c), edges=edges)
        codes = FIRST_CLASS + self.model.layout.classes
        histogram = np.zeros((codes, codes, len(DELAY_STEPS) + 2))
        histogram[tuple(key.astype(int) for key in keys)] = count
        return histogram[FIRST_CLASS:, FIRST_CLASS:, 1:]  # Step 0 holds the labels that have no time.

    def largest_values(self, scope: Scope, segment: int, *, limit: int) -> list[str | None]:
        source = rows(self.schema, scope, {"m_value": self.schema.segments[segment].segment_value()})
        ranked = (
            sa.select(source.c.m_value).group_by(source.c.m_value).order_by(sa.func.count().desc(), source.c.m_value)
        )
        return [value for (value,) in self.database.rows(ranked.limit(limit))]

    def arrivals(self, now: datetime, *, since: int, prompt: int, by_label: bool) -> Arrivals:
        """The labels dated from the minute `since` until now. Those before `prompt` are only counted."""
        source = self._arrived([(since, minute_of(now) + 1)], now, by_label=by_label).cte("m_arrived")
        came: Sql = minute_at(self.schema, source.c.m_labeled)
        # Seconds into the minute add up exactly, in whatever order the engine takes them.
        digest: Sql = Template(
            "{0} - {1} * 60 + 64 * ({2} + 1) * ({3} + 1)",
            source.c.m_labeled,
            came,
            source.c.m_truth,
            source.c.m_decision,
        )
        minute = case([(Template("{0} < {1}", source.c.m_labeled, prompt * 60), _LATE)], source.c.m_minute)
        keyed = sa.select(
            minute.label("m_key"),
            came.label("m_came"),
            digest.label("m_digest"),
            source.c.m_labeled,
            source.c.m_irregular,
        ).where(source.c.m_minute.is_not(None))
        minute, came, digest, labeled, irregular = keyed.subquery("m_keyed").c
        aggregates: tuple[Sql, ...] = (
            sa.func.count(),
            sa.func.sum(digest),
            sa.func.max(labeled),
            sa.func.max(irregular),
        )
        statement = sa.select(minute, came, *aggregates).group_by(minute, came)
        (minutes, came_at, labels, digests, newest, odd), _ = self.database.arrays(statement)
        return Arrivals(
            minutes, came_at, labels, digests, float(newest.max()) if len(newest) else None, bool(odd.any())
        )

    def minutes_of_labels(self, spans: list[Span], now: datetime, *, by_label: bool) -> list[int]:
        """Where the labels that are dated in these spans count."""
        minute = self._arrived(spans, now, by_label=by_label).cte("m_arrived").c.m_minute
        statement = (
            sa.select(minute)
            .where(Template("{0} >= {1} AND {0} < {2}", minute, *self.model.lookback_at(now)))
            .distinct()
        )
        return [int(found) for (found,) in self.database.rows(statement)]

    def _arrived(self, spans: list[Span], now: datetime, *, by_label: bool) -> sa.Select[Any]:
        schema = self.schema
        assert schema.labeled_at
        time = schema.labeled_at if by_label else schema.predicted_at
        irregular = time.is_irregular()
        place = [time.minute.label("m_minute"), (constant(0) if irregular is None else irregular).label("m_irregular")]
        place.append((constant(0) if by_label and self.model.labels else schema.decision).label("m_decision"))
        label = [schema.labeled_at.seconds.label("m_labeled"), schema.truth.label("m_truth")]
        known = Template("NOT {0}", schema.labeled_at.is_after(now))
        # Engines without indexes skip partitions by this. The others could be led to the wrong index by it.
        prune = [] if schema.dialect.has_indexes or by_label else [time.within([self.model.lookback_at(now)])[1]]
        if not self.model.labels:
            return schema.labels.select_during(schema.labeled_at, spans, *place, *label).where(known, *prune)
        new = schema.labels.select_during(schema.labeled_at, spans, schema.ids.label_id.label("m_id"), *label).where(
            known
        )
        # By label time, a new label also takes its row away from where earlier labels put it.
        relation, id_ = (
            (schema.labels, schema.ids.label_id) if by_label else (schema.predictions, schema.ids.prediction_id)
        )
        placed = relation.select(id_.label("m_id"), *place).where(*prune)
        if by_label and not schema.ids.label_id_indexed:
            placed = placed.where(schema.dialect.among_results(id_, labeled_ids(schema, spans)))
        if schema.ids.match is not Match.STORED:  # Set apart, they get an index. Else each would scan the other table.
            new = new.limit(_NO_LIMIT)
        labels, places = new.cte("m_new"), placed.cte("m_placed")
        columns = (places.c.m_minute, places.c.m_irregular, places.c.m_decision, labels.c.m_labeled, labels.c.m_truth)
        return sa.select(*columns).select_from(labels.join(places, schema.ids.same(labels.c.m_id, places.c.m_id)))


@contextmanager
def reading(model: Model) -> Iterator[Reader]:
    """For a one-off question. It leaves no connection open."""
    reader = Reader(model)
    try:
        yield reader
    finally:
        reader.database.disconnect()
