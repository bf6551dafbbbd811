"""What a cycle knows of the present, before its labels are in."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from monitor.alerting.lifecycle import Finding
from monitor.config.floors import Floor
from monitor.scoring.arrays import Array
from monitor.scoring.formulas import Scores


class Risk(NamedTuple):
    """What an estimate says of one floor. Arrays are [slice]."""

    verdict: Array
    scores: Scores
    label_coverage: Array


type Risks = Mapping[Floor, Risk]


@dataclass(frozen=True, kw_only=True)
class Outlook:
    """Each takes the times of cycles, in seconds since 1970."""

    signal_findings: Callable[[Array], Iterable[Finding]]
    labels_have_stalled: Callable[[Array], Array]
    risks: Callable[[float], Risks]
