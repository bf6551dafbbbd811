"""GROUP BY over the normalized rows, and what its groups mean."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import sqlalchemy as sa

from monitor.config.model import Model
from monitor.results.windows import InvalidReason
from monitor.scoring.arrays import Array
from monitor.scoring.counts import Layout, Plane, reweighed
from monitor.source.database import Database
from monitor.source.numbering import GIVEN_UP, Numbering, TextColumn
from monitor.source.schema import NO_DECISION, NO_THRESHOLD, UNFLAGGED, Schema
from monitor.source.sql import AnySelect, Sql, Template, case, constant
from monitor.source.values import BLANK, CODES, FIRST_CLASS, UNKNOWN

BAD_WEIGHT = -1
_RULES_PER_COLUMN = 30

type Kept = Mapping[int, Sequence[str | None] | None]
"""The segment columns to group by, each with the values that it keeps apart, or None for all."""


@dataclass(frozen=True, kw_only=True)
class Groups:
    """Arrays with an element for each group."""

    decision: Array
    truth: Array
    sums: dict[Plane, Array]
    segments: dict[int, TextColumn]
    rules: Array
    """[group, rule]"""
    keys: dict[str, Array]
    """What else the statement was asked for, by the names that it was given."""
    has_label: Array
    """Other than an assumed one."""
    weightless: Array
    """Whether the group's rows lack a usable weight, where the model has weights."""

    def __len__(self) -> int:
        return len(self.truth)

    def take(self, which: Array | slice) -> Groups:
        return Groups(
            decision=self.decision[which],
            truth=self.truth[which],
            sums={plane: sums[which] for plane, sums in self.sums.items()},
            segments={column: one._replace(places=one.places[which]) for column, one in self.segments.items()},
            rules=self.rules[which],
            keys={name: array[which] for name, array in self.keys.items()},
            has_label=self.has_label[which],
            weightless=self.weightless[which],
        )


def dimensions(schema: Schema, segments: Kept, *, rules: bool = False) -> dict[str, Sql]:
    """Expressions to group by. A segment given a list of values merges the others before they leave the source."""
    wanted = {"m_decision": schema.decision}
    if schema.weight is not None:
        wanted["m_weight"] = schema.weight
    if schema.amount is not None:
        wanted["m_amount"] = schema.amount if schema.weight is None else schema.amount * schema.weight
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
    *,
    extremes: Mapping[str, Sql] | None = None,
    finish: Mapping[str, Callable[[Sql], Sql]] | None = None,
    edges: list[float] | None = None,
    waited_until: int | None = None,
    keys_are_whole: bool = True,
) -> Groups:
    """Groups by the dimensions that `rows` has, by label, and by `keys`, which `finish` turns into numbers.

    Rows whose key `minute` is `waited_until` or later are not yet assumed negative.
    Keys are computed in a subquery, because several engines cannot match bound values in GROUP BY to those in SELECT.
    """
    segments = [column for column in rows.c if column.name.startswith("m_segment")]
    rules = [column for column in rows.c if column.name.startswith("m_rules")]
    outcome = Template("{0} * {2} + {1}", rows.c.m_decision, rows.c.m_truth, CODES).label("m_outcome")
    if "m_until" in rows.c:  # The first whole minute at which the rows no longer count, or 0.
        until = database.dialect.minute_at(Template("{0} / 1e6 + 59.999999", rows.c.m_until))
        keys = {**keys, "until": sa.func.coalesce(until, constant(0))}
    grouping = [outcome, *rules, *(key.label(f"m_key_{name}") for name, key in keys.items())]
    carried = [column for column in rows.c if column.name in ("m_weight", "m_amount", "m_score")]
    finishers = {f"m_key_{name}": finisher for name, finisher in (finish or {}).items()}

    def statement(by_segment: Sequence[Sql]) -> AnySelect:
        each_row = sa.select(*by_segment, *grouping, *carried).select_from(rows)
        keyed = database.dialect.worked_out_once(each_row).cte("m_keyed")
        by = list(keyed.c)[: len(by_segment) + len(grouping)]
        shown = [finishers[column.name](column) if column.name in finishers else column for column in by]
        # An engine that groups by sorting does best with the time first and the texts last.
        return sa.select(*shown, sa.func.count(), *(extremes or {}).values(), *_sums(keyed)).group_by(*reversed(by))

    are_whole = keys_are_whole and not (extremes or model.columns.weight or model.columns.amount)
    columns, texts = _by_segments(database, segments, statement, edges=edges, are_whole=are_whole)
    values = iter(columns)
    decision, truth = np.divmod(next(values).astype(np.int64), CODES)
    hits = _unpack_rules([next(values) for _ in rules], groups=len(truth), rules=len(model.rules))
    found = {name: next(values) for name in keys}
    count = next(values)
    found |= {name: next(values) for name in extremes or ()}
    amount_planes = (Plane.ROWS_WITH_AMOUNT, Plane.AMOUNTS, Plane.SQUARED_AMOUNTS) if model.columns.amount else ()
    amounts = {plane: next(values) for plane in amount_planes}
    positions = (int(column.name.removeprefix("m_segment")) for column in segments)
    assumed = settle(model, decision, truth)
    groups = Groups(
        decision=decision,
        truth=np.where(found["minute"] < waited_until, assumed, truth) if waited_until else assumed,
        sums={Plane.ROWS: count, **amounts},
        segments=dict(zip(positions, texts, strict=True)),
        rules=hits,
        keys=found,
        has_label=truth != BLANK,
        weightless=np.zeros(len(truth), bool),
    )
    return _weigh(groups, *values) if model.columns.weight else groups


