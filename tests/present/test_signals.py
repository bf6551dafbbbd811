"""Timelines of traffic, output and labels. Each cycle is a restart."""

from datetime import timedelta

import numpy as np
import pytest

from benchmarks import signals as simulated
from monitor.errors import SourceError
from monitor.signals.episodes import follow
from monitor.signals.memory import Memory
from monitor.signals.mix import FlagRate
from monitor.signals.series import Series
from monitor.source.arrivals import Stream
from monitor.times import format_time
from tests.support.project import NOW, InProcess, firing
from tests.support.traffic import DAY, alerts, load, simulate

FLOOR = {"precision": 0.6}


def healthy(until=0, days=12, daily=1500):
    return simulate(days=days, daily=daily, until=timedelta(days=until))


def between(rows, first, last=np.inf):
    return (rows.minute >= first) & (rows.minute < last)


@pytest.fixture
def told(project, inbox):
    project.top = {"notify": [{"webhook": inbox.url, "remind": "0s"}]}
    return lambda name: [one for message in inbox.messages for one in message["alerts"] if name in one["name"]]


def test_a_young_model_has_no_verdict_and_is_told_what_it_lacks(project):
    status = load(project, healthy(days=4)).configure(floors=FLOOR).cycle(hours=3)
    assert {signal["state"] for signal in status["signals"]} == {"no_verdict"}
    assert "needs 9d of past rows" in (notice := status["signals"][0]["notice"]) and "lacks 5d" in notice
    assert not alerts(status)


def test_a_stop_pages_and_resolves_when_rows_return(project, told):
    rows = healthy(until=1)
    load(project, rows[~between(rows, 0, 180)]).configure(floors=FLOOR)
    assert {signal["state"] for signal in project.cycle()["signals"]} == {"usual"}
    ((name, alert),) = alerts(project.cycle(hours=1)).items()
    assert name == "TrafficDropped/critical"
    assert alert["summary"].startswith("No predictions have come since 2026-03-01 12:00 UTC. About ")
    assert not alerts(project.cycle(hours=4))
    assert [alert["state"] for alert in told("Traffic")] == ["firing", "resolved"]


@pytest.mark.parametrize(("floors", "first_cycle"), [(None, 0), (FLOOR, 1)], ids=["no floor", "silent before it ran"])
def test_a_stop_only_warns(project, floors, first_cycle):
    load(project, healthy()).configure(floors=floors).cycle(hours=first_cycle)
    assert list(alerts(project.cycle(hours=2))) == ["TrafficDropped/warning"]


def test_a_stop_never_becomes_normal(project, told):
    rows = healthy(until=61, daily=300)
    load(project, rows[~between(rows, 0, 60 * DAY)]).configure(floors=FLOOR).cycle()
    for days in (1, 10, 59):
        assert "TrafficDropped/critical" in alerts(project.cycle(days=days))
    project.cycle(days=61)
    assert [alert["state"] for alert in told("Traffic")] == ["firing", "resolved"]


@pytest.mark.parametrize("name", ["Traffic", "Output"])
def test_a_lasting_change_is_retired_as_the_new_normal(project, told, name):
    rows = healthy(until=18)
    if name == "Traffic":
        rows = rows[(rows.minute < 0) | (rows.index % 8 == 0)]
    else:
        rows.loc[rows.minute >= 0, "score"] *= 0.7
    load(project, rows).configure()
    for days in (0, 1, 6, 8, 12, 18):
        project.cycle(days=days)
    fired, retired = told(name)
    assert (fired["severity"], retired["state"], retired["resolved_at"]) == (
        "warning",
        "retired",
        "2026-03-09T12:00:00Z",
    )
    assert "new normal" in retired["summary"]


def test_nightly_loads_are_learned_and_a_missed_one_is_seen(project, told):
    rows, midnight = healthy(until=5), 12 * 60
    load(project, rows[rows.minute < midnight - DAY]).configure(floors=FLOOR).cycle()
    for night in range(3):
        end = midnight + night * DAY
        project.cycle(minutes=end + 115)
        load(project, rows[between(rows, end - DAY, end)])
        assert not alerts(project.cycle(minutes=end + 120))
    assert [(alert["severity"], alert["state"]) for alert in told("Classifier")] == [
        ("warning", "firing"),
        ("warning", "resolved"),
    ]
    assert "TrafficDropped/critical" in alerts(project.cycle(minutes=midnight + 3 * DAY + 8 * 60))


def test_a_shift_names_the_segment_that_holds_it(project):
    rows = healthy(until=1)
    rows.loc[(rows.minute >= 0) & (rows.shop == "c"), "score"] = 0.9
    status = load(project, rows).configure(segments=["shop"], floors={"recall": 0.5}).cycle(hours=8)
    ((name, alert),) = alerts(status).items()
    assert name == "OutputShifted/warning"
    assert "The flag rate is" in alert["summary"] and "of the move is in shop = c." in alert["summary"]


