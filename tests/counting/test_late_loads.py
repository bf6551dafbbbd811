"""Warehouses, replicas, reloads and outages, with no setting for any of them. Each cycle starts from the store."""

from datetime import timedelta

import pytest

from monitor.counting import tracker
from monitor.counting.model_counts import ModelCounts
from monitor.source.reader import Reader
from tests.support.project import COLUMNS, NOW, ago, counts

LABELS = {"id": "int", "label": "int", "labeled_at": "time"}


@pytest.fixture(autouse=True)
def slow_audit(monkeypatch):
    """As on a large table."""
    monkeypatch.setattr(tracker, "CHEAP_ROWS", 0)


def load(source, first, last, label, every=10, copies=1, **more):
    """Rows from `first` to `last` minutes ago, each labeled at once."""
    times = [ago(minutes=minutes) for minutes in range(first, last, -every) for _ in range(copies)]
    rows = [{"id": source.next_id + n, "predicted_at": at, "score": 0.9, **more} for n, at in enumerate(times)]
    source.next_id += len(rows)
    source.insert("p", [row | {"label": label, "labeled_at": row["predicted_at"]} for row in rows])
    return rows


def warehouse(project, **model):
    """Ten days of rows, the newest of them 26 hours old."""
    source = project.source.create(columns=COLUMNS | {"shop": "text"}, indexed=["predicted_at", "labeled_at"])
    load(source, 14400, 1560, 1, shop="a")
    return project.configure(**{"windows": ["7d"], **model})


@pytest.mark.parametrize("window_by", ["prediction", "label"])
def test_a_nightly_load_shows_in_the_next_cycle(anywhere, window_by):
    assert counts(warehouse(anywhere, windows=["24h"], window_by=window_by).window()) == {}
    load(anywhere.source, 1560, 120, 0)
    load(anywhere.source, 121, 120, 1)
    window = anywhere.window(minutes=1)
    assert (counts(window), window["average_precision"]) == ({"fp": 131, "tp": 1}, pytest.approx(1 / 132))


def test_rows_without_labels_that_land_late_show_too(project):
    warehouse(project).cycle()
    load(project.source, 1560, 120, None)
    assert project.window(minutes=1)["unlabeled"] == 144


def test_a_load_that_comes_newest_first_in_several_commits(project):
    warehouse(project).cycle()
    for step, (first, last) in enumerate([(600, 120), (900, 600), (1200, 900), (1560, 1200)], 1):
        load(project.source, first, last, 0, copies=10)
        assert project.window(minutes=4 * step)["fp"] == first - 120


@pytest.mark.parametrize("second_table", [False, True])
def test_labels_that_land_late_show_in_the_next_cycle(project, second_table):
    source = project.source.create(indexed=["id", "predicted_at", "labeled_at"]).create("l", LABELS, LABELS)
    old = load(source, 9000, 3000, None)

    def label(rows, value, at):
        source.insert("l", [{"id": row["id"], "label": value, "labeled_at": at} for row in rows])
        ids = ", ".join(str(row["id"]) for row in rows)
        source.execute(f"UPDATE p SET label = {value}, labeled_at = {source.literal(at, 'time')} WHERE id IN ({ids})")

    load(source, 2000, 1700, None, copies=10)
    source.execute("UPDATE p SET labeled_at = NULL")
    label(old[::2], 1, ago(hours=26))
    assert project.configure(windows=["7d"], labels={"table": "l"} if second_table else None).window()["tp"] == 300
    label(old[1::2], 0, ago(hours=2))
    assert project.window(minutes=1)["fp"] == 300


def test_a_replica_ten_minutes_behind_is_counted_as_far_as_it_has_got(project):
    source = project.source.create(indexed=["predicted_at", "labeled_at"])
    load(source, 3000, 60, 1)
    load(source, 30, 10, 1, every=1, copies=250)
    project.configure(windows=["1h"]).cycle()
    source.add(7, 0.9, 0, ago(minutes=10, seconds=30), labeled_at=ago(minutes=10, seconds=30))
    for minute in range(1, 9):
        load(source, 11 - minute, 10 - minute, 0, copies=250)
        assert counts(project.window(minutes=minute)) == {"tp": 5000, "fp": 7 + 250 * minute}


def test_a_row_from_the_future_hides_no_later_load(project):
    warehouse(project).source.add(1, 0.9, 1, NOW + timedelta(minutes=1), labeled_at=NOW + timedelta(minutes=1))
    project.source.add(1, 0.9, 1, NOW + timedelta(days=999))
    for minutes in (0, 3, 10, 20):
        project.cycle(minutes=minutes)
    load(project.source, 1560, 120, 0)
    assert project.window(minutes=21)["fp"] == 144


