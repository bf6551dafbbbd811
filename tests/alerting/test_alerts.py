"""Timelines: rows in, alert states out. Every cycle is a restart."""

from datetime import timedelta

import pytest

from monitor.alerting.lifecycle import Waits, step
from monitor.results.status import Verdict
from tests.support.project import COLUMNS, NOW, ago, firing

DEGRADED = "ClassifierDegraded"


@pytest.mark.parametrize(
    ("verdicts", "states"),
    [
        ("xxx....", "ppfff  "),
        ("xx.xxx", "pp ppf"),
        ("x?x", "ppf"),
        ("x???xxx", "ppp ppf"),
        ("xxx????", "ppfffff"),
        ("xxx..?...", "ppffffff "),
        ("xxx..x...", "ppffffff "),
        ("???...", "      "),
    ],
)
def test_an_alert_waits_two_minutes_to_fire_and_two_to_resolve(verdicts, states):
    timer, seen, waits = None, "", Waits(breached=timedelta(minutes=2), met=timedelta(minutes=2))
    for minute, verdict in enumerate(verdicts):
        timer = step(
            timer,
            {"x": Verdict.BREACHED, ".": Verdict.MET, "?": Verdict.NONE}[verdict],
            NOW + timedelta(minutes=minute),
            waits,
        )
        seen += " " if timer is None else "f" if timer.fired_at else "p"
    assert seen == states


@pytest.fixture
def watched(project, inbox):
    project.source.create(columns=COLUMNS | {"country": "text"})
    project.top = {"notify": [{"webhook": inbox.url}]}
    return project.configure(floors={"precision": 0.8})


@pytest.mark.parametrize(
    ("tp", "fp", "warns", "is_critical"),
    [(3, 20, False, False), (40, 10, False, False), (39, 11, True, False), (11700, 3300, True, True)],
)
def test_the_critical_alert_needs_more_than_chance(watched, tp, fp, warns, is_critical):
    watched.source.add(tp, 0.9, 1).add(fp, 0.9, 0).add(1000, 0.1, 0)
    status = watched.cycle()
    assert (bool(firing(status)), bool(firing(status, DEGRADED))) == (warns, is_critical)


@pytest.mark.parametrize(("label", "expected"), [(1, ["precision"]), (None, [])])
def test_a_collapse_is_critical_at_once_unless_the_right_answers_are_still_to_come(watched, label, expected):
    recent = {"at": ago(minutes=5), "labeled_at": ago(minutes=4)}
    watched.source.add(4500, 0.9, 1).add(500, 0.9, 0).add(100, 0.9, 0, **recent).add(
        20 if label else 900, 0.9, label, **recent
    )
    status = watched.cycle()
    assert (firing(status), firing(status, DEGRADED)) == ([], expected)


def test_missing_data_never_resolves_and_becomes_unmeasured(watched, inbox):
    watched.source.add(30, 0.9, 1).add(20, 0.9, 0)
    assert firing(watched.cycle()) == firing(watched.cycle(hours=23)) == ["precision"]
    assert firing(watched.cycle(hours=24), "ClassifierUnmeasured") == ["precision"]
    watched.source.add(100, 0.9, 1, NOW + timedelta(hours=23))
    assert firing(watched.cycle(hours=24, minutes=1)) == firing(watched.cycle(hours=24, minutes=15)) == ["precision"]
    assert watched.cycle(hours=24, minutes=16)["alerts"] == []
    assert inbox.states() == inbox.states("ClassifierUnmeasured") == ["firing", "resolved"]


def test_many_invalid_rows_are_unmeasured(watched):
    watched.source.add(90, 0.9, 1).add(10, None, 1)
    (alert,) = watched.cycle()["alerts"]
    assert (alert["name"], alert["state"]) == ("ClassifierUnmeasured", "firing")
    assert "10 have no usable score" in alert["summary"]


def test_three_failed_cycles_are_source_down_and_leave_floor_alerts_alone(watched, inbox):
    watched.source.add(30, 0.9, 1, country="de").add(20, 0.9, 0, country="de")
    watched.configure(segments=["country"], floors=[{"metric": "precision", "min": 0.8, "segment": "country"}]).cycle()
    source = watched.folder / "source.db"
    source.rename(watched.folder / "away.db")
    for minute, expected in ((1, []), (2, []), (3, ["firing"])):
        assert "there is no file" in watched.refusal(
            "run", "--once", "--now", f"2026-03-01T12:0{minute}Z", exit_status=1
        )
        assert inbox.states("ClassifierSourceDown") == expected
    (watched.folder / "away.db").rename(source)
    watched.cycle(minutes=4)
    assert (inbox.states("ClassifierSourceDown"), inbox.states()) == (["firing", "resolved"], ["firing"])


