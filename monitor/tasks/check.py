"""Reads a model's source as a cycle would, and says what it found. Stores nothing."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple

from monitor.config.model import Model
from monitor.counting.model_counts import ModelCounts
from monitor.counting.windows import CycleResults
from monitor.results.windows import WindowResult
from monitor.scoring.arrays import Array
from monitor.scoring.counts import NEGATIVE_CLASS, POSITIVE_CLASS, WHOLE_MODEL
from monitor.scoring.delays import delay_quantile, sample_minutes, summarize
from monitor.scoring.lookback import EVERYTHING, Lookback
from monitor.scoring.window import WindowScores
from monitor.source import inspection
from monitor.source.reader import Reader, reading
from monitor.source.rows import Scope
from monitor.times import DAY_MINUTES, MINUTE, format_age, format_duration, minute_of

_DELAY_REACH = 365 * DAY_MINUTES
_LONG_WAIT = 7 * DAY_MINUTES


class Setting(NamedTuple):
    """One that the model should have."""

    key: str
    value: str
    reason: str


class LabelValue(NamedTuple):
    value: str | None
    meaning: str
    rows: int


class BadRows(NamedTuple):
    lacking: str
    rows: int
    column: str
    examples: list[str | None]


class Delay(NamedTuple):
    outcome: str
    labels: int
    half_within: str
    most_within: str


@dataclass(frozen=True, kw_only=True)
class Diagnosis:
    source: str
    time_range: tuple[datetime, ...] | None
    has_labeled_at: bool
    label_values: list[LabelValue]
    bad_rows: list[BadRows]
    delays: list[Delay]
    windows: dict[str, WindowResult]
    indexes: list[str]
    advice: Setting | None
    warnings: list[str]

    @property
    def is_clean(self) -> bool:
        return not (self.advice or self.warnings or any(one.whole_model.notices for one in self.windows.values()))


def diagnose(model: Model, now: datetime) -> Diagnosis:
    with reading(model) as reader:
        counts = ModelCounts(reader)
        counts.update(now)
        results, schema = CycleResults(counts, now), reader.schema
        lookback, seconds = results.snapshot.lookback, inspection.time_range(schema)
        times = seconds and tuple(datetime.fromtimestamp(second, UTC) for second in seconds)
        delays = _delays(reader, lookback, first=times[0], now=now) if times and schema.labeled_at else None
        meanings = ["unlabeled", "invalid", *(model.classes or ("negative", "positive"))]
        return Diagnosis(
            source=reader.database.name,
            time_range=times,
            has_labeled_at=schema.labeled_at is not None,
            label_values=[
                LabelValue(value, meanings[code], rows) for value, code, rows in inspection.label_values(schema)
            ],
            bad_rows=list(_bad_rows(counts, lookback, now)),
            delays=[] if delays is None else _delays_by_outcome(model, delays),
            windows=results.windows(),
            indexes=list(inspection.missing_indexes(schema)),
            warnings=[
                *(notice.text for notice in results.notices()),
                *_oddities(model, lookback, newest=times[-1] if times else None, now=now),
                *reader.database.connector.warnings(),
            ],
            advice=_advise(model, results.snapshot.window(model.main_window), delays),
        )


def _bad_rows(counts: ModelCounts, lookback: Lookback, now: datetime) -> Iterator[BadRows]:
    invalid = lookback.counts(EVERYTHING).whole_model.invalid_by_reason
    by_lack = {reason.value: int(rows) for reason, rows in invalid.items()} | counts.unreadable_times
    for lacking, rows in by_lack.items():
        if rows:
            column, examples = inspection.bad_values(counts.reader.schema, lacking, counts.model.lookback_at(now))
            yield BadRows(lacking, rows, column, examples)


def _oddities(model: Model, lookback: Lookback, *, newest: datetime | None, now: datetime) -> Iterator[str]:
    if newest and now - newest > max(model.window_minutes.values()) * MINUTE + model.lag:
        age = format_age(now - newest)
        yield f"The newest prediction is {age} old, so every window is empty. --now looks at the past."
    flagged, unflagged = lookback.traffic(EVERYTHING).whole_model.counts().rows.valid
    if model.threshold and bool(flagged) != bool(unflagged):
        yield f"{'Every' if flagged else 'No'} row in the lookback is flagged. Is `threshold` on the right scale?"


def _delays(reader: Reader, lookback: Lookback, *, first: datetime, now: datetime) -> Array:
    """From up to a year back, since labels may take longer than the lookback."""
    start = max(minute_of(first), minute_of(now) - _DELAY_REACH)
    depth = max(minute_of(now) - start, 1)
    rows_a_minute = float(lookback.traffic(EVERYTHING).whole_model.rows) / max(lookback.depth, 1)
    return reader.delays(Scope([(start, start + sample_minutes(depth, rows=rows_a_minute * depth))], now))


def _delays_by_outcome(model: Model, histogram: Array) -> list[Delay]:
    flagged, unflagged = histogram[POSITIVE_CLASS], histogram[NEGATIVE_CLASS]
    outcomes = {"tp": flagged[POSITIVE_CLASS], "fp": flagged[NEGATIVE_CLASS]}
    outcomes |= {"fn": unflagged[POSITIVE_CLASS], "tn": unflagged[NEGATIVE_CLASS]}
    if model.classes:
        outcomes = {"correct": histogram.trace(), "wrong": histogram.sum((0, 1)) - histogram.trace()}
    return [
        Delay(name, int(steps.sum()), *(_duration(delay_quantile(steps, share=share)) for share in (0.5, 0.95)))
        for name, steps in outcomes.items()
        if steps.sum()
    ]


def _advise(model: Model, window: WindowScores, histogram: Array | None) -> Setting | None:
    if model.window_by == "label":
        return None
    guards, lag = window.guards, model.lag // MINUTE
    if histogram is None:
        rows = window.counts.whole_model.rows
        is_waiting = rows.labeled.sum() < 0.5 * guards.settled_coverage[WHOLE_MODEL].min() * rows.valid.sum()
        if not (is_waiting or guards.provisional("recall")[WHOLE_MODEL]):
            return None
        wait = _duration(guards.minutes_to_settle(window.minutes) + lag)
        return Setting("maturity", wait, "Recent rows are labeled far less than older ones.")
    if not model.classes and guards.hidden("recall")[WHOLE_MODEL] and not guards.hidden("precision")[WHOLE_MODEL]:
        histogram = histogram.copy()
        histogram[NEGATIVE_CLASS] = 0  # Only precision is measured, on the flagged rows.
    delays, median = summarize(histogram), delay_quantile(histogram.sum((0, 1)), share=0.5)
    wait = _duration(delays.maturity)
    if delays.skewed and delays.maturity - lag > window.minutes / 4:
        reason = f"Label delay depends on the outcome, and the slowest takes up to {wait}, which biases recent windows."
        return Setting("maturity", wait, reason)
    if not histogram.sum() or median - lag <= window.minutes / 2:
        return None
    reason = f"Labels take up to {wait}, so recent windows hold few or none."
    if delays.maturity >= _LONG_WAIT and not model.assume_negative_after:
        return Setting("window_by", "label", reason)
    return Setting("maturity", wait, reason)


def _duration(minutes: int) -> str:
    return format_duration(minutes * MINUTE)