@pytest.mark.parametrize(
    ("model", "fault", "says"),
    [
        ({}, {"score": None}, "The share of invalid rows is"),
        ({"threshold": None, "rules": {"high": "score > 0.5"}}, {"score": 1}, "The flag rate is"),
        (
            {"threshold": None, "classes": ["a", "b", "c", "d"], "columns": {"decision": "shop"}},
            {"shop": "b"},
            "class b",
        ),
    ],
    ids=["invalid rows", "rule engine", "classes"],
)
def test_each_kind_of_output_is_watched(project, model, fault, says):
    rows = healthy(until=1)
    rows = rows.assign(label=rows.shop) if "classes" in model else rows
    rows.loc[(rows.minute >= 0) & (rows.index % 2 == 0), list(fault)] = list(fault.values())
    load(project, rows).configure(**model)
    assert not alerts(project.cycle())
    assert says in alerts(project.cycle(hours=4))["OutputShifted/warning"]["summary"]


def test_a_scheduled_threshold_is_no_shift_but_a_fault_after_it_is(project):
    rows = healthy(until=4)
    rows.loc[rows.minute >= 3 * DAY, "score"] = rows.score.clip(upper=0.84)
    schedule = [{"value": 0.5}, {"value": 0.85, "from": format_time(NOW + timedelta(minutes=7))}]
    load(project, rows).configure(threshold=schedule, floors=FLOOR)
    assert not any(alerts(project.cycle(hours=hours)) for hours in (0, 6, 30, 72))
    assert "OutputShifted/critical" in alerts(project.cycle(hours=84))


def only_positives(rows):
    return rows.assign(delay=rows.delay.where(rows.label == 1))


def test_labels_that_stop_start_no_retraining_in_any_cycle(project, told):
    rows = only_positives(healthy(until=1, daily=600))
    rows.loc[rows.minute + rows.delay >= 0, "delay"] = None
    load(project, rows).configure(assume_negative_after="1h", floors={"precision": 0.7})
    with project.store() as store:
        daemon = InProcess(project, store)
        for minutes in range(0, 8 * 60, 10):
            daemon.run(NOW + timedelta(minutes=minutes))
    status = project.cycle(hours=8)
    assert {alert["name"] for alert in told("Classifier")} == {"ClassifierLabelsStalled", "ClassifierUnmeasured"}
    assert status["windows"]["24h"]["provisional"] and "stalled_labels" in status["windows"]["24h"]["notice_kinds"]
    assert status["estimates"]["24h"]["precision"] is None
    assert "provisional" in project.refusal("tune", "m", "--now", format_time(NOW + timedelta(hours=8)), exit_status=1)


def test_a_model_that_gets_much_worse_is_not_taken_for_a_stall(project):
    rows = healthy(until=1)
    rows.loc[(rows.minute >= 0) & (rows.index % 3 > 0), "label"] = 0
    load(project, only_positives(rows)).configure(assume_negative_after="1h", floors={"precision": 0.7})
    assert set(alerts(project.cycle(hours=10))) - {"AtRisk/warning"} == {"Degraded/critical", "BelowFloor/warning"}


@pytest.mark.parametrize("comes", ["never", "late", "backdated"])
def test_rows_are_provisional_until_the_labels_of_a_stall_have_come(project, comes):
    rows = only_positives(healthy(until=2))
    missing = (rows.minute + rows.delay).between(0, 6 * 60)
    late = rows[missing].assign(delay=12 * 60 - rows.minute) if comes == "late" else rows[missing]
    load(project, rows.assign(delay=rows.delay.mask(missing))).configure(assume_negative_after="1h", floors=FLOOR)
    assert project.window(hours=5)["provisional"]
    assert "LabelsStalled/warning" not in alerts(project.cycle(hours=11, minutes=55))
    if comes != "never":
        project.source.execute(f"DELETE FROM p WHERE id IN {tuple(late.index)}")
        load(project, late)
    status = project.cycle(hours=16)
    assert (status["windows"]["24h"]["provisional"], firing(status)) == (comes == "never", [])
    assert not project.window(hours=40)["provisional"]


def test_one_source_or_one_side_stalls_while_other_labels_come(project):
    rows = healthy(until=3)
    is_feed = (rows.label == 1) & (rows.score < 0.5)
    load(project, rows.assign(delay=np.nan))
    load(project, rows[is_feed & (rows.minute < 0)], "chargebacks")
    load(project, rows[~is_feed & ((rows.minute < DAY) | (rows.score < 0.5))], "reviews")
    project.configure(labels=[{"table": "chargebacks", "value": "positive"}, {"table": "reviews"}])
    assert [alert["labels"] for alert in project.cycle(days=1)["alerts"]] == [{"source": "chargebacks"}]
    summaries = {alert["labels"]["source"]: alert["summary"] for alert in project.cycle(days=2)["alerts"]}
    assert summaries["reviews"].startswith("Only 2 labels of flagged rows came from reviews in the 24h to")


