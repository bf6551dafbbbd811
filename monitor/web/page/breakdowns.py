"""A window by segment value, class and rule, with the most harm first; and its confusions."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from monitor.results.alerts import Alert, Severity, Subject, worst
from monitor.results.status import Evaluation
from monitor.results.windows import SliceResult, WindowResult
from monitor.scoring.catalog import Needs, metric_named
from monitor.scoring.counts import Outcome

_MOST_CONFUSIONS = 10
_MOST_CLASSES_IN_MATRIX = 40


class Row(NamedTuple):
    name: str
    subject: Subject
    result: SliceResult
    severity: Severity | None
    """Of the alerts that fire for it."""
    shortfall: float | None
    """How many more of its rows would have to be right for it to reach the bar."""


class Breakdown(NamedTuple):
    title: str
    metrics: list[str]
    """The first is the one that harm goes by."""
    bar: float | None
    """What that metric should reach. None if no row falls short of it."""
    rows: list[Row]


def breakdowns(evaluation: Evaluation, alerts: Sequence[Alert], window: str, metric: str) -> Iterator[Breakdown]:
    results = evaluation.windows[window]
    firing: dict[Subject, list[Severity]] = {}
    for alert in alerts:
        if alert.is_firing and alert.labels.window == window:
            about = alert.labels.about
            for subject in {about, Subject(segment=about.segment, value=about.value), Subject(class_=about.class_)}:
                firing.setdefault(subject, []).append(alert.severity)

    def breakdown(title: str, named: Mapping[str, SliceResult], subjects: list[Subject]) -> Breakdown:
        sample = next(iter(named.values()))
        by = _like(metric, sample)
        bar = None if subjects[0].rule else _bar(evaluation, window, subjects[0], by, in_whole_model=metric)
        rows = [
            Row(name, subject, result, worst(firing.get(subject, ())), _shortfall(result, by, bar))
            for subject, (name, result) in zip(subjects, named.items(), strict=True)
        ]
        floored = (str(floor.labels.metric) for floor in evaluation.floors_on(window, subjects[0]))
        metrics = list(dict.fromkeys([by, *floored, *sample.lead_metrics]))
        return Breakdown(
            title, metrics, bar if any(row.shortfall for row in rows) else None, sorted(rows, key=_harm, reverse=True)
        )

    for segment, values in results.segments.items():
        if values:
            yield breakdown(segment, values, [Subject(segment=segment, value=value) for value in values])
    if results.classes:
        yield breakdown("class", results.classes, [Subject(class_=name) for name in results.classes])
    if results.rules:
        yield breakdown("rule", results.rules, [Subject(rule=name) for name in results.rules])


def _harm(row: Row) -> tuple[bool, bool, float, float]:
    errors = row.result.counts.fp + row.result.counts.fn
    return row.severity is Severity.CRITICAL, row.severity is not None, row.shortfall or 0, errors


def _like(metric: str, result: SliceResult) -> str:
    """The nearest that the result has, among the shares of labeled rows."""
    _, _, f1 = result.lead_metrics
    definition = metric_named(metric)
    if metric not in result.values:
        return definition.averaged if definition.averaged in result.values else f1
    is_share_of_rows = definition.average or (definition.is_binomial and not definition.per_day)
    is_plain = not (definition.by_amount or definition.describes_data or definition.needs is Needs.NO_LABELS)
    return metric if is_share_of_rows and is_plain else f1


def _bar(evaluation: Evaluation, window: str, one: Subject, metric: str, *, in_whole_model: str) -> float | None:
    """A floor on every value, else the whole model's floor, else its value."""
    whole_model = evaluation.windows[window].whole_model
    same = metric if metric in whole_model.values else _like(in_whole_model, whole_model)
    on_every_value = [floor for floor in evaluation.floors_on(window, one) if one.segment and not floor.labels.value]
    for floor in (*on_every_value, *evaluation.floors_on(window, Subject())):
        if floor.labels.metric == same and floor.is_ceiling == metric_named(metric).lower_is_better:
            return floor.limit
    return whole_model.values[same]


def _shortfall(result: SliceResult, metric: str, bar: float | None) -> float | None:
    value, counts, definition = result.values[metric], result.counts, metric_named(metric)
    if value is None or bar is None:
        return None
    by_outcome = {Outcome.TP: counts.tp, Outcome.FP: counts.fp, Outcome.FN: counts.fn, Outcome.TN: counts.tn}
    outcomes = (Outcome.TP, Outcome.FP) if counts.pooled else (*definition.hits, *definition.misses)
    gap = value - bar if definition.lower_is_better else bar - value
    return max(gap, 0) * sum(by_outcome[outcome] for outcome in outcomes)


class Mistake(NamedTuple):
    label: str
    decision: str
    rows: float
    share: float
    """Of the label's rows."""


class MatrixRow(NamedTuple):
    label: str
    rows: list[float]
    shares: list[float]


class Confusions(NamedTuple):
    commonest: list[Mistake]
    matrix: list[MatrixRow]
    """Of the classes with the most errors, if there are too many to draw."""
    classes: int
    baseline_accuracy: float | None
    """Of always choosing the commonest class."""


def confusions(window: WindowResult, *, of_class: str | None) -> Confusions | None:
    if window.confusion is None:
        return None
    names, rows = list(window.classes), np.array(window.confusion)
    by_label = rows.sum(1, keepdims=True)
    shares, wrong = rows / np.where(by_label > 0, by_label, 1), rows * (1 - np.eye(len(names)))
    if of_class:
        is_own = np.array(names) == of_class
        wrong = wrong * (is_own[:, None] | is_own)
    most_first = np.unravel_index(np.argsort(-wrong, axis=None, kind="stable")[:_MOST_CONFUSIONS], wrong.shape)
    drawn = np.sort(np.argsort(-(wrong.sum(0) + wrong.sum(1)), kind="stable")[:_MOST_CLASSES_IN_MATRIX])
    return Confusions(
        commonest=[
            Mistake(names[label], names[decision], float(rows[label, decision]), float(shares[label, decision]))
            for label, decision in zip(*most_first, strict=True)
            if wrong[label, decision]
        ],
        matrix=[MatrixRow(names[label], rows[label, drawn].tolist(), shares[label, drawn].tolist()) for label in drawn],
        classes=len(names),
        baseline_accuracy=float(by_label.max() / by_label.sum()) if by_label.any() else None,
    )
