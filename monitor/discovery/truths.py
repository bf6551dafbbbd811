"""Finds everything that might be the labels, in the predictions' own table or in another."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from monitor.discovery import meanings, names
from monitor.discovery.association import Association
from monitor.discovery.joins import Join, Kinship, joins
from monitor.discovery.outputs import Outputs
from monitor.discovery.profile import Profile
from monitor.discovery.sample import Sample
from monitor.discovery.truth import Standing, Truth
from monitor.source.files import names_files

_MOST_LABEL_VALUES = 12


def own_truths(sample: Sample, outputs: Outputs) -> list[Truth]:
    found = [*_verdicts(Join.of_own_rows(sample), outputs, written_by_a_model=outputs)]
    ids = [one.name for one in sample if one.is_key and names.ID.fits(one.name) and len(one.values) == len(sample)]
    if ids and not any(truth.standing for truth in found):
        found += _dated_events(Join(sample, sample, (ids[0],), (ids[0],)), outputs)
    return [truth for truth in found if truth.standing or truth.evidence.is_real]


def joined_truths(sample: Sample, outputs: Outputs, other: Sample) -> list[Truth]:
    """Each by the join that suits it best."""
    their_outputs = Outputs.of(other)
    by_part: dict[object, list[Truth]] = {}
    for join in joins(sample, other, is_promising=looks_like_labels(other)):
        for truth in _of_table(join, outputs, their_outputs):
            if len(truth.pairs[0]):
                by_part.setdefault((truth.column, truth.dated_by, truth.of_type), []).append(truth)
    found = [truth for same in by_part.values() for truth in _best_joined(same)]
    return [truth for truth in found if truth.standing or truth.evidence.is_real]


def looks_like_labels(table: Sample) -> bool:
    is_named = any(hint.fits(names.bare(table.table)) for hint in (names.VERDICTS, names.EVENTS, names.MAYBE_EVENTS))
    was_given = names_files(table.table)
    return was_given or is_named or any(_is_named_truth(column) and column.is_category for column in table)


def _of_table(join: Join, outputs: Outputs, their_outputs: Outputs) -> list[Truth]:
    verdicts = list(_verdicts(join, outputs, written_by_a_model=their_outputs))
    told = [truth for truth in verdicts if truth.standing and len(truth.values) > 1]
    table = names.bare(join.theirs.table)
    if names.EVENT_TABLE.fits(table) and not names.NOT_LIVE.fits(table):
        labels_most = len(np.unique(join.pairs[0])) > len(join.ours) / 2
        if mostly_negative := [one for one in told if labels_most or meanings.of_labels(one.values[:1]).negative]:
            return mostly_negative
        return [Truth(join=join, outputs=outputs, standing=Standing.LIKELY)]
    if told:
        return verdicts
    events = [*_dated_events(join, outputs), *_typed_events(join, outputs)]
    if any(truth.standing for truth in (*verdicts, *events)):
        return [truth for truth in verdicts if truth.standing] or events
    return [*verdicts, *events, Truth(join=join, outputs=outputs, standing=Standing.UNTOLD)]


def _verdicts(join: Join, outputs: Outputs, *, written_by_a_model: Outputs) -> Iterator[Truth]:
    is_own = not join.our_key
    has_verdicts = not is_own and names.VERDICTS.fits(names.bare(join.theirs.table))
    taken = [column.name for column in (*written_by_a_model.decisions, *written_by_a_model.likely_scores)]
    for column in join.theirs:
        may_be_either = (has_verdicts or (is_own and _is_named_truth(column))) and not names.PREDICTED.fits(column.name)
        if column.name in join.their_key or (column.name in taken and not may_be_either):
            continue
        if column.is_category or (is_own and not column.filled and _is_named_truth(column)):
            standing = _standing(column, join, outputs, has_verdicts=has_verdicts)
            if standing or len(column.values) == 2 or _has_both_outcomes(column):
                yield Truth(join=join, outputs=outputs, standing=standing, column=column.name)


def _has_both_outcomes(column: Profile) -> bool:
    is_few_words = len(column.values) <= _MOST_LABEL_VALUES and not column.is_number
    return is_few_words and meanings.of_labels(column.values).has_both


def _is_named_truth(column: Profile) -> bool:
    is_named = names.SURELY_TRUE.fits(column.name) or names.MAYBE_TRUE.fits(column.name)
    return is_named and not any(
        hint.fits(column.name) for hint in (names.ABOUT_A_LABEL, names.PREDICTED, names.MEASURE)
    )


def _standing(column: Profile, join: Join, outputs: Outputs, *, has_verdicts: bool) -> Standing:
    if names.PREDICTED.fits(column.name) or (join.our_key and names.NOT_LIVE.fits(names.bare(join.theirs.table))):
        return Standing.UNTOLD
    is_named, read = _is_named_truth(column), meanings.of_labels(column.values)
    has_classes = not read.are_built_in and any(map(column.shares_values_with, outputs.decisions))
    if (is_named or has_classes) and names.SURELY_TRUE.fits(column.name):
        return Standing.SURE
    if has_classes and (has_verdicts or is_named or not column.is_complete):
        return Standing.LIKELY
    if is_named:
        is_few = len(column.values) <= _MOST_LABEL_VALUES
        return Standing.LIKELY if is_few or _has_scores(column, join) else Standing.UNTOLD
    if len(column.values) > _MOST_LABEL_VALUES or names.ABOUT_A_LABEL.fits(column.name):
        return Standing.UNTOLD
    spells_outcomes = read.has_both and not read.are_built_in and not any(map(meanings.is_action, column.values))
    is_a_result = read.has_both or names.DECISION.fits(column.name) or names.snake(column.name).endswith("result")
    is_told = (has_verdicts and is_a_result) or (spells_outcomes and (bool(read.open) or not column.is_complete))
    return Standing.LIKELY if is_told else Standing.UNTOLD


def _has_scores(column: Profile, join: Join) -> bool:
    """Whether there may be one for each class, or a column of predicted classes."""
    others = [other for other in join.ours if other is not column]
    return sum(other.is_probability for other in others) >= len(column.values) or any(
        other.is_category and column.shares_values_with(other) for other in others
    )


def _dated_events(join: Join, outputs: Outputs) -> Iterator[Truth]:
    """Such as a subscription's `cancelled_at`."""
    for column in join.theirs:
        if column.is_time and names.EVENTS.fits(column.name) and not names.PREDICTION_TIME.fits(column.name):
            yield Truth(join=join, outputs=outputs, standing=Standing.LIKELY, dated_by=column.name)


