"""Why a result is undefined or provisional, and what to do about it."""

import numpy as np

from monitor.scoring import guards
from monitor.scoring.counts import INVALID, INVALID_REASONS, Array, ratio, rows
from monitor.scoring.reading import Reading
from monitor.times import MINUTE, format_duration

MOST_INVALID = 0.05

_SAMPLE = "Label a random sample of them and name its weight in `columns.weight`"
_REMEDIES = {
    "decision": "have no usable score or decision",
    "threshold": "have no usable threshold",
    "label": "have a label value that is not understood, which `positive` and `negative`, or `classes`, can name",
    "weight": "have no usable weight",
}


def invalid_share(reading: Reading) -> Array:
    cells = rows(reading.counts)
    return ratio(cells[..., INVALID], cells.sum(-1), 0)


def has_notices(reading: Reading) -> Array:
    return np.asarray(
        reading.hidden("recall") | reading.provisional("recall") | (invalid_share(reading) > MOST_INVALID)
    )


def notices(reading: Reading, slot: int) -> list[str]:
    share = invalid_share(reading)[slot]
    found = [invalid_rows(reading, slot)] if share > MOST_INVALID else []
    if reading.hidden("recall")[slot] and share < 0.5:  # Else the invalid rows are why labels seem to be missing.
        found.append(_one_sided(reading, slot))
    if reading.provisional("recall")[slot]:
        found.append(_unsettled(reading, slot))
    return found


def invalid_rows(reading: Reading, slot: int) -> str:
    by_reason = zip(INVALID_REASONS, rows(reading.confusion)[slot, -len(INVALID_REASONS) :], strict=True)
    reasons = "; ".join(f"{count:,.0f} {_REMEDIES[reason]}" for reason, count in by_reason if count)
    return f"{invalid_share(reading)[slot]:.0%} of the rows are invalid: {reasons}. `monitor check` shows examples."


def _unsettled(reading: Reading, slot: int) -> str:
    scope = "Results are" if reading.provisional("precision")[slot] else "Results other than precision are"
    cause = "their delay depends on the outcome" if reading.past.delays else "the missing ones look like right answers"
    maturity = format_duration(reading.maturity_needed * MINUTE + reading.rubric.lag)
    more = " Some may take longer still; `monitor check` looks further back." * (
        reading.maturity_needed > reading.past.depth / 2
    )
    remedy = f"Set `maturity: {maturity}` to wait for them.{more}"
    return f"{scope} provisional: many labels are still to come, and {cause}. {remedy}"


def _one_sided(reading: Reading, slot: int) -> str:
    flagged, unflagged = reading.unlabeled_sides[slot]
    if reading.only_positives[slot] and reading.rubric.assumes_unflagged:
        return f"No flagged row has a negative label, so precision and recall are undefined. {_SAMPLE}."
    if reading.only_positives[slot]:
        return (
            "Only positive labels are on record, so precision and recall are undefined. If no news means a negative, "
            "set `assume_negative_after` to the longest that a positive label takes."
        )
    if flagged and (unflagged or reading.rubric.layout.multiclass):
        return "No row is labeled yet. If labels are slow, set `maturity`, or `window_by: label`."
    if flagged:
        return (
            "No flagged row is labeled, so precision and recall are undefined. If such rows are blocked, let a "
            "random sample through and name its weight in `columns.weight`. If their labels are slow, set `maturity`."
        )
    if unflagged:
        return f"No unflagged row is labeled, so recall is undefined. {_SAMPLE}, or set `assume_negative_after`."
    if reading.rubric.layout.multiclass or not reading.lopsided[slot]:
        return (
            "Labels favour some decisions over others, so recall and what rests on it are undefined. "
            "Name the sampling weight in `columns.weight`, or set `partial_labels: trust`."
        )
    shares = guards.coverage(rows(reading.view(reading.traffic)))[slot]
    return (
        f"{shares[0]:.1%} of flagged rows are labeled and {shares[1]:.1%} of unflagged ones, so recall is undefined. "
        "Name the sampling weight in `columns.weight`, or set `maturity` or `assume_negative_after`."
    )
