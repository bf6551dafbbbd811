"""One POST, whose failure never quotes the URL."""

from collections.abc import Mapping

import requests

from monitor.config.settings import Receiver
from monitor.errors import DeliveryError


def post(receiver: Receiver, url: str, body: bytes, headers: Mapping[str, str] | None = None) -> None:
    headers = {
        "Content-Type": "application/json",
        "User-Agent": "classifier-monitor",
        **receiver.headers,
        **(headers or {}),
    }
    timeout = receiver.timeout.total_seconds()
    try:
        # A redirect would turn the POST into a GET, which succeeds and delivers nothing.
        response = requests.post(url, body, headers=headers, timeout=timeout, allow_redirects=False, stream=True)
    except requests.Timeout:
        raise DeliveryError(f"no answer within {timeout:g}s") from None
    except requests.RequestException as error:
        raise DeliveryError(f"could not connect ({type(error).__name__}). Check its URL, and that it is up") from None
    with response:
        if not 200 <= response.status_code < 300:
            wait = response.headers.get("Retry-After", "")
            raise DeliveryError(f"answered HTTP {response.status_code}", float(wait) if wait.isdecimal() else 0)
