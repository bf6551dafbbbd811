"""A model's settings as they are found, each with its reason, and the questions that the data can't answer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from monitor.config.document import KeyPath

EVERY_ROW = "1 = 1"


@dataclass(frozen=True, kw_only=True)
class Question:
    path: KeyPath
    text: str
    candidates: tuple[str, ...] = ()
    several: bool = False
    """Whether the answer may be more than one of the candidates."""
    read: Callable[[str], object] | None = None
    """If the answer need not be a candidate: raises ValueError for one that won't do."""

    @property
    def key(self) -> str:
        return ".".join(part for part in self.path if isinstance(part, str))


@dataclass(frozen=True)
class Setting:
    path: KeyPath
    value: str | tuple[str, ...]
    reason: str = ""


type Ask = Callable[[Question], Sequence[str]]
"""Gives no answer where there is nobody to ask, or they don't know."""


@dataclass
class Draft:
    ask: Ask
    entries: dict[KeyPath, Setting | Question] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    """What was left out or could not be checked."""

    @property
    def questions(self) -> list[Question]:
        """Those still open."""
        return [entry for entry in self.entries.values() if isinstance(entry, Question)]

    def set(self, path: KeyPath, value: str | Sequence[str], reason: str = "") -> None:
        self.entries[path] = Setting(path, value if isinstance(value, str) else tuple(value), reason)

    def leave_blank(self, question: Question) -> None:
        self.entries[question.path] = question

    def choose(self, question: Question) -> tuple[str, ...]:
        """The answer, for the caller to act on. Without one the key is left blank."""
        if not (answer := tuple(self.ask(question))):
            self.leave_blank(question)
        return answer

    def settle(self, question: Question) -> str | None:
        """Where the one answer is the key's value."""
        if answer := self.choose(question):
            self.set(question.path, answer[0], "Your answer.")
        return answer[0] if answer else None
