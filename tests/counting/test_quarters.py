"""A busy table's minutes are recounted by the quarter, and stay exact."""

from datetime import timedelta

import pytest

from monitor.counting import quarters, recounter
from monitor.source.reader import Reader
from monitor.times import minutes_in
from tests.counting.test_exactness import verify
from tests.support.project import COLUMNS, NOW, InProcess, ago
from tests.support.world import World


@pytest.fixture
def quarters_read(no_cheap_audit, monkeypatch):
    """By each statement that reads any. Every table counts as busy."""
    monkeypatch.setattr(recounter, "_BUSY_ROWS_A_MINUTE", 0)
    read, count = [], Reader.counts

    def noting(self, scope, kept):
        if scope.in_quarters:
            read.append(minutes_in(scope.spans))
        return count(self, scope, kept)

    monkeypatch.setattr(Reader, "counts", noting)
    return read


@pytest.mark.parametrize(
    ("engine", "scenario", "room"),
    [
        *(("postgresql", one, 2**20) for one in ("weights and maturity", "assumed negatives", "schedule", "classes")),
        ("postgresql", "second table", 5000),
        ("mariadb", "plain", 2**20),
        ("mariadb", "second table", 2**20),
    ],
)
def test_counts_follow_labels_that_touch_the_same_minutes_again(
    project_on, quarters_read, monkeypatch, engine, scenario, room
):
    monkeypatch.setattr(quarters, "_MOST_BYTES", room)
    monkeypatch.setattr(recounter, "_ROWS_WORTH_HALVING", 0)
    project = project_on(engine)
    world = World(project, scenario, seed=8)
    world.now -= timedelta(hours=5)
    world.predict(600, within=1200)
    world.now += timedelta(hours=5)
    world.predict(400, within=600)
    cycles = InProcess(project)
    for step in range(8):
        cycles.run(world.now)
        verify(world, cycles.status)
        world.now += timedelta(seconds=world.random.choice([20, 60, 150]))
        world.relabel(25, within=100)
        if step == 3:  # Rows that the audit has found gone must not come back with a minute's other quarters.
            world.delete(200)
            world.now += timedelta(hours=1)
    assert len(quarters_read) > 5


def test_only_the_first_label_in_a_minute_has_all_of_it_read(project_on, quarters_read):
    project = project_on("postgresql")
    project.source.create("p", COLUMNS, ["predicted_at", "labeled_at"]).add(300, 0.1, 0, ago(minutes=40))
    for second in (0, 14.999, 15, 59.999):
        project.source.add(1, 0.9, None, ago(hours=3) + timedelta(seconds=second))
    cycles = InProcess(project.configure(audit="3650d", signals=False, estimates=False))
    cycles.run(NOW)
    for minute in range(1, 5):
        at = project.source.literal(NOW + timedelta(minutes=minute, seconds=-10), "time")
        project.source.execute(f"UPDATE p SET label = 1, labeled_at = {at} WHERE id = {300 + minute}")
        cycles.run(NOW + timedelta(minutes=minute))
        assert cycles.status["windows"]["24h"]["tp"] == minute
    assert quarters_read == [4, 1, 1, 1]
