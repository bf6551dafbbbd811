"""Guesses, from their names, which tables and columns hold predictions and labels."""

import re
from contextlib import suppress
from dataclasses import dataclass

import sqlalchemy as sa

from monitor.errors import ConfigError, SourceRefusal
from monitor.source.database import Database
from monitor.source.dialects.base import TEMPORAL, Kind
from monitor.source.relation import table_names
from monitor.text import suggest

_MOST_TABLES = 500
_SYSTEM_SCHEMAS = ("information_schema", "mysql", "performance_schema", "sys")
_WHEN = "(_at|_on|_time|_ts|_date|_timestamp)"
# For each role, patterns for names in snake case, the likeliest first.
_NAMES = {
    "labeled_at": [f"labell?(ed)?{_WHEN}", f"(review|resolv|confirm|verif|outcome|feedback|chargeback|clos).*{_WHEN}"],
    "predicted_at": [
        f"(predict|scor|infer).*{_WHEN}",
        f"(creat|event|request|insert).*{_WHEN}",
        "created|timestamp|ts|time|date|datetime",
    ],
    "threshold": ["(.*_)?(threshold|cutoff)"],
    "score": ["score", "(.*_)?(score|proba?|probability|confidence)", "(p|prob|proba|score)_.*|risk|pred(iction)?"],
    "decision": ["decision|(is_)?(flagged|blocked)|predicted(_label|_class)?|y_pred"],
    "label": [
        "label",
        "(true|actual)_.*|(ground_)?truth|y_true|actual|outcome|target|y",
        ".*_label|fraud|churn(ed)?|spam|verdict",
        "(is|was|did)_.*",
    ],
    "version": ["(model_)?version"],
    "id": ["id", "prediction_id", ".*_id|uuid"],
}


@dataclass(frozen=True)
class Guess:
    table: str
    columns: dict[str, str]
    """By role."""
    labels: "Guess | None" = None


def discover(database: Database, table: str | None = None) -> Guess:
    tables = {name: _roles(columns) for name, columns in _columns(database).items()}
    if not tables:
        raise ConfigError(f"{database.name} has no table that this user may read. GRANT it SELECT on the predictions.")
    if table and table not in tables:
        raise ConfigError(f"--table: this user can read no table {table!r}. Check its grants. {suggest(table, tables)}")
    scored = {
        name: roles
        for name, roles in tables.items()
        if "predicted_at" in roles and roles.keys() & {"score", "decision"}
    }
    if not scored or (table and table not in scored):
        raise ConfigError(
            "no table has both a time and a column named like a score or a decision, among: "
            f"{table or ', '.join(list(tables)[:20]) or 'no tables'}. "
            "Write the config by hand, naming them under `columns`; docs/configuration.md has the keys."
        )
    best = table or max(
        scored,
        key=lambda name: ("score" in scored[name], bool(re.search("predict|scor", name.lower())), len(scored[name])),
    )
    if "label" in tables[best]:
        return Guess(best, tables[best])
    for name, roles in sorted(tables.items(), key=lambda item: not re.search("label|outcome|review", item[0].lower())):
        if (
            name != best
            and "label" in roles
            and (key := _shared_key(best, tables[best], _columns(database, name)[name]))
        ):
            came = roles.get("labeled_at") or roles.get("predicted_at")
            return Guess(
                best,
                tables[best],
                Guess(name, {"id": key, "label": roles["label"]} | ({"labeled_at": came} if came else {})),
            )
    return Guess(best, tables[best])


def _columns(database: Database, only: str | None = None) -> dict[str, dict[str, Kind]]:
    names = [only] if only else table_names(database)
    if not only and database.engine.name == "postgresql":
        schemas = database.run(lambda connection: sa.inspect(connection).get_schema_names())
        others = [schema for schema in schemas if schema not in (*_SYSTEM_SCHEMAS, "public")]
        names += [f"{schema}.{name}" for schema in others for name in table_names(database, schema)]
    found: dict[str, dict[str, Kind]] = {}
    for name in names[:_MOST_TABLES]:
        schema, _, table = name.rpartition(".")
        with suppress(SourceRefusal):  # A reader is seldom granted every table.
            kinds = database.describe(sa.table(table, schema=schema or None))
            found[name] = {column: kind for column, kind in kinds.items() if kind is not Kind.DENIED}
    return found


def _snake(name: str) -> str:
    return re.sub(r"\W+|(?<=[a-z])(?=[A-Z])", "_", name).lower()


def _roles(columns: dict[str, Kind]) -> dict[str, str]:
    free, roles = dict(columns), {}
    for role, patterns in _NAMES.items():
        found = [name for pattern in patterns for name in free if re.fullmatch(pattern, _snake(name))]
        if role == "predicted_at":
            found += [name for name, kind in free.items() if kind in TEMPORAL]
        elif role != "labeled_at":
            found = [name for name in found if free[name] not in TEMPORAL]
        if found:
            roles[role] = found[0]
            del free[found[0]]
    return roles


def _shared_key(table: str, roles: dict[str, str], columns: dict[str, Kind]) -> str | None:
    """The column of a label table that points at predictions."""
    if "id" not in roles:
        return None
    own, stem = _snake(roles["id"]), _snake(table.rpartition(".")[2]).removesuffix("s")
    wanted = [own] if own != "id" else [f"{stem}_id", "prediction_id", ".*_id", "id"]
    return next((name for pattern in wanted for name in columns if re.fullmatch(pattern, _snake(name))), None)
