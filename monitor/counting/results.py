"""One cycle's readings of a model, and its windows as the status document gives them."""

from datetime import UTC, datetime
from typing import Any

import numpy as np

from monitor.alerting.verdicts import SegmentNames
from monitor.counting.books import Books
from monitor.scoring.counts import INVALID_REASONS, Array, rounded, rows
from monitor.scoring.formulas import AREAS
from monitor.scoring.notices import has_notices, notices
from monitor.scoring.reading import Reading
from monitor.scoring.scorecard import entries
from monitor.text import suggest
from monitor.times import format_time, start_of


class Results:
    def __init__(self, books: Books, now: datetime) -> None:
        self._books, self._model = books, books.model
        self.past = books.present(now)
        self._readings: dict[tuple[str, int | None], Reading] = {}
        held = rows(self.past.counts(0, self.past.depth)).sum(-1)
        self.segments: SegmentNames = {
            segment: {slot: name for slot, name in names.items() if held[slot] or slot in books.emptied}
            for segment, names in books.slots.names().items()
        }

    def reading(self, window: str, of_class: int | None = None) -> Reading:
        if (window, of_class) not in self._readings:
            minutes = self._model.window_minutes[window]
            self._readings[window, of_class] = Reading(
                self._model.rubric, self.past, minutes, of_class, self._areas(window)
            )
        return self._readings[window, of_class]

    def _areas(self, window: str) -> dict[int, Array]:
        found = {}
        for of_class, listed in self._books.analyses.get(window, {}).get("areas", {}).items():
            table = np.array(listed, float)
            found[int(of_class)] = np.full((len(self._books.slots), len(AREAS)), np.nan)
            found[int(of_class)][table[:, 0].astype(int)] = table[:, 1:]
        return found

    def notices(self) -> list[str]:
        """About the model, and no one window."""
        unreadable = self._books.survey.unreadable if self._books.survey else {}
        found = [
            f"{count:,} rows have a {role} that is not a readable time. `monitor check` shows examples."
            for role, count in unreadable.items()
            if count
        ]
        for floor in self._model.floors:
            if floor.segment and floor.value and floor.value not in (values := self.segments[floor.segment].values()):
                absent = f"A floor names {floor.segment} = {floor.value}, which no row in the lookback has."
                found.append(f"{absent} {suggest(floor.value, values)}" if values else absent)
        return found

    def window(self, window: str) -> dict[str, Any]:
        model, reading = self._model, self.reading(window)
        analysis, analysed_at = self._books.analyses.get(window, {}), self._books.analysed_at(window)
        found = self._entries(reading)
        invalid = rows(reading.confusion)[0, -len(INVALID_REASONS) :].astype(int).tolist()
        rule_set = analysis.get("rule_set") if not reading.hidden("f1")[0] else None
        document = {
            "start": format_time(start_of(self.past.end - reading.minutes)),
            "end": format_time(start_of(self.past.end)),
            **found[0],
            "invalid_by_reason": dict(zip(INVALID_REASONS, invalid, strict=True)),
            "curves_at": format_time(datetime.fromtimestamp(int(analysed_at), UTC)) if analysed_at else None,
            "segments": {
                segment: {name: found[slot] for slot, name in sorted(names.items(), key=lambda item: item[1])}
                for segment, names in self.segments.items()
            },
            "classes": {name: self._entries(self.reading(window, k), 1)[0] for k, name in enumerate(model.classes)},
            "rules": {
                name: found[1 + index] | (rule_set["rules"][name] if rule_set else {})
                for index, name in enumerate(model.rules)
            },
        }
        if "error" in analysis:
            document["notices"].append(f"Curves could not be computed: {analysis['error']}")
        if rule_set:
            document["rule_set"] = {"f1": rule_set["f1"], "best_subset": rule_set["best_subset"]}
        if model.classes:
            matrix = model.rubric.layout.matrix(reading.confusion)[0, min(1, model.rubric.layout.planes - 1), :, :-1]
            document["confusion"] = rounded(matrix.T).tolist()
        return document

    def _entries(self, reading: Reading, slots: int | None = None) -> list[dict[str, Any]]:
        found = entries(reading, with_areas=True)[:slots]
        noted = has_notices(reading)
        for slot, entry in enumerate(found):
            entry["notices"] = notices(reading, slot) if noted[slot] else []
        return found
