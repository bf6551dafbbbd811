"""On random histories, a backtest gives the alerts that the daemon's cycles raise, to the cycle."""

from datetime import timedelta

import numpy as np
import pytest

from monitor.times import format_time
from tests.support.project import COLUMNS, NOW, InProcess, ago

HOURS, INTERVAL, PHASE = 16, 10, 80
BINARY_FLOORS = [
    {"metric": "precision", "min": 0.7},
    {"metric": "precision", "min": 0.75, "strict": True, "for": "20m", "keep_firing_for": "30m"},
    {"metric": "precision", "max": 0.9, "min_support": 5},
    {"metric": "recall", "min": 0.6, "window": "3h", "min_support": 100},
    {"metric": "f2", "min": 0.6, "critical": False},
    {"metric": "fpr", "max": 0.3},
    {"metric": "flagged_per_day", "min": 700},
    {"metric": "false_alarms_per_day", "max": 500},
    {"metric": "label_coverage", "min": 0.8},
    {"metric": "average_precision", "min": 0.7},
    {"metric": "roc_auc", "min": 0.7, "segment": "shop", "min_support": 3},
    {"metric": "precision", "min": 0.7, "segment": "shop", "min_support": 5},
    {"metric": "recall", "min": 0.6, "segment": "shop", "value": "closing", "min_support": 5},
    {"metric": "precision", "min": 0.7, "rule": "high", "min_support": 5},
]
CLASS_FLOORS = [
    {"metric": "f1_macro", "min": 0.7},
    {"metric": "precision_weighted", "min": 0.7, "segment": "shop", "min_support": 5},
    {"metric": "accuracy", "min": 0.7, "min_support": 120},
    {"metric": "recall", "min": 0.7, "class": "1"},
    {"metric": "roc_auc", "min": 0.7},
    {"metric": "average_precision", "min": 0.7, "class": "0"},
]
BINARY = {"floors": BINARY_FLOORS, "betas": [2], "rules": {"high": "score > 0.75"}}
MODELS = {
    "binary": BINARY,
    "weights and maturity": BINARY | {"columns": {"weight": "w"}, "maturity": "20m"},
    "second table by label": BINARY | {"labels": {"table": "l"}, "window_by": "label"},
    "classes": {"floors": CLASS_FLOORS, "threshold": None, "classes": {"0": "other", "1": "score"}},
}


def simulate(source, seed):
    """Phases that are healthy, worse, silent, unlabeled or partly invalid. One shop does badly and then closes."""
    random, rows, labels = np.random.default_rng(seed), [], []
    phases = random.permutation(
        ["healthy"] * 5 + ["better", "worse", "worse", "far worse", "invalid", "unlabeled", "silent"]
    )
    for age in sorted(random.uniform(0, HOURS * 60, 2400), reverse=True):
        phase, at = phases[int(age // PHASE)], ago(minutes=age)
        shop = random.choice(["a", "b", "closing" if age > HOURS * 60 - 4 * PHASE else "a"])
        accuracy = {"better": 0.97, "worse": 0.62, "far worse": 0.25}.get(phase, 0.8) if shop != "closing" else 0.3
        score = random.integers(1, 100) / 100 + 0.005
        label = int((score > 0.5) == (random.random() < accuracy))
        labeled = {"id": len(rows), "label": label, "labeled_at": at + timedelta(minutes=random.exponential(2))}
        if phase == "silent":
            continue
        score = None if phase == "invalid" and random.random() < 0.4 else score
        row = {"id": len(rows), "predicted_at": at, "score": score, "other": 1 - (score or 0), "shop": shop}
        labels += [] if phase == "unlabeled" else [labeled]
        rows.append(row | {"w": random.choice([1, 3])} | ({} if phase == "unlabeled" else labeled))
    source.create(columns=COLUMNS | {"shop": "text", "other": "double", "w": "double"}).insert("p", rows)
    source.create("l", {"id": "int", "label": "int", "labeled_at": "time"}, indexed=["id"]).insert("l", labels)


def course(alert):
    return alert["name"], sorted(alert["labels"].items()), alert["fired_at"], alert.get("resolved_at"), alert["state"]


@pytest.mark.parametrize(("name", "seed"), list(zip(MODELS, range(1, 5), strict=True)))
def test_every_kind_of_floor_and_alert(project, inbox, name, seed):
    simulate(project.source, seed)
    project.top = {"interval": f"{INTERVAL}m", "notify": [{"webhook": inbox.url, "remind": "0s"}]}
    floors = [{"window": "1h"} | floor for floor in MODELS[name]["floors"]]
    model = MODELS[name] | {"floors": floors, "estimates": False}  # A backtest makes those only once an hour.
    project.configure(**model, windows=["1h", "3h"], lookback="6h", segments=["shop"])
    times = [ago(minutes=age) for age in range((HOURS - 2) * 60, -1, -INTERVAL)]

    with project.store() as store:
        daemon = InProcess(project, store)
        for now in times:
            daemon.run(now)
    project.cycle()  # Delivers what they have left in the outbox.
    told = {alert["id"]: alert for message in inbox.messages for alert in message["alerts"]}.values()
    replayed = project.json("backtest", "m", "--from", format_time(times[0]), "--to", format_time(NOW))

    assert sorted(map(course, replayed), key=str) == sorted(map(course, told), key=str)
    assert {alert["name"] for alert in told} == {"ClassifierBelowFloor", "ClassifierDegraded", "ClassifierUnmeasured"}
    assert {alert["state"] for alert in told} >= {"resolved", "retired"}
    assert {alert["labels"].get("reason") for alert in told} == {None, "no_verdict", "invalid_rows"}
    assert {alert["metric"] for alert in told} >= {"average_precision", "roc_auc"}
