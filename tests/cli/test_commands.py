import csv
import io
import re
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest
import sqlalchemy as sa

from monitor.errors import SourceError
from monitor.source.database import Database
from tests.support.project import COLUMNS, NOW, ago

AT_NOON = ("--now", NOW.isoformat())


def test_status_shows_tables_and_check_exits_with_3_while_a_floor_fires(project):
    project.source.create(columns=COLUMNS | {"model_version": "text"}).add(30, 0.9, 1, model_version="\x1b[31mv1").add(
        20, 0.9, 0
    )
    assert "Start with `monitor run`" in project.configure().refusal("status", exit_status=1)
    project.configure(segments=["model_version"]).cycle()
    project.command("status", "--check", exit_status=4)
    project.configure(segments=["model_version"], floors={"precision": 0.8}).cycle(minutes=1)
    text = project.command("status", "--check", exit_status=3).stdout
    assert "24h 0.600 1.000 0.750 30 20 0 0 0" in " ".join(text.split())
    assert all(words in text for words in ("(stale)", "FIRING ClassifierBelowFloor", r"\x1b[31mv1"))


@pytest.mark.parametrize(
    ("score", "label", "floors", "exit_status"),
    [
        (0.9, 1, {"precision": 0.8}, 0),
        (0.9, 0, {"precision": 0.8}, 3),
        (None, 1, {"precision": 0.8}, 4),
        (0.9, 1, None, 0),
        (None, 1, None, 4),
    ],
)
def test_check_gates_a_release_on_fresh_verdicts(project, score, label, floors, exit_status):
    project.source.create().add(50, score, label, datetime.now(UTC) - timedelta(hours=2))
    project.configure(floors=floors).command("run", "--once")
    assert ("without a verdict" in project.refusal("status", "--check", exit_status=exit_status)) == (exit_status == 4)
    project.source.execute("DROP TABLE p")
    project.refusal("run", "--once")
    project.refusal("status", "--check", exit_status=exit_status or 4)


def test_status_needs_neither_the_sources_secrets_nor_heavy_imports(project):
    project.source.create()
    project.configure().cycle()
    project.path.write_text(project.path.read_text().replace("source.db", "${UNSET}"))
    command = [sys.executable, "-X", "importtime", "-m", "monitor", "status", "-c", project.path]
    imported = {
        line.split()[-1]
        for line in subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    }
    assert "sqlalchemy" in imported
    assert not imported & {"numpy", "pandas", "pydantic", "alembic", "flask"}


def test_history_as_recorded_and_as_restated(project):
    project.source.create().add(3, 0.9, 1, ago(minutes=50))
    project.source.add(1, 0.9, 0, ago(minutes=50), labeled_at=NOW + timedelta(minutes=5))
    project.configure().cycle()
    project.cycle(minutes=10)
    assert [row["precision"] for row in project.history()] == [1, 0.75]
    assert [row["precision"] for row in project.history("--restated")] == [0.75, 0.75]
    assert [row["precision"] for row in project.history("--to", "2026-03-01T12:05Z")] == [1]
    rows = list(csv.DictReader(io.StringIO(project.command("history", "m", "--format", "csv").stdout)))
    assert [(row["tp"], row["fpr"], row["precision_upper"]) for row in rows] == [
        ("3", "", "1.0"),
        ("3", "1.0", "0.95441"),
    ]
    assert "2026-03-01 12:10" in project.command("history", "m").stdout
    assert "Did you mean 'm'" in project.refusal("history", "mm")


def test_no_text_of_a_users_reaches_a_csv_cell_where_it_could_run_as_a_formula(project):
    formula = "=1+1"
    project.source.create(columns=COLUMNS | {"shop": "text"}).add(30, 0.9, 1, shop=formula).add(30, 0.1, None)
    floors = [{"metric": "f1", "min": 0.5, "segment": "shop", "value": f"{formula}0"}]
    project.configure(segments=["shop"], rules={formula: "score > 0"}, floors=floors)
    project.path.write_text(project.path.read_text().replace("  m:", f'  "{formula}":'))
    assert project.command("run", "--once", *AT_NOON).stdout.count(formula) >= 4
    header, *_, row = csv.reader(io.StringIO(project.command("history", formula, "--format", "csv").stdout))
    assert [cell for cell in row if not re.fullmatch(r"|True|False|\d[\w:.-]*", cell)] == []
    assert all(name.isidentifier() for name in header)


def test_check_shows_how_the_data_is_read_and_stores_nothing(anywhere):
    source = anywhere.source.create(columns=COLUMNS | {"score": "text", "label": "text"})
    source.add(5, "0.9", "yes").add(2, "0.9", "maybe").add(3, "n/a", "no").add(1, "0.9", None, predicted_at=None)
    text = " ".join(anywhere.configure().command("check", *AT_NOON, exit_status=3).stdout.split())
    expected = [
        "from 2026-03-01 10:00",
        "'yes' positive 5",
        "no usable label label 'maybe' 2",
        "no usable decision score 'n/a' 3",
    ]
    assert [
        words
        for words in [*expected, "no usable predicted_at predicted_at NULL 1", "tp 5 30m 30m"]
        if words not in text
    ] == []
    assert not (anywhere.folder / "monitor.db").exists()


@pytest.mark.parametrize("engine", ["sqlite", "postgresql", "mariadb"])
def test_the_indexes_that_check_gives_satisfy_it(project_on, engine):
    project = project_on(engine)
    project.source.create().create("outcomes", {"order": "int", "label": "int", "Labeled At": "time"})
    project.source.insert("p", [{"id": n, "predicted_at": ago(minutes=n), "score": 0.9} for n in range(3000)])
    project.source.insert("outcomes", [{"order": n, "label": 1, "Labeled At": ago(minutes=n)} for n in range(3000)])
    project.configure(
        labels={"table": "outcomes", "columns": {"id": "order", "labeled_at": "Labeled At"}}, floors={"precision": 0.5}
    )
    statements = [line for line in project.command("check", *AT_NOON).stdout.splitlines() if "CREATE INDEX" in line]
    assert len(statements) == 4
    project.source.execute(*(statement.replace(" CONCURRENTLY", "") for statement in statements))
    assert "INDEX" not in project.command("check", *AT_NOON).stdout


@pytest.mark.parametrize("engine", ["sqlite", "postgresql", "mariadb", "duckdb", "clickhouse"])
def test_the_source_cannot_be_written(project_on, engine):
    anywhere = project_on(engine)
    anywhere.source.create()
    with pytest.raises(SourceError, match=r"(?i)read.?only"):
        Database(anywhere.configure().settings().models["m"].url, timeout=5).run(
            lambda c: c.execute(sa.text("DROP TABLE p"))
        )


def test_a_missing_driver_gets_its_install_command(project, monkeypatch):
    monkeypatch.setitem(sys.modules, "trino.sqlalchemy.dialect", None)
    monkeypatch.delitem(sa.dialects.registry.impls, "trino", raising=False)
    assert "pip install '.[trino]'" in project.configure(source="trino://me@127.0.0.1:1/x").refusal("check")
