"""Which of a binary label's values are the positive ones."""

from dataclasses import dataclass

import numpy as np

from monitor.config.document import KeyPath
from monitor.discovery import association, meanings, names
from monitor.discovery.association import Association
from monitor.discovery.draft import Draft, Question
from monitor.discovery.truth import Truth

_RARE = 0.4


@dataclass(frozen=True)
class Polarity:
    truth: Truth
    positive: tuple[str, ...]
    """Empty if it is an open question."""

    @property
    def positive_share(self) -> float:
        """Of the labeled rows."""
        _, words = self.truth.outcomes
        return float(np.isin(words, self.positive).sum() / max(len(words), 1))

    @property
    def only_positives(self) -> bool:
        known = set(self.truth.values) - set(self.truth.open_values)
        return not self.truth.column or (bool(known) and known <= set(self.positive))

    def against(self, score: str) -> Association:
        rows, words = self.truth.outcomes
        known = ~np.isin(words, self.truth.open_values)
        return association.between(
            self.truth.join.ours[score].numbers[rows][known], np.isin(words[known], self.positive)
        )


def settle_polarity(draft: Draft, truth: Truth, place: KeyPath) -> Polarity:
    if not truth.column:
        return Polarity(truth, positive=("1",))
    read = meanings.of_labels(truth.values)
    known = [value for value in truth.values if value not in read.open]
    positive, reason = _positives(truth, read, known)
    negative = tuple(value for value in known if value not in positive)
    is_untold = not positive and read.negative != tuple(known)
    if is_untold or (read.are_built_in and names.OPPOSITE.fits(truth.column)):
        (positive, negative), reason = _ask(draft, truth.column, known, place), "Your answer."
        if not positive:
            return Polarity(truth, positive=())
    if not read.are_built_in or positive != read.positive:
        draft.set((*place, "positive"), positive or ("1",), reason)
        draft.set((*place, "negative"), negative or ("0",))
    return Polarity(truth, positive=positive)


def _ask(draft: Draft, column: str, values: list[str], place: KeyPath) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The positive values and the negative ones. Neither if either is left open."""
    text = f"Which values of {column} are what the model looks for?"
    first = Question(path=(*place, "positive"), text=text, candidates=tuple(values), several=True)
    positive = draft.choose(first)
    others = tuple(value for value in values if value not in positive)
    if positive and len(others) < 2:
        return positive, others
    text = f"Which values of {column} are negatives? A row with any other is invalid."
    second = Question(path=(*place, "negative"), text=text, candidates=others, several=True)
    if positive and (negative := draft.choose(second)):
        return positive, negative
    draft.leave_blank(first)
    draft.leave_blank(second)
    return (), ()


def _positives(truth: Truth, read: meanings.Meanings, known: list[str]) -> tuple[tuple[str, ...], str]:
    """Empty if it can't be told."""
    if set(known) == {"-1", "1"}:  # Outlier detectors give -1 to what they look for, and most other models 1.
        return ("1",) if known[-1] == "1" else (), "The rarer value."
    if not read.unknown and (read.negative or len(known) < 2):
        could_be_either = any(map(meanings.is_action, known))
        return () if could_be_either and not _scores_higher(
            truth, read.positive
        ) else read.positive, "By their meaning."
    if len(known) != 2:
        return (), ""
    commoner, rarer = known
    is_told = _scores_higher(truth, (rarer,)) and Polarity(truth, (rarer,)).positive_share < _RARE
    contradicts_words = rarer in read.negative or commoner in read.positive
    return (rarer,) if is_told and not contradicts_words else (), "The rarer value, which has the higher scores."


def _scores_higher(truth: Truth, values: tuple[str, ...]) -> bool:
    found = [Polarity(truth, values).against(score.name) for score in truth.outputs.likely_scores]
    return any(one.is_real for one in found) and not any(one.is_backwards for one in found)
