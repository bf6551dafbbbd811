"""From a cycle's alerts to what goes into the outbox."""

from collections.abc import Sequence
from datetime import datetime

from msgspec.structs import replace

from monitor.config.settings import Receiver, Settings
from monitor.notify import chat
from monitor.notify.messages import Heard, Told, firing_for, message_of, news_for
from monitor.results.addresses import PageAddress
from monitor.results.alerts import Alert, Message, worst_first
from monitor.store.outbox import Addressed


def outgoing(
    settings: Settings, model: str, told: Told, *, active: Sequence[Alert], changes: Sequence[Alert], now: datetime
) -> tuple[list[Addressed], Told]:
    """At most one message for each receiver, and what they will know once they have it."""
    incident = told.open_incident or told.incident
    still_firing = {alert.severity for alert in active if alert.is_firing}
    messages, heard = [], dict(told.heard)
    for receiver in settings.notify:
        firing, before = firing_for(receiver, active), heard.get(receiver.key)
        if news := news_for(receiver, before, firing=firing, changes=changes, now=now):
            link = PageAddress.of(worst_first(news.alerts)[0]).url(settings.base_url)
            message = message_of(news, model=model, incident=incident, link=link, firing=firing, now=now)
            messages += _address(receiver, message)
            known = {*(before.severities if before else ()), *(alert.severity for alert in firing)}
            heard[receiver.key] = Heard(now, severities=tuple(sorted(known & still_firing)))
    return messages, replace(told, open_incident=told.open_incident if still_firing else None, heard=heard)


def _address(receiver: Receiver, message: Message) -> list[Addressed]:
    if not receiver.apprise:
        return [Addressed(receiver.key, chat.EVERYONE, message)]
    recipients = chat.recipients(receiver.url)
    return [Addressed(receiver.key, one, replace(message, recipients=tuple(recipients))) for one in recipients]