def test_the_rest_of_a_backdated_change_is_found_with_its_first_part(project):
    warehouse(project, windows=["30d"], audit="1h").cycle()
    project.source.execute(f"UPDATE p SET label = 0 WHERE predicted_at < {project.source.literal(ago(days=4), 'time')}")
    found = [project.window(minutes=minutes)["fp"] for minutes in range(3, 61, 3)]
    assert set(found) == {0, 864}


def test_a_trickle_of_silent_edits_does_not_have_everything_recounted_in_each_cycle(project, monkeypatch):
    source = project.source.create(indexed=["predicted_at", "labeled_at"])
    load(source, 43200, 0, 1, every=5)
    counted, minutes, count = ModelCounts(Reader(project.configure(audit="1h").model())), [], Reader.counts
    counted.update(NOW)

    def note(self, scope, kept):
        minutes.extend(end - start for start, end in scope.spans)
        return count(self, scope, kept)

    monkeypatch.setattr(Reader, "counts", note)
    for minute in range(1, 61):
        source.execute(f"UPDATE p SET label = 0 WHERE id % 601 = {minute}")
        counted.update(NOW + timedelta(minutes=minute))
    assert 43200 < sum(minutes) - 60 * 1000 < 4.1 * 43200  # Each cycle also reads the newest 200 rows.


def test_a_table_that_comes_back_different_is_recounted_before_it_is_shown(project):
    before = warehouse(project).window()["tp"]
    project.source.execute("ALTER TABLE p RENAME TO away")
    project.refusal("run", "--once", "--now", "2026-03-01T12:01Z")
    project.source.execute("UPDATE away SET label = 0 WHERE id = 700", "ALTER TABLE away RENAME TO p")
    assert counts(project.window(minutes=2)) == {"tp": before - 2, "fp": 1}


def test_a_table_that_is_emptied_is_empty_in_the_next_cycle(project):
    warehouse(project, windows=["30d"]).cycle()
    project.source.execute("DELETE FROM p")
    assert counts(project.window(minutes=1)) == {}


def test_a_reload_keeps_segment_alerts_and_a_value_that_stays_away_is_retired(project, inbox):
    project.top = {"notify": [{"webhook": inbox.url}]}
    floor = {"metric": "precision", "min": 0.8, "segment": "shop", "window": "7d", "critical": False}
    warehouse(project, segments=["shop"], floors=[floor], signals=False)
    load(project.source, 3000, 2000, 0, shop="b")
    (alert,) = project.cycle()["alerts"]
    project.source.execute("CREATE TABLE saved AS SELECT * FROM p", "DELETE FROM p")
    for minutes in (1, 30):
        assert [one["id"] for one in project.cycle(minutes=minutes)["alerts"]] == [alert["id"]]
    project.source.execute("INSERT INTO p SELECT * FROM saved")
    assert [one["id"] for one in project.cycle(minutes=31)["alerts"]] == [alert["id"]]
    assert inbox.states() == ["firing"]

    project.source.execute("DELETE FROM p WHERE shop = 'b'")
    for hours in (7, 14):
        project.cycle(hours=hours)
    assert inbox.states() == ["firing", "retired"]


def test_newer_rows_in_the_minute_of_the_last_batch(project):
    warehouse(project).source.add(300, 0.9, 1, ago(hours=3))
    project.cycle()
    project.source.add(500, 0.9, 0, ago(hours=3) + timedelta(seconds=30))
    assert project.window(minutes=30)["fp"] == 500


def test_a_gap_in_the_rows_does_not_end_the_search(project):
    warehouse(project, windows=["30d"]).source.execute("DELETE FROM p WHERE id BETWEEN 300 AND 1000")
    project.cycle()
    project.source.execute("DELETE FROM p")
    assert counts(project.window(minutes=1)) == {}


def test_labels_that_are_reloaded_again_and_again_come_back_each_time(project):
    source = project.source.create(indexed=["id", "predicted_at"]).create("l", LABELS, LABELS)
    labels = [row | {"label": 1, "labeled_at": row["predicted_at"]} for row in load(source, 43000, 0, None, every=20)]
    project.configure(windows=["30d"], labels={"table": "l"})
    for minute in range(0, 6, 2):
        source.insert("l", labels)
        assert counts(project.window(minutes=minute)) == {"tp": len(labels)}
        source.execute("DELETE FROM l")
        assert counts(project.window(minutes=minute + 1)) == {"unlabeled": len(labels)}


def test_by_label_time_labels_count_as_soon_as_their_predictions_land(project):
    source = warehouse(project, windows=["24h"], window_by="label", labels={"table": "l"}).source.create(
        "l", LABELS, LABELS
    )
    source.insert("l", [{"id": 5000 + n, "label": 0, "labeled_at": ago(hours=10)} for n in range(144)])
    source.insert("l", [{"id": n, "label": 1, "labeled_at": ago(minutes=2)} for n in range(1, 401)])
    assert project.window()["tp"] == 400
    source.next_id = 5000
    load(source, 1560, 120, None)
    assert project.window(minutes=1)["fp"] == 144
