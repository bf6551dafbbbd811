"""An alert on a floor says when the fall began, what changed then, and what would help. The rows are simulated."""

from datetime import timedelta

import numpy as np
import pytest
from sklearn import metrics

from monitor.alerting.evidence import Trials
from monitor.diagnosing.splits import find_split
from monitor.errors import SourceError
from monitor.source.reader import Reader
from monitor.times import parse_time
from tests.support.project import NOW, InProcess, ago
from tests.support.traffic import DAY, load, simulate

FLOORS = {"precision": 0.7, "recall": 0.7}
BEGAN = -30 * 60


@pytest.fixture
def rows():
    return simulate(days=9, daily=3000).assign(delay=0)


def diagnosis(project, rows, **model):
    load(project, rows).configure(**{"floors": FLOORS, "signals": False, "estimates": False, **model})
    return next(alert["diagnosis"] for alert in project.cycle()["alerts"] if "diagnosis" in alert)


def changes(found):
    return {change["factor"]: change["text"] for change in found["changes"]}


def assert_began(found, minute=BEGAN):
    onset, truth = found["onset"], NOW + timedelta(minutes=minute)
    assert parse_time(onset["earliest"]) <= truth <= parse_time(onset["latest"])
    assert abs(parse_time(onset["at"]) - truth) < timedelta(hours=2)


def test_scores_that_have_only_slid_need_a_new_threshold(project, rows):
    rows.loc[rows.minute > BEGAN, "score"] *= 0.6
    found = diagnosis(project, rows)
    assert_began(found)
    assert (found["remedy"]["cause"], set(changes(found))) == ("threshold", {"flag_rate", "scores"})
    assert {"threshold", "traffic", "prevalence"} <= set(found["unchanged"])
    since = rows[rows.minute > BEGAN]
    flagged = since.score >= found["remedy"]["threshold"]
    assert min(metrics.precision_score(since.label, flagged), metrics.recall_score(since.label, flagged)) > 0.69


def test_a_new_version_that_ranks_badly_is_a_worse_model(project, rows):
    is_new = (rows.minute > BEGAN) & (rows.shop < "c")
    rows.loc[is_new, "score"] = np.random.default_rng(0).permutation(rows.score[is_new])
    found = diagnosis(project, rows.assign(model_version=np.where(is_new, "v2", "v1")), segments=["model_version"])
    assert_began(found)
    assert (found["remedy"]["cause"], found["remedy"]["threshold"]) == ("model", None)
    assert changes(found)["version"].startswith("model_version = v2 went from 0% to 5")


def test_a_threshold_that_meets_the_only_floor_does_not_hide_a_worse_model(project, rows):
    is_hit = (rows.minute > BEGAN) & (rows.shop == "a") & (rows.label == 0)
    rows.loc[is_hit, "score"] = np.random.default_rng(0).uniform(0.5, 0.9, is_hit.sum())
    remedy = diagnosis(project, rows, floors={"precision": 0.7})["remedy"]
    assert remedy["cause"] == "model" and remedy["threshold"] > 0.8


def test_a_flood_of_negatives_is_not_a_worse_model(project, rows):
    flood = simulate(days=-BEGAN / DAY, daily=15_000, seed=1).query("label == 0").assign(delay=0)
    load(project, flood)
    found = diagnosis(project, rows)
    assert found["remedy"]["cause"] == "prevalence"
    assert changes(found)["traffic"].startswith("Traffic rose") and "prevalence" in changes(found)


def test_a_scheduled_threshold_is_named(project, rows):
    schedule = [{"value": 0.5}, {"value": 0.85, "from": ago(minutes=-BEGAN).isoformat()}]
    found = diagnosis(project, rows, threshold=schedule)
    assert changes(found)["threshold"] == "The threshold went from 0.5 to 0.85 at 2026-02-28 06:00 UTC."
    assert "scores" in found["unchanged"] and found["remedy"]["cause"] == "threshold"


