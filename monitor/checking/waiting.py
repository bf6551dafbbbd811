"""How long labels take, and how a model should wait for them."""

from typing import NamedTuple

from monitor.alerting.snapshot import Snapshot
from monitor.scoring.arrays import Array
from monitor.scoring.counts import NEGATIVE_CLASS, POSITIVE_CLASS, WHOLE_MODEL
from monitor.scoring.delays import delay_quantile, summarize
from monitor.times import DAY_MINUTES, MINUTE, format_duration

_LONG_WAIT = 7 * DAY_MINUTES


class Setting(NamedTuple):
    """One that the model should have."""

    key: str
    value: str
    reason: str


class Delay(NamedTuple):
    outcome: str
    labels: int
    half_within: str
    most_within: str


def delays_by_outcome(histogram: Array, *, multiclass: bool) -> list[Delay]:
    flagged, unflagged = histogram[POSITIVE_CLASS], histogram[NEGATIVE_CLASS]
    outcomes = {"tp": flagged[POSITIVE_CLASS], "fp": flagged[NEGATIVE_CLASS]}
    outcomes |= {"fn": unflagged[POSITIVE_CLASS], "tn": unflagged[NEGATIVE_CLASS]}
    if multiclass:
        outcomes = {"correct": histogram.trace(), "wrong": histogram.sum((0, 1)) - histogram.trace()}
    return [
        Delay(name, int(steps.sum()), *(_duration(delay_quantile(steps, share=share)) for share in (0.5, 0.95)))
        for name, steps in outcomes.items()
        if steps.sum()
    ]


def advise(snapshot: Snapshot, histogram: Array | None) -> Setting | None:
    """`histogram` has the delays of up to a year, if labels have times."""
    model = snapshot.model
    window = snapshot.window(model.main_window)
    guards, lag = window.guards, model.lag // MINUTE
    if model.window_by == "label":
        return None
    as_status_says = _duration(guards.unsettled.maturity_needed(window.minutes))
    if histogram is None:
        rows, settled = window.counts.whole_model.rows, guards.unsettled.settled_coverage[WHOLE_MODEL].min()
        is_waiting = rows.labeled.sum() < 0.5 * settled * rows.valid.sum() or _is_unsettled(snapshot, model.main_window)
        return (
            Setting("maturity", as_status_says, "Recent rows are labeled far less than older ones.")
            if is_waiting
            else None
        )
    if not model.classes and guards.hidden("recall")[WHOLE_MODEL] and not guards.hidden("precision")[WHOLE_MODEL]:
        histogram = histogram.copy()
        histogram[NEGATIVE_CLASS] = 0  # Only precision is measured, on the flagged rows.
    delays, median = summarize(histogram), delay_quantile(histogram.sum((0, 1)), share=0.5)
    is_any_unsettled = any(_is_unsettled(snapshot, name) for name in model.windows)
    wait = as_status_says if is_any_unsettled else _duration(delays.maturity)
    if delays.skewed and delays.maturity - lag > window.minutes / 4 and not model.assume_negative_after:
        reason = f"Label delay depends on the outcome, and the slowest takes up to {wait}, which biases recent windows."
        return Setting("maturity", wait, reason)
    if not histogram.sum() or median - lag <= window.minutes / 2 or model.assume_negative_after:
        return None
    reason = f"Labels take up to {wait}, so recent windows hold few or none."
    return Setting("window_by", "label", reason) if delays.maturity >= _LONG_WAIT else Setting("maturity", wait, reason)


def _is_unsettled(snapshot: Snapshot, window: str) -> bool:
    return any(mask[WHOLE_MODEL] for mask in snapshot.window(window).guards.unsettled_masks)


def _duration(minutes: int) -> str:
    return format_duration(minutes * MINUTE)
