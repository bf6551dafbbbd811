"""Finds the minutes whose counts new labels have changed."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from monitor.config.model import Model
from monitor.counting.frontier import Frontier, grown_minutes
from monitor.source.reader import Arrivals, Reader
from monitor.times import Span, merge_spans, minute_of, spans_of

_SAME = 1e-7


class Look(NamedTuple):
    """What a look for new labels found, and what to remember once those minutes are recounted."""

    touched: list[Span]
    seen: "SeenLabels"
    newest: float | None
    met_irregular_time: bool


@dataclass(frozen=True)
class SeenLabels:
    """Labels are found by the clock, from `overlap` before the last look, and by their frontier if that is earlier."""

    frontier: Frontier | None = None
    by_minute: dict[int, int] = field(default_factory=dict)
    """How many were dated in each minute since the frontier."""
    digests: dict[tuple[float, float], float] = field(default_factory=dict)
    """Of the labels in the overlap, by the minute that they count in and the minute that they came. They keep those
    from being recounted in every cycle, so losing them at a restart costs only time."""

    def look(self, reader: Reader, counted: Span, by_label: bool, last_look: datetime, now: datetime) -> Look:
        model = reader.model
        prompt = minute_of(last_look - model.overlap)

        def arrivals_since(minute: int) -> Arrivals:
            return reader.arrivals(min(minute, prompt), prompt, now, counted, by_label)

        frontier = self.frontier or Frontier.find(
            lambda minute: arrivals_since(minute).labels_by_minute(), counted[0], minute_of(now)
        )
        arrivals = arrivals_since(max(frontier.start, counted[0]))
        by_minute = arrivals.labels_by_minute()
        grown = grown_minutes(self.by_minute, by_minute) if self.frontier else []
        advanced = frontier.advance(by_minute, min(grown, default=None), now, model.overlap)

        digests = arrivals.digests(counted)
        touched = self._changed(digests, prompt)
        if late := spans_of(minute for minute in grown if minute < prompt):
            stepped_back = (advanced.start, min(frontier.start, prompt))
            touched |= set(reader.minutes_of_labels(merge_spans([stepped_back, *late]), now, counted, by_label))
        seen = SeenLabels(
            advanced,
            {minute: labels for minute, labels in by_minute.items() if minute >= _next_start(advanced, model, now)},
            {key: digest for key, digest in digests.items() if key[1] >= minute_of(now - model.overlap)},
        )
        return Look(spans_of(touched), seen, arrivals.newest, arrivals.irregular)

    def _changed(self, digests: dict[tuple[float, float], float], since: int) -> set[int]:
        new = {key for key, digest in digests.items() if abs(self.digests.get(key, 0) - digest) > _SAME}
        gone = {key for key in self.digests.keys() - digests.keys() if key[1] >= since}
        return {int(minute) for minute, _ in new | gone}


def _next_start(frontier: Frontier, model: Model, now: datetime) -> int:
    return min(frontier.start, minute_of(now - model.overlap))
