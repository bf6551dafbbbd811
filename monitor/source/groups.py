"""GROUP BY over the normalized rows, and what its groups mean."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import sqlalchemy as sa

from monitor.config.model import Model
from monitor.scoring.counts import INVALID_REASONS, Array
from monitor.source.database import Database
from monitor.source.schema import UNFLAGGED, Schema
from monitor.source.sql import Sql, Template, case, constant
from monitor.source.values import BLANK, FIRST_CLASS, UNKNOWN

BAD_WEIGHT = -1
_RULES_PER_COLUMN = 30


@dataclass(frozen=True)
class Groups:
    """Arrays with an element for each group."""

    decision: Array
    truth: Array
    planes: Array
    """[group, plane]"""
    segments: list[tuple[list[str | None], Array]]
    """For each segment column, its distinct values and each group's index into them."""
    rules: Array
    """[group, rule]"""
    extra: dict[str, Array]

    def __len__(self) -> int:
        return len(self.truth)

    def take(self, which: Array | slice) -> "Groups":
        return Groups(
            self.decision[which],
            self.truth[which],
            self.planes[which],
            [(values, index[which]) for values, index in self.segments],
            self.rules[which],
            {name: array[which] for name, array in self.extra.items()},
        )


def dimensions(
    schema: Schema, segments: Mapping[int, Sequence[str | None] | None], rules: bool = False
) -> dict[str, Sql]:
    """Expressions to group by. A segment given a list of values merges the others before they leave the source."""
    wanted = {"m_decision": schema.decision}
    if schema.weight is not None:
        wanted["m_weight"] = schema.weight
    for index, kept in segments.items():
        text = schema.segments[index].segment_value()
        if kept is not None:
            stays = sa.or_(text.is_(None), schema.dialect.among_texts(text, ["", *filter(None, kept)]))
            text = case([(stays, text)], sa.literal(merged_mark(kept)))
        wanted[f"m_segment{index}"] = text
    for first in range(0, len(schema.rules) if rules else 0, _RULES_PER_COLUMN):
        bits = [case([(rule, 1 << bit)], 0) for bit, rule in enumerate(schema.rules[first : first + _RULES_PER_COLUMN])]
        wanted[f"m_rules{first}"] = Template(" + ".join(f"{{{index}}}" for index in range(len(bits))), *bits)
    return wanted


def merged_mark(kept: Sequence[str | None]) -> str:
    return next(mark for length in range(1, len(kept) + 2) if (mark := "*" * length) not in kept)


def group(
    database: Database,
    model: Model,
    rows: sa.CTE,
    keys: Mapping[str, Sql],
    sums: Mapping[str, Sql] | None = None,
    finish: Callable[[Sql], Sql] = lambda key: key,
    edges: list[float] | None = None,
) -> Groups:
    """Groups by the dimensions that `rows` has, by label, and by `keys`, which `finish` turns into numbers.

    Keys are computed in a subquery, because several engines cannot match bound values in GROUP BY to those in SELECT.
    """
    segments = [column for column in rows.c if column.name.startswith("m_segment")]
    rules = [column for column in rows.c if column.name.startswith("m_rules")]
    outcome = Template("{0} * 256 + {1}", rows.c.m_decision, rows.c.m_truth).label("m_outcome")
    grouping = [*segments, outcome, *rules, *(key.label(f"m_key_{name}") for name, key in keys.items())]
    carried = [column for column in rows.c if column.name in ("m_weight", "m_score")]
    keyed = sa.select(*grouping, *carried).select_from(rows).cte("m_keyed")
    by = list(keyed.c)[: len(grouping)]
    aggregates: list[Any] = [sa.func.count(), *(sums or {}).values()]
    if model.columns.weight:
        weight = keyed.c.m_weight
        aggregates += [
            sa.func.count(weight),
            *(sa.func.coalesce(sa.func.sum(w), constant(0)) for w in (weight, weight * weight)),
        ]
    shown = [finish(column) if column.name.startswith("m_key_") else column for column in by]
    statement = sa.select(*shown, *aggregates).group_by(*by).prefix_with(*database.dialect.many_groups)
    columns, texts = database.arrays(statement, texts=len(segments), edges=edges)

    values = iter(columns)
    decision, truth = np.divmod(next(values).astype(np.int64), 256)
    bits = [(next(values).astype(np.int64)[:, None] >> np.arange(_RULES_PER_COLUMN)) & 1 for _ in rules]
    hits = np.hstack([np.empty((len(truth), 0), bool), *(part.astype(bool) for part in bits)])[:, : len(model.rules)]
    extra = {name: next(values) for name in keys}
    count = next(values)
    extra |= {name: next(values) for name in sums or ()}
    groups = Groups(decision, settle(model, decision, truth), count[:, None], texts, hits, extra)
    return _weigh(groups, *values) if model.columns.weight else groups


def settle(model: Model, decision: Array, truth: Array) -> Array:
    """Applies `assume_negative_after`. Only rows that have waited that long are ever counted."""
    if not model.assume_negative_after:
        return truth
    covered = decision == UNFLAGGED if model.assume_negative_for == "unflagged" else True
    return np.where((truth == BLANK) & covered, FIRST_CLASS, truth)


def relabeled(model: Model, groups: Groups, truth: Array) -> Array:
    """What the groups' `truth` would be with these labels."""
    truth = settle(model, groups.decision, truth.astype(np.int64))
    return np.where(groups.extra.get("weightless", False) & (truth >= FIRST_CLASS), BAD_WEIGHT, truth)


def _weigh(groups: Groups, weighed: Array, weight: Array, square: Array) -> Groups:
    """Rows without a usable weight leave their group for one of their own, which is invalid once labeled."""
    count = groups.planes[:, 0]
    (lacking,) = (count > weighed).nonzero()
    both = np.concatenate([np.arange(len(count)), lacking])
    apart = np.arange(len(both)) >= len(count)
    planes = np.concatenate([np.stack([weighed, weight, square], 1), np.outer((count - weighed)[lacking], [1, 0, 0])])
    split = groups.take(both)
    truth = np.where(apart & (split.truth >= FIRST_CLASS), BAD_WEIGHT, split.truth)
    return replace(split, truth=truth, planes=planes, extra=split.extra | {"weightless": apart})


def cells(model: Model, decision: Array, truth: Array) -> Array:
    """Each group's cell in a confusion."""
    layout = model.rubric.layout
    valid = (decision - FIRST_CLASS) * (layout.classes + 1) + np.where(
        truth == BLANK, layout.classes, truth - FIRST_CLASS
    )
    faults = [decision < FIRST_CLASS, truth == UNKNOWN, truth == BAD_WEIGHT]
    reasons: list[Any] = [decision, INVALID_REASONS.index("label"), INVALID_REASONS.index("weight")]
    return np.asarray(np.select(faults, [layout.first_invalid + reason for reason in reasons], valid))
