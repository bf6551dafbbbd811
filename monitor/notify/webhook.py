"""The message itself, as JSON."""

import hashlib
import hmac
import json

from msgspec.structs import replace

from monitor.config.settings import Receiver
from monitor.errors import MessageTooLarge
from monitor.notify.http import post
from monitor.results.alerts import Message
from monitor.results.documents import message_json

MAX_BYTES = 1_000_000


def send(receiver: Receiver, message: Message) -> None:
    """With as many of its alerts as fit. They are sorted, so the worst stay."""
    listed = len(message.alerts)
    while listed > 1 and (size := len(_body(message, listed))) > MAX_BYTES:
        listed = max(listed * MAX_BYTES // size, 1)
    while True:
        try:
            return _post(receiver, message, _body(message, listed))
        except MessageTooLarge:
            if listed <= 1:
                raise
            listed //= 2


def _body(message: Message, listed: int) -> bytes:
    shortened = replace(message, alerts=message.alerts[:listed])
    return json.dumps(message_json(shortened) | {"omitted": len(message.alerts) - listed}).encode()


def _post(receiver: Receiver, message: Message, body: bytes) -> None:
    headers = {"Idempotency-Key": message.id}
    if receiver.secret:
        signature = hmac.new(receiver.secret.encode(), body, hashlib.sha256).hexdigest()
        headers["X-Monitor-Signature"] = f"sha256={signature}"
    post(receiver, receiver.url, body, headers)
