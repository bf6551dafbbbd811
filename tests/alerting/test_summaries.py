"""What an alert tells someone who has just been woken."""

from datetime import timedelta

import pytest

from tests.support.project import COLUMNS, ago


@pytest.fixture
def source(project):
    return project.source.create(columns=COLUMNS | {"version": "text"})


def critical(status):
    (alert,) = [alert for alert in status["alerts"] if alert["name"] == "ClassifierDegraded"]
    return alert


def test_a_collapse_comes_first_when_the_window_still_meets_its_floor(project, source):
    recent = {"at": ago(minutes=3), "labeled_at": ago(minutes=2)}
    source.add(900, 0.9, 1).add(100, 0.9, 0).add(4, 0.9, 1, **recent).add(36, 0.9, 0, **recent)
    assert critical(project.configure(floors={"precision": 0.8}).cycle())["summary"] == (
        "precision is 0.100 in the last 5m of its 24h window, under its floor of 0.8, though the whole window is "
        "still at 0.869 (0.847 to 0.888). Chance can't explain that."
    )


def test_a_long_span_is_given_in_hours(project, source):
    source.add(100, 0.9, 1, ago(hours=23)).add(100, 0.9, 1, ago(hours=20)).add(100, 0.9, 0, ago(hours=20))
    alert = critical(project.configure(floors={"precision": 0.8}).cycle())
    assert alert["recent"] == {"minutes": 1280, "value": 0.5}
    assert "In its last 21h it is 0.500." in alert["summary"]


def test_a_span_of_traffic_goes_by_prediction_time_when_windows_go_by_label_time(project, source):
    source.add(100, 0.9, 1).add(900, 0.1, 0).add(60, 0.9, None, ago(minutes=3)).add(20, 0.1, None, ago(minutes=3))
    alert = critical(project.configure(window_by="label", floors=[{"metric": "flag_rate", "max": 0.2}]).cycle())
    assert alert["recent"] == {"minutes": 5, "value": 0.75}
    assert alert["summary"].startswith("flag_rate is 0.750 in the last 5m of its 24h window, over its ceiling of 0.2,")


@pytest.mark.parametrize(("earlier", "named"), [("v8", ["v9"]), ("v9", [])], ids=["a new value", "the only value"])
def test_a_value_that_has_taken_over_the_recent_traffic_is_named(project, source, earlier, named):
    source.add(540, 0.9, 1, version=earlier).add(60, 0.9, 0, version=earlier)
    recent = {"at": ago(minutes=3), "labeled_at": ago(minutes=3) + timedelta(seconds=30)}
    source.add(8, 0.9, 1, version="v9", **recent).add(72, 0.9, 0, version="v9", **recent)
    source.add(2, 0.9, 1, version=earlier, **recent)
    alert = critical(project.configure(segments=["version"], floors={"precision": 0.8}).cycle())
    assert [culprit["value"] for culprit in alert["segments"]] == named
    assert alert["summary"].endswith("100% of the shortfall is in version = v9 (0.100).") == bool(named)
