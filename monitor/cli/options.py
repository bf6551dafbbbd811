"""Options that several commands share."""

import math
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import Any

import click

from monitor import logs
from monitor.times import MINUTE, parse_duration, parse_time


def time_(text: str) -> datetime:
    moment = parse_time(text)
    if not 1980 <= moment.year < 2200:
        raise ValueError(f"{text} is out of range. Give a time from 1980 to 2199.")
    return moment


def window_(text: str) -> str:
    length = parse_duration(text)
    if not length or length % MINUTE or length.days > 3660:
        raise ValueError(f"{text} is not a window. Give whole minutes up to 3660d, such as 24h or 7d.")
    return text


def amount(text: str) -> float:
    if not (0 <= (value := float(text)) < math.inf):
        raise ValueError(f"{text} is not a number of 0 or more.")
    return value


def share(text: str) -> float:
    if (value := amount(text)) > 1:
        raise ValueError(f"this lies between 0 and 1. For {value:g}%, write {value / 100:g}.")
    return value


def time_option(*names: str, help: str) -> Callable[[Any], Any]:
    return click.option(*names, type=time_, metavar="TIME", help=help)


def common(command: Callable[..., None]) -> Callable[..., None]:
    file = click.Path(dir_okay=False, readable=False, path_type=Path)
    command = click.option(
        "-c",
        "--config",
        "path",
        type=file,
        default="monitor.yaml",
        metavar="FILE",
        help="The config.  [default: monitor.yaml]",
    )(command)
    return log_format(command)


log_format = click.option(
    "--log-format",
    type=click.Choice(["plain", "json"]),
    default="plain",
    envvar="MONITOR_LOG_FORMAT",
    expose_value=False,
    callback=lambda context, option, value: logs.configure(as_json=value == "json"),
    help="How to write logs, which go to stderr.",
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
now = time_option("--now", help="Take this as the present, such as 2026-03-01T12:00Z.")
