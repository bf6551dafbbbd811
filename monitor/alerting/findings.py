"""Everything that one cycle has to say about a model's alerts."""

from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from functools import partial
from typing import Any, Protocol

from monitor.alerting.dispersion import Dispersions
from monitor.alerting.evidence import can_be_critical
from monitor.alerting.facts import describe, subject, why_no_verdict
from monitor.alerting.lifecycle import BELOW_FLOOR, DEGRADED, SOURCE_DOWN, UNMEASURED, Finding, Waits, floor_waits
from monitor.alerting.verdicts import (
    BREACHED,
    MET,
    NONE,
    Labels,
    SegmentNames,
    class_of,
    judge,
    labelled_floors,
    watched,
)
from monitor.config.floors import Floor
from monitor.config.model import Model
from monitor.scoring.notices import MOST_INVALID, invalid_rows, invalid_share
from monitor.scoring.reading import Reading

FAILURES_UNTIL_DOWN = 3
UNMEASURED_AFTER = timedelta(hours=1)
_INVALID_HOLD = timedelta(minutes=15)


class Readings(Protocol):
    segments: SegmentNames
    """Only the values that have rows in the lookback."""

    def reading(self, window: str, of_class: int | None = None) -> Reading: ...


class Judge:
    """Judges a model's floors cycle after cycle. It remembers only what is dear to work out: their dispersion."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._dispersions = Dispersions()

    def findings(self, readings: Readings, now: datetime) -> Iterator[Finding]:
        for floor, labels in labelled_floors(self._model):
            yield from self._floor(readings, floor, labels, now)
        yield _invalid_rows({window: readings.reading(window) for window in self._model.windows})
        yield Finding(SOURCE_DOWN, {}, MET, _says("The source can be read again."))

    def findings_without_source(self, segments: SegmentNames, failures: int, error: str) -> Iterator[Finding]:
        for floor, labels in labelled_floors(self._model):
            minutes = self._model.window_minutes[labels["window"]]
            for own in watched(self._model, floor, segments).values():
                names = (BELOW_FLOOR, DEGRADED) if can_be_critical(floor) else (BELOW_FLOOR,)
                yield from (
                    Finding(name, labels | own, NONE, dict, floor_waits(name, floor, minutes)) for name in names
                )
            if floor.on_whole_model:
                yield _unmeasured(labels, NONE, lambda: "The source cannot be read.")
        yield Finding(UNMEASURED, {"reason": "invalid_rows"}, NONE, dict)
        verdict = BREACHED if failures >= FAILURES_UNTIL_DOWN else NONE
        yield Finding(SOURCE_DOWN, {}, verdict, _says(f"{failures} cycles in a row could not read the source: {error}"))

    def _floor(self, readings: Readings, floor: Floor, labels: Labels, now: datetime) -> Iterator[Finding]:
        reading = readings.reading(labels["window"], class_of(self._model, floor))
        slots = watched(self._model, floor, readings.segments)
        scales = self._dispersions.of(reading, floor, slots, now.timestamp())
        verdicts = judge(reading, floor, slots, dispersion=scales, depth=reading.past.depth)
        warning_waits = floor_waits(BELOW_FLOOR, floor, reading.minutes)
        critical_waits = floor_waits(DEGRADED, floor, reading.minutes)
        for slot, own in slots.items():
            usual = verdicts.usual(slot)
            facts = partial(describe, reading, floor, labels | own, slot, readings.segments, usual=usual)
            warning_facts = partial(facts, span=verdicts.warning_span(floor, slot))
            yield Finding(BELOW_FLOOR, labels | own, verdicts.below[slot], warning_facts, warning_waits)
            if verdicts.degraded is not None:
                critical_facts = partial(facts, span=verdicts.critical_span(slot))
                yield Finding(DEGRADED, labels | own, verdicts.degraded[slot], critical_facts, critical_waits)
        if floor.on_whole_model:
            yield _unmeasured(labels, verdicts.below[0], partial(why_no_verdict, reading, floor, 0))


def _says(summary: str) -> Callable[[], dict[str, Any]]:
    return lambda: {"summary": summary}


def _unmeasured(labels: Labels, verdict: int, reason: Callable[[], str]) -> Finding:
    def facts() -> dict[str, Any]:
        return {
            "summary": f"{subject(labels)} "
            + (f"has no verdict. {reason()}" if verdict == NONE else "has a verdict again.")
        }

    return Finding(
        UNMEASURED,
        labels | {"reason": "no_verdict"},
        BREACHED if verdict == NONE else MET,
        facts,
        Waits(breached=UNMEASURED_AFTER),
    )


def _invalid_rows(readings: dict[str, Reading]) -> Finding:
    window = max(readings, key=lambda window: invalid_share(readings[window])[0])
    many = invalid_share(readings[window])[0] > MOST_INVALID
    summary = f"Over {window}, {invalid_rows(readings[window], 0)}" if many else "Few rows are invalid now."
    return Finding(
        UNMEASURED, {"reason": "invalid_rows"}, BREACHED if many else MET, _says(summary), Waits(met=_INVALID_HOLD)
    )
