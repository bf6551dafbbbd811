"""Times written in digits alone: since 1970 in some unit, or as a stamp such as 20260301 or 2026030110."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal

EPOCH_UNITS = (1, 10**3, 10**6, 10**9)
"""To the second: from seconds to nanoseconds."""

FIRST_EPOCH, LAST_EPOCH = 3 * 10**8, 9 * 10**9
"""1979 and 2255, in seconds. In this range no two units can be taken for each other."""

STAMP_FORMATS = {8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
HOUR_STAMP = 10


@dataclass(frozen=True)
class Digits:
    """What a sample of a column shows of its numbers."""

    epoch_units: tuple[int, ...] = ()
    stamp_lengths: tuple[int, ...] = ()

    @property
    def has_hour_stamps(self) -> bool:
        return HOUR_STAMP in self.stamp_lengths

    @classmethod
    def of(cls, sample: Iterable[object]) -> Digits:
        """2026030110 is an hour of 2026 or a second of 2034. Few seconds spell an hour, so the majority decides."""
        values = [value for value in map(_whole_number, sample) if value]
        stamps = [len(str(value)) for value in values if _is_stamp(value)]
        ten_digits = sum(len(str(value)) == HOUR_STAMP for value in values)
        are_hours = stamps.count(HOUR_STAMP) > ten_digits / 2
        units = {unit for value in values for unit in EPOCH_UNITS if FIRST_EPOCH <= value // unit < LAST_EPOCH}
        if are_hours:
            return cls(tuple(sorted(units - {1})), tuple(sorted(set(stamps))))
        return cls(tuple(sorted(units)), tuple(sorted(set(stamps) - {HOUR_STAMP})))


def _whole_number(value: object) -> int | None:
    try:
        return int(float(value)) if isinstance(value, int | float | Decimal | str) else None
    except ValueError, OverflowError:
        return None


def _is_stamp(value: int) -> bool:
    try:
        return 1970 <= datetime.strptime(f"{value}Z", f"{STAMP_FORMATS[len(str(value))]}%z").year < 3000
    except KeyError, ValueError:
        return False
