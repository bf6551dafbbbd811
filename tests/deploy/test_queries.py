"""The dashboard's and the rules' queries, on a real Prometheus that scrapes the demo."""

import json
import re
import signal
from string import Template

import pytest
import yaml

from monitor.results.alerts import AlertName
from tests.deploy.tools import DEPLOY, read_yaml
from tests.support.network import Inbox
from tests.support.processes import MONITOR, free_port, wait_for
from tests.support.project import Daemon
from tests.support.servers import Prometheus

BOARD = json.loads((DEPLOY / "grafana/dashboard.json").read_text())
PANELS = [panel for panel in BOARD["panels"] if panel["type"] != "row"]
VARIABLES = {variable["name"]: variable for variable in BOARD["templating"]["list"]}
RULES, STAND_INS = (group["rules"] for group in read_yaml(DEPLOY / "prometheus/rules.yml")["groups"])
CHOSEN = {"model": "fraud", "window": "24h", "segment": "country", "metric": "flag_rate", "__rate_interval": "1m"}

pytestmark = pytest.mark.xdist_group("queries")


def fill(query, **chosen):
    return Template(query).substitute(CHOSEN | chosen)


@pytest.fixture(scope="module")
def prometheus(tmp_path_factory):
    """The demo gains a receiver and more floors, so that every family has samples."""
    folder, port = tmp_path_factory.mktemp("queries"), free_port()
    path = folder / "demo/monitor.yaml"
    demo = Daemon(
        [*MONITOR, "demo", "-c", path, "--listen", f"127.0.0.1:{port}"], folder / "demo.log", port, wait=False
    )
    with Prometheus(folder, demo.address) as server, Inbox() as inbox, demo:
        wait_for(lambda: demo.get("/readyz").ok, 120)
        config = yaml.load(path.read_text(), yaml.BaseLoader) | {"notify": [{"webhook": inbox.url}]}
        config["models"]["fraud"]["floors"] = [
            *({"metric": metric, "min": 0.7} for metric in ("precision", "recall", "f1")),
            {"metric": "precision", "min": 0.9, "segment": "country"},
            {"metric": "flag_rate", "min": 0.001},
            {"metric": "flag_rate", "max": 0.5},
        ]
        path.write_text(yaml.safe_dump(config, sort_keys=False))
        demo.signal(signal.SIGHUP)
        wait_for(lambda: server.query("count_over_time(classifier_ceiling[1m]) > 1"), 60)
        yield server


@pytest.mark.parametrize("panel", PANELS, ids=lambda panel: f"{panel['id']} {panel['title']}")
def test_each_query_of_a_panel_has_data(prometheus, panel):
    model = "ticket_router" if panel["title"].endswith("by class") else "fraud"
    for target in panel["targets"]:
        found = prometheus.query(fill(target["expr"], model=model))
        assert found, target["expr"]
        for series in found:
            assert not {"instance", "job"} & set(series["metric"]), "a takeover would split this series"
            assert set(re.findall(r"{{(\w+)}}", target.get("legendFormat", ""))) <= set(series["metric"])


def test_a_multi_class_model_shows_its_macro_averages(prometheus):
    for panel in (panel for panel in PANELS if panel["title"] in ("Precision", "Recall", "F1")):
        for target in panel["targets"] if panel["title"] == "F1" else panel["targets"][:3]:
            assert prometheus.query(fill(target["expr"], model="ticket_router")), target["expr"]


def test_a_segments_floor_is_not_drawn_as_the_models(prometheus):
    [panel] = (panel for panel in PANELS if (panel["title"], panel["type"]) == ("Precision", "timeseries"))
    [floor] = prometheus.query(fill(panel["targets"][-1]["expr"]))
    assert floor["value"][1] == "0.7"


def test_each_variable_offers_the_demos_values(prometheus):
    offered = {}
    for name, variable in VARIABLES.items():
        if variable["type"] == "query":
            selector, label = re.fullmatch(r"label_values\((.+), (\w+)\)", fill(variable["query"])).groups()
            offered[name] = {series["metric"][label] for series in prometheus.query(selector)}
    assert offered == {
        "model": {"fraud", "fraud_shadow", "order_fraud", "ticket_router"},
        "window": {"1h", "24h", "7d"},
        "segment": {"country", "model_version"},
    }


@pytest.mark.parametrize("metric", VARIABLES["metric"]["query"].split(","))
def test_each_other_metric_has_a_value_and_bounds(prometheus, metric):
    [panel] = (panel for panel in PANELS if panel["title"] == "$metric")
    assert all(prometheus.query(fill(target["expr"], metric=metric)) for target in panel["targets"][:3])


def test_what_is_absent_never_shows_as_a_number(prometheus):
    for panel in PANELS:
        defaults = panel["fieldConfig"]["defaults"]
        assert not re.search(r"\d", defaults["noValue"])
        assert not defaults.get("custom", {}).get("spanNulls")
        for target in panel["targets"]:
            # Over a range, a single figure would be the last one that was defined.
            assert panel["type"] == "timeseries" or (target["instant"] and not target["range"])
            assert "$model" not in target["expr"] or not prometheus.query(fill(target["expr"], model="absent"))


def test_every_panel_follows_the_datasource_variable():
    queries = [variable for variable in VARIABLES.values() if variable["type"] == "query"]
    assert {one["datasource"]["uid"] for one in PANELS + queries} == {"${datasource}"}


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule["alert"])
def test_a_rule_reads_real_series_and_is_quiet_on_a_healthy_daemon(prometheus, rule):
    selectors = re.findall(r"\b(?:up|monitor_\w+|classifier_\w+)\b(?:{[^}]*})?", rule["expr"])
    assert selectors
    for selector in selectors:
        assert prometheus.query(selector), selector
    assert not prometheus.query(rule["expr"])


def test_each_alert_of_the_daemon_has_a_rule_that_is_silent_beside_a_receiver(prometheus):
    assert {rule["alert"] for rule in STAND_INS} == set(AlertName) - {AlertName.TEST}
    assert not any(prometheus.query(rule["expr"]) for rule in STAND_INS)
    raised = {rule["alert"] for rule in STAND_INS if prometheus.query(rule["expr"].partition("unless")[0])}
    assert raised >= {"ClassifierBelowFloor", "ClassifierOutputShifted", "ClassifierAtRisk"}
