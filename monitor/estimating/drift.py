"""How far calibration has wandered in each period, given what labels say of that period and of the others.

A side's offset in log-odds follows an AR(1) process with rare jumps. The other side's may move against it, as when
positives become more common, or be unrelated. That tie, and the size and memory of the process, are the *regime*, which
seldom changes. Regime and offset are filtered together, on a grid.
"""

from functools import cache
from itertools import product

import numpy as np

from monitor.scoring.arrays import Array

OFFSETS = 0.25 * np.sinh(np.linspace(-3.9, 3.9, 71))
"""Fine near 0, where a busy model's offset is known closely, and reaching to 6."""

SPACING = np.gradient(OFFSETS)

_LEAST = 1e-10  # Keeps every chance clear of underflow, in four bytes too.
_SIZES = (0.03, 0.07, 0.15, 0.3, 0.6, 1.2)
_MEMORIES = (0.4, 0.85, 0.995)  # The correlation after a day.
_JUMPS_A_DAY = 0.004
_JUMP_SIZE = 2.0
_FAULTS_END_A_DAY = 0.05
_NEW_REGIMES_A_DAY = 0.03
_BOTH_WORSE = (0, 2)  # The sum of tied sides' offsets, without a fault and with one.
_FAULT_OF_THE_OTHER = 0.5
_UNTIED_PART = 0.7  # How far tied sides still differ, as a share of the size.


def _around(means: Array | float, size: float) -> Array:
    """[mean, offset]"""
    width = np.hypot(size, SPACING / 4)
    weights = np.exp(-0.5 * ((OFFSETS - np.reshape(means, (-1, 1))) / width) ** 2) * SPACING / width + _LEAST
    return np.asarray(weights / weights.sum(-1, keepdims=True))


@cache
def _transitions(days: float) -> Array:
    """[process, from, to]. An offset far outside the process's range is a fault, which stays until it ends at once."""
    matrices = []
    for size, memory in product(_SIZES, _MEMORIES):
        kept, is_fault = memory**days, abs(OFFSETS) > 4 * size
        wandering = _around(np.where(is_fault, 1, kept) * OFFSETS, size * np.sqrt(1 - kept**2))
        anew = np.where(is_fault[:, None], _around(0, size), 0) + _around(0, _JUMP_SIZE)
        chance = (np.where(is_fault, _FAULTS_END_A_DAY, _JUMPS_A_DAY)[:, None] * days).clip(max=0.5)
        matrices.append((1 - chance) * wandering + chance * anew / anew.sum(-1, keepdims=True))
    return np.array(matrices, np.float32)


@cache
def _at_rest() -> Array:
    """[process, 1, offset]"""
    return np.array([_around(0, size) for size, _ in product(_SIZES, _MEMORIES)], np.float32)


@cache
def _ties() -> Array:
    """[tie, process, the other side's offset, offset]"""
    sizes = [size for size, _ in product(_SIZES, _MEMORIES)]
    tied = np.array([[_around(worse - OFFSETS, _UNTIED_PART * size).T for size in sizes] for worse in _BOTH_WORSE])
    anywhere = np.mean([_around(0, size).T for size in _SIZES], axis=0)
    anywhere = (1 - _FAULT_OF_THE_OTHER) * anywhere + _FAULT_OF_THE_OTHER * _around(_JUMP_SIZE / 2, _JUMP_SIZE).T
    return np.array([*tied, np.broadcast_to(anywhere, tied.shape[1:])], np.float32)


def _with_new_regimes(weights: Array, days: float) -> Array:
    """But for a constant factor."""
    chance = min(_NEW_REGIMES_A_DAY * days, 0.5)
    return np.asarray(weights + (chance / (1 - chance) * weights.mean((0, 1)) + _LEAST**2))


def _normalized(weights: Array) -> Array:
    """[tie, process, series, offset]"""
    return np.asarray(weights / weights.sum((0, 1)).sum(-1, keepdims=True))


def posterior(log_likelihood: Array, days: Array, *, newest: int, in_pairs: bool) -> Array:
    """[series, period, offset] for so many of the newest periods, from the same for all, newest first.

    `days` are the periods' lengths. With `in_pairs`, each two series are the sides of one slice.
    """
    own = np.exp(log_likelihood - log_likelihood.max(-1, keepdims=True)).astype(np.float32) + _LEAST

    def likelihood(period: int) -> Array:
        if not in_pairs:
            return np.asarray(own[None, None, :, period])
        return np.asarray(own[:, period] * (own[np.arange(len(own)) ^ 1, period] @ _ties()))

    belief, filtered = _at_rest()[None], []
    for period, length in reversed(list(enumerate(days.tolist()))):
        belief = _normalized((_with_new_regimes(belief, length) @ _transitions(length)) * likelihood(period))
        if period < newest:
            filtered.append(belief)

    later, smoothed = np.ones(belief.shape), []
    for period, (belief, length) in enumerate(zip(reversed(filtered), days.tolist(), strict=False)):
        smoothed.append(_normalized(belief * later).sum((0, 1)))
        earlier = (later * likelihood(period)) @ _transitions(length).swapaxes(1, 2)
        later = _normalized(_with_new_regimes(earlier, length))
    return np.stack(smoothed, axis=1).astype(float)
