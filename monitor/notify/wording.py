"""A message as a title and some lines, for someone who has just been woken."""

import re

from monitor.results.alerts import Alert, Message, MessageKind, State
from monitor.text import printable
from monitor.times import readable_time

_LISTED_ALERTS = 8


def title_of(message: Message) -> str:
    alerts = message.alerts
    if message.firing:
        still = "still " if message.kind is MessageKind.REMINDER or not alerts[0].is_firing else ""
        return _inert(f"[{message.severity}] {message.model}: {message.firing} {still}firing")
    recovered = all(alert.state is State.RESOLVED for alert in alerts)
    return _inert(f"[{'resolved' if recovered else 'no longer watched'}] {message.model}")


def body_of(message: Message, most_bytes: int) -> str:
    """The worst alerts that fit, a count of the rest, and the link unless that would crowd out the first."""
    alerts, link = message.alerts, message.link
    lines = [_line(alert) for alert in alerts[:_LISTED_ALERTS]]

    def ending(listed: int) -> list[str]:
        rest = [f"And {len(alerts) - listed:,} more."] if listed < len(alerts) else []
        return [*rest, link] if len(link) < most_bytes / 2 else rest

    for listed in range(len(lines), 0, -1):
        if len((body := "\n".join([*lines[:listed], *ending(listed)])).encode()) <= most_bytes:
            return body
    return "\n".join([cut(lines[0], most_bytes - len("\n".join(["", *ending(1)]).encode())), *ending(1)])


def cut(text: str, most_bytes: int) -> str:
    if len(text.encode()) <= most_bytes:
        return text
    return text.encode()[: max(most_bytes - 3, 0)].decode(errors="ignore") + "..."


def _line(alert: Alert) -> str:
    return _inert(f"{alert.state.upper()} {alert.name}, since {readable_time(alert.timer.since)}: {alert.summary}")


def _inert(text: str) -> str:
    """Breaks mentions and link markup with a zero-width space, for the services that read them even in plain text."""
    return re.sub(r"@(?=\S)|<(?=[!@#])|\](?=\()", lambda found: found[0] + "\u200b", printable(text))
