"""Options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from monitor import arguments, logs


def time_option(*names: str, help: str) -> Callable[[Any], Any]:
    return click.option(*names, type=arguments.time, metavar="TIME", help=help)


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
