"""A user's folder: a source with a table in it, a config, and the `monitor` command."""

import json
import logging
from contextlib import closing
from datetime import UTC, datetime, timedelta

import requests
import sqlalchemy as sa
import yaml
from click.testing import CliRunner
from prometheus_client.parser import text_string_to_metric_families

from monitor.cli import main
from monitor.config.load import load
from monitor.cycle import Cycles
from monitor.results.documents import status_json
from monitor.store.database import Store
from tests.support.processes import MONITOR, Process, free_port, wait_for

NOW = datetime(2026, 3, 1, 12, tzinfo=UTC)
COLUMNS = {"id": "int", "predicted_at": "time", "score": "double", "label": "int", "labeled_at": "time"}
COUNTS = ("tp", "fp", "fn", "tn", "unlabeled", "invalid")

_ENGINES = ("sqlite", "postgresql", "mysql", "duckdb", "trino", "clickhousedb")
_TYPES = {
    "int": ("integer", "bigint", "bigint", "bigint", "bigint", "Int64"),
    "bool": ("boolean", "boolean", "boolean", "boolean", "boolean", "Bool"),
    "single": ("real", "real", "float", "float", "real", "Float32"),
    "double": ("real", "double precision", "double", "double", "double", "Float64"),
    "decimal": ("numeric", *["decimal(12, 2)"] * 4, "Decimal(12, 2)"),
    "digits": ("integer", *["decimal(20, 0)"] * 4, "Decimal(20, 0)"),
    "uuid": ("text", "uuid", "char(36)", "uuid", "uuid", "UUID"),
    "text": ("text", "text", "varchar(300)", "varchar", "varchar", "String"),
    "date": ("date", "date", "date", "date", "date", "Date32"),
    "time": ("timestamp", "timestamp", "datetime(6)", "timestamp", "timestamp(6)", "DateTime64(6, 'UTC')"),
    "instant": (
        "timestamp",
        "timestamptz",
        "timestamp(6) NULL",
        "timestamptz",
        "timestamp(6) with time zone",
        "DateTime64(6, 'Asia/Tokyo')",
    ),
}


def ago(**duration):
    return NOW - timedelta(**duration)


def counts(entry):
    return {name: entry[name] for name in COUNTS if entry[name]}


class Source:
    """Writes the same tables to any engine."""

    def __init__(self, url):
        self.url, self.kind = url, sa.make_url(url).get_backend_name()
        self.engine = sa.create_engine(url, poolclass=sa.NullPool)
        self.tables, self.next_id = {}, 1
        self.quote = ("`{}`" if self.kind == "mysql" else '"{}"').format

    def execute(self, *statements):
        with self.engine.begin() as connection:
            if self.kind == "mysql":
                connection.exec_driver_sql("SET time_zone = '+00:00'")
            for statement in statements:
                result = connection.execute(sa.text(statement.replace(":", r"\:")))
            return result.all() if result.returns_rows else None

    def create(self, table="p", columns=COLUMNS, indexed=()):
        self.tables[table] = columns
        nullable, ending = ("Nullable({})", " ENGINE = Memory") if self.kind == "clickhousedb" else ("{}", "")
        listed = ", ".join(f"{self.quote(name)} {nullable.format(self._type(kind))}" for name, kind in columns.items())
        self.execute(f"CREATE TABLE {table} ({listed}){ending}")
        for name in indexed if self.kind in _ENGINES[:3] else ():
            self.execute(f"CREATE INDEX {table}_{len(name)}_{name[:2]} ON {table} ({self.quote(name)})")
        return self

    def insert(self, table, rows):
        columns = self.tables[table]
        values = [f"({', '.join(self.literal(row.get(name), kind) for name, kind in columns.items())})" for row in rows]
        if values:
            self.execute(
                *(
                    f"INSERT INTO {table} VALUES {', '.join(values[at : at + 1000])}"
                    for at in range(0, len(values), 1000)
                )
            )

    def add(self, copies, score, label, at=None, table="p", **more):
        """Predictions from two hours ago, labeled half an hour later."""
        row = {"predicted_at": at or ago(hours=2), "score": score, "label": label}
        if label is not None and isinstance(row["predicted_at"], datetime):
            row["labeled_at"] = row["predicted_at"] + timedelta(minutes=30)
        self.insert(table, [row | {"id": self.next_id + copy} | more for copy in range(copies)])
        self.next_id += copies
        return self

    def _type(self, kind):
        return _TYPES[kind][_ENGINES.index(self.kind)]

    def literal(self, value, kind):
        if value is None:
            return f"CAST(NULL AS {self._type(kind)})" if self.kind == "trino" else "NULL"
        if isinstance(value, datetime):
            value = f"{value:%Y-%m-%d %H:%M:%S.%f}".removesuffix(".000000")
            if kind == "instant" and self.kind == "clickhousedb":
                return f"toDateTime64('{value}', 6, 'UTC')"
            value += "+00:00" if kind == "instant" and self.kind != "mysql" else ""
        if isinstance(value, bool) or (not isinstance(value, str) and self.kind != "trino"):
            return str(value)
        text = str(value).replace("'", "''")
        text = text.replace("\\", "\\\\") if self.kind in ("mysql", "clickhousedb") else text
        return f"CAST('{text}' AS {self._type(kind)})" if self.kind == "trino" else f"'{text}'"


