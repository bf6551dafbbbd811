"""A model's recorded results."""

from collections.abc import Sequence
from contextlib import closing
from datetime import datetime

from sqlalchemy import URL

from monitor.errors import ConfigError
from monitor.results.history import Record
from monitor.store.database import Store
from monitor.store.history import read_history
from monitor.text import suggest


def recorded(
    store_url: URL,
    model: str,
    *,
    configured: Sequence[str],
    window: str | None = None,
    start: datetime | None = None,
    end: datetime | None = None,
    limit: int | None = None,
) -> list[Record]:
    """The newest `limit`, oldest first. The model may have left the config."""
    with closing(Store(store_url)) as store:
        records = read_history(store.open_to_read(), model, window=window, start=start, end=end, limit=limit)
    if not records and model not in configured:
        raise ConfigError(f"there is no model {model!r} in the config or the store. {suggest(model, configured)}")
    return records
