from datetime import timedelta

import numpy as np
import pytest

from benchmarks.alerts import Traffic, false_alerts, hours_to_see
from monitor.times import format_time
from tests.support.project import NOW, InProcess, ago


def lived_incidents(project, *, minutes, every):
    """When each alert resolved, by its name and when it fired, in cycles over the last so many minutes."""
    cycles, lived = InProcess(project), {}
    for age in range(minutes, -1, -every):
        cycles.run(now := ago(minutes=age))
        current = {
            (alert["name"], alert["fired_at"]) for alert in cycles.status["alerts"] if alert["state"] == "firing"
        }
        lived |= {key: format_time(now) for key, ended in lived.items() if not ended} | dict.fromkeys(current)
    return lived


def replayed_incidents(project, *, minutes):
    replayed = project.json("backtest", "m", "--from", ago(minutes=minutes).isoformat(), "--to", NOW.isoformat())
    return {(one["name"], one["fired_at"]): one["resolved_at"] for one in replayed}


def test_a_backtest_raises_what_the_daemon_would_have(project):
    random, rows = np.random.default_rng(1), []
    for age in random.uniform(0, 3 * 1440, 9000):
        label, at = int(random.random() < (0.2 if 150 < age < 200 else 0.86)), ago(minutes=age)
        rows.append(
            {
                "predicted_at": at,
                "score": 0.9,
                "label": label,
                "labeled_at": at + timedelta(minutes=random.exponential(3)),
            }
        )
    project.source.create(indexed=["predicted_at", "labeled_at"]).insert("p", rows)
    project.top = {"interval": "2m"}
    project.configure(windows=["1h"], floors=[{"metric": "precision", "min": 0.8, "for": "3m"}])

    lived = lived_incidents(project, minutes=240, every=2)
    assert replayed_incidents(project, minutes=240) == lived
    assert {name for name, _ in lived} == {"ClassifierBelowFloor", "ClassifierDegraded"}
    assert not (project.folder / "monitor.db").exists()


def test_a_backtest_waits_out_a_dip_and_a_narrow_recovery_as_the_daemon_does(project):
    source = project.source.create()
    for age in range(5, 600, 10):
        wrong = 5 if 200 < age < 300 else 3 if age > 300 or age % 30 == 5 else 4
        at = ago(minutes=age)
        source.add(20 - wrong, 0.9, 1, at, labeled_at=at).add(wrong, 0.9, 0, at, labeled_at=at)
    project.top = {"interval": "10m"}
    project.configure(windows=["1h"], floors={"precision": 0.8})

    # The window is under its floor from 260 minutes ago, and meets it again from 150.
    expected = {("ClassifierBelowFloor", format_time(ago(minutes=200))): format_time(ago(minutes=90))}
    assert lived_incidents(project, minutes=300, every=10) == expected
    assert replayed_incidents(project, minutes=300) == expected


def test_a_backtest_knows_how_old_the_table_was_at_each_cycle(project):
    source = project.source.create()
    for age in range(5, 300, 10):
        source.add(20 if age > 120 else 24, 0.9, 1, ago(minutes=age), labeled_at=ago(minutes=age))
    project.top = {"interval": "10m"}
    project.configure(windows=["1h"], floors=[{"metric": "flagged_per_day", "max": 3100}])

    expected = {("ClassifierBelowFloor", format_time(ago(minutes=30))): None}
    assert lived_incidents(project, minutes=140, every=10) == expected
    assert replayed_incidents(project, minutes=140) == expected


def test_suggested_floors_ignore_a_past_incident(project):
    source = project.source.create()
    for day in range(30):
        tp, fp = (10, 30) if day == 9 else (88 + day % 5, 10)
        source.add(tp, 0.9, 1, ago(days=day, hours=2)).add(fp, 0.9, 0, ago(days=day, hours=2))
    lines = project.configure().command("backtest", "m", "--now", NOW.isoformat()).stdout.splitlines()
    assert next(line.split() for line in reversed(lines) if "precision" in line)[2:5] == ["0.900", "0.250", "0.89"]


@pytest.mark.parametrize(("min_support", "is_suggested"), [(10, True), (30, False)])
def test_a_suggestion_rests_on_the_support_that_the_floor_asks_for(project, min_support, is_suggested):
    project.source.create().add(15, 0.9, 1).add(5, 0.9, 0)
    project.configure(floors=[{"metric": "precision", "min": 0.5, "min_support": min_support}])
    text = " ".join(project.command("backtest", "m", "--now", NOW.isoformat()).stdout.split())
    assert ("precision 24h 0.750 0.750 0.75" in text) == is_suggested


@pytest.mark.parametrize(
    "traffic",
    [Traffic(1000, level=0.8), Traffic(1000, bursts=True), Traffic(1000, swing=0.08)],
    ids=["at its floor", "bursts", "daily swing"],
)
def test_the_critical_alert_is_quiet_for_two_months_in_which_the_plain_rule_is_not(traffic):
    critical, _, plain = false_alerts("precision", traffic, days=60, seed=0)
    assert critical == 0 < plain


def test_slow_positives_raise_no_alert_of_any_kind():
    assert not false_alerts("precision", Traffic(1000, delay=10, positive_delay=2880), days=60, seed=0).any()


def test_a_collapse_is_seen_sooner_than_by_the_plain_rule():
    runs = [hours_to_see("f1", Traffic(10_000), fall_to=0.6, days=0.25, seed=seed) for seed in range(3)]
    critical, _, plain = np.median(runs, axis=0)
    assert critical * 5 < plain < 6


@pytest.mark.parametrize(
    ("traffic", "days", "most_a_year"),
    [(Traffic(100), 365, 25), (Traffic(1000), 365, 4), (Traffic(100, segments=100), 15, 50)],
    ids=["100 a day", "1,000 a day", "100 segment values"],
)
def test_a_healthy_model_seldom_warns(traffic, days, most_a_year):
    _, warning, plain = false_alerts("precision", traffic, days=days, seed=0)
    assert warning <= most_a_year < plain / 5


@pytest.mark.parametrize("traffic", [Traffic(1000), Traffic(1000, delay=720)], ids=["prompt labels", "slow labels"])
def test_the_warning_sees_a_fall_about_as_soon_as_the_plain_rule(traffic):
    runs = [hours_to_see("precision", traffic, fall_to=0.3, days=1, seed=seed) for seed in range(5)]
    _, warning, plain = np.median(runs, axis=0)
    assert warning <= 1.15 * plain < 24
