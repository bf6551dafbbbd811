"""Keeps a store to one config. Two would retire each other's alerts, and hand messages to each other's receivers."""

import hashlib
from dataclasses import asdict, dataclass
from pathlib import Path

import sqlalchemy as sa

from monitor.config.fingerprint import fingerprint
from monitor.config.settings import Settings
from monitor.errors import ConfigError
from monitor.store.database import Store
from monitor.store.tables import config

_ONLY_ROW = 1


@dataclass(frozen=True)
class Outline:
    """Enough of a config to tell an edit of it, or a copy for a replica, from another config."""

    path: str
    models: list[str]
    receivers: list[str]
    digest: str
    """Of what decides which alerts fire and where they go."""

    @classmethod
    def of(cls, path: Path, settings: Settings) -> Outline:
        models = {name: (fingerprint(model), model.floors) for name, model in sorted(settings.models.items())}
        addresses = sorted((receiver.key, receiver.url) for receiver in settings.notify)
        return cls(
            path=str(path.absolute().parent.resolve() / path.name),  # The file itself may be a link that moves.
            models=list(settings.models),
            receivers=sorted(settings.receiver_keys),
            digest=hashlib.sha256(repr((models, addresses)).encode()).hexdigest()[:16],
        )

    def continues(self, earlier: Outline, *, on_this_machine: bool) -> bool:
        """`on_this_machine` is whether equal paths must mean one file."""
        shares_a_model = bool(set(self.models) & set(earlier.models))
        if self.path == earlier.path:
            has_other_receivers = bool(earlier.receivers) and not set(self.receivers) & set(earlier.receivers)
            is_another_machines = not on_this_machine and not shares_a_model and has_other_receivers
            return not is_another_machines
        is_a_copy = self.digest == earlier.digest
        has_moved = on_this_machine and shares_a_model and not Path(earlier.path).exists()
        return is_a_copy or has_moved


def occupy(store: Store, outline: Outline, *, take_over: bool) -> None:
    """Records the config as the store's, or refuses it if the store has another."""
    with store.transaction() as connection:
        saved = connection.scalar(sa.select(config.c.outline))
        if (
            saved
            and not take_over
            and not outline.continues(earlier := Outline(**saved), on_this_machine=store.is_file)
        ):
            models = ", ".join(earlier.models[:5])
            raise ConfigError(
                f"store {store.name} belongs to another config: {earlier.path}, with {models}. "
                "Give this one a `store` of its own. If it replaces that one, start it once with --take-over."
            )
        store.upsert(connection, config, [{"id": _ONLY_ROW, "outline": asdict(outline)}])
