"""What an on-call engineer needs to know about a floor's verdict."""

import numpy as np

from monitor.alerting.evidence import counts_over
from monitor.alerting.lifecycle import Description
from monitor.alerting.verdicts import breaches
from monitor.alerting.watches import SegmentNames
from monitor.config.floors import Floor
from monitor.results.alerts import AlertLabels, Culprit, Measurement, Recent
from monitor.results.status import Obstacle
from monitor.results.windows import Interval
from monitor.scoring.arrays import Array, number
from monitor.scoring.counts import WHOLE_MODEL
from monitor.scoring.formulas import formulas
from monitor.scoring.lookback import last
from monitor.scoring.notices import notices
from monitor.scoring.scorecard import outcome_counts
from monitor.scoring.window import WindowScores
from monitor.text import format_estimate, format_value, printable
from monitor.times import MINUTE, format_age

_MOST = 0.6
_AT_LEAST = 0.5
_NAMED_SEGMENTS = 3
_CONCENTRATED = 1.25


def describe(
    window: WindowScores,
    floor: Floor,
    labels: AlertLabels,
    index: int,
    *,
    segments: SegmentNames,
    span: int | None,
    usual: float | None,
) -> Description:
    """`span` is the minutes over which chance can't explain the shortfall. `usual` is the value before the window."""
    value, low, high, support = (float(array[index]) for array in window.score(floor.metric))
    minutes = min(span or window.minutes, window.minutes)
    recent = None
    if minutes < window.minutes:
        recent = Recent(minutes, number(window.sample_of(last(minutes)).value(floor.metric)[index]))
    has_shortfall = bool(span or breaches(floor, value))
    (counts,) = outcome_counts(window.counts[index], pooled=window.is_pooled)
    measurement = Measurement(
        value=value,
        interval=None if np.isnan(low) else Interval(low, high),
        limit=floor.limit,
        is_ceiling=floor.is_ceiling,
        usual=usual,
        support=None if floor.definition.per_day else int(support),
        counts=counts.by_outcome,
        recent=recent,
        segments=_culprits(window, floor, segments, minutes) if index == WHOLE_MODEL and has_shortfall else (),
    )
    sentences = [_what_fell(floor, labels, measurement)]
    if span:
        sentences.append(_beyond_chance(min(span, window.lookback.depth), window.minutes))
    if usual is not None:
        sentences.append(f"Before this window it averaged {format_value(usual)}.")
    if measurement.segments:
        sentences.append(_where(measurement.segments))
    return Description(" ".join(sentences), measurement)


def _what_fell(floor: Floor, labels: AlertLabels, measurement: Measurement) -> str:
    """The bad news comes first: a chat or a pager may show only the start."""
    estimate, is_breached = format_estimate(measurement.value, measurement.interval), breaches(floor, measurement.value)
    whole = f"{labels.subject} is {estimate}, {floor.in_words(is_breached=bool(is_breached))}."
    if not (recent := measurement.recent):
        return whole
    value, span = format_value(recent.value), format_age(recent.minutes * MINUTE)
    if is_breached:
        return f"{whole} In its last {span} it is {value}."
    return (
        f"{labels.scoped_metric} is {value} in the last {span} of its {labels.window} window, "
        f"{floor.in_words(is_breached=True)}, though the whole window is still at {estimate}."
    )


def _beyond_chance(span: int, window_minutes: int) -> str:
    if span > window_minutes:
        return f"It has been worse than chance can explain over the last {format_age(span * MINUTE)}."
    return "Chance can't explain that."


def _where(culprits: tuple[Culprit, ...]) -> str:
    named = ", ".join(f"{culprit.value} ({format_value(culprit.metric_value)})" for culprit in culprits)
    share = sum(culprit.share for culprit in culprits)
    return printable(f"{share:.0%} of the shortfall is in {culprits[0].segment} = {named}.")


def _culprits(window: WindowScores, floor: Floor, segments: SegmentNames, minutes: int) -> tuple[Culprit, ...]:
    """The few values of one column that hold most of these minutes' shortfall, and well over their share of rows."""
    if floor.definition.per_day or not floor.definition.is_binomial:
        return ()
    hits, size = _hits_and_size(window, floor, minutes)
    _, window_size = _hits_and_size(window, floor, window.minutes)
    surplus = hits - floor.limit * size
    shortfall = (surplus if floor.is_ceiling else -surplus).clip(0)
    best: tuple[Culprit, ...] = ()
    best_lift = _CONCENTRATED
    for segment, names in segments.items():
        worst_first = np.array(sorted(names, key=lambda index: -shortfall[index]), int)
        if not (total := shortfall[worst_first].sum()):
            continue
        needed = int((shortfall[worst_first] / total).cumsum().searchsorted(_MOST)) + 1
        named = worst_first[: min(needed, _NAMED_SEGMENTS)]
        explained = shortfall[named].sum() / total
        share_of_rows = size[named].sum() / size[WHOLE_MODEL]
        if share_of_rows * _CONCENTRATED >= 1:
            # A version that has just taken over is all of the recent rows, and stands out only in the whole window.
            share_of_rows = window_size[named].sum() / window_size[WHOLE_MODEL]
        if explained >= _AT_LEAST and (lift := explained / share_of_rows) > best_lift:
            best_lift = lift
            best = tuple(
                Culprit(segment, names[one], float(hits[one] / size[one]), share=float(shortfall[one] / total))
                for one in named.tolist()
            )
    return best


def _hits_and_size(window: WindowScores, floor: Floor, minutes: int) -> tuple[Array, Array]:
    """The metric's numerator and denominator in each slice."""
    hits, misses = formulas(floor.metric).sums(counts_over(window, floor, last(minutes)))
    return hits.squeeze(-1), (hits + misses).squeeze(-1)


def why_no_verdict(window: WindowScores, floor: Floor, index: int, obstacle: Obstacle) -> str:
    match obstacle:
        case Obstacle.NO_CURVE:
            return "Its curve could not be computed. Check that the model has a score column, and see the log."
        case Obstacle.UNDEFINED:
            return "The rows that it rests on all weigh 0."
        case Obstacle.YOUNG_TABLE:
            age = format_age(float(window.lookback.table_depths.item()) * MINUTE)
            return (
                f"The table's rows go back only {age}, so the rate reads too low. If older rows are deleted, give the "
                "floor a shorter `window`."
            )
        case Obstacle.TOO_FEW_ROWS:
            support = window.score(floor.metric, intervals=False).support[index]
            return (
                f"It rests on {support:.0f} rows, and needs {floor.fewest_rows}. Check that predictions and labels are "
                "arriving. Else give the floor a longer `window`, or set `maturity` if labels are slow."
            )
        case _:
            return " ".join(notice.text for notice in notices(window, index))
