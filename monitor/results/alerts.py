"""An alert, and the message that tells a receiver of some."""

from collections.abc import Iterable
from datetime import datetime
from enum import StrEnum, auto

from msgspec import Struct, field, to_builtins

from monitor.results.diagnoses import Diagnosis
from monitor.results.windows import Interval
from monitor.text import printable


class AlertName(StrEnum):
    BELOW_FLOOR = "ClassifierBelowFloor"
    DEGRADED = "ClassifierDegraded"
    UNMEASURED = "ClassifierUnmeasured"
    SOURCE_DOWN = "ClassifierSourceDown"
    TRAFFIC_DROPPED = "ClassifierTrafficDropped"
    OUTPUT_SHIFTED = "ClassifierOutputShifted"
    LABELS_STALLED = "ClassifierLabelsStalled"
    AT_RISK = "ClassifierAtRisk"
    TEST = "ClassifierMonitorTest"

    @property
    def is_breach_of_floor(self) -> bool:
        return self in (AlertName.BELOW_FLOOR, AlertName.DEGRADED)


class Severity(StrEnum):
    WARNING = auto()
    CRITICAL = auto()


def worst(severities: Iterable[Severity]) -> Severity | None:
    present = set(severities)
    return next((severity for severity in (Severity.CRITICAL, Severity.WARNING) if severity in present), None)


class State(StrEnum):
    PENDING = auto()
    FIRING = auto()
    RESOLVED = auto()
    RETIRED = auto()
    """Ended because it can never get a verdict again."""


class Subject(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A segment value, a class, a class within a segment value, or a rule. With none, it is the whole model."""

    segment: str | None = None
    value: str | None = None
    class_: str | None = field(default=None, name="class")
    rule: str | None = None

    @property
    def is_whole_model(self) -> bool:
        return self == Subject()

    def __str__(self) -> str:
        """Such as: country = de. Empty for the whole model."""
        scopes = [
            f"{self.segment} = {self.value}" if self.value is not None else None,
            f"class {self.class_}" if self.class_ else None,
            f"rule {self.rule}" if self.rule else None,
        ]
        return printable(", ".join(filter(None, scopes)))


class AlertLabels(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What an alert or a floor is about. With the model and the alert's name, they identify it."""

    metric: str | None = None
    window: str | None = None
    segment: str | None = None
    class_: str | None = field(default=None, name="class")
    rule: str | None = None
    value: str | None = None
    floor: str | None = None
    """The limit, only where another floor could watch the same thing."""
    reason: str | None = None
    source: str | None = None
    """Of labels."""

    def as_mapping(self) -> dict[str, str]:
        mapping: dict[str, str] = to_builtins(self)
        return mapping

    @property
    def on_whole_model(self) -> bool:
        return not (self.segment or self.class_ or self.rule)

    @property
    def about(self) -> Subject:
        return Subject(segment=self.segment, value=self.value, class_=self.class_, rule=self.rule)

    @property
    def scoped_metric(self) -> str:
        """Such as: precision for country = de."""
        return f"{self.metric} for {scope}" if (scope := str(self.about)) else str(self.metric)

    @property
    def subject(self) -> str:
        """Such as: precision for country = de over 24h."""
        what = self.scoped_metric if self.metric else self.source or (self.reason or "the model").replace("_", " ")
        return f"{what} over {self.window}" if self.window else what


class Recent(Struct, frozen=True):
    """The part of a window that holds the evidence."""

    minutes: int
    value: float | None


class Culprit(Struct, frozen=True):
    """A segment value, its own metric, and its share of the shortfall."""

    segment: str
    value: str
    metric_value: float
    share: float


class Measurement(Struct, frozen=True, kw_only=True):
    """The facts behind a floor's verdict."""

    value: float
    interval: Interval | None
    limit: float
    is_ceiling: bool
    usual: float | None = None
    """Before the window."""
    support: int | None
    counts: dict[str, int | float]
    """By outcome."""
    recent: Recent | None
    segments: tuple[Culprit, ...]


class Timer(Struct, frozen=True):
    """How far an alert has come in its life."""

    since: datetime
    fired_at: datetime | None = None
    met_since: datetime | None = None
    unjudged_since: datetime | None = None
    within_chance: bool = False
    """Whether it is pending on a dip that chance explains."""


class Alert(Struct, frozen=True, kw_only=True):
    id: str
    name: AlertName
    severity: Severity
    model: str
    labels: AlertLabels
    state: State
    timer: Timer
    summary: str
    measurement: Measurement | None = None
    resolved_at: datetime | None = None
    diagnosis: Diagnosis | None = None

    @property
    def is_firing(self) -> bool:
        return self.state is State.FIRING

    @property
    def fires_on_a_floor(self) -> bool:
        return self.is_firing and self.name.is_breach_of_floor

    @property
    def fired_at(self) -> datetime:
        assert self.timer.fired_at, "a pending alert has not fired"
        return self.timer.fired_at


def worst_first(alerts: Iterable[Alert]) -> list[Alert]:
    """Firing before the rest, then critical, then the whole model before its segments, then by the shortfall."""

    def urgency(alert: Alert) -> tuple[bool, bool, bool, float]:
        shortfall = abs(alert.measurement.value - alert.measurement.limit) if alert.measurement else 0
        return alert.is_firing, alert.severity is Severity.CRITICAL, alert.labels.value is None, shortfall

    return sorted(alerts, key=urgency, reverse=True)


class MessageKind(StrEnum):
    CHANGE = auto()
    REMINDER = auto()
    TEST = auto()


class Message(Struct, frozen=True, kw_only=True):
    """What one receiver is told about one model."""

    id: str
    kind: MessageKind
    model: str
    incident: str
    """The key of the model's incident at services such as PagerDuty."""
    at: datetime
    link: str
    firing: int
    severity: Severity | None
    """The worst of the alerts that now fire."""
    alerts: tuple[Alert, ...]
    recipients: tuple[str, ...] = ()
    """Digests of the addresses that an Apprise URL had at the time."""
