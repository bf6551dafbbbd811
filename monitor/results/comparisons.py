"""Whether B, the challenger, does better than A."""

from datetime import datetime
from enum import StrEnum, auto

from msgspec import Struct

from monitor.results.windows import Interval, Notice


class Standing(StrEnum):
    """Of B against A, by one metric."""

    BETTER = auto()
    WORSE = auto()
    UNDECIDED = auto()
    """Chance can explain the difference."""
    NO_VERDICT = auto()


class Difference(Struct, frozen=True, kw_only=True):
    a: float | None
    b: float | None
    difference: float | None
    """B's value less A's."""
    interval: Interval | None
    verdict: Standing

    @property
    def figure(self) -> str:
        if self.difference is None or self.interval is None:
            return ""
        (low, high), decimals = self.interval, 3
        while decimals < 9 and 0 < min(high - low, abs(low) or 1, abs(high) or 1) < 10**-decimals:
            decimals += 1  # Until it shows on which side of 0 each bound lies.
        return f"{self.difference:+.{decimals}f} ({low:+.{decimals}f} to {high:+.{decimals}f})"


class Comparison(Struct, frozen=True, kw_only=True):
    a: str
    b: str
    segment: str | None = None
    """If A and B are two of its values, and not two models."""
    paired: bool
    """Whether both decided on the same rows, and are compared row by row."""
    window: str
    start: datetime
    end: datetime
    labeled_rows: tuple[int, int]
    """Of A, and of B."""
    metrics: dict[str, Difference]
    notices: tuple[Notice, ...] = ()

    @property
    def title(self) -> str:
        return f"{self.segment}: {self.b} against {self.a}" if self.segment else f"{self.b} against {self.a}"

    @property
    def basis(self) -> str:
        of_a, of_b = self.labeled_rows
        if self.paired:
            return f"Compared row by row, on the same {of_a:,} labeled rows."
        return f"Compared on different rows: {of_a:,} labeled ones of {self.a}, and {of_b:,} of {self.b}."

    def in_words(self, verdict: Standing) -> str:
        if verdict in (Standing.BETTER, Standing.WORSE):
            return f"{self.b} is {verdict}"
        return "within chance" if verdict is Standing.UNDECIDED else "no verdict"
