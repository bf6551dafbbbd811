"""How many labels one source gave in each step, by the decision that they were for."""

from datetime import datetime
from itertools import pairwise

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from monitor.config.model import Model
from monitor.counting.overlap import overlapped, statements_for
from monitor.counting.schedule import is_due
from monitor.present.tally import Stored, Tally, raise_to
from monitor.present.traffic import LABELS
from monitor.scoring.arrays import Array
from monitor.signals.series import DAY, STEP_MINUTES, Series
from monitor.source.arrivals import Flow, Stream
from monitor.source.schema import FLAGGED
from monitor.times import MINUTE, minute_of

SIDES = UNFLAGGED_SIDE, FLAGGED_SIDE = range(2)

_DEEP_LOOKS_COST = 10  # They seldom find anything, so they get a tenth of the rows that other reads may.


class FlowProgress(Struct, frozen=True):
    looked_at: int | None = None
    """A step."""
    looked_deep_at: datetime | None = None


class LabelFlow:
    def __init__(self, model: Model, place: int, stored: Stored, progress: FlowProgress) -> None:
        self._model, self.progress = model, progress
        self._labels, self._waited = self.tallies = Tally(f"{LABELS} {place}", stored), Tally(f"waited {place}", stored)

    def labels(self, traffic: Series) -> Series:
        """By side, over the same steps as `traffic`."""
        return self._series(self._labels, traffic)

    def waited(self, traffic: Series) -> Series:
        """The same labels' delays, in steps."""
        return self._series(self._waited, traffic)

    def _series(self, tally: Tally, traffic: Series) -> Series:
        return tally.series((traffic.start * STEP_MINUTES, traffic.end * STEP_MINUTES), places=len(SIDES))

    def read(self, stream: Stream, before: Series, traffic: Series, now: datetime, *, also_since: int) -> Series:
        """Returns `labels` as they are then. `also_since` is a step from which rows may have landed late."""
        model, step = self._model, minute_of(now) // STEP_MINUTES
        start, progress = traffic.start, FlowProgress(step, looked_deep_at=now)
        if self.progress.looked_at is not None:
            prompt = min(self.progress.looked_at, step) - model.overlap // MINUTE // STEP_MINUTES - 1
            start = min(before.silent_since(before.end), prompt, also_since)
            deep = min(start, step - DAY, *self._frontiers(before))
            rows = float(before.total(deep, before.end)) * _DEEP_LOOKS_COST
            if is_due(self.progress.looked_deep_at, now, period=model.audit, rows=rows, interval=model.interval):
                start = deep
            else:
                progress = replace(progress, looked_deep_at=self.progress.looked_deep_at)
        start = max(start, traffic.start)
        labels, waited = self._ask(stream, traffic, start=start)
        raise_to(self._waited, self.waited(traffic), Series(start, waited))
        self.progress = progress
        return raise_to(self._labels, before, Series(start, labels))

    def _frontiers(self, labels: Series) -> list[int]:
        """The last step of each side, since one side's labels may be loaded long after the other's."""
        return [labels.start + int(np.flatnonzero(side)[-1]) for side in labels.rows.T if side.any()]

    def _ask(self, stream: Stream, traffic: Series, *, start: int) -> Array:
        """The labels, and the steps that they waited, each as [step, side]."""
        rows = float(traffic.total(start, traffic.end))
        pieces = statements_for(rows, can_seek=stream.can_seek)
        first = max(start, traffic.first or start)  # A young table's rows would else all be in the last piece.
        inner = np.linspace(first, traffic.end, pieces + 1).astype(int)[1:]
        cuts = np.unique([start, *inner]) * STEP_MINUTES

        def ask(span: tuple[int, int]) -> Flow:
            return stream.flow(span, minutes=STEP_MINUTES)

        found = np.zeros((2, traffic.end - start, len(SIDES)))
        labels, waited = found
        for flow in overlapped(ask, list(pairwise(cuts.tolist()))):
            is_flagged = (flow.decision == FLAGGED) & (not self._model.classes)
            place = (flow.block.astype(int) - start, np.where(is_flagged, FLAGGED_SIDE, UNFLAGGED_SIDE))
            np.add.at(labels, place, flow.labels)
            np.add.at(waited, place, (flow.minutes_waited.clip(0) / STEP_MINUTES).round())
        return found