def test_a_threshold_that_only_the_decisions_show_is_named(project, rows):
    rows["flag"] = rows.score >= np.where(rows.minute > BEGAN, 0.85, 0.5)
    found = diagnosis(project, rows, threshold=None, columns={"decision": "flag"})
    assert "from about 0.5" in changes(found)["threshold"] and "to about 0.85" in changes(found)["threshold"]


def test_an_edit_of_the_configs_threshold_is_named_though_the_rows_show_no_start(project, rows):
    load(project, rows).configure(floors=FLOORS).cycle(ago(minutes=1))
    found = diagnosis(project, rows[:0], threshold=0.85)
    assert found["onset"] is None and "from 0.5 to 0.85" in changes(found)["threshold"]
    assert 0.4 < found["remedy"]["threshold"] < 0.6


def test_a_fault_that_was_rolled_back_gets_no_threshold(project, rows):
    rows.loc[rows.minute.between(-22 * 60, -8 * 60), "score"] *= 0.4
    found = diagnosis(project, rows)
    assert_began(found, minute=-22 * 60)
    assert (found["remedy"]["cause"], found["remedy"]["threshold"]) == ("over", None)
    assert "since about 2026-03-01 04:" in found["remedy"]["text"].replace("03:5", "04:")


def test_a_diagnosis_follows_a_rollback(project, rows):
    rows.loc[rows.minute.between(-20 * 60, -180), "score"] *= 0.4
    load(project, rows).configure(floors=FLOORS, signals=False, estimates=False)
    causes = [project.cycle(ago(hours=hours))["alerts"][0]["diagnosis"]["remedy"]["cause"] for hours in (14, 3, 0)]
    assert causes == ["threshold", "threshold", "over"]


def test_thresholds_by_segment_do_not_make_the_model_look_worse(project, rows):
    rows.loc[rows.shop < "c", "score"] *= 0.2
    some = {"when": {"shop": ["a", "b"]}}
    schedule = [
        {"value": 0.5},
        {"value": 0.1, **some},
        {"value": 0.17, "from": ago(minutes=-BEGAN).isoformat(), **some},
    ]
    found = diagnosis(project, rows, threshold=schedule)
    assert set(changes(found)) == {"threshold", "flag_rate"} and "ranks about as well" in found["remedy"]["text"]


def test_a_fall_among_large_amounts_alone_is_dated(project, rows):
    rows["size"] = np.where(rows.index % 10, 10, 200)
    rows.loc[(rows.minute > BEGAN) & (rows["size"] > 10) & (rows.label == 1), "score"] = 0.001
    assert_began(diagnosis(project, rows, floors={"recall_by_amount": 0.7}, columns={"amount": "size"}))


def test_a_rule_that_went_wrong_is_named(project, rows):
    rows["odd"] = (rows.minute > BEGAN) & (rows.shop == "a")
    found = diagnosis(project, rows, threshold=None, rules={"high": "score >= 0.5", "odd": "odd = 1"})
    assert found["remedy"]["text"].startswith("Dropping odd would take")


def test_an_earlier_incident_is_not_taken_for_the_start(project, rows):
    rows.loc[rows.minute.between(-6 * DAY, -3 * DAY) | (rows.minute > -600), "score"] *= 0.3
    assert_began(diagnosis(project, rows), minute=-600)


@pytest.mark.parametrize(
    "model",
    [
        {"floors": [{"metric": "recall", "min": 0.7, "segment": "shop"}], "segments": ["shop"]},
        {"floors": [{"metric": "recall_by_amount", "min": 0.7}], "columns": {"amount": "size"}},
        {"floors": {"average_precision": 0.8}},
        {"floors": {"recall": 0.7}, "window_by": "label", "columns": {"weight": "size"}},
    ],
    ids=["a segment value", "by amount", "a curve area", "weights by label time"],
)
def test_other_kinds_of_floor(project, rows, model):
    rows.loc[(rows.minute > BEGAN) & (rows.shop < "c") & (rows.label == 1), "score"] *= 0.1
    found = diagnosis(project, rows.assign(size=1 + rows.index % 5), **model)
    assert_began(found)
    assert found["remedy"]["cause"] == "model"


