"""A model's results and alerts as gauges."""

from collections.abc import Callable, Sequence
from functools import partial

from monitor.results.alerts import Alert, Severity
from monitor.results.outlook import Estimate, SignalState, SignalStatus, WindowEstimate
from monitor.results.status import Evaluation
from monitor.results.windows import SliceResult, WindowResult
from monitor.web import gauges
from monitor.web.exposition import Exposition, Rendered
from monitor.web.gauges import Breakdown, Family, MetricFamilies

type Labels = dict[str, str]


def result_gauges(model: str, evaluation: Evaluation) -> Rendered:
    exposition, labels = Exposition(), {"model": model}
    exposition.add(gauges.THRESHOLD, labels, evaluation.threshold)
    if evaluation.newest_label_age is not None:
        exposition.add(gauges.NEWEST_LABEL_AGE, labels, evaluation.newest_label_age.total_seconds())
    for column, rows in evaluation.unreadable_times.items():
        exposition.add(gauges.UNREADABLE_TIME_ROWS, labels | {"column": column}, rows)
    for floor in evaluation.floors:
        family = gauges.CEILING if floor.is_ceiling else gauges.FLOOR
        exposition.add(family, labels | floor.labels.as_mapping(), floor.limit)
    for name, window in evaluation.windows.items():
        _add_window(exposition, labels | {"window": name}, window)
    for name, estimate in evaluation.estimates.items():
        _add_estimates(exposition, labels | {"window": name}, estimate)
    for signal in evaluation.signals:
        _add_signal(exposition, labels, signal)
    return exposition.render()


def _add_estimates(exposition: Exposition, labels: Labels, window: WindowEstimate) -> None:
    def add(breakdown: Breakdown, own_labels: Labels, estimate: Estimate) -> None:
        _add_metrics(exposition, partial(gauges.of_estimate, breakdown), labels | own_labels, estimate)

    exposition.add(gauges.LABELED_SO_FAR, labels, window.whole_model.label_coverage)
    add(Breakdown.WHOLE_MODEL, {}, window.whole_model)
    for segment, values in window.segments.items():
        for value, estimate in values.items():
            add(Breakdown.SEGMENT, {"segment": segment, "value": value}, estimate)
    for name, estimate in window.classes.items():
        add(Breakdown.CLASS, {"class": name}, estimate)


def _add_signal(exposition: Exposition, labels: Labels, signal: SignalStatus) -> None:
    labels = labels | {"alert": signal.alert.value, "quantity": signal.quantity.value}
    labels |= {"source": signal.source} if signal.source else {}
    if signal.state is not SignalState.NO_VERDICT:
        exposition.add(gauges.SIGNAL_UNUSUAL, labels, signal.state is SignalState.UNUSUAL)
    exposition.add(gauges.SIGNAL_VALUE, labels, signal.value)
    exposition.add(gauges.SIGNAL_USUAL, labels, signal.usual)


def _add_window(exposition: Exposition, labels: Labels, window: WindowResult) -> None:
    exposition.add(gauges.PROVISIONAL, labels, window.whole_model.provisional)
    exposition.add(gauges.CURVES_TIMESTAMP, labels, window.curves_at.timestamp() if window.curves_at else None)
    for reason, rows in window.invalid_by_reason.items():
        exposition.add(gauges.INVALID_ROWS, labels | {"reason": reason.value}, rows)
    _add_slice(exposition, Breakdown.WHOLE_MODEL, labels, window.whole_model)
    for segment, values in window.segments.items():
        for value, result in values.items():
            _add_slice(exposition, Breakdown.SEGMENT, labels | {"segment": segment, "value": value}, result)
    for name, result in window.classes.items():
        _add_slice(exposition, Breakdown.CLASS, labels | {"class": name}, result)
    for name, result in window.rules.items():
        _add_slice(exposition, Breakdown.RULE, labels | {"rule": name}, result)
    for name, share in window.rule_set.rules.items() if window.rule_set else ():
        exposition.add(gauges.UNIQUE_POSITIVES, labels | {"rule": name}, share.unique_positives)
        exposition.add(gauges.F1_WITHOUT, labels | {"rule": name}, share.f1_without)


def _add_slice(exposition: Exposition, breakdown: Breakdown, labels: Labels, result: SliceResult) -> None:
    for outcome, rows in result.counts.by_outcome.items():
        exposition.add(gauges.rows_of(breakdown), labels | {"outcome": outcome}, rows)
    _add_metrics(exposition, partial(gauges.of_metric, breakdown), labels, result)


def _add_metrics(
    exposition: Exposition, families_of: Callable[[str], MetricFamilies], labels: Labels, result: SliceResult | Estimate
) -> None:
    values: list[tuple[Family, float | None]] = []
    for metric, value in result.values.items():
        families = families_of(metric)
        values.append((families.value, value))
        if families.bounds and metric in result.intervals:
            values += zip(families.bounds, result.intervals[metric], strict=True)
    exposition.add_all(labels, values)


def alert_gauges(model: str, alerts: Sequence[Alert]) -> Rendered:
    exposition = Exposition()
    for alert in alerts:
        labels = {
            "model": model,
            "alert": alert.name.value,
            "severity": alert.severity.value,
            "state": alert.state.value,
        }
        exposition.add(gauges.ALERT, labels | alert.labels.as_mapping(), 1)
    for severity in Severity:
        firing = sum(alert.is_firing and alert.severity is severity for alert in alerts)
        exposition.add(gauges.ALERTS_FIRING, {"model": model, "severity": severity.value}, firing)
    return exposition.render()
