"""What is known of the present before its labels are in."""

from datetime import datetime
from enum import StrEnum, auto

from msgspec import Struct

from monitor.results.alerts import AlertName, Subject
from monitor.results.windows import Interval, Notice, lead_metrics
from monitor.text import format_count, format_value, printable


class Quantity(StrEnum):
    """What a signal watches."""

    PREDICTIONS = auto()
    FLAG_RATE = auto()
    SCORES = auto()
    CLASSES = auto()
    INVALID_RATE = auto()
    LABELS = auto()
    FLAGGED_LABELS = auto()
    UNFLAGGED_LABELS = auto()

    @property
    def counts_rows(self) -> bool:
        """If not, it is a share."""
        return self in (Quantity.PREDICTIONS, Quantity.LABELS, Quantity.FLAGGED_LABELS, Quantity.UNFLAGGED_LABELS)


class SignalState(StrEnum):
    USUAL = auto()
    UNUSUAL = auto()
    NO_VERDICT = auto()


class SignalStatus(Struct, frozen=True, kw_only=True):
    alert: AlertName
    quantity: Quantity
    source: str | None = None
    """Of labels."""
    state: SignalState
    value: float | None = None
    """Over the last 24 hours. For scores and classes, the share of rows that would have to move to be as usual."""
    usual: float | None = None
    notice: str | None = None
    """Why there is no verdict."""

    @property
    def subject(self) -> str:
        what = self.quantity.replace("_", " ")
        return printable(f"{what} from {self.source}") if self.source else what

    @property
    def figures(self) -> list[str]:
        """The value and the usual one, for a table."""
        format_ = format_count if self.quantity.counts_rows else format_value
        return ["" if figure is None else format_(figure) for figure in (self.value, self.usual)]


class Estimate(Struct, frozen=True):
    """What one slice of a window will read once its labels are in."""

    label_coverage: float | None
    """So far."""
    values: dict[str, float | None]
    intervals: dict[str, Interval]
    notices: tuple[Notice, ...] = ()

    @property
    def lead_metrics(self) -> tuple[str, str, str]:
        return lead_metrics(pooled="precision" not in self.values)


class WindowEstimate(Struct, frozen=True, kw_only=True):
    start: datetime
    end: datetime
    whole_model: Estimate
    segments: dict[str, dict[str, Estimate]] = {}
    """By column, then by value: those that have the rows."""
    classes: dict[str, Estimate] = {}

    def of(self, subject: Subject) -> Estimate | None:
        if subject.is_whole_model:
            return self.whole_model
        if subject.segment:
            return None if subject.class_ else self.segments.get(subject.segment, {}).get(subject.value or "")
        return self.classes.get(subject.class_ or "")
