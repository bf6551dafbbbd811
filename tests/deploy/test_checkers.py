"""Each file passes its checker, and fails it once a mistake is put in."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from tests.deploy.tools import DEPLOY, Refused, rewrite, run, tool

_GRAFANA_TYPES = """
import type {Dashboard, FieldConfig, Panel, GraphFieldConfig} from '@grafana/schema';
import type {Options as stat} from '@grafana/schema/dist/esm/raw/composable/stat/panelcfg/x/StatPanelCfg_types.gen';
import type {Options as table} from '@grafana/schema/dist/esm/raw/composable/table/panelcfg/x/TablePanelCfg_types.gen';
import type {Options as timeseries}
  from '@grafana/schema/dist/esm/raw/composable/timeseries/panelcfg/x/TimeSeriesPanelCfg_types.gen';

// JSON holds an enum's value, and not its member.
type Json<T> = T extends string ? `${T}` : T extends object ? {[K in keyof T]: Json<T[K]>} : T;
"""


def dockerfile(deploy):
    run("hadolint", deploy / "Dockerfile")


def compose(deploy):
    run("sh", deploy / "compose/make-env")
    run("docker-compose", "-f", deploy / "compose/compose.yaml", "config", "--quiet")


def kubernetes(deploy):
    (built := deploy / "built.yaml").write_text(run("kustomize", "build", deploy / "kubernetes").stdout)
    report = run("kubernetes-validate", "--strict", built).stdout
    if "WARN" in report:  # All that it gives for a kind that it does not know.
        raise Refused(report)


def systemd(deploy):
    unit = deploy / "systemd/classifier-monitor.service"
    rewrite(unit, unit, {"/opt/classifier-monitor/bin": Path(sys.executable).parent})
    run("systemd-analyze", "verify", "--recursive-errors=no", unit)
    run("systemd-analyze", "security", "--offline=true", "--threshold=15", unit)


def rules(deploy):
    run("promtool", "check", "rules", "--lint-fatal", deploy / "prometheus/rules.yml")
    run("promtool", "test", "rules", deploy / "prometheus/rules.test.yml")


def scrape_configs(deploy):
    for name in ("compose/prometheus.yml", "prometheus/scrape-kubernetes.yml"):
        run("promtool", "check", "config", "--syntax-only", deploy / name)


def alertmanager(deploy):
    run("amtool", "check-config", deploy / "alertmanager/alertmanager.yml")


def dashboard(deploy):
    """The dashboard's type leaves options and styles open, so each is also held against its panel's own type."""
    board = json.loads((deploy / "grafana/dashboard.json").read_text())
    values = [("Dashboard", board)]
    for panel in (panel for panel in board["panels"] if panel["type"] != "row"):
        fields = panel["fieldConfig"]
        values += [("Panel", panel), (f"Partial<{panel['type']}>", panel["options"])]
        values.append(("GraphFieldConfig", fields["defaults"].get("custom", {})))
        for change in (change for override in fields["overrides"] for change in override["properties"]):
            custom, _, key = change["id"].rpartition(".")
            values.append(("GraphFieldConfig" if custom else "FieldConfig", {key: change["value"]}))
    lines = (f"const v{at}: Json<{type_}> = {json.dumps(value)};\n" for at, (type_, value) in enumerate(values))
    (deploy / "dashboard.ts").write_text(_GRAFANA_TYPES + "".join(lines))
    modules = next((up for up in Path(tool("tsc")).resolve().parents if up.name == "node_modules"), None)
    assert modules, "tsc must come from the node_modules that holds @grafana/schema"
    (deploy / "node_modules").symlink_to(modules)
    run("tsc", "--noEmit", "--strict", "--skipLibCheck", "--module", "preserve", "dashboard.ts", cwd=deploy)


MISTAKES = [
    (dockerfile, "Dockerfile", "USER 10001:10001", "USER root", "DL3002"),
    (compose, "compose/compose.yaml", "read_only:", "readonly:", "readonly"),
    (kubernetes, "kubernetes/deployment.yaml", "readOnlyRootFilesystem", "readOnlyRoot", "readOnlyRoot"),
    (kubernetes, "kubernetes/disruption-budget.yaml", "policy/v1", "policy/v9", "WARN"),
    (systemd, "systemd/classifier-monitor.service", "ProtectHome", "ProtectHouse", "ProtectHouse"),
    (systemd, "systemd/classifier-monitor.service", "CapabilityBoundingSet=\n", "", "exposure level"),
    (rules, "prometheus/rules.yml", "annotations:", "notes:", "notes"),
    (rules, "prometheus/rules.yml", "by (job, model)", "by (job, model, instance)", "FAILED"),
    (rules, "prometheus/rules.yml", "60 + 3", "3", 'model="fast"'),
    (rules, "prometheus/rules.yml", "[3m]", "[30s]", "FAILED"),
    (rules, "prometheus/rules.yml", "[3m]", "[10m]", "FAILED"),
    (scrape_configs, "compose/prometheus.yml", "credentials_file", "credential_file", "credential_file"),
    (scrape_configs, "prometheus/scrape-kubernetes.yml", "names:", "hosts:", "hosts"),
    (alertmanager, "alertmanager/alertmanager.yml", "equal:", "equals:", "equals"),
    (dashboard, "grafana/dashboard.json", '"noValue"', '"noValues"', "noValues"),
    (dashboard, "grafana/dashboard.json", '"spanNulls"', '"spanNull"', "spanNull"),
    (dashboard, "grafana/dashboard.json", '"graphMode": "none"', '"graphMode": "never"', "never"),
    (dashboard, "grafana/dashboard.json", "custom.fillBelowTo", "custom.fillBelow", "fillBelow"),
]


@pytest.fixture
def deploy(tmp_path):
    return shutil.copytree(DEPLOY, tmp_path / "deploy", ignore=shutil.ignore_patterns(".env"))


@pytest.mark.parametrize("check", list(dict.fromkeys(check for check, *_ in MISTAKES)))
def test_the_shipped_file_passes(deploy, check):
    check(deploy)


@pytest.mark.parametrize(("check", "name", "right", "wrong", "complaint"), MISTAKES)
def test_a_mistake_is_caught(deploy, check, name, right, wrong, complaint):
    rewrite(deploy / name, deploy / name, {right: wrong})
    with pytest.raises(Refused, match=complaint):
        check(deploy)
