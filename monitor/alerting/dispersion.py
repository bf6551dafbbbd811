"""How much more a metric has varied in the model's own past than it would if rows were independent.

Bursts, a daily rhythm and day-to-day drift each raise it. A real incident should not, or it would hide the next one:
so the last day is left out, days are combined by their median, and a spike only counts if it stands alone.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from monitor.alerting.evidence import SHORTEST_SPAN, is_binomial, log_likelihood_ratio, warning_spans
from monitor.alerting.verdicts import Labels
from monitor.config.floors import Floor
from monitor.scoring.counts import Array, product, ratio
from monitor.scoring.formulas import CHANCES_PER_DAY, PER_DAY, formulas
from monitor.scoring.reading import Reading
from monitor.times import DAY_MINUTES

_DAYS = 28
_BLOCKS = DAY_MINUTES // SHORTEST_SPAN
_SLOTS_AT_ONCE = 128
_CHANCE_SPIKE = 10  # Independent rows seldom make a lone spike of more evidence than this in four weeks.
_USUAL_SPIKE = 7
_MOST_FOR_SPIKES = 4
_MEDIAN_OF_CHI_SQUARED = 0.455


class _Known(NamedTuple):
    at: float
    watched: Mapping[int, Labels]
    scales: Array


class Dispersions:
    """Keeps each floor's dispersion for a day, or until its slots change."""

    def __init__(self) -> None:
        self._known: dict[Floor, _Known] = {}

    def of(self, reading: Reading, floor: Floor, watched: Mapping[int, Labels], seconds: float) -> Array | None:
        """[span, slot] for `warning_spans`, 1 or more, and 1 in unwatched slots. None if no evidence needs it."""
        if not is_binomial(floor) or (floor.strict and not floor.critical):
            return None
        known = self._known.get(floor)
        slots = np.array(sorted(watched), int)
        if not known or known.watched != watched or abs(seconds - known.at) >= DAY_MINUTES * 60:
            batches = (slots[first : first + _SLOTS_AT_ONCE] for first in range(0, len(slots), _SLOTS_AT_ONCE))
            none = np.ones((len(warning_spans(floor, reading.minutes)), 0))
            scales = np.hstack([none, *(_dispersion(reading, floor, batch) for batch in batches)])
            known = self._known[floor] = _Known(seconds, watched, scales)
        everywhere = np.ones((len(known.scales), reading.counts.shape[-3]))
        everywhere[:, slots] = known.scales
        return everywhere


def _dispersion(reading: Reading, floor: Floor, slots: Array) -> Array:
    lengths = warning_spans(floor, reading.minutes)
    days = min(reading.past.depth // DAY_MINUTES - 1, _DAYS)
    if days < 1:
        return np.ones((len(lengths), len(slots)))
    bad, trials = _history(reading, floor, days, slots)
    drift = _between_days(bad.sum(1), trials.sum(1))
    scales = [
        within + (drift - 1) * min(minutes / DAY_MINUTES, 1)
        for minutes, within in zip(lengths, _within_days(bad, trials, lengths), strict=True)
    ]
    return np.maximum(scales, _spikes(bad.reshape(days * _BLOCKS, -1), trials.reshape(days * _BLOCKS, -1)))


def _history(reading: Reading, floor: Floor, days: int, slots: Array) -> tuple[Array, Array]:
    """Rows against the floor, and rows in its denominator, as [day, block, slot]."""
    table = formulas(floor.metric)
    terms = np.sign(np.hstack([table.hits, table.misses]))
    ages = [((age - 1) * DAY_MINUTES, age * DAY_MINUTES) for age in range(days + 1, 1, -1)]
    by_day = [product(reading.past.blocks(*age, SHORTEST_SPAN, slots, reading.of_class), terms) for age in ages]
    hits, misses = np.moveaxis(np.stack(by_day), -1, 0)
    if floor.metric in PER_DAY:
        misses = CHANCES_PER_DAY / _BLOCKS - hits
    return hits if floor.is_ceiling else misses, hits + misses


def _within_days(bad: Array, trials: Array, lengths: list[int]) -> list[Array]:
    """For each length, the variance of a span about its day's rate, over the binomial one."""
    daily = trials.sum(1)
    rate = ratio(bad.sum(1), daily, 0)
    # Each day is closed into a ring, so that every block starts a span of every length.
    residual, size = (np.concatenate([array, array], 1).cumsum(1) for array in (bad - rate[:, None] * trials, trials))
    found = []
    for minutes in lengths:
        blocks = min(max(minutes // SHORTEST_SPAN, 1), _BLOCKS)
        off, rows_in = (array[:, blocks : blocks + _BLOCKS] - array[:, :_BLOCKS] for array in (residual, size))
        binomial = rate * (1 - rate) * rows_in.mean(1)
        expected = binomial - rate * (1 - rate) * ratio((rows_in**2).mean(1), daily, 0)
        excess = ratio((off**2).mean(1) - expected, binomial, 0)
        found.append(1 + _median(excess, daily > 0, at_least=1).clip(0))
    return found


def _between_days(bad: Array, trials: Array) -> Array:
    """From the steps between one day and the next, which a lasting change of level barely touches."""
    pooled = ratio(bad[1:] + bad[:-1], trials[1:] + trials[:-1], 0)
    variance = pooled * (1 - pooled) * (ratio(1, trials[1:], 0) + ratio(1, trials[:-1], 0))
    steps = ratio(np.diff(ratio(bad, trials, 0), axis=0) ** 2, variance, 0)
    estimate = _median(steps, (trials[1:] > 0) & (trials[:-1] > 0), at_least=5) / _MEDIAN_OF_CHI_SQUARED
    return np.where(estimate > 2, estimate, 1)  # So few days can't tell less than twice from chance.


def _spikes(bad: Array, trials: Array) -> Array:
    """Rare bursts hardly move a variance, yet each would pass for a collapse. So the worst one sets a scale too."""
    strength = log_likelihood_ratio(bad, trials - bad, ratio(bad.sum(0), trials.sum(0), 0))
    around = sum(np.roll(strength, shift, 0) for shift in (-2, -1, 1, 2))
    worst = (strength - around).max(0)
    return np.where(worst > _CHANCE_SPIKE, (worst / _USUAL_SPIKE).clip(max=_MOST_FOR_SPIKES), 1)


def _median(values: Array, valid: Array, at_least: int) -> Array:
    """Along the first axis, of the valid values. 0 where there are too few."""
    count = valid.sum(0)
    if not len(values):
        return np.zeros(count.shape)
    ordered = np.sort(np.where(valid, values, np.inf), axis=0)
    middle = np.take_along_axis(ordered, ((count - 1) // 2).clip(0)[None], 0)[0]
    return np.where(count >= at_least, middle, 0)
