"""Which table's column MySQL or MariaDB reads for a view's or a query's, from the statement as it rewrites it."""

import re

import sqlalchemy as sa

from monitor.source.dialects.connector import Origin, StoredColumn

_NAME = "`(?:[^`]|``)+`"
_PLAIN_COLUMN = re.compile(rf"select (?:{_NAME}\.)?(?P<alias>{_NAME})\.(?P<name>{_NAME}) AS `m_traced` from ")
_TABLE = re.compile(rf"(?:from|join) \(*(?P<schema>{_NAME})\.(?P<name>{_NAME})(?: (?P<alias>{_NAME}))?")
_REWRITTEN = 1003


def find_origin(connection: sa.Connection, statement: str, *, is_mariadb: bool) -> Origin:
    connection.exec_driver_sql(f"EXPLAIN {'EXTENDED' if is_mariadb else 'FORMAT=TRADITIONAL'} {statement}").all()
    notes = connection.exec_driver_sql("SHOW WARNINGS").all()
    rewritten = next((text for _, code, text in notes if code == _REWRITTEN), "")
    rewritten = re.sub(r"/\* select#\d+ \*/ ", "", rewritten)

    column = _PLAIN_COLUMN.match(rewritten)
    tables = {(found["alias"] or found["name"], _as_sql(connection, found)) for found in _TABLE.finditer(rewritten)}
    holders = [table for alias, table in tables if column and alias == column["alias"]]
    # A subquery that was not merged has an alias too, which a table inside it may share.
    is_certain = column and len(holders) == 1 and f") {column['alias']}" not in rewritten
    stored = (StoredColumn(holders[0], _requoted(connection, column["name"])),) if column and is_certain else ()
    return Origin(stored, tuple(sorted({table for _, table in tables})))


def _as_sql(connection: sa.Connection, table: re.Match[str]) -> str:
    name = _requoted(connection, table["name"])
    is_ours = table["schema"][1:-1] == connection.engine.url.database
    return name if is_ours else f"{_requoted(connection, table['schema'])}.{name}"


def _requoted(connection: sa.Connection, name: str) -> str:
    """With quotes only where it needs them."""
    return connection.dialect.identifier_preparer.quote(name[1:-1].replace("``", "`")).replace("%%", "%")
