"""The predictions that a statement is about, without the repeats that don't count."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from monitor.source.ids import IdJoin
from monitor.source.label_sources import LabelSource
from monitor.source.lookups import Lookup, attach
from monitor.source.schema import Schema
from monitor.source.sql import Sql, Template, case, constant
from monitor.times import DAY_MINUTES, Span


@dataclass(frozen=True)
class Scope:
    """Which rows: those in these sorted spans of prediction time, or of label time."""

    spans: list[Span]
    now: datetime
    by_label: bool = False
    in_quarters: bool = False
    """The spans of prediction time, and the minutes in the answer, are quarters of a minute."""
    id_run: tuple[int, int] | None = None
    """The lowest and highest id of the predictions, if there are few others between them."""
    with_superseded: bool = False
    """Under `repeats: last`, also those that a later one has replaced, with its time in `m_until`."""

    @property
    def is_a_long_span(self) -> bool:
        """Of prediction time."""
        (start, end), *others = self.spans
        return not (self.by_label or self.in_quarters or others) and end - start >= DAY_MINUTES


class Predictions:
    """By label time they are a superset: all that have any label in the spans."""

    def __init__(self, schema: Schema, scope: Scope) -> None:
        self._schema, self._scope = schema, scope
        self.time = schema.predicted_at.in_quarters() if scope.in_quarters else schema.predicted_at

    def candidates(self, *columns: Any) -> sa.Select[Any]:
        """Repeats and all."""
        schema, scope = self._schema, self._scope
        if not scope.by_label:
            return schema.predictions.select_during(self.time, scope.spans, *columns)
        if schema.model.labels:
            return schema.predictions.select(*columns).where(self._has_a_label_in_the_spans())
        (own,) = schema.sources
        assert own.labeled_at
        if not (ids := schema.repeat_ids):
            return schema.predictions.select_during(own.labeled_at, scope.spans, *columns)
        # Rows that tie must be seen together, whenever each was labeled.
        shares_an_id = ids.among(ids.of_predictions(), self._labeled_ids([replace(own, join=ids)]))
        return schema.predictions.select(*columns).where(sa.or_(shares_an_id, Template("NOT {0}", ids.is_given())))

    def counted(self, wanted: Mapping[str, Sql]) -> sa.CTE:
        """With these expressions as its columns, and maybe more."""
        schema = self._schema
        if not (ids := schema.repeat_ids):
            return self.candidates(*_named(wanted)).cte("m_predictions")
        time = sa.func.coalesce(schema.predicted_at.microseconds, constant(0))
        own = {"m_own_time": time, "m_has_id": case([(ids.is_given(), 1)], 0)}
        tiebreak = {f"m_tiebreak{position}": one for position, one in enumerate(schema.tiebreak())}
        found = self.candidates(*_named({**wanted, **own, **tiebreak}), *ids.of_predictions())
        unsorted = schema.dialect.for_sorting(found).cte("m_unsorted")
        place = sa.func.row_number().over(
            partition_by=[unsorted.c.m_own_time, *ids.keys(ids.columns_in(unsorted))],
            order_by=[unsorted.c[name].desc() for name in tiebreak],
        )
        all_of_them = sa.select(unsorted, place.label("m_place")).cte("m_repeats")
        rivals = self.attach(all_of_them, [self._rival(ids)], name="m_rivals")
        counts = Template("{0} = 1", rivals.c.m_place)
        kept: list[Any] = [rivals.c[name] for name in wanted]
        if self._keeps_superseded:
            kept.append(rivals.c.m_rival.label("m_until"))
        else:
            counts = Template("{0} AND coalesce({1}, {2}) = {2}", counts, rivals.c.m_rival, rivals.c.m_own_time)
        return sa.select(*kept).where(Template("{0} = 0 OR {1}", rivals.c.m_has_id, counts)).cte("m_predictions")

    def attach(self, asking: sa.CTE, lookups: Sequence[Lookup], *, name: str) -> sa.CTE:
        """`asking` must be about these predictions."""
        scope, join = self._scope, lookups[0].join
        if scope.is_a_long_span and join.is_indexed and not scope.id_run:
            asking = join.in_order(asking, name=f"{name}_asking")
        return attach(asking, lookups, name=name, narrowing=self.narrowing, in_bulk=scope.id_run is not None)

    def narrowing(self, join: IdJoin) -> Sql:
        """A condition on the join's other table that holds for every row with one of the predictions' ids."""
        schema, scope = self._schema, self._scope
        if scope.id_run:
            return Template("{0} BETWEEN {1} AND {2}", *(column.sql for column in join.label_columns), *scope.id_run)
        if scope.by_label and all(one.join and one.join.matches == join.matches for one in schema.sources):
            return join.among(join.of_labels(), self._labeled_ids(schema.sources))
        return join.among(join.of_labels(), [self.candidates(id_).correlate(None) for id_ in join.of_predictions()])

    @property
    def _keeps_superseded(self) -> bool:
        return self._scope.with_superseded and self._schema.model.repeats == "last"

    def _rival(self, ids: IdJoin) -> Lookup:
        """The time of the prediction that counts in this one's place, or this one's own."""
        schema, time = self._schema, self._schema.predicted_at
        is_no_rival = sa.or_(time.is_unreadable(), time.is_after(self._scope.now))
        value = case([(is_no_rival, sa.null()), (ids.is_given(), time.microseconds)])
        rival = Lookup(name="m_rival", relation=schema.predictions, join=ids, value=value, aggregate=sa.func.min)
        if self._keeps_superseded:
            return replace(rival, tests={"m_own_time": lambda other, own: Template("{0} > {1}", other, own)})
        return replace(rival, aggregate=sa.func.max) if schema.model.repeats == "last" else rival

    def _has_a_label_in_the_spans(self) -> Sql:
        """An OR would keep the engine from an index, so sources whose ids compare alike share one IN."""
        alike: dict[object, list[LabelSource]] = {}
        for source in self._schema.sources:
            alike.setdefault(source.ids.matches, []).append(source)
        return sa.or_(
            *(group[0].ids.among(group[0].ids.of_predictions(), self._labeled_ids(group)) for group in alike.values())
        )

    def _labeled_ids(self, sources: Sequence[LabelSource]) -> list[sa.Select[Any]]:
        """For each id column, its values in the labels that are dated in the spans."""
        by_source = [labeled_ids(source, self._scope.spans) for source in sources]
        if len(sources) == 1:
            return by_source[0]
        unions = (sa.union_all(*statements).subquery() for statements in zip(*by_source, strict=True))
        return [sa.select(union).correlate(None) for union in unions]


def labeled_ids(source: LabelSource, spans: list[Span]) -> list[sa.Select[Any]]:
    """A statement for each id column."""
    assert source.labeled_at
    return [
        source.relation.select_during(source.labeled_at, spans, id_).correlate(None) for id_ in source.ids.of_labels()
    ]


def _named(wanted: Mapping[str, Sql]) -> list[sa.Label[Any]]:
    return [expression.label(name) for name, expression in wanted.items()]
