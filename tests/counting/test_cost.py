"""What a cycle asks of the source, counted in statements and minutes and never timed."""

from datetime import timedelta

import pytest
import sqlalchemy as sa

from benchmarks.loads import Load, fill
from monitor.counting.model_counts import ModelCounts
from monitor.errors import SourceError
from monitor.scoring.counts import Outcome
from monitor.scoring.lookback import EVERYTHING
from monitor.source.predictions import Predictions, Scope
from monitor.source.reader import Reader
from tests.support.project import COLUMNS, NOW, ago, counts


@pytest.fixture
def recounted(no_cheap_audit, monkeypatch):
    """The spans of each recount."""
    calls, count = [], Reader.counts
    monkeypatch.setattr(
        Reader, "counts", lambda self, scope, kept: calls.append(scope.spans) or count(self, scope, kept)
    )
    return calls


def whole_lookback(counted):
    return counted.lookback(NOW).counts(EVERYTHING).whole_model.counts().rows


def test_a_label_is_recounted_once_although_it_stays_in_the_overlap(project, recounted):
    project.source.create().add(1, 0.9, None, ago(days=3)).add(300, 0.9, 1, ago(minutes=1), labeled_at=ago(seconds=30))
    counted = ModelCounts(Reader(project.configure(audit="3650d").model()))
    counted.update(NOW)
    project.source.execute("UPDATE p SET label = 1, labeled_at = '2026-03-01 12:00:30'")
    minute, times = int(ago(days=3).timestamp() // 60), []
    for later in range(1, 5):
        recounted.clear()
        counted.update(NOW + timedelta(minutes=later))
        (spans,) = recounted
        times.append(any(start <= minute < end for start, end in spans))
        assert sum(end - start for start, end in spans) < 10
    assert times == [True, False, False, False]


def test_the_audit_counts_its_repairs(project):
    project.source.create().add(1, 0.9, 1).add(1, 0.9, 1, ago(hours=5)).add(300, 0.9, 0, ago(hours=1))
    counted = ModelCounts(Reader(project.configure().model()))
    counted.update(NOW)
    project.source.execute("DELETE FROM p WHERE label = 1")
    assert counted.update(NOW + timedelta(minutes=1)) == 2


def test_an_interrupted_backfill_resumes_where_it_stopped(project, recounted, monkeypatch):
    project.source.create().add(1, 0.9, 1).add(2, 0.9, 1, ago(days=25))
    count = Reader.counts

    def fail_on_the_last(self, scope, kept):
        if scope.spans[0][0] < ago(days=25).timestamp() / 60:
            raise SourceError("gone")
        return count(self, scope, kept)

    with monkeypatch.context() as patch:
        patch.setattr(Reader, "counts", fail_on_the_last)
        project.configure(windows=["30d"]).refusal(exit_status=1)
    reached = recounted[-1][0][0]
    recounted.clear()
    assert counts(project.window()) == {"tp": 3}
    assert recounted[1][0][1] == reached < ago(days=5).timestamp() / 60


@pytest.mark.parametrize("indexed", [(), ("predicted_at", "labeled_at")])
def test_scattered_labels_cost_no_scan_with_indexes_and_two_without(project_on, recounted, indexed):
    project = project_on("postgresql")
    project.source.create(columns=COLUMNS, indexed=indexed).execute(
        "INSERT INTO p SELECT i, t, 0.9, 1, t FROM generate_series(1, 200000) i,"
        " LATERAL (SELECT timestamp '2026-02-01' + i * interval '12 s') AS times(t)",
        "ANALYZE",
    )
    counted = ModelCounts(Reader(project.configure().model()))
    counted.update(NOW)
    project.source.execute("UPDATE p SET label = 0, labeled_at = '2026-03-01 12:00:30' WHERE mod(id, 2000) = 0")
    scans = []

    def note_plan(connection, cursor, statement, parameters, *_):
        if statement.startswith("WITH"):
            scans.extend(
                line
                for (line,) in cursor.execute(f"EXPLAIN {statement}", parameters)
                if "Seq Scan" in line or "Nested" in line
            )

    sa.event.listen(counted.reader.database.engine, "before_cursor_execute", note_plan)
    counted.update(NOW + timedelta(minutes=1))
    assert whole_lookback(counted)[Outcome.FP] == 100
    assert sum("Seq Scan" in line for line in scans) == (0 if indexed else 2)
    assert indexed or not any("Nested" in line for line in scans)


def test_corrections_that_cancel_out_in_total_are_still_seen(project, recounted):
    labeled = {"at": ago(days=3), "labeled_at": ago(seconds=10)}
    project.source.create().add(1, 0.9, 1, **labeled).add(1, 0.1, 0, **labeled)
    counted = ModelCounts(Reader(project.configure(audit="3650d").model()))
    counted.update(NOW)
    project.source.execute("UPDATE p SET label = 1 - label")
    counted.update(NOW + timedelta(minutes=1))
    assert (whole_lookback(counted).wrong.tolist(), whole_lookback(counted).total) == ([1, 1], 2)


def test_backdated_rows_in_a_new_time_format_are_found_within_the_audit(project, recounted):
    project.source.create(indexed=["predicted_at", "labeled_at"]).add(1, 0.9, 1)
    project.configure(audit="9m", windows=["30d"]).cycle()
    for day in range(1, 30):
        project.source.add(1, 0.9, 1, int(ago(days=day).timestamp()))
    assert [project.window(minutes=minutes)["tp"] for minutes in range(1, 10)][-1] == 30


@pytest.mark.parametrize("engine", ["postgresql", "mariadb"])
def test_ids_that_rise_with_time_give_the_same_counts_as_a_run(project_on, engine):
    project = project_on(engine)
    project.source.create(indexed=["id", "predicted_at"]).create(
        "l", {"id": "int", "label": "int", "labeled_at": "time"}, ["id"]
    )
    project.source.insert("p", [{"id": n, "predicted_at": ago(minutes=2000 - n), "score": 0.9} for n in range(2000)])
    project.source.insert("l", [{"id": n, "label": 1, "labeled_at": ago(minutes=2)} for n in range(2000)])
    project.source.insert("l", [{"id": n, "label": 0, "labeled_at": ago(minutes=1)} for n in (0, 559, 560, 1999)])
    reader, end = Reader(project.configure(labels={"table": "l"}).settings().models["m"]), int(NOW.timestamp() // 60)
    assert (
        reader._with_id_run(Scope([(end - 1440, end)], NOW)).id_run
        == {"postgresql": (560, 1999), "mariadb": None}[engine]
    )
    window = project.window()
    assert (counts(window), window["average_precision"]) == ({"tp": 1438, "fp": 2}, pytest.approx(1438 / 1440))


def test_many_ranges_of_a_filtered_table_are_found_by_the_index(project_on):
    project = project_on("postgresql")
    fill(project.source, Load(rows=200_000))
    reader, end = Reader(project.configure(where="abs(score) < 2").model()), int(NOW.timestamp() // 60)
    scope = Scope([(start, start + 1) for start in range(end - 40_000, end, 100)], NOW)
    explain = (
        f"EXPLAIN {reader.database.as_sql(Predictions(reader.schema, scope).candidates(sa.text('score')).limit(9))}"
    )
    plan = "\n".join(reader.database.run(lambda connection: connection.exec_driver_sql(explain).scalars().all()))
    assert "Index Cond" in plan and "Join Filter" not in plan


@pytest.mark.parametrize(("engine", "indexed"), [("mariadb", True), ("postgresql", False)])
def test_hundreds_of_separate_minutes_are_each_found(project_on, engine, indexed):
    """These two have a test of their own for many ranges, since a plain OR costs each row hundreds of comparisons."""
    project, end = project_on(engine), int(NOW.timestamp() // 60)
    fill(project.source, Load(engine=engine, rows=2880, days=1, indexed=indexed))
    spans = [(minute, minute + 1 + minute % 2) for minute in range(end - 1400, end - 100, 5)]
    groups = Reader(project.configure().model()).counts(Scope(spans, NOW), {})
    assert set(groups.keys["minute"]) == {minute for span in spans for minute in range(*span)}
