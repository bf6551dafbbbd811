"""When a value under its floor warns, and when the warning ends. The floor is 0.8. Every cycle is a restart."""

from datetime import timedelta

import pytest

from monitor.alerting.floors import waits_of_warning
from monitor.alerting.lifecycle import step
from monitor.config.floors import Floor
from monitor.results.status import Verdict
from tests.support.project import COLUMNS, NOW, ago, firing

FLOOR = {"metric": "precision", "min": 0.8}
VERDICTS = {"x": Verdict.BREACHED, "d": Verdict.DIP, "n": Verdict.NARROWLY_MET, ".": Verdict.MET, "?": Verdict.NONE}


@pytest.mark.parametrize(
    ("settings", "verdicts", "states"),
    [
        pytest.param({}, "ddddd", "ppppf", id="a dip fires after a whole window"),
        pytest.param({}, "ddx", "ppf", id="or as soon as chance can't explain it"),
        pytest.param({}, "dddndddd", "ppp pppp", id="meeting the floor starts the wait again"),
        pytest.param({}, "dd??d", "ppppf", id="a short gap does not"),
        pytest.param({}, "d?????d", "ppppp p", id="a gap of a whole window does"),
        pytest.param({"for": "2m"}, "dxx", "ppf", id="for counts from the start of the dip"),
        pytest.param({"for": "6m"}, "ddddddd", "ppppppf", id="for may be longer than the window"),
        pytest.param({"segment": "shop"}, "ddddddx", "ppppppf", id="every value goes by evidence alone"),
        pytest.param({"segment": "shop", "value": "a"}, "ddddd", "ppppf", id="one value does not"),
        pytest.param({}, "x...", "fff ", id="a clear recovery waits for keep_firing_for"),
        pytest.param({}, "xnnnnn", "fffff ", id="a narrow one waits for a whole window"),
        pytest.param({}, "xnnn.", "ffff ", id="or until it is clear"),
        pytest.param({}, "xnnndnnnn", "fffffffff", id="a dip is no recovery"),
        pytest.param({"keep_firing_for": "6m"}, "xnnnnnnn", "fffffff ", id="keep_firing_for may be the longer"),
    ],
)
def test_the_course_of_a_warning_on_a_window_of_four_minutes(settings, verdicts, states):
    floor = Floor.model_validate(FLOOR | {"keep_firing_for": "2m"} | settings)
    timer, seen, waits = None, "", waits_of_warning(floor, window_minutes=4)
    for minute, verdict in enumerate(verdicts):
        timer = step(timer, VERDICTS[verdict], NOW + timedelta(minutes=minute), waits)
        seen += " " if timer is None else "f" if timer.fired_at else "p"
    assert seen == states


@pytest.fixture
def source(project):
    return project.source.create(columns=COLUMNS | {"shop": "text"})


def add_flagged(source, *, right, wrong, at=None, **columns):
    at = at or ago(hours=2)
    labeled_at = at + timedelta(seconds=30)
    source.add(right, 0.9, 1, at, labeled_at=labeled_at, **columns)
    source.add(wrong, 0.9, 0, at, labeled_at=labeled_at, **columns)


def add_past(source, *, right=83, wrong=17, days=range(1, 11), **columns):
    for day in days:
        add_flagged(source, right=right, wrong=wrong, at=ago(days=day, hours=2), **columns)


def warnings(status):
    return [alert for alert in status["alerts"] if alert["name"] == "ClassifierBelowFloor"]


def states(status):
    return [alert["state"] for alert in warnings(status)]


def test_a_dip_that_chance_explains_is_pending_until_it_has_lasted_a_window(project, source):
    add_past(source)
    add_flagged(source, right=79, wrong=21)
    (pending,) = warnings(project.configure(floors=[FLOOR]).cycle())
    assert (pending["state"], pending["usual"]) == ("pending", pytest.approx(0.83))
    assert pending["summary"].endswith("Before this window it averaged 0.830. Chance can explain this dip so far.")
    add_flagged(source, right=79, wrong=21, at=NOW + timedelta(hours=20))
    assert states(project.cycle(hours=23, minutes=59)) == ["pending"]
    (fired,) = warnings(project.cycle(hours=24))
    assert (fired["state"], fired["id"]) == ("firing", pending["id"])
    assert fired["summary"].endswith("The dip has lasted 24h.")


def test_a_failed_cycle_does_not_restart_the_wait_of_a_dip(project, source):
    add_past(source)
    add_flagged(source, right=79, wrong=21)
    project.configure(floors=[FLOOR]).cycle()
    (project.folder / "source.db").rename(project.folder / "away.db")
    for minute in (1, 2):
        project.refusal("run", "--once", "--now", f"2026-03-01T12:0{minute}Z", exit_status=1)
    (project.folder / "away.db").rename(project.folder / "source.db")
    assert [alert["since"] for alert in warnings(project.cycle(minutes=3))] == ["2026-03-01T12:00:00Z"]


