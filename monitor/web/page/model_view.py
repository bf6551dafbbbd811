"""All that one model's page shows."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import NamedTuple

from msgspec.structs import replace

from monitor.present.traffic import STORED_PARTS, HourlyTraffic
from monitor.results.addresses import PageAddress
from monitor.results.alerts import Alert, Subject
from monitor.results.curves import Analysis
from monitor.results.documents import Json
from monitor.results.history import Record
from monitor.results.status import Evaluation, ModelReport
from monitor.results.windows import SliceResult, WindowResult
from monitor.scoring.counts import POSITIVE_CLASS
from monitor.store.database import Store
from monitor.store.history import Selection, read_history
from monitor.store.incidents import read_incidents
from monitor.store.states import read_analyses, read_present
from monitor.text import printable
from monitor.times import minute_of
from monitor.web.page import charts
from monitor.web.page.breakdowns import Breakdown, Confusions, breakdowns, confusions
from monitor.web.page.focus import focus_of, result_of, shown_metrics
from monitor.web.page.incidents import Incident, PastIncidents, open_incidents, past_incidents
from monitor.web.page.slice_history import SliceHistories

SPANS = {"24h": timedelta(days=1), "7d": timedelta(days=7), "30d": timedelta(days=30), "1y": timedelta(days=365)}
_USUAL_SPAN = "30d"
_EVERY_CYCLE_FOR = timedelta(hours=3)
_SHOWN_BEFORE_A_FALL = 3
"""Times its age."""


class NamedCurve(NamedTuple):
    class_: str | None
    chart: Json


class WindowView(NamedTuple):
    name: str
    results: WindowResult
    result: SliceResult | None
    """The subject's."""
    metrics: list[str]
    histories: dict[str, Json | None]
    """By metric."""
    curves: list[NamedCurve]
    breakdowns: list[Breakdown]
    confusions: Confusions | None


