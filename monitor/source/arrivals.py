"""Which minutes' counts are touched by the rows that have come to a table.

Such a table is a *stream*: a source of labels, or under `repeats` the predictions, since one can displace another.
"""

from datetime import datetime
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa

from monitor.scoring.arrays import Array
from monitor.scoring.buckets import entries_of
from monitor.source.label_sources import LabelSource
from monitor.source.predictions import labeled_ids
from monitor.source.schema import Schema
from monitor.source.sql import Sql, Template, case, constant
from monitor.source.timestamps import TimeColumn
from monitor.source.values import BLANK
from monitor.times import MINUTE, QUARTERS, Span, minute_of

_NOWHERE = -1
_SAME = 1e-7


class Digests(NamedTuple):
    """A sum that changes with any of the rows, for each quarter that they count in and each minute that they came."""

    quarter: Array
    came: Array
    value: Array

    @classmethod
    def of_nothing(cls) -> Digests:
        return cls(*np.empty((3, 0)))

    def where(self, which: Array) -> Digests:
        return Digests(*(array[which] for array in self))

    def quarters_unlike(self, other: Digests) -> set[int]:
        quarter, came, value = map(np.concatenate, zip(self, other._replace(value=-other.value), strict=True))
        difference = entries_of(minute=quarter, flat=came.astype(np.int64), value=value)
        return set(difference["minute"][abs(difference["value"]) > _SAME].tolist())


class Arrivals(NamedTuple):
    """Rows, summed by the minute that they came and, unless that is long ago, by the quarter that they count in."""

    quarter: Array
    came: Array
    labels: Array
    digest: Array
    newest: float | None
    irregular: bool

    def labels_by_minute(self) -> dict[int, int]:
        minutes, index = np.unique(self.came.astype(np.int64), return_inverse=True)
        return dict(zip(minutes.tolist(), np.bincount(index, self.labels).astype(int).tolist(), strict=True))

    def digests(self, counted: Span) -> Digests:
        minute = self.quarter // QUARTERS
        return Digests(self.quarter, self.came, self.digest).where((minute >= counted[0]) & (minute < counted[1]))


class Flow(NamedTuple):
    """Arrays with an element for each group."""

    block: Array
    decision: Array
    labels: Array
    minutes_waited: Array
    """By all of them together."""


