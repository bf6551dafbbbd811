"""95% intervals."""

import numpy as np

from monitor.errors import ConfigError
from monitor.scoring.counts import Array, ratio
from monitor.scoring.formulas import Share

Z = 1.959963984540054


def wilson(hits: Array, misses: Array) -> tuple[Array, Array]:
    trials = hits + misses
    centre, reach = hits + Z**2 / 2, Z * np.sqrt(ratio(hits * misses, trials) + Z**2 / 4)
    low, high = (centre - reach) / (trials + Z**2), (centre + reach) / (trials + Z**2)
    return np.where(hits > 0, low, low * 0), np.where(misses > 0, high, high * 0 + 1)


def clopper_pearson(hits: Array, misses: Array) -> tuple[Array, Array]:
    try:
        from scipy.special import betaincinv
    except ImportError:
        raise ConfigError("`intervals: clopper-pearson` needs SciPy. Install it with: pip install scipy") from None
    defined = np.where(hits + misses > 0, 1, np.nan)
    low = np.where(hits > 0, betaincinv(hits, misses + 1, 0.025), 0)
    high = np.where(misses > 0, betaincinv(hits + 1, misses, 0.975), 1)
    return low * defined, high * defined


def interval(share: Share, exact: bool = False) -> tuple[Array, Array]:
    low, high = (clopper_pearson if exact else wilson)(share.hits, share.misses)
    return share.to_metric(low), share.to_metric(high)


def combine(value: Array, low: Array, high: Array, weight: Array, widen: float) -> tuple[Array, Array, Array]:
    """The weighted mean of the defined values along the first axis, and its interval.

    Each distance from a value to its bound is treated as a standard error, which keeps the skew of small classes.
    """
    weight = np.where(np.isnan(value), 0, weight)
    weight = np.where(weight.sum(0) > 0, weight, ~np.isnan(value))  # As scikit-learn does when no class has support.
    weight = ratio(weight, weight.sum(0))
    mean = np.where(np.isnan(weight).all(0), np.nan, np.nansum(weight * value, 0))
    down, up = (widen * np.sqrt(np.nansum((weight * (bound - value)) ** 2, 0)) for bound in (low, high))
    return mean, (mean - down).clip(0), (mean + up).clip(max=1)