def _typed_events(join: Join, outputs: Outputs) -> Iterator[Truth]:
    """Such as the rows of an event log whose type is `cancelled`."""
    for column in join.theirs:
        if column.is_category and not column.is_number and len(column.values) <= 3 * _MOST_LABEL_VALUES:
            is_log = names.snake(join.theirs.table).endswith(("events", "log", "history"))
            for word in filter(names.EVENTS.fits, column.values):
                standing = Standing.LIKELY if is_log else Standing.UNTOLD
                yield Truth(join=join, outputs=outputs, standing=standing, of_type=(column.name, word))


def _best_joined(same: list[Truth]) -> list[Truth]:
    """One truth under each of the joins that match. Several are left only if neither values nor names can choose."""
    real = [truth for truth in same if truth.evidence.is_real]
    if any(truth.join.kinship is Kinship.NAMED and not truth.evidence.is_absent for truth in same) and not real:
        same = [truth for truth in same if truth.join.kinship is Kinship.NAMED]
    best = max(real or same, key=lambda truth: (truth.evidence.strength if real else 0, truth.join.kinship))
    close = [truth for truth in real or same if not real or _is_about_as_strong(truth.evidence, best.evidence)]

    def merit(truth: Truth) -> tuple[bool, Kinship, float]:
        return truth.join.repeated < 0.2, truth.join.kinship, round(truth.join.matched, 1)

    first, *others = sorted(close, key=merit, reverse=True)
    rivals = [other for other in others if merit(other) == merit(first) and not _same_rows(other, first)]
    return [replace(truth, is_ambiguous=True) for truth in (first, *rivals[:3])] if rivals else [first]


def _is_about_as_strong(one: Association, best: Association) -> bool:
    return one.strength >= best.strength - 2 * max(one.standard_error, best.standard_error)


def _same_rows(one: Truth, other: Truth) -> bool:
    """As when the two tables share two ids, either of which would do."""
    if one.join.ours is not other.join.ours or one.join.theirs is not other.join.theirs:
        return one.join.kinship is Kinship.NAMED and one.join.repeated == other.join.repeated == 0
    return set(zip(*one.pairs, strict=True)) == set(zip(*other.pairs, strict=True))
