"""When to read again what is not read in every cycle."""

from datetime import datetime, timedelta

CHEAP_ROWS = 5000
"""Reading this many rows costs about as much as a statement that reads none."""


def is_due(last: datetime | None, now: datetime, *, period: timedelta, rows: float, interval: timedelta) -> bool:
    """After the period, or sooner if reading the rows then costs no more than CHEAP_ROWS a cycle."""
    wait = min(period, interval * (rows // CHEAP_ROWS))
    return last is None or not last <= now < last + wait
