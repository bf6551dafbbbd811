"""The ranges of stored values in which a column keeps some spans of time."""

import math
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from monitor.source.time_numbers import EPOCH_UNITS, STAMP_FORMATS, Digits
from monitor.source.zones import offsets_near
from monitor.times import Span, coarsen_spans, merge_spans

DAY = 86400
_WIDEST_OFFSET = 15 * 3600
_STAMP_SECONDS = {8: DAY, 10: 3600, 12: 60, 14: 60}
_MOST_UNUSUAL_SPANS = 20

Range = tuple[str, str]
"""SQL literals of ours: the lowest stored value, and the first that is too high."""

Seconds = tuple[int, int]


def on_local_clock(spans: list[Span], zone: str, step: int = 1) -> list[Seconds]:
    """The spans as a zone's clock shows them, widened to multiples of `step` seconds."""

    def local(start: int, end: int) -> Seconds:
        if zone != "UTC":
            start, end = start + min(offsets_near(zone, start)), end + max(offsets_near(zone, end))
        return start // step * step, math.ceil(end / step) * step

    return merge_spans([local(start * 60, end * 60) for start, end in spans])


def number_ranges(spans: list[Span], digits: Digits, zone: str, stamp_lengths: tuple[int, ...]) -> list[Range]:
    """A notation that the column isn't known to hold gets one range over all the spans, which costs next to nothing."""
    whole = coarsen_spans(spans, 1)
    ranges = [
        (str(start * 60 * unit), str(end * 60 * unit))
        for unit in EPOCH_UNITS
        if unit > 1 or not digits.has_hour_stamps
        for start, end in (spans if unit in digits.epoch_units else whole)
    ]
    for length in stamp_lengths:
        local = on_local_clock(spans if length in digits.stamp_lengths else whole, zone, _STAMP_SECONDS[length])
        form = STAMP_FORMATS[length]
        # From just after the step before, since 24:00 of one day is 00:00 of the next.
        ranges += [(str(int(f"{_at(low - 1):{form}}") + 1), f"{_at(high):{form}}") for low, high in local]
    return ranges


def sqlite_ranges(spans: list[Span], digits: Digits, zone: str, plain_before: int) -> list[Range]:
    """Before the minute `plain_before`, all values are known to be plain text. Later ones may be anything."""
    plain = merge_spans([(start, min(end, plain_before)) for start, end in spans])
    unknown = merge_spans([(max(start, plain_before), end) for start, end in spans])
    wide = [(start * 60 - _WIDEST_OFFSET, end * 60 + _WIDEST_OFFSET) for start, end in unknown]
    texts = [one for local in merge_spans([*on_local_clock(plain, zone), *wide]) for one in _plain_texts(*local)]
    numbers = []
    if unknown:
        stamp_lengths = tuple(length for length in STAMP_FORMATS if length != 10 or digits.has_hour_stamps)
        numbers = number_ranges(coarsen_spans(unknown, _MOST_UNUSUAL_SPANS), digits, zone, stamp_lengths)
        # Text sorts by its first digits, so the range of seconds holds the smaller units too.
        texts += [(str(start * 60), str(end * 60)) for start, end in coarsen_spans(unknown, _MOST_UNUSUAL_SPANS)]
        texts += _unusual_dates(_at(wide[0][0] - DAY), _at(wide[-1][1]))
        # `_plain_texts` begins and ends within these days, and misses what has neither a space nor a T after the date.
        for day in sorted({_at(end).date() for local in merge_spans(wide) for end in local}):
            texts += [(f"{day}!", f"{day}T"), (f"{day}U", f"{day}~")]
    return numbers + [(f"'{low}'", f"'{high}'") for low, high in texts]


def _plain_texts(low: int, high: int) -> list[Range]:
    """A date alone sorts before its day's times, and the times with a T after those with a space."""
    first, last = _at(low), _at(high)
    lows = [f"{first:%Y-%m-%d %H:%M}".removesuffix(" 00:00"), f"{first:%Y-%m-%dT%H:%M}"]
    highs = [f"{last:%Y-%m-%d %H:%M}", f"{last:%Y-%m-%dT%H:%M}"]
    if first.date() == last.date():
        return list(zip(lows, highs, strict=True))
    return [(lows[0], f"{first:%Y-%m-%d}!"), (lows[1], highs[0]), (f"{last:%Y-%m-%d}T", highs[1])]


def _unusual_dates(first: datetime, last: datetime) -> Iterator[Range]:
    """Ranges for all other forms of these days. `~` sorts after every character of a time."""
    yield " ", "!"  # With a space in front, as CSV files may have it.
    yield f"{first:%Y%m%d}!", f"{last:%Y%m%d}~"
    yield f"{first:%Y/%m/%d}", f"{last:%Y/%m/%d}~"
    for year in range(first.isocalendar().year, last.isocalendar().year + 1):
        yield from ((f"{year}{mark}W", f"{year}{mark}X") for mark in ("-", ""))
    days = [first + timedelta(days=count) for count in range((last - first).days + 2)]
    yield from ((f"{tens}0", f"{tens}:") for tens in sorted({f"{day:%Y-%j}"[:-1] for day in days}))


def _at(seconds: int) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
