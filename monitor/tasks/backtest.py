"""The alerts that a model's config would have raised."""

from datetime import UTC, datetime, timedelta
from functools import partial
from typing import NamedTuple

import numpy as np

from monitor.alerting.replay import Incident, replay
from monitor.alerting.suggestions import Suggestion, suggest_floors
from monitor.config.model import Model
from monitor.counting.past import PastCounts
from monitor.errors import ConfigError
from monitor.present.past import PastPresent
from monitor.present.track_record import Accuracy, Trial, track_record, trials
from monitor.source.reader import reading
from monitor.times import MINUTE

_USUAL_LENGTH = timedelta(days=30)
_MOST_CYCLES = 10_000_000
_CYCLES_FOR_SUGGESTIONS = 2000


class Backtest(NamedTuple):
    start: datetime
    end: datetime
    has_label_times: bool
    """If not, each label was taken as known from its prediction on."""
    incidents: list[Incident]
    suggestions: list[Suggestion]
    trials: list[Trial]
    """Of the estimates, if they were asked for."""

    @property
    def track_record(self) -> list[Accuracy]:
        return track_record(self.trials)


def backtest(model: Model, *, start: datetime | None, end: datetime | None, with_trials: bool = False) -> Backtest:
    end = end or datetime.now(UTC).replace(second=0, microsecond=0)
    start = start or end - _USUAL_LENGTH
    step = max(model.interval, MINUTE)  # Windows move by the minute.
    if not 0 <= (end - start) / step <= _MOST_CYCLES:
        raise ConfigError(f"a backtest must start before it ends, by at most {_MOST_CYCLES:,} cycles.")
    times = np.arange(start.timestamp(), end.timestamp() + 1, step.total_seconds())
    watched = {floor.segment for floor in model.floors}
    model = model.varied(segments=tuple(segment for segment in model.segments if segment in watched))
    with reading(model) as reader:
        past = PastCounts(reader, first=start, last=end, now=end)
        some_times = times[:: len(times) // _CYCLES_FOR_SUGGESTIONS + 1]
        present = PastPresent(reader, past, first=start, last=end) if model.watches_the_present else None
        snapshots = (
            partial(past.snapshots, outlook=present.outlook, stalls=present.stalls) if present else past.snapshots
        )
        return Backtest(
            start=start,
            end=end,
            has_label_times=reader.schema.has_label_times,
            incidents=replay(model, snapshots(times)),
            suggestions=suggest_floors(model, snapshots(some_times)),
            trials=trials(model, past, present, first=start, last=end)
            if present and model.estimates and with_trials
            else [],
        )
