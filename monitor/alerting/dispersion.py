"""How much more a metric has varied in the model's own past than it would if rows were independent.

Bursts, a daily rhythm and day-to-day drift each raise it. A real incident should not, or it would hide the next one:
so the last day is left out, days are combined by their median, and a spike only counts if it stands alone.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from monitor.alerting.evidence import SHORTEST_SPAN, Trials, warning_spans
from monitor.config.floors import Floor
from monitor.results.alerts import AlertLabels
from monitor.scoring.arrays import Array, product, ratio
from monitor.scoring.formulas import CHANCES_PER_DAY, formulas
from monitor.scoring.lookback import Ages
from monitor.scoring.window import WindowScores
from monitor.times import DAY_MINUTES

_DAYS = 28
_BLOCKS = DAY_MINUTES // SHORTEST_SPAN
_SLICES_AT_ONCE = 128
_CHANCE_SPIKE = 10  # Independent rows seldom make a lone spike of more evidence than this in four weeks.
_USUAL_SPIKE = 7
_MOST_FOR_SPIKES = 4
_MEDIAN_OF_CHI_SQUARED = 0.455


class _Known(NamedTuple):
    seconds: float
    watched: Mapping[int, AlertLabels]
    scales: Array
    """[span, watched slice]"""


class Dispersions:
    """Keeps each floor's dispersion for a day, or until its slices change."""

    def __init__(self) -> None:
        self._known: dict[Floor, _Known] = {}

    def of(
        self, window: WindowScores, floor: Floor, watched: Mapping[int, AlertLabels], *, seconds: float
    ) -> dict[int, Array]:
        """For each of `warning_spans`, 1 or more for each slice. Empty if the floor weighs no binomial evidence."""
        if not floor.definition.is_binomial or not (floor.allows_for_chance or floor.can_be_critical):
            return {}
        spans, slices = warning_spans(floor, window.minutes), np.array(sorted(watched), int)
        known = self._known.get(floor)
        if not known or known.watched != watched or abs(seconds - known.seconds) >= DAY_MINUTES * 60:
            scales = np.ones((len(spans), len(slices)))
            for first in range(0, len(slices), _SLICES_AT_ONCE):
                batch = slice(first, first + _SLICES_AT_ONCE)
                scales[:, batch] = _dispersion(window, floor, spans, slices[batch])
            known = self._known[floor] = _Known(seconds, watched, scales)
        everywhere = np.ones((len(spans), window.counts.rows.total.shape[-1]))
        everywhere[:, slices] = known.scales
        return dict(zip(spans, everywhere, strict=True))


def _dispersion(window: WindowScores, floor: Floor, spans: list[int], slices: Array) -> Array:
    """[span, slice]"""
    days = min(window.lookback.depth // DAY_MINUTES - 1, _DAYS)
    if days < 1:
        return np.ones((len(spans), len(slices)))
    bad, trials = _history(window, floor, slices, days=days)
    drift = _between_days(bad.sum(1), trials.sum(1))
    scales = [
        within + (drift - 1) * min(minutes / DAY_MINUTES, 1)
        for minutes, within in zip(spans, _within_days(bad, trials, spans), strict=True)
    ]
    return np.maximum(scales, _spikes(bad.reshape(days * _BLOCKS, -1), trials.reshape(days * _BLOCKS, -1)))


def _history(window: WindowScores, floor: Floor, slices: Array, *, days: int) -> tuple[Array, Array]:
    """Rows against the floor, and rows in its denominator, as [day, block, slice]."""
    table = formulas(floor.metric)
    terms = np.sign(np.hstack([table.hits, table.misses]))

    def hits_and_misses(days_ago: int) -> Array:
        ages = Ages(newest=days_ago * DAY_MINUTES, oldest=(days_ago + 1) * DAY_MINUTES)
        rows = window.lookback.rows_by_block(ages, minutes=SHORTEST_SPAN, slices=slices, of_class=window.of_class)
        return product(rows.array, terms)

    hits, misses = np.moveaxis(np.stack([hits_and_misses(days_ago) for days_ago in range(days, 0, -1)]), -1, 0)
    if floor.definition.per_day:
        misses = CHANCES_PER_DAY / _BLOCKS - hits
    return hits if floor.is_ceiling else misses, hits + misses


def _within_days(bad: Array, trials: Array, spans: list[int]) -> list[Array]:
    """For each span's length, its variance about its day's rate, over the binomial one."""
    daily = trials.sum(1)
    rate = ratio(bad.sum(1), daily, otherwise=0)
    # Each day is closed into a ring, so that every block starts a span of every length.
    excess_bad = bad - rate[:, None] * trials
    residual, size = (np.concatenate([array, array], 1).cumsum(1) for array in (excess_bad, trials))
    found = []
    for minutes in spans:
        blocks = min(max(minutes // SHORTEST_SPAN, 1), _BLOCKS)
        off, rows_in = (array[:, blocks : blocks + _BLOCKS] - array[:, :_BLOCKS] for array in (residual, size))
        binomial = rate * (1 - rate) * rows_in.mean(1)
        expected = binomial - rate * (1 - rate) * ratio((rows_in**2).mean(1), daily, otherwise=0)
        excess = ratio((off**2).mean(1) - expected, binomial, otherwise=0)
        found.append(1 + _median(excess, daily > 0, at_least=1).clip(0))
    return found


def _between_days(bad: Array, trials: Array) -> Array:
    """From the steps between one day and the next, which a lasting change of level barely touches."""
    pooled = ratio(bad[1:] + bad[:-1], trials[1:] + trials[:-1], otherwise=0)
    variance = pooled * (1 - pooled) * (ratio(1, trials[1:], otherwise=0) + ratio(1, trials[:-1], otherwise=0))
    steps = ratio(np.diff(ratio(bad, trials, otherwise=0), axis=0) ** 2, variance, otherwise=0)
    estimate = _median(steps, (trials[1:] > 0) & (trials[:-1] > 0), at_least=5) / _MEDIAN_OF_CHI_SQUARED
    return np.where(estimate > 2, estimate, 1)  # So few days can't tell less than twice from chance.


def _spikes(bad: Array, trials: Array) -> Array:
    """Rare bursts hardly move a variance, yet each would pass for a collapse. So the worst one sets a scale too."""
    usual = ratio(bad.sum(0), trials.sum(0), otherwise=0)
    strength = Trials(bad=bad, good=trials - bad, allowed=usual).evidence()
    around = sum(np.roll(strength, shift, 0) for shift in (-2, -1, 1, 2))
    worst: Array = (strength - around).max(0)
    return np.where(worst > _CHANCE_SPIKE, (worst / _USUAL_SPIKE).clip(max=_MOST_FOR_SPIKES), 1)


def _median(values: Array, valid: Array, *, at_least: int) -> Array:
    """Along the first axis, of the valid values. 0 where there are too few."""
    count = valid.sum(0)
    if not len(values):
        return np.zeros(count.shape)
    ordered = np.sort(np.where(valid, values, np.inf), axis=0)
    middle: Array = np.take_along_axis(ordered, ((count - 1) // 2).clip(0)[None], 0)[0]
    return np.where(count >= at_least, middle, 0)
