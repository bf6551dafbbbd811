"""How a model stands: its last results, its floors' verdicts, and its alerts."""

from datetime import datetime, timedelta
from enum import IntEnum, StrEnum, auto

from msgspec import Struct

from monitor.results.alerts import Alert, AlertLabels, AlertName, Severity, worst
from monitor.results.outlook import SignalStatus, WindowEstimate
from monitor.results.windows import Notice, WindowResult

FRESH_FOR_INTERVALS = 3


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


class FloorStatus(Struct, frozen=True, kw_only=True):
    labels: AlertLabels
    limit: float
    is_ceiling: bool
    verdicts: tuple[FloorVerdict, ...]
    """One for each slice that it watches."""

    @property
    def has_verdict(self) -> bool:
        return any(verdict.outcome is not Verdict.NONE for verdict in self.verdicts)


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

    def is_stale_at(self, now: datetime) -> bool:
        return abs(now - self.at) > FRESH_FOR_INTERVALS * self.interval

    def whole_model_floors(self, window: str) -> list[FloorStatus]:
        return [floor for floor in self.floors if floor.labels.window == window and floor.labels.on_whole_model]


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
        lacks_a_verdict = not all(floor.has_verdict for floor in evaluation.floors)
        if lacks_a_verdict or any(alert.name is AlertName.UNMEASURED for alert in alerts):
            return Health.UNMEASURED
        if alerts:
            return Health.PENDING
        return Health.OK if evaluation.floors else Health.NO_FLOORS
