"""Slack, Teams, e-mail, PagerDuty and the rest, through Apprise."""

import hashlib
import re
from urllib.parse import parse_qsl, urlencode

from monitor.config.settings import Receiver
from monitor.errors import DeliveryError
from monitor.notify.messages import Message
from monitor.text import printable
from monitor.times import readable_time

_LISTED_ALERTS = 8


def send(receiver: Receiver, message: Message) -> None:
    import apprise  # Slow to import, and most configs do without it.

    kinds = {"critical": apprise.NotifyType.FAILURE, "warning": apprise.NotifyType.WARNING}
    title, body = render(message)
    target = apprise.Apprise()
    target.add(_with_incident_key(receiver.url, message))
    kind = kinds.get(message["severity"], apprise.NotifyType.SUCCESS)
    if not target.notify(body, title=title, notify_type=kind, body_format=apprise.NotifyFormat.TEXT):
        raise DeliveryError("the service did not accept it. To see why, run: apprise -vv -b test 'ITS URL'")


def render(message: Message) -> tuple[str, str]:
    alerts = message["alerts"]
    if message["firing"]:
        still = "still " if message["kind"] == "reminder" or alerts[0]["state"] != "firing" else ""
        headline = f"[{message['severity']}] {message['model']}: {message['firing']} {still}firing"
    else:
        recovered = all(alert["state"] == "resolved" for alert in alerts)
        headline = f"[{'resolved' if recovered else 'no longer watched'}] {message['model']}"
    lines = [
        f"{alert['state'].upper()} {alert['name']}: {alert['summary']} Since {readable_time(alert['since'])}."
        for alert in alerts[:_LISTED_ALERTS]
    ]
    if len(alerts) > _LISTED_ALERTS:
        lines.append(f"And {len(alerts) - _LISTED_ALERTS} more.")
    return _inert(headline), "\n".join([*map(_inert, lines), message["link"]])


def _inert(text: str) -> str:
    """Breaks mentions and link markup with a zero-width space, for the services that read them even in plain text."""
    return re.sub(r"@(?=\S)|<(?=[!@#])|\](?=\()", lambda found: found[0] + "\u200b", printable(text))


def _with_incident_key(url: str, message: Message) -> str:
    """PagerDuty gets one incident for each model, which resolves when none of its alerts fires any more."""
    if not url.startswith("pagerduty://"):
        return url
    base, _, query = url.partition("?")
    key = f"classifier-monitor-{hashlib.sha256(message['model'].encode()).hexdigest()[:16]}"
    return f"{base}?{urlencode(dict(parse_qsl(query)) | {'action': 'map', 'dedup': key})}"
