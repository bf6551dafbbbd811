"""Which table holds the predictions."""

from dataclasses import dataclass
from datetime import datetime

from monitor.discovery import clock, names, truths
from monitor.discovery.draft import Draft, Question
from monitor.discovery.joins import share_a_named_id
from monitor.discovery.outputs import Outputs, is_named_score
from monitor.discovery.rhythm import Activity, spread_over_time
from monitor.discovery.sample import Sample
from monitor.discovery.truth import Truth
from monitor.errors import ConfigError, SourceError

_MOST_STUDIED = 3
_MOST_JOINED = 12
_CLEAR_LEAD = 2
_STALE_HOURS = 45 * 24


@dataclass(frozen=True, eq=False, kw_only=True)
class Study:
    """A table, taken as the predictions."""

    sample: Sample
    activity: Activity
    outputs: Outputs
    truths: list[Truth]
    unjoined: list[Sample]
    """Tables that look like labels, and gave none."""


def choose_table(draft: Draft, samples: list[Sample], *, is_first_named: bool, now: datetime) -> Study:
    tried = samples[:1] if is_first_named else samples
    promises = {sample: _promise(sample) for sample in tried if _may_hold_predictions(sample)}
    # A table of features is no stand-in for one of predictions that can't be read.
    if not promises or max(promises.values()) <= 1 < max(map(_promise, tried)) - 1:
        raise _none_among(tried)
    likeliest = sorted(promises, key=lambda sample: -promises[sample])[:_MOST_STUDIED]
    close = [sample for sample in likeliest if promises[sample] >= promises[likeliest[0]] - _CLEAR_LEAD]
    studies = {_study(sample, samples, now): promises[sample] for sample in close}
    newest = max(study.activity.hours.max(initial=0) for study in studies)
    points = {study: promise + _proof(study, newest) for study, promise in studies.items()}
    best, *others = sorted(points, key=lambda study: -points[study])
    if rivals := [study for study in others if points[study] > points[best] - _CLEAR_LEAD]:
        by_name = {study.sample.table: study for study in (best, *rivals)}
        text = "Which table holds the predictions? The other keys suit the first. For another, run init with --table."
        return by_name.get(draft.settle(Question(path=("table",), text=text, candidates=tuple(by_name))) or "", best)
    also = [one.table for one in likeliest if one.table != best.sample.table and names.PREDICTIONS.fits(one.table)]
    draft.set(("table",), best.sample.table, f"Rather than {', '.join(also)}. --table picks another." if also else "")
    return best


def _may_hold_predictions(sample: Sample) -> bool:
    outputs = Outputs.of(sample)
    return bool(clock.prediction_times(sample) and (outputs.scores or outputs.decisions))


def _promise(sample: Sample) -> int:
    outputs, table = Outputs.of(sample), names.bare(sample.table)
    is_labels = not names.PREDICTIONS.fits(table) and (names.VERDICTS.fits(table) or names.EVENTS.fits(table))
    signs = (
        any(map(is_named_score, outputs.scores)) or any(names.PREDICTED.fits(one.name) for one in outputs.decisions),
        any(score.is_probability for score in outputs.likely_scores),
        bool(outputs.likely_scores or outputs.decisions),
        names.PREDICTIONS.fits(table),
        any(names.VERSION.fits(column.name) or names.THRESHOLD.fits(column.name) for column in sample),
    )
    return sum(signs) - is_labels - 3 * names.NOT_LIVE.fits(sample.table)


def _proof(study: Study, newest_hour: int) -> int:
    """What the rows add to a table's promise."""
    is_stale = study.activity.hours.max(initial=0) < newest_hour - _STALE_HOURS
    foretells = any(truth.standing and truth.evidence.is_real for truth in study.truths)
    return int(2 * foretells - 3 * is_stale)


def _study(first: Sample, samples: list[Sample], now: datetime) -> Study:
    sample, activity = spread_over_time(first, clock.prediction_times(first)[0].name, now)
    if not _may_hold_predictions(sample):
        sample = first
    outputs = Outputs.of(sample)
    found, unjoined = truths.own_truths(sample, outputs), []
    others = [one for one in samples if one is not first]
    others.sort(key=lambda one: (truths.looks_like_labels(one), share_a_named_id(sample, one)), reverse=True)
    for other in others[:_MOST_JOINED]:
        try:
            joined = truths.joined_truths(sample, outputs, other.larger)
        except SourceError:
            joined = []
        found += joined
        if not joined and truths.looks_like_labels(other) and not names.NOT_LIVE.fits(names.bare(other.table)):
            unjoined.append(other)
    return Study(sample=sample, activity=activity, outputs=outputs, truths=found, unjoined=unjoined)


def _none_among(samples: list[Sample]) -> ConfigError:
    unfit = [sample for sample in samples if not _may_hold_predictions(sample)]
    lacks = [f"  {sample.table}: {_lack(sample)}" for sample in sorted(unfit, key=lambda one: -_promise(one))[:10]]
    return ConfigError(
        "\n".join(["no table of predictions has both a time and a score or a decision.", *lacks])
        + "\nWrite the config by hand, with a `query` that gives them; docs/configuration.md has the keys."
    )


def _lack(sample: Sample) -> str:
    if not len(sample):
        return "it has no rows, and init goes by the values."
    if not clock.prediction_times(sample):
        return "no column holds times, such as 2026-03-01 10:00:00 or seconds since 1970."
    nested = [one.name for one in sample if one.is_nested]
    return f"no column holds scores or decisions{f', unless they are inside {nested[0]}' if nested else ''}."
