"""The rows that Trino reads for a cycle, by its own count, on simulated predictions in Iceberg partitions of a day.

Labels are appended to a second table, partitioned by their own day. It needs TRINO_HOME, as the tests do.

    python -m benchmarks.partitions
"""

import logging
import random
import tempfile
from datetime import timedelta
from pathlib import Path
from statistics import mean

import requests
import sqlalchemy as sa

from benchmarks import rivals
from benchmarks.loads import Load
from benchmarks.timing import report
from tests.support import servers
from tests.support.project import NOW, InProcess, Project

LOAD = Load(engine="trino", rows=900_000, second_table=True, per_cycle=75)
_DAILY = LOAD.rows // LOAD.days
_CYCLES = 5
_LABELED_DAYS = {"labels on the last day": 1, "labels all over": LOAD.days}


def create(source):
    for table, columns, time in (
        ("p", "id bigint, score double, shop varchar", "predicted_at"),
        ("l", "id bigint, label bigint", "labeled_at"),
    ):
        source.execute(
            f"CREATE TABLE {table} ({columns}, {time} timestamp(6)) WITH (partitioning = ARRAY['day({time})'])"
        )
    predict(source, 0, LOAD.rows)
    source.execute(
        f"INSERT INTO l SELECT id, {LOAD.label_of('id')}, predicted_at + interval '45' second FROM p WHERE id % 10 > 0"
    )


def predict(source, first, end):
    start = source.literal(NOW - timedelta(days=LOAD.days), "time")
    thousands = f"UNNEST(sequence({first // 1000}, {end // 1000})) AS a(k), UNNEST(sequence(0, 999)) AS b(i)"
    source.execute(
        f"INSERT INTO p SELECT n, random() * 0.6 + 0.3 * ({LOAD.label_of('n')}), CAST(n % 8 AS varchar), "
        f"{start} + n * {86_400_000 // _DAILY} * interval '0.001' second "
        f"FROM (SELECT k * 1000 + i AS n FROM {thousands}) WHERE n >= {first} AND n < {end}"
    )


def traffic(source, minute, labeled_days):
    first, end = (LOAD.rows + _DAILY * minutes // 1440 for minutes in (minute - 1, minute))
    predict(source, first, end)
    ids = random.Random(minute).sample(range(LOAD.rows - labeled_days * _DAILY, LOAD.rows, 10), LOAD.per_cycle)
    at = source.literal(NOW + timedelta(minutes=minute, seconds=-20), "time")
    source.execute(f"INSERT INTO l VALUES {', '.join(f'({id_}, {LOAD.label_of(id_)}, {at})' for id_ in ids)}")


def rows_read(trino, work, *arguments):
    def by_query():
        address = f"http://127.0.0.1:{sa.make_url(trino.url).port}/v1/query"
        queries = requests.get(address, headers={"X-Trino-User": "monitor"}, timeout=30).json()
        return {query["queryId"]: query["queryStats"]["rawInputPositions"] for query in queries}

    before = by_query()
    work(*arguments)
    return sum(rows for query, rows in by_query().items() if query not in before)


def export(project, now, status):
    with project.source.engine.connect() as connection:
        rivals.require_agreement(status, rivals.exporter(connection, LOAD, now))


def compare(trino, project):
    create(project.source)
    daemon, minute = InProcess(project.configure(**LOAD.model)), 0
    daemon.run(NOW)
    for name, labeled_days in _LABELED_DAYS.items():
        ours = []
        for _ in range(_CYCLES):
            traffic(project.source, minute := minute + 1, labeled_days)
            ours.append(rows_read(trino, daemon.run, now := NOW + timedelta(minutes=minute)))
        theirs = rows_read(trino, export, project, now, daemon.status)
        report("iceberg", f"{name}: {mean(ours):,.0f} rows a cycle against {theirs:,}: {theirs / mean(ours):.1f}x")


def main():
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as folder, servers.PostgreSQL() as postgresql:
        iceberg = {
            "connector.name": "iceberg",
            "iceberg.catalog.type": "TESTING_FILE_METASTORE",
            "hive.metastore.catalog.dir": Path(folder, "lake").as_uri(),
        }
        with servers.Trino(Path(folder), postgresql.new_database(), iceberg=iceberg).running() as trino:
            trino.execute("CREATE SCHEMA iceberg.lake")
            compare(trino, Project(Path(folder), f"{trino.url}/iceberg/lake"))


if __name__ == "__main__":
    main()
