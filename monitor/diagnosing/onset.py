"""When a metric began to fall, from a slice's counts over time."""

import math
from typing import NamedTuple

import numpy as np

from monitor.alerting.evidence import Trials
from monitor.config.floors import Floor
from monitor.diagnosing.splits import Fall, find_split
from monitor.diagnosing.stretch import Stretch
from monitor.scoring.arrays import Array, ratio
from monitor.scoring.catalog import Needs
from monitor.scoring.counts import Outcome, Plane
from monitor.scoring.formulas import formulas
from monitor.scoring.lookback import EVERYTHING, Ages, Lookback
from monitor.times import DAY_MINUTES

_DEEPEST = 60 * DAY_MINUTES
_WINDOWS_DEEP = 4
_MOST_BLOCKS = 100_000
_BLOCKS_AT_ONCE = 1440
_CHANCES_FOR_EACH_HIT = 1000


class _Blocks(NamedTuple):
    """Newest first."""

    minutes: int
    hits: Array
    misses: Array
    unit: float
    """What one trial weighs."""


def depth_to_search(lookback: Lookback, window_minutes: int) -> int:
    return min(lookback.depth, max(_DEEPEST, _WINDOWS_DEEP * window_minutes))


def find_fall(window: Stretch, floor: Floor, *, value: float) -> Fall | None:
    """In minutes before the end of the window, over which the metric is `value`.

    A rate a day has rush hours. It is first sought as a share of the rows, and then, as traffic may have changed, by
    whole days. So is the share of labeled rows, which is always low among the newest.
    """
    depth, metric = depth_to_search(window.lookback, window.scores.minutes), floor.definition
    fall = None
    if metric.per_day or not metric.needs_whole_window:
        fall = _search(window, floor, _blocks(window, floor, depth, math.ceil(max(depth, 1) / _MOST_BLOCKS)), value)
    if metric.needs_whole_window and not fall:
        days = _blocks(window, floor, depth, DAY_MINUTES)
        if metric.per_day:
            days = days._replace(misses=np.full(len(days.hits), _CHANCES_FOR_EACH_HIT * days.hits.max(initial=1)))
        fall = _search(window, floor, days, value)
    return fall


def _blocks(window: Stretch, floor: Floor, depth: int, minutes: int) -> _Blocks:
    """F1 stands in for a curve area, and accuracy for an average over classes."""
    metric = floor.definition
    terms = formulas(metric.name if metric.is_binomial else "accuracy" if window.scores.is_pooled else "f1")
    is_hit = terms.hits[:, 0]
    is_miss = (is_hit == 0) * 1.0 if metric.per_day else terms.misses[:, 0]
    plane, squares = (Plane.WEIGHTS, Plane.SQUARED_WEIGHTS)
    if metric.by_amount:
        plane, squares = (Plane.AMOUNTS, Plane.SQUARED_AMOUNTS)
    elif metric.needs is Needs.NO_LABELS:
        plane = squares = Plane.ROWS

    parts, blocks, at_once = [np.empty((0, len(Outcome)))], depth // minutes, max(_BLOCKS_AT_ONCE // minutes, 1)
    for first in range(0, blocks, at_once):  # A day or so at a time, to keep memory small.
        ages = Ages(newest=first * minutes, oldest=min(first + at_once, blocks) * minutes)
        found = window.lookback.rows_by_block(
            ages, minutes=minutes, slices=np.array([window.slice_index]), of_class=window.of_class, plane=plane
        )
        parts.append(found.array[::-1, 0])
    sums, total = np.concatenate(parts), window.lookback.counts(EVERYTHING).counts(window.of_class)[window.slice_index]
    counted = is_hit if metric.per_day else is_hit + is_miss
    unit = ratio(total.plane(squares).array @ counted, total.plane(plane).array @ counted, otherwise=1)
    return _Blocks(minutes, sums @ is_hit, sums @ is_miss, unit=float(unit) or 1)


def _search(window: Stretch, floor: Floor, blocks: _Blocks, value: float) -> Fall | None:
    if len(blocks.hits) < 2:
        return None
    in_window = math.ceil(window.scores.minutes / blocks.minutes)
    share_of_hits = _share_at_limit(floor, blocks, in_window=in_window, value=value)
    hits, misses = blocks.hits / blocks.unit, blocks.misses / blocks.unit
    trials = Trials(hits, misses, share_of_hits) if floor.is_ceiling else Trials(misses, hits, 1 - share_of_hits)
    fall = find_split(trials, within=in_window)
    return fall and Fall(*(age * blocks.minutes for age in fall))


def _share_at_limit(floor: Floor, blocks: _Blocks, *, in_window: int, value: float) -> Array:
    """The blocks may only stand in for the metric, so the limit moves to match: in odds, they are as far past it."""
    hits, misses = blocks.hits[:in_window].sum(), blocks.misses[:in_window].sum()
    if floor.definition.per_day:
        days = in_window * blocks.minutes / DAY_MINUTES
        hits_at_limit = hits * floor.limit / value if value else floor.limit * days
        return ratio(hits_at_limit, hits_at_limit + misses, otherwise=0)
    odds = ratio(hits, misses) * ratio(floor.limit, 1 - floor.limit) * ratio(1 - value, value)
    return np.asarray(odds / (1 + odds) if odds > 0 else floor.limit)
