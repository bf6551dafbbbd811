"""When predictions come, and the windows that suit that."""

from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Self

import numpy as np
import pandas as pd
import sqlalchemy as sa

from monitor.discovery.profile import HOUR_SECONDS
from monitor.discovery.sample import MOST_ROWS, Sample
from monitor.errors import SourceError
from monitor.scoring.arrays import Array
from monitor.source.sql import Template
from monitor.times import format_age, parse_duration

_HOUR = timedelta(hours=1)
_REACH_HOURS = 100 * 24  # Three monthly batches.
_PLACES = 5
_ENOUGH_SUPPORT = 30  # A floor's `min_support`.
_STEADY = ("1h", "24h", "7d", "30d", "90d")
_WEEKLY = ("7d", "14d", "28d", "91d")
_MONTHLY = ("31d", "92d")


@dataclass(frozen=True)
class Activity:
    """The hours since 1970 that have predictions, in order, and how many each has."""

    hours: Array
    rows: Array

    @classmethod
    def of(cls, seconds: Array, now: datetime) -> Self:
        hours, rows = np.unique(seconds[seconds <= now.timestamp()] // HOUR_SECONDS, return_counts=True)
        recent = hours > hours.max(initial=0) - _REACH_HOURS
        return cls(hours[recent].astype(int), rows[recent])

    @property
    def batch_hours(self) -> int | None:
        """From one batch to the next, if predictions come in batches."""
        is_start = np.diff(self.hours, prepend=-_REACH_HOURS) > 1
        gaps = np.diff(self.hours[is_start])
        if not len(gaps):
            return None
        usual = int(np.median(gaps))
        is_regular = np.mean(np.abs(gaps - usual) <= 0.15 * usual) >= 0.6
        is_brief = len(self.hours) / is_start.sum() <= usual / 4
        return usual if is_regular and is_brief else None

    def rows_in(self, window: str) -> float:
        """What such a window holds nine times in ten."""
        length = parse_duration(window) // _HOUR
        so_far = np.cumsum([0, *np.bincount(self.hours - self.hours[0], self.rows)])
        return float(np.quantile(so_far[length:] - so_far[:-length], 0.1) if len(so_far) > length else so_far[-1])


def spread_over_time(sample: Sample, time: str, now: datetime) -> tuple[Sample, Activity]:
    """A large table's first rows may all be old, or of one batch. This takes rows from across its recent past."""
    sample = sample.larger
    if not sample.is_whole:
        with suppress(SourceError):  # If the table is too slow to search, its first rows have to do.
            column = sample.relation.time(time, "UTC")
            end = int(now.timestamp()) // HOUR_SECONDS + 1
            hour = Template(sample.relation.database.dialect.floor, Template("{0} / 3600", column.seconds))
            recent = sample.relation.select_during(
                column, [((end - _REACH_HOURS) * 60, end * 60)], hour.label("m_hour")
            )
            hours = recent.subquery("m_hours").c.m_hour
            if counts := sample.relation.database.rows(sa.select(hours, sa.func.count()).group_by(hours)):
                activity = Activity(*np.array(sorted(map(tuple, counts)), dtype=int).T)
                parts = [part for part in np.array_split(activity.hours, _PLACES) if len(part)]
                spans = [(int(part[0]) * 60, int(part[-1] + 1) * 60) for part in parts]
                rows = [sample.read(column.within([span])[1], limit=MOST_ROWS // len(spans)) for span in spans]
                spread = replace(sample, rows=pd.concat(rows, ignore_index=True))
                return spread if len(spread) > MOST_ROWS / 10 else sample, activity
    return sample, Activity.of(sample[time].seconds, now)


def fitting_windows(activity: Activity, *, positive_share: float) -> tuple[tuple[str, ...], str]:
    """Windows that are seldom empty and hold positives enough to judge, and the reason for them."""
    if not len(activity.hours):
        return _STEADY[:3], "The usual ones, since there are no predictions to go by."
    batch = activity.batch_hours or 0
    is_new = activity.hours[-1] - activity.hours[0] < 24
    ladder = _MONTHLY if batch > 20 * 24 else _WEEKLY if batch > 5 * 24 else _STEADY[1:] if is_new else _STEADY
    enough = [window for window in ladder if activity.rows_in(window) * positive_share >= _ENOUGH_SUPPORT]
    fitting = enough or ladder[-2:]
    windows = (fitting[0], *(window for window in fitting[1:3] if window != ladder[-1] or len(fitting) == 2))
    schedule = f"A batch comes every {format_age(batch * _HOUR)}. " if batch else ""
    return windows, f"{schedule}{windows[0]} nearly always holds {activity.rows_in(windows[0]):,.0f} rows or more."
