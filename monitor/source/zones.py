"""Local time to UTC in plain SQL, so that every engine gives the same answer and none needs zone tables."""

from bisect import bisect_left
from datetime import UTC, datetime
from functools import cache
from zoneinfo import ZoneInfo

from monitor.source.sql import Sql, Template

_DAY = 86400
_FIRST_YEAR = 2000


def offset_at(zone: str, seconds: float) -> int:
    offset = datetime.fromtimestamp(seconds, ZoneInfo(zone)).utcoffset()
    return int(offset.total_seconds()) if offset else 0


def offsets_near(zone: str, seconds: float) -> tuple[int, int]:
    return offset_at(zone, seconds - _DAY), offset_at(zone, seconds + _DAY)


def to_utc(local: Sql, zone: str) -> Sql:
    """An hour that occurs twice is read as its first occurrence."""
    return local if zone == "UTC" else Template(_shift(zone, datetime.now(UTC).year), local)


@cache
def _shift(zone: str, this_year: int) -> str:
    first, last = (int(datetime(year, 1, 1, tzinfo=UTC).timestamp()) for year in (_FIRST_YEAR, this_year + 2))
    branches = []
    for week in range(first, last, 7 * _DAY):
        before, after = offset_at(zone, week), offset_at(zone, week + 7 * _DAY)
        if before != after:
            change = week + bisect_left(range(week, week + 7 * _DAY), True, key=lambda t: offset_at(zone, t) == after)
            branches.append(f"WHEN {{0}} >= {change + max(before, after)} THEN {after}")
    earliest = offset_at(zone, first)
    return f"{{0}} - CASE {' '.join(reversed(branches))} ELSE {earliest} END" if branches else f"{{0}} - ({earliest})"