def test_a_rate_a_day_is_dated_to_the_hour_and_its_threshold_holds(project, rows):
    rows.loc[rows.minute > -300, "score"] **= 0.25
    found = diagnosis(project, rows, floors=[{"metric": "false_alarms_per_day", "max": 400}])
    assert_began(found, minute=-300)
    negatives = rows[(rows.minute > -300) & (rows.label == 0)]
    assert found["remedy"]["cause"] == "threshold"
    assert (negatives.score >= found["remedy"]["threshold"]).sum() * DAY / 300 <= 400


def test_a_rate_that_rose_with_the_traffic_is_dated_by_whole_days(project, rows):
    load(project, simulate(days=2, daily=6000, seed=1).assign(delay=0))
    found = diagnosis(project, rows, floors=[{"metric": "false_alarms_per_day", "max": 200}])
    assert found["onset"]["at"] == "2026-02-27T12:00:00Z" and "traffic" in changes(found)


def test_classes_get_the_mistake_that_grew(project, rows):
    routed = rows.shop.mask((rows.minute > BEGAN) & (rows.shop == "a"), "c")
    rows = rows.assign(label=rows.shop, routed=routed)
    model = {"classes": list("abcd"), "columns": {"decision": "routed"}, "threshold": None}
    found = diagnosis(project, rows, floors={"f1_macro": 0.9}, **model)
    assert_began(found)
    assert changes(found) == {"confusions": "The share of a that is taken for c went from 0% to 100%."}


def test_unreviewed_rows_leave_open_whether_the_model_is_worse(project, rows):
    rows.loc[rows.minute > BEGAN, "score"] += 0.3
    remedy = diagnosis(project, rows.assign(delay=np.where(rows.score >= 0.5, 0, np.nan)))["remedy"]
    assert remedy["cause"] == "unknown" and remedy["threshold"] > 0.6 and "Unflagged rows lack labels" in remedy["text"]


def test_the_alert_is_committed_before_its_diagnosis_is_read_and_outlasts_its_failure(project, rows, monkeypatch):
    rows.loc[rows.minute > BEGAN, "score"] *= 0.6
    load(project, rows).configure(floors=FLOORS, signals=False, estimates=False)
    with project.store() as store:
        cycles = InProcess(project, store)
        cycles.run(NOW)
        assert ["diagnosis" in alert for alert in project.json("status")["models"]["m"]["alerts"]] == [False, False]

        def refuse(*_, **__):
            raise SourceError("timed out")

        monkeypatch.setattr(Reader, "scores", refuse)
        cycles.cycles.explain(cycles.settings)
    found = project.json("status")["models"]["m"]["alerts"][0]["diagnosis"]
    assert_began(found)
    assert "timed out" in found["remedy"]["text"]


@pytest.mark.parametrize(("trials", "after"), [(0.05, 0.5), (1, 0.5), (10, 0.25)])
def test_the_range_of_the_onset_holds_it_and_a_steady_model_has_none(trials, after):
    """Per minute over ten days, with 15% bad before the last day, and 20% allowed."""
    random, is_since, held, invented = np.random.default_rng(0), np.arange(10 * DAY) < DAY, 0, 0
    for _ in range(100):
        rows = random.poisson(trials, len(is_since))
        bad, steady = random.binomial(rows, np.where(is_since, after, 0.15)), random.binomial(rows, after)
        fall = find_split(Trials(bad, rows - bad, 0.2), within=DAY)
        held += bool(fall and fall.newest <= DAY <= fall.oldest)
        invented += find_split(Trials(steady, rows - steady, 0.2), within=DAY) is not None
    assert held >= 90 and invented <= 2
