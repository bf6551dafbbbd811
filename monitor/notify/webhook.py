"""The message itself, as JSON."""

import hashlib
import hmac
import json

from monitor.config.settings import Receiver
from monitor.notify.http import post
from monitor.notify.messages import Message


def send(receiver: Receiver, message: Message) -> None:
    body = json.dumps(message).encode()
    headers = {"Idempotency-Key": message["id"]}
    if receiver.secret:
        headers["X-Monitor-Signature"] = (
            "sha256=" + hmac.new(receiver.secret.encode(), body, hashlib.sha256).hexdigest()
        )
    post(receiver, receiver.url, body, headers)
