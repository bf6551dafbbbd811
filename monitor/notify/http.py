"""One request to a receiver, and what its answer means. No failure quotes the URL."""

import re
from collections.abc import Mapping
from contextlib import suppress
from http import HTTPStatus

import requests
from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

from monitor.config.settings import Receiver
from monitor.errors import DeliveryError, MessageRejected, MessageTooLarge

_NEVER_ACCEPTED = (HTTPStatus.BAD_REQUEST, HTTPStatus.GONE, HTTPStatus.UNPROCESSABLE_ENTITY)
# A 400 may blame the set-up and not the message, as PagerDuty's "Invalid routing key" does.
_ABOUT_THE_SET_UP = re.compile(
    rb"(invalid|expired|missing|unknown|revoked|bad)[ _]([a-z]+[ _])?(key|token|credential|client|grant)"
    rb"|(key|token)[ _](is[ _])?(not[ _]valid|invalid|expired)|unauthori[sz]ed|https (port|server)",
    re.IGNORECASE,
)


def post(
    receiver: Receiver, url: str, body: bytes, headers: Mapping[str, str] | None = None, *, verify: bool = True
) -> None:
    request(receiver, "POST", url, body, headers, verify=verify).close()


def request(
    receiver: Receiver,
    method: str,
    url: str,
    body: bytes | None = None,
    headers: Mapping[str, str] | None = None,
    *,
    verify: bool = True,
) -> requests.Response:
    usual = {"Content-Type": "application/json", "User-Agent": "classifier-monitor"}
    headers = {**usual, **receiver.headers, **(headers or {})}
    timeout = receiver.timeout.total_seconds()
    try:
        # A redirect would turn the POST into a GET, which succeeds and delivers nothing.
        response = requests.request(
            method, url, data=body, headers=headers, timeout=timeout, allow_redirects=False, stream=True, verify=verify
        )
    except requests.Timeout:
        raise DeliveryError(f"no answer within {timeout:g}s") from None
    except requests.RequestException as error:
        raise DeliveryError(f"could not connect ({type(error).__name__}). Check its URL, and that it is up") from None
    if not 200 <= response.status_code < 300:
        with response:
            raise failure_of(response)
    return response


def failure_of(response: requests.Response) -> DeliveryError:
    said, explanation, retry_after = f"answered HTTP {response.status_code}", b"", 0.0
    if response.status_code == HTTPStatus.REQUEST_ENTITY_TOO_LARGE:
        return MessageTooLarge(said)
    if response.status_code in _NEVER_ACCEPTED:
        with suppress(requests.RequestException):
            explanation = next(response.iter_content(2000), b"")
        if response.status_code == HTTPStatus.GONE or not _ABOUT_THE_SET_UP.search(explanation):
            return MessageRejected(said)
        said += ", and seems to refuse its URL or the key in it"
    with suppress(InvalidHeader):
        retry_after = Retry().parse_retry_after(response.headers.get("Retry-After", "0"))
    return DeliveryError(said, retry_after)
