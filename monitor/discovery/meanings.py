"""What the values of a label or of a decision usually mean."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from monitor.config.relations import FALSE, TRUE
from monitor.discovery.names import Hint, snake

_NEGATION = Hint("^not ^no ^non ^false")
_OPEN = re.compile(
    r"pending\w*|awaiting\w*|unknown|unsure|unclear|uncertain|undecided|inconclusive|unreviewed|unlabell?ed|skip(ped)?"
    r"|open|escalated?|in_progress|(in|under|needs)_(review|investigation)|n_?a|tbd|maybe|not_(sure|reviewed)"
)
_TROUBLE = Hint(r"action issues? alarm problem")
_POSITIVE = Hint(
    r"pos(itive)? fraud\w* spam churn\w* cancel\w* toxic abus\w* violat\w* anomal\w* outlier defect\w* fault\w* bad "
    r"malicious malware phish\w* default(ed)? charge_?back charged_off unsafe harmful hate scam bot fake confirmed "
    r"suspicious attack fail(ed|ure)? converted malignant abnormal"
)
_NEGATIVE = Hint(
    r"neg(ative)? legit\w* ham ok(ay)? good clean safe normal benign genuine valid fine none inlier human retained "
    r"stay(ed)? active renewed repaid paid dismissed cleared compliant healthy"
)
_STOPS = Hint(
    r"block(ed)? declined? den(y|ied) reject(ed)? removed? deleted? ban(ned)? hide hidden take_?down quarantined? "
    r"flag(ged)? alert(ed)?"
)
_HOLDS = Hint(r"review hold held challenged? escalated? step_up 3ds verify")
_PASSES = Hint(r"allow(ed)? approved? accept(ed)? pass(ed)? keep kept publish(ed)? ignored? unflagged deliver(ed)?")


@dataclass(frozen=True)
class Meanings:
    positive: tuple[str, ...]
    negative: tuple[str, ...]
    open: tuple[str, ...]
    """Those that say that there is no label yet."""
    unknown: tuple[str, ...]

    @property
    def has_both(self) -> bool:
        return bool(self.positive and self.negative)

    @property
    def are_built_in(self) -> bool:
        """Whether a config reads them without being told."""
        return set(self.positive) <= set(TRUE) and set(self.negative) <= set(FALSE) and not self.unknown


def of_labels(values: Iterable[str]) -> Meanings:
    values = list(values)
    open_ = [value for value in values if _OPEN.fullmatch(snake(value))]
    return _sorted([value for value in values if value not in open_], tuple(open_), holds_are_positive=False)


def of_decisions(values: Iterable[str]) -> Meanings:
    """Whatever is not let through counts as flagged."""
    return _sorted(list(values), (), holds_are_positive=True)


def is_action(value: str) -> bool:
    """An approval is a negative of a fraud model, and a positive of a model that approves."""
    return _STOPS.fits(value) or _PASSES.fits(value)


def _sorted(values: list[str], open_: tuple[str, ...], *, holds_are_positive: bool) -> Meanings:
    sides = {value: _is_positive(value, holds_are_positive=holds_are_positive) for value in values}

    def those(side: bool | None) -> tuple[str, ...]:
        return tuple(value for value in values if sides[value] is side)

    return Meanings(positive=those(True), negative=those(False), open=open_, unknown=those(None))


def _is_positive(value: str, *, holds_are_positive: bool) -> bool | None:
    if value in TRUE or value in FALSE:
        return value in TRUE
    if snake(value) in ("true_negative", "false_negative"):
        return snake(value) == "false_negative"
    if _NEGATION.fits(value):
        denied = snake(value).partition("_")[2]
        side = _TROUBLE.fits(denied) or _is_positive(denied, holds_are_positive=holds_are_positive)
        return None if side is None else not side
    if _NEGATIVE.fits(value) or _PASSES.fits(value):
        return False
    if _POSITIVE.fits(value) or _STOPS.fits(value) or (holds_are_positive and _HOLDS.fits(value)):
        return True
    return None
