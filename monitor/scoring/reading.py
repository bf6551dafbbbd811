"""The scores of one window, with the guards applied."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from monitor.scoring import guards
from monitor.scoring.counts import FN, FP, TN, TP, Array, Layout, ratio, rows, sides, weights
from monitor.scoring.delays import Delays
from monitor.scoring.formulas import AREAS, average_of, formulas, needs
from monitor.scoring.intervals import Z, combine, interval
from monitor.times import DAY_MINUTES, MINUTE


@dataclass(frozen=True)
class Rubric:
    """What scoring needs to know of a model."""

    layout: Layout
    betas: tuple[float, ...] = ()
    rules: int = 0
    guarded: bool = True
    by_label: bool = False
    assumes_unflagged: bool = False
    """Unlabeled rows are taken as negatives if they were not flagged, so a tn is no sign of a negative label."""
    exact_intervals: bool = False
    lag: timedelta = timedelta(0)


class Past(Protocol):
    """Confusions of shape [..., slot, plane, cell], by age in minutes before the end of the windows.

    Slot 0 is the whole model, the rules come next, and the segment values after them.
    """

    @property
    def depth(self) -> int:
        """The age of the oldest row."""

    @property
    def delays(self) -> Delays | None:
        """How long the older half of the rows took to be labeled. None without `labeled_at`."""

    def counts(self, newest: int, oldest: int) -> Array: ...

    def traffic(self, newest: int, oldest: int) -> Array:
        """As `counts`, but always by prediction time."""

    def blocks(self, newest: int, oldest: int, minutes: int, slots: Array, of_class: int | None) -> Array:
        """[block, slot, count], oldest first: the rows of these sorted slots, for one class or the whole model."""


class Scores(NamedTuple):
    """Arrays with the metrics along the last axis."""

    value: Array
    low: Array
    high: Array
    support: Array


class Reading:
    """One window of every slot, for the model as a whole or for one class against the rest."""

    def __init__(
        self,
        rubric: Rubric,
        past: Past,
        minutes: int,
        of_class: int | None = None,
        areas: Mapping[int, Array] | None = None,
        *,
        age: int = 0,
    ) -> None:
        """`areas` gives [slot, area] for each class that has a score. The window ends `age` minutes back."""
        self._areas = areas or {}
        self.rubric, self.past, self.minutes, self.of_class = rubric, past, minutes, of_class
        self.days = minutes / DAY_MINUTES
        self._ages = (age, age + minutes)
        self.confusion = past.counts(*self._ages)
        self.counts = self.view(self.confusion)

    def view(self, confusion: Array) -> Array:
        return self.rubric.layout.counts(confusion, self.of_class)

    def scores(self, metrics: tuple[str, ...], intervals: bool = True) -> Scores:
        """The metrics must be all curve areas, or none."""
        if metrics[0] in AREAS:
            value, low, high, support = self._curve_areas(metrics)
        elif any(map(average_of, metrics)):
            value, low, high, support = self._averages(metrics)
        else:
            value, low, high, support = self._plain(metrics, intervals)
        hidden = np.stack([self.hidden(metric) for metric in metrics], axis=-1)
        value, low, high = (np.where(hidden | np.isnan(value), np.nan, array) for array in (value, low, high))
        return Scores(value, low, high, support)

    def hidden(self, metric: str) -> Array:
        """Guard 1: where one-sided labels would distort this metric."""
        return self._hidden[needs(metric)]

    def provisional(self, metric: str) -> Array:
        """Guard 2: where the labels that this metric rests on have not settled."""
        return self._provisional[needs(metric)]

    def _plain(self, metrics: tuple[str, ...], intervals: bool) -> Scores:
        table = formulas(*metrics)

        def score(counts: Array) -> Scores:
            value = table.values(counts, self.days)
            bounds = (
                interval(table.share(counts, self.days), self.rubric.exact_intervals) if intervals else (value,) * 2
            )
            return Scores(value, bounds[0], bounds[1], table.support(counts))

        if not self.rubric.by_label:
            return score(self.counts)
        by_prediction = score(self.view(self.past.traffic(*self._ages)))
        pairs = zip(by_prediction, score(self.counts), strict=True)
        return Scores(*(np.where(table.needs == "nothing", *pair) for pair in pairs))

    def _curve_areas(self, metrics: tuple[str, ...]) -> Scores:
        """Support is the positives, or for ROC AUC the rarer outcome. Several classes together get their mean."""
        cells = rows(self.counts)
        support = cells[..., TP] + cells[..., FN]
        supports = [support, np.minimum(support, cells[..., FP] + cells[..., TN])]
        chosen = [1 if self.of_class is None else self.of_class]
        if self.rubric.layout.multiclass and self.of_class is None:
            chosen, supports = list(self._areas), [cells[..., TP] + cells[..., FP]] * 2
        known = np.array([np.full((cells.shape[-2], 2), np.nan), *(self._areas[k] for k in chosen if k in self._areas)])
        picked = [AREAS.index(metric) for metric in metrics]
        support = np.stack(supports, axis=-1)[..., picked]
        value = np.where(support > 0, ratio(np.nansum(known, 0), (~np.isnan(known)).sum(0))[:, picked], np.nan)
        return Scores(value, value * np.nan, value * np.nan, support)

    def _averages(self, metrics: tuple[str, ...]) -> Scores:
        columns = [self._average(metric) for metric in metrics]
        return Scores(*(np.concatenate(arrays, axis=-1) for arrays in zip(*columns, strict=True)))

    def _average(self, metric: str) -> Scores:
        base, average = average_of(metric) or (metric, "")
        if not average:
            return self._plain((metric,), intervals=True)
        accuracy = self._plain(("accuracy",), intervals=True)
        if average == "micro" or metric == "recall_weighted":  # With one label per row, these equal accuracy.
            return accuracy
        table, counts = formulas(base), self._per_class
        value = table.values(counts, self.days)
        low, high = interval(table.share(counts, self.days), self.rubric.exact_intervals)
        weight = (weights(counts)[..., [TP]] + weights(counts)[..., [FN]]) if average == "weighted" else value * 0 + 1
        # An error counts against two classes, so F-scores, and weights by support, move together.
        independent = average == "macro" and base in ("precision", "recall")
        mean, low, high = combine(value, low, high, weight, widen=1 if independent else 2**0.5)
        if average == "weighted":  # The classes' shares of the rows are a sample too.
            spread = Z**2 * ratio(ratio(np.nansum(weight * (value - mean) ** 2, 0), weight.sum(0)), accuracy.support)
            low, high = mean - np.sqrt((mean - low) ** 2 + spread), mean + np.sqrt((high - mean) ** 2 + spread)
        return Scores(mean, low.clip(0), high.clip(max=1), accuracy.support)

    @cached_property
    def _per_class(self) -> Array:
        return self.rubric.layout.per_class(self.confusion)

    @cached_property
    def traffic(self) -> Array:
        """Where coverage is read. Recent predictions say nothing of windows by label time, so those use them all."""
        return self.past.traffic(0, self.past.depth) if self.rubric.by_label else self.confusion

    @cached_property
    def unlabeled_sides(self) -> Array:
        return guards.unlabeled_sides(rows(self.counts), rows(self.view(self.traffic)))

    @cached_property
    def lopsided(self) -> Array:
        layout = self.rubric.layout
        if layout.multiclass and self.of_class is None:
            traffic = rows(layout.per_class(self.traffic))
            unlabeled = guards.unlabeled_sides(rows(self._per_class), traffic).any(-1)
            return np.asarray((guards.lopsided(traffic) & (unlabeled | (not layout.weighted))).any(0))
        mask: Array = guards.lopsided(rows(self.view(self.traffic))) & (not layout.weighted)
        return mask

    @cached_property
    def only_positives(self) -> Array:
        lookback = rows(self.view(self.past.counts(0, self.past.depth)))[..., :1, :]
        negatives = lookback[..., FP] + lookback[..., TN] * (not self.rubric.assumes_unflagged)
        mask: Array = guards.only_positives(rows(self.view(self.traffic)), negatives)
        return mask & (not self.rubric.layout.multiclass)

    @cached_property
    def _hidden(self) -> dict[str, Array]:
        nowhere = np.zeros(self.counts.shape[:-2], bool)
        if not self.rubric.guarded:
            return dict.fromkeys(("nothing", "flagged", "both"), nowhere)
        both = self.unlabeled_sides.any(-1) | self.lopsided | self.only_positives
        flagged = self.unlabeled_sides[..., 0] | self.only_positives
        if self.rubric.rules:
            # Rules are scored on the model's labels. If those are one-sided, a rule's hits may lie on the other side.
            rules, covered = slice(1, 1 + self.rubric.rules), guards.coverage(rows(self.view(self.traffic)))[..., 0]
            both[..., rules] |= both[..., :1]
            flagged[..., rules] |= both[..., :1] & ~(covered[..., rules] >= guards.SETTLED_SHARE * covered[..., :1])
        return {"nothing": nowhere, "flagged": flagged, "both": both}

    @cached_property
    def _older(self) -> Array:
        return rows(self.view(self.past.counts(self.past.depth // 2, self.past.depth)))

    @cached_property
    def settled_coverage(self) -> Array:
        """[..., slot, side]: the coverage that older rows reach. A slot that has none is held to the model's."""
        older, delays = guards.coverage(self._older), self.past.delays
        if delays and delays.skewed and delays.maturity > self.past.depth // 2 and self.past.depth < DAY_MINUTES * 7:
            return np.ones_like(older)  # A young table, whose oldest rows are still being labeled.
        return np.nan_to_num(np.where(np.isnan(older), older[..., :1, :], older))

    @cached_property
    def _provisional(self) -> dict[str, Array]:
        nowhere = np.zeros(self.counts.shape[:-2], bool)
        delays = self.past.delays
        settled = delays and (not delays.skewed or delays.maturity * MINUTE <= self.rubric.lag)
        if not self.rubric.guarded or self.rubric.by_label or settled:
            return dict.fromkeys(("nothing", "flagged", "both"), nowhere)
        short = guards.coverage(rows(self.counts)) < guards.SETTLED_SHARE * self.settled_coverage
        if delays is None:
            short &= guards.right_answers_lag(rows(self.counts), self._older)
        flagged = short[..., 0] & (delays is None or delays.skewed_flagged)
        # Where guard 1 hides everything but precision, the unflagged side's delay no longer matters.
        both = np.where(self._hidden["both"], flagged, short[..., 0] | short[..., 1])
        return {"nothing": nowhere, "flagged": flagged, "both": both}

    @cached_property
    def maturity_needed(self) -> int:
        """Minutes more to wait: from the delays if they are known, else from the age at which coverage settles."""
        if self.past.delays:
            return self.past.delays.maturity - self.rubric.lag // MINUTE
        settled, age = self.settled_coverage[0], 60
        while age < self.past.depth // 2:
            labeled, unlabeled = sides(rows(self.view(self.past.counts(age, age + self.minutes)))[0])
            if (labeled >= 0.97 * settled * (labeled + unlabeled)).all():
                break
            age = age * 2 if age < 480 else (age // DAY_MINUTES + 1) * DAY_MINUTES
        return age
