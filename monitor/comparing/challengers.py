"""The comparisons that the daemon keeps for a model without being asked: only with what serves the same traffic."""

import logging
from collections.abc import Iterator, Sequence
from datetime import datetime

from monitor.alerting.snapshot import Snapshot
from monitor.comparing.paired import compare_paired
from monitor.comparing.unpaired import Contender, compare_unpaired, other_traffic
from monitor.config.model import Model
from monitor.config.settings import MOST_CHALLENGERS
from monitor.counting.slices import NULL, OTHER
from monitor.discovery.names import is_model_version
from monitor.errors import SourceError
from monitor.results.comparisons import Comparison
from monitor.results.windows import NoticeKind
from monitor.source.reader import Reader

log = logging.getLogger(__name__)


def comparisons(reader: Reader, snapshot: Snapshot, shadows: Sequence[Model], now: datetime) -> tuple[Comparison, ...]:
    model, found = snapshot.model, []
    for shadow in shadows:
        try:
            found.append(_with_shadow(reader, snapshot, shadow, now))
        except SourceError as error:
            log.warning("%s: no comparison with %s: %s", model.name, shadow.name, error)
    for segment in filter(is_model_version, model.segments):
        found += _of_versions(snapshot, segment, now)
    return tuple(found)


def _longest_first(model: Model) -> list[str]:
    return sorted(model.windows, key=model.window_minutes.__getitem__, reverse=True)


def _with_shadow(reader: Reader, snapshot: Snapshot, shadow: Model, now: datetime) -> Comparison:
    """Over the longest window that it has been running for."""
    for window in _longest_first(snapshot.model):
        comparison = compare_paired(reader, snapshot.window(window), shadow, window=window, now=now)
        if not any(notice.kind is NoticeKind.OTHER_TRAFFIC for notice in comparison.notices):
            break
    return comparison


def _of_versions(snapshot: Snapshot, segment: str, now: datetime) -> Iterator[Comparison]:
    """The version with the most rows against each other, over the longest window in which they ran side by side."""
    model, compared = snapshot.model, set[int]()
    names = {index: name for index, name in snapshot.segments[segment].items() if name not in (NULL, OTHER)}
    for window in _longest_first(model):
        scores = snapshot.window(window)
        rows = scores.confusion.rows
        largest = sorted((index for index in names if rows[index]), key=lambda index: -rows[index])
        contenders = [Contender(names[index], scores, index) for index in largest[: MOST_CHALLENGERS + 1]]
        for other in contenders[1:]:
            # The version that came first is the one to beat.
            a, b = sorted((contenders[0], other), key=lambda one: -_older_rows(one))
            if not {a.slice_index, b.slice_index} <= compared and not other_traffic(a, b):
                compared |= {a.slice_index, b.slice_index}
                yield compare_unpaired(a, b, window=window, span=model.window_at(window, now), segment=segment)


def _older_rows(version: Contender) -> float:
    return float(version.scores.lookback.older_half().rows[version.slice_index])
