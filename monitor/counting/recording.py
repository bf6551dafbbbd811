"""What a cycle adds to history."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from functools import cache
from itertools import pairwise

from msgspec.structs import replace

from monitor.counting.model_counts import ModelCounts
from monitor.counting.restated import RestatedPast, hours_in_reach
from monitor.results.alerts import Subject
from monitor.results.history import Record
from monitor.results.outlook import Estimate
from monitor.results.status import Evaluation, are_neighbours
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
    counts: ModelCounts,
    evaluation: Evaluation,
    *,
    since: datetime,
    on_record: Mapping[str, Sequence[datetime]],
    stalls: Sequence[Stall],
) -> Iterator[Record]:
    """For the hours that lie in a gap between the times `on_record`, which are by window and in order."""
    saved, first_row = counts.saved(), counts.by_prediction_time.first_minute
    past = cache(lambda: RestatedPast(counts.model, saved, counts.entries, stalls=stalls))
    for window in evaluation.windows:
        times = [since, *(at for at in on_record.get(window, ()) if since < at < evaluation.at), evaluation.at]
        gaps = (pair for pair in pairwise(times) if not are_neighbours(*pair, interval=evaluation.interval))
        hours = [
            hour
            for after, before in gaps
            for hour in hours_in_reach(counts.model, saved, window, first_row=first_row, after=after, before=before)
        ]
        limits = evaluation.limits(window, Subject())
        yield from (replace(record, limits=limits) for record in (past().at_hours(window, hours) if hours else ()))


def _estimate(evaluation: Evaluation, window: str) -> Estimate | None:
    estimate = evaluation.open_estimate(window, Subject())
    return replace(estimate, notices=()) if estimate and estimate.intervals else None
