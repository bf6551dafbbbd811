"""A binary model's logged decision, and which of its values are flags."""

from dataclasses import dataclass

import numpy as np

from monitor.discovery import association, meanings, names
from monitor.discovery.draft import Draft, Question
from monitor.discovery.outputs import following, is_confidence, is_named_decision
from monitor.discovery.polarity import Polarity
from monitor.discovery.profile import Profile
from monitor.discovery.sample import Sample
from monitor.discovery.tables import Study
from monitor.scoring.arrays import Array

_DECISION = ("columns", "decision")


@dataclass(frozen=True, kw_only=True)
class Flags:
    """Which rows are flagged."""

    column: str
    values: tuple[str, ...] = ()
    """Of a decision."""
    threshold: float = 0
    low_is_positive: bool = False

    def groups(self, sample: Sample) -> dict[str, Array]:
        """The rows of each kind of flag."""
        column = sample[self.column]
        if self.values:
            return {value: column.words == value for value in self.values}
        return {
            "flagged": column.numbers <= self.threshold if self.low_is_positive else column.numbers >= self.threshold
        }

    def stops(self, group: str) -> bool:
        return group in self.values and meanings.is_action(group)


def logged_decisions(study: Study, labels: list[Polarity]) -> list[Profile]:
    """The likeliest, and any that are as likely and differ from it."""
    taken = [one.truth.column for one in labels if one.truth.is_own]
    scores = study.outputs.likely_scores
    found = [column for column in study.outputs.decisions if column.name not in taken]
    if not found and labels:  # A column named like the truth, where the truth is another.
        named = [study.sample[one.column] for one in study.truths if one.is_own and one.standing and one.column]
        whole = [column for column in named if column.name not in taken and column.is_complete]
        found = [one for one in whole if not scores or any(is_confidence(score, one) for score in scores)]

    def merit(column: Profile) -> tuple[bool, bool, bool, bool]:
        follows = any(following(column, score).is_nearly_a_cut for score in scores)
        is_readable = bool(flagged_values(column, labels))
        return not names.NOT_LIVE.fits(column.name), follows, is_readable, is_named_decision(column)

    def flags_of(column: Profile) -> Array:
        return np.isin(column.words, flagged_values(column, labels) or column.values[1:])

    found.sort(key=merit, reverse=True)
    rivals = [one for one in found[1:] if merit(one) == merit(found[0]) and (flags_of(one) != flags_of(found[0])).any()]
    return [*found[:1], *rivals]


def flagged_values(decision: Profile, labels: list[Polarity]) -> tuple[str, ...]:
    """Empty if the words don't say."""
    for one in labels:
        if one.truth.column and set(decision.values) <= set(one.truth.values):
            return tuple(value for value in decision.values if value in one.positive)
    read = meanings.of_decisions(decision.values)
    return () if read.unknown or names.OPPOSITE.fits(decision.name) else read.positive


def settle_decision(draft: Draft, logged: list[Profile], labels: list[Polarity]) -> Flags | None:
    by_name = {column.name: column for column in logged}
    if len(logged) == 1:
        draft.set(_DECISION, name := logged[0].name, "What the model decided, so no threshold is needed.")
    else:
        question = Question(path=_DECISION, text="Which column has the model's decision?", candidates=tuple(by_name))
        if not (name := draft.settle(question) or ""):
            return None
    decision = by_name[name]
    read, flagged = meanings.of_decisions(decision.values), flagged_values(decision, labels)
    reason = "Whatever is not let through." if any(map(meanings.is_action, decision.values)) else ""
    if (not flagged and (read.unknown or read.positive)) or any(_runs_backwards(name, flagged, one) for one in labels):
        text = f"Which values of {name} mean that the model flagged the row? List the others under `unflagged`."
        question = Question(path=("flagged",), text=text, candidates=tuple(decision.values), several=True)
        if not (flagged := draft.choose(question)):
            draft.leave_blank(Question(path=("unflagged",), text="And which don't?"))
            return None
        reason = "Your answer."
    if not read.are_built_in or set(flagged) != set(read.positive) or ("positive",) in draft.entries:
        draft.set(("flagged",), flagged or ("1",), reason)
        draft.set(("unflagged",), [value for value in decision.values if value not in flagged] or ("0",))
    return Flags(column=name, values=flagged) if flagged else None


def _runs_backwards(decision: str, flagged: tuple[str, ...], labels: Polarity) -> bool:
    """Events are no guide, since a row that is stopped has none."""
    rows, words = labels.truth.outcomes
    is_flagged = np.isin(labels.truth.join.ours[decision].words[rows], flagged)
    found = association.between(is_flagged.astype(float), np.isin(words, labels.positive))
    return found.is_backwards and not labels.only_positives
