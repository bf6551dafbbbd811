"""The daemon's signals and estimates for one model. They move on once in each step of five minutes."""

from datetime import datetime
from functools import partial

import numpy as np
from msgspec import msgpack
from msgspec.structs import replace

from monitor.alerting.lifecycle import Description, Finding
from monitor.alerting.outlook import Outlook, Risk
from monitor.alerting.risk import assess
from monitor.alerting.signal_facts import Breakdown, status_of
from monitor.alerting.signals import labels_have_stalled, signal_findings
from monitor.config.floors import Floor
from monitor.counting.model_counts import ModelCounts
from monitor.estimating.scorecard import window_estimate
from monitor.present.estimates import Estimates, Learned
from monitor.present.tally import Stored
from monitor.present.traffic import decision_of_cell
from monitor.present.watcher import Watched, Watcher
from monitor.results.outlook import Quantity, SignalStatus, WindowEstimate
from monitor.results.status import Evaluation, Verdict
from monitor.results.windows import Notice, NoticeKind
from monitor.scoring.arrays import Array
from monitor.scoring.counts import Plane
from monitor.scoring.lookback import Stall
from monitor.signals.follower import Habits
from monitor.signals.series import STEP_MINUTES
from monitor.signals.signal import Signal
from monitor.signals.stalls import stalls_of
from monitor.source.reader import Reader
from monitor.times import Span, minute_of

_HABITS, _WATCHED, _LEARNED = (("habits", 0), ("watched", 0), ("learned", 0))


class Present:
    def __init__(self, reader: Reader, stored: Stored, *, is_valid: bool) -> None:
        """Unless `stored` is valid for the model as it is now, only the habits are kept."""
        self._model = reader.model
        self._unsaved = {} if is_valid else {key: b"" for key in stored if key != _HABITS}
        stored = {key: content for key, content in stored.items() if key not in self._unsaved}
        habits = _decoded(stored, _HABITS, Habits) or Habits()
        self._watcher = Watcher(reader, stored, _decoded(stored, _WATCHED, Watched) or Watched(), habits)
        self._estimator = Estimates(reader, self._watcher.scores, _decoded(stored, _LEARNED, Learned))
        self._moment: tuple[int, ...] = ()
        self._findings: list[Finding] = []
        self._statuses: tuple[SignalStatus, ...] = ()
        self._labels_have_stalled = np.array(False)
        self._risks: dict[Floor, Risk] = {}
        self.stalls: list[Stall] = []
        self.estimates: dict[str, WindowEstimate] = {}
        self.notices: tuple[Notice, ...] = ()

    @classmethod
    def at(cls, counts: ModelCounts, now: datetime) -> Present:
        """For a one-off question."""
        present = cls(counts.reader, {}, is_valid=True)
        present.update(counts, now)
        return present

    def update(self, counts: ModelCounts, now: datetime) -> None:
        model, watcher = self._model, self._watcher
        step = minute_of(now) // STEP_MINUTES
        moment = (step, len(counts.slices), counts.slice_changes)
        if moment == self._moment or not model.watches_the_present:
            return
        learned, rows = self._estimator.learned, counts.by_prediction_time
        signals = watcher.look(rows, counts.slices, now, first=now, slice_changes=counts.slice_changes)
        self._conclude(signals, counts, now)
        self.estimates, self._risks, self.notices = {}, {}, ()
        if model.estimates:
            estimate = partial(self._estimate, counts, signals, now)
            if error := watcher.scores_error or watcher.attempts.error_of("the settled rows", estimate, step=step):
                self.notices = (Notice(NoticeKind.NO_OUTLOOK, f"There are no estimates. {error}"),)
        self._moment = moment

        self._unsaved |= {_HABITS: msgpack.encode(watcher.follower.habits), _WATCHED: msgpack.encode(watcher.watched)}
        if self._estimator.learned is not learned:
            self._unsaved[_LEARNED] = msgpack.encode(self._estimator.learned)
        for tally in watcher.tallies:
            self._unsaved |= tally.take_unsaved()

    def _conclude(self, signals: list[Signal], counts: ModelCounts, now: datetime) -> None:
        """Signals hold weeks of steps, so only what they say is kept until the next."""
        model, seconds = self._model, np.array(now.timestamp())
        wanted = [signal for signal in signals if signal.alert in model.signals]
        breakdown = Breakdown(counts.slices.names(), rows=partial(self._breakdown, counts))
        began = self._watcher.follower.habits.began
        self._findings = list(
            map(_described, signal_findings(model, wanted, seconds, began=began, breakdown=breakdown))
        )
        self._statuses, self._labels_have_stalled = tuple(map(status_of, wanted)), labels_have_stalled(signals, seconds)
        self.stalls = stalls_of(wanted, patience=model.scoring.lag_minutes)

    def added_to(self, evaluation: Evaluation) -> Evaluation:
        notices = (*evaluation.notices, *self.notices)
        return replace(evaluation, signals=self._statuses, estimates=self.estimates, notices=notices)

    def distrust(self) -> None:
        self._moment = ()

    def take_unsaved(self) -> Stored:
        unsaved, self._unsaved = self._unsaved, {}
        return unsaved

    @property
    def outlook(self) -> Outlook:
        return Outlook(
            signal_findings=lambda seconds: self._findings,
            labels_have_stalled=lambda seconds: self._labels_have_stalled,
            risks=lambda seconds: self._risks,
        )

    def _estimate(self, counts: ModelCounts, signals: list[Signal], now: datetime) -> None:
        model, segments, classes = self._model, counts.slices.names(), list(self._model.classes)
        windows = self._estimator.windows(counts.by_prediction_time, now, signals=signals, facts=counts.label_facts)
        for name, window in windows:
            self._risks |= assess(model, name, window)
            self.estimates[name] = window_estimate(window, model.scoring, segments=segments, classes=classes)

    def _breakdown(self, counts: ModelCounts, quantity: Quantity, span: Span) -> Array:
        if quantity is Quantity.SCORES:
            return self._watcher.scores.coarse_rows(span, slices=len(counts.slices))
        layout = self._model.layout
        cells = counts.by_prediction_time.confusion(span).cells(Plane.ROWS)
        *decisions, invalid = (cells @ np.eye(layout.classes + 1)[decision_of_cell(layout)]).T
        return np.transpose([sum(decisions), invalid] if quantity is Quantity.INVALID_RATE else decisions)


def _described(finding: Finding) -> Finding:
    description = Description("") if finding.verdict == Verdict.NONE else finding.describe()
    return finding._replace(describe=lambda: description)


def _decoded[T](stored: Stored, key: tuple[str, int], kind: type[T]) -> T | None:
    return msgpack.decode(stored[key], type=kind) if key in stored else None