@pytest.mark.parametrize(
    ("past", "settings", "state"),
    [
        pytest.param({"right": 83, "wrong": 17}, {}, "pending", id="near its past"),
        pytest.param({"right": 83, "wrong": 17}, {"critical": False}, "pending", id="without a critical alert"),
        pytest.param({"right": 83, "wrong": 17}, {"strict": True}, "firing", id="strict"),
        pytest.param({"right": 97, "wrong": 3}, {}, "firing", id="far under its past"),
        pytest.param({"right": 78, "wrong": 22}, {}, "firing", id="a past under the floor"),
        pytest.param({"right": 24, "wrong": 5, "days": [1]}, {}, "firing", id="a past under min_support"),
        pytest.param({"right": 30, "wrong": 1, "days": [1]}, {}, "pending", id="a short past proves little"),
    ],
)
def test_the_same_value_is_judged_by_the_past(project, source, past, settings, state):
    add_past(source, **past)
    add_flagged(source, right=79, wrong=21)
    assert states(project.configure(floors=[FLOOR | settings]).cycle()) == [state]


def test_a_short_past_does_not_excuse_many_rows_under_the_floor(project, source):
    add_past(source, right=25, wrong=5, days=[1])
    add_flagged(source, right=3850, wrong=1150)
    assert states(project.configure(floors=[FLOOR]).cycle()) == ["firing"]


def test_a_sudden_fall_fires_on_its_own_span(project, source):
    add_past(source)
    add_flagged(source, right=83, wrong=17)
    add_flagged(source, right=0, wrong=6, at=ago(minutes=3))
    (alert,) = warnings(project.configure(floors=[FLOOR]).cycle())
    assert (alert["state"], alert["recent"]) == ("firing", {"minutes": 5, "value": 0})
    assert alert["summary"] == (
        "precision over 24h is 0.783 (0.695 to 0.851), under its floor of 0.8. In its last 5m it is 0.000. "
        "Chance can't explain that. Before this window it averaged 0.830."
    )


def test_a_small_fall_shows_over_a_week(project, source):
    add_past(source, days=range(7, 28))
    add_past(source, right=76, wrong=24, days=range(7))
    (alert,) = warnings(project.configure(floors=[FLOOR]).cycle())
    assert (alert["state"], alert["recent"]) == ("firing", None)
    assert "worse than chance can explain over the last 7d." in alert["summary"]


@pytest.mark.parametrize(
    ("settings", "right", "after_15m"),
    [({}, 60, []), ({}, 45, ["firing"]), ({"strict": True}, 45, [])],
    ids=["clearly met", "narrowly met", "strict"],
)
def test_a_warning_resolves_once_the_floor_is_clearly_met(project, source, settings, right, after_15m):
    add_flagged(source, right=10, wrong=13)
    add_flagged(source, right=7, wrong=0)
    assert states(project.configure(floors=[FLOOR | settings]).cycle()) == ["firing"]
    add_flagged(source, right=right, wrong=0, at=NOW)
    assert states(project.cycle(minutes=2)) == states(project.cycle(minutes=16)) == ["firing"]
    assert states(project.cycle(minutes=17)) == after_15m


@pytest.mark.parametrize(("shops", "state"), [(1, "firing"), (20, "pending")])
def test_a_floor_on_every_value_allows_for_how_many_it_watches(project, source, shops, state):
    add_past(source, shop="0")
    add_flagged(source, right=65, wrong=35, shop="0")
    for shop in range(1, shops):
        add_flagged(source, right=40, wrong=0, shop=str(shop))
    assert states(project.configure(segments=["shop"], floors=[FLOOR | {"segment": "shop"}]).cycle()) == [state]


def test_new_values_among_many_need_evidence_against_the_floor(project, source):
    for shop in range(18):
        add_flagged(source, right=40, wrong=0, shop=str(shop))
    add_flagged(source, right=39, wrong=11, shop="unlucky")
    add_flagged(source, right=30, wrong=20, shop="bad")
    status = project.configure(segments=["shop"], floors=[FLOOR | {"segment": "shop"}]).cycle()
    found = {alert["labels"]["value"]: alert["state"] for alert in warnings(status)}
    assert found == {"unlucky": "pending", "bad": "firing"}


@pytest.mark.parametrize(("flagged", "state"), [(108, "pending"), (220, "firing")])
def test_a_ceiling_on_a_rate_a_day_is_judged_by_the_past_too(project, source, flagged, state):
    add_past(source, right=100, wrong=0, days=range(1, 21))
    add_flagged(source, right=flagged, wrong=0)
    assert states(project.configure(floors=[{"metric": "flagged_per_day", "max": 107}]).cycle()) == [state]


@pytest.mark.parametrize(("right", "state"), [(78, "pending"), (60, "firing")])
def test_an_average_over_classes_is_judged_by_the_past_too(project, right, state):
    source = project.source.create(columns=COLUMNS | {"label": "text", "guess": "text"})
    for label, other in ("ab", "bc", "ca"):
        source.add(830, None, label, ago(days=2), guess=label).add(170, None, label, ago(days=2), guess=other)
        source.add(right, None, label, guess=label).add(100 - right, None, label, guess=other)
    floors = {"f1_macro": 0.8}
    project.configure(threshold=None, classes=list("abc"), columns={"decision": "guess"}, floors=floors)
    assert states(project.cycle()) == [state]


def test_a_curve_area_has_no_past_and_fires_at_once(project, source):
    source.add(50, 0.9, 1).add(10, 0.95, 0).add(39, 0.1, 0)
    assert firing(project.configure(floors={"roc_auc": 0.8}).cycle()) == ["roc_auc"]
