"""How a model stands: its last results, its floors' verdicts, and its alerts."""

from datetime import datetime, timedelta
from enum import IntEnum, StrEnum, auto

from msgspec import Struct

from monitor.results.alerts import Alert, AlertLabels, AlertName, Severity, Subject, worst
from monitor.results.comparisons import Comparison
from monitor.results.history import Limit
from monitor.results.outlook import Estimate, SignalStatus, WindowEstimate
from monitor.results.windows import Notice, WindowResult
from monitor.times import hour_of

FRESH_FOR_INTERVALS = 3


def are_neighbours(earlier: datetime, later: datetime, *, interval: timedelta) -> bool:
    """Whether history has no gap between them. It keeps a point an hour, or a cycle if those are rarer."""
    return hour_of(later) - hour_of(earlier) <= 1 or later - earlier <= FRESH_FOR_INTERVALS * interval


class Verdict(IntEnum):
    """What one cycle says of one alert's condition. They are numbers so that arrays can hold them."""

    NONE = auto()
    MET = auto()
    NARROWLY_MET = auto()
    """By less than a standard error."""
    DIP = auto()
    """Past the limit, but chance explains it."""
    BREACHED = auto()
    GONE = auto()
    """There is nothing left to watch."""


PAST_THE_LIMIT = (Verdict.DIP, Verdict.BREACHED)


class Obstacle(IntEnum):
    """Why a floor has no verdict."""

    NONE = auto()
    UNUSABLE_LABELS = auto()
    PROVISIONAL = auto()
    TOO_FEW_ROWS = auto()
    NO_CURVE = auto()
    UNDEFINED = auto()
    YOUNG_TABLE = auto()


class FloorVerdict(Struct, frozen=True):
    value: str | None
    """The segment value that it is about, if the floor is on a segment."""
    outcome: Verdict
    obstacle: Obstacle
    is_degraded: bool
    """Whether chance can't explain a shortfall, in the window or in its most recent part."""

    @property
    def is_given(self) -> bool:
        return self.outcome is not Verdict.NONE


class FloorStatus(Struct, frozen=True, kw_only=True):
    labels: AlertLabels
    limit: float
    is_ceiling: bool
    verdicts: tuple[FloorVerdict, ...]
    """One for each slice that it watches."""

    @property
    def has_verdict(self) -> bool:
        return any(verdict.is_given for verdict in self.verdicts)

    def watches(self, subject: Subject) -> bool:
        labels = self.labels
        is_same_kind = (labels.segment, labels.class_, labels.rule) == (subject.segment, subject.class_, subject.rule)
        return is_same_kind and labels.value in (None, subject.value)


class Evaluation(Struct, frozen=True, kw_only=True):
    """The results of a cycle that could read the source."""

    at: datetime
    cycle_seconds: float
    interval: timedelta
    threshold: float | None
    newest_label_age: timedelta | None
    unreadable_times: dict[str, int]
    """Rows, by the role of the column."""
    notices: tuple[Notice, ...]
    main_window: str
    floors: tuple[FloorStatus, ...]
    windows: dict[str, WindowResult]
    signals: tuple[SignalStatus, ...] = ()
    estimates: dict[str, WindowEstimate] = {}
    comparisons: tuple[Comparison, ...] = ()
    """With its shadow models, and between its versions. They are as old as the longest window's curves."""

    def is_stale_at(self, now: datetime) -> bool:
        return abs(now - self.at) > FRESH_FOR_INTERVALS * self.interval

    def floors_on(self, window: str, subject: Subject) -> list[FloorStatus]:
        return [floor for floor in self.floors if floor.labels.window == window and floor.watches(subject)]

    def limits(self, window: str, subject: Subject) -> tuple[Limit, ...]:
        floors = self.floors_on(window, subject)
        return tuple(Limit(str(floor.labels.metric), floor.limit, floor.is_ceiling) for floor in floors)

    def open_estimate(self, window: str, subject: Subject) -> Estimate | None:
        """Only while the window lacks labels. With all of them it would repeat the measurement."""
        estimate = self.estimates[window].of(subject) if window in self.estimates else None
        return estimate if estimate and estimate.label_coverage not in (1, None) else None

    @property
    def lacks_a_verdict(self) -> bool:
        """Whether a floor has none on anything that it watches."""
        return not all(floor.has_verdict for floor in self.floors)


class Health(StrEnum):
    """A model in a word, from the worst to the best."""

    CRITICAL = auto()
    WARNING = auto()
    FAILING = auto()
    WAITING = auto()
    STALE = auto()
    UNMEASURED = auto()
    PENDING = auto()
    OK = auto()
    NO_FLOORS = "no floors"


class ModelStatus(Struct, frozen=True, kw_only=True):
    """As a cycle leaves it."""

    evaluation: Evaluation | None = None
    error: str | None = None
    """Why the last cycle failed."""
    alerts: tuple[Alert, ...] = ()
    """Pending and firing."""


class ModelReport(Struct, frozen=True, kw_only=True):
    """A model's status at the time that someone asks."""

    status: ModelStatus
    is_stale: bool
    rejected_messages: int
    notices: tuple[Notice, ...]
    """The evaluation's, and those about delivery."""

    @property
    def is_outdated(self) -> bool:
        """Whether it has results that may no longer hold."""
        return self.status.evaluation is not None and (self.is_stale or self.status.error is not None)

    @property
    def breaches_a_floor(self) -> bool:
        return any(alert.fires_on_a_floor for alert in self.status.alerts)

    @property
    def is_unknown(self) -> bool:
        """Whether it could be under a floor without an alert to show it."""
        evaluation = self.status.evaluation
        is_unmeasured = any(alert.is_firing and alert.name is AlertName.UNMEASURED for alert in self.status.alerts)
        return evaluation is None or self.is_outdated or evaluation.lacks_a_verdict or is_unmeasured

    @property
    def health(self) -> Health:
        evaluation, alerts = self.status.evaluation, self.status.alerts
        if severity := worst(alert.severity for alert in alerts if alert.is_firing):
            return Health.CRITICAL if severity is Severity.CRITICAL else Health.WARNING
        if self.status.error:
            return Health.FAILING
        if evaluation is None:
            return Health.WAITING
        if self.is_stale:
            return Health.STALE
        if evaluation.lacks_a_verdict or any(alert.name is AlertName.UNMEASURED for alert in alerts):
            return Health.UNMEASURED
        if alerts:
            return Health.PENDING
        return Health.OK if evaluation.floors else Health.NO_FLOORS
