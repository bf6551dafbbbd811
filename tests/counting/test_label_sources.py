"""Several sources, events, `within`, `pick`, `repeats` and the rest equal a row-by-row account, on every engine.

The audit is all but off, so each change must be found by what points to it.
"""

from datetime import timedelta

import numpy as np
import pytest
from sklearn.metrics import average_precision_score

from monitor.counting import frontier
from monitor.counting.past import PastCounts
from monitor.results.documents import record_json
from monitor.source.reader import Reader
from tests.conftest import ENGINES
from tests.support.business import SCENARIOS, Business
from tests.support.project import COUNTS, InProcess


@pytest.fixture(autouse=True)
def little_is_recounted(no_cheap_audit, monkeypatch):
    monkeypatch.setattr(frontier, "NEWEST_ROWS", 2)


def verify_counts(entry, window, weights):
    expected = {name: weights[name] * sum(outcome == name for _, outcome in window) for name in COUNTS}
    assert {name: entry[name] for name in COUNTS} == pytest.approx(expected)
    if entry.get("recall_by_amount") is not None:
        caught, missed = (
            sum(abs(row["usd"] or 0) for row, outcome in window if outcome == name) for name in ("tp", "fn")
        )
        assert entry["recall_by_amount"] == pytest.approx(caught / (caught + missed))


def verify(business, status):
    for name, entry in status["windows"].items():
        window = business.window(name, business.now)
        weights = business.weights(window)
        verify_counts(entry, window, weights)
        for country, own in entry["segments"]["country"].items():
            verify_counts(own, [pair for pair in window if pair[0]["country"] == country], weights)
    scored = [(row, outcome) for row, outcome in window if outcome in COUNTS[:4] and row["score"] is not None]
    truth, score, weight = zip(
        *((outcome in ("tp", "fn"), business.oriented(row["score"]), weights[outcome]) for row, outcome in scored),
        strict=True,
    )
    area = average_precision_score(truth, score, sample_weight=weight) if any(truth) else None
    assert entry["average_precision"] == pytest.approx(area)
    assert (entry.get("recall_by_amount") is not None) == ("amount" in business.config.get("columns", {}))


def verify_backtest(project, business):
    times = [business.now.replace(second=0) - timedelta(minutes=minutes) for minutes in (600, 200, 61, 1, 0)]
    past = PastCounts(Reader(project.model()), first=times[0], last=times[-1], now=times[-1])
    for then, record in zip(times, past.records("24h", np.array([time.timestamp() for time in times])), strict=True):
        window = business.window("24h", then)
        verify_counts(record_json(record), window, business.weights(window))


def start(project, scenario, **options):
    business = Business(project, scenario, **options)
    business.predict(250, within=3 * 86400)
    business.label(400, within=3 * 86400)
    return business


@pytest.mark.parametrize("scenario", SCENARIOS)
@pytest.mark.parametrize(
    ("engine", "indexed"), [("sqlite", True), ("sqlite", False), ("postgresql", True), ("mariadb", False)]
)
def test_counts_follow_new_labels_and_predictions(project_on, engine, indexed, scenario):
    project = project_on(engine)
    business = start(project, scenario, seed=len(engine) + indexed, indexed=indexed)
    with project.store() as store:
        for step in range(4):
            if step % 3 == 0:
                cycles = InProcess(project, store)
            cycles.run(business.now)
            verify(business, cycles.status)
            business.now += timedelta(seconds=business.random.choice([60, 75, 150]))
            business.predict(8, within=200)
            business.label(20, within=200)
    verify_backtest(project, business)


@pytest.mark.parametrize("scenario", SCENARIOS)
@pytest.mark.parametrize("engine", [engine for engine in ENGINES if engine != "sqlite"])
def test_every_engine_counts_a_growing_table_alike(project_on, engine, scenario):
    """PostgreSQL and MariaDB now have the other choice of indexes."""
    project = project_on(engine)
    business = start(project, scenario, seed=1, indexed=engine == "mariadb")
    cycles = InProcess(project)
    for _ in range(2):
        cycles.run(business.now)
        verify(business, cycles.status)
        business.now += timedelta(minutes=2)
        business.predict(8, within=200)
        business.label(20, within=200)
    verify_backtest(project, business)
