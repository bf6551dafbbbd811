"""How well a number tells two groups of rows apart."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from monitor.scoring.arrays import Array

_BEYOND_CHANCE = 3.5  # Standard errors. Many pairs of columns are tried.
_MATERIAL = 0.05
_AMPLE_ROWS = 30


@dataclass(frozen=True)
class Association:
    auc: float = 0.5
    """The chance that a row inside the group has a higher number than one outside it."""
    inside: int = 0
    outside: int = 0

    @property
    def strength(self) -> float:
        """From 0 to 0.5, whichever way it points."""
        return abs(self.auc - 0.5)

    @property
    def standard_error(self) -> float:
        pairs = self.inside * self.outside
        return float(np.sqrt((self.inside + self.outside + 1) / (12 * pairs))) if pairs else 1.0

    @property
    def is_real(self) -> bool:
        return self.strength > max(_BEYOND_CHANCE * self.standard_error, _MATERIAL)

    @property
    def is_absent(self) -> bool:
        """Whether there were rows enough to show one."""
        return not self.is_real and min(self.inside, self.outside) >= _AMPLE_ROWS

    @property
    def is_backwards(self) -> bool:
        return self.is_real and self.auc < 0.5

    @property
    def is_a_cut(self) -> bool:
        """Whether the group is just the rows on one side of a threshold."""
        return self.is_real and self.strength > 0.4999

    @property
    def is_nearly_a_cut(self) -> bool:
        """As when the threshold has changed, or rules overrule it now and then."""
        return self.is_real and self.strength > 0.485


def between(numbers: Array, is_inside: Array) -> Association:
    known = np.isfinite(numbers)
    ranks, is_inside = pd.Series(numbers[known]).rank().to_numpy(), is_inside[known]
    inside, outside = int(is_inside.sum()), int((~is_inside).sum())
    if not inside or not outside:
        return Association()
    if np.ptp(ranks) == 0:  # A constant shows nothing either way.
        return Association()
    return Association(float((ranks[is_inside].mean() - (inside + 1) / 2) / outside), inside, outside)


def strongest(associations: Iterable[Association]) -> Association:
    return max(associations, key=lambda one: (one.is_real, one.is_absent, one.strength), default=Association())


def with_words(numbers: Array, words: Array) -> Association:
    """With the best of the commonest words, against the others. Blanks are left out."""
    given = words != ""
    commonest = pd.Series(words[given]).value_counts().index
    tried = commonest[:1] if len(commonest) == 2 else commonest[:3]
    return strongest(between(numbers[given], words[given] == word) for word in tried)
