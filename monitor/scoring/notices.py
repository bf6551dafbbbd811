"""Why a result is undefined or provisional, and what to do about it.

A remedy is offered only where following it gives a right number, or with the condition under which it does.
"""

from collections.abc import Iterator

import numpy as np

from monitor.results.windows import InvalidReason, Notice, NoticeKind
from monitor.scoring.arrays import Array, ratio
from monitor.scoring.counts import WHOLE_MODEL, Outcome, rule_slices
from monitor.scoring.lookback import Unmatched
from monitor.scoring.window import WindowScores
from monitor.text import printable
from monitor.times import MINUTE, format_duration

MOST_INVALID = 0.05

_UNDEFINED = "so precision and recall are undefined"
_HIDING = {
    *(NoticeKind.ONE_SIDED_LABELS, NoticeKind.NO_LABELS, NoticeKind.UNMATCHED_LABELS),
    *(NoticeKind.UNKNOWN_LABELS, NoticeKind.MISSING_AMOUNTS),
}
_LACKS = {
    InvalidReason.DECISION: "have no usable score or decision",
    InvalidReason.THRESHOLD: "have no usable threshold",
    InvalidReason.LABEL: "have a label value that is not understood",
    InvalidReason.WEIGHT: "have no usable weight",
}


def invalid_share(window: WindowScores) -> Array:
    rows = window.counts.rows
    return ratio(rows[Outcome.INVALID], rows.total, otherwise=0)


def notices_by_slice(window: WindowScores) -> dict[int, tuple[Notice, ...]]:
    """Of the slices that have any."""
    guards, share = window.guards, invalid_share(window)
    is_noted = guards.hidden("recall") | guards.provisional("recall") | guards.lacks_amounts | (share > MOST_INVALID)
    return {index: tuple(_notices(window, index, share[index])) for index in np.flatnonzero(is_noted).tolist()}


def notices(window: WindowScores, index: int) -> tuple[Notice, ...]:
    return tuple(_notices(window, index, invalid_share(window)[index]))


def why_undefined(window: WindowScores, index: int) -> list[Notice]:
    return [notice for notice in notices(window, index) if notice.kind in _HIDING]


def _notices(window: WindowScores, index: int, invalid: float) -> Iterator[Notice]:
    guards = window.guards
    if guards.unknown_labels[index]:
        yield Notice(NoticeKind.UNKNOWN_LABELS, _unknown_labels(window, index))
    elif invalid > MOST_INVALID:
        yield Notice(NoticeKind.INVALID_ROWS, invalid_rows(window, index))
    # Where most rows are invalid, they are why labels seem to be missing.
    if not guards.unknown_labels[index] and invalid < 0.5 and (notice := _missing_labels(window, index)):
        yield notice
    if guards.repeated_ids.item():
        yield Notice(NoticeKind.REPEATED_IDS, _repeated_ids(window))
    if guards.stalled_labels.item():
        text = "Results are provisional: labels stalled while these rows waited for theirs, so positives may be taken"
        yield Notice(NoticeKind.STALLED_LABELS, f"{text} for negatives. Load the labels that are missing.")
    if any(mask[index] for mask in guards.unsettled_masks):
        yield Notice(NoticeKind.UNSETTLED_LABELS, _unsettled(window, index))
    if guards.lacks_amounts[index]:
        text = "A fifth or more of the labeled rows have no number in `columns.amount`, so amounts are undefined."
        yield Notice(NoticeKind.MISSING_AMOUNTS, f"{text} If a blank means 0, say so with `coalesce` in a `query`.")


def invalid_rows(window: WindowScores, index: int) -> str:
    confusion = window.confusion.of_slice(index)
    by_reason = confusion.invalid_by_reason
    reasons = "; ".join(f"{rows:,.0f} {_LACKS[reason]}" for reason, rows in by_reason.items() if rows)
    remedy = f"{_name_the_values(window)} " if by_reason[InvalidReason.LABEL] else ""
    share = sum(by_reason.values()) / confusion.rows
    return f"{share:.0%} of the rows are invalid: {reasons}. {remedy}`monitor check` shows examples."


def _name_the_values(window: WindowScores) -> str:
    values = ", ".join(repr(value[:40]) for value in window.lookback.label_facts.unknown_values)
    keys = "`classes`" if window.options.layout.multiclass else "`positive` and `negative`"
    return f"Say with {keys} what each value means{f': {values}' if values else ''}."


def _unknown_labels(window: WindowScores, index: int) -> str:
    rows = window.confusion.of_slice(index).invalid_by_reason[InvalidReason.LABEL]
    return f"{rows:,.0f} rows have a label value that is not understood, {_UNDEFINED}. {_name_the_values(window)}"


def unmatched_labels(unmatched: Unmatched) -> str:
    if not unmatched.labels:
        return printable(f"{unmatched.source} holds no label.")
    return printable(
        f"No label in {unmatched.source} has the id of a prediction: its ids are like {unmatched.label_id}, and the "
        f"predictions' like {unmatched.prediction_id}. Check `columns.id` on both sides, or make them alike in "
        "a `query`."
    )


