"""Predictions by step and decision. They come from the counts, so the source is not asked."""

import numpy as np

from monitor.scoring.arrays import Array
from monitor.scoring.counts import Layout, Plane
from monitor.scoring.lookback import Counted
from monitor.signals.series import STEP_MINUTES, Series
from monitor.times import DAY_MINUTES, Span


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
