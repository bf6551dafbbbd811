"""What a check has to say."""

from typing import NamedTuple


class Remark(NamedTuple):
    text: str
    """The cause, and the fix."""
    is_problem: bool
    """Whether a number would be wrong or a floor would watch nothing. Else it is only worth knowing."""


def problem(text: str) -> Remark:
    return Remark(text, is_problem=True)


def note(text: str) -> Remark:
    return Remark(text, is_problem=False)
