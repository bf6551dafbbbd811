"""How long labels take, and whether that depends on the outcome."""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from monitor.scoring.arrays import Array, ratio
from monitor.scoring.counts import POSITIVE_CLASS
from monitor.times import DAY_MINUTES

DELAY_STEPS = (
    *(1, 5, 15, 30, 60, 120, 240, 480, 720),
    *(days * DAY_MINUTES for days in (1, 2, 3, 5, 7, 10, 14, 21, 30, 45, 60, 90, 120, 180, 365)),
)
"""Minutes. A histogram of delays has the shape [decision, label, step], and a last step for anything longer."""

_SAMPLE_ROWS = 200_000
_SETTLED = 0.95
_FEWEST_LABELS = 5
_MATERIAL_GAP = 0.1
_BEYOND_CHANCE = 2.0  # The Kolmogorov-Smirnov distance, scaled, that chance passes about once in 1,500 times.


@dataclass(frozen=True, kw_only=True)
class Delays:
    skewed_flagged: bool = False
    """Among flagged rows, true and false positives are labeled at different speeds."""
    skewed: bool = False
    """Some outcome is labeled at a different speed from the others."""
    maturity: int = 0
    """Minutes until 95% of the slowest outcome's labels are in."""
    advised_maturity: int | None = None
    """The same from rows up to a year old, where the lookback may be too short to show it."""

    def advising(self, of_a_year: Delays) -> Delays:
        return replace(self, advised_maturity=of_a_year.maturity)


def sample_minutes(depth: int, *, rows: float) -> int:
    """How many of the oldest minutes to measure delays on: half of them, or fewer if those hold rows enough."""
    return max(int(depth * min(0.5, _SAMPLE_ROWS / max(rows, 1))), 1)


def delay_quantile(histogram: Array, *, share: float) -> int:
    """The first step by which this share of the labels has come."""
    step = int(np.searchsorted(histogram.cumsum(), share * histogram.sum()))
    return DELAY_STEPS[min(step, len(DELAY_STEPS) - 1)]


def summarize(histogram: Array) -> Delays:
    total = histogram.sum((0, 1))
    is_binary = len(histogram) == 2
    if is_binary:
        outcomes = list(histogram.reshape(4, -1))
        pairs = list(combinations(outcomes, 2))
    else:
        right, by_label = np.trace(histogram), histogram.sum(0)
        outcomes = [right, total - right, *by_label]
        pairs = [(outcome, total - outcome) for outcome in outcomes]
    skewed = any(_differ(*pair) for pair in pairs)
    measurable = [steps for steps in (total, *outcomes) if steps.sum() >= _FEWEST_LABELS]
    return Delays(
        skewed_flagged=_differ(*histogram[POSITIVE_CLASS]) if is_binary else skewed,
        skewed=skewed,
        maturity=max((delay_quantile(steps, share=_SETTLED) for steps in measurable), default=0),
    )


def _differ(one: Array, other: Array) -> bool:
    size, other_size = one.sum(), other.sum()
    if not size or not other_size:
        return False
    gap = np.abs(ratio(one.cumsum(), size) - ratio(other.cumsum(), other_size)).max()
    return bool(gap > max(_MATERIAL_GAP, _BEYOND_CHANCE * np.sqrt(1 / size + 1 / other_size)))
