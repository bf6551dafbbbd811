"""95% intervals."""

from collections.abc import Callable

import numpy as np

from monitor.errors import ConfigError
from monitor.scoring.arrays import Array, ratio

Z = 1.959963984540054

type IntervalMethod = Callable[[Array, Array], tuple[Array, Array]]
"""From hits and misses to the bounds of their share. NaN where there are neither."""


def wilson(hits: Array, misses: Array) -> tuple[Array, Array]:
    trials = hits + misses
    centre = (hits + Z**2 / 2) / (trials + Z**2)
    reach = Z * np.sqrt(ratio(hits * misses, trials) + Z**2 / 4) / (trials + Z**2)
    return _with_exact_ends(centre - reach, centre + reach, hits, misses)


def clopper_pearson(hits: Array, misses: Array) -> tuple[Array, Array]:
    try:
        from scipy.special import betaincinv
    except ImportError:
        raise ConfigError("`intervals: clopper-pearson` needs SciPy. Install it with: pip install scipy") from None
    return _with_exact_ends(betaincinv(hits, misses + 1, 0.025), betaincinv(hits + 1, misses, 0.975), hits, misses)


def _with_exact_ends(low: Array, high: Array, hits: Array, misses: Array) -> tuple[Array, Array]:
    """With no hit the interval starts at 0, and with no miss it ends at 1."""
    has_trials = hits + misses > 0
    low = np.where(hits > 0, low, np.where(has_trials, 0, np.nan))
    high = np.where(misses > 0, high, np.where(has_trials, 1, np.nan))
    return low, high