class Stream:
    def __init__(self, schema: Schema, source: LabelSource, now: datetime, *, by_label: bool) -> None:
        assert source.labeled_at
        self._schema, self._source, self._time = schema, source, source.labeled_at
        self._now, self._by_label = now, by_label
        self._database, self._lookback = source.relation.database, schema.model.kept_at(now)

    @property
    def can_seek(self) -> bool:
        """Whether a statement on a span of time can skip the other rows."""
        return self._time.indexed or not self._schema.dialect.has_indexes

    def arrivals(self, *, since: int, prompt: int) -> Arrivals:
        """The rows dated from the minute `since` until now. Those before `prompt` are only counted."""
        touched = self._touched([(since, minute_of(self._now) + 1)])
        touched = self._schema.dialect.worked_out_once(sa.select(touched)).cte("m_once")
        came = self._schema.dialect.minute_at(touched.c.m_labeled)
        # Seconds into the minute add up exactly, in whatever order the engine takes them.
        digest = Template(
            "{0} - {1} * 60 + 64 * ({2} + 1) * ({3} + 1)",
            touched.c.m_labeled,
            came,
            touched.c.m_truth,
            touched.c.m_decision,
        )
        quarter = self._schema.dialect.block_at(touched.c.m_counts_at, 60 // QUARTERS)
        key = case([(Template("{0} < {1}", touched.c.m_labeled, prompt * 60), _NOWHERE)], quarter)
        columns = [key.label("m_key"), came.label("m_came"), digest.label("m_digest")]
        placed = sa.select(*columns, touched.c.m_labeled, touched.c.m_irregular).where(
            touched.c.m_counts_at.is_not(None)
        )
        keyed = placed.subquery("m_keyed").c
        sums = (
            sa.func.count(),
            sa.func.sum(keyed.m_digest),
            sa.func.max(keyed.m_labeled),
            sa.func.max(keyed.m_irregular),
        )
        statement = sa.select(keyed.m_key, keyed.m_came, *sums).group_by(keyed.m_key, keyed.m_came)
        (quarters, came_at, rows, digests, newest, irregular), _ = self._database.arrays(statement)
        return Arrivals(
            quarters, came_at, rows, digests, float(newest.max()) if len(newest) else None, bool(irregular.any())
        )

    def touched_minutes(self, spans: list[Span]) -> list[int]:
        """Of the lookback, by the rows that are dated in these spans."""
        touched = self._touched(spans)
        minute = self._schema.dialect.minute_at(touched.c.m_counts_at)
        is_kept = Template("{0} >= {1} AND {0} < {2}", minute, *self._lookback)
        statement = sa.select(minute).select_from(touched).where(is_kept).distinct()
        return [int(found) for (found,) in self._database.rows(statement)]

    def flow(self, span: Span, *, minutes: int) -> Flow:
        """The labels that are dated in the span and apply to a prediction, by blocks of so many minutes."""
        touched = self._touched([span]).c
        block = self._schema.dialect.block_at(touched.m_labeled, minutes * 60)
        applies = [Template("{0} <> {1}", touched.m_truth, BLANK)]
        if self._source.within:
            applies.append(Template("{0} > {1}", touched.m_counts_at, _NOWHERE))
        keyed = sa.select(block.label("m_block"), touched.m_decision, touched.m_counts_at).where(*applies)
        *keys, predicted = keyed.subquery("m_keyed").c
        statement = sa.select(*keys, sa.func.count(), sa.func.avg(predicted)).group_by(*keys)
        (blocks, decisions, labels, mean_seconds), _ = self._database.arrays(statement)
        # Each label is taken to lie in the middle of its block, which saves reading its time a second time.
        waited = np.nan_to_num((blocks + 0.5) * minutes - mean_seconds / 60)
        return Flow(blocks, decisions, labels, minutes_waited=labels * waited)

    def _touched(self, spans: list[Span]) -> sa.CTE:
        """Each row of the spans, with each time whose counts it bears on."""
        schema, source = self._schema, self._source
        own = [self._time.seconds.label("m_labeled"), source.truth.label("m_truth")]
        is_known = Template("NOT {0}", self._time.is_after(self._now))
        if not source.join:
            place = _place(self._time if self._by_label else schema.predicted_at, schema.decision)
            statement = source.relation.select_during(self._time, spans, *place, *own)
            return statement.where(is_known, *self._pruning()).cte("m_touched")
        new = source.relation.select_during(self._time, spans, *source.ids.of_labels(), *own).where(is_known)
        came = source.ids.set_apart(new).cte("m_new")
        places = self._places_by_label(spans) if self._by_label else [self._places_by_prediction()]
        joined = [
            sa.select(*self._within_reach(placed, came), came.c.m_labeled, came.c.m_truth).select_from(
                came.join(placed, source.ids.same_in(came, placed))
            )
            for placed in places
        ]
        return sa.union_all(*joined).cte("m_touched")

    def _within_reach(self, placed: sa.CTE, came: sa.CTE) -> list[Any]:
        """The place's columns. Under `within`, a label touches no prediction that it is too early or late for."""
        seconds, *others = (placed.c[name] for name in _PLACE)
        if self._by_label or not self._source.within:
            return [seconds, *others]
        reach = (self._source.within + MINUTE).total_seconds()
        is_beyond = Template("{0} - {1} NOT BETWEEN -60 AND {2}", came.c.m_labeled, seconds, reach)
        return [case([(is_beyond, float(_NOWHERE))], seconds).label("m_counts_at"), *others]

    def _pruning(self) -> list[Sql]:
        """Engines without indexes skip partitions by this. The others could be led to the wrong index by it."""
        prunes = not (self._schema.dialect.has_indexes or self._by_label)
        return [self._schema.predicted_at.within([self._lookback])[1]] if prunes else []

    def _places_by_prediction(self) -> sa.CTE:
        schema = self._schema
        columns = [*self._source.ids.of_predictions(), *_place(schema.predicted_at, schema.decision)]
        return schema.predictions.select(*columns).where(*self._pruning()).cte("m_placed")

    def _places_by_label(self, spans: list[Span]) -> list[sa.CTE]:
        """A new row can take a prediction away from where any label of any source put it, or bring it there."""
        schema, ids, places = self._schema, self._source.ids, []
        new_ids = labeled_ids(self._source, spans)
        for position, other in enumerate(schema.sources):
            assert other.labeled_at
            place, name = _place(other.labeled_at, constant(0)), f"m_placed{position}"
            if other is self._source or not other.join:
                statement = other.relation.select(*ids.of_labels(), *place)
                places.append(
                    (statement if ids.is_indexed else statement.where(ids.among(ids.of_labels(), new_ids))).cte(name)
                )
                continue
            # The two tables may spell an id differently, so the prediction stands between them.
            both = schema.predictions.select(*ids.of_predictions(), *other.ids.of_predictions())
            both = both.where(ids.among(ids.of_predictions(), new_ids))
            between = other.ids.set_apart(both).cte(f"m_between{position}")
            theirs = other.relation.select(*other.ids.of_labels(), *place).cte(f"m_theirs{position}")
            columns = [*ids.columns_in(between), *(theirs.c[column] for column in _PLACE)]
            joined = between.join(theirs, other.ids.same_in(between, theirs))
            places.append(sa.select(*(column.label(column.name) for column in columns)).select_from(joined).cte(name))
        return places


_PLACE = ("m_counts_at", "m_irregular", "m_decision")


def _place(time: TimeColumn, decision: Sql) -> list[sa.Label[Any]]:
    irregular = time.is_irregular()
    expressions = (time.seconds, constant(0) if irregular is None else irregular, decision)
    return [expression.label(name) for name, expression in zip(_PLACE, expressions, strict=True)]
