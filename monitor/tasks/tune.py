"""Threshold advice for one model."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from monitor.config.model import Model
from monitor.counting.histograms import HistogramReader
from monitor.counting.model_counts import ModelCounts
from monitor.errors import ConfigError, MonitorError
from monitor.results.windows import SliceResult
from monitor.scoring.advice import Constraint, Goal, Search, threshold_flagging
from monitor.scoring.catalog import DECLARED, class_metrics, metric_named
from monitor.scoring.counts import POSITIVE_CLASS, WHOLE_MODEL
from monitor.scoring.curves import Histogram
from monitor.scoring.formulas import Sample
from monitor.scoring.notices import notices
from monitor.scoring.scorecard import results
from monitor.scoring.window import WindowScores
from monitor.source.predictions import Scope
from monitor.source.reader import reading
from monitor.tasks.evaluate import snapshot_of
from monitor.text import format_count, format_estimate, suggest
from monitor.times import readable_time, start_of

_TABLE_ROWS = 24


@dataclass(frozen=True)
class Point:
    """What one threshold gives."""

    threshold: float | None
    """None where the deployed decisions follow no one number."""
    result: SliceResult
    cost: float | None


@dataclass(frozen=True, kw_only=True)
class Advice:
    goal: Goal
    window: str
    start: datetime
    end: datetime
    advised: Point
    deployed: Point
    table: list[Point]
    """Thresholds that trace the curves, from the one that flags the fewest. The advised one is among them."""
    notices: tuple[str, ...]

    @property
    def points(self) -> list[Point]:
        """The table with the deployed point in its place, or last if it has no threshold."""
        by_threshold = {point.threshold: point for point in (*self.table, self.deployed)}
        return sorted(by_threshold.values(), key=lambda point: np.inf if point.threshold is None else -point.threshold)

    @property
    def rationale(self) -> str:
        """A sentence to keep with the change."""
        goal = self.goal
        costs = f"lowest cost at {goal.fp_cost:g} a false positive and {goal.fn_cost:g} a false negative"
        aim = f"highest {goal.metric}" if goal.metric else costs
        under = f", with {' and '.join(map(str, goal.constraints))}" if goal.constraints else ""
        at = "" if self.deployed.threshold is None else f" at {self.deployed.threshold}"
        return (
            f"Over the {self.window} to {readable_time(self.end)}, a threshold of {self.advised.threshold} gives the "
            f"{aim}{under}: {self._merit(self.advised)}, against {self._merit(self.deployed)} as deployed{at}."
        )

    def _merit(self, point: Point) -> str:
        if metric := self.goal.metric:
            return format_estimate(point.result.values[metric], point.result.intervals.get(metric))
        return format_count(point.cost or 0)


def goal_of(*, maximize: str | None, fp_cost: float | None, fn_cost: float | None, **limits: float | None) -> Goal:
    """Each of `limits` is named min_METRIC or max_METRIC."""
    if (fp_cost is None) != (fn_cost is None) or (maximize and fp_cost is not None):
        raise ConfigError(
            "give either a metric to maximize, or the costs of both a false positive and a false negative."
        )
    constraints = []
    for name, limit in limits.items():
        side, _, metric = name.partition("_")
        if limit is not None:
            constraints.append(Constraint(metric=metric, limit=limit, is_ceiling=side == "max"))
    if fp_cost is None or fn_cost is None:
        return Goal(metric=maximize or "f1", constraints=tuple(constraints))
    return Goal(metric=None, fp_cost=fp_cost, fn_cost=fn_cost, constraints=tuple(constraints))


def tune(model: Model, goal: Goal, *, window: str | None, now: datetime) -> Advice:
    """`window` is by default the model's longest."""
    window = window or model.longest_window
    metrics = _metrics(model, goal)
    model = model.varied(windows=(window,), segments=(), floors=())
    start, end = model.window_at(window, now)
    with reading(model.for_measuring()) as reader:
        if model.classes or not reader.schema.scores:
            raise ConfigError(f"{model.place()}: only a binary model with a score has a threshold to tune.")
        counts = ModelCounts(reader)
        scores = snapshot_of(counts, now).window(window)
        _require_sound_labels(scores, goal)
        deployed = scores.sample[WHOLE_MODEL]
        search = Search(goal=goal, days=deployed.days, flagged_only=bool(scores.guards.hidden("recall")[WHOLE_MODEL]))
        histogram = HistogramReader(
            reader=reader,
            slices=counts.slices,
            scope=Scope([(start, end)], now, model.window_by == "label"),
            rows=max(float(deployed.counts.rows.total), float(deployed.traffic.rows.total)),
            of_class=POSITIVE_CLASS,
            weights=scores.sampling_weights,
        ).with_traffic(search.coarse_bins)
    if (best := search.best(histogram)) is None or not len(histogram):
        raise MonitorError(_why_impossible(histogram, search))

    candidates, in_force = search.candidates(histogram), model.threshold_at(now)

    def point(bins: int) -> Point:
        prefer = None if in_force is None else model.oriented(in_force)
        threshold = model.oriented(
            threshold_flagging(histogram, bins, as_stored=reader.schema.as_stored, prefer=prefer)
        )
        return _point(threshold, candidates[bins], scores, metrics, goal)

    traced = {best, *(histogram.outline(_TABLE_ROWS) + 1).tolist()}
    return Advice(
        goal=goal,
        window=window,
        start=start_of(start),
        end=start_of(end),
        advised=point(best),
        deployed=_point(in_force, deployed, scores, metrics, goal),
        table=[point(bins) for bins in sorted(traced) if bins <= search.reach(histogram)],
        notices=(f"Thresholds that flag more than the deployed one can't be judged. {_why(scores)}",)
        if search.flagged_only
        else (),
    )


