"""The value types and the base class that every part of the config shares."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit
from zoneinfo import available_timezones

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    ValidationError,
    ValidationInfo,
)
from pydantic_core import InitErrorDetails
from sqlalchemy import URL

from monitor.config.document import KeyPath
from monitor.config.urls import source_url, store_url
from monitor.text import suggest
from monitor.times import MINUTE, parse_duration, parse_time

DEFAULT_CONNECTIONS = 4

Problem = tuple[KeyPath, str]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, arbitrary_types_allowed=True)


def refuse(problems: Iterable[Problem]) -> None:
    """Raises all the problems at once, each at its own key under the value being validated."""
    details = [
        InitErrorDetails(type="value_error", loc=path, input=None, ctx={"error": ValueError(text)})
        for path, text in problems
    ]
    if details:
        raise ValidationError.from_exception_data("config", details)


def _folder(info: ValidationInfo) -> Path:
    return Path((info.context or {}).get("folder", "."))


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _at_least_a_second(duration: timedelta) -> timedelta:
    if duration < timedelta(seconds=1):
        raise ValueError("must be at least 1s.")
    return duration


def _window(name: str) -> str:
    length = parse_duration(name)
    if not length or length % MINUTE:
        raise ValueError(f"{name} is not a whole number of minutes. Write 5m, 1h or 7d.")
    return name


def _zone(name: str) -> str:
    if name != "UTC" and name not in (zones := available_timezones()):
        raise ValueError(f"{name!r} is not a time zone. {suggest(name, sorted(zones))}")
    return name


def _http_url(text: str) -> str:
    try:
        parts = urlsplit(text)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return text
    except ValueError:
        pass
    raise ValueError("not an HTTP URL. Write it as http://host:port/path or https://host/path.")


def _existing_file(path: Path, info: ValidationInfo) -> Path:
    if not (path := _folder(info) / path).is_file():
        raise ValueError(f"there is no file {path}. Relative paths start at the config's folder.")
    return path


OneOrMore = BeforeValidator(_listed)
Name = Annotated[str, Field(min_length=1, max_length=200)]
Names = Annotated[tuple[Name, ...], OneOrMore]
Sql = Annotated[str, Field(min_length=1), AfterValidator(lambda sql: sql.strip().rstrip(";"))]
Duration = Annotated[timedelta, BeforeValidator(lambda value: parse_duration(str(value)))]
Period = Annotated[Duration, AfterValidator(_at_least_a_second)]
Connections = Annotated[int, Field(ge=1, le=1000)]
Time = Annotated[datetime, BeforeValidator(lambda value: parse_time(str(value)))]
Window = Annotated[str, AfterValidator(_window)]
Zone = Annotated[str, AfterValidator(_zone)]
HttpUrl = Annotated[str, AfterValidator(_http_url)]
File = Annotated[Path, AfterValidator(_existing_file)]
SourceUrl = Annotated[URL, PlainValidator(lambda value, info: source_url(str(value), _folder(info)))]
StoreUrl = Annotated[URL, PlainValidator(lambda value, info: store_url(str(value), _folder(info)))]
