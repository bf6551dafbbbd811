"""The work on the store that belongs to no model's cycle."""

import logging
from collections.abc import Collection
from datetime import datetime

from monitor.alerting.lifecycle import advance
from monitor.config.settings import Settings
from monitor.notify.routing import outgoing
from monitor.state import SavedState
from monitor.store.database import Store
from monitor.store.history import prune
from monitor.store.incidents import record_incidents
from monitor.store.outbox import enqueue, forward_strays
from monitor.store.states import Claim, stored_models

log = logging.getLogger(__name__)


def tidy(settings: Settings, store: Store, configured: Collection[str], now: datetime) -> None:
    for name in stored_models(store) - set(configured):
        _retire(settings, store, name, now)
    prune(store, now, settings.retention)
    if strays := forward_strays(store, settings.notify, now):
        log.warning("%d messages wait for receivers that have left the config. They are kept for a week.", strays)


def _retire(settings: Settings, store: Store, name: str, now: datetime) -> None:
    """Ends the alerts of a model that has left the config, and deletes its counts. Its history stays."""
    claim = Claim(store, name)
    changes = advance(name, claim.status.alerts, findings=[], now=now).changes
    told = SavedState.from_json(claim.state).told
    messages, _ = outgoing(settings, name, told, active=(), changes=changes, now=now)
    with claim.writing(state=None) as connection:
        claim.write_status(connection, None)
        claim.wipe(connection)
        claim.wipe_present(connection)
        record_incidents(store, connection, changes)
        enqueue(connection, messages, settings.receiver_keys, now)
    log.info("%s: no longer in the config, so its alerts have ended and its counts are deleted", name)
