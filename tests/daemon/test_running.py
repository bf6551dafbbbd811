import json
import signal
import subprocess
import time

import pytest
import yaml

from monitor.store.database import Store
from monitor.web.exposition import join
from monitor.worker import Worker
from tests.support import servers
from tests.support.processes import MONITOR, find, free_port, wait_for
from tests.support.project import NOW, Daemon
from tests.support.rig import Rig

SLOW = {
    "sqlite": "(WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n) > id",
    "postgresql": "pg_sleep(60 + id) IS NOT NULL",
    "mariadb": "sleep(60 + id) = 0",
}


def edit(path, change):
    config = yaml.safe_load(path.read_text())
    change(config)
    path.write_text(yaml.safe_dump(config))


def test_postgresql_to_prometheus_and_alertmanager(project_on, inbox, tmp_path):
    rig = Rig(project_on("postgresql"), inbox)
    with servers.Alertmanager(tmp_path, inbox.url) as alertmanager:
        project = rig.configure(
            {"segments": ["label"], "rules": {"r": "id > 3"}, "betas": [0.5]},
            notify=[{"alertmanager": alertmanager.url}],
        )
        with project.daemon() as daemon, servers.Prometheus(tmp_path, daemon.address) as prometheus:

            def precision():
                return [
                    float(one["value"][1]) for one in prometheus.query('classifier_precision{model="m",window="24h"}')
                ]

            wait_for(lambda: precision() == [1])
            rig.flip()
            wait_for(lambda: precision() == [0.5] and inbox.messages)
            text = daemon.get("/metrics").text
            lint = subprocess.run([find("promtool"), "check", "metrics"], input=text, capture_output=True, text=True)
            assert (lint.returncode, lint.stdout + lint.stderr) == (0, "")
            series = [line.rpartition(" ")[0] for line in text.splitlines() if not line.startswith("#")]
            assert len(set(series)) == len(series)
            assert "NaN" not in text

            (before,) = alertmanager.alerts()
            alertmanager.stop(signal.SIGKILL)
            (after,) = wait_for(alertmanager.start().alerts)
            assert (after["labels"], after["startsAt"]) == (before["labels"], before["startsAt"])
            wait_for(lambda: len(inbox.messages) > 1)
            rig.flip()
            wait_for(lambda: inbox.messages[-1]["status"] == "resolved")
    first = inbox.messages[0]
    labels = {
        "alertname": "ClassifierBelowFloor",
        "severity": "warning",
        "model": "m",
        "metric": "precision",
        "window": "24h",
    }
    assert (first["status"], first["commonLabels"]) == ("firing", labels)


@pytest.mark.parametrize("engine", SLOW)
def test_a_hung_or_broken_model_delays_no_other_and_sigterm_ends_it(project_on, inbox, engine):
    project = Rig(project_on(engine), inbox).configure(timeout="5m")
    others = {
        "slow": {"table": "p", "threshold": 0.5, "where": SLOW[engine]},
        "broken": {"table": "nope", "threshold": 0.5},
    }
    edit(project.path, lambda config: config["models"].update(others))
    with project.daemon(wait=False) as daemon:
        wait_for(lambda: (daemon.gauge("monitor_cycles_total", model="m", result="success") or 0) >= 5)
        assert daemon.gauge("monitor_cycles_total", model="slow", result="skipped") >= 2
        assert daemon.gauge("monitor_source_up", model="broken") == 0
        assert daemon.output().count("error   broken") == 1
        began = time.monotonic()
        assert daemon.stop() == 0
        assert time.monotonic() - began < 5
    assert "Traceback" not in daemon.output()
    running = {
        "postgresql": "pg_stat_activity WHERE wait_event = 'PgSleep'",
        "mariadb": "information_schema.processlist WHERE state = 'User sleep'",
    }
    if engine in running:
        wait_for(lambda: not project.source.execute(f"SELECT 1 FROM {running[engine]}"), 5)


@pytest.mark.parametrize("engine", SLOW)
def test_a_slow_statement_times_out(project_on, inbox, engine):
    project = Rig(project_on(engine), inbox).configure({"where": SLOW[engine]}, timeout="1s")
    said = project.refusal("run", "--once", exit_status=1)
    assert any(
        words in said for words in ("no answer within 1s", "statement timeout", "max_statement_time", "execution time")
    )


