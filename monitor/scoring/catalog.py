"""Every metric, declared once. Results, floors, gauges, history and `tune` all go by these declarations."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, StrEnum, auto
from functools import cache

from monitor.scoring.counts import Outcome

TP, FP, FN, TN = Outcome.TP, Outcome.FP, Outcome.FN, Outcome.TN
FLAGGED_UNLABELED, UNFLAGGED_UNLABELED = Outcome.FLAGGED_UNLABELED, Outcome.UNFLAGGED_UNLABELED


class Needs(Enum):
    """The labels that a metric rests on, which says when the guards withhold it."""

    NO_LABELS = auto()
    """It describes traffic, so it counts rows by prediction time, whatever their weight."""
    FLAGGED_LABELS = auto()
    ALL_LABELS = auto()


class Average(StrEnum):
    MACRO = auto()
    WEIGHTED = auto()
    MICRO = auto()


@dataclass(frozen=True, kw_only=True)
class Metric:
    """Most are hits / (hits + misses). That one form gives the value, the support, the interval and the evidence."""

    name: str
    meaning: str
    """The help text of its gauge."""
    hits: Mapping[Outcome, float] = field(default_factory=dict)
    misses: Mapping[Outcome, float] = field(default_factory=dict)
    needs: Needs = Needs.ALL_LABELS
    per_day: bool = False
    """It is hits / days."""
    by_amount: bool = False
    """It adds up `columns.amount` instead of rows."""
    lower_is_better: bool = False
    describes_data: bool = False
    """It says nothing of the threshold, so `tune` can't aim at it."""
    is_area: bool = False
    average: Average | None = None
    averaged: str = ""
    """The metric of each class, of which this is the average."""

    @property
    def is_binomial(self) -> bool:
        return bool(self.hits)

    @property
    def needs_whole_window(self) -> bool:
        """Whether its last minutes prove nothing: traffic has rush hours, and the newest rows are never labeled yet."""
        return self.per_day or (self.needs is Needs.NO_LABELS and self.describes_data)


def _each(*outcomes: Outcome) -> dict[Outcome, float]:
    return dict.fromkeys(outcomes, 1)


_FROM_COUNTS = (
    Metric(
        name="precision",
        meaning="The share of flagged rows that are positive.",
        hits=_each(TP),
        misses=_each(FP),
        needs=Needs.FLAGGED_LABELS,
    ),
    Metric(name="recall", meaning="The share of positives that are flagged.", hits=_each(TP), misses=_each(FN)),
    Metric(name="accuracy", meaning="The share of decisions that are right.", hits=_each(TP, TN), misses=_each(FP, FN)),
    Metric(
        name="fpr",
        meaning="The share of negatives that are flagged.",
        hits=_each(FP),
        misses=_each(TN),
        lower_is_better=True,
    ),
    Metric(
        name="prevalence",
        meaning="The share of labeled rows that are positive.",
        hits=_each(TP, FN),
        misses=_each(FP, TN),
        describes_data=True,
    ),
    Metric(
        name="flag_rate",
        meaning="The share of valid rows that are flagged.",
        hits=_each(TP, FP, FLAGGED_UNLABELED),
        misses=_each(FN, TN, UNFLAGGED_UNLABELED),
        needs=Needs.NO_LABELS,
    ),
    Metric(
        name="flagged_per_day",
        meaning="Flagged rows a day.",
        hits=_each(TP, FP, FLAGGED_UNLABELED),
        needs=Needs.NO_LABELS,
        per_day=True,
    ),
    Metric(
        name="false_alarms_per_day",
        meaning="Flagged rows a day that are labeled negative.",
        hits=_each(FP),
        needs=Needs.FLAGGED_LABELS,
        per_day=True,
        lower_is_better=True,
    ),
    Metric(
        name="label_coverage",
        meaning="The share of valid rows that are labeled.",
        hits=_each(TP, FP, FN, TN),
        misses=_each(FLAGGED_UNLABELED, UNFLAGGED_UNLABELED),
        needs=Needs.NO_LABELS,
        describes_data=True,
    ),
    Metric(
        name="label_coverage_flagged",
        meaning="The share of flagged rows that are labeled.",
        hits=_each(TP, FP),
        misses=_each(FLAGGED_UNLABELED),
        needs=Needs.NO_LABELS,
        describes_data=True,
    ),
    Metric(
        name="label_coverage_unflagged",
        meaning="The share of unflagged rows that are labeled.",
        hits=_each(FN, TN),
        misses=_each(UNFLAGGED_UNLABELED),
        needs=Needs.NO_LABELS,
        describes_data=True,
    ),
    Metric(
        name="precision_by_amount",
        meaning="The share of the flagged amount that is positive.",
        hits=_each(TP),
        misses=_each(FP),
        needs=Needs.FLAGGED_LABELS,
        by_amount=True,
    ),
    Metric(
        name="recall_by_amount",
        meaning="The share of the positives' amount that is flagged.",
        hits=_each(TP),
        misses=_each(FN),
        by_amount=True,
    ),
    Metric(
        name="missed_amount_per_day",
        meaning="The amount a day in positives that are not flagged.",
        hits=_each(FN),
        per_day=True,
        by_amount=True,
        lower_is_better=True,
    ),
    Metric(
        name="false_alarm_amount_per_day",
        meaning="The amount a day in flagged rows that are labeled negative.",
        hits=_each(FP),
        needs=Needs.FLAGGED_LABELS,
        per_day=True,
        by_amount=True,
        lower_is_better=True,
    ),
)
_AREAS = (
    Metric(name="average_precision", meaning="The area under the precision-recall curve.", is_area=True),
    Metric(name="roc_auc", meaning="The area under the ROC curve.", is_area=True),
)

DECLARED = {metric.name: metric for metric in (*_FROM_COUNTS, *_AREAS)}
"""All but F-scores and averages, whose names say what they are."""

AREAS = tuple(metric.name for metric in _AREAS)


@cache
def metric_named(name: str) -> Metric:
    """The name must be one that `class_metrics`, `overall_metrics` or AREAS can give."""
    if name in DECLARED:
        return DECLARED[name]
    averaged, _, average = name.partition("_")
    if average:
        meaning = f"The {average} average of the classes' {averaged}."
        return Metric(name=name, meaning=meaning, average=Average(average), averaged=averaged)
    beta = float(name.removeprefix("f"))
    meaning = f"The F-score with a beta of {beta:g}."
    return Metric(name=name, meaning=meaning, hits={TP: 1 + beta**2}, misses={FP: 1, FN: beta**2})


def lead_metrics(betas: Sequence[float]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(["precision", "recall", "f1", *(f"f{beta:g}" for beta in betas)]))


def class_metrics(betas: Sequence[float], *, with_amounts: bool) -> tuple[str, ...]:
    """Those of a binary model, a rule, or one class against the rest."""
    declared = (metric.name for metric in _FROM_COUNTS if with_amounts or not metric.by_amount)
    return tuple(dict.fromkeys([*lead_metrics(betas), *declared]))


def overall_metrics(betas: Sequence[float]) -> tuple[str, ...]:
    """Those of a multi-class model as a whole."""
    averages = (f"{name}_{average}" for average in Average for name in lead_metrics(betas))
    return (*averages, "accuracy", "label_coverage")


def is_metric(name: str) -> bool:
    return name in DECLARED or bool(re.fullmatch(rf"(f[\d.]+|precision|recall)(_({'|'.join(Average)}))?", name))
