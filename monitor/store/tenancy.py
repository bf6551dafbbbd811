"""Keeps a store to one config. Two would retire each other's alerts, and hand messages to each other's receivers."""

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
    models: dict[str, str]
    """Name to fingerprint."""
    receivers: list[str]

    @classmethod
    def of(cls, path: Path, settings: Settings) -> "Outline":
        models = {name: fingerprint(model) for name, model in settings.models.items()}
        return cls(str(path.absolute()), models, sorted(settings.receiver_keys))

    def continues(self, earlier: "Outline", on_this_machine: bool) -> bool:
        """`on_this_machine` is whether equal paths must mean one file."""
        if self.path == earlier.path:
            shares_a_model = bool(self.models.keys() & earlier.models.keys())
            has_other_receivers = bool(earlier.receivers) and not set(self.receivers) & set(earlier.receivers)
            return on_this_machine or shares_a_model or not has_other_receivers
        if (self.models, self.receivers) == (earlier.models, earlier.receivers):
            return True
        has_moved = on_this_machine and not Path(earlier.path).exists()
        return has_moved and bool(self.models.keys() & earlier.models.keys())


def occupy(store: Store, outline: Outline, *, take_over: bool) -> None:
    """Records the config as the store's, or refuses it if the store has another."""
    with store.transaction() as connection:
        saved = connection.scalar(sa.select(config.c.outline))
        if saved and not take_over and not outline.continues(earlier := Outline(**saved), store.is_file):
            models = ", ".join(list(earlier.models)[:5])
            raise ConfigError(
                f"store {store.name} belongs to another config: {earlier.path}, with {models}. "
                "Give this one a `store` of its own. If it replaces that one, start it once with --take-over."
            )
        store.upsert(connection, config, [{"id": _ONLY_ROW, "outline": asdict(outline)}])
