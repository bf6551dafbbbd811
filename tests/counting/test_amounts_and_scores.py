"""Money, and scores that don't rise with the positive class."""

import pytest

from monitor import Monitor
from tests.support.project import COLUMNS, NOW, counts, firing

AT_NOON = ("--now", NOW.isoformat())


def payments(project, **model):
    source = project.source.create(columns=COLUMNS | {"usd": "decimal", "w": "int"})
    source.add(30, 0.9, 1, usd=100, w=1).add(10, 0.8, 0, usd=20, w=1).add(10, 0.4, 1, usd=900, w=2)
    source.add(50, 0.1, 0, usd=10, w=2)
    return project.configure(**{"columns": {"amount": "usd"}} | model)


def test_amounts_add_their_metrics_and_change_no_count(anywhere):
    window = payments(anywhere).window()
    assert counts(window) == {"tp": 30, "fp": 10, "fn": 10, "tn": 50}
    names = ("recall", "recall_by_amount", "precision_by_amount", "missed_amount_per_day", "false_alarm_amount_per_day")
    assert [window[name] for name in names] == [0.75, 0.25, 0.9375, 9000, 200]


def test_amounts_are_weighed(project):
    assert payments(project, columns={"amount": "usd", "weight": "w"}).window()["missed_amount_per_day"] == 18_000


def test_floors_and_tune_take_amounts(project):
    floors = [{"metric": "recall_by_amount", "min": 0.6}, {"metric": "missed_amount_per_day", "max": 5000}]
    assert firing(payments(project, floors=floors).cycle()) == ["missed_amount_per_day", "recall_by_amount"]
    advice = project.json("tune", "m", *AT_NOON, "--maximize", "precision", "--max-missed-amount-per-day", "1000")
    assert (advice["threshold"], advice["recall_by_amount"]) == (0.4, 1)


def test_one_large_miss_is_no_evidence_for_a_critical_alert(project):
    source = project.source.create(columns=COLUMNS | {"usd": "double"})
    source.add(500, 0.9, 1, usd=1e11).add(20, 0.1, 1, usd=1e11).add(1, 0.1, 1, usd=1e14).add(500, 0.1, 0, usd=1e11)
    floors = [{"metric": "recall_by_amount", "min": 0.8}, {"metric": "missed_amount_per_day", "max": 1e13}]
    status = project.configure(columns={"amount": "usd"}, floors=floors).cycle()
    window = status["windows"]["24h"]
    assert (len(firing(status)), firing(status, "ClassifierDegraded")) == (2, [])
    assert window["intervals"]["recall_by_amount"][1] > 0.7 > window["recall_by_amount"]
    assert 0 < window["intervals"]["missed_amount_per_day"][0] < window["missed_amount_per_day"] / 4


def test_missing_amounts_are_not_read_as_no_loss(project):
    project.source.create(columns=COLUMNS | {"usd": "text"}).add(30, 0.9, 1, usd="$5").add(30, 0.1, 1).add(30, 0.1, 0)
    window = project.configure(columns={"amount": "usd"}).window()
    assert (window["recall"], window["missed_amount_per_day"], window["notice_kinds"]) == (
        0.5,
        None,
        ["missing_amounts"],
    )


@pytest.mark.parametrize("words", [("tune", "m", "--maximize", "recall_by_amount"), ("check",)])
def test_an_amount_metric_without_its_column_is_refused(project, words):
    payments(project, columns=None, floors={"recall_by_amount": 0.5} if words == ("check",) else None)
    assert "Name its column in `columns.amount`" in project.refusal(*words)


@pytest.mark.parametrize("kind", ["double", "single"])
def test_a_low_score_flags_at_or_under_the_threshold(anywhere, kind):
    anywhere.source.create(columns=COLUMNS | {"score": kind}).add(3, -0.2, 1).add(1, 0.1, 0).add(6, 0.3, 0)
    window = anywhere.configure(threshold=0.1, scores="low_is_positive").window()
    assert (counts(window), window["roc_auc"]) == ({"tp": 3, "fp": 1, "tn": 6}, 1)


def test_curves_and_advice_give_thresholds_on_the_scores_own_scale(project):
    project.source.create().add(30, -0.2, 1).add(10, 0, 0).add(60, 0.3, 0)
    monitor = Monitor(project.configure(threshold=0, scores="low_is_positive").path)
    assert monitor.curves(now=NOW).threshold.tolist() == [-0.2, 0, 0.3]
    advice = project.json("tune", "m", *AT_NOON)
    assert (advice["threshold"], advice["f1"], advice["deployed"]["fp"]) == (-0.2, 1, 10)
    assert counts(project.configure(threshold=advice["threshold"], scores="low_is_positive").window())["tp"] == 30


def test_a_confidence_ranks_by_the_predicted_class(project):
    source = project.source.create(columns=COLUMNS | {"guess": "int"})
    source.add(40, 0.8, 1, guess=1).add(10, 0.6, 0, guess=1).add(150, 0.95, 0, guess=0)
    assert (
        project.configure(threshold=None, columns={"decision": "guess"}, scores="confidence").window()["roc_auc"] == 1
    )
    assert project.json("tune", "m", *AT_NOON)["threshold"] == 0.8
