"""What history keeps of a cycle."""

from datetime import datetime

from msgspec import Struct

from monitor.results.outlook import Estimate
from monitor.results.windows import SliceResult


class Limit(Struct, frozen=True, array_like=True):
    """A floor or a ceiling."""

    metric: str
    at: float
    is_ceiling: bool


class Record(Struct, frozen=True, kw_only=True):
    """One window of one slice at one cycle. The store keeps those of the whole model."""

    evaluated_at: datetime
    window: str
    threshold: float | None
    start: datetime
    end: datetime
    result: SliceResult
    curves_at: datetime | None = None
    restated: bool = False
    """Whether it was worked out afterwards, with the labels and settings of that later time."""
    limits: tuple[Limit, ...] = ()
    """That were in force."""
    estimate: Estimate | None = None
    """Of the window that ended at `evaluated_at`. It is kept once an hour, and only for the page."""
