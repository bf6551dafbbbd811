"""What needs attention most in a model: the overview shows it, and the model's page opens on it."""

from typing import NamedTuple

from monitor.results.alerts import Subject, worst_first
from monitor.results.status import Evaluation, FloorStatus, ModelStatus
from monitor.results.windows import SliceResult

_NO_LIMIT = float("inf")


class Focus(NamedTuple):
    window: str
    metric: str
    subject: Subject
    margin: float
    """By how much the value is inside its limit, as a share of that. It is negative past it."""


def focus_of(status: ModelStatus, evaluation: Evaluation, *, among: Subject | None = None) -> Focus:
    """The worst alert on a metric, else a floor without a verdict, else the floor that is nearest to its limit."""
    for alert in worst_first(status.alerts):
        labels = alert.labels
        if labels.metric and labels.window in evaluation.windows and among in (None, labels.about):
            window, metric = str(labels.window), labels.metric
            floors = [one for one in evaluation.floors_on(window, labels.about) if one.labels.metric == metric]
            margin = min((_margin(evaluation, floor, labels.about) for floor in floors), default=_NO_LIMIT)
            return Focus(window, metric, labels.about, margin)
    candidates = [
        Focus(str(floor.labels.window), str(floor.labels.metric), subject, _margin(evaluation, floor, subject))
        for floor in evaluation.floors
        for subject in _subjects(floor)
        if among in (None, subject)
    ]
    subject = among or Subject()
    is_pooled = bool(evaluation.windows[evaluation.main_window].classes) and not subject.class_
    otherwise = Focus(evaluation.main_window, "f1_macro" if is_pooled else "f1", subject, _NO_LIMIT)
    return min(candidates, key=lambda one: (one.margin, not one.subject.is_whole_model), default=otherwise)


def _subjects(floor: FloorStatus) -> list[Subject]:
    """Of many segment values, some always lack the rows for a verdict, so those count only if all do."""
    labels = floor.labels
    judged = [verdict for verdict in floor.verdicts if verdict.is_given] or floor.verdicts[:1]
    if not labels.segment:
        return [labels.about]
    return [Subject(segment=labels.segment, value=one.value, class_=labels.class_) for one in judged]


def _margin(evaluation: Evaluation, floor: FloorStatus, subject: Subject) -> float:
    result = result_of(evaluation, str(floor.labels.window), subject)
    value = result.values.get(str(floor.labels.metric)) if result else None
    if not floor.has_verdict:
        return -_NO_LIMIT
    if value is None:
        return _NO_LIMIT
    return (floor.limit - value if floor.is_ceiling else value - floor.limit) / (abs(floor.limit) or 1)


def result_of(evaluation: Evaluation, window: str, subject: Subject) -> SliceResult | None:
    """None for a subject that is not there, and for a class within a segment value, which has no result of its own."""
    results = evaluation.windows[window]
    if subject.segment:
        is_plain = not (subject.class_ or subject.rule)
        return results.segments.get(subject.segment, {}).get(subject.value or "") if is_plain else None
    if subject.class_:
        return None if subject.rule else results.classes.get(subject.class_)
    return results.rules.get(subject.rule) if subject.rule else results.whole_model


def shown_metrics(evaluation: Evaluation, subject: Subject, result: SliceResult) -> list[str]:
    """Those with a floor in any window, and then the usual ones."""
    floored = [str(floor.labels.metric) for floor in evaluation.floors if floor.watches(subject)]
    return [metric for metric in dict.fromkeys([*floored, *result.lead_metrics]) if metric in result.values]
