"""Durations and instants as users write them, and the minute numbers that counts are kept by."""

import re
from bisect import bisect_right
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from itertools import accumulate, pairwise

MINUTE = timedelta(minutes=1)
HOUR_MINUTES = 60
DAY_MINUTES = 1440
QUARTERS = 4
"""Of a minute. They too are numbered from 1970."""

type Span = tuple[int, int]
"""Minutes since 1970: the first, and one past the last."""

_UNITS = {"w": 604800, "d": 86400, "h": 3600, "m": 60, "s": 1}
_PART = re.compile(r"(\d{1,10}(?:\.\d+)?) ?([wdhms])")
_LONGEST = timedelta(days=36500)


def parse_duration(text: str) -> timedelta:
    if not re.fullmatch(f"({_PART.pattern} ?)+", text.strip()):
        raise ValueError(f"{text!r} is not a duration. Write a number and a unit: 90s, 15m, 24h, 30d or 2w.")
    seconds = sum(float(number) * _UNITS[unit] for number, unit in _PART.findall(text))
    if seconds > _LONGEST.total_seconds():
        raise ValueError(f"{text!r} is over the limit of 100 years. Write a shorter duration.")
    return timedelta(seconds=seconds)


def format_duration(duration: timedelta) -> str:
    """The exact duration, in the largest unit that divides it."""
    seconds = duration.total_seconds()
    unit = next((unit for unit in "dhm" if seconds and seconds % _UNITS[unit] == 0), "s")
    return f"{seconds / _UNITS[unit]:.10g}{unit}"


def format_age(age: timedelta) -> str:
    """A rounded duration, for reading."""
    seconds = max(age.total_seconds(), 0)
    unit = next((unit for unit in "dhm" if seconds >= 2 * _UNITS[unit]), "s")
    return f"{seconds / _UNITS[unit]:.0f}{unit}"


def parse_time(text: str) -> datetime:
    """An ISO 8601 date or time. Without an offset it is in UTC."""
    try:
        moment = datetime.fromisoformat(text.strip())
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except ValueError, OverflowError:
        raise ValueError(f"{text!r} is not a time. Write it as 2026-03-01 or 2026-03-01T12:00:00Z.") from None


def format_time(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat().replace("+00:00", "Z")


def readable_time(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M} UTC"


def minute_of(moment: datetime) -> int:
    return int(moment.timestamp() // 60)


def hour_of(moment: datetime) -> int:
    return minute_of(moment) // HOUR_MINUTES


def start_of(minute: int) -> datetime:
    return datetime.fromtimestamp(minute * 60, UTC)


def merge_spans(spans: list[Span]) -> list[Span]:
    """The same minutes as sorted spans that neither touch nor overlap."""
    merged: list[Span] = []
    for start, end in sorted(span for span in spans if span[0] < span[1]):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    return merged


def minutes_in(spans: Iterable[Span]) -> int:
    return sum(end - start for start, end in spans)


def spans_of(minutes: Iterable[int]) -> list[Span]:
    return merge_spans([(minute, minute + 1) for minute in minutes])


def clip_spans(spans: list[Span], first: int, last: int) -> list[Span]:
    return merge_spans([(max(start, first), min(end, last)) for start, end in spans])


def subtract_spans(spans: list[Span], removed: list[Span]) -> list[Span]:
    """The minutes of the spans that are in none of `removed`."""
    if not removed:
        return merge_spans(spans)
    left, gone, place = [], merge_spans(removed), 0
    for start, end in merge_spans(spans):
        while start < end and place < len(gone) and gone[place][0] < end:
            first, last = gone[place]
            left.append((start, first))
            start, place = max(start, last), place + (last <= end)
        left.append((start, end))
    return [(start, end) for start, end in left if start < end]


def split_spans(spans: list[Span], count: int) -> list[list[Span]]:
    """Sorted spans in at most this many parts, which have about as many minutes each."""
    before = [0, *accumulate(end - start for start, end in spans)]

    def nth_minute(place: int) -> int:
        index = bisect_right(before, place) - 1
        return spans[index][0] + place - before[index]

    cuts = sorted({nth_minute(before[-1] * part // count) for part in range(count)})
    return [clip_spans(spans, first, last) for first, last in pairwise([*cuts, spans[-1][1]])]


def coarsen_spans(spans: list[Span], most: int) -> list[Span]:
    """At most this many spans, made by closing the narrowest gaps."""
    if len(spans) <= most:
        return spans
    gaps = sorted(((before[1], after[0]) for before, after in pairwise(spans)), key=lambda gap: gap[1] - gap[0])
    return merge_spans([*spans, *gaps[: len(spans) - most]])