@dataclass(frozen=True, kw_only=True)
class ModelView:
    store: Store
    name: str
    report: ModelReport
    now: datetime
    asked: PageAddress
    slice_histories: SliceHistories | None = None
    """None in the offline report, which has every window and metric of the whole model instead."""

    @property
    def evaluation(self) -> Evaluation:
        assert self.report.status.evaluation, "only a model with results has windows"
        return self.report.status.evaluation

    @cached_property
    def subject(self) -> Subject:
        asked, evaluation = self.asked.subject, self.report.status.evaluation
        parts = {Subject(segment=asked.segment, value=asked.value, rule=asked.rule), Subject(class_=asked.class_)}
        exists = evaluation and all(result_of(evaluation, evaluation.main_window, part) for part in parts)
        return asked if exists and not (asked.rule and asked.class_) else Subject()

    @cached_property
    def address(self) -> PageAddress:
        """With a choice made wherever none was asked for, or what was asked for is not there."""
        asked, status, evaluation = self.asked, self.report.status, self.evaluation
        focus = focus_of(status, evaluation, among=None if self.subject.is_whole_model else self.subject)
        window = asked.window if asked.window in evaluation.windows else focus.window
        like_it = result_of(evaluation, window, Subject(class_=self.subject.class_))
        assert like_it
        choices = (asked.metric, focus.metric, f"{focus.metric}_macro", like_it.lead_metrics[-1])
        metric = next(metric for metric in choices if metric in like_it.values)
        span = asked.span if asked.span in SPANS else None
        return PageAddress(model=self.name, window=window, metric=metric, subject=self.subject, span=span)

    @property
    def absences(self) -> Iterator[str]:
        """What the link names that the model does not have, or no longer has."""
        asked, shown = self.asked, self.address
        if asked.subject != shown.subject:
            yield f"There are no results for {asked.subject}, so this is the whole model."
        if asked.window not in (None, shown.window):
            yield printable(f"There is no window {asked.window}, so this is {shown.window}.")
        if asked.metric not in (None, shown.metric):
            yield printable(f"There is no metric {asked.metric} here, so this is {shown.metric}.")

    @cached_property
    def incidents(self) -> list[Incident]:
        every = open_incidents(self.report.status.alerts)
        return [one for one in every if self.subject.is_whole_model or one.lead.labels.about == self.subject]

    @cached_property
    def past_incidents(self) -> list[PastIncidents]:
        return past_incidents(self._past_alerts, self.subject)

    @cached_property
    def span(self) -> str:
        """Unless one is asked for, the shortest that shows a fall with some time before it."""
        onsets = [one.diagnosis.onset for one in self.incidents if one.diagnosis]
        if self.address.span or not (onsets and all(onsets)):
            return self.address.span or _USUAL_SPAN
        results = self.evaluation.windows[str(self.address.window)]
        age = results.end - min(onset.earliest for onset in onsets if onset)
        needed = age + _SHOWN_BEFORE_A_FALL * max(age, results.end - results.start)
        return next((name for name, span in SPANS.items() if needed <= span < SPANS[_USUAL_SPAN]), _USUAL_SPAN)

    @cached_property
    def axis(self) -> charts.TimeAxis:
        """It runs on to the present while results are stale, so that they show as ending early."""
        evaluation = self.evaluation
        end = max(self.now.replace(second=0, microsecond=0), evaluation.at) if self.report.is_stale else evaluation.at
        return charts.TimeAxis(evaluation.windows[evaluation.main_window].end - SPANS[self.span], end)

    @property
    def windows(self) -> list[WindowView]:
        """The chosen one first."""
        chosen = str(self.address.window)
        names = [chosen] if self.slice_histories else dict.fromkeys([chosen, *self.evaluation.windows])
        return list(map(self._window, names))

    @property
    def traffic_charts(self) -> list[Json]:
        if self.store.format in ("0001", "0002"):
            return []
        start, end = minute_of(self.axis.start), minute_of(self.evaluation.at)
        classes = self.evaluation.windows[self.evaluation.main_window].classes
        traffic = HourlyTraffic.of(read_present(self.store, self.name, like=STORED_PARTS), (start, end))
        return charts.traffic_charts(traffic, self.axis, self._past_alerts, has_sides=not classes) if traffic else []

    def _window(self, name: str) -> WindowView:
        evaluation, subject, metric = self.evaluation, self.subject, str(self.address.metric)
        results, result = evaluation.windows[name], result_of(evaluation, name, subject)
        metrics = shown_metrics(evaluation, subject, result or results.classes[str(subject.class_)])
        history = self._history(name, result)
        tables = list(breakdowns(evaluation, self.report.status.alerts, name, metric)) if subject.is_whole_model else []
        return WindowView(
            name=name,
            results=results,
            result=result,
            metrics=list(dict.fromkeys([*metrics, metric])),
            histories={
                one: charts.history_chart(history, one, self.axis, alerts=self._past_alerts, incidents=self.incidents)
                for one in ([metric] if self.slice_histories else dict.fromkeys([metric, *metrics]))
            },
            curves=list(self._curves(name, tables)),
            breakdowns=tables,
            confusions=None if subject.segment else confusions(results, of_class=subject.class_),
        )

    def _history(self, window: str, result: SliceResult | None) -> charts.History:
        evaluation, subject = self.evaluation, self.subject
        records = self._recorded(window) if subject.is_whole_model else self._restated(window, result)
        estimates = [charts.Estimated(one.evaluated_at, one.estimate) for one in records if one.estimate]
        if not estimates or estimates[-1].at != evaluation.at:
            estimates.append(charts.Estimated(evaluation.at, evaluation.open_estimate(window, subject)))
        return charts.History(subject, window, records, estimates, evaluation.interval)

    def _recorded(self, window: str) -> list[Record]:
        every_cycle_for = SPANS["24h"] if self.span == "24h" else _EVERY_CYCLE_FOR
        since = self.evaluation.at - every_cycle_for
        records = read_history(self.store, self.name, Selection(window, start=self.axis.start, landmarks_before=since))
        return [record for record in records if record.evaluated_at <= self.evaluation.at]

    def _restated(self, window: str, result: SliceResult | None) -> list[Record]:
        assert self.slice_histories
        evaluation, results = self.evaluation, self.evaluation.windows[window]
        records = self.slice_histories.records(
            self.name, window, self.subject, after=self.axis.start, before=evaluation.at
        )
        if result:
            at, threshold = evaluation.at, evaluation.threshold
            records.append(
                Record(
                    evaluated_at=at,
                    window=window,
                    threshold=threshold,
                    start=results.start,
                    end=results.end,
                    result=result,
                )
            )
        limits = evaluation.limits(window, self.subject)
        return [replace(record, limits=limits) for record in records]

    def _curves(self, window: str, tables: list[Breakdown]) -> Iterator[NamedCurve]:
        """A binary model's, or those of the classes with the most harm first."""
        results, subject = self.evaluation.windows[window], self.subject
        if subject.segment or subject.rule or window not in self._analyses:
            return
        by_harm: list[str | None] = [row.subject.class_ for table in tables for row in table.rows if row.subject.class_]
        places = {name: place for place, name in enumerate(results.classes)}
        for name in by_harm or [subject.class_]:
            curve = self._analyses[window].curves.get(places[name] if name else POSITIVE_CLASS)
            result = results.classes[name] if name else results.whole_model
            if chart := charts.curve_chart(curve, result, threshold=self.evaluation.threshold):
                yield NamedCurve(name, chart)

    @cached_property
    def _analyses(self) -> dict[str, Analysis]:
        with self.store.transaction(write=False) as connection:
            return read_analyses(connection, self.name)

    @cached_property
    def _past_alerts(self) -> list[Alert]:
        return list(read_incidents(self.store, self.name))
