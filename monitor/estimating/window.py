"""The estimated scores of one window, with the reasons for those that are undefined."""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from monitor.estimating.estimator import FEWEST_SETTLED_POSITIVES, FEWEST_SETTLED_ROWS, Estimator, Eventual
from monitor.results.windows import Notice, NoticeKind
from monitor.scoring.arrays import Array
from monitor.scoring.averages import average
from monitor.scoring.catalog import class_metrics, lead_metrics, metric_named, overall_metrics
from monitor.scoring.counts import WHOLE_MODEL, Confusion, Counts
from monitor.scoring.formulas import Scores, formulas
from monitor.scoring.intervals import IntervalMethod
from monitor.scoring.lookback import ScoringOptions
from monitor.scoring.notices import why_undefined
from monitor.scoring.window import WindowScores
from monitor.times import DAY_MINUTES, MINUTE, format_age

_TAIL = 0.025
_MUCH_IS_UNFAMILIAR = 0.1

type Settled = Callable[[int | None], WindowScores]
"""The settled rows as one window, for a class or for none. Its guards say what they can't support."""


def estimated_metrics(options: ScoringOptions, *, of_class: int | None) -> tuple[str, ...]:
    if options.layout.multiclass and of_class is None:
        return tuple(name for name in overall_metrics(options.betas) if name != "label_coverage")
    declared = class_metrics(options.betas, with_amounts=options.layout.has_amounts)
    return (*lead_metrics(options.betas), *(name for name in declared if metric_named(name).by_amount))


class _Scorer:
    def __init__(self, confusion: Confusion, options: ScoringOptions, *, days: float) -> None:
        if options.sampled:
            weights = confusion.whole_model.sampling_weights()[..., None, :]
            confusion = confusion.as_sample(np.repeat(weights, confusion.rows.shape[-1], axis=-2))
        self._confusion, self._days = confusion, days

    @cached_property
    def _by_class(self) -> Counts:
        return self._confusion.counts_by_class()

    def scores(self, metrics: tuple[str, ...], of_class: int | None, *, intervals: IntervalMethod | None) -> Scores:
        """[..., slice, metric]"""
        counts = self._confusion.counts() if of_class is None else self._by_class[of_class]
        if all(metric_named(name).is_binomial for name in metrics):
            return formulas(*metrics).scores(counts, days=self._days, intervals=intervals)
        accuracy = formulas("accuracy").scores(counts, days=self._days, intervals=intervals)
        return Scores.side_by_side(
            [
                average(one, by_class=self._by_class, accuracy=accuracy, intervals=intervals)
                if one.average
                else accuracy
                for one in map(metric_named, metrics)
            ]
        )


