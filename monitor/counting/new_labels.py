"""Finds the minutes whose counts new labels have changed.

Labels are found by the clock, from `overlap` before the last look, and by their frontier if that is earlier.
"""

from datetime import datetime
from typing import NamedTuple

from msgspec import Struct

from monitor.config.model import Model
from monitor.counting.frontier import Frontier, grown_minutes
from monitor.source.arrivals import Arrivals, Stream
from monitor.times import Span, merge_spans, minute_of, spans_of

_SAME = 1e-7

Digests = dict[tuple[float, float], float]
"""Of the labels in the overlap, by the minute that they count in and the minute that they came.

They keep those from being recounted in every cycle, so losing them at a restart costs only time.
"""


class SeenLabels(Struct, frozen=True):
    frontier: Frontier | None = None
    by_minute: dict[int, int] = {}
    """How many were dated in each minute since the frontier."""


class Look(NamedTuple):
    """What a look found, and what to remember once those minutes are recounted."""

    touched: list[Span]
    seen: SeenLabels
    digests: Digests
    newest: float | None = None
    met_irregular_time: bool = False


def look_for_labels(
    model: Model, stream: Stream, seen: SeenLabels, digests: Digests, *, looked_at: datetime, now: datetime
) -> Look:
    lookback = model.kept_at(now)
    # From these minutes on, a label may have been committed since the last look, and may be until the next.
    prompt, next_prompt = minute_of(looked_at - model.overlap), minute_of(now - model.overlap)

    def arrivals_since(minute: int) -> Arrivals:
        return stream.arrivals(since=min(minute, prompt), prompt=prompt)

    frontier = seen.frontier or Frontier.find(
        lambda minute: arrivals_since(minute).labels_by_minute(), earliest=lookback[0], latest=minute_of(now)
    )
    arrivals = arrivals_since(max(frontier.start, lookback[0]))
    by_minute = arrivals.labels_by_minute()
    grown = grown_minutes(seen.by_minute, by_minute) if seen.frontier else []
    advanced = frontier.advance(by_minute, min(grown, default=None), now, model.overlap)

    new_digests = arrivals.digests(lookback)
    touched = _changed(digests, new_digests, came_since=prompt)
    if late := spans_of(minute for minute in grown if minute < prompt):
        stepped_back = (advanced.start, min(frontier.start, prompt))
        touched |= set(stream.touched_minutes(merge_spans([stepped_back, *late])))

    next_start = min(advanced.start, next_prompt)
    return Look(
        touched=spans_of(touched),
        seen=SeenLabels(advanced, {minute: labels for minute, labels in by_minute.items() if minute >= next_start}),
        digests={(minute, came): digest for (minute, came), digest in new_digests.items() if came >= next_prompt},
        newest=arrivals.newest,
        met_irregular_time=arrivals.irregular,
    )


def _changed(before: Digests, after: Digests, *, came_since: int) -> set[int]:
    new = {minute for (minute, came), digest in after.items() if abs(before.get((minute, came), 0) - digest) > _SAME}
    gone = {minute for minute, came in before.keys() - after.keys() if came >= came_since}
    return set(map(int, new | gone))
