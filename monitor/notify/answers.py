"""What a service answered to Apprise, which itself only tells whether it worked.

Whether to try again, and when, depends on the answer. So the two calls through which Apprise reaches services are
wrapped, once. Outside `overheard` the wrappers do nothing.
"""

import re
import smtplib
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

import requests

from monitor.errors import DeliveryError, MessageRejected
from monitor.notify.http import failure_of

_NO_MAILBOX_OR_TOO_LARGE = range(550, 554)
_ABOUT_THE_SENDER = re.compile(rb"5\.[47]\.|relay|auth|quota", re.IGNORECASE)

_failures: ContextVar[list[DeliveryError]] = ContextVar("failures")


@contextmanager
def overheard() -> Iterator[list[DeliveryError]]:
    """Collects the refusals that this thread gets meanwhile."""
    _wrap()
    token = _failures.set([])
    try:
        yield _failures.get()
    finally:
        _failures.reset(token)


@cache
def _wrap() -> None:
    send, sendmail = requests.Session.send, smtplib.SMTP.sendmail

    def overhear_http(*arguments: Any, **options: Any) -> requests.Response:
        response = send(*arguments, **options)
        if not response.ok and (failures := _failures.get(None)) is not None:
            failures.append(failure_of(response))
        return response

    def overhear_smtp(*arguments: Any, **options: Any) -> Any:
        failures = _failures.get([])
        try:
            if refused := sendmail(*arguments, **options):  # The others have it, and must not get it again.
                failures.append(MessageRejected(f"the mail server refused {len(refused)} of its addresses"))
        except smtplib.SMTPRecipientsRefused as error:
            failures.append(_mail_failure(*min(error.recipients.values())))
            raise
        except smtplib.SMTPDataError as error:
            failures.append(_mail_failure(error.smtp_code, error.smtp_error))
            raise
        return refused

    requests.Session.send = overhear_http  # type: ignore[method-assign]
    smtplib.SMTP.sendmail = overhear_smtp  # type: ignore[method-assign]


def _mail_failure(code: int, explanation: bytes | str) -> DeliveryError:
    said = explanation if isinstance(explanation, bytes) else explanation.encode()
    is_final = code in _NO_MAILBOX_OR_TOO_LARGE and not _ABOUT_THE_SENDER.search(said)
    return (MessageRejected if is_final else DeliveryError)(f"the mail server answered {code}")
