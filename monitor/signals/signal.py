"""The signals of one model: which measures it has, and how each stands."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from monitor.results.alerts import AlertName
from monitor.results.outlook import Quantity
from monitor.scoring.counts import NEGATIVE_CLASS, POSITIVE_CLASS
from monitor.signals.episodes import PAST_NEEDED, normal_at
from monitor.signals.memory import Memory, Normal
from monitor.signals.mix import ClassMix, FlagRate, InvalidRate, Mix, ScoreSpread
from monitor.signals.series import Series
from monitor.signals.volume import LabelVolume, Volume

_SIDES = {
    Quantity.LABELS: (NEGATIVE_CLASS, POSITIVE_CLASS),
    Quantity.FLAGGED_LABELS: (POSITIVE_CLASS,),
    Quantity.UNFLAGGED_LABELS: (NEGATIVE_CLASS,),
}


class Labels(NamedTuple):
    """One source's, by the time that they came. The cells are the unflagged side and the flagged one."""

    came: Series
    waited: Series
    """Their delays, in steps."""


@dataclass(frozen=True, kw_only=True)
class Signal:
    alert: AlertName
    quantity: Quantity
    source: str | None = None
    measure: Volume | Mix
    memory: Memory = field(default_factory=Memory)
    obstacle: str | None = None
    """Why it can't be judged now, other than for want of a past."""

    @property
    def key(self) -> str:
        return f"{self.quantity} {self.source or ''}".strip()

    @property
    def ready_at(self) -> int | None:
        """The step of its first verdict. None while it has no rows."""
        first = self.measure.series.first
        return None if first is None else first + PAST_NEEDED

    @property
    def normal(self) -> Normal:
        return normal_at(self.measure, self.memory, self.memory.judged)


def signals_of(
    traffic: Series, scores: Series | None, labels: Mapping[str, Labels], *, multiclass: bool, restarts: Sequence[int]
) -> Iterator[Signal]:
    """The cells of `traffic` are the decisions and then invalid rows. `restarts` follow changes of the threshold."""
    *decisions, invalid = np.eye(traffic.rows.shape[-1])
    valid = np.sum(decisions, axis=0)
    yield Signal(alert=AlertName.TRAFFIC_DROPPED, quantity=Quantity.PREDICTIONS, measure=Volume(traffic))

    outputs: dict[Quantity, Mix] = {}
    if multiclass:
        outputs[Quantity.CLASSES] = ClassMix(traffic.summed(decisions))
    else:
        outputs[Quantity.FLAG_RATE] = FlagRate(traffic.summed(decisions), restarts=restarts)
    if scores:
        outputs[Quantity.SCORES] = ScoreSpread(scores)
    outputs[Quantity.INVALID_RATE] = InvalidRate(traffic.summed([valid, invalid]))
    for quantity, mix in outputs.items():
        yield Signal(alert=AlertName.OUTPUT_SHIFTED, quantity=quantity, measure=mix)

    for source, (came, waited) in labels.items():
        for quantity in [Quantity.LABELS] if multiclass else _SIDES:
            sides = _SIDES[quantity]
            cells = [np.isin(range(came.rows.shape[-1]), sides)]
            predictions = [
                traffic.summed([one]) for one in ([valid] if multiclass else (decisions[at] for at in sides))
            ]
            volume = LabelVolume(came.summed(cells), waited=waited.summed(cells), predictions=predictions)
            yield Signal(alert=AlertName.LABELS_STALLED, quantity=quantity, source=source, measure=volume)
