"""The Compose stack's files, run as plain processes with only their addresses, paths and scrape interval changed."""

import json
import os
import shutil
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest
import sqlalchemy as sa

from tests.deploy.tools import DEPLOY, Refused, alertmanager_on, prometheus_on, read_yaml, rewrite, run
from tests.support.processes import MONITOR, free_port, wait_for
from tests.support.project import Daemon
from tests.support.servers import PostgreSQL

COMPOSE = DEPLOY / "compose"

pytestmark = pytest.mark.xdist_group("compose")


def make_env(folder):
    run("sh", shutil.copy(COMPOSE / "make-env", folder))
    return folder / ".env"


def resolve(env_file):
    words = ("-f", COMPOSE / "compose.yaml", "--env-file", env_file, "config", "--format", "json")
    return json.loads(run("docker-compose", *words, env={"PATH": os.environ["PATH"]}).stdout)["services"]


@pytest.fixture(scope="module")
def services(tmp_path_factory):
    return resolve(make_env(tmp_path_factory.mktemp("env")))


def mounted(service):
    return {volume["target"]: Path(volume["source"]) for volume in service["volumes"] if volume["type"] == "bind"}


@pytest.fixture(scope="module")
def stack(services, tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("stack"), free_port()
    environment = services["monitor"]["environment"]
    with ExitStack() as running:
        postgres = running.enter_context(PostgreSQL())
        [seed] = mounted(services["postgres"]).values()
        login = ("-h", "127.0.0.1", "-p", postgres.port, "-U", "postgres")
        run(
            "psql",
            *login,
            "-X",
            "-v",
            "ON_ERROR_STOP=1",
            "-f",
            seed,
            env=os.environ | services["postgres"]["environment"],
        )

        [config] = mounted(services["alertmanager"]).values()
        alertmanager = running.enter_context(alertmanager_on(rewrite(config, folder / "alertmanager.yml", {}), folder))

        files = mounted(services["prometheus"])
        (folder / "token").write_text(environment["MONITOR_TOKEN"])
        changes = {
            "monitor:9750": f"127.0.0.1:{port}",
            "alertmanager:9093": alertmanager.address,
            "/etc/prometheus/rules.yml": files["/etc/prometheus/rules.yml"],
            f"/run/secrets/{services['prometheus']['secrets'][0]['source']}": folder / "token",
            "15s": "1s",
        }
        config = rewrite(files["/etc/prometheus/prometheus.yml"], folder / "prometheus.yml", changes)
        prometheus = running.enter_context(prometheus_on(config, folder))

        changes = {
            "postgres:5432": f"127.0.0.1:{postgres.port}",
            "0.0.0.0:9750": f"127.0.0.1:{port}",
            "alertmanager:9093": alertmanager.address,
        }
        rewrite(mounted(services["monitor"])["/data/monitor.yaml"], folder / "monitor.yaml", changes)
        daemon = Daemon([*MONITOR, "run"], folder / "monitor.log", port, cwd=folder, env=os.environ | environment)
        running.enter_context(daemon)
        yield SimpleNamespace(postgres=postgres, alertmanager=alertmanager, prometheus=prometheus, daemon=daemon)


def test_it_will_not_start_without_each_password(tmp_path):
    lines = make_env(tmp_path).read_text().splitlines()
    for line in lines:
        (partial := tmp_path / "partial.env").write_text("\n".join(set(lines) - {line}))
        with pytest.raises(Refused, match=line.partition("=")[0]):
            resolve(partial)


def test_passwords_are_random_private_and_kept(tmp_path):
    first = make_env(tmp_path).read_text()
    passwords = {line.partition("=")[2] for line in first.splitlines()}
    assert [len(password) for password in passwords] == [48] * 5
    assert (tmp_path / ".env").stat().st_mode & 0o777 == 0o600
    assert make_env(tmp_path).read_text() == first


def test_ports_are_on_loopback_and_mounted_files_exist(services):
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", ())} == {"127.0.0.1"}
    assert all(source.is_file() for service in services.values() for source in mounted(service).values())
    assert Path(services["monitor"]["build"]["context"], services["monitor"]["build"]["dockerfile"]).is_file()


def test_grafana_is_pointed_at_the_dashboard_and_at_prometheus(services):
    home = services["grafana"]["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"]
    assert mounted(services["grafana"])[home] == DEPLOY / "grafana/dashboard.json"
    assert read_yaml(COMPOSE / "grafana-dashboards.yml")["providers"][0]["options"]["path"] == str(Path(home).parent)
    url = read_yaml(COMPOSE / "grafana-datasources.yml")["datasources"][0]["url"]
    assert url == f"http://prometheus:{services['prometheus']['ports'][0]['target']}"


def test_the_simulated_fault_reaches_alertmanager(stack):
    def states():
        alerts = stack.alertmanager.get("/api/v2/alerts")
        return {(one["labels"]["alertname"], one["labels"]["metric"]): one["status"]["state"] for one in alerts}

    expected = {("ClassifierDegraded", "precision"): "active", ("ClassifierBelowFloor", "precision"): "suppressed"}
    wait_for(lambda: states() == expected)


def test_prometheus_scrapes_with_the_token(stack):
    assert stack.daemon.get("/metrics").status_code == 401
    query = 'classifier_precision{job="classifier-monitor"}'
    found = wait_for(lambda: stack.prometheus.get("/api/v1/query", query=query)["data"]["result"])
    precision = {one["metric"]["window"]: float(one["value"][1]) for one in found}
    assert precision["1h"] < precision["24h"] < 0.75 < precision["7d"]
    groups = stack.prometheus.get("/api/v1/rules")["data"]["groups"]
    assert groups and not [rule for group in groups for rule in group["rules"] if rule["health"] == "err"]


def test_the_health_check_passes(services, stack):
    _, _, *words = services["monitor"]["healthcheck"]["test"]
    assert "127.0.0.1:9750" in words[-1]
    run(MONITOR[0], *(word.replace("127.0.0.1:9750", stack.daemon.address) for word in words))


@pytest.mark.parametrize(
    ("role", "database", "statement"),
    [
        ("reader", "simulated", "DELETE FROM predictions"),
        ("reader", "simulated", "CREATE TABLE other (id int)"),
        ("reader", "monitor", "SELECT 1"),
        ("monitor", "simulated", "SELECT 1"),
    ],
)
def test_each_role_can_do_no_more_than_it_needs(stack, role, database, statement):
    engine = sa.create_engine(stack.postgres.url.set(username=role, database=database), poolclass=sa.NullPool)
    with pytest.raises(sa.exc.DBAPIError, match="permission denied"), engine.connect() as connection:
        connection.exec_driver_sql(statement)


def test_both_roles_have_passwords(stack):
    roles = stack.postgres.execute("SELECT rolname FROM pg_authid WHERE rolpassword IS NOT NULL ORDER BY 1")
    assert roles == [("monitor",), ("reader",)]
