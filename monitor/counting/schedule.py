"""When to read again what is not read in every cycle."""

from datetime import datetime, timedelta

from monitor.config.model import Model
from monitor.times import MINUTE

CHEAP_ROWS = 5000
"""Reading this many rows costs about as much as a statement that reads none."""

_REFRESHES_PER_WINDOW = 12
_SHORTEST_PERIOD = timedelta(minutes=10)
_MOST_CHANGE_IN_ROWS = 0.25
_COST_OF_MANY_GROUPS = 5  # A row costs several times what it costs a count, when each score or id may be a group.


def is_due(last: datetime | None, now: datetime, *, period: timedelta, rows: float, interval: timedelta) -> bool:
    """After the period, or sooner if reading the rows then costs no more than CHEAP_ROWS a cycle."""
    wait = min(period, interval * (rows // CHEAP_ROWS))
    return last is None or not last <= now < last + wait


def refresh_period(model: Model, window: str) -> timedelta:
    """Of what takes a read of the whole window."""
    return min(model.audit, max(model.window_minutes[window] * MINUTE / _REFRESHES_PER_WINDOW, _SHORTEST_PERIOD))


def rows_have_changed(rows: float, *, then: float | None) -> bool:
    """Much, as after a load."""
    return then is not None and abs(rows - then) > _MOST_CHANGE_IN_ROWS * max(rows, then)


def window_read_is_due(
    model: Model, last: datetime | None, now: datetime, *, period: timedelta, rows: float, rows_then: float | None
) -> bool:
    by_the_clock = is_due(last, now, period=period, rows=rows * _COST_OF_MANY_GROUPS, interval=model.interval)
    return by_the_clock or rows_have_changed(rows, then=rows_then)
