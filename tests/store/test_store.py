import json
import sqlite3
from contextlib import closing
from datetime import timedelta
from types import SimpleNamespace

import psutil
import pytest
import sqlalchemy as sa
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.migration import MigrationContext

from monitor.results.documents import record_json
from monitor.store import tables
from monitor.store.database import Store
from monitor.store.history import Selection, read_history, read_history_as_json
from monitor.store.states import Superseded
from tests.support.project import NOW, InProcess


@pytest.fixture(params=["sqlite", "postgresql"])
def stored(request, project):
    project.source.create().add(30, 0.9, 1).add(20, 0.9, 0)
    if request.param == "postgresql":
        project.top = {"store": request.getfixturevalue("postgresql").new_database()}
    return project.configure(floors={"precision": 0.8})


@pytest.fixture
def store(stored):
    store = Store(stored.settings().store).open()
    yield store
    store.close()


def test_the_migrations_make_the_tables_that_the_code_uses(store):
    with store.transaction() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": tables.VERSION_TABLE})
        assert (compare_metadata(context, tables.metadata), context.get_current_revision()) == ([], tables.REVISION)


def test_a_store_from_a_newer_release_is_refused(stored, store):
    with store.transaction() as connection:
        connection.exec_driver_sql(f"UPDATE {tables.VERSION_TABLE} SET version_num = '9999'")
    for words in (["run", "--once"], ["status"], ["check"]):
        assert "newer release" in stored.refusal(*words, exit_status=1)


def test_a_shared_store_is_not_migrated_under_a_daemon_of_an_earlier_release(project, postgresql):
    project.source.create()
    project.top = {"store": postgresql.new_database()}
    store, config = Store(project.configure().settings().store), Config()
    config.set_main_option("script_location", "monitor.migrations:.")
    with closing(store), store.transaction() as connection:
        config.attributes["connection"] = connection
        command.upgrade(config, "0001")
        connection.exec_driver_sql("INSERT INTO monitor_replicas VALUES ('old', '[]', now() + interval '1 hour')")
    assert "Stop all of those first" in project.refusal(exit_status=1)
    with closing(store), store.transaction() as connection:
        connection.exec_driver_sql("DELETE FROM monitor_replicas")
    project.cycle()


def test_a_former_owner_cannot_write(stored, store):
    former, present = (InProcess(stored, store) for _ in range(2))
    present.run(NOW)
    with pytest.raises(Superseded):
        former.run(NOW + timedelta(minutes=1))
    assert len(stored.recorded()) == 1


def test_a_repeated_cycle_leaves_one_history_row_and_one_incident(stored, store):
    stored.cycle()
    stored.cycle()
    with store.transaction() as connection:
        incidents = connection.scalar(sa.select(sa.func.count()).select_from(tables.incidents))
    assert (len(stored.recorded()), incidents) == (1, 1)


def test_history_thins_after_a_week_and_ends_at_the_retention(stored):
    stored.top["retention"] = "20d"
    for minutes, threshold in ((0, 0.5), (1, 0.5), (2, 0.6), (3, 0.6), (60, 0.6)):
        stored.configure(threshold=threshold).cycle(minutes=minutes)
    stored.cycle(days=8)
    assert [row["evaluated_at"][8:16] for row in stored.recorded()] == ["01T12:00", "01T12:02", "01T13:00", "09T12:00"]
    stored.cycle(days=21)
    assert len(stored.recorded()) == 2


@pytest.mark.parametrize(("file_system", "mode"), [("ext4", "wal"), ("nfs4", "delete"), ("fuse.sshfs", "delete")])
def test_a_store_on_a_network_file_system_leaves_wal_mode(project, monkeypatch, file_system, mode):
    project.source.create().add(1, 0.9, 1)
    project.configure().cycle()
    mounts = [
        SimpleNamespace(mountpoint="/", fstype="xfs"),
        SimpleNamespace(mountpoint=str(project.folder), fstype=file_system),
    ]
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: mounts)
    project.cycle(minutes=1)
    with closing(sqlite3.connect(project.folder / "monitor.db")) as connection:
        assert connection.execute("PRAGMA journal_mode").fetchone() == (mode,)
    assert len(project.recorded()) == 2


def test_history_as_json_is_what_its_records_give(stored, store):
    stored.cycle()
    records, documents = (read(store, "m", Selection()) for read in (read_history, read_history_as_json))
    assert len(records) == 2 and records[-1].limits
    assert json.dumps(documents) == json.dumps([record_json(record) for record in records])
