"""How long after their time rows land, as in a nightly load. The monitor can only learn that by watching."""

import numpy as np
from msgspec import Struct

from monitor.signals.series import DAY, USUAL_WEEKS, WEEK, Series

_FEWEST_ROWS = 10
_MARGIN = 1.15
_LONGEST = WEEK + 2 * DAY  # Anything older is an import of history.


class Lateness(Struct, frozen=True):
    by_day: dict[int, int] = {}
    """The most steps that rows which landed on that day had been missing."""

    def noting(self, late: int, *, now: int) -> Lateness:
        today = now // DAY
        recent = {day: steps for day, steps in self.by_day.items() if day >= today - 7 * USUAL_WEEKS}
        return Lateness(recent | {today: max(late, recent.get(today, 0))}) if late <= _LONGEST else self

    def usual(self, now: int) -> int:
        """What has happened twice. Once may be an outage's repair, and counts only until it should have recurred."""
        today = now // DAY
        recent = {day: late for day, late in self.by_day.items() if day >= today - 7 * USUAL_WEEKS}
        twice = sorted(recent.values())[-2:-1]
        once = [late for day, late in recent.items() if (today - day - 1) * DAY <= late]
        return int(np.ceil(_MARGIN * max([*twice, *once], default=0)))


def first_late_step(before: Series, after: Series, *, looked_at: int) -> int | None:
    """The earliest step from which most rows were missing at the last look. A few stragglers don't count."""
    steps = np.arange(after.start, min(looked_at, after.end))
    rows = after.total(steps, looked_at)
    missing = rows - before.total(steps, looked_at)
    has_doubled = after.total(steps, steps + 1) > 2 * before.total(steps, steps + 1)
    was_late = has_doubled & (missing >= _FEWEST_ROWS) & (2 * missing > rows)
    return int(steps[was_late.argmax()]) if was_late.any() else None
