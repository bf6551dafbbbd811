"""Recorded results again, with today's labels and settings."""

from collections.abc import Sequence
from datetime import datetime

import numpy as np

from monitor.config.model import Model
from monitor.counting.past import PastCounts
from monitor.results.history import Record
from monitor.source.reader import reading


def restate(model: Model, recorded: Sequence[Record], now: datetime) -> list[Record]:
    """Both are oldest first."""
    if not recorded:
        return []
    times: dict[str, list[float]] = {}
    for record in recorded:
        times.setdefault(record.window, []).append(record.evaluated_at.timestamp())
    first, last = recorded[0].evaluated_at, recorded[-1].evaluated_at
    with reading(
        model.varied(windows=tuple(times), segments=(), floors=(), signals=frozenset(), estimates=False)
    ) as reader:
        past = PastCounts(reader, first=first, last=last, now=max(now, last), restated=True)
        restated = [record for window, seconds in times.items() for record in past.records(window, np.array(seconds))]
    return sorted(restated, key=lambda record: (record.evaluated_at, record.window))
