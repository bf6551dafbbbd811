"""The example config on a real Alertmanager."""

import requests

from tests.deploy.tools import DEPLOY, alertmanager_on, rewrite
from tests.support.processes import wait_for

FLOOR = {"model": "m", "metric": "precision", "window": "24h"}
APART = ("model", "metric", "window", "segment", "value", "class", "rule")


def test_a_critical_alert_mutes_only_its_own_warning(tmp_path, inbox):
    hooks = {
        f"- name: {name}\n": f"- {{name: {name}, webhook_configs: [{{url: '{inbox.url}/{name}'}}]}}\n"
        for name in ("chat", "pager")
    }
    changes = hooks | {"group_wait: 30s": "group_wait: 1s"}
    config = rewrite(DEPLOY / "alertmanager/alertmanager.yml", tmp_path / "alertmanager.yml", changes)

    def warning(name, labels):
        return {"alertname": name, "severity": "warning", **labels}

    critical = {"alertname": "ClassifierDegraded", "severity": "critical", **FLOOR}
    muted = [warning("ClassifierBelowFloor", FLOOR), warning("MonitorResultsStale", {"model": "down"})]
    heard = [
        *(warning("ClassifierBelowFloor", FLOOR | {label: "other"}) for label in APART),
        warning("ClassifierUnmeasured", FLOOR | {"reason": "no_verdict"}),
        warning("ClassifierSourceDown", {"model": "down"}),
        warning("MonitorResultsStale", {"model": "m"}),
    ]

    def delivered():
        return {
            (message["receiver"], frozenset(alert["labels"].items()))
            for message in inbox.messages
            for alert in message["alerts"]
        }

    expected = {("pager", frozenset(critical.items())), *(("chat", frozenset(labels.items())) for labels in heard)}
    with alertmanager_on(config, tmp_path) as server:
        alerts = [{"labels": labels} for labels in (critical, *heard, *muted)]
        requests.post(f"{server.url}/api/v2/alerts", json=alerts, timeout=5).raise_for_status()
        wait_for(lambda: delivered() >= expected, 15)
        inhibited = [alert["labels"] for alert in server.get("/api/v2/alerts") if alert["status"]["inhibitedBy"]]
    assert sorted(inhibited, key=lambda labels: labels["alertname"]) == muted
    assert delivered() == expected
