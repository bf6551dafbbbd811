"""Whatever happens to the source, and however often the process restarts, the counts equal scikit-learn's."""

import os
from datetime import timedelta

import numpy as np
import pytest

from monitor.counting.past import PastCounts
from monitor.results.documents import record_json
from monitor.source.reader import Reader
from monitor.store.database import Store
from tests.support.project import COUNTS, InProcess
from tests.support.world import CLASSES, RULES, SCENARIOS, World

pytestmark = pytest.mark.usefixtures("no_cheap_audit")


def same(entry, expected):
    return {name: entry[name] for name in COUNTS} == pytest.approx(expected)


def verify(world, status):
    for name, window in status["windows"].items():
        pairs = list(world.window(name))
        if "classes" in world.config:
            assert all(same(window["classes"][k], world.expected(pairs, world.decision, k)) for k in CLASSES)
        else:
            assert {name: window[name] for name in COUNTS} == pytest.approx(world.expected(pairs, world.decision, 1))
            for rule, (_, hits) in RULES.items():
                assert same(window["rules"][rule], world.expected(pairs, lambda row, hits=hits: int(hits(row)), 1))
            for value, entry in (segments := window["segments"]["country"]).items():
                shown = [(pair, pair[0]["country"] or "(null)") for pair in pairs]
                own = [pair for pair, country in shown if (country if country in segments else "(other)") == value]
                assert same(entry, world.expected(own, world.decision, 1))
        for count in COUNTS:
            assert sum(entry[count] for entry in window["segments"]["country"].values()) == pytest.approx(window[count])


@pytest.mark.parametrize("scenario", SCENARIOS)
@pytest.mark.parametrize(("engine", "seed"), [("sqlite", 1), ("postgresql", 3), ("mariadb", 4)])
def test_counts_follow_random_changes(project_on, engine, seed, scenario):
    project = project_on(engine)
    world = World(project, scenario, seed)
    world.predict(300, within=3 * 86400)
    settings = project.settings()
    store = Store(settings.store).open()
    cycles = None
    for step in range(12):
        if cycles is None or world.random.random() < 0.3:
            cycles = InProcess(project, store)
        cycles.run(world.now)
        verify(world, cycles.status)
        world.now += timedelta(seconds=world.random.choice([20, 60, 61.5, 150]))
        world.predict(10, within=200)
        moves_unseen = scenario == "by label"
        if not moves_unseen:
            world.relabel(15, within=300)
        if step % 5 == 4:  # Changes that only the audit can find.
            world.delete(10)
            world.predict(20, within=86400)
            world.relabel(10, within=86400)
            for _ in range(5):
                cycles.run(world.now)
                world.now += timedelta(minutes=15 if _ < 4 else 0)
    store.close()


@pytest.mark.parametrize("scenario", ["plain", "second table", "second table without indexes", "second table by label"])
@pytest.mark.parametrize("engine", ["sqlite", "postgresql", "mariadb"])
def test_counts_are_exact_on_tables_large_enough_for_real_plans(project_on, engine, scenario):
    """On a few hundred rows, no engine chooses the hash joins, rowid filters and index merges that it uses later."""
    project = project_on(engine)
    world = World(project, scenario, seed=int(os.environ.get("MONITOR_TESTS_SEED", 6)))
    world.predict(20_000, within=2 * 86400)
    if world.apart:
        world.relabel(20_000, within=3600)
    cycles = InProcess(project)
    for corrections in (20, 600, 8000, 0):
        world.analyze()
        cycles.run(world.now)
        verify(world, cycles.status)
        world.now += timedelta(minutes=10)
        if corrections:
            world.relabel(corrections, within=60)


@pytest.mark.parametrize("scenario", [name for name in SCENARIOS if "indexes" not in name])
def test_every_engine_counts_a_growing_table_alike(anywhere, scenario):
    """Also as a backtest sees it, which must be what cycles at those times saw."""
    world = World(anywhere, scenario, seed=5)
    world.predict(200, within=2 * 86400)
    verify(world, anywhere.cycle(world.now))
    world.now += timedelta(minutes=2)
    world.predict(20, within=200)
    if world.apart:
        world.relabel(4, within=100)
    verify(world, anywhere.cycle(world.now))

    if "classes" not in world.config:
        times = [world.now - timedelta(minutes=minutes) for minutes in (600, 61, 1, 0)]
        past = PastCounts(Reader(anywhere.model()), first=times[0], last=world.now, now=world.now)
        records = past.records("24h", np.array([time.timestamp() for time in times]))
        for then, entry in zip(times, map(record_json, records), strict=True):
            assert {name: entry[name] for name in COUNTS} == pytest.approx(
                world.expected(world.window("24h", then), world.decision, 1)
            )
