"""What it means when predictions share an id: retries, or the same subject scored again."""

from dataclasses import dataclass
from datetime import timedelta

import numpy as np
import pandas as pd

from monitor.discovery import clock, names
from monitor.discovery.draft import Draft, Question
from monitor.discovery.outputs import Outputs
from monitor.discovery.profile import DAY_SECONDS, HOUR_SECONDS
from monitor.discovery.sample import Sample
from monitor.discovery.truth import Truth
from monitor.times import format_age, parse_duration

_PATH = ("repeats",)
_MOST_RETRIED = 0.85  # An id that repeats more is a batch's.
_RESCORING_GAP = HOUR_SECONDS / 2


@dataclass(frozen=True, kw_only=True)
class Repeats:
    key: tuple[str, ...]
    share: float
    """Of the rows, those whose id an earlier row has."""
    gap: float
    """The usual seconds since that row."""
    are_copies: bool
    """Whether the model gave the same each time."""

    @property
    def is_rescoring(self) -> bool:
        return self.gap >= _RESCORING_GAP and self.share >= 0.2

    @property
    def fact(self) -> str:
        after = format_age(timedelta(seconds=self.gap))
        return f"{self.share:.1%} of the rows repeat an earlier one's {' and '.join(self.key)}, usually after {after}."


def find_repeats(sample: Sample, outputs: Outputs, key: tuple[str, ...]) -> Repeats | None:
    keys = sample.key(key)
    times = pd.Series(clock.prediction_times(sample)[0].seconds)[keys.index].sort_values()
    is_repeat = keys[times.index].duplicated()
    if not is_repeat.any():
        return None
    gaps = times.groupby(keys).diff()[is_repeat].dropna()
    said = [pd.Series(signal)[keys.index].groupby(keys).nunique().max() for signal in outputs.signals(sample)]
    gap = float(gaps.median()) if len(gaps) else 0
    return Repeats(key=key, share=float(is_repeat.mean()), gap=gap, are_copies=max(said, default=2) <= 1)


def own_repeats(sample: Sample, outputs: Outputs) -> Repeats | None:
    """Retries, by an id that no labels are joined on."""
    ids = [one for one in sample if one.is_key and names.ID.fits(one.name)]
    found = [find_repeats(sample, outputs, (column.name,)) for column in ids]
    retries = [one for one in found if one and one.share <= _MOST_RETRIED and one.gap < HOUR_SECONDS]
    retries = [one for one in retries if one.are_copies or not names.ENTITY.fits(one.key[0])]
    return min(retries, key=lambda one: one.share, default=None)


def settle_repeats(draft: Draft, repeats: Repeats) -> None:
    if repeats.are_copies and repeats.gap < HOUR_SECONDS:
        draft.set(_PATH, "first", f"{repeats.fact} The model gave the same each time, so they are taken for retries.")
    else:
        text = f"{repeats.fact} Which of them count?"
        draft.settle(Question(path=_PATH, text=text, candidates=("first", "last", "all")))


def needs_horizon(truth: Truth, repeats: Repeats | None) -> bool:
    """Whether a row of labels is about a subject's life, and not about one prediction."""
    if not truth.time:
        return False
    comes_before = np.mean(truth.delays < -DAY_SECONDS) > 0.02
    is_of_a_subject = names.ENTITY.fits(truth.join.our_key[0]) and len(truth.join.our_key) == 1
    return bool((repeats and repeats.is_rescoring) or (not truth.column and (comes_before or is_of_a_subject)))


def ask_horizon(draft: Draft, repeats: Repeats | None, truth: Truth, position: int) -> str | None:
    """How far ahead a model looks was decided when it was trained. No table shows it."""
    text = f"How far ahead does the model predict? A row of {truth.table} labels the predictions that long before it."
    if truth.column:
        text += " If it labels them whenever they were made, remove this key and set `repeats`."
    path, text = ("labels", position, "within"), f"{repeats.fact} {text}" if repeats else text
    return draft.settle(Question(path=path, text=text, candidates=("7d", "30d", "90d"), read=parse_duration))
