from datetime import timedelta

import numpy as np
import pytest

from benchmarks.alerts import Traffic, false_alerts, hours_to_see
from monitor.cycle import Cycles
from monitor.times import format_time
from tests.support.project import NOW, ago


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
    settings = project.configure(windows=["1h"], floors=[{"metric": "precision", "min": 0.8, "for": "3m"}]).settings()

    cycles, lived = Cycles(settings, settings.models["m"], None), {}
    for minutes in range(240, -1, -2):
        cycles.run(now := ago(minutes=minutes))
        current = {(alert["name"], alert["fired_at"]) for alert in cycles.alerts if alert["state"] == "firing"}
        lived |= {key: format_time(now) for key, ended in lived.items() if not ended} | dict.fromkeys(current)

    replayed = project.json("backtest", "m", "--from", ago(minutes=240).isoformat(), "--to", NOW.isoformat())
    assert {(one["name"], one["fired_at"]): one["resolved_at"] for one in replayed} == lived
    assert {name for name, _ in lived} == {"ClassifierBelowFloor", "ClassifierDegraded"}
    assert not (project.folder / "monitor.db").exists()


def test_suggested_floors_ignore_a_past_incident(project):
    source = project.source.create()
    for day in range(30):
        tp, fp = (10, 30) if day == 9 else (88 + day % 5, 10)
        source.add(tp, 0.9, 1, ago(days=day, hours=2)).add(fp, 0.9, 0, ago(days=day, hours=2))
    lines = project.configure().command("backtest", "m", "--now", NOW.isoformat()).stdout.splitlines()
    assert next(line.split() for line in lines if "precision" in line)[2:5] == ["0.900", "0.250", "0.89"]


@pytest.mark.parametrize(
    "traffic",
    [
        Traffic(1000, level=0.8),
        Traffic(1000, bursts=True),
        Traffic(10_000, swing=0.08),
        Traffic(1000, delay=10, positive_delay=2880),
    ],
    ids=["at its floor", "bursts", "daily swing", "slow positives"],
)
def test_a_healthy_model_is_quiet_for_two_months(traffic):
    critical, plain = false_alerts("precision", traffic, days=60, seed=0)
    assert critical == 0
    assert plain == 0 or not traffic.positive_delay


def test_a_collapse_is_seen_sooner_than_by_the_plain_rule():
    critical, plain = np.median([hours_to_see("f1", Traffic(10_000), 0.6, 0.25, seed) for seed in range(3)], axis=0)
    assert critical * 5 < plain < 6
