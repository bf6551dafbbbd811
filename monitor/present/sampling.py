"""Chooses minutes to read where a table has more rows than a histogram needs."""

import numpy as np

from monitor.scoring.arrays import Array
from monitor.scoring.lookback import Counted
from monitor.times import HOUR_MINUTES, Span, merge_spans, spans_of, subtract_spans

_RUNS = 400
_STRIDE = (5**0.5 - 1) / 2  # Its multiples fall evenly, and keep in step with no schedule.


def _rows(counts: Counted, span: Span) -> tuple[Array, Array]:
    by_minute = counts.rows_by_minute(span)
    return np.fromiter(by_minute, int, len(by_minute)), np.fromiter(by_minute.values(), float, len(by_minute))


def sample_of(counts: Counted, span: Span, *, rows: int) -> list[Span]:
    """Runs of minutes all over the span, with about so many rows. Empty if it has none."""
    minutes, held = _rows(counts, span)
    if held.sum() <= rows:
        return [(int(minutes[0]), int(minutes[-1]) + 1)] if len(minutes) else []
    runs = int(np.clip(rows / np.average(held, weights=held), 1, _RUNS))
    running = held.cumsum()
    starts = (np.arange(runs) + np.arange(1, runs + 1) * _STRIDE % 1) * running[-1] / runs
    lengths = np.maximum(rows / runs - held[running.searchsorted(starts)], 0)
    first, last = (minutes.take(running.searchsorted(at), mode="clip") for at in (starts, starts + lengths))
    return merge_spans(list(zip(first.tolist(), (last + 1).tolist(), strict=True)))


def sample_of_each_hour(counts: Counted, hours: list[Span], *, rows: int) -> list[Span]:
    """Each hour whole, or a run of its minutes with about so many rows."""
    if not hours:
        return []
    minutes, held = _rows(counts, (hours[0][0], hours[-1][1]))
    _, first, hour = np.unique(minutes // HOUR_MINUTES, return_index=True, return_inverse=True)
    before = held.cumsum() - held
    before, in_hour = before - before[first][hour], np.bincount(hour, held)[hour]
    start = (in_hour - rows).clip(0) * (minutes // HOUR_MINUTES * _STRIDE % 1)
    left_out = spans_of(minutes[(before + held <= start) | (before >= start + rows)].tolist())
    return subtract_spans(hours, left_out)
