"""The signals and estimates of past cycles, for a backtest."""

from collections.abc import Iterator
from datetime import UTC, datetime
from functools import lru_cache, partial

from monitor.alerting.outlook import Outlook, Risks
from monitor.alerting.risk import assess
from monitor.alerting.signals import labels_have_stalled, signal_findings
from monitor.counting.past import PastCounts
from monitor.errors import SourceError
from monitor.estimating.window import EstimatedWindow
from monitor.present.estimates import Estimates
from monitor.present.watcher import Watched, Watcher
from monitor.signals.follower import Habits
from monitor.signals.series import STEP_MINUTES
from monitor.signals.stalls import stalls_of
from monitor.source.reader import Reader
from monitor.times import minute_of

_HOURS_AT_ONCE = 26  # A batch of cycles is up to a day long.


class PastPresent:
    """Rows are taken to have landed at their time, since nothing records when they did."""

    def __init__(self, reader: Reader, past: PastCounts, *, first: datetime, last: datetime) -> None:
        self._model, self._past = reader.model, past
        watcher = Watcher(reader, {}, Watched(), Habits(began=minute_of(first) // STEP_MINUTES))
        self._signals = watcher.look(past.known_at(last, in_full=True), past.slices, last, first=first)
        if error := next(watcher.attempts.errors(), None):
            raise SourceError(error)
        self._estimates = Estimates(reader, watcher.scores)
        signals = [signal for signal in self._signals if signal.alert in self._model.signals]
        self.stalls = stalls_of(signals, patience=self._model.scoring.lag_minutes)
        self.outlook = Outlook(
            signal_findings=partial(signal_findings, self._model, signals, began=watcher.follower.habits.began),
            labels_have_stalled=partial(labels_have_stalled, self._signals),
            risks=lru_cache(_HOURS_AT_ONCE)(self._risks),
        )

    def windows(self, now: datetime) -> Iterator[tuple[str, EstimatedWindow]]:
        """From what was known then. It is cheapest to ask in the order of time."""
        counts, facts = self._past.known_at(now), self._past.label_facts
        return self._estimates.windows(counts, now, signals=self._signals, facts=facts)

    def _risks(self, seconds: float) -> Risks:
        if not self._past.has_label_times:  # Every label counts as known at once, which leaves nothing to estimate.
            return {}
        windows = self.windows(datetime.fromtimestamp(seconds, UTC))
        return {floor: risk for name, window in windows for floor, risk in assess(self._model, name, window).items()}
