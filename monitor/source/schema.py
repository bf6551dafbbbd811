"""Resolves a model's settings against the database, once, into expressions that mean the same for every schema."""

from collections.abc import Mapping
from copy import copy
from functools import partial
from typing import Self

import numpy as np
import sqlalchemy as sa

from monitor.config.model import FALSE, TRUE, Model
from monitor.errors import SchemaError
from monitor.scoring.counts import POSITIVE_CLASS
from monitor.source.database import Database
from monitor.source.dialects.base import Kind
from monitor.source.ids import IdJoin
from monitor.source.nested import refuse_nested_scores
from monitor.source.relation import Relation
from monitor.source.sql import Sql, Template, case, verbatim
from monitor.source.values import FIRST_CLASS, LARGEST, Column

# Decisions share the codes of labels. These two take the places of BLANK and UNKNOWN.
NO_DECISION, NO_THRESHOLD = range(2)
UNFLAGGED, FLAGGED = FIRST_CLASS, FIRST_CLASS + 1

# PostgreSQL fails a statement in which a square underflows.
_WEIGHT = "CASE WHEN {0} >= 1e-100 AND {0} < 1e15 THEN {0} WHEN {0} >= 0 AND {0} < 1 THEN 0 END"


class Schema:
    def __init__(self, database: Database, model: Model) -> None:
        self.model, self.dialect = model, database.dialect
        self.predictions = self.labels = Relation(database, model, model.place)
        if model.labels:
            self.labels = Relation(database, model.labels, partial(model.place, "labels"))
        self._require_columns()

        column, names = self.predictions.column, model.columns
        label_names = model.labels.columns if model.labels else names
        self.predicted_at = self.predictions.time(names.predicted_at, model.timezone)
        self.labeled_at = None
        if self.labels.find(label_names.labeled_at):
            self.labeled_at = self.labels.time(label_names.labeled_at, model.timezone)
        self.label = self.labels.column(label_names.label)
        self.truth = self.label.classify(model.spellings)
        self.scores = self._scores()
        self.rules = [verbatim(condition) for condition in model.rules.values()]
        self.decision = self._decision()
        self.segments = [column(name) for name in model.segments]
        self.weight = None
        if names.weight:
            self.weight = Template(_WEIGHT, column(names.weight).number())
        if model.labels:
            self.ids = IdJoin(self.predictions, names.id, self.labels, label_names.id)

    def known_plain_before(self, minutes: Mapping[str, int]) -> Self:
        """By the role of the column. See `TimeColumn.known_plain_before`."""
        schema = copy(self)
        schema.predicted_at = self.predicted_at.known_plain_before(minutes.get("predicted_at", 0))
        schema.labeled_at = self.labeled_at and self.labeled_at.known_plain_before(minutes.get("labeled_at", 0))
        return schema

    @property
    def notation(self) -> str:
        """What was decided from samples of the values. If it changes, earlier counts may be wrong."""
        stamps = [time.digits.stamp_lengths for time in (self.predicted_at, self.labeled_at) if time]
        return f"{stamps} {self.ids.match.name if self.model.labels else ''}"

    def _require_columns(self) -> None:
        model, names, require = self.model, self.model.columns, self.predictions.require
        roles = {"predicted_at", *names.model_fields_set}
        if not model.classes and not names.decision and (model.threshold or names.threshold):
            roles.add("score")
        labeled_at = (model.labels.columns if model.labels else names).labeled_at
        dated = {"labeled_at"} if model.window_by == "label" or self.labels.has(labeled_at) else set()
        if model.labels:
            roles = (roles | {"id"}) - {"label", "labeled_at"}
            label_roles = {"id", "label", *model.labels.columns.model_fields_set}
            for role in label_roles | dated:
                self.labels.require(getattr(model.labels.columns, role), "columns", role)
        else:
            roles |= {"label"} | dated
        for role in roles:
            require(getattr(names, role), "columns", role)
        for index, name in enumerate(model.segments):
            require(name, "segments", index)
        for name, score in model.classes.items():
            if score:
                require(score, "classes", name)
        for index, entry in enumerate(model.threshold):
            for name in entry.when:
                require(name, "threshold", index, "when", name)
        for name, condition in model.rules.items():
            self.predictions.try_out(verbatim(condition), "rules", name)
        refuse_nested_scores(self.predictions, model)
        if problems := sorted({*self.predictions.problems, *self.labels.problems}):
            raise SchemaError("\n".join(problems))

    def _scores(self) -> dict[int, Column]:
        """The score column of each class that has one."""
        if self.model.classes:
            named = dict(enumerate(self.model.classes.values()))
            return {index: self.predictions.column(name) for index, name in named.items() if name}
        model, names = self.model, self.model.columns
        # Where rules alone decide, a column that happens to be called score is some other model's.
        ours = model.threshold or names.threshold or names.decision or "score" in names.model_fields_set
        score = self.predictions.find(names.score)
        return {POSITIVE_CLASS: score} if score and ours else {}

    def _decision(self) -> Sql:
        model, names = self.model, self.model.columns
        if names.decision:
            spellings = model.spellings
            if not model.classes:  # A logged decision may be spelt as a label or as a boolean.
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
            return _compare(
                score.number(as_written=mixed), _finite(threshold.number(as_written=mixed)), may_lack_threshold=True
            )
        if model.threshold:
            fixed = model.single_threshold is not None
            return _compare(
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


def _compare(score: Sql, threshold: Sql, *, may_lack_threshold: bool) -> Sql:
    below = (
        case([(Template("{0} < {1}", score, threshold), UNFLAGGED)], NO_THRESHOLD) if may_lack_threshold else UNFLAGGED
    )
    return case([(is_finite(score), case([(Template("{0} >= {1}", score, threshold), FLAGGED)], below))], NO_DECISION)
