"""The rows that a diagnosis compares: those since the fall, and those before it."""

from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property

from monitor.config.model import Model
from monitor.counting.analysis import read_rule_set
from monitor.counting.histograms import HistogramReader
from monitor.counting.model_counts import ModelCounts
from monitor.results.alerts import Subject
from monitor.results.windows import RuleSet
from monitor.scoring.arrays import number
from monitor.scoring.counts import POSITIVE_CLASS, WHOLE_MODEL
from monitor.scoring.curves import Histogram
from monitor.scoring.lookback import Ages, Lookback
from monitor.scoring.window import WindowScores
from monitor.source.predictions import Scope
from monitor.times import DAY_MINUTES

MATERIAL_RATIO = 1.25
_MOST_ROWS = 500_000


@dataclass(frozen=True, kw_only=True)
class Stretch:
    """Some minutes of one slice."""

    counts: ModelCounts
    lookback: Lookback
    now: datetime
    subject: Subject
    slice_index: int
    of_class: int | None
    ages: Ages

    @property
    def model(self) -> Model:
        return self.counts.model

    def over(self, ages: Ages) -> Stretch:
        return replace(self, ages=ages)

    @cached_property
    def scores(self) -> WindowScores:
        return WindowScores(self.model.scoring, self.lookback, self.ages, of_class=self.of_class)

    def is_hidden(self, metric: str) -> bool:
        return bool(self.scores.guards.hidden(metric)[self.slice_index])

    def is_provisional(self, metric: str) -> bool:
        return bool(self.scores.guards.provisional(metric)[self.slice_index])

    def value(self, metric: str) -> float | None:
        """None unless it can be relied on."""
        return None if self.is_provisional(metric) else number(self.scores.score(metric).value[self.slice_index])

    def is_well_under(self, other: Stretch, metric: str) -> bool:
        """Beyond chance, and by enough to matter."""
        own, others = self.value(metric), other.value(metric)
        are_apart = self.scores.score(metric).high[self.slice_index] < other.scores.score(metric).low[self.slice_index]
        return own is not None and others is not None and bool(are_apart) and MATERIAL_RATIO * own < others

    @property
    def has_scores(self) -> bool:
        """That a threshold decides on."""
        return bool(self.counts.reader.schema.scores) and not (self.model.classes or self.subject.rule)

    @cached_property
    def _scope(self) -> Scope:
        """The newest of its minutes that hold rows enough, so that a read stays small."""
        rows = float(self.scores.confusion.whole_model.rows)
        minutes = max(int(self.scores.minutes * min(_MOST_ROWS / max(rows, 1), 1)), 1)
        end = self.model.end_at(self.now) - self.ages.newest
        return Scope([(end - minutes, end)], self.now, self.model.window_by == "label")

    @property
    def scored_days(self) -> float:
        """That the histogram stands for. A quiet night holds less than its share of a day's traffic."""
        ((start, end),), counts = self._scope.spans, self.counts.by_window_time
        share_of_a_day = counts.rows((start, end)) / max(counts.rows((end - DAY_MINUTES, end)), 1)
        days = (end - start) / DAY_MINUTES
        return min(days, share_of_a_day) if days < 1 and share_of_a_day else days

    @cached_property
    def histogram(self) -> Histogram | None:
        """This reads the source, as `rule_set` does."""
        slices = self.counts.slices
        reader = HistogramReader(
            reader=self.counts.reader,
            slices=slices,
            scope=self._scope,
            rows=self.counts.by_window_time.rows(*self._scope.spans),
            of_class=POSITIVE_CLASS,
            weights=self.scores.sampling_weights,
        )
        if self.slice_index == WHOLE_MODEL:
            return reader.with_traffic(Histogram.coarse_bins) or None
        column = self.model.segments.index(str(self.subject.segment))
        return reader.by_slice({column: slices.kept()[column]}, Histogram.coarse_bins).get(self.slice_index)

    def rule_set(self) -> RuleSet:
        return read_rule_set(self.counts.reader, self._scope, self.scores.sampling_weights)
