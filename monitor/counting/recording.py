"""What a cycle adds to history."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

from msgspec.structs import replace

from monitor.counting.model_counts import ModelCounts
from monitor.counting.restated import RestatedPast
from monitor.results.alerts import Subject
from monitor.results.history import Record
from monitor.results.outlook import Estimate
from monitor.results.status import Evaluation
from monitor.scoring.lookback import Stall

LONGEST_FILL = timedelta(days=90)


def records_now(evaluation: Evaluation, *, with_estimates: bool) -> Iterator[Record]:
    for name, window in evaluation.windows.items():
        yield Record(
            evaluated_at=evaluation.at,
            window=name,
            threshold=evaluation.threshold,
            start=window.start,
            end=window.end,
            result=window.whole_model,
            curves_at=window.curves_at,
            limits=evaluation.limits(name, Subject()),
            estimate=_estimate(evaluation, name) if with_estimates else None,
        )


def records_missed(
    counts: ModelCounts, evaluation: Evaluation, *, after: datetime, stalls: Sequence[Stall]
) -> Iterator[Record]:
    """For the hours in which no cycle ran."""
    past = RestatedPast(counts.model, counts.saved(), counts.entries, stalls=stalls)
    for window in evaluation.windows:
        limits = evaluation.limits(window, Subject())
        for record in past.records(window, after=max(after, evaluation.at - LONGEST_FILL), before=evaluation.at):
            yield replace(record, limits=limits)


def _estimate(evaluation: Evaluation, window: str) -> Estimate | None:
    estimate = evaluation.open_estimate(window, Subject())
    return replace(estimate, notices=()) if estimate and estimate.intervals else None