def test_signals_can_be_chosen_and_their_alerts_then_retire(project, told):
    load(project, healthy()).configure(signals=["traffic", "ClassifierLabelsStalled"])
    assert {one["alert"] for one in project.cycle(hours=2)["signals"]} == {
        "ClassifierTrafficDropped",
        "ClassifierLabelsStalled",
    }
    assert project.configure(signals=False).cycle(hours=3)["signals"] == []
    assert [alert["state"] for alert in told("Traffic")] == ["firing", "retired"]
    assert "Did you mean 'traffic'?" in project.configure(signals=["trafic"]).refusal()


def test_a_read_that_fails_takes_only_its_own_signal(project, monkeypatch):
    def time_out(*arguments, **options):
        raise SourceError("no answer within 120s.")

    monkeypatch.setattr(Stream, "flow", time_out)
    status = load(project, healthy()).configure().cycle(hours=2)
    notices = {signal["quantity"]: signal["notice"] for signal in status["signals"]}
    assert "no answer" in notices["labels"] and notices["scores"] is None
    assert list(alerts(status)) == ["TrafficDropped/warning"] and status["windows"]["24h"]["tp"]


def test_a_backtest_gives_the_signals_that_the_daemon_raised(project, told):
    rows = healthy(until=1)
    rows.loc[between(rows, 6 * 60, 11 * 60), "score"] *= 0.3
    rows.loc[(rows.minute + rows.delay).between(18 * 60, 20 * 60), "delay"] = None
    project.top["interval"] = "15m"
    load(project, rows[~between(rows, 60, 180)]).configure(floors={"precision": 0.1}, estimates=False)
    with project.store() as store:
        daemon = InProcess(project, store)
        for minutes in range(0, DAY, 15):
            daemon.run(NOW + timedelta(minutes=minutes))
    project.cycle(days=1)
    replayed = project.json("backtest", "m", "--from", format_time(NOW), "--to", format_time(NOW + timedelta(days=1)))

    def courses(incidents):
        return {
            (one["name"], one["severity"], one["fired_at"], one["resolved_at"])
            for one in incidents
            if one["state"] != "firing"
        }

    assert courses(replayed) == courses(told("Classifier"))
    assert len({name for name, *_ in courses(replayed)}) == 3


@pytest.mark.parametrize("kind", [name for name in simulated.KINDS if name != "nightly loads"])
def test_two_healthy_months_are_quiet(kind):
    traffic = simulated.replace(simulated.KINDS[kind], daily=10_000)
    assert simulated.alerts(traffic, days=60, seed=0) == []


def test_an_alert_ends_when_the_config_is_pointed_at_the_new_table(project, told):
    rows = healthy(until=1)
    load(load(project, rows[rows.minute < 0]), rows[rows.minute >= 0], "moved").configure().cycle(hours=2)
    assert not alerts(project.configure(table="moved").cycle(hours=3))
    assert [alert["state"] for alert in told("Traffic")] == ["firing", "retired"]


def test_a_model_without_scores_pages_and_never_becomes_normal(project):
    rows = healthy(until=10, daily=500)
    load(project, rows.assign(score=rows.score.where(rows.minute < 0))).configure(floors=FLOOR).cycle()
    assert all("OutputShifted/critical" in alerts(project.cycle(days=days)) for days in (1, 10))


@pytest.mark.parametrize("seed", [2, 11])
def test_a_shift_of_a_small_model_ends(seed):
    random, day = np.random.default_rng(seed), np.arange(90 * 288) // 288
    rows = random.poisson(250 / 288, len(day))
    flagged = random.binomial(rows, np.where((day >= 40) & (day < 47), 0.06, 0.005))
    rate = FlagRate(Series(0, np.stack([rows - flagged, flagged], axis=1).astype(float)))
    episodes = follow(rate, Memory(), until=len(day)).episodes
    assert episodes and all(episode.ended for episode in episodes)


def test_a_table_that_keeps_five_days_gets_its_signals_as_the_monitor_runs(project):
    rows = healthy(until=20, days=5, daily=300)
    load(project, rows).configure()
    for days in range(0, 21, 2):
        project.source.execute(f"DELETE FROM p WHERE predicted_at < '{NOW + timedelta(days=days - 5):%F %T}'")
        states = {signal["state"] for signal in project.cycle(days=days)["signals"]}
        assert states == {"usual"} or days < 6
