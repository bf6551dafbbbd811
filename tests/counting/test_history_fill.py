"""The hours in which no cycle ran are filled in from the counts, and marked as restated."""

import csv
from datetime import timedelta

import pytest
from sklearn import metrics

from monitor.times import parse_time
from tests.support.project import NOW, ago
from tests.support.traffic import DAY, load, simulate

QUIET = {"signals": False, "estimates": False}


def recall_in(rows, record):
    start, end = ((parse_time(record[key]) - NOW) / timedelta(minutes=1) for key in ("start", "end"))
    held = rows[(rows.minute >= start) & (rows.minute < end)]
    return metrics.recall_score(held.label, held.score >= 0.5)


@pytest.mark.parametrize("model", [{}, {"maturity": "100m"}, {"window_by": "label"}], ids=str)
def test_a_first_start_has_a_past_wherever_the_counts_hold_a_whole_window(project, model):
    rows = simulate(days=12, daily=2000).assign(delay=0)
    rows.loc[rows.minute > -3 * DAY, "score"] *= 0.6
    load(project, rows).configure(windows=["90m", "24h"], lookback="10d", **QUIET, **model).cycle()
    *filled, recorded = project.history("--window", "24h")
    assert {one["restated"] for one in filled} == {True} and not recorded["restated"]
    assert (len(filled), filled[-1]["evaluated_at"]) == (214 if "maturity" in model else 216, "2026-03-01T11:00:00Z")
    for record in (*filled[::20], *project.history("--window", "90m")[::40]):
        assert record["recall"] == pytest.approx(recall_in(rows, record))


def test_downtime_is_filled_and_what_was_recorded_stays(project):
    source = project.source.create()
    for day in range(9):
        source.add(95, 0.9, 1, ago(days=day, hours=2)).add(380 if 2 <= day <= 4 else 5, 0.9, 0, ago(days=day, hours=2))
    project.configure(**QUIET).cycle(ago(days=5, minutes=-7))
    before = project.history()
    source.execute("UPDATE p SET label = 0 WHERE id = 1 OR id % 50 = 0")
    project.cycle()
    after = project.history()
    assert after[: len(before)] == before
    assert [one["restated"] for one in after[len(before) - 1 :]] == [False, *[True] * 119, False]
    assert min(one["precision"] for one in after) < 0.2

    table = project.command("history", "m").stdout
    assert "2026-03-01 11:00 r" in table and "r: restated" in table
    *_, last_filled, last = csv.reader(project.command("history", "m", "--format", "csv").stdout.splitlines())
    assert (last_filled[-1], last[-1]) == ("True", "False")


@pytest.mark.parametrize("store", ["sqlite", "postgresql"])
def test_a_corrected_config_and_a_new_window_get_their_past(project, request, store):
    project.top = {"store": request.getfixturevalue(store).new_database()} if store == "postgresql" else {}
    load(project, simulate(days=3, daily=500)).configure(scores="low_is_positive", **QUIET).cycle()
    project.configure(**QUIET).cycle(minutes=1)
    project.configure(windows=["24h", "6h"], **QUIET).cycle(minutes=2)
    for window in ("24h", "6h"):
        filled = [one for one in project.history("--window", window) if one["restated"]]
        assert len(filled) == 71 and min(one["accuracy"] for one in filled) > 0.7
    assert (filled[0]["flagged_per_day"], filled[-1]["flagged_per_day"] > 0) == (None, True)
    assert [one["accuracy"] < 0.3 for one in project.recorded("--window", "24h")] == [True, False, False]


def test_cycles_on_time_add_nothing_between_them(project):
    project.source.create().add(50, 0.9, 1, ago(minutes=50))
    project.configure(interval="6h", **QUIET).cycle()
    project.cycle(hours=6)
    assert [one["restated"] for one in project.history()] == [False, False]


def test_nothing_is_assumed_negative_before_the_first_label(project):
    source = project.source.create()
    for day in range(1, 9):
        source.add(30, 0.9, 1 if day < 4 else None, ago(days=day, hours=2)).add(9, 0.9, None, ago(days=day, hours=2))
    project.configure(assume_negative_after="1d", **QUIET).cycle()
    assert {one["precision"] for one in project.history()} == {None, 30 / 39}


def test_unsettled_hours_are_provisional(project):
    source = project.source.create()
    for day in range(4, 30):
        source.add(40, 0.9, 1, ago(days=day), labeled_at=ago(days=day - 2)).add(10, 0.9, 0, ago(days=day))
    source.add(40, 0.9, None, ago(hours=9)).add(40, 0.9, 0, ago(hours=9))
    project.configure(**QUIET).cycle()
    by_time = {one["evaluated_at"]: one["provisional"] for one in project.history()}
    assert (by_time["2026-03-01T08:00:00Z"], by_time["2026-02-20T08:00:00Z"]) == (True, False)