@pytest.mark.parametrize("cause", ["floor", "model", "segment"])
def test_an_alert_that_can_get_no_verdict_again_is_retired_and_not_resolved(watched, inbox, cause):
    watched.source.add(30, 0.9, 1, country="de").add(20, 0.9, 0, country="de")
    watched.configure(segments=["country"], floors=[{"metric": "precision", "min": 0.8, "segment": "country"}]).cycle()
    if cause == "floor":
        watched.configure(segments=["country"])
    elif cause == "model":
        watched.path.write_text(watched.path.read_text().replace("  m:", "  other:"))
    watched.command(
        "run", "--once", "--now", (NOW + timedelta(days=31 if cause == "segment" else 0, minutes=1)).isoformat()
    )
    ending = next(alert for message in inbox.messages for alert in message["alerts"] if alert["state"] != "firing")
    assert ending["state"] == "retired"
    assert "not known to have recovered" in ending["summary"]


def test_a_changed_limit_keeps_its_alert(watched, inbox):
    watched.source.add(30, 0.9, 1).add(20, 0.9, 0)
    first = watched.cycle()["alerts"]
    second = watched.configure(floors={"precision": 0.7}).cycle(minutes=1)["alerts"]
    assert ([alert["id"] for alert in second], second[0]["floor"], len(inbox.messages)) == ([first[0]["id"]], 0.7, 1)


def test_removing_one_of_two_floors_on_a_metric_is_no_recovery(watched, inbox):
    watched.source.add(35, 0.9, 1).add(15, 0.9, 0)
    floors = [{"metric": "precision", "min": limit} for limit in (0.8, 0.5)]
    watched.configure(floors=floors).cycle()
    watched.configure(floors=[{"metric": "recall", "min": 0.1}, *floors]).cycle(minutes=1)
    assert inbox.states() == ["firing"]
    watched.configure(floors=floors[1:]).cycle(minutes=2)
    assert inbox.states() == ["firing", "retired"]


def test_the_scale_of_weights_changes_nothing(project):
    project.source.create(columns=COLUMNS | {"w": "double"}).add(75, 0.9, 1, w=1e-7).add(25, 0.9, 0, w=1e-7)
    status = project.configure(columns={"weight": "w"}, floors={"precision": 0.8}).cycle()
    assert (status["windows"]["24h"]["tp"], firing(status, DEGRADED)) == (7.5e-6, [])
    assert status["windows"]["24h"]["intervals"]["precision"] == pytest.approx([0.657, 0.825], abs=0.001)


def test_ceilings_rules_and_two_floors_on_one_metric(watched):
    watched.source.add(300, 0.9, 1).add(200, 0.9, 0).add(500, 0.1, 0)
    floors = [
        {"metric": "fpr", "max": 0.1},
        {"metric": "flagged_per_day", "max": 100},
        {"metric": "flag_rate", "max": 0.6},
    ]
    floors += [
        {"metric": "f2", "min": 0.9, "rule": "all", "critical": False},
        *({"metric": "precision", "min": limit} for limit in (0.61, 0.9)),
    ]
    status = watched.configure(floors=floors, rules={"all": "score > 0"}, betas=[2]).cycle()
    assert firing(status) == ["f2", "flagged_per_day", "fpr", "precision", "precision"]
    assert firing(status, DEGRADED) == ["flagged_per_day", "fpr", "precision"]


def test_a_class_can_be_critical_and_an_average_only_warns(project):
    source = project.source.create(columns=COLUMNS | {"label": "text", "guess": "text"})
    source.add(200, None, "a", guess="a").add(200, None, "b", guess="a").add(200, None, "c", guess="c")
    floors = [{"metric": "recall", "min": 0.5, "class": "b"}, {"metric": "f1_macro", "min": 0.9}]
    status = project.configure(
        threshold=None, classes=list("abc"), columns={"decision": "guess"}, floors=floors
    ).cycle()
    assert (firing(status), firing(status, DEGRADED)) == (["f1_macro", "recall"], ["recall"])


def test_an_alert_names_the_segments_behind_the_fall(watched):
    for country, fp in (("us", 10), ("de", 12), ("br", 200)):
        watched.source.add(100, 0.9, 1, country=country).add(fp, 0.9, 0, country=country)
    alert = watched.configure(segments=["country"], floors={"precision": 0.8}).cycle()["alerts"][0]
    assert alert["summary"] == (
        "precision over 24h is 0.575 (0.532 to 0.616), under its floor of 0.8. "
        "100% of the shortfall is in country = br (0.333)."
    )
