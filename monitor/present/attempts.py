"""A read that fails takes only its own part with it, and is tried again ever less often."""

import logging
from collections.abc import Callable, Iterator
from typing import NamedTuple

from monitor.config.model import Model
from monitor.errors import SourceError
from monitor.signals.series import HOUR

log = logging.getLogger(__name__)


class _Failure(NamedTuple):
    error: str
    in_a_row: int
    retry_at: int


class Attempts:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._failures: dict[str, _Failure] = {}

    def errors(self) -> Iterator[str]:
        return (failure.error for failure in self._failures.values())

    def error_of(self, part: str, read: Callable[[], None], *, step: int) -> str | None:
        last = self._failures.get(part)
        if last and last.retry_at - HOUR <= step < last.retry_at:
            return last.error
        try:
            read()
        except SourceError as error:
            if not last:
                log.warning("%s: %s could not be read: %s", self._model.name, part, error)
            in_a_row = last.in_a_row + 1 if last else 0
            text = f"The source did not give {part}: {error}"
            self._failures[part] = _Failure(text, in_a_row, retry_at=step + min(2**in_a_row, HOUR))
            return text
        self._failures.pop(part, None)
        return None
