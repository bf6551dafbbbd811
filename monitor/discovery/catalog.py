"""Which tables there are, and a first sample of the likeliest."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import sqlalchemy as sa

from monitor.config.relations import Relation as RelationSettings
from monitor.discovery import names
from monitor.discovery.outputs import Outputs
from monitor.discovery.sample import Sample
from monitor.discovery.truths import looks_like_labels
from monitor.errors import ConfigError, SourceError, SourceRefusal
from monitor.source.database import Database
from monitor.source.relation import Relation
from monitor.text import suggest

_MOST_SCHEMAS = 50
_MOST_DESCRIBED = 500
_MOST_SAMPLED = 60
_SECONDS_FOR_EACH_PASS = 60
_SYSTEM_SCHEMAS = ("information_schema", "mysql", "performance_schema", "sys", "system", "pg_catalog", "temp")
_SCHEMAS_ARE_DATABASES = ("mysql", "clickhousedb")
_PARTITIONS = sa.text(
    "SELECT nspname, relname FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace"
    " WHERE relispartition AND has_table_privilege(pg_partition_root(pg_class.oid), 'SELECT')"
)
_DUCKDB_SCHEMAS = sa.text("SELECT schema_name FROM information_schema.schemata WHERE catalog_name = current_database()")


@dataclass(frozen=True)
class Catalog:
    samples: list[Sample]
    passed_over: list[str]
    """Tables beyond the limits, or that were too slow."""


def survey(database: Database, *, table: str | None, files: Sequence[str]) -> Catalog:
    """`table` is sampled whatever the limits. With `files`, those are the only tables."""
    if files:
        return Catalog([Sample.first_of(file, _relation(database, file, place=file)) for file in files], [])
    listed = _table_names(database)
    samples = [_named(database, table, listed)] if table else []
    others = [name for name in listed if name not in [one.table for one in samples]]
    if database.engine.name in _SCHEMAS_ARE_DATABASES:
        own = _catalog(database, [name for name in others if "." not in name], samples)
        if _has_both_sides(own.samples):  # The server's other databases may be other people's, or copies of this one.
            return own
    if not (catalog := _catalog(database, others, samples)).samples:
        raise ConfigError(f"{database.name} has no table that this user may read. GRANT it SELECT on the predictions.")
    return catalog


def _catalog(database: Database, tables: list[str], named: list[Sample]) -> Catalog:
    samples, tables = list(named), sorted(tables, key=_promise_of_name)
    relations, refused = _describe(database, tables[:_MOST_DESCRIBED])
    deadline = time.monotonic() + _SECONDS_FOR_EACH_PASS
    for name in sorted(relations, key=lambda name: _promise(name, relations[name]))[:_MOST_SAMPLED]:
        if time.monotonic() < deadline:
            with suppress(SourceError):  # A view may be too slow, or broken.
                samples.append(Sample.first_of(name, relations[name]))
    seen = {*refused, *(sample.table for sample in samples)}
    return Catalog(samples, passed_over=[name for name in tables if name not in seen])


def _has_both_sides(samples: list[Sample]) -> bool:
    has_outputs = any(Outputs.of(sample).likely_scores or Outputs.of(sample).decisions for sample in samples)
    return has_outputs and any(map(looks_like_labels, samples))


def _relation(database: Database, name: str, *, place: str) -> Relation:
    return Relation(database, RelationSettings(table=name), lambda *_: place)


def _named(database: Database, table: str, listed: list[str]) -> Sample:
    same_name = [name for name in listed if table.lower() in (name.lower(), name.rpartition(".")[2].lower())]
    name = same_name[0] if len(same_name) == 1 and table not in listed else table
    try:
        return Sample.first_of(name, _relation(database, name, place="--table"))
    except SourceError:
        if name in listed:
            raise
        raise ConfigError(
            f"--table: this user can read no table {table!r}. Check its grants. {suggest(table, same_name or listed)}"
        ) from None


def _describe(database: Database, tables: list[str]) -> tuple[dict[str, Relation], list[str]]:
    relations, refused = {}, []
    deadline = time.monotonic() + _SECONDS_FOR_EACH_PASS
    for name in tables:
        if time.monotonic() < deadline:
            try:
                relations[name] = _relation(database, name, place=name)
            except SourceError, ValueError:  # A reader is seldom granted every table.
                refused.append(name)
    return relations, refused


def _promise_of_name(table: str) -> int:
    """Lower is better."""
    telling = any(hint.fits(table) for hint in (names.PREDICTIONS, names.VERDICTS, names.EVENTS))
    return names.NOT_LIVE.fits(table) - telling


def _promise(table: str, relation: Relation) -> int:
    hints = (names.SCORE, names.PREDICTED, names.SURELY_TRUE, names.MAYBE_TRUE)
    return 2 * _promise_of_name(table) - sum(any(map(hint.fits, relation.kinds)) for hint in hints)


def _table_names(database: Database) -> list[str]:
    """Tables and views of every schema. A partitioned table stands for its partitions."""
    default, schemas = database.run(_schemas)
    partitions = set()
    if database.engine.name == "postgresql":
        partitions = database.run(lambda connection: {tuple(row) for row in connection.execute(_PARTITIONS)})
    found = []
    for schema in schemas[:_MOST_SCHEMAS]:
        with suppress(SourceRefusal):
            whole = [name for name in _names_in(database, schema) if (schema, name) not in partitions]
            found += [name if schema == default else f"{schema}.{name}" for name in whole]
    return found


def _schemas(connection: sa.Connection) -> tuple[str | None, list[str]]:
    """The default one, and all that are the users', the default first."""
    inspector = sa.inspect(connection)
    default, schemas = inspector.default_schema_name, []
    if connection.engine.name == "duckdb":
        default, schemas = "main", list(connection.scalars(_DUCKDB_SCHEMAS))
    elif connection.engine.name == "clickhousedb":
        default = connection.exec_driver_sql("SELECT currentDatabase()").scalar_one()
    others = [name for name in schemas or inspector.get_schema_names() if name.lower() not in _SYSTEM_SCHEMAS]
    return default, list(dict.fromkeys([default, *others] if default else others))


def _names_in(database: Database, schema: str) -> list[str]:
    def list_names(connection: sa.Connection) -> list[str]:
        inspector = sa.inspect(connection)
        found = [*inspector.get_table_names(schema), *inspector.get_view_names(schema)]
        if connection.engine.name == "postgresql":  # The others list theirs as tables.
            found += inspector.get_materialized_view_names(schema)
        return [name for name in dict.fromkeys(found) if "." not in name]  # A config would take it for a schema.

    return database.run(list_names)
