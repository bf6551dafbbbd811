"""What a cycle knows of the present, before its labels are in."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from monitor.config.floors import Floor
from monitor.results.outlook import Quantity
from monitor.scoring.arrays import Array
from monitor.scoring.formulas import Scores
from monitor.signals.signal import Signal
from monitor.times import Span


class Risk(NamedTuple):
    """What an estimate says of one floor. Arrays are [slice]."""

    verdict: Array
    scores: Scores
    label_coverage: Array


Risks = Mapping[Floor, Risk]

Breakdown = Callable[[Quantity, Span], Array]
"""Rows as [slice, cell], with the cells of that quantity's measure."""


@dataclass(frozen=True, kw_only=True)
class Outlook:
    signals: Sequence[Signal]
    began: int
    """The step at which the monitor first ran."""
    risks: Callable[[float], Risks]
    """At a cycle's time, in seconds since 1970."""
    breakdown: Breakdown | None = None
