"""Which table's column PostgreSQL tests when a condition is put on a view or a query."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import sqlalchemy as sa

from monitor.source.dialects.connector import Origin, StoredColumn

_NAME = r'(?:\w+|"(?:[^"]|"")+")'
# The planner moves the condition down to the scan only where an index could serve it.
_CONDITION = "m_traced IS NOT NULL AND num_nulls(m_traced, 'm_mark') = 0"
_ON_A_PLAIN_COLUMN = re.compile(rf"num_nulls\((?:{_NAME}\.)?({_NAME}), 'm_mark'")
_WHOLE_TABLE = sa.text(
    "SELECT CAST(coalesce(pg_partition_root(c.oid), CAST(c.oid AS regclass)) AS text)"
    " FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE nspname = :schema AND relname = :name"
)


def find_origin(connection: sa.Connection, statement: str) -> Origin:
    explain = f"EXPLAIN (VERBOSE, FORMAT JSON) SELECT 1 FROM ({statement}) AS m_outer WHERE {_CONDITION}"
    plan = connection.exec_driver_sql(explain).scalar_one()[0]["Plan"]
    columns, tables, foreign = set(), set(), set()
    for scan in _scans(plan):
        table = connection.scalar(_WHOLE_TABLE, {"schema": scan["Schema"], "name": scan["Relation Name"]})
        tested = _ON_A_PLAIN_COLUMN.search(scan.get("Filter", "") + scan.get("Remote SQL", ""))
        tables.add(table)
        if tested and scan["Node Type"] == "Foreign Scan":
            foreign.add(table)
        elif tested:
            columns.add(StoredColumn(table, tested[1]))
    return Origin(tuple(sorted(columns)), tuple(sorted(tables)), tuple(sorted(foreign)))


def _scans(step: Mapping[str, Any]) -> Iterator[Mapping[str, Any]]:
    if "Relation Name" in step:
        yield step
    for inner in step.get("Plans", ()):
        yield from _scans(inner)
