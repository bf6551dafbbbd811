"""Logs on stderr: plain or JSON, free of secrets, and quiet about a fault that they have already reported."""

import json
import logging
import sys
import time
from contextlib import suppress
from datetime import UTC, datetime

from monitor.redaction import redact
from monitor.times import format_time

REPEAT_SECONDS = 900


class _Formatter(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        stamp = format_time(datetime.fromtimestamp(int(record.created), UTC))
        message = redact(super().format(record))
        if self._as_json:
            return json.dumps({"time": stamp, "level": record.levelname.lower(), "message": message})
        return f"{stamp} {record.levelname.lower():<7} {message}"


class _Stderr(logging.Handler):
    """Looks the stream up for each line, since a progress bar replaces it while it shows."""

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError):  # A full disk must not stop the work that is being logged.
            print(self.format(record), file=sys.stderr, flush=True)


def configure(as_json: bool) -> None:
    handler = _Stderr()
    handler.setFormatter(_Formatter(as_json))
    logging.basicConfig(handlers=[handler], level=logging.ERROR, force=True)
    logging.getLogger("monitor").setLevel(logging.INFO)
    # Such as a connection's files, whose socket the other side has already closed.
    sys.unraisablehook = lambda failure: logging.getLogger(__name__).debug("ignored: %r", failure.exc_value)
    # These quote URLs, or repeat a failure that we report ourselves.
    for name in ("apprise", "urllib3", "sqlalchemy.pool", "trino", "clickhouse_connect"):
        logging.getLogger(name).setLevel(logging.CRITICAL)


class Fault:
    """Logs something that keeps failing when it starts, every 15 minutes while it lasts, and when it ends."""

    def __init__(self, subject: str) -> None:
        self._subject = subject
        self._log = logging.getLogger("monitor")
        self._failures = 0
        self._logged_at = 0.0

    def report(self, error: object, traceback: bool = False) -> None:
        self._failures += 1
        if self._failures == 1 or time.monotonic() - self._logged_at >= REPEAT_SECONDS:
            self._logged_at = time.monotonic()
            repeats = f" ({self._failures} failures in a row)" if self._failures > 1 else ""
            self._log.error("%s: %s%s", self._subject, error, repeats, exc_info=traceback)

    def clear(self) -> None:
        if self._failures:
            self._log.info("%s: working again after %d failed tries", self._subject, self._failures)
        self._failures = 0
