"""What differs between database engines, one file each."""

from importlib import import_module

from sqlalchemy import URL

from monitor.source.dialects.base import Dialect


def dialect_for(url: URL) -> Dialect:
    dialect: Dialect = import_module(f"{__name__}.{url.get_backend_name()}").DIALECT()
    return dialect
