"""Slack, Teams, e-mail, PagerDuty and the rest, through Apprise."""

import hashlib
import json
from functools import cache
from importlib import import_module
from typing import Any
from urllib.parse import parse_qs

from monitor.config.settings import Receiver
from monitor.errors import DeliveryError, MessageRejected
from monitor.notify.answers import overheard
from monitor.notify.http import post
from monitor.notify.wording import body_of, cut, title_of
from monitor.results.alerts import Message, Severity

EVERYONE = ""
_KINDS = {Severity.CRITICAL: "failure", Severity.WARNING: "warning", None: "success"}
_PRIORITIES = {Severity.CRITICAL: 1, Severity.WARNING: 3}
_LIKE_OPSGENIE = ("opsgenie", "jira")
_FRAMING_BYTES = 20  # What a service's plugin puts around a title that it joins to the body.


@cache
def recipients(url: str) -> list[str]:
    """A URL's addresses or channels, as digests. Each gets a queue of its own, so a dead one troubles no other."""
    digests = list(_targets(_service(url))[1])
    return digests if len(digests) > 1 else [EVERYONE]


def send(receiver: Receiver, message: Message, recipient: str = EVERYONE) -> None:
    service = _service(receiver.url)
    if recipient != EVERYONE:
        attribute, targets = _targets(service)
        gone = [one for one in message.recipients if one not in targets]
        new = [one for one in targets if one not in message.recipients]
        successor = dict(zip(gone, new, strict=False)).get(recipient, recipient)  # As when an address is mended.
        if successor not in targets:
            raise MessageRejected("its recipient has been taken out of the URL")
        setattr(service, attribute, [targets[successor]])
    if receiver.scheme in _LIKE_OPSGENIE:
        _update_opsgenie(receiver, service, message)
        return
    if receiver.scheme == "pagerduty":
        service.action, service.dedup = "map", message.incident
    elif receiver.keeps_incidents:
        service.entity_id = message.incident
    _notify(service, message)


def _service(url: str) -> Any:
    import apprise  # Slow to import, and most configs do without it.

    return apprise.Apprise.instantiate(url, asset=apprise.AppriseAsset(async_mode=False))


def _targets(service: Any) -> tuple[str, dict[str, Any]]:
    """The attribute that lists them, and each by its digest if the service sends to them one by one."""
    attribute = "channels" if hasattr(service, "channels") and not hasattr(service, "targets") else "targets"
    listed = getattr(service, attribute, None)
    are_apart = isinstance(listed, list) and len(service) == len(listed) and not hasattr(service, "alias")
    return attribute, {_digest(target): target for target in listed or ()} if are_apart else {}


def _digest(target: object) -> str:
    return hashlib.sha256(repr(target).encode()).hexdigest()[:8]


def _notify(service: Any, message: Message) -> None:
    import apprise

    title = cut(title_of(message), service.title_maxlen or service.body_maxlen // 4)
    body = body_of(message, service.body_maxlen - len(title.encode()) - _FRAMING_BYTES)
    with overheard() as failures:
        worked = apprise.Apprise(service).notify(body, title, _KINDS[message.severity], body_format="text")
    if not worked:
        unexplained = DeliveryError("the service did not accept it. To see why, run: apprise -vv -b test 'ITS URL'")
        raise failures[-1] if failures else unexplained


def _update_opsgenie(receiver: Receiver, service: Any, message: Message) -> None:
    """An open alert keeps its priority there, so each severity has an alert of its own, and the others are closed.

    Apprise only closes alerts that the same process opened.
    """
    severity = message.severity
    if severity:
        service.action, service.alias = "new", f"{message.incident}-{severity}"
        if "priority" not in parse_qs(receiver.url.partition("?")[2]):
            service.priority = _PRIORITIES[severity]
        _notify(service, message)
    regions = getattr(import_module(type(service).__module__), f"{receiver.scheme.upper()}_API_LOOKUP")
    note = json.dumps({"source": "classifier-monitor", "note": title_of(message)}).encode()
    for other in (one for one in _PRIORITIES if one is not severity):
        url = f"{regions[service.region_name]}/{message.incident}-{other}/close?identifierType=alias"
        post(receiver, url, note, {"Authorization": f"GenieKey {service.apikey}"}, verify=service.verify_certificate)