class EstimatedWindow:
    """Arrays are [slice] or [slice, metric], and NaN for a slice that is not estimated."""

    def __init__(self, estimator: Estimator, name: str, settled: Settled) -> None:
        self._estimator, self._name, self._settled = estimator, name, settled
        self._options, self._days = estimator.options, estimator.windows[name] / DAY_MINUTES
        self.span = (estimator.span[1] - estimator.windows[name], estimator.span[1])
        self.slices = estimator.slices[: 0 if estimator.is_spoilt(name) else None]
        self.settled_after = estimator.lesson.settled_after
        self._scores: dict[int | None, Scores] = {}

    @cached_property
    def so_far(self) -> Confusion:
        return self._estimator.counts.confusion(self.span)

    @cached_property
    def _eventual(self) -> Eventual:
        return self._estimator.eventual(self._name)

    @cached_property
    def coverage(self) -> Array:
        """The share of the rows that is labeled so far."""
        return formulas("label_coverage").values(self.so_far.counts(), days=self._days).squeeze(-1)

    @cached_property
    def _draws(self) -> _Scorer:
        return _Scorer(self._eventual.draws, self._options, days=self._days)

    @cached_property
    def _likeliest(self) -> _Scorer:
        draws = self._eventual.draws
        return _Scorer(Confusion(draws.layout, draws.array[0]), self._options, days=self._days)

    def measured(self, counts: Confusion) -> Array:
        """The `estimated_metrics` of the model as a whole that these counts of the window give, with no guard."""
        metrics = estimated_metrics(self._options, of_class=None)
        return _Scorer(counts, self._options, days=self._days).scores(metrics, None, intervals=None).value

    def scores(self, of_class: int | None = None) -> Scores:
        """Of `estimated_metrics`."""
        if of_class not in self._scores:
            self._scores[of_class] = self._summarized(of_class)
        return self._scores[of_class]

    def score(self, metric: str, of_class: int | None = None) -> Scores:
        place = estimated_metrics(self._options, of_class=of_class).index(metric)
        return Scores(*(array[:, place] for array in self.scores(of_class)))

    def as_if_measured(self, metric: str, of_class: int | None) -> Scores:
        """With the interval that the measurement will have, which allows for the chance in the window's rows."""
        if not len(self.slices):
            return self.score(metric, of_class)
        likeliest = self._likeliest.scores((metric,), of_class, intervals=self._options.intervals)
        return Scores(*(self._of_every_slice(array) for array in likeliest.only()))

    def _summarized(self, of_class: int | None) -> Scores:
        metrics = estimated_metrics(self._options, of_class=of_class)
        if not len(self.slices):
            return Scores(*np.full((4, len(self.so_far.rows), len(metrics)), np.nan))
        drawn = self._draws.scores(metrics, of_class, intervals=None)
        value, is_undefined = drawn.value[0], np.isnan(drawn.value)
        ordered = np.sort(np.where(is_undefined, value, drawn.value)[1:], axis=0)
        if self._options.layout.multiclass:  # A fraction of a row in some class would count as a class that scores 0.
            value = ordered[len(ordered) // 2]
        value = np.where(is_undefined.mean(0) > 0.5, np.nan, value)
        outside = max(int(_TAIL * len(ordered)) - 1, 0)
        low, high = np.minimum(ordered[outside], value), np.maximum(ordered[-1 - outside], value)
        # Scores that collapse lead one to expect few positives, which must not hide the collapse.
        scores = Scores(*map(self._of_every_slice, (value, low, high, drawn.support.max(0))))
        guards = self._settled(of_class).guards
        return scores.withholding(np.stack([guards.hidden(name) for name in metrics], axis=-1))

    def _of_every_slice(self, of_estimated: Array) -> Array:
        every = np.full((len(self.so_far.rows), *of_estimated.shape[1:]), np.nan)
        every[self.slices] = of_estimated
        return every

    def notices(self, index: int, of_class: int | None = None) -> Iterator[Notice]:
        if self._estimator.is_spoilt(self._name):
            text = (
                "There is no estimate: labels have stalled, and the window has rows that were assumed negative since."
            )
            yield Notice(NoticeKind.STALLED_LABELS, text)
            return
        undefined = why_undefined(self._settled(of_class), index)
        yield from (Notice(notice.kind, f"Of the settled rows: {notice.text}") for notice in undefined)
        if index not in self.slices:
            if not undefined:
                yield Notice(NoticeKind.FEW_SETTLED_ROWS, self._too_few())
            return
        if self._eventual.is_blind:
            text = "Labels have stalled or land late, so this rests on the scores alone for the rows that lack theirs."
            yield Notice(NoticeKind.STALLED_LABELS, text)
        if (share := self._of_every_slice(self._eventual.unfamiliar_share)[index]) > _MUCH_IS_UNFAMILIAR:
            text = f"{share:.0%} of one decision's rows have scores that no settled row had, so the interval is wider."
            yield Notice(NoticeKind.UNFAMILIAR_SCORES, text)

    def _too_few(self) -> str:
        rows = self._estimator.settled.counts().rows
        kind = "right" if self._options.layout.multiclass else "positive"
        old = f" that are over {format_age(self.settled_after * MINUTE)} old" if self.settled_after else ""
        return (
            f"There is no estimate yet. It takes {FEWEST_SETTLED_ROWS} labeled rows{old}, "
            f"{FEWEST_SETTLED_POSITIVES} of them {kind}, and the lookback has "
            f"{rows.labeled[WHOLE_MODEL].sum():,.0f} and {rows.positives[WHOLE_MODEL]:,.0f}. "
            "If the table has older rows, set a longer `lookback`."
        )
