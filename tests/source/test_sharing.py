"""Reading does no harm to the database's other users, and a stuck model none to the other models."""

import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
import sqlalchemy as sa
import yaml

from monitor.errors import SchemaError, SourceError
from monitor.source.database import Database
from monitor.source.dialects import duckdb, sqlite_file
from monitor.source.limit import ConnectionLimit
from tests.support.processes import NotInstalled, wait_for
from tests.support.project import counts

LOCKS = {"postgresql": "LOCK TABLE p", "mysql": "LOCK TABLES p WRITE"}


@contextmanager
def locked(source):
    with source.engine.connect() as connection:
        connection.exec_driver_sql(LOCKS[source.kind])
        yield


@pytest.mark.parametrize("engine", ["postgresql", "mariadb"])
def test_models_on_a_locked_table_keep_to_a_few_connections_and_starve_no_other(project_on, engine):
    project = project_on(engine)
    project.source.create().add(1, 0.9, 1).create("free")
    models = {f"m{number}": {"table": "p", "threshold": 0.5} for number in range(30)}
    models["free"] = {"table": "free", "threshold": 0.5}
    project.path.write_text(yaml.safe_dump({"source": project.source.url, "interval": "1s", "models": models}))
    others = {
        "postgresql": "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()"
        " AND application_name = 'classifier-monitor'",
        "mysql": "SELECT count(*) - 2 FROM information_schema.processlist WHERE db = database()",
    }[project.source.kind]
    with project.daemon() as daemon:
        with locked(project.source):
            held, before = [], daemon.gauge("monitor_cycles_total", model="free", result="success")

            def free_goes_on():
                time.sleep(0.1)  # The server lists the last of our own looks for a moment after it has ended.
                held.append(project.source.execute(others)[0][0])
                return daemon.gauge("monitor_cycles_total", model="free", result="success") >= before + 4

            wait_for(free_goes_on)
            assert max(held) == 4
        freed_at = time.time()
        # Not all at once: 31 cycles a second are more than a busy machine can keep fresh.
        wait_for(lambda: min(one.value for one in daemon.samples("monitor_last_success_timestamp_seconds")) > freed_at)
        assert {sample.value for sample in daemon.samples("monitor_cycles_total", result="failure")} == {0}


@pytest.mark.parametrize("engine", ["postgresql", "mariadb"])
def test_a_lock_is_not_reported_as_a_missing_grant(project_on, engine):
    project = project_on(engine)
    project.source.create()
    with locked(project.source):
        message = project.configure(timeout="2s").refusal(exit_status=1)
    assert "Look for a long lock" in message
    assert "SELECT" not in message


def test_the_last_connection_is_kept_from_tables_that_were_stuck():
    limit = ConnectionLimit(2)
    for table in "ab":
        with pytest.raises(SourceError), limit.turn(table, timeout=1):
            raise SourceError("stuck")
    with limit.turn("a", timeout=1):
        with pytest.raises(SourceError, match="none of the 2 connections"), limit.turn("b", timeout=0.1):
            pass
        with limit.turn("c", timeout=0.1):
            pass


def test_a_queue_that_moves_is_no_fault_however_long_it_is():
    limit, served = ConnectionLimit(1), []

    def read(number):
        with limit.turn("a", timeout=1):
            served.append(number)
            time.sleep(0.05)

    with ThreadPoolExecutor(40) as pool:
        list(pool.map(read, range(40)))
    assert len(served) == 40


def test_models_on_one_source_cannot_disagree_on_its_connections(project):
    project.top = {
        "models": {"a": {"table": "p", "threshold": 1}, "b": {"table": "p", "threshold": 1, "connections": 9}}
    }
    assert "models.b.connections: models on one source share" in project.configure().refusal()


SLOW = sa.select(sa.text("count(*) FROM p a, p b, p c WHERE a.id + b.id + c.id > 0"))
COMMIT = """
import sqlite3, sys
connection = sqlite3.connect(sys.argv[1], timeout=1, isolation_level=None)
connection.execute("UPDATE p SET label = 0")
"""


