"""The settings of one classifier."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PrivateAttr,
    ValidationInfo,
    field_validator,
)
from sqlalchemy import URL

from monitor.config.document import Document
from monitor.config.fields import (
    DEFAULT_CONNECTIONS,
    Connections,
    Duration,
    Name,
    Names,
    OneOrMore,
    Period,
    Problem,
    Section,
    SourceUrl,
    Sql,
    Time,
    Window,
    Zone,
    refuse,
)
from monitor.config.floors import Floor
from monitor.config.relations import FALSE, TRUE, Columns, Labels, Relation, given_with, named_twice
from monitor.results.alerts import AlertName
from monitor.scoring.catalog import AREAS
from monitor.scoring.counts import Layout
from monitor.scoring.intervals import clopper_pearson, wilson
from monitor.scoring.lookback import ScoringOptions
from monitor.text import suggest
from monitor.times import DAY_MINUTES, MINUTE, Span, format_duration, minute_of, parse_duration

MAX_SERIES = 200_000
MAX_CELLS = 500_000
MAX_LOOKBACK = timedelta(days=3660)

_SERIES_PER_RESULT = 25

SIGNALS = {
    "traffic": AlertName.TRAFFIC_DROPPED,
    "output": AlertName.OUTPUT_SHIFTED,
    "labels": AlertName.LABELS_STALLED,
    "risk": AlertName.AT_RISK,
}

Axis = Literal["prediction", "label"]
"""The time by which rows are put in windows."""


class Threshold(Section):
    value: float
    from_: Time | None = Field(None, alias="from")
    when: dict[Name, Names] = {}


def _schedule(value: Any) -> Any:
    return value if isinstance(value, list) else [value if isinstance(value, dict) else {"value": value}]


def _floors(value: Any) -> Any:
    if isinstance(value, dict) and "metric" not in value:
        return [{"metric": metric, "min": minimum} for metric, minimum in value.items()]
    return value if isinstance(value, list) else [value]


def _fitting(floor: Floor, info: ValidationInfo) -> Floor:
    refuse(floor.misfits(info.data))
    return floor


def _signals(value: Any) -> Any:
    """Each by its short name, or by its alert's."""
    if isinstance(value, str) and value.lower() in (*TRUE, *FALSE):
        value = value.lower() in TRUE
    if isinstance(value, bool):
        return list(SIGNALS.values()) if value else []
    names = [str(name) for name in (value if isinstance(value, list) else [value])]
    for name in names:
        if name not in (*SIGNALS, *SIGNALS.values()):
            raise ValueError(f"{name!r} is not a signal. {suggest(name, SIGNALS)} Or write `signals: false` for none.")
    return [SIGNALS.get(name, name) for name in names]


def _classes(value: Any) -> Any:
    if not isinstance(value, list):
        return value
    names = dict.fromkeys(map(str, value))
    if len(names) < len(value):
        raise ValueError("a class is listed twice. Keep one of the two.")
    return names


