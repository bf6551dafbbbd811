"""Threshold advice for one model."""

from datetime import datetime
from typing import Any

import numpy as np

from monitor.config.model import Model
from monitor.counting.books import Books
from monitor.counting.histograms import histograms
from monitor.counting.results import Results
from monitor.errors import ConfigError, MonitorError
from monitor.scoring.advice import Goal, Search, threshold_flagging
from monitor.scoring.counts import FN, TP, Array, number, rounded, rows, weights
from monitor.scoring.curves import Histogram
from monitor.scoring.formulas import LOWER_IS_BETTER, class_metrics, formulas
from monitor.scoring.intervals import interval
from monitor.scoring.notices import notices
from monitor.scoring.reading import Reading
from monitor.scoring.scorecard import CELLS
from monitor.source.rows import Scope
from monitor.text import format_count, format_estimate, suggest
from monitor.times import format_time, readable_time, start_of

_TABLE_ROWS = 24


def tune(model: Model, window: str, goal: Goal, now: datetime) -> dict[str, Any]:
    metrics = _metrics(model, goal)
    books = Books(model.varied(windows=(window,), segments=(), floors=()))
    if model.classes or not books.reader.schema.scores:
        raise ConfigError(f"{model.place()}: only a binary model with a score has a threshold to tune.")
    books.update(now)
    results = Results(books, now)
    reading, end = results.reading(window), results.past.end
    _require_sound_labels(reading, goal)
    search = Search(goal, reading.days, flagged_only=bool(reading.hidden("recall")[0]))
    scope = Scope([(end - reading.minutes, end)], now, books.main.by_label)
    histogram = histograms(books.reader, books.main, books.slots, scope, 1, {}, search.coarse_bins)[0]
    if (best := search.best(histogram)) is None or not len(histogram.low):
        raise MonitorError(_why_impossible(histogram, search))

    counts, deployed = histogram.counts(), model.threshold_at(now)

    def point(bins: int) -> dict[str, Any]:
        threshold = threshold_flagging(histogram, bins, books.reader.schema.as_stored, deployed)
        return {"threshold": threshold} | _describe(counts[bins], reading, metrics, goal)

    shown = sorted({*(histogram.outline(_TABLE_ROWS) + 1).tolist(), best})
    advice = point(best) | {
        "window": window,
        "start": format_time(start_of(end - reading.minutes)),
        "end": format_time(start_of(end)),
        "deployed": {"threshold": deployed} | _describe(reading.counts[0], reading, metrics, goal),
        "table": [point(bins) for bins in shown if bins <= search.reach(histogram)],
        "notices": ["Thresholds under the deployed one can't be judged. " + " ".join(notices(reading, 0))]
        if search.flagged_only
        else [],
    }
    return advice | {"rationale": _rationale(advice, goal)}


def _metrics(model: Model, goal: Goal) -> tuple[str, ...]:
    try:
        betas = [float(str(goal.metric).removeprefix("f"))]
    except ValueError:
        betas = []
    metrics = class_metrics([*model.betas, *(beta for beta in betas if 0.01 <= beta <= 100)])
    choices = [
        name for name in metrics if name not in LOWER_IS_BETTER and not name.startswith(("label_", "prevalence"))
    ]
    if goal.metric and goal.metric not in choices:
        raise ConfigError(
            f"--maximize: {goal.metric!r} can't be maximized. {suggest(goal.metric, [*choices, 'f2', 'f0.5'])}"
        )
    return metrics


def _require_sound_labels(reading: Reading, goal: Goal) -> None:
    used = [goal.metric or "precision", *(constraint.metric for constraint in goal.constraints)]
    why = " ".join(notices(reading, 0))
    if (
        reading.hidden("precision")[0]
        or reading.provisional("precision" if reading.hidden("recall")[0] else "recall")[0]
    ):
        raise MonitorError(f"No threshold can be judged. {why}")
    if blind := [metric for metric in used if reading.hidden(metric)[0]]:
        raise MonitorError(
            f"Labels are one-sided, so {blind[0]} is unknown and lower thresholds can't be judged. Higher ones can, "
            f"with --maximize precision or with --fp-cost and --fn-cost. {why}"
        )
    if not rows(reading.counts)[0, [TP, FN]].sum():
        raise MonitorError("No threshold can be judged: the window holds no positive label. Try a longer --window.")


def _describe(counts: Array, reading: Reading, metrics: tuple[str, ...], goal: Goal) -> dict[str, Any]:
    table = formulas(*metrics)
    hidden = np.array([reading.hidden(metric)[0] for metric in metrics])
    values = np.where(hidden, np.nan, table.values(counts, reading.days))
    low, high = interval(table.share(counts, reading.days), reading.rubric.exact_intervals)
    cells = rounded(weights(counts)[:4]) if reading.rubric.layout.weighted else rows(counts)[:4].astype(int)
    return {
        **dict(zip(CELLS, cells.tolist(), strict=True)),
        **dict(zip(metrics, map(number, values), strict=True)),
        **({} if goal.metric else {"cost": float(goal.cost(counts))}),
        "intervals": {
            metric: [float(low[i]), float(high[i])]
            for i, metric in enumerate(metrics)
            if not np.isnan(values[i] + low[i])
        },
    }


def _why_impossible(histogram: Histogram, search: Search) -> str:
    counts = histogram.counts()[1 : search.reach(histogram) + 1]
    if not len(counts):
        return "No threshold can be judged: the window holds no scored row that could be flagged."
    reached = []
    for constraint in search.goal.constraints:
        values = formulas(constraint.metric).values(counts, search.days)[:, 0]
        nearest = (np.fmin if constraint.is_ceiling else np.fmax).reduce(values)
        reached.append(f"{constraint} (the {'lowest' if constraint.is_ceiling else 'highest'} is {nearest:.4g})")
    where = " at or above the deployed one" if search.flagged_only else ""
    return f"No threshold{where} gives {' together with '.join(reached) or 'a defined result'}. Loosen a constraint."


def _rationale(advice: dict[str, Any], goal: Goal) -> str:
    def result(point: dict[str, Any]) -> str:
        if goal.metric:
            return format_estimate(point[goal.metric], point["intervals"].get(goal.metric))
        return format_count(point["cost"])

    aim = (
        f"highest {goal.metric}"
        if goal.metric
        else f"lowest cost at {goal.fp_cost:g} a false positive and {goal.fn_cost:g} a false negative"
    )
    under = f", with {' and '.join(map(str, goal.constraints))}" if goal.constraints else ""
    deployed = advice["deployed"]["threshold"]
    end = readable_time(advice["end"])
    return (
        f"Over the {advice['window']} to {end}, a threshold of {advice['threshold']} gives the "
        f"{aim}{under}: {result(advice)}, against {result(advice['deployed'])} as deployed"
        f"{'' if deployed is None else f' at {deployed}'}."
    )
