"""Two models that decide on the same rows, compared row by row. A's settings say what the labels are."""

from dataclasses import replace
from datetime import datetime
from enum import IntEnum, auto
from functools import partial
from typing import NamedTuple

import numpy as np

from monitor.comparing.verdicts import judged
from monitor.config.model import Model
from monitor.counting.overlap import overlapped, pieces
from monitor.results.comparisons import Comparison, Standing
from monitor.results.windows import Notice, NoticeKind
from monitor.scoring.arrays import Array, ratio
from monitor.scoring.catalog import Needs, metric_named
from monitor.scoring.counts import NEGATIVE_CLASS, POSITIVE_CLASS, WHOLE_MODEL, Plane, reweighed
from monitor.scoring.differences import LabeledCells, comparable
from monitor.scoring.intervals import wilson
from monitor.scoring.notices import notices
from monitor.scoring.window import WindowScores
from monitor.source.predictions import Scope
from monitor.source.reader import Reader
from monitor.source.values import BLANK, FIRST_CLASS
from monitor.times import start_of

_LOPSIDED = 2
_MOST_LEFT_OUT = 0.2
_UNLABELED = BLANK - FIRST_CLASS


class _Flagged(IntEnum):
    """By whom. Where there are classes, the rows that both put in the same one count as flagged by both."""

    BOTH = 0
    ONLY_A = auto()
    ONLY_B = auto()
    NEITHER = auto()


_IF_HANDICAPPED = {_Flagged.ONLY_A: Standing.BETTER, _Flagged.ONLY_B: Standing.WORSE}


class _Rows(NamedTuple):
    """Those that are valid for both models, in groups."""

    decisions: Array
    """[model, group]"""
    label: Array
    sums: dict[Plane, Array]
    flagged: Array
    is_assumed: Array
    """To be negative."""
    left_out: int
    """Rows that only one of the two decided on."""

    @property
    def is_labeled(self) -> Array:
        return np.asarray(self.label != _UNLABELED)

    def total(self, plane: Plane, *, among: Array | bool = True) -> Array:
        """[flagged]"""
        return np.bincount(self.flagged, self.sums.get(plane, self.sums[Plane.ROWS]) * among, len(_Flagged))


def compare_paired(reader: Reader, scores: WindowScores, b: Model, *, window: str, now: datetime) -> Comparison:
    """`reader` and `scores` are A's."""
    a = reader.model
    span = a.window_at(window, now)
    size = float(scores.confusion.whole_model.rows)
    rows = _read(reader, b, Scope([span], now, a.window_by == "label"), size=size)
    # A window by label time holds only labeled rows, so coverage shows among the predictions.
    traffic = _read(reader, b, Scope([a.lookback_at(now)], now), size=size) if a.window_by == "label" else rows
    lacks_labels = _lacks_labels(traffic, sampled=a.scoring.sampled) & a.scoring.guarded

    def is_hidden(metric: str) -> bool:
        needs_all = metric_named(metric).needs is Needs.ALL_LABELS
        is_one_sided = lacks_labels.any() if needs_all else np.delete(lacks_labels, _Flagged.NEITHER).any()
        return bool(is_one_sided or scores.guards.hidden(metric)[WHOLE_MODEL])

    shares_too_few_rows = rows.left_out > _MOST_LEFT_OUT * (rows.left_out + rows.total(Plane.ROWS).sum())
    handicapped = _handicapped(rows)
    cells = _cells(a, rows, weights=_sampling_weights(traffic) if a.scoring.sampled else None)
    return Comparison(
        a=a.name,
        b=b.name,
        paired=True,
        window=window,
        start=start_of(span[0]),
        end=start_of(span[1]),
        labeled_rows=(cells.rows, cells.rows),
        metrics=judged(
            [cells],
            comparable(scores.metrics),
            is_hidden=is_hidden,
            is_provisional=lambda metric: bool(shares_too_few_rows or scores.guards.provisional(metric)[WHOLE_MODEL]),
            in_doubt=[_IF_HANDICAPPED[one] for one in handicapped],
        ),
        notices=(
            *([_left_out(rows.left_out, is_too_many=bool(shares_too_few_rows))] if rows.left_out else []),
            *([_one_sided(a, b, traffic, lacks_labels)] if lacks_labels.any() else []),
            *(_assumed(a if one is _Flagged.ONLY_A else b) for one in handicapped),
            *notices(scores, WHOLE_MODEL),
        ),
    )


