"""Curves and rule advice are read again as soon as they would disagree with the counts."""

from datetime import timedelta

import pandas as pd
import pytest
from sklearn import metrics

from monitor.counting import analyses, histograms
from tests.support.project import NOW, InProcess
from tests.support.traffic import load, simulate

QUIET = {"signals": False, "estimates": False}


@pytest.fixture
def rows():
    rows = simulate(days=1, daily=50_000, until=timedelta(minutes=30)).assign(delay=0)
    rows = rows[(rows.label == 0) | (rows.index % 10 == 0)]
    score = rows.score / 2 + rows.label / 2
    return rows.assign(score=score, odd=rows.label * (rows.index % 20 == 0), even=rows.label * (rows.index % 20 > 0))


def false_positives(count):
    return pd.DataFrame({"minute": [0.5] * count, "score": 0.99, "label": 0, "delay": 0, "odd": 1, "even": 0})


def test_a_few_rows_in_a_hundred_can_overturn_curves_and_advice(project, rows):
    load(project, rows).configure(rules={"odd": "odd = 1", "even": "even = 1"}, **QUIET)
    before = project.window()
    assert (before["average_precision"], before["rule_set"]["best_subset"]["drop"]) == (pytest.approx(1, abs=0.01), [])
    load(project, added := false_positives(2000))
    after, held = project.window(minutes=1), pd.concat([rows.query("-1439 <= minute < 1"), added])
    assert after["average_precision"] == pytest.approx(
        metrics.average_precision_score(held.label, held.score), abs=0.003
    )
    assert (after["curves_at"], after["rule_set"]["best_subset"]["drop"]) == ("2026-03-01T12:01:00Z", ["odd"])


def test_steady_counts_leave_them_alone_until_an_alert_fires(project, rows):
    load(project, rows).configure(segments=["shop"], **QUIET).cycle()
    assert project.window(minutes=20)["curves_at"] == "2026-03-01T12:00:00Z"
    project.configure(segments=["shop"], floors=[{"metric": "flag_rate", "min": 0.5}], **QUIET)
    assert project.window(minutes=21)["curves_at"] == "2026-03-01T12:21:00Z"
    assert project.window(minutes=22)["curves_at"] == "2026-03-01T12:21:00Z"


def test_a_fault_in_one_small_segment_value_moves_them_too(project, rows):
    rows.loc[rows.index % 250 == 0, "shop"] = "small"
    load(project, rows).configure(segments=["shop"], **QUIET).cycle()
    load(project, false_positives(14).assign(shop="small"))
    assert project.window(minutes=1)["segments"]["shop"]["small"]["average_precision"] < 0.9


def test_a_long_read_that_is_only_due_by_the_clock_follows_the_commit(project, rows, monkeypatch):
    monkeypatch.setattr(analyses, "_LONG_READ_ROWS", 1000)
    daemon = InProcess(load(project, rows).configure(audit="10m", **QUIET))
    for now in (NOW, NOW + timedelta(minutes=10)):
        daemon.run(now)
    assert daemon.status["windows"]["24h"]["curves_at"] == "2026-03-01T12:00:00Z"
    assert daemon.cycles.explain(daemon.settings)
    assert daemon.status["windows"]["24h"]["curves_at"] == "2026-03-01T12:10:00Z"


@pytest.fixture
def spreading(project, rows, monkeypatch):
    """A daemon whose curves are due at 13:00, and then take several cycles."""
    monkeypatch.setattr(analyses, "_LONG_READ_ROWS", 1000)
    monkeypatch.setattr(histograms, "ROWS_PER_SMALL_PIECE", 10_000)
    daemon = InProcess(load(project, rows).configure(audit="1h", **QUIET))
    daemon.run(NOW)

    def window_at(minute):
        daemon.run(NOW + timedelta(hours=1, minutes=minute))
        daemon.cycles.explain(daemon.settings, piecemeal=True)
        return daemon.status["windows"]["24h"]

    return window_at


def test_the_daemon_spreads_a_long_read_over_cycles_while_labels_get_new_times(project, rows, spreading):
    assert spreading(0)["curves_at"] == "2026-03-01T12:00:00Z"
    project.source.execute("UPDATE p SET labeled_at = '2026-03-01 13:00:30' WHERE label = 1")
    windows = [spreading(minute) for minute in range(1, 10)]
    assert [window["curves_at"][11:16] for window in (windows[2], windows[-1])] == ["12:00", "13:00"]
    held = rows.query("-1380 <= minute < 60")
    assert windows[-1]["roc_auc"] == pytest.approx(metrics.roc_auc_score(held.label, held.score), abs=0.001)


def test_a_long_read_gives_way_when_the_counts_move(project, spreading):
    assert all(spreading(minute)["average_precision"] > 0.9 for minute in range(2))
    load(project, false_positives(2000).assign(minute=61.5))
    later = [spreading(minute) for minute in range(2, 10)]
    assert {(one["curves_at"][11:16], one["average_precision"] < 0.5) for one in later} == {("13:02", True)}


def test_a_long_read_is_not_spread_after_a_load(project, spreading):
    assert spreading(0)["curves_at"] == "2026-03-01T12:00:00Z"
    load(project, false_positives(20_000).assign(minute=60.5, delay=float("nan")))
    assert spreading(1)["curves_at"] == "2026-03-01T13:01:00Z"