class Project:
    def __init__(self, folder, url=None):
        self.folder, self.path = folder, folder / "monitor.yaml"
        self.source = Source(url or f"sqlite:///{folder / 'source.db'}")
        self.top = {}

    def configure(self, **model):
        """One model, `m`. A key given as None is left out."""
        model = {"table": "p", "threshold": 0.5, "windows": ["24h"], **model}
        config = {"source": self.source.url, "models": {"m": {k: v for k, v in model.items() if v is not None}}}
        self.path.write_text(yaml.safe_dump(config | self.top, sort_keys=False, allow_unicode=True), encoding="utf-8")
        return self

    def settings(self):
        return load(self.path)

    def model(self):
        return self.settings().models["m"]

    def store(self):
        return closing(Store(self.settings().store).open())

    def command(self, *words, exit_status=0):
        result = CliRunner().invoke(main, [*map(str, words), "-c", str(self.path)], catch_exceptions=False)
        logging.getLogger().handlers.clear()
        assert result.exit_code == exit_status, result.output
        return result

    def json(self, *words):
        return json.loads(self.command(*words, "--json").stdout)

    def cycle(self, now=NOW, **later):
        """The model's status after a cycle in what is, but for the interpreter, a new process."""
        return self.json("run", "--once", "--now", (now + timedelta(**later)).isoformat())["models"]["m"]

    def window(self, now=NOW, **later):
        return next(iter(self.cycle(now, **later)["windows"].values()))

    def history(self, *words):
        return json.loads(self.command("history", "m", "--format", "json", *words).stdout)

    def recorded(self, *words):
        """Without the hours that were filled in."""
        return [row for row in self.history(*words) if not row["restated"]]

    def refusal(self, *words, exit_status=2):
        return self.command(*(words or ("run", "--once", "--now", NOW.isoformat())), exit_status=exit_status).stderr

    def daemon(self, name="monitor", **options):
        """On a port of its own, with the config as it is now."""
        path, port = self.folder / f"{name}.yaml", free_port()
        path.write_text(
            yaml.safe_dump(yaml.safe_load(self.path.read_text()) | {"listen": f"127.0.0.1:{port}"}, sort_keys=False)
        )
        return Daemon([*MONITOR, "run", "-c", path], self.folder / f"{name}.log", port, **options)


class Daemon(Process):
    def __init__(self, command, log, port, wait=True, **options):
        super().__init__(command, log, **options)
        self.address, self.url, self._wait = f"127.0.0.1:{port}", f"http://127.0.0.1:{port}", wait

    def wait_until_ready(self):
        if self._wait:
            wait_for(lambda: self.get("/readyz").ok)

    def get(self, path, **options):
        return requests.get(self.url + path, timeout=10, **options)

    def samples(self, name, **labels):
        families = text_string_to_metric_families(self.get("/metrics").text)
        return [
            s for family in families for s in family.samples if s.name == name and labels.items() <= s.labels.items()
        ]

    def gauge(self, name, **labels):
        """None if the series is absent."""
        return next((sample.value for sample in self.samples(name, **labels)), None)


def firing(status, name="ClassifierBelowFloor"):
    return sorted(
        alert["metric"] or "" for alert in status["alerts"] if (alert["name"], alert["state"]) == (name, "firing")
    )


class InProcess:
    """A model's cycles in this process, without the restart that comes before each `Project.cycle`."""

    def __init__(self, project, store=None):
        self.settings = project.settings()
        self.cycles = Cycles(self.settings.models["m"], store)

    def run(self, now):
        self.cycles.run(self.settings, now)

    @property
    def status(self):
        return status_json(self.cycles.status)
