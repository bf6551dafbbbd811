"""A model's recorded results."""

from collections.abc import Callable, Sequence
from contextlib import closing

from sqlalchemy import URL

from monitor.errors import ConfigError
from monitor.store.database import Store
from monitor.store.history import Selection
from monitor.text import suggest


def recorded[T](
    store_url: URL,
    model: str,
    selection: Selection,
    *,
    configured: Sequence[str],
    read: Callable[[Store, str, Selection], list[T]],
) -> list[T]:
    """Oldest first. The model may have left the config."""
    with closing(Store(store_url)) as store:
        records = read(store.open_to_read(), model, selection)
    if not records and model not in configured:
        raise ConfigError(f"there is no model {model!r} in the config or the store. {suggest(model, configured)}")
    return records
