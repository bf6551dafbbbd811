"""Where a source has got to, which for a warehouse or a replica is well behind the clock.

Say a nightly load ended with rows of 23:59. The next will begin at 00:00, some 26 hours before it lands. So each cycle
also looks from just before the newest rows that it knows, however long ago that is.
"""

from collections.abc import Callable, Mapping
from datetime import datetime, timedelta
from typing import NamedTuple

from msgspec import Struct

from monitor.times import HOUR_MINUTES, MINUTE

NEWEST_ROWS = 200
"""The frontier stays behind this many rows, so that a few with a wrong time can't pull it ahead of the rest."""

_LARGEST_WATCHED_MINUTE = 5000  # A larger batch with one time would be recounted in each cycle until the next.

type RowsByMinute = Mapping[int, int]


class Hold(NamedTuple):
    """Rows have just landed since this minute, and the rest of their load may be on its way, in any order."""

    minute: int
    until: datetime


class Frontier(Struct, frozen=True):
    newest: int
    """The minute in which the newest rows begin."""
    holds: tuple[Hold, ...] = ()

    @property
    def start(self) -> int:
        """The first minute that each cycle looks at."""
        return min([self.newest, *(hold.minute for hold in self.holds)])

    @classmethod
    def find(cls, rows_since: Callable[[int], RowsByMinute], *, earliest: int, latest: int) -> Frontier:
        """Looks further and further back, since most sources have recent rows."""
        reach = HOUR_MINUTES
        while True:
            since = max(latest - reach, earliest)
            start = _before_newest(rows_since(since))
            if start is not None or since == earliest:
                return cls(earliest if start is None else start)
            reach *= 8

    def advance(self, rows: RowsByMinute, first_grown: int | None, now: datetime, overlap: timedelta) -> Frontier:
        """`rows` are those from `start` on, and `first_grown` the earliest minute that has more than last time.

        Rows that land after a silence may have followers that are up to `overlap` older, so then it steps back.
        """
        holds = [hold for hold in self.holds if hold.until > now]
        if first_grown is not None:
            earlier = [minute for minute in (self.newest, *(hold.minute for hold in holds)) if minute <= first_grown]
            minute = max(earlier, default=first_grown)
            if not holds:
                minute = min(minute, first_grown - overlap // MINUTE - 1)
            holds = [*(hold for hold in holds if hold.minute != minute), Hold(minute, now + overlap)]
        return Frontier(max(_before_newest(rows) or self.newest, self.newest), tuple(holds))


def grown_minutes(before: RowsByMinute, after: RowsByMinute) -> list[int]:
    return sorted(minute for minute, rows in after.items() if rows > before.get(minute, 0))


def _before_newest(rows: RowsByMinute) -> int | None:
    """The minute in which the NEWEST_ROWS begin. None if there are no more in all."""
    total = 0
    for minute in sorted(rows, reverse=True):
        total += rows[minute]
        if total > NEWEST_ROWS:
            return minute if rows[minute] <= _LARGEST_WATCHED_MINUTE else minute + 1
    return None
