"""The columns of a table that a model may have written."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from monitor.discovery import association, meanings, names
from monitor.discovery.association import Association
from monitor.discovery.profile import Profile
from monitor.discovery.sample import Sample
from monitor.scoring.arrays import Array

_MOST_SIGNALS = 6
_MOST_ACTIONS = 8


@dataclass(frozen=True)
class Outputs:
    scores: list[Profile]
    """The likeliest first."""
    decisions: list[Profile]

    @classmethod
    def of(cls, sample: Sample) -> Self:
        scores = sorted(
            filter(_may_be_score, sample), key=lambda one: (not is_named_score(one), not one.is_probability)
        )
        likely = [score for score in scores if is_likely_score(score)][:_MOST_SIGNALS]
        return cls(scores, [column for column in sample if column not in scores and _is_decision(column, likely)])

    @property
    def likely_scores(self) -> list[Profile]:
        return [score for score in self.scores if is_likely_score(score)]

    @property
    def class_shares(self) -> list[Profile]:
        """The probabilities, if they add up to 1."""
        shares = [score for score in self.likely_scores if score.is_probability]
        totals = np.sum([share.numbers for share in shares], axis=0)
        return shares if np.mean(np.abs(totals - 1) < 0.02) > 0.5 else []

    def signals(self, sample: Sample) -> list[Array]:
        """Numbers that the truth should go with, for each row of a sample of the same table."""
        scores = self.likely_scores or ([] if self.decisions else self.scores)
        found = [sample[score.name].numbers for score in scores[:_MOST_SIGNALS]]
        for decision in self.decisions[:2]:
            found += [(sample[decision.name].words == word).astype(float) for word in decision.values[:2]]
        return found


def is_named_score(column: Profile) -> bool:
    return names.SCORE.fits(column.name)


def is_likely_score(column: Profile) -> bool:
    return is_named_score(column) or (column.is_probability and not names.MEASURE.fits(column.name))


def is_named_decision(column: Profile) -> bool:
    if names.VERSION.fits(column.name) or (names.ID.fits(column.name) and not names.CLASS.fits(column.name)):
        return False
    is_the_models = names.DECISION.fits(column.name) and column.is_complete and not names.SURELY_TRUE.fits(column.name)
    return names.PREDICTED.fits(column.name) or is_the_models


def following(column: Profile, score: Profile) -> Association:
    """How closely a column's values go with a score."""
    return association.with_words(score.numbers, column.words)


def is_confidence(score: Profile, decision: Profile) -> bool:
    """Whether it is the probability of whichever class was predicted. Then no class has only low ones."""
    if len(decision.values) < 2 or following(decision, score).is_nearly_a_cut:
        return False
    shares = score.numbers if score.is_probability else score.numbers / 100
    lowest = pd.Series(shares[shares >= 0]).groupby(decision.words[shares >= 0]).min().drop("", errors="ignore")
    return bool(lowest.sum() >= 0.99 and np.nanmax(shares) <= 1)


def _may_be_score(column: Profile) -> bool:
    if not column.is_number or column.is_time or column.filled < len(column.raw) / 4:
        return False
    if any(hint.fits(column.name) for hint in (names.ID, names.THRESHOLD, names.VERSION, names.SAMPLE_WEIGHT)):
        return False
    if names.MEASURE.fits(column.name) and names.snake(column.name).endswith(("ms", "latency", "duration", "count")):
        return False
    if column.is_category and names.CLASS.fits(column.name):
        return False
    is_class_number = column.is_category and len(column.values) <= 20 and not names.snake(column.name).endswith("score")
    return column.has_fractions or (len(column.values) > 2 and not is_class_number)


def _is_decision(column: Profile, scores: list[Profile]) -> bool:
    if not column.is_category or names.THRESHOLD.fits(column.name) or names.AGREEMENT.fits(column.name):
        return False
    if names.PREDICTED.fits(column.name):
        return is_named_decision(column)
    if len(column.values) > _MOST_ACTIONS or names.SURELY_TRUE.fits(column.name) or not column.is_complete:
        return is_named_decision(column) and len(column.values) > _MOST_ACTIONS
    if any(following(column, score).is_nearly_a_cut for score in scores):
        return is_named_decision(column) or len(column.values) == 2 or meanings.of_decisions(column.values).has_both
    return is_named_decision(column) and not names.MAYBE_TRUE.fits(column.name)
