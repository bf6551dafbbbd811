"""What differs between database engines, one file each."""

from importlib import import_module

from sqlalchemy import URL

from monitor.source.dialects.connector import Connector


def connector_for(url: URL) -> type[Connector]:
    connector: type[Connector] = import_module(f"{__name__}.{url.get_backend_name()}").CONNECTOR
    return connector
