"""Two models or segment values that decide on different rows."""

from dataclasses import dataclass

import numpy as np

from monitor.comparing.verdicts import judged
from monitor.results.comparisons import Comparison
from monitor.results.windows import Notice, NoticeKind
from monitor.scoring.arrays import Array, ratio
from monitor.scoring.differences import LabeledCells, comparable
from monitor.scoring.lookback import Ages
from monitor.scoring.notices import notices
from monitor.scoring.window import WindowScores
from monitor.times import Span, start_of

_PERIODS = 6
_MOSTLY_TOGETHER = 0.7
_OTHER_PREVALENCE = 1.25
_BLIND_TO_PREVALENCE = ("recall", "recall_by_amount", "fpr")


@dataclass(frozen=True)
class Contender:
    name: str
    scores: WindowScores
    slice_index: int

    def rows_over_time(self) -> Array:
        """Its share of rows in each of a few equal parts of the window."""
        cuts = np.linspace(0, self.scores.minutes, _PERIODS + 1).astype(int).tolist()
        spans = map(Ages, cuts, cuts[1:], strict=False)
        rows = np.array([self.scores.lookback.counts(ages).rows[self.slice_index] for ages in spans])
        return ratio(rows, rows.sum())

    def prevalence(self) -> tuple[float, float, float]:
        """With its bounds. NaN if it is unknown, or there are classes."""
        if self.scores.is_pooled:
            return np.nan, np.nan, np.nan
        value, low, high, _ = (float(array[self.slice_index]) for array in self.scores.score("prevalence"))
        return value, low, high


def compare_unpaired(a: Contender, b: Contender, *, window: str, span: Span, segment: str | None = None) -> Comparison:
    both = (a, b)
    samples = [LabeledCells.of(one.scores.confusion.of_slice(one.slice_index)) for one in both]
    own_notices = [
        Notice(notice.kind, f"{one.name}: {notice.text}")
        for one in both
        for notice in notices(one.scores, one.slice_index)
    ]

    def is_provisional(metric: str) -> bool:
        is_skewed = _prevalences_differ(a, b) and metric not in _BLIND_TO_PREVALENCE
        return is_skewed or any(one.scores.guards.provisional(metric)[one.slice_index] for one in both)

    return Comparison(
        a=a.name,
        b=b.name,
        segment=segment,
        paired=False,
        window=window,
        start=start_of(span[0]),
        end=start_of(span[1]),
        labeled_rows=(samples[0].rows, samples[1].rows),
        metrics=judged(
            samples,
            [metric for metric in comparable(a.scores.metrics) if metric in b.scores.metrics],
            is_hidden=lambda metric: any(one.scores.guards.hidden(metric)[one.slice_index] for one in both),
            is_provisional=is_provisional,
        ),
        notices=(*other_traffic(a, b), *own_notices),
    )


def other_traffic(a: Contender, b: Contender) -> list[Notice]:
    """The signs that a difference may lie in the rows, and not in the classifiers."""
    signs = []
    if np.minimum(a.rows_over_time(), b.rows_over_time()).sum() < _MOSTLY_TOGETHER:
        signs.append("They ran mostly at different times. Choose a window in which both ran.")
    if _prevalences_differ(a, b):
        (of_a, *_), (of_b, *_) = a.prevalence(), b.prevalence()
        signs.append(
            f"{of_a:.1%} of the rows of {a.name} are positive, and {of_b:.1%} of those of {b.name}. That alone moves "
            "precision and F1, so they get no verdict."
        )
    return [Notice(NoticeKind.OTHER_TRAFFIC, f"These did not get the same traffic. {sign}") for sign in signs]


def _prevalences_differ(a: Contender, b: Contender) -> bool:
    (of_a, low_a, high_a), (of_b, low_b, high_b) = a.prevalence(), b.prevalence()
    return (high_a < low_b or high_b < low_a) and max(of_a, of_b) > _OTHER_PREVALENCE * min(of_a, of_b)
