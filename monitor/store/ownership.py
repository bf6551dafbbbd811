"""Which process runs which model.

On SQLite one process holds a lock and runs them all. On PostgreSQL every replica keeps a row alive, and all deal the
models out among the living in the same way. Two may disagree for a moment; `states.Claim` lets only one of them write.
"""

import time
import uuid
from collections.abc import Iterable
from contextlib import suppress
from datetime import timedelta

import sqlalchemy as sa
from filelock import FileLock, Timeout

from monitor.errors import StoreError
from monitor.store.database import Store
from monitor.store.tables import replicas


class Ownership:
    def __init__(self, store: Store) -> None:
        self._store, self._id = store, uuid.uuid4().hex
        self._lock = FileLock(f"{store.url.database}.lock", thread_local=False) if store.is_file else None
        self._sure_until = 0.0
        self.mine: frozenset[str] = frozenset()
        self.everyones: frozenset[str] = frozenset()
        self.leads = False
        self.replicas = 1
        try:
            if self._lock is not None:
                self._lock.acquire(blocking=False)
        except Timeout:
            raise StoreError(
                f"another monitor is running on the store {store.name}. Stop it, or use `monitor status` to read its "
                "results. Replicas need a PostgreSQL store."
            ) from None
        except OSError as error:
            raise StoreError(
                f"store {store.name}: {error.strerror}. Set `store` to a file that can be written."
            ) from None

    @property
    def is_sure(self) -> bool:
        return self._lock is not None or time.monotonic() < self._sure_until

    def speaks_for(self, model: str) -> bool:
        """Whether to deliver this model's messages. The leader takes those of models that were removed."""
        return self.is_sure and (model in self.mine or (self.leads and model not in self.everyones))

    def others_are_running(self) -> bool:
        if self._lock is not None:
            return False
        with self._store.transaction(write=False) as connection:
            return bool(
                connection.scalar(sa.select(sa.exists().where(replicas.c.expires_at > sa.func.clock_timestamp())))
            )

    def renew(self, models: Iterable[str], lease: timedelta) -> None:
        began, living = time.monotonic(), {self._id: sorted(models)}
        if self._lock is None:
            with self._store.transaction() as connection:
                now = connection.scalars(sa.select(sa.func.clock_timestamp())).one()  # One clock for all: the store's.
                row = {"id": self._id, "models": living[self._id], "expires_at": now + lease}
                self._store.upsert(connection, replicas, [row])
                living = dict(
                    connection.execute(
                        sa.select(replicas.c.id, replicas.c.models).where(replicas.c.expires_at > now)
                    ).all()
                )
                dead = sa.select(replicas.c.id).where(replicas.c.expires_at < now - timedelta(hours=1))
                connection.execute(replicas.delete().where(replicas.c.id.in_(dead.with_for_update(skip_locked=True))))
        known = {replica: set(living[replica]) for replica in sorted(living)}
        everyones, mine = sorted(set().union(*known.values())), set()
        for turn, model in enumerate(everyones):
            able = [replica for replica, has in known.items() if model in has]
            mine |= {model} if able[turn % len(able)] == self._id else set()
        self.mine, self.everyones = frozenset(mine), frozenset(everyones)
        self.leads, self.replicas = min(known) == self._id, len(known)
        self._sure_until = began + lease.total_seconds()

    def release(self) -> None:
        if self._lock is not None:
            self._lock.release()
            return
        with suppress(StoreError), self._store.transaction() as connection:  # If it fails, the lease runs out.
            connection.execute(replicas.delete().where(replicas.c.id == self._id))
