"""Where a series of trials turns worse.

Going back from the present, it looks for the last stretch that clearly met the limit. Between there and now, it takes
the split that best explains the trials as one rate before and a worse one after. Ages are in blocks.
"""

from typing import NamedTuple

import numpy as np

from monitor.alerting.evidence import Trials
from monitor.scoring.arrays import Array, ratio

# These are log-likelihood ratios.
_CLEARLY_MET = 10
_FALL_FROM_A_GOOD_PAST = 4
_ANY_OTHER_CHANGE = 12
_NEARLY_AS_LIKELY = 3.5


class Fall(NamedTuple):
    age: int
    oldest: int
    newest: int
    """The range of ages that are nearly as likely."""
    steady_for: int
    """The age of the last change since, for better or worse, or else its own."""


class _Totals(NamedTuple):
    """[age]: of the trials that are newer than that."""

    bad: Array
    good: Array

    def up_to(self, age: int) -> _Totals:
        return _Totals(self.bad[: age + 1], self.good[: age + 1])

    @property
    def older(self) -> _Totals:
        return _Totals(self.bad[-1] - self.bad, self.good[-1] - self.good)

    @property
    def share_of_bad(self) -> Array:
        return ratio(self.bad, self.bad + self.good)

    @property
    def fit(self) -> Array:
        """The log-likelihood at their own rate."""
        shares = (ratio(part, self.bad + self.good, otherwise=1).clip(1e-300) for part in self)
        return np.asarray(sum(part * np.log(share) for part, share in zip(self, shares, strict=True)))

    @property
    def gain_of_a_split(self) -> Array:
        return np.asarray(self.fit + self.older.fit - self.fit[-1])


def find_split(by_block: Trials, *, within: int) -> Fall | None:
    """The blocks come newest first, and the breach lies `within` so many."""
    totals, allowed = _Totals(*(np.append(0, part.cumsum()) for part in by_block[:2])), by_block.allowed
    good_past = _reach_of_good_past(totals, allowed, within=within)
    totals = totals.up_to(good_past) if good_past else totals
    since, before = totals.share_of_bad, totals.older.share_of_bad
    is_a_fall = (since > before) & ((before <= allowed) if good_past else (since > allowed))
    gain = np.where(is_a_fall, totals.gain_of_a_split, 0)
    if gain.max() < (_FALL_FROM_A_GOOD_PAST if good_past else _ANY_OTHER_CHANGE):
        return None
    age, (likely,) = int(gain.argmax()), (gain > gain.max() - _NEARLY_AS_LIKELY).nonzero()
    return Fall(age, oldest=int(likely[-1]), newest=int(likely[0]) - 1, steady_for=_last_change(totals.up_to(age)))


def _reach_of_good_past(totals: _Totals, allowed: Array, *, within: int) -> int | None:
    """How far back to go to take in the last stretch that clearly met the limit."""
    excess = totals.bad - allowed * (totals.bad + totals.good)
    start = int(excess[: within + 1].argmax())
    ages = np.arange(start, len(excess))
    is_peak = excess[start:] >= np.maximum.accumulate(excess[start:])
    last_peak = np.maximum.accumulate(np.where(is_peak, ages, start))
    bad, good = (part[ages] - part[last_peak] for part in totals)
    # With the roles swapped, the evidence is that good trials are commoner than the limit asks.
    is_clearly_met = Trials(bad=good, good=bad, allowed=1 - allowed).evidence() > _CLEARLY_MET
    if not is_clearly_met.any():
        return None
    clear = int(ages[is_clearly_met.argmax()])
    return clear + int(excess[clear : 2 * clear].argmin())  # More of it, but not an earlier incident.


def _last_change(totals: _Totals) -> int:
    while (gain := totals.gain_of_a_split).max() >= _ANY_OTHER_CHANGE:
        totals = totals.up_to(int(gain.argmax()))
    return len(totals.bad) - 1
