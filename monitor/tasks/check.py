"""Reads a model's source as a cycle would, and says what it found. Stores nothing."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import numpy as np

from monitor.config.model import Model
from monitor.counting.books import Books
from monitor.counting.results import Results
from monitor.scoring.counts import INVALID_REASONS, Array, rows, sides
from monitor.scoring.delays import delay_quantile, sample_minutes, summarize
from monitor.scoring.reading import Reading
from monitor.source import inspection
from monitor.source.rows import Scope
from monitor.times import DAY_MINUTES, MINUTE, format_age, format_duration, minute_of

_DELAY_REACH = 365 * DAY_MINUTES
_LONG_WAIT = 7 * DAY_MINUTES


@dataclass(frozen=True)
class Advice:
    key: str
    value: str
    reason: str


@dataclass(frozen=True)
class Diagnosis:
    source: str
    time_range: tuple[datetime, ...] | None
    has_labeled_at: bool
    label_values: list[tuple[str | None, str, int]]
    """Value, meaning, rows."""
    bad_rows: list[tuple[str, int, str, list[str | None]]]
    """Problem, rows, column, examples."""
    delays: list[tuple[str, int, str, str]]
    """Outcome, labels, median, 95th percentile."""
    windows: dict[str, dict[str, Any]]
    indexes: list[str]
    advice: Advice | None
    warnings: list[str]


def diagnose(model: Model, now: datetime) -> Diagnosis:
    books = Books(model)
    books.update(now)
    results, schema = Results(books, now), books.reader.schema
    past, seconds = results.past, inspection.time_range(schema)
    invalid = rows(past.counts(0, past.depth))[0, -len(INVALID_REASONS) :].astype(int).tolist()
    bad = dict(zip(INVALID_REASONS, invalid, strict=True)) | (books.survey.unreadable if books.survey else {})
    lookback = (past.end - model.counted_minutes, past.end)
    histogram = _delays(books, int(seconds[0] // 60), now) if seconds and schema.labeled_at else None
    connector = books.reader.database.connector
    meanings = ["unlabeled", "invalid", *(model.classes or ("negative", "positive"))]
    return Diagnosis(
        source=books.reader.database.name,
        time_range=seconds and tuple(datetime.fromtimestamp(second, UTC) for second in seconds),
        has_labeled_at=schema.labeled_at is not None,
        label_values=[(value, meanings[code], count) for value, code, count in inspection.label_values(schema)],
        bad_rows=[
            (f"no usable {problem}", count, *inspection.bad_values(schema, problem, lookback))
            for problem, count in bad.items()
            if count
        ],
        delays=[] if histogram is None else _delays_by_outcome(model, histogram),
        windows={window: results.window(window) for window in model.windows},
        indexes=list(inspection.missing_indexes(schema)),
        warnings=[*results.notices(), *_oddities(model, results, seconds, now), *connector.warnings()],
        advice=_advise(model, results.reading(model.main_window), histogram),
    )


def _oddities(model: Model, results: Results, seconds: tuple[float, float] | None, now: datetime) -> Iterator[str]:
    if (
        seconds
        and (age := now - datetime.fromtimestamp(seconds[1], UTC))
        > max(model.window_minutes.values()) * MINUTE + model.lag
    ):
        yield f"The newest prediction is {format_age(age)} old, so every window is empty. --now looks at the past."
    if model.threshold:
        sizes = np.sum(sides(rows(model.rubric.layout.counts(results.past.traffic(0, results.past.depth)))[0]), axis=0)
        if sizes.any() and not sizes.all():
            yield f"{'Every' if sizes[0] else 'No'} row in the lookback is flagged. Is `threshold` on the right scale?"


def _delays(books: Books, first: int, now: datetime) -> Array:
    """From up to a year back, since labels may take longer than the lookback."""
    first, present = max(first, minute_of(now) - _DELAY_REACH), books.present(now)
    depth = max(minute_of(now) - first, 1)
    rate = rows(present.traffic(0, present.depth))[0].sum() / max(present.depth, 1)
    return books.reader.delays(Scope([(first, first + sample_minutes(depth, rate * depth))], now))


def _delays_by_outcome(model: Model, histogram: Array) -> list[tuple[str, int, str, str]]:
    outcomes = {"tp": histogram[1, 1], "fp": histogram[1, 0], "fn": histogram[0, 1], "tn": histogram[0, 0]}
    if model.classes:
        outcomes = {"correct": histogram.trace(), "wrong": histogram.sum((0, 1)) - histogram.trace()}
    return [
        (name, int(steps.sum()), _duration(delay_quantile(steps, 0.5)), _duration(delay_quantile(steps, 0.95)))
        for name, steps in outcomes.items()
        if steps.sum()
    ]


def _advise(model: Model, reading: Reading, histogram: Array | None) -> Advice | None:
    if model.window_by == "label":
        return None
    lag = model.lag // MINUTE
    if histogram is None:
        labeled, unlabeled = (side.sum() for side in sides(rows(reading.counts)[0]))
        waiting = labeled < 0.5 * reading.settled_coverage[0].min() * (labeled + unlabeled)
        if waiting or reading.provisional("recall")[0]:
            return Advice(
                "maturity",
                _duration(reading.maturity_needed + lag),
                "Recent rows are labeled far less than older ones.",
            )
        return None
    if not model.classes and reading.hidden("recall")[0] and not reading.hidden("precision")[0]:
        histogram = histogram * np.array([0, 1])[:, None, None]  # Only precision is measured, on the flagged rows.
    delays, median = summarize(histogram), delay_quantile(histogram.sum((0, 1)), 0.5)
    wait = _duration(delays.maturity)
    if delays.skewed and delays.maturity - lag > reading.minutes / 4:
        return Advice(
            "maturity",
            wait,
            f"Label delay depends on the outcome, and the slowest takes up to {wait}, which biases recent windows.",
        )
    if histogram.sum() and median - lag > reading.minutes / 2:
        reason = f"Labels take up to {wait}, so recent windows hold few or none."
        return (
            Advice("window_by", "label", reason)
            if delays.maturity >= _LONG_WAIT and not model.assume_negative_after
            else Advice("maturity", wait, reason)
        )
    return None


def _duration(minutes: int) -> str:
    return format_duration(minutes * MINUTE)
