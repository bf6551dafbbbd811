"""The results of a window: for the whole model, and for each segment value, class and rule."""

from datetime import datetime
from enum import StrEnum, auto
from typing import NamedTuple

from msgspec import Struct


class Interval(NamedTuple):
    """95%."""

    low: float
    high: float


class InvalidReason(StrEnum):
    """What an invalid row lacks. The order is that of their cells in stored counts."""

    DECISION = auto()
    THRESHOLD = auto()
    LABEL = auto()
    WEIGHT = auto()


class NoticeKind(StrEnum):
    INVALID_ROWS = auto()
    ONE_SIDED_LABELS = auto()
    UNSETTLED_LABELS = auto()
    NO_LABELS = auto()
    UNMATCHED_LABELS = auto()
    UNKNOWN_LABELS = auto()
    REPEATED_IDS = auto()
    MISSING_AMOUNTS = auto()
    NO_CURVES = auto()
    UNREADABLE_TIMES = auto()
    ABSENT_VALUE = auto()
    REJECTED_MESSAGES = auto()
    STALLED_LABELS = auto()
    FEW_SETTLED_ROWS = auto()
    UNFAMILIAR_SCORES = auto()
    NO_OUTLOOK = auto()
    OTHER_TRAFFIC = auto()
    OTHER = auto()


class Notice(Struct, frozen=True):
    """Why a result is missing or in doubt, and what to do about it."""

    kind: NoticeKind
    text: str


class OutcomeCounts(Struct, frozen=True):
    """Under weights, the first four are sums of weights."""

    tp: float
    fp: float
    fn: float
    tn: float
    unlabeled: int
    invalid: int
    pooled: bool = False
    """Whether they are those of all classes added up, so that a wrong row is one class's fp and another's fn."""

    @property
    def by_outcome(self) -> dict[str, float]:
        """Each row is in exactly one of these."""
        unknown = {"unlabeled": self.unlabeled, "invalid": self.invalid}
        if self.pooled:
            return {"correct": self.tp, "wrong": self.fp, **unknown}
        return {"tp": self.tp, "fp": self.fp, "fn": self.fn, "tn": self.tn, **unknown}

    @property
    def is_empty(self) -> bool:
        return not any(self.by_outcome.values())


class SliceResult(Struct, frozen=True):
    """One window of the whole model, a segment value, a class or a rule."""

    counts: OutcomeCounts
    values: dict[str, float | None]
    """By metric. None is undefined."""
    intervals: dict[str, Interval]
    provisional: bool = False
    notices: tuple[Notice, ...] = ()

    @property
    def lead_metrics(self) -> tuple[str, str, str]:
        return lead_metrics(pooled=self.counts.pooled)


def lead_metrics(*, pooled: bool) -> tuple[str, str, str]:
    """Precision, recall and F1, under the names that they have in a multi-class model as a whole, or elsewhere."""
    return ("precision_macro", "recall_macro", "f1_macro") if pooled else ("precision", "recall", "f1")


class RuleShare(Struct, frozen=True):
    unique_positives: float
    """Those that no other rule catches."""
    f1_without: float | None
    """Of the rule set without this rule."""


class Subset(Struct, frozen=True):
    keep: tuple[str, ...]
    drop: tuple[str, ...]
    f1: float | None


class RuleSet(Struct, frozen=True):
    """The rules as one classifier, which flags a row if any of them hits."""

    rules: dict[str, RuleShare]
    f1: float | None
    best_subset: Subset


class WindowResult(Struct, frozen=True, kw_only=True):
    start: datetime
    end: datetime
    whole_model: SliceResult
    invalid_by_reason: dict[InvalidReason, int]
    curves_at: datetime | None
    segments: dict[str, dict[str, SliceResult]]
    """By column, then by value."""
    classes: dict[str, SliceResult]
    rules: dict[str, SliceResult]
    rule_set: RuleSet | None = None
    confusion: list[list[float]] | None = None
    """Of a multi-class model: a row for each true class."""
