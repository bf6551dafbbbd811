"""Intervals for the difference between two classifiers' metrics.

Each cell's sum is drawn again from a gamma distribution, and the metrics follow from each draw by their usual formulas.
Where both classifiers decided on the same rows, a cell is a label with both decisions. The rows that they agree on then
move both metrics together, and only the others widen the interval.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from monitor.scoring.arrays import Array, ratio
from monitor.scoring.averages import average
from monitor.scoring.catalog import Needs, metric_named
from monitor.scoring.counts import Confusion, Layout, Plane
from monitor.scoring.formulas import formulas

_DRAWS = 4000
_VALUES_AT_ONCE = 500_000
_IMAGINED_ROWS = 0.5
"""Of each kind, so that an error which has not been seen yet is not taken to be impossible."""
_TAIL = 0.025


@dataclass(frozen=True, kw_only=True)
class LabeledCells:
    """Labeled rows, by class numbers. Arrays are [cell], and cells may repeat."""

    layout: Layout
    decisions: Array
    """[classifier, cell]"""
    label: Array
    sums: dict[Plane, Array]

    @classmethod
    def of(cls, confusion: Confusion) -> LabeledCells:
        """From one slice."""
        decision, label = confusion.labeled(Plane.ROWS).nonzero()
        sums = {plane: confusion.labeled(plane)[decision, label] for plane in confusion.layout.planes}
        return cls(layout=confusion.layout, decisions=decision[None], label=label, sums=sums)

    @property
    def rows(self) -> int:
        return int(self.sums[Plane.ROWS].sum())

    def values(self, metrics: Sequence[str]) -> Array:
        """[classifier, metric]"""
        return self._scored({plane: sums[None] for plane, (sums, _) in self._moments().items()}, metrics)[:, 0]

    def draws(self, metrics: Sequence[str], random: np.random.Generator) -> Array:
        """[classifier, draw, metric]"""
        padded = self._with_imagined_rows()
        gammas = {
            plane: (ratio(sums**2, squares, otherwise=0), ratio(squares, sums, otherwise=0))
            for plane, (sums, squares) in padded._moments().items()
        }
        at_once, parts = max(_VALUES_AT_ONCE // max(self.layout.size, len(padded.label)), 1), []
        for first in range(0, _DRAWS, at_once):
            size = (min(at_once, _DRAWS - first), len(padded.label))
            drawn = {plane: random.gamma(shape, scale, size) for plane, (shape, scale) in gammas.items()}
            parts.append(padded._scored(drawn, metrics))
        return np.concatenate(parts, axis=1)

    def _moments(self) -> dict[Plane, tuple[Array, Array]]:
        """The sums that metrics rest on, each with its sum of squares. Weights take the place of rows."""
        sums, rows = self.sums, self.sums[Plane.ROWS]
        moments = {Plane.ROWS: (sums.get(Plane.WEIGHTS, rows), sums.get(Plane.SQUARED_WEIGHTS, rows))}
        if self.layout.has_amounts:
            moments[Plane.AMOUNTS] = (sums[Plane.AMOUNTS], sums[Plane.SQUARED_AMOUNTS])
        return moments

    def _with_imagined_rows(self) -> LabeledCells:
        """For each label: rows on which just one of two classifiers is right, or on which a single one is, or not."""
        classes = np.unique([*self.label, *self.decisions.ravel()]) if self.layout.multiclass else np.arange(2)
        is_pair = len(self.decisions) == 2
        patterns = [(True, False), (False, True)] if is_pair else [(True,), (False,)]
        kinds = list(product(zip(classes, np.roll(classes, 1), strict=True), patterns))
        label = np.array([right for (right, _), _ in kinds], int)
        decided = [[right if hit else wrong for hit in pattern] for (right, wrong), pattern in kinds]
        decisions = np.array(decided, int).reshape(len(kinds), len(self.decisions)).T
        # An average adds up the pull of every class's imagined rows, which in a pair cancels out.
        rows = np.full(len(kinds), _IMAGINED_ROWS * (1 if is_pair else min(2 / max(len(classes), 1), 1)))

        moments = self._moments()
        same_decisions = (decisions[:, :, None] == self.decisions[:, None, :]).all(0)
        weight = _heavy(*moments[Plane.ROWS], alike=same_decisions)
        imagined = {Plane.ROWS: rows, Plane.WEIGHTS: rows * weight, Plane.SQUARED_WEIGHTS: rows * weight**2}
        if self.layout.has_amounts:
            amount = _heavy(*moments[Plane.AMOUNTS], alike=label[:, None] == self.label)
            imagined |= {Plane.AMOUNTS: rows * amount, Plane.SQUARED_AMOUNTS: rows * amount**2}
        return replace(
            self,
            decisions=np.concatenate([self.decisions, decisions], axis=1),
            label=np.concatenate([self.label, label]),
            sums={plane: np.append(sums, imagined.get(plane, rows)) for plane, sums in self.sums.items()},
        )

    def _scored(self, sums: dict[Plane, Array], metrics: Sequence[str]) -> Array:
        """[classifier, draw, metric], from sums of [draw, cell]."""
        layout, draws = replace(self.layout, weighted=False), len(sums[Plane.ROWS])
        by_classifier = []
        for decision in self.decisions:
            cell = layout.cell(decision=decision, label=self.label)
            flat = np.zeros(draws * layout.size)
            for plane, values in sums.items():
                place = layout.flat(slice_index=np.arange(draws)[:, None], plane=plane, cell=cell)
                flat += np.bincount(place.ravel(), values.ravel(), len(flat))
            by_classifier.append(_values(layout.confusion(flat), metrics))
        return np.array(by_classifier)


def _heavy(sums: Array, squares: Array, *, alike: Array) -> Array:
    """[imagined cell]: squares over sum, of the cells that `alike` marks for it, or else of all."""
    of_all = ratio(squares.sum(), sums.sum(), otherwise=1)
    of_alike = ratio(alike @ squares, alike @ sums)
    return np.where(np.isnan(of_alike), of_all, of_alike)


def _values(confusion: Confusion, metrics: Sequence[str]) -> Array:
    counts = confusion.counts()
    if not confusion.layout.multiclass:
        return formulas(*metrics).values(counts, days=1)
    by_class, accuracy = confusion.counts_by_class(), formulas("accuracy").scores(counts, days=1, intervals=None)
    scores = (
        average(metric, by_class=by_class, accuracy=accuracy, intervals=None) if metric.average else accuracy
        for metric in map(metric_named, metrics)
    )
    return np.concatenate([one.value for one in scores], axis=-1)


def comparable(metrics: Sequence[str]) -> list[str]:
    """Those by which a classifier can be better or worse."""
    return [
        metric.name
        for metric in map(metric_named, metrics)
        if not (metric.describes_data or metric.per_day or metric.needs is Needs.NO_LABELS)
    ]


@dataclass(frozen=True)
class Differences:
    """Each is [metric]. The bounds are those of B less A, at 95%."""

    a: Array
    b: Array
    low: Array
    high: Array

    @classmethod
    def between(cls, samples: Sequence[LabeledCells], metrics: Sequence[str]) -> Differences:
        """One sample with two classifiers' decisions, or two with one each. The same counts give the same bounds."""
        random = np.random.default_rng(0)
        a, b = np.concatenate([sample.values(metrics) for sample in samples])
        drawn_a, drawn_b = np.concatenate([sample.draws(metrics, random) for sample in samples])
        low, high = np.quantile(drawn_b - drawn_a, [_TAIL, 1 - _TAIL], axis=0)
        return cls(a, b, low=np.minimum(low, b - a), high=np.maximum(high, b - a))
