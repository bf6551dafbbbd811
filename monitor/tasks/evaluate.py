"""One look at a model's source, as a first cycle would take it. Stores and sends nothing."""

from datetime import datetime
from typing import NamedTuple

from monitor.alerting.snapshot import Snapshot
from monitor.config.model import Model
from monitor.counting.analyses import Analyses
from monitor.counting.model_counts import ModelCounts
from monitor.counting.windows import CycleResults
from monitor.errors import SourceError
from monitor.present.present import Present
from monitor.results.curves import Curve
from monitor.results.outlook import WindowEstimate
from monitor.results.status import Evaluation
from monitor.scoring.counts import WHOLE_MODEL
from monitor.source.reader import reading


class NamedCurve(NamedTuple):
    window: str
    class_: str | None
    curve: Curve


def evaluate(model: Model, now: datetime) -> Evaluation:
    results, _ = _look(model.for_measuring(), now)
    return results.evaluation(floors=(), cycle_seconds=0)


def estimates(model: Model, now: datetime) -> dict[str, WindowEstimate]:
    """By window."""
    with reading(model.varied(signals=frozenset(), estimates=True)) as reader:
        counts = ModelCounts(reader)
        counts.update(now)
        present = Present.at(counts, now)
    if present.notices:
        raise SourceError(present.notices[0].text)
    return present.estimates


def curves(model: Model, now: datetime) -> list[NamedCurve]:
    """Not those that one-sided labels would distort, or that rest on no positive."""
    results, analyses = _look(model.for_measuring().varied(segments=()), now)
    found = []
    for window, analysis in analyses.by_window.items():
        if analysis.error:
            raise SourceError(analysis.error)
        for place, curve in analysis.curves.items():
            scores = results.snapshot.window(window, place if model.classes else None)
            if scores.score("average_precision").value[WHOLE_MODEL] >= 0:
                found.append(NamedCurve(window, list(model.classes)[place] if model.classes else None, curve))
    return found


def snapshot_of(counts: ModelCounts, now: datetime) -> Snapshot:
    """Brings the counts up to date. It has no curve areas."""
    counts.update(now)
    return CycleResults(counts, now, stalls=Present.at(counts, now).stalls).snapshot


def _look(model: Model, now: datetime) -> tuple[CycleResults, Analyses]:
    with reading(model) as reader:
        counts, analyses = ModelCounts(reader), Analyses()
        counts.update(now)
        analyses.refresh(counts, now)
        stalls = Present.at(counts, now).stalls
    return CycleResults(counts, now, analyses, stalls=stalls), analyses
