"""Something that may say what really happened, and the evidence that it does."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np
import pandas as pd

from monitor.discovery import association, clock, meanings, names
from monitor.discovery.association import Association
from monitor.discovery.joins import Join, Kinship
from monitor.discovery.outputs import Outputs
from monitor.discovery.profile import DAY_SECONDS, Profile
from monitor.scoring.arrays import Array

_MOST_WITH_AN_EVENT = 0.6
_USUAL_HORIZON = 35 * DAY_SECONDS  # Only for judging which way a score points.


class Standing(IntEnum):
    """How much its names and words say that something is the truth."""

    UNTOLD = 0
    LIKELY = 1
    SURE = 2


@dataclass(frozen=True, eq=False, kw_only=True)
class Truth:
    join: Join
    outputs: Outputs
    standing: Standing
    column: str | None = None
    """None for events, where to have a row is to be positive."""
    dated_by: str | None = None
    """Only the rows that have this time are events."""
    of_type: tuple[str, str] | None = None
    """Only the rows with this value in this column are events."""
    is_ambiguous: bool = False
    """Whether it joins about as well by other columns."""

    @property
    def is_own(self) -> bool:
        return not self.join.our_key

    @property
    def table(self) -> str:
        return self.join.theirs.table

    @property
    def name(self) -> str:
        join, part = self.join, self.column or self.dated_by
        if self.is_own:
            return str(part)
        on = " and ".join(f"{theirs} = {ours}" for ours, theirs in zip(join.our_key, join.their_key, strict=True))
        return f"{f'{self.table}.{part}' if part else f'a row in {self.table}'}, where its {on}"

    @property
    def values(self) -> list[str]:
        return self.join.theirs[self.column].values if self.column else []

    @property
    def open_values(self) -> tuple[str, ...]:
        """Those that say that there is no label yet, unless they are classes that the model predicts."""
        predicted = {value for decision in self.outputs.decisions for value in decision.values}
        if len(self.outputs.class_shares) == len(self.values):
            predicted = set(self.values)
        has_classes = len(predicted & set(self.values)) > 2
        return tuple(word for word in meanings.of_labels(self.values).open if not (has_classes and word in predicted))

    @cached_property
    def pairs(self) -> tuple[Array, Array]:
        """The positions of predictions, and of the rows that label them."""
        (ours, theirs), table = self.join.pairs, self.join.theirs
        if self.of_type:
            kept = table[self.of_type[0]].words[theirs] == self.of_type[1]
        elif self.dated_by:
            kept = np.isfinite(table[self.dated_by].seconds[theirs])
        else:
            kept = ~table[self.column].is_blank[theirs] if self.column else np.ones(len(theirs), bool)
        return ours[kept], theirs[kept]

    @cached_property
    def time(self) -> Profile | None:
        table = self.join.theirs
        if self.dated_by:
            return table[self.dated_by]
        among = [column for column in table if column.is_time and column.name not in self.join.their_key]
        if table.table == self.join.ours.table:
            among = [column for column in among if self._dates_own_label(column)]
        return clock.label_time(self.pairs[1], self.predicted, among=among)

    @cached_property
    def delays(self) -> Array:
        """In seconds, for each pair. NaN without a time."""
        return self.time.seconds[self.pairs[1]] - self.predicted if self.time else self.predicted * np.nan

    @cached_property
    def outcomes(self) -> tuple[Array, Array]:
        """The positions of predictions, and their labels. An event is a 1, and the lack of one a 0."""
        ours, theirs = self.pairs
        if self.column:
            return ours, self.join.theirs[self.column].words[theirs]
        if self.time and self.join.repeated > 0.2:
            ours = ours[(self.delays >= 0) & (self.delays <= _USUAL_HORIZON)]
        everyone = np.arange(len(self.join.ours))
        return everyone, np.where(np.isin(everyone, ours), "1", "0")

    @cached_property
    def evidence(self) -> Association:
        """How well the model foretells the labels, or else which rows get one."""
        (rows, words), signals = self.outcomes, self.outputs.signals(self.join.ours)
        found = association.strongest(association.with_words(signal[rows], words) for signal in signals)
        if found.is_real or not (self.column and self.standing):
            return found
        is_labeled = np.isin(np.arange(len(self.join.ours)), rows)
        chosen = association.strongest(association.between(signal, is_labeled) for signal in signals)
        return chosen if chosen.is_real else found

    @property
    def disputed_share(self) -> float:
        """Of the labeled predictions, those whose labels disagree."""
        rows, words = self.outcomes
        labels = pd.Series(words, index=rows)
        kinds = labels[~labels.isin(self.open_values)].groupby(level=0).nunique()
        return float((kinds > 1).sum() / max(len(kinds), 1))

    @property
    def has_several_each(self) -> bool:
        """Whether predictions have more labels than corrections would explain."""
        rows, _ = self.outcomes
        return len(rows) >= 1.5 * len(set(rows))

    @property
    def doubt(self) -> str | None:
        """Why it can't be taken without asking."""
        if self.column and any(map(names.AGREEMENT.fits, [self.column, *self.values[:2]])):
            return "it seems to say whether the model was right, which a `query` must turn into the true class"
        if self.copies_the_model:
            return "it follows the model so closely that it may be the model's own output"
        if self.standing is Standing.UNTOLD:
            return "it goes with the model's output, but nothing says that it is the outcome"
        if self.column and self.standing is Standing.LIKELY and names.SUSPICION.fits(self.column):
            return "it may be another system's guess"
        if self._is_what_was_done:
            return "it may only say what was done, mostly on the model's word"
        if self.time and (default := self._default_value):
            return f"it is {default} wherever {self.time.name} is empty. If that is no label, make it NULL in a `query`"
        if self.is_ambiguous:
            return "other columns join the two tables about as well"
        is_plain = self.is_own and (self.standing is Standing.SURE or names.PLAINLY_A_LABEL.fits(self.name))
        if self.evidence.is_absent and not is_plain:
            return "the model's output says nothing about it"
        if self.join.kinship is not Kinship.NAMED and self.join.could_be_chance and not self.evidence.is_real:
            return "the ids may match by chance"
        if not self.column and np.mean(self.outcomes[1] == "1") > _MOST_WITH_AN_EVENT:
            return "most predictions would be positives"
        return None

    @property
    def copies_the_model(self) -> bool:
        if self.is_own and self.column in [decision.name for decision in self.outputs.decisions]:
            return True
        if self.standing is Standing.SURE:
            return False
        rows, words = self.outcomes
        return any(association.with_words(one[rows], words).is_a_cut for one in self.outputs.signals(self.join.ours))

    @cached_property
    def predicted(self) -> Array:
        """The time of the prediction, for each pair."""
        return np.asarray(clock.prediction_times(self.join.ours)[0].seconds[self.pairs[0]])

    @property
    def _is_what_was_done(self) -> bool:
        """As a `final_decision` in every row does, though people overrule the model in a few."""
        if not (self.is_own and self.column) or self.standing is Standing.SURE or self.open_values:
            return False
        return self.join.ours[self.column].is_complete and any(map(meanings.is_action, self.values))

    @property
    def _default_value(self) -> str | None:
        """One that many rows have without a time, though other rows got it at some time."""
        if not self.column:
            return None
        (_, words), is_dated = self.outcomes, np.isfinite(self.delays)
        undated = set(words[~is_dated]) - set(self.open_values)
        is_common = np.isin(words[~is_dated], list(undated)).sum() > 0.05 * len(words)
        return str(min(undated)) if is_common and len(undated) == 1 and undated < set(words[is_dated]) else None

    def _dates_own_label(self, time: Profile) -> bool:
        if time.name == clock.prediction_times(self.join.ours)[0].name:
            return False
        label = self.join.ours[str(self.column)]
        comes_with_it = not label.is_complete and np.mean(np.isfinite(time.seconds) != label.is_blank) > 0.98
        return bool(comes_with_it) or names.LABEL_TIME.fits(time.name)
