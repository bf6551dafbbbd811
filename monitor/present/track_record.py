"""How a model's past estimates compare with what its labels said later."""

from collections import defaultdict
from datetime import datetime
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from monitor.config.model import Model
from monitor.counting.past import PastCounts
from monitor.estimating.window import estimated_metrics
from monitor.present.past import PastPresent
from monitor.scoring.arrays import number
from monitor.scoring.counts import WHOLE_MODEL
from monitor.times import HOUR_MINUTES, minute_of, start_of

_MOST_MOMENTS = 120
_ROUNDING = 1e-9


class Trial(NamedTuple):
    """One estimate of the whole model."""

    at: datetime
    window: str
    metric: str
    estimate: float
    low: float
    high: float
    so_far: float
    """What the labels that had come by then said. NaN if that was undefined."""
    eventual: float


class Accuracy(Struct, frozen=True, kw_only=True):
    window: str
    metric: str
    estimates: int
    error: float
    """The mean absolute error."""
    coverage: float
    """The share of the intervals that held the eventual value."""
    width: float
    error_of_labels_so_far: float | None


def trials(model: Model, past: PastCounts, present: PastPresent, *, first: datetime, last: datetime) -> list[Trial]:
    """On whole hours, as long as their windows have settled by `last`."""
    if not past.has_label_times:  # Each label would count as known at once, and make the estimate look perfect.
        return []
    metrics, in_the_end = estimated_metrics(model.scoring, of_class=None), past.known_at(last, in_full=True)
    hours = range(-(-minute_of(first) // HOUR_MINUTES), minute_of(last) // HOUR_MINUTES + 1)
    stride = len(hours) // _MOST_MOMENTS | 1
    found = []
    for hour in hours[:: stride + 2 * (stride % 3 == 0)]:  # So that they go round the clock.
        at = start_of(hour * HOUR_MINUTES)
        if at > last - model.lag:
            break
        for name, window in present.windows(at):
            if WHOLE_MODEL not in window.slices or minute_of(last) - minute_of(at) < window.settled_after:
                continue
            value, low, high, _ = (array[WHOLE_MODEL] for array in window.scores())
            so_far, eventual = (
                window.measured(counts)[WHOLE_MODEL] for counts in (window.so_far, in_the_end.confusion(window.span))
            )
            each = zip(metrics, *(array.tolist() for array in (value, low, high, so_far, eventual)), strict=True)
            found += [Trial(at, name, *one) for one in each]
    return [trial for trial in found if not np.isnan(trial.estimate - trial.eventual)]


def track_record(tried: list[Trial]) -> list[Accuracy]:
    by_subject: defaultdict[tuple[str, str], list[Trial]] = defaultdict(list)
    for trial in tried:
        by_subject[trial.window, trial.metric].append(trial)
    return [_accuracy(own) for own in by_subject.values()]


def _accuracy(tried: list[Trial]) -> Accuracy:
    estimate, low, high, so_far, eventual = np.array(
        [(t.estimate, t.low, t.high, t.so_far, t.eventual) for t in tried]
    ).T
    errors_so_far = abs(so_far - eventual)[~np.isnan(so_far)]
    return Accuracy(
        window=tried[0].window,
        metric=tried[0].metric,
        estimates=len(tried),
        error=float(abs(estimate - eventual).mean()),
        coverage=float(((low - _ROUNDING <= eventual) & (eventual <= high + _ROUNDING)).mean()),
        width=float((high - low).mean()),
        error_of_labels_so_far=number(errors_so_far.mean()) if len(errors_so_far) else None,
    )
