"""What lies behind a floor's alert: when the fall began, what changed then, and what would help."""

from datetime import datetime, timedelta
from enum import StrEnum, auto

from msgspec import Struct

from monitor.text import format_value
from monitor.times import format_age, readable_time

_SHARP = timedelta(minutes=30)


class Onset(Struct, frozen=True, kw_only=True):
    """In the time that the windows go by."""

    at: datetime
    earliest: datetime
    latest: datetime
    compared_from: datetime
    """The start of the rows that count as before it."""
    before: float | None = None
    since: float | None = None
    """The metric, where the guards allow it."""


class Factor(StrEnum):
    """Something that can change."""

    THRESHOLD = auto()
    VERSION = auto()
    SEGMENTS = auto()
    TRAFFIC = auto()
    FLAG_RATE = auto()
    SCORES = auto()
    PREVALENCE = auto()
    CONFUSIONS = auto()


class Change(Struct, frozen=True):
    factor: Factor
    text: str


class Cause(StrEnum):
    THRESHOLD = auto()
    """Another threshold would do."""
    MODEL = auto()
    """It tells positives from negatives less well than it did, or than its limits ask."""
    PREVALENCE = auto()
    """It tells them apart as well as ever, but positives are rarer."""
    RULES = auto()
    """The model would do better without some of its rules."""
    OVER = auto()
    """The latest rows meet the limit again."""
    UNKNOWN = auto()


class Remedy(Struct, frozen=True):
    cause: Cause
    text: str
    threshold: float | None = None
    """One that meets the limits, whatever the cause."""


class Diagnosis(Struct, frozen=True, kw_only=True):
    at: datetime
    onset: Onset | None
    """None if the rows show no clear start."""
    looked_back_to: datetime
    changes: tuple[Change, ...] = ()
    unchanged: tuple[Factor, ...] = ()
    remedy: Remedy | None = None

    @property
    def beginning(self) -> str:
        """A sentence or two."""
        if not (onset := self.onset):
            return f"The rows since {readable_time(self.looked_back_to)} show no clear start."
        doubt = max(onset.at - onset.earliest, onset.latest - onset.at)
        text = f"It began about {readable_time(onset.at)}"
        text += f", give or take {format_age(doubt)}." if doubt > _SHARP else "."
        if onset.before is None or onset.since is None:
            return text
        before = f"{format_value(onset.before)} over the {format_age(onset.at - onset.compared_from)} before"
        return f"{text} It was {before}, and is {format_value(onset.since)} since."
