"""Why a result is undefined or provisional, and what to do about it."""

from monitor.scoring import guards
from monitor.scoring.counts import rows
from monitor.scoring.reading import Reading
from monitor.times import MINUTE, format_duration

_SAMPLE = "Label a random sample of them and name its weight in `columns.weight`"


def notices(reading: Reading, slot: int) -> list[str]:
    found = [_one_sided(reading, slot)] if reading.hidden("recall")[slot] else []
    if reading.provisional("recall")[slot]:
        scope = "Results are" if reading.provisional("precision")[slot] else "Results other than precision are"
        cause = (
            "their delay depends on the outcome" if reading.past.delays else "the missing ones look like right answers"
        )
        found.append(
            f"{scope} provisional: many labels are still to come, and {cause}. Set "
            f"`maturity: {format_duration(reading.maturity_needed * MINUTE + reading.rubric.lag)}` to wait for them."
        )
    return found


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
