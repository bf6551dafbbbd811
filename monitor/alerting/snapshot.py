"""What a cycle knows when it judges."""

from collections.abc import Callable

import numpy as np

from monitor.alerting.outlook import Outlook
from monitor.alerting.watches import SegmentNames
from monitor.config.model import Model
from monitor.scoring.arrays import Array
from monitor.scoring.lookback import Lookback, last
from monitor.scoring.window import AreasByClass, WindowScores


class Snapshot:
    """A model's windows at one cycle, or in a backtest at many. Then each array has the cycles as a leading axis."""

    def __init__(
        self,
        model: Model,
        lookback: Lookback,
        *,
        times: Array,
        segments: SegmentNames,
        areas: Callable[[str], AreasByClass] = lambda window: {},
        outlook: Outlook | None = None,
    ) -> None:
        """`times` are the cycles', in seconds since 1970."""
        self.model, self.lookback, self.times, self._areas = model, lookback, times, areas
        self.outlook, self.segments = outlook, _with_rows(segments, lookback)
        self._windows: dict[tuple[str, int | None], WindowScores] = {}

    def window(self, name: str, of_class: int | None = None) -> WindowScores:
        if (name, of_class) not in self._windows:
            ages = last(self.model.window_minutes[name])
            scores = WindowScores(self.model.scoring, self.lookback, ages, of_class=of_class, areas=self._areas(name))
            self._windows[name, of_class] = scores
        return self._windows[name, of_class]


def _with_rows(segments: SegmentNames, lookback: Lookback) -> SegmentNames:
    """The values that are in the lookback, at any of the cycles."""
    if not segments:
        return {}
    is_occupied = np.atleast_2d(lookback.occupied).max(0)
    return {
        segment: {index: name for index, name in names.items() if is_occupied[index]}
        for segment, names in segments.items()
    }
