"""Whether a new threshold would do, or the model is worse. It goes by the rows since the fall."""

from dataclasses import replace

import numpy as np

from monitor.config.floors import Floor
from monitor.diagnosing.stretch import Stretch
from monitor.results.diagnoses import Cause, Remedy
from monitor.scoring.advice import Constraint, Goal, Search, threshold_flagging
from monitor.scoring.catalog import Needs
from monitor.scoring.counts import WHOLE_MODEL, Outcome, Plane
from monitor.scoring.curves import Histogram, Truth
from monitor.scoring.formulas import Sample
from monitor.scoring.intervals import wilson
from monitor.text import format_exact, format_share, format_value
from monitor.times import DAY_MINUTES

_FEWEST_POSITIVES = 20
_AS_GOOD = 0.05
"""In F1."""


def can_be_tuned(floor: Floor) -> bool:
    return floor.definition.is_binomial and not floor.definition.describes_data


def find_remedy(before: Stretch | None, since: Stretch) -> Remedy:
    if since.is_hidden("precision") or since.is_provisional("precision" if since.is_hidden("recall") else "recall"):
        return _too_early("The labels since then have not settled")
    histogram = since.histogram
    if not histogram or _rows(histogram, Truth.POSITIVE, Plane.ROWS) < _FEWEST_POSITIVES:
        return _too_early("Too few positives have been labeled since then")
    limits = _limits(since)
    search = Search(
        goal=Goal(metric="f1", constraints=limits),
        days=since.scored_minutes / DAY_MINUTES,
        flagged_only=since.is_hidden("recall"),
    )
    wanted = " and ".join(map(str, limits)) or "F1 defined"
    threshold, at_threshold = None, None
    if bins := search.best(histogram):
        as_stored = since.counts.reader.schema.as_stored
        threshold = since.model.oriented(threshold_flagging(histogram, bins, as_stored=as_stored))
        at_threshold = search.candidates(histogram)[bins]
    if search.flagged_only:
        return _with_flagged_rows_only(histogram, search, threshold, at_threshold, wanted=wanted)

    offer = f"No threshold keeps {wanted}."
    if at_threshold is not None and threshold is not None:
        precision, recall = (format_value(float(at_threshold.value(metric))) for metric in ("precision", "recall"))
        whose = "" if since.subject.is_whole_model else " for these rows"
        offer = f"A threshold of {format_exact(threshold)}{whose} would give precision {precision} and recall {recall}"
        offer += f", which keeps {wanted}." if limits else "."
    f1_before = before.value("f1") if before else None
    if before is None or f1_before is None:
        return Remedy(Cause.MODEL if threshold is None else Cause.THRESHOLD, offer, threshold)
    if at_threshold is not None and at_threshold.value("f1") >= f1_before - _AS_GOOD:
        return Remedy(Cause.THRESHOLD, f"A new threshold would do. {offer}", threshold)
    cause, finding = _why_none_will_do(before, since, histogram, f1_before=f1_before)
    return Remedy(cause, f"{finding} {offer}", threshold)


def _too_early(reason: str) -> Remedy:
    return Remedy(Cause.UNKNOWN, f"{reason}, so it is too early to tell whether a new threshold would do.")


def _limits(since: Stretch) -> tuple[Constraint, ...]:
    """All that are set on the same rows, and can be judged."""
    subject = since.subject
    lacks_traffic = since.model.window_by == "label" and since.slice_index != WHOLE_MODEL
    return tuple(
        dict.fromkeys(
            Constraint(metric=floor.metric, limit=floor.limit, is_ceiling=floor.is_ceiling)
            for floor in since.model.floors
            if (floor.segment, floor.rule) == (subject.segment, None) and floor.value in (None, subject.value)
            if can_be_tuned(floor) and not since.is_hidden(floor.metric)
            if not (lacks_traffic and floor.definition.needs is Needs.NO_LABELS)
        )
    )


def _with_flagged_rows_only(
    histogram: Histogram, search: Search, threshold: float | None, at_threshold: Sample | None, *, wanted: str
) -> Remedy:
    unknown = "Unflagged rows lack labels, so nothing shows whether the model is worse."
    if threshold is None or at_threshold is None:
        return Remedy(Cause.UNKNOWN, f"{unknown} No stricter threshold keeps {wanted}.")
    caught_now = search.candidates(histogram).counts.weights[Outcome.TP][-1]
    kept = format_share(float(at_threshold.counts.weights[Outcome.TP] / caught_now))
    offer = f"A threshold of {format_exact(threshold)} keeps {wanted}, and {kept} of the positives now caught."
    return Remedy(Cause.UNKNOWN, f"{unknown} {offer}", threshold)


def _why_none_will_do(before: Stretch, since: Stretch, histogram: Histogram, *, f1_before: float) -> tuple[Cause, str]:
    best, at_most = _best_f1(histogram)
    against = f"at its best threshold F1 is {format_value(best)}, against {format_value(f1_before)} before."
    if best >= f1_before - _AS_GOOD:
        return Cause.UNKNOWN, f"The model is about as good as it was: {against}"
    prevalence = before.value("prevalence") if since.is_well_under(before, "prevalence") else None
    if prevalence and prevalence < 1 and _best_f1(_at_prevalence(histogram, prevalence))[0] >= f1_before - _AS_GOOD:
        return Cause.PREVALENCE, f"The model ranks as well as it did, but positives are rarer: {against}"
    if at_most < f1_before:
        return Cause.MODEL, f"The model is worse: {against}"
    return Cause.UNKNOWN, f"The model may be worse, though chance can still explain it: {against}"


def _best_f1(histogram: Histogram) -> tuple[float, float]:
    """With its upper bound."""
    f1 = histogram.sweep(days=1).scores(("f1",), intervals=wilson).only()
    best = int(np.nanargmax(f1.value))
    return float(f1.value[best]), float(f1.high[best])


def _at_prevalence(histogram: Histogram, prevalence: float) -> Histogram:
    """With the positives weighed up or down, so that they are this share of the labeled rows."""
    positives, negatives = (_rows(histogram, truth, Plane.WEIGHTS) for truth in (Truth.POSITIVE, Truth.NEGATIVE))
    cells = histogram.cells.copy()
    cells[..., Truth.POSITIVE] *= prevalence / (1 - prevalence) * max(negatives, 1) / max(positives, 1e-300)
    return replace(histogram, cells=cells)


def _rows(histogram: Histogram, truth: Truth, plane: Plane) -> float:
    return float(histogram.cells[:, histogram.layout.position(plane), truth].sum())
