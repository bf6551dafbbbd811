"""What an on-call engineer needs to know about a floor's verdict."""

from typing import Any

import numpy as np

from monitor.alerting.verdicts import Labels, SegmentNames
from monitor.config.floors import Floor
from monitor.scoring.counts import Array, number
from monitor.scoring.formulas import AREAS, PER_DAY, average_of, formulas
from monitor.scoring.notices import notices
from monitor.scoring.reading import Reading
from monitor.scoring.scorecard import count_fields
from monitor.text import format_count, format_estimate, format_value, printable
from monitor.times import DAY_MINUTES, MINUTE, format_duration

_MOST = 0.6
_NAMED_SEGMENTS = 3
_CONCENTRATED = 1.25


def subject(labels: Labels) -> str:
    """Such as: precision for country = de over 24h."""
    scope = [f"{labels['segment']} = {labels['value']}"] if "value" in labels else []
    scope += [f"{key} {labels[key]}" for key in ("class", "rule") if key in labels]
    return printable(f"{labels['metric']}{' for ' if scope else ''}{', '.join(scope)} over {labels['window']}")


def describe(
    reading: Reading, floor: Floor, labels: Labels, slot: int, segments: SegmentNames, span: int | None = None
) -> dict[str, Any]:
    """`span` is the minutes over which chance can't explain the shortfall."""
    value, low, high, support = (number(array[slot, 0]) for array in reading.scores((floor.metric,)))
    assert value is not None
    interval = None if low is None or high is None else [low, high]
    counts = count_fields(reading)[slot]
    bound = "ceiling" if floor.is_ceiling else "floor"
    breached = value > floor.limit if floor.is_ceiling else value < floor.limit
    relation = ("over" if floor.is_ceiling else "under") if breached else "which meets"
    summary = f"{subject(labels)} is {format_estimate(value, interval)}, {relation} its {bound} of {floor.limit:g}."
    facts = {"value": value, "interval": interval, bound: floor.limit, "counts": counts, "recent": None}
    facts["support"] = None if floor.metric in PER_DAY else int(support or 0)
    confusion = reading.confusion
    if span and span < reading.minutes:
        confusion = reading.past.counts(0, span)
        recent = number(formulas(floor.metric).values(reading.view(confusion), span / DAY_MINUTES)[slot, 0])
        facts["recent"] = {"minutes": span, "value": recent}
        summary += (
            f" Over its last {format_duration(span * MINUTE)} it is {format_value(recent)}, which chance can't explain."
        )
    elif span:
        summary += " Chance can't explain the gap."
    summary += f" Counts: {', '.join(f'{name} {format_count(count)}' for name, count in counts.items())}."
    culprits = _culprits(reading.view(confusion), floor, segments) if slot == 0 and (breached or span) else []
    if culprits:
        named = ", ".join(f"{one['value']} ({format_value(one['metric_value'])})" for one in culprits)
        share = sum(one["share"] for one in culprits)
        summary += printable(f" {share:.0%} of the shortfall is in {culprits[0]['segment']} = {named}.")
    return facts | {"segments": culprits, "summary": summary}


def _culprits(counts: Array, floor: Floor, segments: SegmentNames) -> list[dict[str, Any]]:
    """The few values of one column that hold most of the shortfall, and well over their share of the rows."""
    if floor.metric in (*AREAS, *PER_DAY) or average_of(floor.metric):
        return []
    hits, misses = (array[:, 0] for array in formulas(floor.metric).sums(counts))
    size = hits + misses
    shortfall = ((hits - floor.limit * size) * (1 if floor.is_ceiling else -1)).clip(0)
    best: list[dict[str, Any]] = []
    best_lift = _CONCENTRATED
    for segment, names in segments.items():
        slots = np.array(sorted(names, key=lambda slot: -shortfall[slot]), int)
        if not (total := shortfall[slots].sum()):
            continue
        shares = shortfall[slots] / total
        top = slots[: min(int(shares.cumsum().searchsorted(_MOST)) + 1, _NAMED_SEGMENTS)]
        explained = shares[: len(top)].sum()
        if explained >= 0.5 and (lift := explained * size[0] / size[top].sum()) > best_lift:
            best_lift = lift
            best = [
                {
                    "segment": segment,
                    "value": names[slot],
                    "metric_value": float(hits[slot] / size[slot]),
                    "share": float(share),
                }
                for slot, share in zip(top.tolist(), shares, strict=False)
            ]
    return best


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
