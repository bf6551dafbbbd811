"""ClickHouse through its HTTP driver, as users with and without the right to change settings."""

import re
import signal
import time
from datetime import timedelta

import pytest

from monitor.errors import SourceError
from tests.support.processes import wait_for
from tests.support.project import NOW, InProcess, ago, counts

either_user = pytest.mark.parametrize("user", ["default", "restricted"])
COLUMNS = "id Int64, predicted_at DateTime('UTC') DEFAULT '2026-03-01 10:00:00', score Float32 DEFAULT 0.9"


@pytest.fixture
def project(project_on):
    return project_on("clickhouse")


def as_user(project, user, **model):
    return project.configure(source=project.source.url.replace("default@", f"{user}@"), **model)


def replace_a_row(project):
    project.source.execute(
        f"CREATE TABLE p ({COLUMNS}, label Nullable(Int8)) ENGINE = ReplacingMergeTree ORDER BY id",
        "SYSTEM STOP MERGES p",
        "INSERT INTO p (id, label) VALUES (1, 0), (2, 0), (3, NULL)",
        "INSERT INTO p (id, label) VALUES (1, 1), (3, 1)",
        "CREATE VIEW v AS SELECT * FROM p",
        "CREATE TABLE d AS p ENGINE = Distributed(two_shards, currentDatabase(), p)",
    )


@either_user
def test_replaced_rows_are_not_counted(project, user):
    replace_a_row(project)
    assert counts(as_user(project, user).window()) == {"tp": 2, "fp": 1}
    assert counts(as_user(project, user, table="d").window()) == {"tp": 4, "fp": 2}
    assert counts(as_user(project, user, table=None, query="SELECT * FROM p FINAL").window()) == {"tp": 2, "fp": 1}


@pytest.mark.parametrize("model", [{"table": "v"}, {"table": None, "query": "SELECT * FROM p"}])
def test_a_view_or_query_gets_final_or_is_refused(project, model):
    replace_a_row(project)
    assert counts(project.configure(**model).window()) == {"tp": 2, "fp": 1}
    assert ".p without FINAL" in as_user(project, "restricted", **model).refusal()


@either_user
@pytest.mark.parametrize("window_by", ["prediction", "label"])
def test_labels_in_a_second_distributed_table(project, user, window_by):
    project.source.execute(
        f"CREATE TABLE p0 ({COLUMNS}) ENGINE = MergeTree ORDER BY id",
        "CREATE TABLE l0 (id Int64, label Int8, labeled_at DateTime('UTC')) ENGINE = MergeTree ORDER BY id",
        "INSERT INTO p0 (id) VALUES (1), (2), (3)",
        "INSERT INTO l0 VALUES (1, 1, '2026-03-01 11:00:00'), (2, 0, '2026-03-01 11:00:00')",
        *(
            f"CREATE TABLE {name} AS {name}0 ENGINE = Distributed(two_shards, currentDatabase(), {name}0)"
            for name in "pl"
        ),
    )
    window = as_user(project, user, labels={"table": "l"}, window_by=window_by, partial_labels="trust").window()
    assert counts(window) == {"tp": 2, "fp": 2} | ({"unlabeled": 2} if window_by == "prediction" else {})
    project.command("backtest", "m", "--now", NOW.isoformat())


@either_user
def test_materialized_and_alias_columns_are_found(project, user):
    project.source.execute(
        f"CREATE TABLE p ({COLUMNS}, label Int8 MATERIALIZED id % 2, shop String ALIAS toString(id))"
        " ENGINE = MergeTree ORDER BY id",
        "INSERT INTO p (id) VALUES (1), (2), (3)",
    )
    window = as_user(project, user, segments=["shop"]).window()
    assert (counts(window), set(window["segments"]["shop"])) == ({"tp": 2, "fp": 1}, {"1", "2", "3"})


def test_a_restricted_user_gets_the_same_curves_of_a_large_table(project):
    project.source.execute(
        f"CREATE TABLE p ({COLUMNS}, label Int8) ENGINE = MergeTree ORDER BY id",
        "INSERT INTO p SELECT number, toDateTime('2026-03-01', 'UTC') + number % 36000,"
        " cityHash64(number) % 100000 / 1e5 AS score, cityHash64(number, 1) % 1000 < score * 100 FROM numbers(100000)",
    )
    windows = [as_user(project, user).window() for user in ("default", "restricted")]
    assert windows[0]["roc_auc"] == windows[1]["roc_auc"] == pytest.approx(0.675, abs=0.02)


def test_limits_in_a_profile_cut_no_result_short(project):
    project.source.create()
    for hours in range(1, 6):
        project.source.add(1, 0.9, 1, ago(hours=hours))
    assert counts(as_user(project, "truncating").window()) == {"tp": 5}
    assert "Limit for result exceeded" in as_user(project, "breaking_off").refusal(exit_status=1)
    assert "`join_default_strictness = ANY`" in as_user(project, "restricted_and_lossy").refusal()


@either_user
def test_a_hung_server_is_left_at_the_timeout_and_its_query_is_killed(project, clickhouse, user):
    project.source.create().add(1, 0.9, 1)
    as_user(project, user, timeout="1s")
    cycles = InProcess(project)
    cycles.run(NOW)
    logged, began = len(clickhouse.output()), time.monotonic()
    clickhouse.signal(signal.SIGSTOP)
    try:
        with pytest.raises(SourceError, match="no answer within 1s"):
            cycles.run(NOW + timedelta(minutes=1))
    finally:
        clickhouse.signal(signal.SIGCONT)
    assert time.monotonic() - began < 30  # The driver by itself would wait for 300.
    wait_for(lambda: "classifier-monitor-" in clickhouse.output()[logged:])


def test_a_query_that_a_restricted_user_cannot_limit_is_killed(project, clickhouse):
    project.source.create().add(1, 0.9, 1)
    as_user(project, "restricted", timeout="1s", where="sleepEachRow(2.9) + sleepEachRow(2.8) = 0")
    assert "no answer within 1s" in project.refusal(exit_status=1)
    killed = wait_for(lambda: re.findall("KILL QUERY WHERE query_id = '(.*)'", clickhouse.output()))[-1]
    assert re.search(f"^{killed} (SELECT|WITH)", clickhouse.output(), re.MULTILINE)
