"""Reads a model's source as a cycle would, and says what it found. Stores nothing."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np

from monitor.checking import floors, joins, plausibility, waiting
from monitor.checking.remarks import Remark, note
from monitor.config.model import Model
from monitor.counting.histograms import HistogramReader
from monitor.counting.model_counts import ModelCounts
from monitor.counting.windows import CycleResults
from monitor.present.present import Present
from monitor.results.windows import NoticeKind, WindowResult
from monitor.scoring.counts import POSITIVE_CLASS, WHOLE_MODEL
from monitor.scoring.curves import Histogram
from monitor.scoring.lookback import EVERYTHING, Lookback
from monitor.scoring.window import WindowScores
from monitor.source import inspection
from monitor.source.join_audit import JoinAudit, audit_join
from monitor.source.predictions import Scope
from monitor.source.reader import reading

_FEW_UNREADABLE = 0.01
_ROWS_FOR_SCORES = 300_000


class LabelValue(NamedTuple):
    source: str
    value: str | None
    meaning: str
    rows: int


class BadRows(NamedTuple):
    lacking: str
    rows: int
    column: str
    examples: list[str | None]


@dataclass(frozen=True, kw_only=True)
class Diagnosis:
    source: str
    time_range: tuple[datetime, ...] | None
    label_values: list[LabelValue]
    joins: list[JoinAudit]
    bad_rows: list[BadRows]
    delays: list[waiting.Delay]
    windows: dict[str, WindowResult]
    indexes: list[str]
    advice: waiting.Setting | None
    remarks: list[Remark]

    @property
    def problems(self) -> list[str]:
        return [remark.text for remark in self.remarks if remark.is_problem]

    @property
    def notes(self) -> list[str]:
        advised = [f"{self.advice.reason} Set `{self.advice.key}: {self.advice.value}`."] if self.advice else []
        return [*(remark.text for remark in self.remarks if not remark.is_problem), *advised]


def diagnose(model: Model, now: datetime) -> Diagnosis:
    with reading(model.for_measuring()) as reader:
        counts = ModelCounts(reader)
        counts.update(now)
        results, schema = CycleResults(counts, now, stalls=Present.at(counts, now).stalls), reader.schema
        snapshot, windows, seconds = results.snapshot, results.windows(), inspection.time_range(schema)
        times = seconds and tuple(datetime.fromtimestamp(second, UTC) for second in seconds)
        rows_a_minute = float(snapshot.lookback.traffic(EVERYTHING).whole_model.rows) / max(snapshot.lookback.depth, 1)
        delays = reader.delays_of_a_year(now, rows_a_minute=rows_a_minute) if times and schema.has_label_times else None
        audits = [audit_join(schema, source, now) for source in schema.sources]
        remarks = [
            *plausibility.of_times(schema, newest=times[-1] if times else None, now=now),
            *_of_model(counts, results),
            *_of_lookback(counts, snapshot.lookback, now),
            *(one for pair in zip(model.labels or [None], audits, strict=True) for one in joins.of_join(model, *pair)),
            *floors.of_windows(snapshot, windows),
            *floors.of_floors(snapshot),
            *map(note, reader.database.connector.warnings()),
        ]
        meanings = ["unlabeled", "invalid", *model.class_names]
        return Diagnosis(
            source=reader.database.name,
            time_range=times,
            label_values=[
                LabelValue(source.name, value, meanings[code], rows)
                for source in schema.sources
                for value, code, rows in inspection.label_values(source)
            ],
            joins=audits if model.labels else [],
            bad_rows=list(_bad_rows(counts, snapshot.lookback, now)),
            delays=[] if delays is None else waiting.delays_by_outcome(delays, multiclass=bool(model.classes)),
            windows=windows,
            indexes=list(inspection.missing_indexes(schema)),
            advice=waiting.advise(snapshot, delays),
            remarks=remarks,
        )


def _of_model(counts: ModelCounts, results: CycleResults) -> Iterator[Remark]:
    rows = results.snapshot.lookback.traffic(EVERYTHING).whole_model.rows
    are_few_unreadable = sum(counts.unreadable_times.values()) < _FEW_UNREADABLE * rows
    for notice in results.notices():
        yield Remark(notice.text, is_problem=not (notice.kind is NoticeKind.UNREADABLE_TIMES and are_few_unreadable))


def _of_lookback(counts: ModelCounts, lookback: Lookback, now: datetime) -> Iterator[Remark]:
    model = counts.model
    whole = WindowScores(model.scoring, lookback, EVERYTHING)
    scores = _recent_scores(counts, whole, now)
    yield from plausibility.of_decisions(model, whole.sample.traffic.whole_model.rows, scores)
    are_one_sided = bool(whole.guards.hidden("recall")[WHOLE_MODEL])
    backwards = list(plausibility.of_scores(model, scores)) if scores is not None and not are_one_sided else []
    yield from backwards or plausibility.of_labels(model, whole.counts.whole_model.rows, are_one_sided=are_one_sided)


def _recent_scores(counts: ModelCounts, whole: WindowScores, now: datetime) -> Histogram | None:
    """Of a binary model's whole lookback, or of as much as is needed. Its bins are not refined."""
    model, rows = counts.model, float(whole.counts.whole_model.rows.total)
    if model.classes or not counts.reader.schema.scores or not rows:
        return None
    end, minutes = model.end_at(now), int(np.ceil(whole.lookback.depth * min(_ROWS_FOR_SCORES / rows, 1)))
    span = (end - minutes, end)
    histograms = HistogramReader(
        reader=counts.reader,
        slices=counts.slices,
        scope=Scope([span], now, model.window_by == "label"),
        rows=counts.by_window_time.rows(span),
        of_class=POSITIVE_CLASS,
        weights=whole.sampling_weights,
    )
    return histograms.by_slice({}, coarse=lambda histogram: np.zeros(len(histogram), bool))[WHOLE_MODEL]


def _bad_rows(counts: ModelCounts, lookback: Lookback, now: datetime) -> Iterator[BadRows]:
    invalid = lookback.counts(EVERYTHING).whole_model.invalid_by_reason
    by_lack = {reason.value: int(rows) for reason, rows in invalid.items()} | counts.unreadable_times
    for lacking, rows in by_lack.items():
        if rows:
            column, examples = inspection.bad_values(counts.reader.schema, lacking, counts.model.lookback_at(now))
            yield BadRows(lacking, rows, column, examples)
