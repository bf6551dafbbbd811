"""From a cycle's alerts to what goes into the outbox."""

from collections.abc import Sequence
from datetime import datetime

from msgspec.structs import replace

from monitor.config.settings import Receiver, Settings
from monitor.notify import chat
from monitor.notify.messages import Told, firing_for, link_to, message_of, news_for
from monitor.results.alerts import Alert, Message
from monitor.store.outbox import Addressed


def outgoing(
    settings: Settings, model: str, told: Told, *, active: Sequence[Alert], changes: Sequence[Alert], now: datetime
) -> tuple[list[Addressed], Told]:
    """At most one message for each receiver, and what they will know once they have it."""
    incident, link, messages = told.open_incident or told.incident, link_to(settings, model), []
    for receiver in settings.notify:
        firing = firing_for(receiver, active)
        if news := news_for(receiver, told.at.get(receiver.key), firing=firing, changes=changes, now=now):
            message = message_of(news, model=model, incident=incident, link=link, firing=firing, now=now)
            messages += _address(receiver, message)
    open_incident = told.open_incident if any(alert.is_firing for alert in active) else None
    return messages, replace(told, open_incident=open_incident, at=told.at | {one.receiver: now for one in messages})


def _address(receiver: Receiver, message: Message) -> list[Addressed]:
    if not receiver.apprise:
        return [Addressed(receiver.key, chat.EVERYONE, message)]
    recipients = chat.recipients(receiver.url)
    return [Addressed(receiver.key, one, replace(message, recipients=tuple(recipients))) for one in recipients]
