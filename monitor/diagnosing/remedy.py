"""Whether a new threshold would do, or the model is worse. It goes by the rows since the last change."""

from dataclasses import replace
from typing import NamedTuple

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
from monitor.text import format_exact, format_share, format_value, printable

_FEWEST_POSITIVES = 20
_AS_GOOD = 0.05
"""In F1."""


class _Choice(NamedTuple):
    threshold: float
    gives: Sample


class _F1(NamedTuple):
    value: float
    low: float
    high: float


def can_be_tuned(floor: Floor) -> bool:
    return floor.definition.is_binomial and not floor.definition.describes_data


def find_remedy(before: Stretch | None, latest: Stretch) -> Remedy:
    flagged_only = latest.is_hidden("recall")
    if latest.value("precision" if flagged_only else "accuracy") is None:
        return _cannot_tell("Too few of the latest labels have come")
    histogram = latest.histogram
    if not histogram or _total(histogram, Truth.POSITIVE, Plane.ROWS) < _FEWEST_POSITIVES:
        return _cannot_tell("Too few of the latest rows are labeled positive")
    limits = _limits(latest)
    search = Search(goal=Goal(metric="f1", constraints=limits), days=latest.scored_days, flagged_only=flagged_only)
    choice, wanted = _best_choice(latest, histogram, search), " and ".join(map(str, limits)) or "F1 defined"
    if flagged_only:
        return _with_flagged_rows_only(choice, caught_now=search.candidates(histogram)[-1], wanted=wanted)

    threshold, offer = choice.threshold if choice else None, _offer(latest, choice, wanted=wanted)
    if before is None or not before.histogram or before.value("f1") is None:
        is_hopeless = choice is None and not latest.model.has_several_thresholds
        return Remedy(Cause.MODEL if is_hopeless else Cause.UNKNOWN, offer, threshold)
    deployed = _F1(*(float(array[before.slice_index]) for array in before.scores.score("f1")[:3]))
    if choice and choice.gives.value("f1") >= deployed.value - _AS_GOOD:
        return Remedy(Cause.THRESHOLD, f"A new threshold would do. {offer}", threshold)
    # Several thresholds, or rules beside one, can do better than any single threshold could.
    cause, finding = _why_none_will_do(before, latest, histogram, was=min(deployed, _best_f1(before.histogram)))
    return Remedy(cause, f"{finding} {offer}", threshold)


def find_rules_to_drop(latest: Stretch) -> Remedy | None:
    """For a model that flags whatever any of its rules hits."""
    if latest.value("f1") is None or not (subset := (rules := latest.rule_set()).best_subset).drop:
        return None
    change = f"from {format_value(rules.f1)} to {format_value(subset.f1)}"
    return Remedy(Cause.RULES, printable(f"Dropping {', '.join(subset.drop)} would take the latest F1 {change}."))


def _cannot_tell(reason: str) -> Remedy:
    return Remedy(Cause.UNKNOWN, f"{reason} to tell whether a new threshold would do.")


def _limits(latest: Stretch) -> tuple[Constraint, ...]:
    """All that are set on the same rows, and can be judged."""
    subject = latest.subject
    lacks_traffic = latest.model.window_by == "label" and latest.slice_index != WHOLE_MODEL
    return tuple(
        dict.fromkeys(
            Constraint(metric=floor.metric, limit=floor.limit, is_ceiling=floor.is_ceiling)
            for floor in latest.model.floors
            if (floor.segment, floor.rule) == (subject.segment, None) and floor.value in (None, subject.value)
            if can_be_tuned(floor) and not latest.is_hidden(floor.metric)
            if not (lacks_traffic and floor.definition.needs is Needs.NO_LABELS)
        )
    )


def _best_choice(latest: Stretch, histogram: Histogram, search: Search) -> _Choice | None:
    if not (bins := search.best(histogram)):
        return None
    threshold = threshold_flagging(histogram, bins, as_stored=latest.counts.reader.schema.as_stored)
    return _Choice(latest.model.oriented(threshold), gives=search.candidates(histogram)[bins])


def _offer(latest: Stretch, choice: _Choice | None, *, wanted: str) -> str:
    if choice is None:
        return f"No {'single ' if latest.model.has_several_thresholds else ''}threshold keeps {wanted}."
    precision, recall = (format_value(float(choice.gives.value(metric))) for metric in ("precision", "recall"))
    whose = "" if latest.subject.is_whole_model else " for these rows"
    return (
        f"A threshold of {format_exact(choice.threshold)}{whose} would give precision {precision} and recall {recall}, "
        f"which keeps {wanted}."
    )


def _with_flagged_rows_only(choice: _Choice | None, *, caught_now: Sample, wanted: str) -> Remedy:
    unknown = "Unflagged rows lack labels, so nothing shows whether the model is worse."
    if choice is None:
        return Remedy(Cause.UNKNOWN, f"{unknown} No stricter threshold keeps {wanted}, and no looser one was tried.")
    kept = format_share(float(choice.gives.counts.weights[Outcome.TP] / caught_now.counts.weights[Outcome.TP]))
    offer = f"A threshold of {format_exact(choice.threshold)} keeps {wanted}, and {kept} of the positives now caught."
    return Remedy(Cause.UNKNOWN, f"{unknown} {offer}", choice.threshold)


def _why_none_will_do(before: Stretch, latest: Stretch, histogram: Histogram, *, was: _F1) -> tuple[Cause, str]:
    best = _best_f1(histogram)
    against = f"at its best threshold F1 is {format_value(best.value)}, against {format_value(was.value)} before."
    if best.value >= was.value - _AS_GOOD:
        return Cause.UNKNOWN, f"The model ranks about as well as it did: {against}"
    prevalence = before.value("prevalence") if latest.is_well_under(before, "prevalence") else None
    if prevalence and prevalence < 1 and _best_f1(_at_prevalence(histogram, prevalence)).value >= was.value - _AS_GOOD:
        return Cause.PREVALENCE, f"The model ranks as well as it did, but positives are rarer: {against}"
    if best.high < was.low:
        return Cause.MODEL, f"The model is worse: {against}"
    return Cause.UNKNOWN, f"The model may be worse, though chance can still explain it: {against}"


def _best_f1(histogram: Histogram) -> _F1:
    f1 = histogram.sweep(days=1).scores(("f1",), intervals=wilson).only()
    best = int(np.nan_to_num(f1.value).argmax())
    return _F1(*(float(array[best]) for array in f1[:3]))


def _at_prevalence(histogram: Histogram, prevalence: float) -> Histogram:
    """With the positives weighed up or down, so that they are this share of the labeled rows."""
    positives, negatives = (_total(histogram, truth, Plane.WEIGHTS) for truth in (Truth.POSITIVE, Truth.NEGATIVE))
    cells = histogram.cells.copy()
    cells[..., Truth.POSITIVE] *= prevalence / (1 - prevalence) * max(negatives, 1) / max(positives, 1e-300)
    return replace(histogram, cells=cells)


def _total(histogram: Histogram, truth: Truth, plane: Plane) -> float:
    return float(histogram.cells[:, histogram.layout.position(plane), truth].sum())
