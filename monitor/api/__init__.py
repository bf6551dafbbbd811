"""The Python API. docs/python.md describes it."""

from monitor.api.monitor import Monitor

__all__ = ["Monitor"]
