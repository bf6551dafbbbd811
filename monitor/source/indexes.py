"""The index that a column lacks. Behind a view or a query, it belongs on the table that stores the column."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

import sqlalchemy as sa

from monitor.errors import SourceRefusal
from monitor.source.dialects.connector import Origin
from monitor.source.relation import Relation
from monitor.source.values import Column


def create_index(relation: Relation, columns: Sequence[Column]) -> list[str]:
    """Statements for one index on these columns, and comments for what we can't be certain of."""
    database = relation.database
    by_table: defaultdict[str, list[str]] = defaultdict(list)
    comments = []
    for column in columns:
        origin = _origin(relation, column)
        for stored in origin.columns:
            by_table[stored.table].append(stored.name)
        if not origin.columns:
            comments.append(_comment(relation, column, origin))
    statements = []
    for table, names in by_table.items():
        statements += database.run(partial(database.connector.create_index, table=table, columns=names))
    return statements + comments


def _origin(relation: Relation, column: Column) -> Origin:
    database = relation.database
    statement = database.as_sql(sa.select(column.sql.label("m_traced")).select_from(relation.clause))
    try:
        return database.run(lambda connection: database.connector.origin(connection, statement))
    except SourceRefusal:  # A user may be allowed to read a view, but not to see inside it.
        return Origin()


def _comment(relation: Relation, column: Column, origin: Origin) -> str:
    given = f"{relation.settings.table or 'the query'} gives as {column.name}"
    if origin.foreign_tables:
        return f"-- In the database behind {' or '.join(origin.foreign_tables)}, index the column that {given}."
    if not origin.tables:
        return f"-- Index the column that {given}. The database doesn't tell this user which table holds it."
    return (
        f"-- What {given} comes from {' or '.join(origin.tables)}, but no index on a plain column can serve it. "
        "Select the column unchanged, or index the expression."
    )
