"""Resolves a model's settings against the database, once, into expressions that mean the same for every schema."""

from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from functools import cached_property, partial
from typing import Self

import numpy as np
import sqlalchemy as sa

from monitor.config.model import Model
from monitor.config.relations import FALSE, TRUE
from monitor.scoring.counts import POSITIVE_CLASS
from monitor.source.database import Database
from monitor.source.dialects.base import Kind
from monitor.source.ids import IdJoin
from monitor.source.label_sources import LabelSource
from monitor.source.relation import Relation
from monitor.source.requirements import require_columns, require_prediction_columns
from monitor.source.sql import Sql, Template, case, constant, verbatim
from monitor.source.timestamps import TimeColumn
from monitor.source.values import BLANK, FIRST_CLASS, LARGEST, Column

# Decisions share the codes of labels. These two take the places of BLANK and UNKNOWN.
NO_DECISION, NO_THRESHOLD = range(2)
UNFLAGGED, FLAGGED = FIRST_CLASS, FIRST_CLASS + 1

# PostgreSQL fails a statement in which a square underflows.
_WEIGHT = "CASE WHEN {0} >= 1e-100 AND {0} < 1e15 THEN {0} WHEN {0} >= 0 AND {0} < 1 THEN 0 END"
_AMOUNT = "CASE WHEN {0} < 1e-40 THEN 0 WHEN {0} < 1e30 THEN {0} END"


