"""Estimates a model's windows at one moment after another, and learns a new lesson when that is due."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cache, partial

import numpy as np
from msgspec import Struct

from monitor.counting.lookback import CurrentLookback, SideFacts
from monitor.estimating.estimator import FEWEST_SETTLED_ROWS, Estimator
from monitor.estimating.lesson import Lesson
from monitor.estimating.pace import Pace
from monitor.estimating.window import EstimatedWindow
from monitor.present.learning import learn, nothing_learned
from monitor.present.scores import ScoreHistory
from monitor.scoring.counts import Plane
from monitor.scoring.lookback import Counted, LabelFacts, last
from monitor.scoring.window import WindowScores
from monitor.signals.signal import Signal
from monitor.signals.stalls import lacking_labels
from monitor.source.reader import Reader
from monitor.times import DAY_MINUTES, HOUR_MINUTES, Span, clip_spans, minute_of

_DEEPEST = 800 * DAY_MINUTES
_LESSONS_PER_DEPTH = 8
_LONGEST_USE = 4 * DAY_MINUTES
_MOST_CHANGE_IN_LABELS = 1.5


class Learned(Struct, frozen=True, kw_only=True):
    lesson: Lesson
    at: int
    labels: float
    """That there were then."""
    edges: tuple[float, ...]
    lag: int


class Estimates:
    def __init__(self, reader: Reader, scores: ScoreHistory, learned: Learned | None = None) -> None:
        self._reader, self._model, self._scores = reader, reader.model, scores
        self.learned = learned
        self._pace: Pace | None = None

    def windows(
        self, counts: Counted, now: datetime, *, signals: Sequence[Signal], facts: LabelFacts
    ) -> Iterator[tuple[str, EstimatedWindow]]:
        """One at a time, since each holds its draws."""
        model, minute = self._model, minute_of(now)
        start = min(max(minute - _DEEPEST, counts.first_minute or minute), minute - 1)
        stalled = clip_spans(lacking_labels(signals, minute), start, minute)
        lesson = self._current_lesson(counts, (start, minute), now, stalled=stalled)
        if lesson.delays and not self._pace:
            self._pace = Pace(lesson.delays, sides=len(lesson.labeled))
        estimator = Estimator(
            options=model.scoring,
            lesson=lesson,
            pace=self._pace,
            counts=counts,
            scores=partial(self._scores.rows, slices=len(counts.confusion((0, 0)).rows)),
            span=(start, minute),
            stalled=stalled,
            windows=model.window_minutes,
        )
        end = max(minute - lesson.settled_after, start)
        lookback = CurrentLookback(counts, counts, SideFacts(labels=facts), span=(start, end), now=minute)

        @cache
        def settled(of_class: int | None) -> WindowScores:
            options = replace(model.scoring, by_label=False)
            return WindowScores(options, lookback, last(max(end - start, 1)), of_class=of_class)

        return ((name, EstimatedWindow(estimator, name, settled)) for name in model.windows)

    def _current_lesson(self, counts: Counted, span: Span, now: datetime, *, stalled: list[Span]) -> Lesson:
        (start, minute), known, bins = span, self.learned, self._scores.bins
        labels, lag = (
            float(counts.confusion(span).whole_model.labeled(Plane.ROWS).sum()),
            self._model.scoring.lag_minutes,
        )
        if known and (known.edges, known.lag) == (bins.edges, lag):
            use = np.clip((minute - start) // _LESSONS_PER_DEPTH, HOUR_MINUTES, _LONGEST_USE)
            fewer, more = sorted((labels, known.labels))
            has_enough = (labels >= FEWEST_SETTLED_ROWS) == (known.labels >= FEWEST_SETTLED_ROWS)
            if known.at <= minute < known.at + use and more <= _MOST_CHANGE_IN_LABELS * fewer and has_enough:
                return known.lesson
        if labels < FEWEST_SETTLED_ROWS:
            lesson = nothing_learned(self._model, bins, settled_after=lag)
        else:
            lesson = learn(self._reader, counts, bins, span, now, without=stalled)
        self.learned, self._pace = Learned(lesson=lesson, at=minute, labels=labels, edges=bins.edges, lag=lag), None
        return lesson
