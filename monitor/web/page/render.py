"""The overview, a model's page, and the offline report."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from monitor.config.settings import Settings
from monitor.results.addresses import PageAddress
from monitor.results.alerts import Alert, Subject, worst_first
from monitor.results.comparisons import Comparison
from monitor.results.status import Health, ModelReport
from monitor.store.database import Store
from monitor.store.incidents import read_incidents
from monitor.store.status import read_reports
from monitor.text import suggest
from monitor.web.page.focus import Focus, focus_of
from monitor.web.page.incidents import open_incidents, past_incidents
from monitor.web.page.model_view import ModelView
from monitor.web.page.slice_history import SliceHistories
from monitor.web.page.templating import render

_QUICKEST_REFRESH, _SLOWEST_REFRESH = timedelta(seconds=2), timedelta(seconds=15)


class OverviewRow(NamedTuple):
    """A row of the overview."""

    name: str
    report: ModelReport
    focus: Focus | None

    @property
    def worst_alert(self) -> Alert | None:
        return next((alert for alert in worst_first(self.report.status.alerts) if alert.is_firing), None)

    @property
    def address(self) -> PageAddress:
        if not (focus := self.focus):
            return PageAddress(model=self.name)
        subject = focus.subject if self.report.status.alerts else Subject()
        metric = focus.metric if subject == focus.subject else None
        return PageAddress(model=self.name, window=focus.window, metric=metric, subject=subject)


class Compared(NamedTuple):
    model: str
    comparison: Comparison
    is_outdated: bool

    def involves(self, model: str) -> bool:
        return self.model == model or (self.comparison.paired and self.comparison.b == model)


class Page:
    """For one config."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self._store, self.settings = store, settings
        self._slice_histories = SliceHistories(store, settings.models)

    def render(self, address: PageAddress, now: datetime, *, refused_config: str | None) -> str:
        models = self.settings.models
        period = min(_SLOWEST_REFRESH, *(model.interval for model in models.values()))
        shared = {"now": now, "refresh": max(period, _QUICKEST_REFRESH), "refused_config": refused_config}
        if address.model is None and len(models) > 1:
            return render("overview.html", **shared, **_overview(read_reports(self._store, list(models), now)))
        name = address.model or next(iter(models))
        if name not in models:
            past = past_incidents(list(read_incidents(self._store, name)), Subject())
            return render("gone.html", **shared, name=name, past=past, suggestion=suggest(name, models))
        deployed = [first for first, shadows in self.settings.shadows.items() if name in (one.name for one in shadows)]
        reports = read_reports(self._store, [name, *deployed], now)
        view = ModelView(
            store=self._store,
            name=name,
            report=reports[name],
            now=now,
            asked=address,
            slice_histories=self._slice_histories,
        )
        compared = [one for one in _compared(reports) if one.involves(name)]
        return render("model.html", **shared, model=view, compared=compared)


def render_report(store: Store, names: Sequence[str], now: datetime) -> str:
    reports = read_reports(store, names, now)
    views = (
        ModelView(store=store, name=one.name, report=one.report, now=now, asked=PageAddress())
        for one in _standings(reports)
    )
    return render("report.html", now=now, refresh=None, refused_config=None, views=views, **_overview(reports))


def _overview(reports: Mapping[str, ModelReport]) -> dict[str, object]:
    standings = _standings(reports)
    incidents = [
        (one.report, incident) for one in standings for incident in open_incidents(one.report.status.alerts)[:1]
    ]
    return {"standings": standings, "incidents": incidents, "compared": list(_compared(reports))}


def _standings(reports: Mapping[str, ModelReport]) -> list[OverviewRow]:
    """The worst first."""
    standings = []
    for name, report in reports.items():
        status = report.status
        standings.append(OverviewRow(name, report, focus_of(status, status.evaluation) if status.evaluation else None))
    order = list(Health)
    return sorted(standings, key=lambda one: (order.index(one.report.health), one.focus.margin if one.focus else 0))


def _compared(reports: Mapping[str, ModelReport]) -> Iterable[Compared]:
    for name, report in reports.items():
        for comparison in report.status.evaluation.comparisons if report.status.evaluation else ():
            yield Compared(name, comparison, report.is_outdated)
