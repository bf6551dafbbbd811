"""The `monitor` command. Each command imports what it needs when it runs, so that the quick ones stay quick."""

import gc
import os
import sys
from typing import Any

import click

from monitor.cli import analyse, check, compare, init, operate, read
from monitor.errors import MonitorError


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except MonitorError as error:
            click.echo(str(error), err=True)
            sys.exit(error.exit_status)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="classifier-monitor")
def main() -> None:
    """Tells you when a production classifier has got worse.

    Start with `monitor demo`, or with `monitor init URL` on your own database.
    """
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Our matrices are tiny, and idle threads spin.
    gc.set_threshold(50_000)  # A result's rows are many, short-lived and free of cycles.


for _command in (
    *(operate.demo, init.init, check.check, operate.run, operate.notify_test),
    *(read.status, read.history, read.report, analyse.tune, analyse.backtest, compare.compare),
):
    main.add_command(_command)
