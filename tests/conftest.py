import os
from importlib.util import find_spec

import pytest

from monitor import redaction
from monitor.counting import tracker
from tests.support import servers
from tests.support.network import Inbox
from tests.support.processes import NotInstalled
from tests.support.project import Project

ENGINES = ("sqlite", "postgresql", "mariadb", "duckdb", "clickhouse", "trino")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """A test that lacks a program skips, unless MONITOR_TESTS_REQUIRE_ALL is set."""
    report = yield
    if call.excinfo and call.excinfo.errisinstance(NotInstalled) and not os.environ.get("MONITOR_TESTS_REQUIRE_ALL"):
        report.outcome, report.longrepr = "skipped", ("tests", 0, str(call.excinfo.value))
    return report


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.get_closest_marker("last") is not None)


def _need(module, extra):
    if not find_spec(module):
        raise NotInstalled(f"{module} is not installed: pip install {extra}")


@pytest.fixture(autouse=True)
def no_earlier_secrets(monkeypatch):
    """A process masks every secret that it has met, so one test's password would garble another's message."""
    monkeypatch.setattr(redaction, "_secrets", [])
    monkeypatch.setattr(redaction, "_sql_pieces", set())


@pytest.fixture(scope="session")
def postgresql():
    with servers.PostgreSQL() as server:
        yield server


@pytest.fixture(scope="session")
def mariadb():
    with servers.MariaDB() as server:
        yield server


@pytest.fixture(scope="session")
def trino(tmp_path_factory, postgresql):
    _need("trino", "'.[trino]'")
    with servers.Trino(tmp_path_factory.mktemp("trino"), postgresql.new_database()).running() as cluster:
        yield cluster


@pytest.fixture(scope="session")
def clickhouse(tmp_path_factory):
    _need("chdb", "'.[clickhouse]' chdb")
    with servers.ClickHouse(tmp_path_factory.mktemp("clickhouse")) as server:
        yield server


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture
def project_on(request, tmp_path):
    def make(engine):
        if engine == "sqlite":
            return Project(tmp_path)
        if engine == "duckdb":
            return Project(tmp_path, f"duckdb:///{tmp_path / 'source.duckdb'}")
        return Project(tmp_path, request.getfixturevalue(engine).new_database())

    return make


@pytest.fixture(params=ENGINES)
def anywhere(request, project_on):
    """A project on each engine in turn. These are the conformance tests."""
    return project_on(request.param)


@pytest.fixture
def inbox():
    with Inbox() as server:
        yield server


@pytest.fixture
def no_cheap_audit(monkeypatch):
    """Else a table as small as a test's would be audited whole in every cycle."""
    monkeypatch.setattr(tracker, "CHEAP_ROWS", 0)
