"""A column's sampled values, read in each of the ways in which it might be meant."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from monitor.discovery import names
from monitor.scoring.arrays import Array
from monitor.source.dialects.base import TEMPORAL, Kind
from monitor.source.time_numbers import EPOCH_UNITS, STAMP_FORMATS, Digits

DAY_SECONDS = 86400
HOUR_SECONDS = 3600

_MOST_CATEGORIES = 250
_FEWEST_KEYS = 20
_FEWEST_NAMED_KEYS = 5
_NEARLY_ALL = 0.9
_MISSING = ("", "nan", "nat", "<na>", "null")
_WHOLE = re.compile(r"-?\d{1,30}(\.0*)?")
_UUID = re.compile(r"[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}", re.IGNORECASE)
_DATE = re.compile(r"\d{4}[-/]\d\d[-/]\d\d|\d{8}T")
_ZONE_NAME = r"\[.*\]$| ?(UTC|GMT)$|(?<=\d{4}) [A-Z]{3,5}$"
# Seconds since 1970. A number outside these is more likely an id or an amount.
_PLAUSIBLE = (datetime(2005, 1, 1, tzinfo=UTC).timestamp(), datetime(2050, 1, 1, tzinfo=UTC).timestamp())


@dataclass(frozen=True, eq=False)
class Profile:
    name: str
    kind: Kind
    raw: pd.Series[Any]
    """As the driver gave them, but times of a time type as seconds since 1970."""

    @cached_property
    def words(self) -> Array:
        """As labels are compared: trimmed and in lower case. Empty where blank."""
        return self._each(_word)

    @cached_property
    def keys(self) -> Array:
        """As ids are compared. Empty where blank."""
        return self._each(_key)

    @cached_property
    def is_blank(self) -> Array:
        return np.asarray(self.words == "")

    @cached_property
    def values(self) -> list[str]:
        """The distinct words, the commonest first."""
        return [str(word) for word in pd.Series(self.words[~self.is_blank]).value_counts().index]

    @cached_property
    def numbers(self) -> Array:
        """NaN where there is none."""
        numbers = pd.to_numeric(pd.Series(self.words), errors="coerce").to_numpy(float)
        return np.where(np.isfinite(numbers), numbers, np.nan)

    @cached_property
    def seconds(self) -> Array:
        """Since 1970. NaN where there is no plausible time."""
        if self.kind in TEMPORAL:
            seconds = self.numbers
        else:
            seconds = _from_digits(self.numbers) if self.is_number else _from_text(self.words)
        return np.where((seconds > _PLAUSIBLE[0]) & (seconds < _PLAUSIBLE[1]), seconds, np.nan)

    @property
    def filled(self) -> int:
        return int((~self.is_blank).sum())

    @property
    def is_complete(self) -> bool:
        """Whether about every row has a value, as it does of what a model writes."""
        return self.filled >= 0.98 * len(self.raw)

    @cached_property
    def is_number(self) -> bool:
        return self.kind not in TEMPORAL and int(np.isfinite(self.numbers).sum()) > _NEARLY_ALL * self.filled

    @cached_property
    def has_fractions(self) -> bool:
        return self.is_number and bool(np.nanmax(self.numbers % 1) > 0)

    @property
    def is_probability(self) -> bool:
        """But for the odd stand-in, such as -1 for a failed call."""
        return self.has_fractions and int(((self.numbers >= 0) & (self.numbers <= 1)).sum()) >= 0.97 * self.filled

    @cached_property
    def is_time(self) -> bool:
        if self.kind in TEMPORAL:
            return True
        if self.is_number and names.ID.fits(self.name) and not names.snake(self.name).endswith("date_key"):
            return False
        given = self.filled - int((self.numbers <= 0).sum())  # Programs write 0 or -1 for "not yet".
        return bool(np.isfinite(self.seconds).sum() > _NEARLY_ALL * given)

    @property
    def is_nested(self) -> bool:
        """Whether it holds arrays or JSON."""
        return any(value.startswith(("[", "{")) for value in self.values[:1])

    @property
    def is_date(self) -> bool:
        """Whether it is a time without a clock."""
        return not (self.seconds % DAY_SECONDS > 0).any()

    @cached_property
    def is_category(self) -> bool:
        few = len(self.values) <= min(_MOST_CATEGORIES, max(self.filled / 4, 2))
        return bool(self.values) and few and not self.has_fractions and not self.is_time

    @cached_property
    def is_key(self) -> bool:
        varied = len(self.values) >= min(_FEWEST_KEYS, self.filled / 2)
        varied |= names.ID.fits(self.name) and len(self.values) >= _FEWEST_NAMED_KEYS
        is_measure = self.has_fractions or (names.MEASURE.fits(self.name) and not names.ID.fits(self.name))
        return bool(self.values) and varied and not is_measure and not self.is_time

    def spelling(self, word: str) -> str | None:
        """In the table's own letter case."""
        return next((_text(value) for value in self.raw[self.words == word]), None)

    def shares_values_with(self, other: Profile) -> bool:
        common = set(self.values) & set(other.values)
        return len(common) >= 2 and len(common) > max(len(self.values), len(other.values)) / 2

    def _each(self, read: Callable[[Any], str]) -> Array:
        codes, distinct = pd.factorize(self.raw)
        return np.array([*map(read, distinct), ""], dtype=object)[codes]  # NULL has the code -1.


def _word(value: Any) -> str:
    word = _text(value).lower()
    return "" if word in _MISSING else word


def _key(value: Any) -> str:
    text = _text(value)
    if _UUID.fullmatch(text):
        return text.replace("-", "").lower()
    if _WHOLE.fullmatch(text):
        return str(int(text.partition(".")[0]))
    return "" if text.lower() in _MISSING else text


def _text(value: Any) -> str:
    if isinstance(value, bytes):
        return value.hex()
    if isinstance(value, bool | float | Decimal) and float(value).is_integer():
        return str(int(value))
    return str(value).strip()


def _from_digits(numbers: Array) -> Array:
    known = numbers[numbers > 0]
    lengths = Digits.of(known[:200].tolist()).stamp_lengths
    if lengths and all(len(str(int(number))) == lengths[0] for number in known[:200]):
        stamps = pd.Series(numbers).map("{:.0f}".format)
        return _in_seconds(pd.to_datetime(stamps, format=STAMP_FORMATS[lengths[0]], utc=True, errors="coerce"))
    units = [numbers / unit for unit in EPOCH_UNITS]
    return np.select([seconds < _PLAUSIBLE[1] for seconds in units], units, np.nan)


def _from_text(words: Array) -> Array:
    texts = pd.Series(words, dtype=object).str.upper()
    if not any(_DATE.match(text) for text in texts[words != ""][:50]):
        return np.full(len(words), np.nan)
    plain = texts.str.replace(_ZONE_NAME, "", regex=True).str.replace(",", ".")
    return _in_seconds(pd.to_datetime(plain, format="ISO8601", utc=True, errors="coerce"))


def _in_seconds(times: pd.Series[pd.Timestamp]) -> Array:
    return (times - pd.Timestamp(0, tz="UTC")).dt.total_seconds().to_numpy(float)