def _read(reader: Reader, b: Model, scope: Scope, *, size: float) -> _Rows:
    ask = partial(reader.both_decisions, other_decision=reader.schema.decision_of(b))
    parts = list(overlapped(ask, pieces(reader, scope, rows=size)))
    decisions = np.concatenate([[part.decision, part.keys["other"].astype(int)] for part in parts], axis=1)
    decisions, label = decisions - FIRST_CLASS, np.concatenate([part.truth for part in parts]) - FIRST_CLASS
    sums = {plane: np.concatenate([part.sums[plane] for part in parts]) for plane in parts[0].sums}
    has_decided = decisions >= 0
    is_valid = has_decided.all(0) & ((label >= 0) | (label == _UNLABELED))
    of_a, of_b = decisions[:, is_valid]
    if b.classes:
        flagged = np.where(of_a == of_b, _Flagged.BOTH, _Flagged.ONLY_B)
    else:
        by_a, by_b = of_a == POSITIVE_CLASS, of_b == POSITIVE_CLASS
        kinds = {_Flagged.BOTH: by_a & by_b, _Flagged.ONLY_A: by_a, _Flagged.ONLY_B: by_b}
        flagged = np.select(list(kinds.values()), list(kinds), _Flagged.NEITHER)
    return _Rows(
        decisions[:, is_valid],
        label[is_valid],
        {plane: of_all[is_valid] for plane, of_all in sums.items()},
        flagged,
        is_assumed=(~np.concatenate([part.has_label for part in parts]) & (label == NEGATIVE_CLASS))[is_valid],
        left_out=int(sums[Plane.ROWS][has_decided.any(0) & ~has_decided.all(0)].sum()),
    )


def _lacks_labels(rows: _Rows, *, sampled: bool) -> Array:
    """[flagged]: as the guard on one-sided labels, but for each pair of decisions.

    If only A's flags are reviewed, B's precision on the labeled rows says nothing of those that only B flags.
    """
    valid, labeled = rows.total(Plane.ROWS), rows.total(Plane.ROWS, among=rows.is_labeled)
    if sampled:
        return np.asarray((valid > 0) & (labeled == 0))
    low, high = wilson(labeled, valid - labeled)
    weight_per_row = ratio(rows.total(Plane.WEIGHTS, among=rows.is_labeled), valid)
    is_less_covered = _LOPSIDED * high < np.nan_to_num(low).max()
    return np.asarray(is_less_covered & (_LOPSIDED * weight_per_row < np.nan_to_num(weight_per_row).max()))


def _handicapped(rows: _Rows) -> list[_Flagged]:
    """The model whose own flags are mostly assumed to be negative, while the other's were looked at."""
    assumed = rows.total(Plane.ROWS, among=rows.is_assumed)
    negatives = rows.total(Plane.ROWS, among=rows.label == NEGATIVE_CLASS)
    found = []
    for own, others in ((_Flagged.ONLY_A, _Flagged.ONLY_B), (_Flagged.ONLY_B, _Flagged.ONLY_A)):
        by_other = [others, _Flagged.BOTH]
        if assumed[own] > negatives[own] / 2 and assumed[by_other].sum() <= negatives[by_other].sum() / 2:
            found.append(own)
    return found


def _sampling_weights(rows: _Rows) -> Array:
    """[flagged]. Going by both decisions is right whichever of the two models the sample was drawn by."""
    return ratio(rows.total(Plane.ROWS), rows.total(Plane.ROWS, among=rows.is_labeled), otherwise=1)


def _cells(a: Model, rows: _Rows, *, weights: Array | None) -> LabeledCells:
    sums = rows.sums if weights is None else reweighed(rows.sums, weights[rows.flagged])
    return LabeledCells(
        layout=replace(a.layout, weighted=Plane.WEIGHTS in sums),
        decisions=rows.decisions[:, rows.is_labeled],
        label=rows.label[rows.is_labeled],
        sums={plane: of_all[rows.is_labeled] for plane, of_all in sums.items()},
    )


def _left_out(rows: int, *, is_too_many: bool) -> Notice:
    text = f"{rows:,} rows are left out, since only one of the two has a decision on them."
    if not is_too_many:
        return Notice(NoticeKind.INVALID_ROWS, text)
    remedy = "Choose a window in which both ran, or give both a `where` for the rows that both are meant to score."
    return Notice(NoticeKind.OTHER_TRAFFIC, f"{text} That is too many for a verdict. {remedy}")


def _one_sided(a: Model, b: Model, rows: _Rows, lacks_labels: Array) -> Notice:
    kinds = {
        _Flagged.BOTH: "they agree on" if a.classes else "both flag",
        _Flagged.ONLY_A: f"only {a.name} flags",
        _Flagged.ONLY_B: "they disagree on" if a.classes else f"only {b.name} flags",
        _Flagged.NEITHER: "neither flags",
    }
    coverage = ratio(rows.total(Plane.ROWS, among=rows.is_labeled), rows.total(Plane.ROWS))
    least, most = _Flagged(int(lacks_labels.argmax())), _Flagged(int(np.nanargmax(coverage)))
    return Notice(
        NoticeKind.ONE_SIDED_LABELS,
        f"Of the rows that {kinds[least]}, {coverage[least]:.0%} are labeled, against {coverage[most]:.0%} of those "
        f"that {kinds[most]}. So some metrics can't be compared. Label a random sample of the former, and set "
        "`partial_labels: sampled`.",
    )


def _assumed(model: Model) -> Notice:
    return Notice(
        NoticeKind.ONE_SIDED_LABELS,
        f"Rows that only {model.name} flags are assumed to be negative unless reported, while the other's flags are "
        f"not. So {model.name} may be better than it reads, and no verdict goes against it.",
    )
