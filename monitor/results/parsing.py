"""Reads back what `results.documents` wrote to the store. Fields that store format 0001 lacks have defaults."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from itertools import zip_longest

from msgspec import convert
from msgspec.structs import replace

from monitor.results.alerts import Alert, AlertLabels, Measurement, Message, Timer
from monitor.results.comparisons import Comparison
from monitor.results.documents import Json
from monitor.results.history import Limit, Record
from monitor.results.outlook import Estimate, SignalStatus, WindowEstimate
from monitor.results.status import Evaluation, FloorStatus, FloorVerdict, ModelStatus, Obstacle, Verdict
from monitor.results.windows import (
    Interval,
    InvalidReason,
    Notice,
    NoticeKind,
    OutcomeCounts,
    RuleSet,
    SliceResult,
    WindowResult,
)

# A slice's metrics stand beside its other keys, so each of those must be listed here.
_NOT_METRICS = {
    *("tp", "fp", "fn", "tn", "correct", "wrong", "unlabeled", "invalid"),
    *("intervals", "provisional", "notices", "notice_kinds", "unique_positives", "f1_without"),
    *("start", "end", "curves_at", "invalid_by_reason", "segments", "classes", "rules", "rule_set", "confusion"),
    *("restated", "limits", "estimate"),
}


def parse_status(document: Json) -> ModelStatus:
    return ModelStatus(
        evaluation=_evaluation(document) if document.get("evaluated_at") else None,
        error=document.get("error"),
        alerts=tuple(map(parse_alert, document.get("alerts", ()))),
    )


def _evaluation(document: Json) -> Evaluation:
    label_age = document["newest_label_age_seconds"]
    return Evaluation(
        at=datetime.fromisoformat(document["evaluated_at"]),
        cycle_seconds=document["cycle_seconds"],
        interval=timedelta(seconds=document["interval_seconds"]),
        threshold=document["threshold"],
        newest_label_age=None if label_age is None else timedelta(seconds=label_age),
        unreadable_times=document["unreadable_times"],
        notices=_notices(document),
        main_window=document["main_window"],
        floors=tuple(map(_floor, document["floors"])),
        windows={name: _window(window) for name, window in document["windows"].items()},
        signals=convert(document.get("signals", ()), tuple[SignalStatus, ...]),
        estimates={name: _window_estimate(window) for name, window in document.get("estimates", {}).items()},
        comparisons=tuple(map(_comparison, document.get("comparisons", ()))),
    )


def _comparison(document: Json) -> Comparison:
    return replace(convert(document | {"notices": ()}, Comparison), notices=_notices(document))


def _window_estimate(document: Json) -> WindowEstimate:
    def each(documents: Mapping[str, Json]) -> dict[str, Estimate]:
        return {name: _estimate(one) for name, one in documents.items()}

    return WindowEstimate(
        start=datetime.fromisoformat(document["start"]),
        end=datetime.fromisoformat(document["end"]),
        whole_model=_estimate(document),
        segments={segment: each(values) for segment, values in document["segments"].items()},
        classes=each(document["classes"]),
    )


def _estimate(document: Json) -> Estimate:
    values = _metrics(document)
    coverage = values.pop("label_coverage")
    return Estimate(coverage, values, _intervals(document), _notices(document))


def _metrics(document: Json) -> dict[str, float | None]:
    return {key: value for key, value in document.items() if key not in _NOT_METRICS}


def _intervals(document: Json) -> dict[str, Interval]:
    return {metric: Interval._make(bounds) for metric, bounds in document["intervals"].items()}


def _floor(document: Json) -> FloorStatus:
    is_ceiling = document["max"] is not None
    return FloorStatus(
        labels=convert(document["labels"], AlertLabels),
        limit=document["max" if is_ceiling else "min"],
        is_ceiling=is_ceiling,
        verdicts=tuple(map(_verdict, document.get("verdicts", ()))),
    )


def _verdict(document: Json) -> FloorVerdict:
    obstacle = Obstacle[document["reason"].upper()] if document["reason"] else Obstacle.NONE
    return FloorVerdict(document["value"], Verdict[document["outcome"].upper()], obstacle, document["degraded"])


def _window(document: Json) -> WindowResult:
    rule_set = document.get("rule_set")
    return WindowResult(
        start=datetime.fromisoformat(document["start"]),
        end=datetime.fromisoformat(document["end"]),
        whole_model=_slice(document),
        invalid_by_reason=convert(document["invalid_by_reason"], dict[InvalidReason, int]),
        curves_at=_time(document["curves_at"]),
        segments={segment: _slices(values) for segment, values in document["segments"].items()},
        classes=_slices(document["classes"]),
        rules=_slices(document["rules"]),
        rule_set=convert(rule_set | {"rules": document["rules"]}, RuleSet) if rule_set else None,
        confusion=document.get("confusion"),
    )


def _slices(documents: Mapping[str, Json]) -> dict[str, SliceResult]:
    return {name: _slice(document) for name, document in documents.items()}


def _slice(document: Json) -> SliceResult:
    cells = (document[name] for name in ("tp", "fp", "fn", "tn", "unlabeled", "invalid"))
    tp, fp, fn, tn, unlabeled, invalid = cells
    return SliceResult(
        counts=OutcomeCounts(tp, fp, fn, tn, unlabeled, invalid, pooled="correct" in document),
        values=_metrics(document),
        intervals=_intervals(document),
        provisional=document["provisional"],
        notices=_notices(document),
    )


def _notices(document: Json) -> tuple[Notice, ...]:
    if not (texts := document.get("notices")):
        return ()
    pairs = zip_longest(document.get("notice_kinds", ()), texts, fillvalue=NoticeKind.OTHER)
    return tuple(Notice(NoticeKind(kind), text) for kind, text in pairs)


def parse_record(document: Json, *, evaluated_at: datetime, window: str, threshold: float | None) -> Record:
    return Record(
        evaluated_at=evaluated_at,
        window=window,
        threshold=threshold,
        start=datetime.fromisoformat(document["start"]),
        end=datetime.fromisoformat(document["end"]),
        result=_slice(document),
        curves_at=_time(document.get("curves_at")),
        restated=document.get("restated", False),
        limits=convert(document.get("limits", ()), tuple[Limit, ...]),
        estimate=_estimate(document["estimate"]) if "estimate" in document else None,
    )


def parse_alert(document: Json) -> Alert:
    measurement = None
    if "value" in document:
        is_ceiling = "ceiling" in document
        limit = {"limit": document["ceiling" if is_ceiling else "floor"], "is_ceiling": is_ceiling}
        measurement = convert(document | limit, Measurement)
    return convert(document | {"timer": convert(document, Timer), "measurement": measurement}, Alert)


def parse_message(document: Json) -> Message:
    message = convert(document | {"alerts": ()}, Message)
    return replace(message, alerts=tuple(map(parse_alert, document["alerts"])))


def _time(text: str | None) -> datetime | None:
    return datetime.fromisoformat(text) if text else None