def _missing_labels(window: WindowScores, index: int) -> Notice | None:
    guards, options, unmatched = window.guards, window.options, window.lookback.label_facts.unmatched
    has_rows = window.counts.rows.total[index] or options.by_label
    if not (has_rows and guards.hidden("recall")[index]):
        return None
    nothing_assumed = ", and nothing is assumed negative" if options.assumes_negatives else ""
    if guards.no_labels.item():
        if not guards.one_sided.traffic.rows.total[index]:
            return None
        if any(one.labels for one in unmatched):
            causes = " ".join(map(unmatched_labels, unmatched))
            return Notice(NoticeKind.UNMATCHED_LABELS, f"Precision and recall are undefined{nothing_assumed}. {causes}")
        cause = (
            " ".join(map(unmatched_labels, unmatched)) or "If labels are slow, set `maturity` or a longer `lookback`."
        )
        text = f"No row in the lookback has a label, {_UNDEFINED}{nothing_assumed}."
        return Notice(NoticeKind.NO_LABELS, f"{text} {cause} Check that labels are being written.")
    if guards.broken_joins:
        causes = " ".join(map(unmatched_labels, guards.broken_joins))
        return Notice(NoticeKind.UNMATCHED_LABELS, f"Positives may be taken for negatives, {_UNDEFINED}. {causes}")
    return Notice(NoticeKind.ONE_SIDED_LABELS, _one_sided(window, index))


def _repeated_ids(window: WindowScores) -> str:
    repeated = window.lookback.repeated_rows(window.minutes).item()
    return (
        f"Results are provisional: {repeated:,.0f} predictions repeat an id, and each gets that id's label. If "
        "they are retries or rescores, set `repeats: first` or `last`. If one customer is scored again and again, "
        "give the labels a `within`. If each should count, set `repeats: all`."
    )


def _unsettled(window: WindowScores, index: int) -> str:
    flagged_labels, _ = window.guards.unsettled_masks
    scope = "Results are" if flagged_labels[index] else "Results other than precision are"
    lookback = window.lookback
    cause = "their delay depends on the outcome" if lookback.delays else "the missing ones look like right answers"
    maturity = format_duration(window.guards.unsettled.maturity_needed(window.minutes) * MINUTE)
    return (
        f"{scope} provisional: many labels are still to come, and {cause}. Set `maturity: {maturity}` to wait for them."
    )


def _one_sided(window: WindowScores, index: int) -> str:
    labels, options = window.guards.one_sided, window.options
    flagged, unflagged = labels.unlabeled_sides[index]
    sample = "weigh them in `columns.weight`" if options.layout.weighted else "set `partial_labels: sampled`"
    if index in rule_slices(options.rules) and not window.guards.hidden("recall")[WHOLE_MODEL]:
        return "Labels are sampled by the model's decision and not by this rule's, so its recall is undefined."
    if options.assumes_unflagged and (labels.only_positives[index] or flagged):
        return (
            f"No flagged row has a negative label, {_UNDEFINED}. Let a random sample through or review it, and weigh "
            "its rows in `columns.weight`."
        )
    if labels.only_positives[index]:
        return f"Only positive labels are on record, {_UNDEFINED}. {_if_only_positives(window)}"
    if flagged and (unflagged or options.layout.multiclass):
        return "No row of this window is labeled yet. If labels are slow, set `maturity`, or `window_by: label`."
    if flagged:
        return (
            f"No flagged row is labeled, {_UNDEFINED}. If their labels are slow, set `maturity`. If such rows are "
            f"blocked, let a random sample through and {sample}."
        )
    if options.layout.multiclass:
        return (
            "Labels favour some decisions over others, so recall and what rests on it are undefined. If each predicted "
            f"class has a random sample labeled, {sample}."
        )
    if labels.only_misses_are_reported.item():
        unset = ", in place of `partial_labels: sampled`" if options.sampled else ""
        return (
            "Of the unflagged rows only positives are labeled, so recall is undefined. If every miss is reported in "
            f"the end, set `assume_negative_after` to the longest that takes, and "
            f"`assume_negative_for: unflagged`{unset}."
        )
    if unflagged:
        if labels.on_record.labeled.all():
            return "No unflagged row here is labeled, so recall is undefined. If labels are slow, set `maturity`."
        return f"No unflagged row is labeled, so recall is undefined. Label a random sample of them, and {sample}."
    of_flagged, of_unflagged = labels.traffic.rows.coverage[index]
    shares = f"{of_flagged:.1%} of flagged rows are labeled and {of_unflagged:.1%} of unflagged ones"
    if options.layout.weighted:
        return (
            f"{shares}, and `columns.weight` doesn't make up for it, so recall is undefined. A weight is 1 over the "
            "row's chance of being labeled. Money belongs in `columns.amount`."
        )
    return (
        f"{shares}, so recall is undefined. If each is a random sample, {sample}. If labels are slow, set `maturity`."
    )


def _if_only_positives(window: WindowScores) -> str:
    """Taking the rest for negatives is right only if a positive would be reported on either side."""
    on_record = window.guards.one_sided.on_record
    if not on_record[Outcome.FN] and on_record[Outcome.UNFLAGGED_UNLABELED]:
        return "All are on flagged rows, so misses would never show. Record the negative verdicts of reviews too."
    if not on_record[Outcome.TP]:
        return (
            "None is on a flagged row. If those are blocked, let a random sample through, weigh it in "
            "`columns.weight`, and set `assume_negative_after` with `assume_negative_for: unflagged`."
        )
    return (
        "If every positive is reported in the end, flagged or not, set `assume_negative_after` to the longest that "
        "takes. If flagged rows are blocked, add `assume_negative_for: unflagged`."
    )
