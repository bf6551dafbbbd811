"""What a window's rows say beyond their counts. It takes a read of its own, so it is refreshed less often."""

from typing import NamedTuple

from msgspec import Struct

from monitor.results.windows import RuleSet


class Areas(NamedTuple):
    slice_index: int
    average_precision: float | None
    roc_auc: float | None


class Curve(Struct, frozen=True):
    """Points from the threshold that flags the fewest rows to the one that flags the most."""

    threshold: list[float]
    precision: list[float | None]
    recall: list[float | None]
    f1: list[float | None]


class Bearing(Struct, frozen=True):
    """Where a window's counts stood. See `scoring.movement`."""

    labeled_rows: float
    values: list[list[float]]


class Analysis(Struct, frozen=True, kw_only=True):
    areas: dict[int, list[Areas]] = {}
    """By the position of the class. A binary model's positive class is 1."""
    curves: dict[int, Curve] = {}
    """Of the whole model, by class."""
    rule_set: RuleSet | None = None
    error: str | None = None
    lag: float
    """Seconds from the window's end to the cycle."""
    rows: float | None = None
    """In the window at the time."""
    bearing: Bearing | None = None