def _sums(keyed: sa.CTE) -> Iterator[Sql]:
    """Of amounts and then of weights: how many rows have one, their sum, and the sum of their squares."""
    for summed in (keyed.c[name] for name in ("m_amount", "m_weight") if name in keyed.c):
        yield sa.func.count(summed)
        yield from (sa.func.coalesce(sa.func.sum(term), constant(0)) for term in (summed, summed * summed))


def _by_segments(
    database: Database,
    segments: Sequence[sa.ColumnElement[Any]],
    statement: Callable[[Sequence[Sql]], AnySelect],
    *,
    edges: list[float] | None,
    are_whole: bool,
) -> tuple[list[Array], list[TextColumn]]:
    """As `Database.arrays`. An engine that can list numbers is asked by text only to learn new values."""
    known = [database.numberings.get(segment.name, Numbering()) for segment in segments]
    by_number = all(one.texts for one in known)
    if by_number:
        numbers = [one.number(text).label(text.name) for one, text in zip(known, segments, strict=True)]
        columns, _ = database.arrays(statement(numbers), edges=edges, are_whole=are_whole)
        decoded = [one.decoded(column) for one, column in zip(known, columns, strict=False)]
        if all(decoded):
            return columns[len(segments) :], list(filter(None, decoded))
    by_text = statement(segments).prefix_with(*database.dialect.groups_of_texts)
    columns, texts = database.arrays(by_text, texts=len(segments), edges=edges)
    if database.dialect.listing:
        learned = [one.extended(found.distinct) for one, found in zip(known, texts, strict=True)]
        if by_number and learned == known:  # A value doesn't equal its own text, as when its bytes are no UTF-8.
            learned = [GIVEN_UP] * len(segments)
        database.numberings |= {segment.name: one for segment, one in zip(segments, learned, strict=True)}
    return columns, texts


def _unpack_rules(columns: list[Array], *, groups: int, rules: int) -> Array:
    """[group, rule], from columns that have a bit for each."""
    bits = [(column.astype(np.int64)[:, None] >> np.arange(_RULES_PER_COLUMN)) & 1 == 1 for column in columns]
    return np.hstack([np.empty((groups, 0), bool), *bits])[:, :rules]


def settle(model: Model, decision: Array, truth: Array) -> Array:
    """Applies `assume_negative_after`, as to rows that have waited that long."""
    if not model.assume_negative_after:
        return truth
    covered = decision == UNFLAGGED if model.assume_negative_for == "unflagged" else True
    return np.where((truth == BLANK) & covered, FIRST_CLASS, truth)


def as_sample(groups: Groups, weights: Array | None) -> Groups:
    """With each row weighed by its decision, if there are `weights`: one for each class."""
    if weights is None:
        return groups
    decision = (groups.decision - FIRST_CLASS).clip(0)  # An invalid row's weight is never used.
    return replace(groups, sums=reweighed(groups.sums, weights[decision]))


def relabeled(model: Model, groups: Groups, truth: Array) -> Groups:
    """The groups as they would be with these labels."""
    return _with_truth(groups, settle(model, groups.decision, truth.astype(np.int64)))


def _with_truth(groups: Groups, truth: Array) -> Groups:
    """A row without a usable weight is invalid once it is labeled."""
    return replace(groups, truth=np.where(groups.weightless & (truth >= FIRST_CLASS), BAD_WEIGHT, truth))


def _weigh(groups: Groups, weighed_rows: Array, weights: Array, squares: Array) -> Groups:
    """Rows without a usable weight leave their group for one of their own."""
    weightless_rows = groups.sums[Plane.ROWS] - weighed_rows
    (lacking,) = weightless_rows.nonzero()
    nothing = np.zeros(len(lacking))
    weighed = groups.sums | {Plane.WEIGHTS: weights, Plane.SQUARED_WEIGHTS: squares}
    sums = {plane: np.concatenate([of_weighed, nothing]) for plane, of_weighed in weighed.items()}
    split = replace(
        groups.take(np.concatenate([np.arange(len(groups)), lacking])),
        sums=sums | {Plane.ROWS: np.concatenate([weighed_rows, weightless_rows[lacking]])},
        weightless=np.concatenate([groups.weightless, np.ones(len(lacking), bool)]),
    )
    return _with_truth(split, split.truth)


def cells(layout: Layout, decision: Array, truth: Array) -> Array:
    """Each group's cell in a confusion."""
    label = np.where(truth == BLANK, layout.unlabeled, truth - FIRST_CLASS)
    faults = {
        InvalidReason.DECISION: decision == NO_DECISION,
        InvalidReason.THRESHOLD: decision == NO_THRESHOLD,
        InvalidReason.LABEL: truth == UNKNOWN,
        InvalidReason.WEIGHT: truth == BAD_WEIGHT,
    }
    if_valid = layout.cell(decision=decision - FIRST_CLASS, label=label)
    return np.select(list(faults.values()), [layout.invalid_cell(reason) for reason in faults], if_valid)