class Model(Relation):
    source: SourceUrl | None = None
    interval: Period = timedelta(minutes=1)
    timeout: Period = timedelta(minutes=2)
    connections: Connections = DEFAULT_CONNECTIONS
    columns: Columns = Columns()
    threshold: Annotated[tuple[Threshold, ...], BeforeValidator(_schedule), Field(max_length=500)] = ()
    scores: Literal["high_is_positive", "low_is_positive", "confidence"] = "high_is_positive"
    flagged: Names = ()
    unflagged: Names = Field((), validate_default=True)
    repeats: Literal["all", "first", "last"] | None = None
    labels: Annotated[tuple[Labels, ...], OneOrMore, Field(max_length=10)] = ()
    positive: Names = ()
    negative: Names = Field((), validate_default=True)
    timezone: Zone = "UTC"
    windows: Annotated[tuple[Window, ...], OneOrMore, Field(min_length=1, max_length=20)] = ("1h", "24h", "7d")
    window_by: Axis = "prediction"
    maturity: Duration = timedelta(0)
    assume_negative_after: Period | None = None
    assume_negative_for: Literal["all", "unflagged"] = "all"
    partial_labels: Literal["guard", "trust", "sampled"] = "guard"
    lookback: Period | None = None
    overlap: Duration = timedelta(minutes=5)
    audit: Period = timedelta(hours=6)
    segments: Annotated[Names, Field(max_length=20)] = ()
    max_segment_values: int = Field(100, ge=1, le=10_000)
    classes: Annotated[dict[Name, Name | None], BeforeValidator(_classes), Field(max_length=250)] = {}
    rules: Annotated[dict[Name, Sql], Field(max_length=200)] = {}
    betas: Annotated[tuple[Annotated[float, Field(ge=0.01, le=100)], ...], OneOrMore, Field(max_length=10)] = ()
    intervals: Literal["wilson", "clopper-pearson"] = "wilson"
    floors: Annotated[
        tuple[Annotated[Floor, AfterValidator(_fitting)], ...], BeforeValidator(_floors), Field(max_length=500)
    ] = ()
    signals: Annotated[frozenset[AlertName], BeforeValidator(_signals)] = frozenset(SIGNALS.values())
    estimates: bool = True

    _name: str = PrivateAttr("")
    _document: Document | None = PrivateAttr(None)

    def placed(self, name: str, document: Document, inherited: dict[str, Any]) -> Model:
        """This model with its name, its place in the file, and the top-level values that it does not override."""
        model = self.varied(**{key: inherited[key] for key in inherited.keys() - self.model_fields_set})
        model._name, model._document = name, document
        return model

    def varied(self, **changes: Any) -> Model:
        """Unlike `model_copy`, this forgets the cached properties."""
        model = self.model_construct(
            self.model_fields_set, **{key: getattr(self, key) for key in Model.model_fields} | changes
        )
        model._name, model._document = self._name, self._document
        return model

    @cached_property
    def name(self) -> str:
        return self._name

    def place(self, *path: str | int) -> str:
        """Where a key of this model stands in the config."""
        return self._document.place(("models", self.name, *path)) if self._document else ".".join(map(str, path))

    @property
    def url(self) -> URL:
        assert self.source
        return self.source

    @cached_property
    def window_minutes(self) -> dict[str, int]:
        return {name: parse_duration(name) // MINUTE for name in self.windows}

    @property
    def lag(self) -> timedelta:
        """How long ago windows end."""
        return max(self.maturity, self.assume_negative_after or timedelta(0))

    def end_at(self, now: datetime) -> int:
        return minute_of(now - self.lag)

    def window_at(self, window: str, now: datetime) -> Span:
        return self.end_at(now) - self.window_minutes[window], self.end_at(now)

    def lookback_at(self, now: datetime) -> Span:
        return self.end_at(now) - self.counted_minutes, self.end_at(now)

    @property
    def counted_minutes(self) -> int:
        """How many minutes of counts are kept, back from the end of the windows."""
        return max(((self.lookback or timedelta(days=30)) - self.lag) // MINUTE, *self.window_minutes.values())

    @property
    def watches_the_present(self) -> bool:
        return self.estimates or bool(self.signals)

    @cached_property
    def kept_minutes(self) -> int:
        """The lookback, and for signals and estimates the minutes from its end until now."""
        return self.counted_minutes + (self.scoring.lag_minutes if self.watches_the_present else 0)

    def kept_at(self, now: datetime) -> Span:
        end = minute_of(now) if self.watches_the_present else self.end_at(now)
        return end - self.kept_minutes, end

    def for_measuring(self) -> Model:
        """For a question that is only about measurements. They need no signal, unless a stall would falsify them."""
        needed = {AlertName.LABELS_STALLED} if self.assume_negative_after else set()
        return self.varied(signals=self.signals & needed, estimates=False)

    def window_of(self, floor: Floor | None = None) -> str:
        wanted = parse_duration(floor.window) // MINUTE if floor and floor.window else DAY_MINUTES
        return min(self.windows, key=lambda name: abs(self.window_minutes[name] - wanted))

    @property
    def longest_window(self) -> str:
        return max(self.windows, key=self.window_minutes.__getitem__)

    @property
    def main_window(self) -> str:
        """That of the first floor."""
        return self.window_of(self.floors[0] if self.floors else None)

    @cached_property
    def layout(self) -> Layout:
        return Layout(
            classes=len(self.classes) or 2,
            weighted=bool(self.columns.weight),
            multiclass=bool(self.classes),
            has_amounts=bool(self.columns.amount),
        )

    @cached_property
    def scoring(self) -> ScoringOptions:
        return ScoringOptions(
            layout=self.layout,
            betas=self.betas,
            rules=len(self.rules),
            guarded=self.partial_labels != "trust",
            sampled=self.partial_labels == "sampled",
            assumes_negatives=self.assume_negative_after is not None,
            by_label=self.window_by == "label",
            assumes_unflagged=self.assume_negative_for == "unflagged",
            intervals=wilson if self.intervals == "wilson" else clopper_pearson,
            lag=self.lag,
        )

    @property
    def spellings(self) -> list[tuple[str, ...]]:
        """For each class, the label values that mean it. A binary model's classes are negative, then positive."""
        return [(name,) for name in self.classes] or [self.negative or FALSE, self.positive or TRUE]

    @property
    def class_names(self) -> list[str]:
        return list(self.classes) or ["negative", "positive"]

    @property
    def label_names(self) -> list[str]:
        """Each source's own, or else its table's if no other reads that."""
        given = [source.name or source.table for source in self.labels]
        return [name if name and given.count(name) == 1 else f"labels[{place}]" for place, name in enumerate(given)]

    def place_of_labels(self, position: int, *path: str | int) -> str:
        return self.place("labels", position, *path) if len(self.labels) > 1 else self.place("labels", *path)

    def oriented(self, score: float) -> float:
        """From a score or a threshold to one that is higher for positives, or back."""
        return 0 - score if self.scores == "low_is_positive" else score

    def threshold_at(self, moment: datetime) -> float | None:
        """The one threshold in force for every row, if there is such a number."""
        if self.columns.decision or self.columns.threshold:
            return None
        begun = [entry for entry in self.schedule if not entry.from_ or entry.from_ <= moment]
        return begun[0].value if begun and not begun[0].when else None

    @property
    def has_a_floor_on_an_area(self) -> bool:
        return any(floor.definition.is_area for floor in self.floors)

    @property
    def has_several_thresholds(self) -> bool:
        """At one time, as far as the config shows."""
        return bool(self.columns.threshold) or any(entry.when for entry in self.threshold)

    @property
    def decides_by_rules(self) -> bool:
        return not (self.classes or self.threshold or self.columns.decision or self.columns.threshold)

    @property
    def single_threshold(self) -> float | None:
        """The threshold, if it is one number for all rows at all times."""
        only = self.threshold[0] if len(self.threshold) == 1 else None
        return only.value if only and not only.from_ and not only.when else None

    @property
    def schedule(self) -> list[Threshold]:
        """The threshold entries in the order that a row tries them: the most specific first, then the newest."""
        return sorted(self.threshold, key=lambda e: (-len(e.when), -e.from_.timestamp() if e.from_ else 0))

    @field_validator("negative")
    @classmethod
    def _given_together(cls, negative: tuple[str, ...], info: ValidationInfo) -> tuple[str, ...]:
        return given_with("positive", negative, info)

    @field_validator("unflagged")
    @classmethod
    def _both_decisions(cls, unflagged: tuple[str, ...], info: ValidationInfo) -> tuple[str, ...]:
        return given_with("flagged", unflagged, info)

    def _problems(self) -> Iterator[Problem]:
        yield from super()._problems()
        yield from self._multiclass_problems() if self.classes else self._binary_problems()
        yield from self._decision_problems()
        yield from self._label_problems()
        yield from self._time_problems()
        yield from self._size_problems()
        for key in ("windows", "segments", "betas"):
            if len(set(values := getattr(self, key))) < len(values):
                yield (key,), "a value is listed twice. Keep one of the two."
        if twice := named_twice(self.spellings):
            yield ("classes" if self.classes else "negative",), f"{twice!r} names two classes. Keep it in one."

    def _binary_problems(self) -> Iterator[Problem]:
        if not (self.threshold or self.columns.decision or self.columns.threshold or self.rules):
            yield (
                ("threshold",),
                "missing, and there is no default. Write the deployed one (`threshold: 0.7`), "
                "or name a logged column in `columns.decision` or `columns.threshold`.",
            )
        conditions = [(entry.from_, entry.when) for entry in self.threshold]
        for index, condition in enumerate(conditions):
            if condition in conditions[:index]:
                yield ("threshold", index), "an earlier entry covers the same rows. Give it its own `from` or `when`."

    def _multiclass_problems(self) -> Iterator[Problem]:
        scored = [column is not None for column in self.classes.values()]
        if len(self.classes) < 2:
            yield ("classes",), "list at least two classes."
        if not all(scored) and not self.columns.decision:
            yield ("classes",), "name the predicted class in `columns.decision`, or map each class to a score column."
        for key in ("threshold", "flagged", "positive", "negative", "assume_negative_after", "rules"):
            if getattr(self, key):
                yield (key,), "this is for binary models. Remove it, or remove `classes`."
        for index, floor in enumerate(self.floors):
            if floor.metric in AREAS and not all(scored):
                yield ("floors", index), f"{floor.metric} needs scores. Map each class to its score column."

    def _decision_problems(self) -> Iterator[Problem]:
        if self.flagged and not self.columns.decision:
            yield ("flagged",), "these are values of a logged decision. Name its column in `columns.decision`."
        if twice := named_twice([self.unflagged, self.flagged]):
            yield ("unflagged",), f"{twice!r} is in `flagged` too. Keep it in one."
        if self.scores == "confidence" and not self.columns.decision:
            yield ("scores",), "a confidence doesn't say which class was predicted. Name that in `columns.decision`."
        if self.scores == "low_is_positive" and self.classes:
            yield ("scores",), "this is for binary models. For classes, negate the scores in a `query`."

    def _label_problems(self) -> Iterator[Problem]:
        if self.partial_labels == "sampled" and (self.columns.weight or self.assume_negative_after):
            other = "`columns.weight`" if self.columns.weight else "`assume_negative_after`"
            yield ("partial_labels",), f"`sampled` and {other} would both stand in for the unlabeled rows. Keep one."
        names = [source.name for source in self.labels]
        for position, source in enumerate(self.labels):
            place = ("labels", position)
            if len(source.columns.id) != len(self.columns.id):
                counts = f"{len(source.columns.id)} here and {len(self.columns.id)} in the model's `columns.id`"
                yield (*place, "columns", "id"), f"the id has columns: {counts}. List them in the same order in both."
            if source.value and source.value not in self.class_names:
                yield (*place, "value"), f"{source.value!r} is not a class. {suggest(source.value, self.class_names)}"
            if source.name and source.name in names[:position]:
                yield (*place, "name"), "another source has this name. Choose a different one."
            if self.classes and (source.positive or source.pick == "any_positive"):
                key = "positive" if source.positive else "pick"
                yield (*place, key), "this is for binary models. Remove it, or remove `classes`."

    def _time_problems(self) -> Iterator[Problem]:
        needed = max(map(parse_duration, self.windows)) + self.lag
        if self.lookback and self.lookback < needed:
            yield (
                ("lookback",),
                f"must cover the longest window plus maturity. Write {format_duration(needed)} or more.",
            )
        if max(needed, self.lookback or needed, self.overlap) > MAX_LOOKBACK:
            yield ("lookback",), f"reaches back over the limit of {MAX_LOOKBACK.days}d. Shorten it, or the windows."
        if self.assume_negative_after and self.window_by == "label":
            yield ("assume_negative_after",), "an assumed label has no time. Remove this or `window_by: label`."
        if "assume_negative_for" in self.model_fields_set and not self.assume_negative_after:
            yield ("assume_negative_for",), "this needs `assume_negative_after`, as in `assume_negative_after: 30d`."

    def _size_problems(self) -> Iterator[Problem]:
        slices = 1 + len(self.rules) + len(self.segments) * (self.max_segment_values + 1)
        series = (slices + len(self.classes)) * len(self.windows) * _SERIES_PER_RESULT
        remedy = "Lower `max_segment_values`, or list fewer segments or windows."
        if series > MAX_SERIES:
            yield ("segments",), f"could export {series:,} series, over the limit of {MAX_SERIES:,}. {remedy}"
        if (cells := slices * self.layout.size) > MAX_CELLS:
            yield ("segments",), f"needs {cells:,} confusion cells, over the limit of {MAX_CELLS:,}. {remedy}"
