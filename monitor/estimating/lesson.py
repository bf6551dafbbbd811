"""What a model's settled rows teach: how often a decision is wrong at each score, and how long labels take.

These types are part of the store's format.
"""

from enum import IntEnum

import numpy as np
from msgspec import Struct

from monitor.scoring.arrays import Array, ratio
from monitor.times import DAY_MINUTES, HOUR_MINUTES

WEEK_HOURS = 168

DELAY_EDGES = (
    *(2, 5, 10, 15, 20, 30, 45, 60, 90),
    *(hours * HOUR_MINUTES for hours in (2, 3, 4, 6, 8, 10, 12, 15, 18, 21)),
    *(round(DAY_MINUTES * 1.2**power) for power in range(46)),
)
"""Minutes. Delays between two of these are known only by their mean."""

DELAY = np.dtype([("hour", "<i4"), ("side", "u1"), ("answer", "u1"), ("minutes", "<f4"), ("rows", "<f4")])
"""Rows that were predicted in one hour and waited about as long. An assumed negative waits for ever."""

_SETTLED_SHARE = 0.98
_FEWEST_LABELS = 5
_IMAGINED_WRONG_ROWS = 0.2
_FAMILIAR_ROWS = 5


class Answer(IntEnum):
    """What a label says of a decision."""

    RIGHT = 0
    WRONG = 1


class Lesson(Struct, frozen=True, kw_only=True):
    """A binary model has two sides here. All the decisions of a multi-class model are one."""

    settled_after: int
    """The age in minutes at which a row has the label that it will ever have."""
    delays: bytes | None
    """DELAY entries, by hour of the week. None without `labeled_at`."""
    labeled: list[list[list[float]]]
    """Settled rows, as [side, score bin, answer]."""

    @property
    def log_odds(self) -> Array:
        """[side, bin]: that a decision is wrong. A bin without rows goes by its neighbours."""
        return np.array([_log_odds(np.array(side)) for side in self.labeled])

    @property
    def mix(self) -> Array:
        """[side, bin]: how the side's rows divided."""
        rows = np.sum(self.labeled, axis=-1)
        return ratio(rows, rows.sum(-1, keepdims=True), otherwise=1 / rows.shape[-1])

    @property
    def is_unfamiliar(self) -> Array:
        """[side, bin]"""
        return np.asarray(np.sum(self.labeled, axis=-1) < _FAMILIAR_ROWS)


def _log_odds(by_bin: Array) -> Array:
    right, wrong = by_bin[:, Answer.RIGHT], by_bin[:, Answer.WRONG]
    odds = (wrong.sum() + 1) / (right.sum() + 1)
    imagined_right = _IMAGINED_WRONG_ROWS / min(odds, 1)
    own = np.log((wrong + imagined_right * odds) / (right + imagined_right))
    (known,) = np.nonzero(right + wrong >= _FAMILIAR_ROWS)
    return np.asarray(np.interp(np.arange(len(own)), known, own[known]) if len(known) else own)


def settling_time(delays: Array) -> int:
    """In minutes: until nearly all the labels of the slowest outcome are in."""
    came = np.sort(delays[np.isfinite(delays["minutes"])], order="minutes")
    outcomes = came["side"] * len(Answer) + came["answer"]
    slowest = 0.0
    for own in (came, *(came[outcomes == outcome] for outcome in np.unique(outcomes))):
        if (rows := own["rows"].sum()) >= _FEWEST_LABELS:
            slowest = max(slowest, own["minutes"][own["rows"].cumsum().searchsorted(_SETTLED_SHARE * rows)])
    return int(np.ceil(slowest))


def by_hour_of_the_week(delays: Array) -> Array:
    """The same rows in fewer entries."""
    steps = np.searchsorted([*DELAY_EDGES, np.inf], delays["minutes"], side="right")
    hours = delays["hour"] % WEEK_HOURS
    keys = ((steps * WEEK_HOURS + hours) * 2 + delays["side"]) * len(Answer) + delays["answer"]
    _, first, place = np.unique(keys, return_index=True, return_inverse=True)
    merged, rows = delays[first], np.bincount(place, delays["rows"])
    merged["minutes"] = np.bincount(place, delays["minutes"].astype(float) * delays["rows"]) / rows
    merged["hour"], merged["rows"] = hours[first], rows
    return merged
