"""Ways to join a second table to the predictions, tried on their values."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from monitor.discovery import meanings, names
from monitor.discovery.profile import Profile
from monitor.discovery.sample import Sample
from monitor.errors import SourceError
from monitor.scoring.arrays import Array

_MOST_TRIED = 12
_MOST_LOOKED_UP = 3
_KEYS_IN_A_LOOKUP = 1000
_MOST_KEY_COLUMNS = 3
_MOST_PAIRS = 500_000
_FEWEST_MATCHED = 0.05
_ANY_PREDICTION = ("prediction_id", "pred_id", "score_id", "inference_id", "decision_id")


class Kinship(IntEnum):
    """What two columns' names say of their being one id."""

    NONE = 0
    BOTH_ID = 1
    """Each may just number its own table's rows."""
    NAMED = 2


@dataclass(frozen=True, eq=False)
class Join:
    ours: Sample
    theirs: Sample
    our_key: tuple[str, ...] = ()
    their_key: tuple[str, ...] = ()
    kinship: Kinship = Kinship.NAMED

    @classmethod
    def of_own_rows(cls, sample: Sample) -> Self:
        return cls(sample, sample)

    @cached_property
    def pairs(self) -> tuple[Array, Array]:
        """The positions of the rows that match: ours, and theirs."""
        if not self.our_key:
            return np.arange(len(self.ours)), np.arange(len(self.ours))
        ours, theirs = (keys.rename("key").reset_index() for keys in (self._our_keys, self._their_keys))
        pairs = ours.merge(theirs, on="key")
        return pairs["index_x"].to_numpy(), pairs["index_y"].to_numpy()

    @cached_property
    def matched(self) -> float:
        """The share of their sampled rows that have a prediction."""
        return float(self._their_keys.isin(self._our_keys).sum() / max(len(self._their_keys), 1))

    @cached_property
    def repeated(self) -> float:
        """The share of predictions whose id an earlier one has."""
        return float(self._our_keys.duplicated().sum() / max(len(self._our_keys), 1)) if self.our_key else 0.0

    @property
    def could_be_chance(self) -> bool:
        """Whether the ids are small numbers, which match those of any other table."""
        column = self.ours[self.our_key[0]]
        return column.is_number and bool(np.nanmax(column.numbers) - np.nanmin(column.numbers) < 1e9)

    @property
    def is_workable(self) -> bool:
        pairs = (self._our_keys.value_counts() * self._their_keys.value_counts()).sum()
        is_whole = self.ours.is_whole and self.theirs.is_whole
        return bool(0 < pairs <= _MOST_PAIRS) and (self.matched >= _FEWEST_MATCHED or not is_whole)

    @cached_property
    def _our_keys(self) -> pd.Series[str]:
        return self.ours.key(self.our_key)

    @cached_property
    def _their_keys(self) -> pd.Series[str]:
        return self.theirs.key(self.their_key)


def share_a_named_id(ours: Sample, theirs: Sample) -> bool:
    pairs = ((one, other) for one in ours if one.is_key for other in theirs if other.is_key)
    return any(_kinship(ours, one, theirs, other) is Kinship.NAMED for one, other in pairs)


def joins(ours: Sample, theirs: Sample, *, is_promising: bool) -> Iterator[Join]:
    """Those that match some rows, the likeliest first. A look-up may scan a table, so it takes some promise."""
    pairs = [(one, other) for one in ours if one.is_key for other in theirs if other.is_key and _alike(one, other)]
    kinships = {(one, other): _kinship(ours, one, theirs, other) for one, other in pairs}

    def promise(pair: tuple[Profile, Profile]) -> tuple[Kinship, int, int]:
        return kinships[pair], sum(names.ID.fits(column.name) for column in pair), len(pair[0].values)

    for place, (one, other) in enumerate(sorted(pairs, key=promise, reverse=True)[:_MOST_TRIED]):
        join = Join(ours, theirs, (one.name,), (other.name,), kinships[one, other])
        if place < _MOST_LOOKED_UP and (is_promising or join.kinship is Kinship.NAMED):
            with suppress(SourceError):  # Without an index, a look-up may time out.
                join = _looked_up(join)
        while len(join.our_key) < _MOST_KEY_COLUMNS and (narrower := _narrowed(join)):
            join = narrower
        if join.is_workable:
            yield join


def _alike(one: Profile, other: Profile) -> bool:
    is_score = any(names.SCORE.fits(column.name) and not names.ID.fits(column.name) for column in (one, other))
    return one.is_number == other.is_number and not is_score


def _kinship(ours: Sample, one: Profile, theirs: Sample, other: Profile) -> Kinship:
    our_name, their_name = names.snake(one.name), names.snake(other.name)
    if our_name == their_name:
        return Kinship.BOTH_ID if our_name in ("id", "index", "pk", "row_id") else Kinship.NAMED
    points_at_ours = our_name == "id" and (their_name in _ANY_PREDICTION or _refers_to(their_name, ours.table))
    points_at_theirs = their_name == "id" and _refers_to(our_name, theirs.table)
    return Kinship.NAMED if points_at_ours or points_at_theirs else Kinship.NONE


def _refers_to(column: str, table: str) -> bool:
    stem = column.removesuffix("_id").rpartition("_")[2]
    return column.endswith("_id") and names.snake(names.bare(table)).rpartition("_")[2].startswith(stem[:-1] or stem)


def _looked_up(join: Join) -> Join:
    """Samples of two large tables seldom meet, so each gets the rows that go with some of the other's."""
    (our_id,), (their_id,) = join.our_key, join.their_key
    theirs = join.theirs.with_rows_of(their_id, _some_keys(join.ours[our_id]))
    ours = join.ours.with_rows_of(our_id, _some_keys(theirs[their_id]))
    return Join(ours, theirs, join.our_key, join.their_key, join.kinship)


def _some_keys(column: Profile) -> list[str]:
    keys = list(dict.fromkeys(column.keys[~column.is_blank]))
    return keys[:: len(keys) // _KEYS_IN_A_LOOKUP + 1]


def _narrowed(join: Join) -> Join | None:
    """With one more column, if that tells apart predictions that share an id, and about as many labels still match."""
    if join.repeated < 0.01 or not join.matched:
        return None
    wider = [
        Join(join.ours, join.theirs, (*join.our_key, one.name), (*join.their_key, other.name), join.kinship)
        for one in join.ours
        for other in join.theirs
        if one.name not in join.our_key and other.name not in join.their_key and _may_share_a_key(one, other)
    ]
    better = [one for one in wider if one.matched >= 0.97 * join.matched and one.repeated <= 0.7 * join.repeated]
    return min(better, key=lambda one: one.repeated, default=None)


def _may_share_a_key(one: Profile, other: Profile) -> bool:
    if one.has_fractions or (len(one.values) == 2 and meanings.of_decisions(one.values).has_both):
        return False
    if one.is_time or other.is_time:
        return one.is_time and other.is_time
    if names.snake(one.name) == names.snake(other.name):
        return True
    return one.is_category and not one.is_number and set(other.values) <= set(one.values)
