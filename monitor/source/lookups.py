"""Gives each of some predictions one number, picked from the rows of a table that share its id.

Where an index finds those rows, it is a subquery for each prediction. Else the rows are grouped once, and joined.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sa

from monitor.source.ids import IdJoin
from monitor.source.label_sources import code_of
from monitor.source.relation import Relation
from monitor.source.sql import Sql, Template

type Aggregate = Callable[[Sql], Sql]
type Test = Callable[[Sql, Sql], Sql]
"""Of a row's value, against a column of the prediction's."""


@dataclass(frozen=True, kw_only=True)
class Lookup:
    name: str
    """Of the column that it gives. That is NULL where no row applies."""
    relation: Relation
    join: IdJoin
    value: Sql
    aggregate: Aggregate | None
    """None takes packed labels, and picks the latest of the commonest."""
    tests: dict[str, Test] = field(default_factory=dict)
    """By the prediction's column. Only rows that pass them all apply."""


def attach(
    asking: sa.CTE, lookups: Sequence[Lookup], *, name: str, narrowing: Callable[[IdJoin], Sql], in_bulk: bool
) -> sa.CTE:
    """`asking` with a column for each lookup. It must have the id columns of their joins.

    `narrowing` gives a condition that keeps a grouping from reading the whole table. `in_bulk` says that it is as good
    as an index.
    """
    source: sa.FromClause = asking
    found: list[Any] = []
    for lookup in lookups:
        if lookup.join.is_indexed and not in_bulk:
            found.append(_for_each(asking, lookup).label(lookup.name))
        else:
            picked = _grouped(asking, lookup, narrowing(lookup.join))
            same_tested = (picked.c[column] == asking.c[column] for column in lookup.tests)
            source = source.outerjoin(picked, sa.and_(lookup.join.same_in(picked, asking), *same_tested))
            found.append(picked.c.m_picked.label(lookup.name))
    return sa.select(*(column.label(column.name) for column in asking.c), *found).select_from(source).cte(name)


def _applies(lookup: Lookup, value: Sql, asking: sa.CTE) -> list[Sql]:
    return [test(value, asking.c[column]) for column, test in lookup.tests.items()]


def _for_each(asking: sa.CTE, lookup: Lookup) -> sa.ScalarSelect[Any]:
    join, value = lookup.join, lookup.value
    conditions = [join.same(join.of_labels(), join.columns_in(asking)), *_applies(lookup, value, asking)]
    if lookup.aggregate:
        return lookup.relation.select(lookup.aggregate(value)).where(*conditions).scalar_subquery()
    by_code = lookup.relation.select(sa.func.max(value)).where(*conditions, value.is_not(None)).group_by(code_of(value))
    return by_code.order_by(sa.func.count().desc(), sa.func.max(value).desc()).limit(1).scalar_subquery()


def _grouped(asking: sa.CTE, lookup: Lookup, narrowing: Sql) -> sa.CTE:
    """The ids, the tested columns, and `m_picked`."""
    join, name = lookup.join, lookup.name

    def identity(step: sa.CTE) -> list[Any]:
        return [*join.columns_in(step), *(step.c[column] for column in lookup.tests)]

    def keys(step: sa.CTE) -> list[Any]:
        return [*join.keys(join.columns_in(step)), *(step.c[column] for column in lookup.tests)]

    def named(columns: list[Any]) -> list[Any]:
        return [column.label(column.name) for column in columns]

    value = Template(lookup.relation.database.dialect.nullable, lookup.value)
    values = lookup.relation.select(*join.of_labels(), value.label("m_value")).where(narrowing)
    rows = (join.set_apart(values) if lookup.tests else values).cte(f"{name}_rows")
    if lookup.tests:
        askers = sa.select(*identity(asking)).group_by(*keys(asking)).cte(f"{name}_askers")
        pairs = sa.select(*named(identity(askers)), rows.c.m_value.label("m_value"))
        pairs = pairs.select_from(askers.join(rows, join.same_in(askers, rows)))
        rows = pairs.where(*_applies(lookup, rows.c.m_value, askers)).cte(f"{name}_pairs")
    if lookup.aggregate:
        picked = lookup.aggregate(rows.c.m_value).label("m_picked")
        return sa.select(*identity(rows), picked).group_by(*keys(rows)).cte(f"{name}_picked")

    tally = sa.select(*identity(rows), sa.func.count().label("m_votes"), sa.func.max(rows.c.m_value).label("m_picked"))
    votes = tally.where(rows.c.m_value.is_not(None)).group_by(*keys(rows), code_of(rows.c.m_value)).cte(f"{name}_votes")
    place = sa.func.row_number().over(
        partition_by=keys(votes), order_by=[votes.c.m_votes.desc(), votes.c.m_picked.desc()]
    )
    ranked = sa.select(votes, place.label("m_place")).cte(f"{name}_ranked")
    winners = sa.select(*identity(ranked), ranked.c.m_picked).where(Template("{0} = 1", ranked.c.m_place))
    return lookup.relation.database.dialect.for_joining(winners).cte(f"{name}_picked")