class Schema:
    def __init__(self, database: Database, model: Model) -> None:
        self.model, self.dialect = model, database.dialect
        self.predictions = Relation(database, model, model.place)
        label_tables = [
            Relation(database, labels, partial(model.place_of_labels, position))
            for position, labels in enumerate(model.labels)
        ]
        require_columns(model, self.predictions, label_tables)

        column, names = self.predictions.column, model.columns
        self.predicted_at = self.predictions.time(names.predicted_at, model.timezone)
        self.sources = tuple(map(self._joined_source, range(len(label_tables)), label_tables, strict=True)) or (
            self._own_source(),
        )
        self._resolve_decision()
        self.segments = [column(name) for name in model.segments]
        self.weight = Template(_WEIGHT, column(names.weight).number()) if names.weight else None
        self.amount = Template(_AMOUNT, Template("abs({0})", column(names.amount).number())) if names.amount else None
        self.repeat_ids = None
        """Joins the predictions to themselves, if only one of those that share an id counts."""
        if model.repeats in ("first", "last"):
            self.repeat_ids = IdJoin("m_own_id", self.predictions, names.id, self.predictions, names.id)

    def _resolve_decision(self) -> None:
        self.scores = self._scores()
        self.rules = [verbatim(condition) for condition in self.model.rules.values()]
        self.decision = self._decision()

    def decision_of(self, other: Model) -> Sql:
        """Of a model on the same rows, in a form that can stand beside this one's in a statement."""
        schema = copy(self)
        schema.model, schema.predictions = other, copy(self.predictions)
        schema.predictions.place, schema.predictions.problems = other.place, []
        require_prediction_columns(other, schema.predictions)
        schema._resolve_decision()
        return schema.decision

    def known_plain_before(self, minutes: Mapping[str, int]) -> Self:
        """By the role of the column. See `TimeColumn.known_plain_before`."""
        schema = copy(self)
        schema.predicted_at = self.predicted_at.known_plain_before(minutes.get("predicted_at", 0))
        schema.sources = tuple(
            replace(one, labeled_at=one.labeled_at and one.labeled_at.known_plain_before(minutes.get(one.time_role, 0)))
            for one in self.sources
        )
        return schema

    @property
    def has_label_times(self) -> bool:
        return all(source.labeled_at for source in self.sources)

    @property
    def joins(self) -> list[IdJoin]:
        return [join for join in (*(source.join for source in self.sources), self.repeat_ids) if join]

    @cached_property
    def may_repeat_unexplained(self) -> bool:
        """Whether predictions could share an id, and its label, without the config saying that they should."""
        model = self.model
        if not model.labels or model.repeats or any(source.within for source in self.sources):
            return False
        join = self.sources[0].ids
        return not (join.is_stored and self.predictions.is_unique_by(join.prediction_columns))

    @property
    def streams(self) -> tuple[LabelSource, ...]:
        """The tables whose new rows can change older counts. See `source.arrivals`."""
        if not self.repeat_ids:
            return self.sources
        later_predictions = LabelSource(
            name="predictions",
            time_role="predicted_at",
            relation=self.predictions,
            label=None,
            truth=constant(BLANK),
            labeled_at=self.predicted_at,
            join=self.repeat_ids,
        )
        return (*self.sources, later_predictions)

    @property
    def notation(self) -> str:
        """What was decided from samples of the values. If it changes, earlier counts may be wrong."""
        times = (self.predicted_at, *(source.labeled_at for source in self.sources))
        matches = (match.name for join in self.joins for match in join.matches)
        return f"{[time.digits.stamp_lengths for time in times if time]} {' '.join(matches)}"

    def oriented_score(self, of_class: int) -> Sql:
        """One that is higher the likelier the class is."""
        score = self.scores[of_class].number()
        if self.model.scores == "confidence" and not self.model.classes:
            return case([(Template("{0} = {1}", self.decision, FLAGGED), score)], Template("1 - {0}", score))
        return Template("0 - {0}", score) if self.model.scores == "low_is_positive" else score

    def tiebreak(self) -> list[Sql]:
        """Orders predictions with one id and one time, so that every statement picks the same."""
        own_label = [] if self.model.labels else [self.sources[0].truth]
        numbers = [
            *map(self.oriented_score, self.scores),
            *(one for one in (self.weight, self.amount) if one is not None),
        ]
        return [self.decision, *own_label, *numbers, *(segment.text() for segment in self.segments)]

    def _own_source(self) -> LabelSource:
        label = self.predictions.column(self.model.columns.label)
        return LabelSource(
            name=self.model.table or "the query",
            time_role="labeled_at",
            relation=self.predictions,
            label=label,
            truth=label.classify(self.model.spellings),
            labeled_at=self._label_time(self.predictions, self.model.columns.labeled_at),
            join=None,
        )

    def _joined_source(self, position: int, relation: Relation) -> LabelSource:
        model, settings, name = self.model, self.model.labels[position], self.model.label_names[position]
        label = None if settings.value else relation.column(settings.columns.label)
        if label:
            truth = label.classify([settings.negative, settings.positive] if settings.positive else model.spellings)
        else:
            truth = constant(FIRST_CLASS + model.class_names.index(str(settings.value)))
        return LabelSource(
            name=name,
            time_role="labeled_at" if len(model.labels) == 1 else f"{name}.labeled_at",
            relation=relation,
            label=label,
            truth=truth,
            labeled_at=self._label_time(relation, settings.columns.labeled_at),
            join=IdJoin(f"m_id{position}", self.predictions, model.columns.id, relation, settings.columns.id),
            within=settings.within,
            pick=settings.pick if label or settings.pick != "majority" else "latest",
        )

    def _label_time(self, relation: Relation, name: str) -> TimeColumn | None:
        return relation.time(name, self.model.timezone) if relation.find(name) else None

    def _scores(self) -> dict[int, Column]:
        """The score column of each class that has one."""
        if self.model.classes:
            named = dict(enumerate(self.model.classes.values()))
            return {index: self.predictions.column(name) for index, name in named.items() if name}
        model, names = self.model, self.model.columns
        # Where rules alone decide, a column that happens to be called score is some other model's.
        ours = not model.decides_by_rules or "score" in names.model_fields_set
        score = self.predictions.find(names.score)
        return {POSITIVE_CLASS: score} if score and ours else {}

    def _decision(self) -> Sql:
        model, names = self.model, self.model.columns
        if names.decision:
            spellings = model.spellings
            if model.flagged:
                spellings = [model.unflagged, model.flagged]
            elif not model.classes:  # A logged decision may be spelt as a label or as a boolean.
                taken = {word.strip().lower() for group in spellings for word in group}
                usual = [[word for word in group if word not in taken] for group in (FALSE, TRUE)]
                spellings = [(*own, *other) for own, other in zip(spellings, usual, strict=True)]
            code = self.predictions.column(names.decision).classify(spellings)
            return Template("coalesce(nullif({0}, {1}), {2})", code, NO_THRESHOLD, NO_DECISION)
        if model.classes:
            return self._highest_score()
        if names.threshold:
            score, threshold = self.scores[POSITIVE_CLASS], self.predictions.column(names.threshold)
            mixed = score.kind is not threshold.kind
            return self._compare(
                score.number(as_written=mixed), _finite(threshold.number(as_written=mixed)), may_lack_threshold=True
            )
        if model.threshold:
            fixed = model.single_threshold is not None
            return self._compare(
                self.scores[POSITIVE_CLASS].number(), self._scheduled_threshold(), may_lack_threshold=not fixed
            )
        return case([(sa.or_(*self.rules), FLAGGED)], UNFLAGGED)

    def as_stored(self, threshold: float) -> float:
        """A 4-byte 0.7 is under an 8-byte 0.7, so a threshold is rounded the way that the scores were."""
        return (
            float(np.float32(threshold))
            if self.scores[POSITIVE_CLASS].kind is Kind.SINGLE and abs(threshold) < 3e38
            else threshold
        )

    def _compare(self, score: Sql, threshold: Sql, *, may_lack_threshold: bool) -> Sql:
        reaches, misses = ("<=", ">") if self.model.scores == "low_is_positive" else (">=", "<")
        if_not_flagged: Sql | int = UNFLAGGED
        if may_lack_threshold:
            if_not_flagged = case([(Template(f"{{0}} {misses} {{1}}", score, threshold), UNFLAGGED)], NO_THRESHOLD)
        if_scored = case([(Template(f"{{0}} {reaches} {{1}}", score, threshold), FLAGGED)], if_not_flagged)
        return case([(is_finite(score), if_scored)], NO_DECISION)

    def _scheduled_threshold(self) -> Sql:
        branches: list[tuple[Sql, Sql | float]] = []
        for entry in self.model.schedule:
            conditions = [
                Template("{0} = {1}", self.predictions.column(name).classify([values]), FIRST_CLASS)
                for name, values in entry.when.items()
            ]
            if entry.from_:
                conditions.append(Template("{0} >= {1}", self.predicted_at.seconds, entry.from_.timestamp()))
            value = sa.literal(self.as_stored(entry.value), sa.Double)  # SQLite can misread a long one as text.
            if not conditions:
                return case(branches, value)
            branches.append((sa.and_(*conditions), value))
        return case(branches)

    def _highest_score(self) -> Sql:
        mixed = len({column.kind for column in self.scores.values()}) > 1
        scores = [column.number(as_written=mixed) for column in self.scores.values()]
        highest = getattr(sa.func, self.dialect.greatest)(*scores)
        winner = case([(score, FIRST_CLASS + index) for index, score in enumerate(scores)], NO_DECISION, of=highest)
        return case([(sa.and_(*map(is_finite, scores)), winner)], NO_DECISION)


def is_finite(number: Sql) -> Sql:
    return Template("abs({0}) < {1}", number, LARGEST)


def _finite(number: Sql) -> Sql:
    return case([(is_finite(number), number)])
