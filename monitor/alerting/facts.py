"""What an on-call engineer needs to know about a floor's verdict."""

from typing import Any, NamedTuple

import numpy as np

from monitor.alerting.evidence import is_binomial, span_counts
from monitor.alerting.verdicts import Labels, SegmentNames, breaches
from monitor.config.floors import Floor
from monitor.scoring.counts import Array, number
from monitor.scoring.formulas import PER_DAY, formulas
from monitor.scoring.notices import notices
from monitor.scoring.reading import Reading
from monitor.scoring.scorecard import count_fields
from monitor.text import format_estimate, format_value, printable
from monitor.times import DAY_MINUTES, MINUTE, format_age

_MOST = 0.6
_NAMED_SEGMENTS = 3
_CONCENTRATED = 1.25


class Recent(NamedTuple):
    """The part of a window that holds the evidence."""

    minutes: int
    value: float | None


class Culprit(NamedTuple):
    """A segment value, its own metric, and its share of the shortfall."""

    segment: str
    value: str
    metric_value: float
    share: float


def subject(labels: Labels) -> str:
    """Such as: precision for country = de over 24h."""
    return f"{_scoped_metric(labels)} over {labels['window']}"


def _scoped_metric(labels: Labels) -> str:
    scope = [f"{labels['segment']} = {labels['value']}"] if "value" in labels else []
    scope += [f"{key} {labels[key]}" for key in ("class", "rule") if key in labels]
    return printable(f"{labels['metric']}{' for ' if scope else ''}{', '.join(scope)}")


def describe(
    reading: Reading,
    floor: Floor,
    labels: Labels,
    slot: int,
    segments: SegmentNames,
    *,
    span: int | None,
    usual: float | None,
) -> dict[str, Any]:
    """`span` is the minutes over which chance can't explain the shortfall. `usual` is the value before the window."""
    value, low, high, support = (number(array[slot, 0]) for array in reading.scores((floor.metric,)))
    assert value is not None
    interval = None if low is None or high is None else [low, high]
    is_breached = bool(breaches(floor, value))
    minutes = min(span or reading.minutes, reading.minutes)
    recent = _recent(reading, floor, slot, minutes) if minutes < reading.minutes else None
    culprits = _culprits(reading, floor, segments, minutes) if slot == 0 and (is_breached or span) else []

    sentences = [_what_fell(floor, labels, format_estimate(value, interval), is_breached=is_breached, recent=recent)]
    if span:
        sentences.append(_beyond_chance(min(span, reading.past.depth), reading.minutes))
    if usual is not None:
        sentences.append(f"Before this window it averaged {format_value(usual)}.")
    if culprits:
        sentences.append(_where(culprits))
    return {
        "value": value,
        "interval": interval,
        "ceiling" if floor.is_ceiling else "floor": floor.limit,
        "usual": usual,
        "support": None if floor.metric in PER_DAY else int(support or 0),
        "counts": count_fields(reading)[slot],
        "recent": recent._asdict() if recent else None,
        "segments": [culprit._asdict() for culprit in culprits],
        "summary": " ".join(sentences),
    }


def _recent(reading: Reading, floor: Floor, slot: int, minutes: int) -> Recent:
    values = formulas(floor.metric).values(span_counts(reading, floor, minutes), minutes / DAY_MINUTES)
    return Recent(minutes, number(values[slot, 0]))


def _what_fell(floor: Floor, labels: Labels, estimate: str, *, is_breached: bool, recent: Recent | None) -> str:
    """The bad news comes first: a chat or a pager may show only the start."""
    limit = f"its {'ceiling' if floor.is_ceiling else 'floor'} of {floor.limit:g}"
    breach = f"{'over' if floor.is_ceiling else 'under'} {limit}"
    whole = f"{subject(labels)} is {estimate}, {breach if is_breached else f'which meets {limit}'}."
    if not recent:
        return whole
    value, last = format_value(recent.value), format_age(recent.minutes * MINUTE)
    if is_breached:
        return f"{whole} In its last {last} it is {value}."
    return (
        f"{_scoped_metric(labels)} is {value} in the last {last} of its {labels['window']} window, {breach}, "
        f"though the whole window is still at {estimate}."
    )


def _beyond_chance(span: int, window_minutes: int) -> str:
    if span > window_minutes:
        return f"It has been worse than chance can explain over the last {format_age(span * MINUTE)}."
    return "Chance can't explain that."


def _where(culprits: list[Culprit]) -> str:
    named = ", ".join(f"{culprit.value} ({format_value(culprit.metric_value)})" for culprit in culprits)
    share = sum(culprit.share for culprit in culprits)
    return printable(f"{share:.0%} of the shortfall is in {culprits[0].segment} = {named}.")


def _culprits(reading: Reading, floor: Floor, segments: SegmentNames, minutes: int) -> list[Culprit]:
    """The few values of one column that hold most of these minutes' shortfall, and well over their share of rows."""
    if floor.metric in PER_DAY or not is_binomial(floor):
        return []
    hits, size = _hits_and_size(floor, span_counts(reading, floor, minutes))
    _, window_size = _hits_and_size(floor, span_counts(reading, floor, reading.minutes))
    shortfall = ((hits - floor.limit * size) * (1 if floor.is_ceiling else -1)).clip(0)
    best: list[Culprit] = []
    best_lift = _CONCENTRATED
    for segment, names in segments.items():
        slots = np.array(sorted(names, key=lambda slot: -shortfall[slot]), int)
        if not (total := shortfall[slots].sum()):
            continue
        shares = shortfall[slots] / total
        top = slots[: min(int(shares.cumsum().searchsorted(_MOST)) + 1, _NAMED_SEGMENTS)]
        explained = shares[: len(top)].sum()
        share_of_rows = size[top].sum() / size[0]
        if share_of_rows * _CONCENTRATED >= 1:
            # A version that has just taken over is all of the recent rows, and stands out only in the whole window.
            share_of_rows = window_size[top].sum() / window_size[0]
        if explained >= 0.5 and (lift := explained / share_of_rows) > best_lift:
            best_lift = lift
            best = [
                Culprit(segment, names[slot], metric_value=float(hits[slot] / size[slot]), share=float(share))
                for slot, share in zip(top.tolist(), shares, strict=False)
            ]
    return best


def _hits_and_size(floor: Floor, counts: Array) -> tuple[Array, Array]:
    """The metric's numerator and denominator in each slot."""
    hits, misses = formulas(floor.metric).sums(counts)
    return hits[:, 0], (hits + misses)[:, 0]


def why_no_verdict(reading: Reading, floor: Floor, slot: int) -> str:
    support = reading.scores((floor.metric,), intervals=False).support[slot, 0]
    if reading.hidden(floor.metric)[slot] or reading.provisional(floor.metric)[slot]:
        return " ".join(notices(reading, slot))
    if support >= max(floor.min_support, 1):
        return "Its curve could not be computed. Check that the model has a score column, and see the log."
    return (
        f"It rests on {support:.0f} rows, and needs {max(floor.min_support, 1)}. Check that predictions and labels are "
        "arriving. Else give the floor a longer `window`, or set `maturity` if labels are slow."
    )
