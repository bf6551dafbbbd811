"""Alerts as incidents: a floor's warning and its critical alert are one."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

from monitor.results.addresses import PageAddress
from monitor.results.alerts import Alert, AlertLabels, AlertName, Severity, State, Subject, worst, worst_first
from monitor.results.diagnoses import Diagnosis

MOST_LISTED = 200


@dataclass(frozen=True)
class Incident:
    alerts: list[Alert]

    @property
    def lead(self) -> Alert:
        """The one that speaks for them."""
        return max(self.alerts, key=lambda alert: (bool(alert.timer.fired_at), alert.severity is Severity.CRITICAL))

    @property
    def severity(self) -> Severity | None:
        """None while it is pending."""
        return worst(alert.severity for alert in self.alerts if alert.timer.fired_at)

    @property
    def names(self) -> list[AlertName]:
        return list(dict.fromkeys(alert.name for alert in self.alerts))

    @property
    def address(self) -> PageAddress:
        return PageAddress.of(self.lead)

    @property
    def noticed_at(self) -> datetime:
        return min(alert.timer.since for alert in self.alerts)

    @property
    def fired_at(self) -> datetime | None:
        return min((alert.timer.fired_at for alert in self.alerts if alert.timer.fired_at), default=None)

    @property
    def ended_at(self) -> datetime | None:
        ends = [alert.resolved_at for alert in self.alerts]
        return max(end for end in ends if end) if all(ends) else None

    @property
    def ending(self) -> State:
        """Of the alert that lasted longest."""
        return max(self.alerts, key=lambda alert: (alert.resolved_at, alert.state is State.RETIRED)).state

    @property
    def diagnosis(self) -> Diagnosis | None:
        return max((alert.diagnosis for alert in self.alerts if alert.diagnosis), key=lambda one: one.at, default=None)


def _key(alert: Alert) -> tuple[AlertName, AlertLabels]:
    return AlertName.BELOW_FLOOR if alert.name.is_breach_of_floor else alert.name, alert.labels


def open_incidents(alerts: Iterable[Alert]) -> list[Incident]:
    """The worst first."""
    by_key: dict[tuple[AlertName, AlertLabels], list[Alert]] = {}
    for alert in worst_first(alerts):
        by_key.setdefault(_key(alert), []).append(alert)
    return list(map(Incident, by_key.values()))


@dataclass(frozen=True)
class PastIncidents:
    title: str
    newest: list[Incident]
    total: int


def past_incidents(alerts: Sequence[Alert], subject: Subject) -> list[PastIncidents]:
    """The whole model's are listed apart, so that those of a hundred segment values can't crowd them out."""
    own = str(subject) or "The whole model"
    by_title: dict[str, list[Incident]] = {own: [], "Segment values, classes and rules": []}
    _, others = by_title
    totals: Counter[str] = Counter()
    for incident in reversed(_merged(alerts)):
        is_own = incident.lead.labels.about == subject
        if is_own or subject.is_whole_model:
            title = own if is_own else others
            totals[title] += 1
            if totals[title] <= MOST_LISTED:
                by_title[title].append(incident)
    return [PastIncidents(title, newest, totals[title]) for title, newest in by_title.items() if newest]


def _merged(alerts: Iterable[Alert]) -> list[Incident]:
    """Oldest first. An alert joins the last incident of its kind if that had not ended when it fired."""
    incidents: list[Incident] = []
    last: dict[tuple[AlertName, AlertLabels], Incident] = {}
    for alert in sorted(alerts, key=lambda alert: alert.fired_at):
        incident = last.get(_key(alert))
        if incident and (incident.ended_at is None or alert.fired_at < incident.ended_at):
            incident.alerts.append(alert)
        else:
            last[_key(alert)] = Incident([alert])
            incidents.append(last[_key(alert)])
    return incidents
