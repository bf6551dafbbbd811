"""The ranges of stored values in which a column keeps some spans of time."""

import math
from datetime import UTC, datetime

from monitor.source.time_numbers import EPOCH_UNITS, STAMP_FORMATS, Digits
from monitor.source.zones import offsets_near
from monitor.times import Span, coarsen_spans, merge_spans

DAY = 86400
_STAMP_SECONDS = {8: DAY, 10: 3600, 12: 60, 14: 60}

type Range = tuple[str, str]
"""SQL literals of ours: the lowest stored value, and the first that is too high."""

type Seconds = tuple[int, int]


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
        ranges += [(str(int(f"{utc(low - 1):{form}}") + 1), f"{utc(high):{form}}") for low, high in local]
    return ranges


def utc(seconds: int) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