def commit_during_a_slow_statement(project):
    """The statement takes several times as long as the writer will wait."""
    project.source.create().add(450, 0.9, 1)
    database, began = Database(project.configure().settings().source, timeout=120), threading.Event()

    def read(connection):
        began.set()
        return connection.scalar(SLOW)

    with ThreadPoolExecutor() as pool:
        reading = pool.submit(database.run, read)
        began.wait()
        subprocess.run([sys.executable, "-c", COMMIT, project.folder / "source.db"], check=True)
        return reading.result()


def test_a_long_read_of_sqlite_lets_a_writer_commit(project):
    assert commit_during_a_slow_statement(project) == 450**3


def test_a_sqlite_file_too_large_to_copy_beside_its_writer_is_refused(project, monkeypatch):
    monkeypatch.setattr(sqlite_file, "LONGEST_COPY_HOLD", -1)
    file = sqlite_file.SQLiteFile(project.folder / "source.db")
    project.source.create()
    monkeypatch.setattr(file, "_let_writer_go_first", lambda: None)
    monkeypatch.setattr(file, "has_waiting_writer", lambda: True)
    with pytest.raises(SchemaError, match="PRAGMA journal_mode = WAL"):
        file.connect_to_copy()


OWNER, READER, GROUP = 40001, 40002, 40003


def as_user(user, work):
    """In a child, which has all that it needs imported."""
    if not (child := os.fork()):
        try:
            os.setgroups([GROUP])
            os.setgid(user)
            os.setuid(user)
            work()
        except SchemaError:
            os._exit(2)
        except BaseException:
            os._exit(1)
        os._exit(0)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


@pytest.mark.filterwarnings("ignore:.*multi-threaded")
@pytest.mark.parametrize(("file_mode", "folder_mode", "reading"), [(0o644, 0o777, 2), (0o664, 0o2775, 0)])
def test_another_users_sqlite_in_wal_mode_stays_writable(request, file_mode, folder_mode, reading):
    if os.geteuid():
        raise NotInstalled("only root can act as two users")
    folder = Path(tempfile.mkdtemp())
    request.addfinalizer(lambda: shutil.rmtree(folder))
    path = folder / "app.db"

    def write(statement="INSERT INTO p VALUES (1)"):
        with closing(sqlite3.connect(path, isolation_level=None)) as connection:
            connection.executescript(statement)

    write("PRAGMA journal_mode = WAL; CREATE TABLE p (id)")
    for one, mode in ((path, file_mode), (folder, folder_mode)):
        os.chown(one, OWNER, GROUP)
        one.chmod(mode)
    assert as_user(READER, lambda: sqlite_file.SQLiteFile(path).connect().execute("SELECT * FROM p")) == reading
    assert as_user(OWNER, write) == 0


WRITE_DUCKDB = """
import duckdb, sys
with duckdb.connect(sys.argv[1]) as connection:
    connection.execute("UPDATE p SET label = 0")
    print(flush=True)
    sys.stdin.read()
"""


def test_a_duckdb_file_can_be_written_while_it_is_read_and_read_while_it_is_open(project_on, monkeypatch):
    project = project_on("duckdb")
    project.source.create().add(2, 0.9, 1)
    monkeypatch.setattr(tempfile, "tempdir", str(scratch := project.folder / "scratch"))
    scratch.mkdir()
    database = Database(project.configure().settings().source, timeout=60)
    command = [sys.executable, "-c", WRITE_DUCKDB, project.folder / "source.duckdb"]

    def start_writer(connection):
        assert connection.exec_driver_sql("SELECT sum(label) FROM p").scalar() == 2
        writer = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert writer.stdout.readline()
        return writer

    with database.run(start_writer) as writer:
        assert counts(project.window()) == {"fp": 2}
        (project.folder / "link.duckdb").symlink_to("source.duckdb")
        assert counts(project.configure(source="duckdb:///link.duckdb").window()) == {"fp": 2}
    assert (writer.returncode, list(scratch.iterdir())) == (0, [])


def test_a_large_duckdb_file_is_only_read_if_nobody_may_write_it(project_on, monkeypatch):
    monkeypatch.setattr(duckdb, "MAX_COPIED_BYTES", 1000)
    project = project_on("duckdb")
    project.source.create().add(2, 0.9, 1)
    assert "chmod a-w" in project.configure().refusal()
    (project.folder / "source.duckdb").chmod(0o444)
    assert counts(project.window()) == {"tp": 2}
