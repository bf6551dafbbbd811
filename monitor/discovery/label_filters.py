"""Which rows of a second table are labels."""

from collections.abc import Iterator

import pandas as pd

from monitor.config.document import KeyPath
from monitor.discovery import meanings, names
from monitor.discovery.draft import EVERY_ROW, Draft, Question
from monitor.discovery.profile import Profile
from monitor.discovery.sample import Sample
from monitor.discovery.truth import Truth

_MOST_KINDS = 20
_UNDONE = names.Hint(r"won reversed withdrawn void(ed)? reactivated dismissed rejected false not")


def filter_verdicts(draft: Draft, truth: Truth, place: KeyPath) -> None:
    table, path = truth.join.theirs, (*place, "where")
    given = [f"NOT ({table.holds_one_of(str(truth.column), truth.open_values)})"] if truth.open_values else []
    others = [column for column in table if column.name not in (truth.column, *truth.join.their_key)]
    filters = [*_not_withdrawn(table, others), *(one for column in others for one in _of_one_kind(truth, column))]
    if filters:
        text = f"Which rows of {truth.table} are labels for this model? The last candidate takes them all."
        candidates = (*(" AND ".join([*given, one]) for one in filters), *(given or [EVERY_ROW]))
        draft.settle(Question(path=path, text=text, candidates=candidates, read=str))
    elif given:
        draft.set(path, given[0], "These rows give no label.")


def filter_events(draft: Draft, truth: Truth, place: KeyPath) -> None:
    table, path = truth.join.theirs, (*place, "where")
    if condition := event_condition(truth):
        draft.set(path, condition)
        return
    filters = [table.holds_one_of(detail.name, words) for detail in table for words in _kinds_of_event(detail)]
    if filters := [*filters, *_not_withdrawn(table, list(table))]:
        text = f"The rows of {truth.table} are of several kinds. Which are positives? `{EVERY_ROW}` takes them all."
        draft.settle(Question(path=path, text=text, candidates=(*dict.fromkeys(filters), EVERY_ROW), read=str))


def event_condition(truth: Truth) -> str | None:
    if truth.of_type:
        column, word = truth.of_type
        return truth.join.theirs.holds_one_of(column, [word])
    return f"{truth.join.theirs.quoted(truth.dated_by)} IS NOT NULL" if truth.dated_by else None


def _not_withdrawn(table: Sample, columns: list[Profile]) -> Iterator[str]:
    for column in columns:
        if names.WITHDRAWN.fits(column.name) and column.filled:
            read = meanings.of_labels(column.values[:3])
            if column.is_time:
                yield f"{table.quoted(column.name)} IS NULL"
            elif read.has_both:
                yield table.holds_one_of(column.name, read.negative)


def _of_one_kind(truth: Truth, column: Profile) -> list[str]:
    """Where each prediction has a row for each of several questions, as for spam and for nudity."""
    if not column.is_category or column.is_number or names.REVIEWER.fits(column.name) or names.ID.fits(column.name):
        return []
    ours, theirs = truth.pairs
    is_one_each = pd.DataFrame({"row": ours, "kind": column.words[theirs]}).duplicated().mean() < 0.1
    if len(column.values) > _MOST_KINDS or not is_one_each or not truth.has_several_each:
        return []
    return (
        [truth.join.theirs.holds_one_of(column.name, [word]) for word in column.values] if truth.disputed_share else []
    )


def _kinds_of_event(detail: Profile) -> list[list[str]]:
    """The sets of a column's values to which the positives may be limited."""
    if len(detail.values) > _MOST_KINDS or detail.is_time or detail.has_fractions:
        return []
    read = meanings.of_labels(detail.values)
    if read.are_built_in:
        return [list(read.positive)] if read.has_both and names.MAYBE_TRUE.fits(detail.name) else []
    if not names.EVENT_DETAIL.fits(detail.name):
        return []
    standing = [word for word in detail.values if not _UNDONE.fits(word)]
    named = [word for word in standing if names.EVENTS.fits(word)]
    return [words for words in (named, standing) if 0 < len(words) < len(detail.values)]