def _metrics(model: Model, goal: Goal) -> tuple[str, ...]:
    """The model's, and the F-score that the goal names."""
    betas = list(model.betas)
    with suppress(ValueError):
        if 0.01 <= (beta := float(str(goal.metric).removeprefix("f"))) <= 100:
            betas.append(beta)
    metrics = class_metrics(betas, with_amounts=model.layout.has_amounts)
    for name in (goal.metric, *(constraint.metric for constraint in goal.constraints)):
        if name in DECLARED and name not in metrics and DECLARED[name].by_amount:
            raise ConfigError(f"{model.place()}: {name} needs each row's amount. Name its column in `columns.amount`.")
    aims = [one.name for one in map(metric_named, metrics) if not (one.lower_is_better or one.describes_data)]
    if goal.metric and goal.metric not in aims:
        raise ConfigError(f"{goal.metric!r} can't be maximized. {suggest(goal.metric, [*aims, 'f2', 'f0.5'])}")
    return metrics


def _why(window: WindowScores) -> str:
    return " ".join(notice.text for notice in notices(window, WHOLE_MODEL))


def _require_sound_labels(window: WindowScores, goal: Goal) -> None:
    def is_hidden(metric: str) -> bool:
        return bool(window.guards.hidden(metric)[WHOLE_MODEL])

    most_demanding = "precision" if is_hidden("recall") else "recall"
    if is_hidden("precision") or window.guards.provisional(most_demanding)[WHOLE_MODEL]:
        raise MonitorError(f"No threshold can be judged. {_why(window)}")
    used = [goal.metric or "precision", *(constraint.metric for constraint in goal.constraints)]
    unknown = next(filter(is_hidden, used), None)
    if unknown and not is_hidden("recall"):
        raise MonitorError(f"No threshold can be judged by {unknown}. {_why(window)}")
    if unknown:
        raise MonitorError(
            f"Labels are one-sided, so {unknown} is unknown and looser thresholds can't be judged. Stricter ones can, "
            f"by maximizing precision or by costs. {_why(window)}"
        )
    if not window.counts.whole_model.rows.positives:
        raise MonitorError("No threshold can be judged: the window holds no positive label. Try a longer window.")


def _point(
    threshold: float | None, sample: Sample, window: WindowScores, metrics: tuple[str, ...], goal: Goal
) -> Point:
    """What the guards hide at the deployed threshold is unknown at any other too."""
    hidden = np.array([window.guards.hidden(metric)[WHOLE_MODEL] for metric in metrics])
    scores = sample.scores(metrics, intervals=window.options.intervals).withholding(hidden)
    (result,) = results(sample.counts, metrics, scores)
    return Point(threshold, result, cost=None if goal.metric else float(goal.cost(sample)))


def _why_impossible(histogram: Histogram, search: Search) -> str:
    if not search.reach(histogram):
        return "No threshold can be judged: the window holds no scored row that could be flagged."
    flagging_some, reached = search.candidates(histogram)[1:], []
    for constraint in search.goal.constraints:
        extreme, nearest = ("lowest", np.fmin) if constraint.is_ceiling else ("highest", np.fmax)
        reached.append(f"{constraint} (the {extreme} is {nearest.reduce(flagging_some.value(constraint.metric)):.4g})")
    where = " as strict as the deployed one" if search.flagged_only else ""
    return f"No threshold{where} gives {' together with '.join(reached) or 'a defined result'}. Loosen a constraint."
