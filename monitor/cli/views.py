"""Results as tables and sentences."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby

from monitor.cli.output import heading, say, table
from monitor.results.alerts import Alert, Severity, worst_first
from monitor.results.comparisons import Comparison
from monitor.results.outlook import SignalState, SignalStatus, WindowEstimate
from monitor.results.status import Evaluation, ModelReport
from monitor.results.windows import RuleSet, SliceResult, WindowResult
from monitor.text import format_count, format_estimate, format_exact, format_value
from monitor.times import minute_of, readable_time

_LISTED = 12
_COLOURS = {Severity.CRITICAL: "red", Severity.WARNING: "yellow"}


def results_table(titles: list[str], named: Iterable[tuple[list[str], SliceResult]]) -> None:
    """A row for each result, after its names. The last result decides the columns."""
    if not (named := list(named)):
        return
    _, last = named[-1]
    has_invalid = any(result.counts.invalid for _, result in named)
    outcomes = [outcome for outcome in last.counts.by_outcome if has_invalid or outcome != "invalid"]

    def score(result: SliceResult, metric: str) -> str:
        value = result.values.get(metric)
        return format_value(value) + ("*" if result.provisional and value is not None else "")

    def cells(result: SliceResult) -> list[str]:
        counts = result.counts.by_outcome
        return [
            *(score(result, one) for one in last.lead_metrics),
            *(format_count(counts.get(one, 0)) for one in outcomes),
        ]

    headers = [*titles, *(metric.replace("_", "\n") for metric in last.lead_metrics), *outcomes]
    table(headers, ([*names, *cells(result)] for names, result in named), left=len(titles))


def show_windows(windows: Mapping[str, WindowResult]) -> None:
    results_table(["window"], (([name], window.whole_model) for name, window in windows.items()))
    _show_notices(
        (f"{name}*" if window.whole_model.provisional else name, notice.text)
        for name, window in windows.items()
        for notice in window.whole_model.notices
    )


def _show_notices(named_texts: Iterable[tuple[str, str]]) -> None:
    """Each text once, after the names of all that it is about."""
    names_by_text: dict[str, list[str]] = {}
    for name, text in named_texts:
        names_by_text.setdefault(text, []).append(name)
    for text, names in names_by_text.items():
        say(f"{', '.join(names)}: {text}", colour="yellow", indented=True)
    if names_by_text:
        say()


def show_estimates(windows: Mapping[str, WindowEstimate]) -> None:
    estimates = {name: window.whole_model for name, window in windows.items() if window.whole_model.label_coverage != 1}
    if defined := {name: estimate for name, estimate in estimates.items() if estimate.intervals}:
        metrics = next(iter(defined.values())).lead_metrics
        rows = (
            [
                name,
                *(format_estimate(one.values[metric], one.intervals.get(metric)) for metric in metrics),
                f"{one.label_coverage:.0%}",
            ]
            for name, one in defined.items()
        )
        table(["estimate", *metrics, "labeled"], rows)
    _show_notices((f"{name} estimate", notice.text) for name, one in estimates.items() for notice in one.notices)


def _show_signals(signals: Sequence[SignalStatus]) -> None:
    if judged := [signal for signal in signals if signal.state is not SignalState.NO_VERDICT]:
        rows = ([one.subject, one.state, *one.figures] for one in judged)
        table(["signal", "state", "last 24h", "usual"], rows, left=2)
    _show_notices((f"{signal.subject} signal", text) for signal, text in _first_notices(signals))


def _first_notices(signals: Sequence[SignalStatus]) -> Iterator[tuple[SignalStatus, str]]:
    """For each alert and source whose first signal, which is the widest, has no verdict."""
    for _, own in groupby(signals, key=lambda signal: (signal.alert, signal.source)):
        if text := (first := next(own)).notice:
            yield first, text


def show_status(reports: Mapping[str, ModelReport]) -> None:
    for name, report in reports.items():
        status = report.status
        _show_heading(name, status.evaluation, is_stale=report.is_stale)
        if status.error:
            say(f"The last cycle failed: {status.error}", colour="red", indented=True)
        for notice in report.notices:
            say(notice.text, colour="yellow", indented=True)
        say()
        if evaluation := status.evaluation:
            show_windows(evaluation.windows)
            show_estimates(evaluation.estimates)
            _show_signals(evaluation.signals)
            _show_breakdowns(evaluation.main_window, evaluation.windows[evaluation.main_window])
        show_alerts(status.alerts)
    for name, report in reports.items():
        for comparison in report.status.evaluation.comparisons if report.status.evaluation else ():
            show_comparison(comparison, of_model=name)


def show_comparison(comparison: Comparison, *, of_model: str | None = None) -> None:
    title = f"{of_model}, {comparison.title}" if of_model and comparison.segment else comparison.title
    heading(f"{title}, over the {comparison.window} to {readable_time(comparison.end)}")
    rows = [
        [metric, format_value(one.a), format_value(one.b), one.figure, comparison.in_words(one.verdict)]
        for metric, one in comparison.metrics.items()
    ]
    table(["metric", comparison.a, comparison.b, "difference, 95% interval", "verdict"], rows)
    say(comparison.basis, indented=True)
    for notice in comparison.notices:
        say(notice.text, colour="yellow", indented=True)
    say()


def _show_heading(name: str, evaluation: Evaluation | None, *, is_stale: bool) -> None:
    if evaluation is None:
        heading(f"{name}: no results yet")
        return
    threshold = "" if evaluation.threshold is None else f", threshold {format_exact(evaluation.threshold)}"
    heading(f"{name}: as of {readable_time(evaluation.at)}{threshold}{' (stale)' if is_stale else ''}")
    end = evaluation.windows[evaluation.main_window].end
    if minute_of(end) != minute_of(evaluation.at):
        say(f"Windows end at {readable_time(end)}, to let labels mature.", indented=True)


def show_alerts(alerts: Sequence[Alert]) -> None:
    diagnosed = set()
    for alert in worst_first(alerts)[:_LISTED]:
        text = f"{alert.state.upper()} {alert.name} since {readable_time(alert.timer.since)}: {alert.summary}"
        say(text, colour=_COLOURS[alert.severity] if alert.is_firing else None, indented=True)
        if (diagnosis := alert.diagnosis) and alert.labels not in diagnosed:
            diagnosed.add(alert.labels)
            remedy = [diagnosis.remedy.text] if diagnosis.remedy else []
            say(" ".join([diagnosis.beginning, *(change.text for change in diagnosis.changes), *remedy]), indented=True)
    if len(alerts) > _LISTED:
        say(f"And {len(alerts) - _LISTED} more; --json has them all.", indented=True)
    if alerts:
        say()


def _show_breakdowns(name: str, window: WindowResult) -> None:
    def size(item: tuple[str, SliceResult]) -> float:
        _, result = item
        return result.counts.tp + result.counts.fp + result.counts.fn

    for title, results in [*window.segments.items(), ("class", window.classes), ("rule", window.rules)]:
        largest = sorted(results.items(), key=size, reverse=True)[:_LISTED]
        results_table([f"{title}, {name}"], (([value], result) for value, result in largest))
        if len(results) > _LISTED:
            say(f"And {len(results) - _LISTED} smaller ones; --json has them all.", indented=True)
            say()
    if window.rule_set:
        _show_rule_set(name, window.rule_set)


def _show_rule_set(window: str, rule_set: RuleSet) -> None:
    shares = [
        [name, format_count(share.unique_positives), format_value(share.f1_without)]
        for name, share in rule_set.rules.items()
    ]
    table([f"rule, {window}", "only it catches", "set's f1 without it"], shares)
    if (subset := rule_set.best_subset).drop:
        change = f"from {format_value(rule_set.f1)} to {format_value(subset.f1)}"
        say(f"Dropping {', '.join(subset.drop)} would take the rule set's f1 {change}.", indented=True)
        say()
