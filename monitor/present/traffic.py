"""Predictions by step and decision. They come from the counts, so the source is not asked."""

from typing import NamedTuple

import numpy as np

from monitor.present.tally import Stored
from monitor.scoring.arrays import Array
from monitor.scoring.buckets import ENTRY
from monitor.scoring.counts import POSITIVE_CLASS, Layout, Plane
from monitor.scoring.lookback import Counted
from monitor.signals.series import STEP_MINUTES, Series
from monitor.times import DAY_MINUTES, HOUR_MINUTES, Span

TRAFFIC, LABELS = "traffic", "labels"
"""The names of their tallies. Each source of labels adds its number."""
STORED_PARTS = (TRAFFIC, f"{LABELS} %")


def decision_of_cell(layout: Layout) -> Array:
    """For each cell of a confusion. Invalid rows are one more decision, after the classes."""
    decisions = np.repeat(np.arange(layout.classes), layout.classes + 1)
    return np.append(decisions, np.full(layout.cells - layout.matrix_cells, layout.classes))


def recounted(known: Series, counts: Counted, layout: Layout) -> Series:
    """The same steps, with the days looked at again whose rows the counts have otherwise."""
    decision, cells = decision_of_cell(layout), layout.classes + 1
    start, end = known.start * STEP_MINUTES, known.end * STEP_MINUTES
    first = max(start, counts.first_minute or end) // DAY_MINUTES * DAY_MINUTES

    def differs(day: Span) -> bool:
        by_decision = np.bincount(decision, counts.confusion(day).whole_model.cells(Plane.ROWS))
        return bool((by_decision != known.between(day[0] // STEP_MINUTES, day[1] // STEP_MINUTES)).any())

    days = [(max(minute, start), min(minute + DAY_MINUTES, end)) for minute in range(first, end, DAY_MINUTES)]
    rows = known.rows.copy()
    for first, last in filter(differs, days):
        entries = counts.entries((first, last))
        entries = entries[layout.is_whole_model_rows(entries["flat"])]
        target = (entries["minute"] - first) // STEP_MINUTES * cells + decision[entries["flat"]]
        steps = slice((first - start) // STEP_MINUTES, (last - start) // STEP_MINUTES)
        rows[steps] = np.bincount(target, entries["value"], rows[steps].size).reshape(-1, cells)
    return Series(known.start, rows)


class HourlyTraffic(NamedTuple):
    """What the tallies hold, for the page. Arrays are [block]."""

    ends: Array
    """Minutes."""
    predictions: Array
    flagged: Array
    """Of a binary model."""
    labels: Array

    @classmethod
    def of(cls, stored: Stored, span: Span) -> HourlyTraffic | None:
        """The whole hours that end with the span's last whole step, back to its first prediction."""
        start, end = span[0], span[1] // STEP_MINUTES * STEP_MINUTES

        def entries(prefix: str) -> Array:
            found = np.frombuffer(b"".join(stored[key] for key in stored if key[0].startswith(prefix)), ENTRY)
            return found[(found["minute"] >= start) & (found["minute"] < end)]

        predictions, labels = entries(TRAFFIC), entries(LABELS)
        if not (hours := (end - int(predictions["minute"].min(initial=end))) // HOUR_MINUTES):
            return None

        def by_hour(some: Array) -> Array:
            return np.bincount((end - 1 - some["minute"]) // HOUR_MINUTES, some["value"], hours)[:hours][::-1]

        flagged = predictions[predictions["flat"] == POSITIVE_CLASS]
        return cls(end - np.arange(hours)[::-1] * HOUR_MINUTES, *map(by_hour, (predictions, flagged, labels)))

    def in_blocks(self, hours: int) -> HourlyTraffic:
        ends, *sums = (array[len(array) % hours :].reshape(-1, hours) for array in self)
        return HourlyTraffic(ends[:, -1], *(array.sum(1) for array in sums))
