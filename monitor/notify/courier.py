"""Takes one receiver's messages from the outbox to it, at least once and in order for each model."""

import threading
import time
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from monitor.config.settings import Receiver, Settings
from monitor.errors import DeliveryError, MessageRejected, MonitorError, StoreError
from monitor.logs import Fault
from monitor.notify import alertmanager, chat, webhook
from monitor.notify.messages import firing_for
from monitor.results.alerts import Alert, Message
from monitor.store import outbox
from monitor.store.database import Store
from monitor.store.incidents import open_incidents

_POLL_SECONDS = 5
_LONGEST_BACKOFF = 120
_LONGEST_RETRY_AFTER = 3600


class _Retry(NamedTuple):
    failures: int = 0
    at: float = 0
    """By the monotonic clock."""


def send(receiver: Receiver, settings: Settings, message: Message, recipient: str = chat.EVERYONE) -> None:
    """One attempt."""
    if receiver.alertmanager:
        alertmanager.send(receiver, settings, message.alerts)
    elif receiver.webhook:
        webhook.send(receiver, message)
    else:
        chat.send(receiver, message, recipient)


class Courier:
    def __init__(
        self,
        receiver: Receiver,
        settings: Settings,
        store: Store,
        speaks_for: Callable[[str], bool],
        alerts: Callable[[], Mapping[str, Sequence[Alert]]],
    ) -> None:
        self.receiver, self._settings, self._store = receiver, settings, store
        self._speaks_for, self._alerts = speaks_for, alerts
        self.delivered = self.failed = self.waiting = self.rejected = 0
        self.oldest_at: datetime | None = None
        self._retries: dict[tuple[str, str], _Retry] = {}
        """For each queue whose next message has failed."""
        self._resend_at = 0.0
        self._faults = {job: Fault(f"receiver {receiver.name}") for job in (self.resend, self.drain)}
        self._wake, self._stopped = threading.Event(), False
        self._thread = threading.Thread(target=self._run, name=f"courier {receiver.name}", daemon=True)
        self._predecessor: Courier | None = None

    def start(self, after: Courier | None = None) -> None:
        """`after` is the stopped courier that this one replaces. Its last message must not be overtaken."""
        self._predecessor = after
        self._thread.start()

    def wake(self) -> None:
        self._wake.set()

    def stop(self) -> None:
        self._stopped = True
        self._wake.set()

    def join(self, seconds: float | None = None) -> None:
        self._thread.join(seconds)

    def _run(self) -> None:
        if self._predecessor:
            self._predecessor.join()
            self._predecessor = None
        while not self._stopped:
            self._wake.clear()
            self.make_round()
            due = [retry.at for retry in self._retries.values()] + (
                [self._resend_at] if self.receiver.alertmanager else []
            )
            self._wake.wait(max(min([_POLL_SECONDS, *(at - time.monotonic() for at in due)]), 0.2))

    def make_round(self) -> bool:
        """Does what is due, and tells whether it all worked. The resend is first, so it can't undo a resolution."""
        worked = True
        for job, fault in self._faults.items():
            try:
                if job():
                    fault.clear()
            except Exception as error:
                fault.report(error, traceback=not isinstance(error, MonitorError))
                worked = False
        return worked

    def resend(self) -> bool:
        """From memory, so that it goes on while the source or the store is down."""
        if not self.receiver.alertmanager or time.monotonic() < self._resend_at:
            return False
        self._resend_at = time.monotonic() + alertmanager.resend_period(self._settings).total_seconds()
        firing = {model: firing_for(self.receiver, alerts) for model, alerts in self._alerts().items()}
        still_open = self._still_open() if any(firing.values()) else set()
        confirmed = [alert for alerts in firing.values() for alert in alerts if alert.id in still_open]
        if confirmed:
            self._attempt(lambda: alertmanager.send(self.receiver, self._settings, confirmed))
        return bool(confirmed)

    def _still_open(self) -> set[str]:
        """Another replica may have taken a model over and resolved its alerts.

        The store knows. Cut off from that, we keep alive only what Alertmanager still has.
        """
        try:
            return open_incidents(self._store)
        except StoreError:
            return alertmanager.firing_ids(self.receiver)

    def drain(self) -> bool:
        """Sends what waits and is not backing off. Tells whether nothing is left."""
        failure: DeliveryError | None = None
        rejection: MessageRejected | None = None
        tried: set[tuple[str, str]] = set()
        while not self._stopped and (queues := [queue for queue in self._due() if queue.key not in tried]):
            for queue in queues:
                try:
                    self._deliver(queue)
                except MessageRejected as error:
                    rejection = error
                except DeliveryError as error:
                    failure = error
                    tried.add(queue.key)
        if failure:
            raise DeliveryError(f"{failure}. {self.waiting} waiting; they will be sent again")
        if rejection:
            raise DeliveryError(f"{rejection}. That message is set aside, and later ones go on")
        return not self.waiting

    def _due(self) -> list[outbox.Queue]:
        queues = [queue for queue in outbox.queues(self._store, self.receiver.key) if self._speaks_for(queue.model)]
        with self._store.transaction(write=False) as connection:
            rejections = outbox.rejections(connection, self.receiver.key)
        self.rejected = sum(one.messages for one in rejections if self._speaks_for(one.model))
        self.waiting = sum(queue.length for queue in queues)
        self.oldest_at = min((queue.oldest_at for queue in queues), default=None)
        self._retries = {queue.key: self._retries[queue.key] for queue in queues if queue.key in self._retries}
        # After the URL's recipients have changed, a model's newer messages must not overtake those for everyone.
        for_everyone = {queue.model: queue.first_id for queue in queues if queue.recipient == chat.EVERYONE}
        in_turn = [queue for queue in queues if queue.first_id <= for_everyone.get(queue.model, queue.first_id)]
        return [queue for queue in in_turn if self._retries.get(queue.key, _Retry()).at <= time.monotonic()]

    def _deliver(self, queue: outbox.Queue) -> None:
        if self._stopped or not (message := outbox.read_message(self._store, queue.first_id)):
            return
        failures = self._retries.pop(queue.key, _Retry()).failures
        wait = min(2 ** min(failures, 10), _LONGEST_BACKOFF)
        try:
            self._send_and_mark(queue, message)
        except MessageRejected:
            raise
        except Exception as error:  # Also when only the marking failed, or a full disk would flood the receiver.
            asked = min(error.retry_after, _LONGEST_RETRY_AFTER) if isinstance(error, DeliveryError) else 0
            self._retries[queue.key] = _Retry(failures + 1, at=time.monotonic() + max(wait, asked))
            raise

    def _send_and_mark(self, queue: outbox.Queue, message: Message) -> None:
        try:
            self._attempt(lambda: send(self.receiver, self._settings, message, queue.recipient))
        except MessageRejected as error:
            outbox.mark_rejected(self._store, queue.first_id, f"Receiver {self.receiver.name}: {error}")
            raise
        outbox.mark_delivered(self._store, queue.first_id)

    def _attempt(self, call: Callable[[], None]) -> None:
        try:
            call()
        except DeliveryError:
            self.failed += 1
            raise
        self.delivered += 1
