"""Everything that a cycle has to say about a model's alerts."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from monitor.alerting.checks import CHECKS
from monitor.alerting.dispersion import Dispersions
from monitor.alerting.floors import JudgedFloor, unmeasured, waits_of_warning
from monitor.alerting.lifecycle import Description, Finding, Waits
from monitor.alerting.risk import at_risk
from monitor.alerting.snapshot import Snapshot
from monitor.alerting.watches import watches
from monitor.config.model import Model
from monitor.results.alerts import Alert, AlertLabels, AlertName
from monitor.results.status import Verdict

_FAILURES_UNTIL_DOWN = 3


class Judgement(NamedTuple):
    floors: list[JudgedFloor]
    findings: list[Finding]


class Judge:
    """Judges a model cycle after cycle. It remembers only what is dear to work out: each floor's dispersion."""

    def __init__(self, model: Model) -> None:
        self._watches = watches(model)
        self._dispersions = Dispersions()

    def judge(self, snapshot: Snapshot) -> Judgement:
        floors = [JudgedFloor.of(watch, snapshot, self._dispersions) for watch in self._watches]
        of_floors = [finding for floor in floors for finding in floor.findings()]
        of_checks = [finding for check in CHECKS for finding in check(snapshot)]
        of_the_present: list[Finding] = []
        if outlook := snapshot.outlook:
            of_the_present += outlook.signal_findings(snapshot.times)
            of_the_present += (finding for floor in floors for finding in at_risk(floor, snapshot, outlook))
        return Judgement(floors, [*of_floors, *of_checks, *of_the_present])

    def without_source(self, alerts: Iterable[Alert], *, failures: int, error: str) -> list[Finding]:
        """For a cycle that could read nothing, after so many in a row. Other alerts stay as they are."""
        is_down = Verdict.BREACHED if failures >= _FAILURES_UNTIL_DOWN else Verdict.NONE
        summary = f"{failures} cycles in a row could not read the source: {error}"
        findings = [Finding(AlertName.SOURCE_DOWN, AlertLabels(), is_down, lambda: Description(summary))]
        for watch in self._watches:
            if watch.floor.on_whole_model:
                findings.append(unmeasured(watch, has_verdict=False, reason=lambda: "The source cannot be read."))
        found = {(finding.name, finding.labels) for finding in findings}
        return [*findings, *self._unjudged(alert for alert in alerts if (alert.name, alert.labels) not in found)]

    def _unjudged(self, alerts: Iterable[Alert]) -> Iterator[Finding]:
        """No verdict for each, unless its floor has left the config."""
        by_labels = {watch.labels: watch for watch in self._watches}
        for alert in alerts:
            watch = by_labels.get(alert.labels) or by_labels.get(replace(alert.labels, value=None))
            if watch or alert.labels.metric is None:
                waits = waits_of_warning(watch.floor, watch.window_minutes) if watch else Waits()
                yield Finding(alert.name, alert.labels, Verdict.NONE, lambda: Description(""), waits, alert.severity)
