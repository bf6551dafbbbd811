"""One cycle's results: each window, and the notices that belong to none."""

from collections.abc import Sequence
from datetime import datetime, timedelta

import numpy as np
from msgspec.structs import replace

from monitor.alerting.outlook import Outlook
from monitor.alerting.snapshot import Snapshot
from monitor.counting.analyses import Analyses
from monitor.counting.analysis import areas_as_arrays
from monitor.counting.model_counts import ModelCounts
from monitor.results.status import Evaluation, FloorStatus
from monitor.results.windows import Notice, NoticeKind, WindowResult
from monitor.scoring.arrays import rounded
from monitor.scoring.counts import WHOLE_MODEL, Plane, rule_slices
from monitor.scoring.lookback import Stall
from monitor.scoring.notices import unmatched_labels
from monitor.scoring.scorecard import slice_results, whole_model_result
from monitor.text import suggest
from monitor.times import start_of


class CycleResults:
    def __init__(
        self,
        counts: ModelCounts,
        now: datetime,
        analyses: Analyses | None = None,
        *,
        outlook: Outlook | None = None,
        stalls: Sequence[Stall] = (),
    ) -> None:
        self._counts, self._model, self._now = counts, counts.model, now
        self._analyses = analyses or Analyses()
        self.snapshot = Snapshot(
            counts.model,
            counts.lookback(now, stalls),
            times=np.array(now.timestamp()),
            segments=counts.slices.names(),
            areas=lambda window: areas_as_arrays(self._analyses.by_window.get(window), slices=len(counts.slices)),
            outlook=outlook,
        )

    def evaluation(self, *, floors: tuple[FloorStatus, ...], cycle_seconds: float) -> Evaluation:
        model, now, newest_label = self._model, self._now, self._counts.newest_label
        return Evaluation(
            at=now.replace(microsecond=0),
            cycle_seconds=round(cycle_seconds, 4),
            interval=model.interval,
            threshold=model.threshold_at(now),
            newest_label_age=timedelta(seconds=now.timestamp() - newest_label) if newest_label else None,
            unreadable_times=self._counts.unreadable_times,
            notices=self.notices(),
            main_window=model.main_window,
            floors=floors,
            windows=self.windows(),
        )

    def windows(self) -> dict[str, WindowResult]:
        return {name: self.window(name) for name in self._model.windows}

    def window(self, name: str) -> WindowResult:
        model, scores = self._model, self.snapshot.window(name)
        analysis, curves_at = self._analyses.by_window.get(name), self._analyses.times.read_at.get(name)
        by_slice, confusion = slice_results(scores), scores.confusion.whole_model
        whole_model = by_slice[WHOLE_MODEL]
        if analysis and analysis.error:
            no_curves = Notice(NoticeKind.NO_CURVES, f"Curves could not be computed: {analysis.error}")
            whole_model = replace(whole_model, notices=(*whole_model.notices, no_curves))
        start, end = model.window_at(name, self._now)
        return WindowResult(
            start=start_of(start),
            end=start_of(end),
            whole_model=whole_model,
            invalid_by_reason={reason: int(rows) for reason, rows in confusion.invalid_by_reason.items()},
            curves_at=curves_at and curves_at.replace(microsecond=0),
            segments={
                segment: {names[index]: by_slice[index] for index in sorted(names, key=names.__getitem__)}
                for segment, names in self.snapshot.segments.items()
            },
            classes={
                class_: whole_model_result(self.snapshot.window(name, place))
                for place, class_ in enumerate(model.classes)
            },
            rules={
                rule: by_slice[index] for rule, index in zip(model.rules, rule_slices(len(model.rules)), strict=True)
            },
            rule_set=analysis.rule_set if analysis and not scores.guards.hidden("f1")[WHOLE_MODEL] else None,
            confusion=rounded(confusion.labeled(Plane.WEIGHTS).T).tolist() if model.classes else None,
        )

    def notices(self) -> tuple[Notice, ...]:
        found = []
        for role, rows in self._counts.unreadable_times.items():
            if rows:
                text = f"{rows:,} rows have a {role} that is not a readable time. `monitor check` shows examples."
                found.append(Notice(NoticeKind.UNREADABLE_TIMES, text))
        for unmatched in self.snapshot.lookback.label_facts.unmatched if len(self._model.labels) > 1 else ():
            if unmatched.labels:
                found.append(Notice(NoticeKind.UNMATCHED_LABELS, unmatched_labels(unmatched)))
        for floor in self._model.floors:
            values = self.snapshot.segments[floor.segment].values() if floor.segment else ()
            if floor.value and floor.value not in values:
                text = f"A floor names {floor.segment} = {floor.value}, which no row in the lookback has."
                found.append(
                    Notice(NoticeKind.ABSENT_VALUE, f"{text} {suggest(floor.value, values)}" if values else text)
                )
        return tuple(found)
