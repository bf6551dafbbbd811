"""When a metric began to fall.

Going back from the present, it looks for the last stretch that clearly met the limit. Between there and now, it takes
the split that best explains the rows as one rate before and a worse one after.
"""

import math
from typing import NamedTuple

import numpy as np

from monitor.alerting.evidence import Trials
from monitor.config.floors import Floor
from monitor.scoring.arrays import Array, ratio
from monitor.scoring.counts import Outcomes
from monitor.scoring.formulas import formulas
from monitor.scoring.lookback import Ages, Lookback
from monitor.times import DAY_MINUTES

_DEEPEST = 60 * DAY_MINUTES
_WINDOWS_DEEP = 4
_MOST_BLOCKS = 100_000
_BLOCKS_AT_ONCE = 1440

# These are log-likelihood ratios.
_CLEARLY_MET = 10
_FALL_FROM_A_GOOD_PAST = 4
_ANY_OTHER_FALL = 12
_NEARLY_AS_LIKELY = 3.5


class Fall(NamedTuple):
    """In minutes before the end of the windows."""

    age: int
    oldest: int
    newest: int


def depth_to_search(lookback: Lookback, window_minutes: int) -> int:
    return min(lookback.depth, max(_DEEPEST, _WINDOWS_DEEP * window_minutes))


def find_fall(
    lookback: Lookback, floor: Floor, *, slice_index: int, of_class: int | None, window_minutes: int, value: float
) -> Fall | None:
    """`value` is the metric over the floor's window."""
    depth = depth_to_search(lookback, window_minutes)
    # Only whole days are alike for a metric that has rush hours.
    minutes = DAY_MINUTES if floor.definition.needs_whole_window else math.ceil(max(depth, 1) / _MOST_BLOCKS)
    if depth < 2 * minutes:
        return None
    rows = _newest_first(lookback, blocks=depth // minutes, minutes=minutes, slice_index=slice_index, of_class=of_class)
    in_window = math.ceil(window_minutes / minutes)
    is_pooled = of_class is None and lookback.counts(Ages(0, 0)).layout.multiclass
    trials = _trials(rows, floor, value=value, in_window=in_window, is_pooled=is_pooled)
    fall = split(trials, within=in_window)
    return fall and Fall(*(blocks * minutes for blocks in fall))


def _newest_first(lookback: Lookback, *, blocks: int, minutes: int, slice_index: int, of_class: int | None) -> Outcomes:
    """[block]. It goes a day or so at a time, to keep memory small."""
    at_once, parts = max(_BLOCKS_AT_ONCE // minutes, 1), []
    for first in range(0, blocks, at_once):
        ages = Ages(newest=first * minutes, oldest=min(first + at_once, blocks) * minutes)
        found = lookback.rows_by_block(ages, minutes=minutes, slices=np.array([slice_index]), of_class=of_class)
        parts.append(found.array[::-1, 0])
    return Outcomes(np.concatenate(parts))


def _trials(rows: Outcomes, floor: Floor, *, value: float, in_window: int, is_pooled: bool) -> Trials:
    """In plain rows, which stand in for weights, amounts, curve areas and averages over classes.

    The limit is moved to match: the window's rows are as far past it, in odds, as the metric itself is.
    """
    metric = floor.definition
    terms = formulas(metric.name if metric.is_binomial else "accuracy" if is_pooled else "f1")
    hits, misses = (rows.array @ weights[:, 0] for weights in (terms.hits, terms.misses))
    if metric.per_day:
        misses = np.full(len(hits), 1000 * max(hits.max(), 1))

    def odds(level: float) -> Array:
        return np.asarray(level) if metric.per_day else ratio(level, 1 - level)

    at_limit = ratio(hits[:in_window].sum(), misses[:in_window].sum()) * ratio(odds(floor.limit), odds(value))
    if not at_limit > 0:
        at_limit = ratio(floor.limit, misses[0]) if metric.per_day else odds(min(floor.limit, 1 - 1e-9))
    share_of_hits = at_limit / (1 + at_limit)
    return Trials(hits, misses, share_of_hits) if floor.is_ceiling else Trials(misses, hits, 1 - share_of_hits)


def split(by_block: Trials, *, within: int) -> Fall | None:
    """In blocks, which are given newest first. The breach lies `within` so many."""
    bad, good = (np.append(0, trials.cumsum()) for trials in (by_block.bad, by_block.good))
    allowed = by_block.allowed
    good_past = _reach_of_good_past(Trials(bad, good, allowed), within=within)
    reach = good_past or len(bad) - 1
    bad, good = bad[: reach + 1], good[: reach + 1]
    bad_before, good_before = bad[-1] - bad, good[-1] - good

    gain = _fit(bad, good) + _fit(bad_before, good_before) - _fit(bad[-1:], good[-1:])
    since, before = ratio(bad, bad + good), ratio(bad_before, bad_before + good_before)
    is_a_fall = (since > before) & ((before <= allowed) if good_past else (since > allowed))
    gain = np.where(is_a_fall, gain, 0)
    if gain.max() < (_FALL_FROM_A_GOOD_PAST if good_past else _ANY_OTHER_FALL):
        return None
    (likely,) = (gain > gain.max() - _NEARLY_AS_LIKELY).nonzero()
    return Fall(age=int(gain.argmax()), oldest=int(likely[-1]), newest=int(likely[0]) - 1)


def _reach_of_good_past(running: Trials, *, within: int) -> int | None:
    """How far back to go to take in the last stretch that clearly met the limit. `running` has running totals."""
    bad, good, allowed = running
    excess = bad - allowed * (bad + good)
    start = int(excess[: within + 1].argmax())
    ages = np.arange(start, len(excess))
    is_worst_so_far = excess[start:] >= np.maximum.accumulate(excess[start:])
    worst = np.maximum.accumulate(np.where(is_worst_so_far, ages, start))
    meets_limit = Trials(bad=good[ages] - good[worst], good=bad[ages] - bad[worst], allowed=1 - allowed).evidence()
    if not (meets_limit > _CLEARLY_MET).any():
        return None
    clear = int(ages[(meets_limit > _CLEARLY_MET).argmax()])
    return clear + int(excess[clear : 2 * clear].argmin())  # More of it, but not an earlier incident.


def _fit(bad: Array, good: Array) -> Array:
    """The log-likelihood of trials at their own rate."""
    return np.asarray(sum(part * np.log(ratio(part, bad + good, otherwise=1).clip(1e-300)) for part in (bad, good)))
