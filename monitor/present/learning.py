"""Learns a lesson from a sample of the settled rows."""

from datetime import datetime

import numpy as np

from monitor.config.model import Model
from monitor.estimating.lesson import DELAY, Answer, Lesson, by_hour_of_the_week, settling_time
from monitor.present.sampling import sample_of
from monitor.present.scores import ScoreBins
from monitor.scoring.arrays import Array
from monitor.scoring.counts import Plane
from monitor.scoring.lookback import Counted
from monitor.source.groups import settle
from monitor.source.predictions import Scope
from monitor.source.present import delay_counts, labeled_counts
from monitor.source.reader import Reader
from monitor.source.values import BLANK, FIRST_CLASS
from monitor.times import HOUR_MINUTES, Span, subtract_spans

_SAMPLE_ROWS = 150_000
_WATCHED_LONGER = 1.5  # Rows must have waited this many times the slowest delay, or slower labels might be unseen.


def nothing_learned(model: Model, bins: ScoreBins, *, settled_after: int) -> Lesson:
    labeled = np.zeros((1 if model.classes else 2, len(bins), len(Answer)))
    return Lesson(settled_after=settled_after, delays=None, labeled=labeled.tolist())


def learn(
    reader: Reader, counts: Counted, bins: ScoreBins, span: Span, now: datetime, *, without: list[Span]
) -> Lesson:
    """From the rows of a span that ends now."""

    def sample_before(minute: int) -> list[Span]:
        return subtract_spans(sample_of(counts, (start, minute), rows=_SAMPLE_ROWS), without)

    model, (start, end) = reader.model, span
    lag, depth = model.scoring.lag_minutes, end - start
    settled_after, packed = lag or depth // 2, None
    if reader.schema.has_label_times:
        delays = _delays(reader, sample_before(end - lag), now)
        predicted = delays["hour"] * HOUR_MINUTES
        slowest = settling_time(delays[predicted <= start + (depth - lag) // 3])
        settled_after = max(lag, slowest) if slowest <= lag or _WATCHED_LONGER * slowest <= depth else depth
        packed = by_hour_of_the_week(delays[predicted < end - settled_after]).tobytes()

    labeled = np.array(nothing_learned(model, bins, settled_after=settled_after).labeled)
    if spans := sample_before(end - settled_after):
        groups = labeled_counts(reader, Scope(spans, now), list(bins.edges))
        groups = groups.take((groups.decision >= FIRST_CLASS) & (groups.truth >= FIRST_CLASS))
        side, answer = _outcomes(model, groups.decision, groups.truth)
        np.add.at(labeled, (side, groups.keys["bin"].astype(int), answer), groups.sums[Plane.ROWS])
    return Lesson(settled_after=settled_after, delays=packed, labeled=labeled.tolist())


def _delays(reader: Reader, spans: list[Span], now: datetime) -> Array:
    if not spans:
        return np.empty(0, DELAY)
    found = delay_counts(reader, Scope(spans, now))
    truth = settle(reader.model, found.decision, found.truth)
    delays = np.empty(len(truth), DELAY)
    delays["hour"], delays["rows"] = found.hour, found.rows
    delays["side"], delays["answer"] = _outcomes(reader.model, found.decision.clip(FIRST_CLASS), truth)
    delays["minutes"] = np.where(found.truth == BLANK, np.inf, found.minutes)
    return delays[(found.decision >= FIRST_CLASS) & (truth >= FIRST_CLASS)]


def _outcomes(model: Model, decision: Array, truth: Array) -> tuple[Array, Array]:
    """Each group's side and answer."""
    side = (decision - FIRST_CLASS).astype(int) * (not model.classes)
    return side, np.where(decision == truth, Answer.RIGHT, Answer.WRONG)
