"""Why a result is undefined or provisional, and what to do about it."""

import numpy as np

from monitor.results.windows import InvalidReason, Notice, NoticeKind
from monitor.scoring.arrays import Array, ratio
from monitor.scoring.counts import Outcome
from monitor.scoring.window import WindowScores
from monitor.times import MINUTE, format_duration

MOST_INVALID = 0.05

_SAMPLE = "Label a random sample of them and name its weight in `columns.weight`"
_LACKS = {
    InvalidReason.DECISION: "have no usable score or decision",
    InvalidReason.THRESHOLD: "have no usable threshold",
    InvalidReason.LABEL: (
        "have a label value that is not understood, which `positive` and `negative`, or `classes`, can name"
    ),
    InvalidReason.WEIGHT: "have no usable weight",
}


def invalid_share(window: WindowScores) -> Array:
    rows = window.counts.rows
    return ratio(rows[Outcome.INVALID], rows.total, otherwise=0)


def notices_by_slice(window: WindowScores) -> dict[int, tuple[Notice, ...]]:
    """Of the slices that have any."""
    guards, share = window.guards, invalid_share(window)
    is_noted = guards.hidden("recall") | guards.provisional("recall") | (share > MOST_INVALID)
    return {index: _notices(window, index, share[index]) for index in np.flatnonzero(is_noted).tolist()}


def notices(window: WindowScores, index: int) -> tuple[Notice, ...]:
    return _notices(window, index, invalid_share(window)[index])


def _notices(window: WindowScores, index: int, invalid: float) -> tuple[Notice, ...]:
    found = []
    if invalid > MOST_INVALID:
        found.append(Notice(NoticeKind.INVALID_ROWS, invalid_rows(window, index)))
    if window.guards.hidden("recall")[index] and invalid < 0.5:  # Else the invalid rows are why labels seem missing.
        found.append(Notice(NoticeKind.ONE_SIDED_LABELS, _one_sided(window, index)))
    if window.guards.provisional("recall")[index]:
        found.append(Notice(NoticeKind.UNSETTLED_LABELS, _unsettled(window, index)))
    return tuple(found)


def invalid_rows(window: WindowScores, index: int) -> str:
    confusion = window.confusion.of_slice(index)
    by_reason = confusion.invalid_by_reason
    reasons = "; ".join(f"{rows:,.0f} {_LACKS[reason]}" for reason, rows in by_reason.items() if rows)
    share = sum(by_reason.values()) / confusion.rows
    return f"{share:.0%} of the rows are invalid: {reasons}. `monitor check` shows examples."


def _unsettled(window: WindowScores, index: int) -> str:
    guards, lookback = window.guards, window.lookback
    scope = "Results are" if guards.provisional("precision")[index] else "Results other than precision are"
    cause = "their delay depends on the outcome" if lookback.delays else "the missing ones look like right answers"
    wait = guards.minutes_to_settle(window.minutes)
    remedy = f"Set `maturity: {format_duration(wait * MINUTE + window.options.lag)}` to wait for them."
    if wait > lookback.depth / 2:
        remedy += " Some may take longer still; `monitor check` looks further back."
    return f"{scope} provisional: many labels are still to come, and {cause}. {remedy}"


def _one_sided(window: WindowScores, index: int) -> str:
    guards, options = window.guards, window.options
    flagged, unflagged = guards.unlabeled_sides[index]
    if guards.only_positives[index] and options.assumes_unflagged:
        return f"No flagged row has a negative label, so precision and recall are undefined. {_SAMPLE}."
    if guards.only_positives[index]:
        return (
            "Only positive labels are on record, so precision and recall are undefined. If no news means a negative, "
            "set `assume_negative_after` to the longest that a positive label takes."
        )
    if flagged and (unflagged or options.layout.multiclass):
        return "No row is labeled yet. If labels are slow, set `maturity`, or `window_by: label`."
    if flagged:
        return (
            "No flagged row is labeled, so precision and recall are undefined. If such rows are blocked, let a "
            "random sample through and name its weight in `columns.weight`. If their labels are slow, set `maturity`."
        )
    if unflagged:
        return f"No unflagged row is labeled, so recall is undefined. {_SAMPLE}, or set `assume_negative_after`."
    if options.layout.multiclass or not guards.lopsided[index]:
        return (
            "Labels favour some decisions over others, so recall and what rests on it are undefined. "
            "Name the sampling weight in `columns.weight`, or set `partial_labels: trust`."
        )
    of_flagged, of_unflagged = guards.traffic.coverage[index]
    return (
        f"{of_flagged:.1%} of flagged rows are labeled and {of_unflagged:.1%} of unflagged ones, so recall is "
        "undefined. Name the sampling weight in `columns.weight`, or set `maturity` or `assume_negative_after`."
    )
