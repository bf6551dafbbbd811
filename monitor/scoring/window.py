"""The scores of one window, with the guards applied."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from monitor.scoring.arrays import Array, ratio
from monitor.scoring.averages import average
from monitor.scoring.catalog import AREAS, class_metrics, metric_named, overall_metrics
from monitor.scoring.counts import POSITIVE_CLASS, Confusion, Counts, rule_slices
from monitor.scoring.formulas import Sample, Scores
from monitor.scoring.guards import Guards
from monitor.scoring.intervals import IntervalMethod
from monitor.scoring.lookback import EVERYTHING, Ages, Lookback, ScoringOptions
from monitor.times import DAY_MINUTES

type AreasByClass = Mapping[int, Array]
"""For each class that has a score, [..., slice, area] in the order of AREAS."""


def sampling_weights(options: ScoringOptions, lookback: Lookback, ages: Ages) -> Array | None:
    """[..., decision], under `partial_labels: sampled`. A window by label time goes by all the predictions."""
    if not options.sampled:
        return None
    return lookback.traffic(EVERYTHING if options.by_label else ages).whole_model.sampling_weights()


class WindowScores:
    """One window of every slice, for the model as a whole or for one class against the rest."""

    def __init__(
        self,
        options: ScoringOptions,
        lookback: Lookback,
        ages: Ages,
        *,
        of_class: int | None = None,
        areas: AreasByClass | None = None,
    ) -> None:
        self.options, self.lookback, self.of_class = options, lookback, of_class
        self._areas = areas or {}
        self.minutes = ages.oldest - ages.newest
        self.sampling_weights = sampling_weights(options, lookback, ages)
        self.confusion = self._confusion_of(ages)
        self.sample = self.sample_of(ages)
        self.counts = self.sample.counts
        self.guards = Guards(options, lookback, ages, of_class)

    @property
    def is_pooled(self) -> bool:
        """Whether it is all the classes of a multi-class model together."""
        return self.options.layout.multiclass and self.of_class is None

    @property
    def metrics(self) -> tuple[str, ...]:
        """All that follow from its counts."""
        betas, has_amounts = self.options.betas, self.options.layout.has_amounts
        return overall_metrics(betas) if self.is_pooled else class_metrics(betas, with_amounts=has_amounts)

    def sample_of(self, ages: Ages) -> Sample:
        """The same slices and class over another span of time."""
        counts = self._confusion_of(ages).counts(self.of_class)
        traffic = self.lookback.traffic(ages).counts(self.of_class) if self.options.by_label else counts
        return Sample(counts, traffic, days=(ages.oldest - ages.newest) / DAY_MINUTES)

    def _confusion_of(self, ages: Ages) -> Confusion:
        confusion = self.lookback.counts(ages)
        if self.sampling_weights is None:
            return confusion
        weights = np.repeat(self.sampling_weights[..., None, :], confusion.rows.shape[-1], axis=-2)
        weights[..., list(rule_slices(self.options.rules)), :] = 1  # A rule's sides are not those that were sampled.
        return confusion.as_sample(weights)

    def score(self, metric: str, *, intervals: bool = True) -> Scores:
        """Arrays of [..., slice]."""
        return self.scores((metric,), intervals=intervals).only()

    def scores(self, metrics: tuple[str, ...], *, intervals: bool = True) -> Scores:
        """Arrays of [..., slice, metric]."""
        method = self.options.intervals if intervals else None
        if all(metric_named(name).is_binomial for name in metrics):
            scores = self.sample.scores(metrics, intervals=method)
        else:
            scores = Scores.side_by_side([self._one(name, method) for name in metrics])
        return scores.withholding(np.stack([self.guards.hidden(name) for name in metrics], axis=-1))

    def _one(self, name: str, method: IntervalMethod | None) -> Scores:
        metric = metric_named(name)
        if metric.is_area:
            return self._area(name)
        if metric.average:
            return average(metric, by_class=self._by_class, accuracy=self._accuracy, intervals=method)
        return self.sample.scores((name,), intervals=method)

    @cached_property
    def _by_class(self) -> Counts:
        return self.confusion.counts_by_class()

    @cached_property
    def _accuracy(self) -> Scores:
        return self.sample.scores(("accuracy",), intervals=self.options.intervals)

    def _area(self, name: str) -> Scores:
        """Its support is the positives, or for ROC AUC the rarer outcome. Pooled, it is the mean of the classes'."""
        rows = self.counts.rows
        if self.is_pooled:
            classes, support = list(self._areas), rows.labeled.sum(-1)
        else:
            classes = [POSITIVE_CLASS if self.of_class is None else self.of_class]
            support = np.minimum(rows.positives, rows.negatives) if name == "roc_auc" else rows.positives
        undefined = np.full(support.shape, np.nan)
        known = [self._areas[one][..., AREAS.index(name)] for one in classes if one in self._areas]
        areas = np.array([undefined, *known])
        value = np.where(support > 0, ratio(np.nansum(areas, 0), (~np.isnan(areas)).sum(0)), np.nan)
        return Scores(*(array[..., None] for array in (value, undefined, undefined, support)))
