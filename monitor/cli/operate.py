"""Commands that set the monitor up and run it."""

import os
import signal
import sys
import threading
import time
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

import click

from monitor.cli import options, views
from monitor.cli.output import backfill_bars, fail_with, heading, print_json, say
from monitor.errors import DeliveryError, MonitorError
from monitor.results.documents import status_document

if TYPE_CHECKING:
    from monitor.daemon import Daemon


def _leave() -> NoReturn:
    """Python would wait for a thread that is still connecting to a dead host. All that matters is committed."""
    sys.stdout.flush()
    os._exit(0)


@click.command()
@options.common
@click.option("--once", is_flag=True, help="Run one cycle of each model, deliver its notifications, and exit.")
@options.time_option("--now", help="With --once: the cycle's time, such as 2026-03-01T12:00Z.")
@click.option("--json", "as_json", is_flag=True, help="With --once: print the status document.")
@click.option("--take-over", is_flag=True, help="Use the store although it belongs to another config.")
def run(path: Path, once: bool, now: datetime | None, as_json: bool, take_over: bool) -> None:
    """Run the daemon. SIGHUP reloads the config."""
    if not once:
        if now or as_json:
            raise click.UsageError("--now and --json need --once.")
        if hasattr(signal, "SIGHUP"):  # Until the daemon can reload, one would end the process.
            signal.signal(signal.SIGHUP, signal.SIG_IGN)
        from monitor.daemon import Daemon

        with backfill_bars() as on_progress:
            Daemon(path, on_progress, take_over=take_over).run()
        _leave()
    from monitor.tasks.once import run_once

    with backfill_bars() as on_progress:
        reports, errors = run_once(path, now, on_progress, take_over=take_over)
    if as_json:
        print_json(status_document(reports))
    else:
        views.show_status({name: report for name, report in reports.items() if not report.status.error})
    fail_with(errors)


@click.command()
@click.option(
    "-c",
    "--config",
    "path",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Write the demo's config here, and keep its databases beside it.",
)
@click.option(
    "--listen", default="127.0.0.1:9750", metavar="HOST:PORT", show_default=True, help="Port 0 picks a free one."
)
@options.log_format
def demo(path: Path | None, listen: str) -> None:
    """Run the daemon on a simulated fraud model."""
    from tempfile import TemporaryDirectory

    with ExitStack() as stack:
        path = path or Path(
            stack.enter_context(TemporaryDirectory(prefix="monitor-demo-", ignore_cleanup_errors=True)), "monitor.yaml"
        )
        say("Simulating a month of payments, with a fault that began 20 hours ago...")
        from monitor.daemon import Daemon
        from monitor.tasks.demo import prepare

        prepare(path, listen)
        daemon = Daemon(path)
        daemon.run(on_start=threading.Thread(target=_introduce, args=(daemon, path), daemon=True).start)
    _leave()


def _introduce(daemon: Daemon, path: Path) -> None:
    from monitor.store.status import read_reports

    while not daemon.is_ready():
        time.sleep(0.1)
    for name, report in read_reports(daemon.store, ["fraud", "order_fraud"], datetime.now(UTC)).items():
        say()
        heading(f"{name} (simulated)")
        if evaluation := report.status.evaluation:
            views.show_windows(evaluation.windows)
            views.show_estimates(evaluation.estimates)
        views.show_alerts(report.status.alerts)
    for name, route in (("Page", "/"), ("Gauges", "/metrics"), ("Status", "/api/status")):
        say(f"{name:<8}{daemon.server.url}{route}")
    say(f"Try     monitor tune fraud -c {path}")
    say("Ctrl-C stops it.")


@click.command()
@options.common
def notify_test(path: Path) -> None:
    """Send a test notification to each receiver."""
    from monitor.config.load import load
    from monitor.errors import ConfigError
    from monitor.notify.courier import send
    from monitor.notify.messages import test_messages

    settings, errors = load(path), []
    if not settings.notify:
        raise ConfigError(f"{path} has no receivers. List them under `notify`.")
    for receiver in settings.notify:
        try:
            for message in test_messages(settings, receiver, datetime.now(UTC)):
                send(receiver, settings, message)
            say(f"{receiver.name}: delivered")
        except DeliveryError as error:
            errors.append(MonitorError(f"{receiver.name}: {error}"))
    fail_with(errors)
