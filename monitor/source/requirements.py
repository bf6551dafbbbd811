"""Refuses a model whose tables lack a column that it needs, naming them all at once."""

from collections.abc import Sequence

from monitor.config.model import Model
from monitor.config.relations import LabelColumns, Labels
from monitor.errors import SchemaError
from monitor.source.nested import refuse_nested_scores
from monitor.source.relation import Relation
from monitor.source.sql import verbatim


def require_columns(model: Model, predictions: Relation, label_tables: Sequence[Relation]) -> None:
    _of_predictions(model, predictions)
    for settings, relation in zip(model.labels, label_tables, strict=True):
        _of_labels(model, settings, relation)
    _refuse_problems(predictions, *label_tables)


def require_prediction_columns(model: Model, predictions: Relation) -> None:
    _of_predictions(model, predictions)
    _refuse_problems(predictions)


def _refuse_problems(*relations: Relation) -> None:
    if problems := sorted({problem for relation in relations for problem in relation.problems}):
        raise SchemaError("\n".join(problems))


def _of_predictions(model: Model, relation: Relation) -> None:
    names = model.columns
    roles = {"predicted_at", *names.model_fields_set}
    if not model.classes and not names.decision and (model.threshold or names.threshold):
        roles.add("score")
    if "scores" in model.model_fields_set and not model.classes:
        roles.add("score")
    if model.labels or model.repeats in ("first", "last"):
        roles.add("id")
    if model.labels:
        roles -= {"label", "labeled_at"}
    else:
        roles |= {"label", "labeled_at"} if model.window_by == "label" or relation.has(names.labeled_at) else {"label"}
    _require_roles(relation, names, roles)
    for index, name in enumerate(model.segments):
        relation.require(name, "segments", index)
    for name, score in model.classes.items():
        if score:
            relation.require(score, "classes", name)
    for index, entry in enumerate(model.threshold):
        for name in entry.when:
            relation.require(name, "threshold", index, "when", name)
    for name, condition in model.rules.items():
        relation.try_out(verbatim(condition), "rules", name)
    refuse_nested_scores(relation, model)


def _of_labels(model: Model, settings: Labels, relation: Relation) -> None:
    names = settings.columns
    roles = {"id", *names.model_fields_set}
    if model.window_by == "label" or settings.within or relation.has(names.labeled_at):
        roles.add("labeled_at")
    _require_roles(relation, names, roles)
    if not settings.value and "label" not in roles:
        relation.require(names.label, "columns", "label", hint="If each row is an event, write `value: positive`.")


def _require_roles(relation: Relation, names: LabelColumns, roles: set[str]) -> None:
    for role in roles:
        for name in names.id if role == "id" else [getattr(names, role)]:
            relation.require(name, "columns", role)
