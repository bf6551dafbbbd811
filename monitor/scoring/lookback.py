"""What scoring is given: a model's options, and its counts by age."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, NamedTuple, Protocol

import numpy as np

from monitor.scoring.arrays import Array
from monitor.scoring.counts import Confusion, Layout, Outcomes, Plane
from monitor.scoring.delays import Delays
from monitor.scoring.intervals import IntervalMethod, wilson
from monitor.times import MINUTE, Span


@dataclass(frozen=True, kw_only=True)
class ScoringOptions:
    layout: Layout
    betas: tuple[float, ...] = ()
    rules: int = 0
    guarded: bool = True
    sampled: bool = False
    """The labeled rows of each decision are a random sample of its rows."""
    by_label: bool = False
    assumes_negatives: bool = False
    assumes_unflagged: bool = False
    """Unlabeled rows are taken as negatives if they were not flagged, so a tn is no sign of a negative label."""
    intervals: IntervalMethod = wilson
    lag: timedelta = timedelta(0)

    @property
    def lag_minutes(self) -> int:
        """Rounded up."""
        return math.ceil(self.lag / MINUTE)


@dataclass(frozen=True, kw_only=True)
class Unmatched:
    """A source none of whose labels has the id of a prediction."""

    source: str
    labels: int
    """Counted up to a limit."""
    prediction_id: str | None
    label_id: str | None
    """An example from each side, quoted."""


@dataclass(frozen=True, kw_only=True)
class LabelFacts:
    """What the source says of its labels that the counts can't show."""

    any_is_real: bool = True
    """False if every label in the lookback is an assumed negative."""
    unmatched: tuple[Unmatched, ...] = ()
    unknown_values: tuple[str, ...] = ()


class Ages(NamedTuple):
    """A span of time, in minutes before the end of the windows."""

    newest: int
    oldest: int


def last(minutes: int) -> Ages:
    return Ages(newest=0, oldest=minutes)


EVERYTHING = last(2**31)


class Stall(NamedTuple):
    """Labels did not come that were due for the predictions of these minutes."""

    predicted: Span
    known: Span
    """The minutes at which that was believed."""


def stalled(stalls: Iterable[Stall], *, start: Any, end: Any, now: Any) -> Array:
    """[..., 1]: whether windows from `start` to `end` lack labels, as believed at the minutes `now`."""
    lacks = np.zeros(np.shape(now), bool)
    for stall in stalls:
        (first, last), (since, until) = stall.predicted, stall.known
        lacks = lacks | ((since <= now) & (now < until) & (start < last) & (first < end))
    return lacks[..., None]


class Counted(Protocol):
    """Counts by the minute, as they are known at one moment."""

    @property
    def first_minute(self) -> int | None: ...

    def confusion(self, span: Span) -> Confusion: ...

    def rows_by_minute(self, span: Span) -> dict[int, int]: ...

    def entries(self, span: Span) -> Array:
        """Of `scoring.buckets.ENTRY`. A minute's place may come several times."""


class Lookback(Protocol):
    """A model's counts as one cycle knows them. In a backtest it stands for many cycles, along a leading axis."""

    @property
    def depth(self) -> int:
        """The age of the oldest row. Of many cycles, at the last."""

    @property
    def depths(self) -> Array:
        """[..., 1]: the same at each cycle."""

    @property
    def delays(self) -> Delays | None:
        """How long the older rows took to be labeled. None without `labeled_at`."""

    @property
    def occupied(self) -> Array:
        """[..., slice]: whether the slice has rows, or is still expected to."""

    @property
    def table_depths(self) -> Array:
        """[..., 1]: the age of the table's oldest prediction. Infinite unless that is in the lookback."""

    @property
    def label_facts(self) -> LabelFacts: ...

    def repeated_rows(self, window_minutes: int) -> Array:
        """[..., 1]: how many more predictions than ids the window has, if the config leaves open what that means."""

    def stalled(self, ages: Ages) -> Array:
        """[..., 1]: whether labels that were due for these rows have failed to come."""

    def counts(self, ages: Ages) -> Confusion: ...

    def traffic(self, ages: Ages) -> Confusion:
        """As `counts`, but always by prediction time."""

    def older_half(self) -> Confusion: ...

    def rows_by_block(
        self, ages: Ages, *, minutes: int, slices: Array, of_class: int | None, plane: Plane = Plane.ROWS
    ) -> Outcomes:
        """[block, slice], oldest first, for these sorted slices. Of many cycles, at the first."""
