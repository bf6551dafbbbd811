"""Tells you when a production classifier has got worse."""

from typing import TYPE_CHECKING, Any

from monitor.errors import ConfigError, MonitorError, SourceError, StoreError

if TYPE_CHECKING:
    from monitor.api import Monitor

__all__ = ["ConfigError", "Monitor", "MonitorError", "SourceError", "StoreError"]


def __getattr__(name: str) -> Any:
    """`Monitor` brings pandas with it, which most commands can do without."""
    if name == "Monitor":
        from monitor.api import Monitor

        return Monitor
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
