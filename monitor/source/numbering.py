"""Numbers in place of a segment's texts, for the engines that group and send numbers several times faster."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa

from monitor.scoring.arrays import Array
from monitor.source.sql import Sql, case

_MOST_TEXTS = 150
_MOST_CHARACTERS = 10_000
_NULL, _UNSEEN = 0, -1


class TextColumn(NamedTuple):
    """Of a result."""

    distinct: list[str | None]
    places: Array
    """Of each row's value among those."""


class Numbering(NamedTuple):
    """Of the texts that earlier results had in one column."""

    texts: tuple[str, ...] = ()
    is_given_up: bool = False

    def extended(self, found: Iterable[str | None]) -> Numbering:
        if self.is_given_up:
            return self
        texts = tuple(dict.fromkeys([*self.texts, *(text for text in found if text is not None)]))
        is_short = len(texts) <= _MOST_TEXTS and sum(map(len, texts)) <= _MOST_CHARACTERS
        return Numbering(texts) if is_short else GIVEN_UP

    def number(self, text: Sql) -> Sql:
        known: Sequence[Any] = [(sa.literal(one), number) for number, one in enumerate(self.texts, _NULL + 1)]
        return case([(text.is_(None), _NULL)], case([*known], _UNSEEN, of=text))

    def decoded(self, numbers: Array) -> TextColumn | None:
        """None if a row had a new text."""
        found, places = np.unique(numbers.astype(np.int64), return_inverse=True)
        by_number = (None, *self.texts)
        return None if _UNSEEN in found else TextColumn([by_number[number] for number in found], places)


GIVEN_UP = Numbering(is_given_up=True)
