"""Floors and ceilings."""

from collections.abc import Iterator, Mapping
from datetime import timedelta
from typing import Any, Self

from pydantic import Field, model_validator

from monitor.config.fields import Duration, Name, Problem, Section, Window, refuse
from monitor.scoring.catalog import AREAS, DECLARED, Metric, class_metrics, is_metric, metric_named, overall_metrics
from monitor.text import format_exact, suggest
from monitor.times import parse_duration

_INSTEAD_OF_COUNTS = {
    "tp": "a share, as in `{metric: recall, min: 0.6}`, or a rate, as in `{metric: flagged_per_day, min: 100}`",
    "fp": "a rate, as in `{metric: false_alarms_per_day, max: 50}`, or a share, as in `{metric: precision, min: 0.8}`",
    "fn": "a share: `{metric: recall, min: 0.9}` allows one positive in ten to be missed",
    "tn": "a share: `{metric: fpr, max: 0.01}` allows one negative in a hundred to be flagged",
}


class Floor(Section):
    metric: Name
    min: float | None = None
    max: float | None = None
    window: Window | None = None
    segment: Name | None = None
    value: str | None = None
    class_: Name | None = Field(None, alias="class")
    rule: Name | None = None
    min_support: int = Field(30, ge=0)
    for_: Duration = Field(timedelta(0), alias="for")
    keep_firing_for: Duration = timedelta(minutes=15)
    critical: bool = True
    strict: bool = False

    @property
    def definition(self) -> Metric:
        return metric_named(self.metric)

    @property
    def fewest_rows(self) -> int:
        return max(self.min_support, 1)

    @property
    def allows_for_chance(self) -> bool:
        """Whether its warning waits out a dip. A curve area has no interval to tell one by."""
        return not self.strict and not self.definition.is_area

    @property
    def can_be_critical(self) -> bool:
        return self.critical and self.definition.is_binomial

    @property
    def limit(self) -> float:
        return self.min if self.min is not None else self.max or 0.0

    @property
    def is_ceiling(self) -> bool:
        return self.max is not None

    def in_words(self, *, is_breached: bool) -> str:
        """How a value stands to it, as a clause."""
        limit = f"its {'ceiling' if self.is_ceiling else 'floor'} of {format_exact(self.limit)}"
        return f"{'over' if self.is_ceiling else 'under'} {limit}" if is_breached else f"which meets {limit}"

    @property
    def on_whole_model(self) -> bool:
        return not (self.segment or self.class_ or self.rule)

    @property
    def on_every_value(self) -> bool:
        return bool(self.segment) and self.value is None

    @model_validator(mode="after")
    def _check(self) -> Self:
        refuse(self._problems())
        return self

    def _problems(self) -> Iterator[Problem]:
        key, limit = "max" if self.is_ceiling else "min", self.limit
        declared = DECLARED.get(self.metric)
        if instead := _INSTEAD_OF_COUNTS.get(self.metric.lower()):
            yield (
                ("metric",),
                f"{self.metric} is a count, which grows with the window and the traffic, so it takes no limit. "
                f"Write {instead}.",
            )
        elif (self.min is None) == (self.max is None):
            yield (), "give either `min` or `max`. For both, write two floors."
        elif limit < 0:
            yield (key,), f"{self.metric} is never negative. Write a limit of 0 or more."
        elif limit > 1 and is_metric(self.metric) and not (declared and declared.per_day):
            yield (key,), f"{self.metric} lies between 0 and 1. For {limit:g}%, write {limit / 100:g}."
        elif declared and declared.lower_is_better and not self.is_ceiling:
            yield (key,), f"lower {self.metric} is better. Write `- {{metric: {self.metric}, max: {limit:g}}}`."
        if self.value is not None and not self.segment:
            yield ("value",), "`value` picks one value of a column. Name the column with `segment`."
        if self.rule and self.segment:
            yield ("rule",), "rules are not broken down by segment. Keep `rule` or `segment`."

    def misfits(self, model: Mapping[str, Any]) -> Iterator[Problem]:
        """What this floor names that the model lacks. A model key that is itself wrong is absent from `model`."""
        lengths = [parse_duration(window) for window in model.get("windows", ())]
        if self.window and lengths and parse_duration(self.window) not in lengths:
            yield ("window",), f"{self.window} is not in `windows`. Add it, or use {', '.join(model['windows'])}."
        named = [("segment", self.segment, "segments"), ("class", self.class_, "classes"), ("rule", self.rule, "rules")]
        for key, name, among in named:
            if name and among in model and name not in model[among]:
                yield (key,), f"{name!r} is not in `{among}`. {suggest(name, model[among])}"
        if "betas" in model and "classes" in model:
            betas, averaged = model["betas"], bool(model["classes"]) and not self.class_
            has_amounts = "columns" not in model or bool(model["columns"].amount)
            known = [*(overall_metrics(betas) if averaged else class_metrics(betas, with_amounts=has_amounts))]
            known += [] if self.rule else AREAS
            if not has_amounts and self.metric in DECLARED and DECLARED[self.metric].by_amount:
                yield ("metric",), f"{self.metric} needs each row's amount. Name its column in `columns.amount`."
            elif self.metric not in known:
                hint = " Or name a `class`." if averaged else " F-scores besides f1 must be listed in `betas`."
                yield ("metric",), f"{self.metric!r} is not a metric here. {suggest(self.metric, known)}{hint}"