def test_sighup_reloads_and_a_bad_file_changes_nothing(rig):
    with rig.configure().daemon() as daemon:
        path = rig.project.folder / "monitor.yaml"
        good = path.read_text()
        path.write_text(good + "intervall: 1\n")
        daemon.signal(signal.SIGHUP)
        wait_for(lambda: daemon.gauge("monitor_config_last_reload_successful") == 0)
        rig.flip()
        rig.settle(daemon)

        path.write_text(good.replace("  m:", "  renamed:"))
        daemon.signal(signal.SIGHUP)
        wait_for(lambda: daemon.gauge("classifier_precision", model="renamed") == 0.5)
        wait_for(lambda: sorted(rig.inbox.states()) == ["firing", "firing", "retired"])
        assert (
            daemon.gauge("monitor_config_last_reload_successful"),
            daemon.samples("monitor_source_up", model="m"),
        ) == (1, [])


def test_a_second_daemon_on_sqlite_is_refused_but_readers_are_not(rig):
    project = rig.configure()
    with project.daemon():
        for command in (["run"], ["run", "--once"]):
            assert "another monitor is running" in project.refusal(*command, exit_status=1)
        assert project.json("status")["models"]["m"]["windows"]["24h"]["tp"] == project.history()[0]["tp"] == 100
        project.command("report", "-o", project.folder / "report.html")


def test_no_secret_shows_anywhere(rig, monkeypatch):
    secrets = ["db-p@ss/word", "hook-path", "chat-token", "header-token", "signing-key", "page-token"]
    monkeypatch.setenv("PASSWORD", secrets[0])
    monkeypatch.setenv("MONITOR_LOG_FORMAT", "json")
    dead = f"127.0.0.1:{free_port()}"
    notify = [{"webhook": f"http://{dead}/hook-path"}, {"apprise": f"json://{dead}/chat-token"}]
    notify += [{"webhook": rig.inbox.url, "headers": {"Authorization": "header-token"}, "secret": "signing-key"}]
    project = rig.configure(
        {"source": f"postgresql://reader:${{PASSWORD}}@{dead}/app"}, notify=notify, auth={"token": "page-token"}
    )
    with project.daemon() as daemon:
        wait_for(lambda: rig.inbox.messages and daemon.output().count("receiver ") == 2)
        seen = [
            daemon.get(path, headers={"Authorization": "Bearer page-token"}).text
            for path in ("/", "/metrics", "/api/status")
        ]
        assert "ClassifierSourceDown" in seen[0]
        seen += [file.read_text("latin-1") for file in project.folder.glob("monitor.db*")]
    seen += [daemon.output(), json.dumps(rig.inbox.messages), project.refusal("check", exit_status=1)]
    assert [secret for secret in [*secrets, "p%40ss"] if any(secret in text for text in seen)] == []
    assert {json.loads(line)["level"] for line in daemon.output().splitlines()} == {"info", "warning", "error"}


def test_the_demo_shows_metrics_urls_and_an_alert(tmp_path):
    port = free_port()
    with Daemon([*MONITOR, "demo", "--listen", f"127.0.0.1:{port}"], tmp_path / "log", port, cwd=tmp_path) as demo:
        wait_for(lambda: "Ctrl-C" in demo.output())
        assert all(
            words in demo.output()
            for words in ("precision", f"{demo.url}/metrics", "FIRING ClassifierBelowFloor", "country = br")
        )
        assert 0.01 < demo.gauge("classifier_prevalence", model="fraud", window="7d") < 0.03
        at_risk = {"model": "order_fraud", "alert": "ClassifierAtRisk", "state": "firing"}
        assert wait_for(lambda: demo.gauge("classifier_alert", **at_risk))
        assert demo.gauge("classifier_recall", model="order_fraud", window="24h") > 0.6
        assert wait_for(lambda: "fraud_shadow against fraud" in demo.get("/").text)
        assert all(
            words in demo.get("/?model=fraud").text for words in ("By country", "The model is worse", "restated")
        )
        assert all(
            words in demo.get("/?model=order_fraud").text for words in ("estimated recall", "labels from orders")
        )
    assert [file.name for file in tmp_path.iterdir()] == ["log"]


def test_a_restart_never_shows_zero_alerts_while_one_fires(project):
    project.source.create().add(30, 0.9, 1).add(20, 0.9, 0)
    project.configure(floors={"precision": 0.8}).cycle()
    settings = project.settings()
    worker = Worker(settings.models["m"], store := Store(settings.store))
    assert b"classifier_alerts_firing" not in join(worker.gauges())
    worker.run(settings, NOW)
    assert b'classifier_alerts_firing{model="m",severity="warning"} 1.0' in join(worker.gauges())
    store.close()


def test_a_rejected_message_shows_in_a_gauge(rig):
    rig.inbox.statuses = [400]
    with rig.configure().daemon() as daemon:
        assert daemon.gauge("monitor_notifications_rejected") == 0
        rig.flip()
        wait_for(lambda: daemon.gauge("monitor_notifications_rejected") == 1)
        assert daemon.gauge("monitor_notifications_waiting") == 0
