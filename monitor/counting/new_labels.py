"""Finds the minutes whose counts new labels have changed.

Labels are found by the clock, from `overlap` before the last look, and by their frontier if that is earlier.
"""

from datetime import datetime
from typing import NamedTuple

from msgspec import Struct

from monitor.config.model import Model
from monitor.counting.frontier import Frontier, grown_minutes
from monitor.source.arrivals import Arrivals, Digests, Stream
from monitor.times import Span, merge_spans, minute_of, spans_of


class SeenLabels(Struct, frozen=True):
    frontier: Frontier | None = None
    by_minute: dict[int, int] = {}
    """How many were dated in each minute since the frontier."""


class Look(NamedTuple):
    """What a look found, and what to remember once those minutes are recounted."""

    quarters: set[int]
    """That labels have touched."""
    spans: list[Span]
    """That they may have touched anywhere."""
    seen: SeenLabels
    digests: Digests
    """Of the labels in the overlap. They keep those from being recounted in every cycle, so losing them at a restart
    costs only time."""
    newest: float | None = None
    met_irregular_time: bool = False

    @classmethod
    def at_everything(cls, lookback: Span) -> Look:
        return cls(set(), [lookback], SeenLabels(), Digests.of_nothing())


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

    new_digests, touched_late = arrivals.digests(lookback), []
    if late := spans_of(minute for minute in grown if minute < prompt):
        stepped_back = (advanced.start, min(frontier.start, prompt))
        touched_late = stream.touched_minutes(merge_spans([stepped_back, *late]))

    next_start = min(advanced.start, next_prompt)
    return Look(
        quarters=new_digests.quarters_unlike(digests.where(digests.came >= prompt)),
        spans=spans_of(touched_late),
        seen=SeenLabels(advanced, {minute: labels for minute, labels in by_minute.items() if minute >= next_start}),
        digests=new_digests.where(new_digests.came >= next_prompt),
        newest=arrivals.newest,
        met_irregular_time=arrivals.irregular,
    )
