"""A zone's offsets as plain numbers, so that every engine gives the same answer and none needs zone tables."""

from bisect import bisect_left
from datetime import UTC, datetime
from functools import cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

_DAY = 86400
_FIRST_YEAR = 2000


class Change(NamedTuple):
    local_seconds: int
    """The first reading of the zone's clock that can only have the new offset."""
    offset: int


def offset_at(zone: str, seconds: float) -> int:
    offset = datetime.fromtimestamp(seconds, ZoneInfo(zone)).utcoffset()
    return int(offset.total_seconds()) if offset else 0


def offsets_near(zone: str, seconds: float) -> tuple[int, int]:
    return offset_at(zone, seconds - _DAY), offset_at(zone, seconds + _DAY)


def offset_changes(zone: str) -> tuple[int, list[Change]]:
    """The earliest offset, and each change of it until the end of next year."""
    return _changes_until(zone, datetime.now(UTC).year + 2)


@cache
def _changes_until(zone: str, last_year: int) -> tuple[int, list[Change]]:
    first, last = (int(datetime(year, 1, 1, tzinfo=UTC).timestamp()) for year in (_FIRST_YEAR, last_year))
    changes = []
    for week in range(first, last, 7 * _DAY):
        before, after = offset_at(zone, week), offset_at(zone, week + 7 * _DAY)
        if before != after:
            moment = week + bisect_left(range(week, week + 7 * _DAY), True, key=lambda t: offset_at(zone, t) == after)
            changes.append(Change(moment + max(before, after), after))
    return offset_at(zone, first), changes
