"""PostgreSQL as it is really set up."""

import re
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa

from tests.support import servers
from tests.support.processes import free_port, wait_for
from tests.support.project import COLUMNS, Project, counts


@pytest.fixture
def project(project_on):
    return project_on("postgresql")


def test_the_advised_indexes_can_be_made_on_a_partitioned_table_and_are_then_found(project):
    project.source.execute(
        "CREATE TABLE p (predicted_at timestamp, score real, label int, labeled_at timestamp)"
        " PARTITION BY RANGE (predicted_at)",
        "CREATE TABLE february PARTITION OF p FOR VALUES FROM ('2026-02-01') TO ('2026-03-01')",
        "CREATE TABLE \"March\" PARTITION OF p FOR VALUES FROM ('2026-03-01') TO ('2026-04-01')",
        "CREATE INDEX ON february (labeled_at)",
        "INSERT INTO p VALUES ('2026-03-01 10:00', 0.9, 1, '2026-03-01 11:00')",
    )
    advised = re.findall("CREATE INDEX .*", project.configure().command("check", exit_status=3).stdout)
    assert len(advised) == 6
    with project.source.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        for statement in advised:
            connection.exec_driver_sql(statement)
    assert "CREATE INDEX" not in project.command("check", exit_status=3).stdout
    assert counts(project.window()) == {"tp": 1}


def test_grants_on_columns_are_enough_and_a_missing_one_is_named(project, postgresql):
    role = f"reader_{uuid.uuid4().hex}"
    postgresql.execute(f"CREATE ROLE {role} LOGIN")
    project.source.create(columns=COLUMNS | {"card": "text"}, indexed=["predicted_at"]).add(2, 0.9, 1)
    project.configure(source=str(sa.make_url(project.source.url).set(username=role)))
    assert "Grant this user SELECT" in project.refusal(exit_status=1)
    project.source.execute(f"GRANT SELECT (predicted_at, score, label) ON p TO {role}")
    assert "may not read 'labeled_at'" in project.refusal()
    project.source.execute(f"GRANT SELECT (labeled_at) ON p TO {role}")
    assert counts(project.window()) == {"tp": 2}
    assert "(predicted_at)" not in project.command("check", exit_status=3).stdout


def test_a_url_may_list_several_hosts(project, postgresql):
    project.source.create().add(2, 0.9, 1)
    hosts = f"127.0.0.1:{free_port()},127.0.0.1:{postgresql.port}"
    url = f"postgresql://postgres@{hosts}/{sa.make_url(project.source.url).database}?target_session_attrs=any"
    project.top = {"store": url}
    assert counts(project.configure(source=url).window()) == {"tp": 2}


def test_the_servers_settings_change_no_result(project):
    database = sa.make_url(project.source.url).database
    project.source.create(columns=COLUMNS | {"day": "date"}).add(2, 0.9, 1, day="2026-03-01")
    for setting in ("DateStyle = 'German'", "extra_float_digits = -15", "standard_conforming_strings = off"):
        project.source.execute(f"ALTER DATABASE {database} SET {setting}")
    assert counts(project.configure(segments=["day"]).window()["segments"]["day"]["2026-03-01"]) == {"tp": 2}


def test_a_statement_that_a_standby_cancels_is_tried_again(tmp_path):
    with (
        servers.PostgreSQL() as primary,
        servers.PostgreSQL(["max_standby_streaming_delay=0"], standby_of=primary) as standby,
        ThreadPoolExecutor() as pool,
    ):
        project = Project(tmp_path, primary.url.render_as_string())
        project.source.create().add(2, 0.9, 1).execute("CREATE TABLE nap AS SELECT 60 AS seconds")
        wait_for(lambda: standby.execute("SELECT * FROM nap"), ignoring=sa.exc.DBAPIError)
        project.configure(source=str(standby.url), where="(SELECT pg_sleep(seconds) IS NOT NULL FROM nap)")
        cycle = pool.submit(project.window)
        wait_for(lambda: standby.execute("SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'"))
        project.source.execute("LOCK nap", "UPDATE nap SET seconds = 0")
        assert counts(cycle.result()) == {"tp": 2}
        assert "conflict with recovery" in standby.output()
