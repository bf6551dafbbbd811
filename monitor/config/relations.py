"""The users' tables: which they are, and what their columns mean."""

from collections.abc import Iterator
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, PlainSerializer, ValidationInfo, field_validator, model_validator

from monitor.config.fields import Name, Names, Period, Problem, Section, Sql, refuse

TRUE = ("1", "1.0", "true", "t", "yes", "y")
FALSE = ("0", "0.0", "false", "f", "no", "n")

Pick = Literal["latest", "majority", "any_positive"]


def _each_once(names: tuple[str, ...]) -> tuple[str, ...]:
    if len(set(names)) < len(names):
        raise ValueError("a column is listed twice. Keep one of the two.")
    return names


IdColumns = Annotated[
    Names,
    Field(min_length=1, max_length=8),
    AfterValidator(_each_once),
    PlainSerializer(lambda names: names[0] if len(names) == 1 else names),  # As fingerprints have it.
]


class LabelColumns(Section):
    id: IdColumns = ("id",)
    label: Name = "label"
    labeled_at: Name = "labeled_at"


class Columns(LabelColumns):
    predicted_at: Name = "predicted_at"
    score: Name = "score"
    decision: Name | None = None
    threshold: Name | None = None
    weight: Name | None = None
    amount: Name | None = None


class Relation(Section):
    table: Name | None = None
    query: Sql | None = None
    where: Sql | None = None

    def _problems(self) -> Iterator[Problem]:
        if bool(self.table) == bool(self.query):
            yield (), "give either `table` (a table or view) or `query` (a SELECT)."

    @model_validator(mode="after")
    def _check(self) -> Self:
        refuse(self._problems())
        return self


def given_with(other: str, values: tuple[str, ...], info: ValidationInfo) -> tuple[str, ...]:
    if other in info.data and bool(info.data[other]) != bool(values):
        raise ValueError(f"give `{other}` and `{info.field_name}` together.")
    return values


def named_twice(spellings: list[tuple[str, ...]]) -> str | None:
    """A value that is among the spellings of two classes."""
    folded = [name for names in spellings for name in {name.strip().lower() for name in names}]
    return min((name for name in folded if folded.count(name) > 1), default=None)


class Labels(Relation):
    """One source of labels."""

    columns: LabelColumns = LabelColumns()
    name: Name | None = None
    positive: Names = ()
    negative: Names = Field((), validate_default=True)
    value: Name | None = None
    within: Period | None = None
    pick: Pick = "latest"

    @field_validator("negative")
    @classmethod
    def _given_together(cls, negative: tuple[str, ...], info: ValidationInfo) -> tuple[str, ...]:
        return given_with("positive", negative, info)

    def _problems(self) -> Iterator[Problem]:
        yield from super()._problems()
        if self.value and (self.positive or "label" in self.columns.model_fields_set):
            yield ("value",), "this is for a table without a label column. Remove it, or the keys that read one."
        if twice := named_twice([self.negative, self.positive]):
            yield ("negative",), f"{twice!r} names two classes. Keep it in one."
