"""Arithmetic on arrays, in which undefined is NaN."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]

_OFF_THE_TIE = 1 / 81  # Sums of cents often end in a 5, and noise would decide which way that is rounded.


def product(array: Array, matrix: Array) -> Array:
    """`array @ matrix` as one flat product, which is many times faster than a stack of small ones."""
    flat: Array = array.reshape(-1, array.shape[-1]) @ matrix
    return flat.reshape(*array.shape[:-1], *matrix.shape[1:])


def ratio(top: Any, bottom: Any, *, otherwise: float = np.nan) -> Array:
    """`otherwise` where the bottom is not positive."""
    result: Array = np.full(np.broadcast(top, bottom).shape, otherwise, float)
    np.divide(top, bottom, out=result, where=np.asarray(bottom) > 0)
    return result


def rounded(sums: Array) -> Array:
    """To 11 significant digits. Weights are added in any order, and the last bits are noise."""
    scale = 10 ** (10 - np.floor(np.log10(np.abs(sums).clip(1e-280)))).clip(0)
    return np.asarray(np.round(sums * scale + _OFF_THE_TIE) / scale)


def number(value: Any) -> float | None:
    """Outside arrays, undefined is None."""
    return None if np.isnan(value) else float(value)


def numbers(array: Array) -> Any:
    """`number` for each element, as nested lists."""
    objects = array.astype(object)
    objects[np.isnan(array)] = None
    return objects.tolist()
