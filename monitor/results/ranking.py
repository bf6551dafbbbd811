"""Models, and their versions, side by side."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from monitor.results.status import ModelReport
from monitor.results.windows import SliceResult


class Contender(NamedTuple):
    model: str
    version: str | None
    """A value of a segment with "version" in its name."""
    window: str
    result: SliceResult

    @property
    def average_precision(self) -> float | None:
        return self.result.values["average_precision"]

    @property
    def f1(self) -> float | None:
        _, _, f1 = self.result.lead_metrics
        return self.result.values[f1]


class Ranked(NamedTuple):
    contender: Contender
    by_average_precision: int | None
    by_f1: int | None


def ranking(reports: Mapping[str, ModelReport]) -> list[Ranked]:
    """Best first."""
    contenders = list(_contenders(reports))
    average_precisions = _ranks([contender.average_precision for contender in contenders])
    f1s = _ranks([contender.f1 for contender in contenders])
    last = len(contenders) + 1
    ranked = map(Ranked, contenders, average_precisions, f1s)
    return sorted(ranked, key=lambda one: (one.by_average_precision or last, one.by_f1 or last))


def _contenders(reports: Mapping[str, ModelReport]) -> Iterator[Contender]:
    for model, report in reports.items():
        if not (evaluation := report.status.evaluation):
            continue
        window = evaluation.windows[evaluation.main_window]
        yield Contender(model, None, evaluation.main_window, window.whole_model)
        for segment, values in window.segments.items():
            if "version" in segment.lower():
                versions = (Contender(model, name, evaluation.main_window, result) for name, result in values.items())
                yield from (one for one in versions if one.average_precision is not None or one.f1 is not None)


def _ranks(scores: list[float | None]) -> list[int | None]:
    defined = [score for score in scores if score is not None]
    return [None if score is None else 1 + sum(other > score for other in defined) for score in scores]
