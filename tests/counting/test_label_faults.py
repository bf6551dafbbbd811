"""A number that can't be right gets no value or no verdict, its notice names the cause, and its remedy is safe."""

from datetime import timedelta

import pytest

from monitor.source.reader import Reader
from tests.support.project import COLUMNS, NOW, ago, counts, firing

LABELS = {"id": "text", "label": "int", "labeled_at": "time"}
FLOOR = {"metric": "precision", "min": 0.7}


def only_notice(window):
    (notice,) = zip(window["notice_kinds"], window["notices"], strict=True)
    return notice


def label(project, ids, value, table="l"):
    project.source.insert(table, [{"id": str(id_), "label": value, "labeled_at": ago(minutes=70)} for id_ in ids])


@pytest.mark.parametrize(
    "model", [{}, {"assume_negative_after": "1h"}, {"assume_negative_after": "1h", "partial_labels": "trust"}]
)
def test_without_any_label_nothing_is_assumed_negative(project, model):
    project.source.create().add(50, 0.9, None).add(50, 0.1, None)
    floors = [FLOOR, {"metric": "false_alarms_per_day", "max": 10}]
    status = project.configure(floors=floors, **model).cycle()
    window = status["windows"]["24h"]
    assert (counts(window), window["precision"], window["false_alarms_per_day"]) == ({"unlabeled": 100}, None, None)
    assert {alert["name"] for alert in status["alerts"]} == {"ClassifierUnmeasured"}
    kind, text = only_notice(window)
    assert (kind, "assume_negative_after" in text) == ("no_labels", False)
    replayed = project.json("backtest", "m", "--from", ago(hours=1).isoformat(), "--to", NOW.isoformat())
    assert {alert["name"] for alert in replayed} == {"ClassifierUnmeasured"}


def test_one_real_negative_is_enough_to_assume_the_rest(project):
    project.source.create().add(50, 0.9, None).add(50, 0.1, None)
    project.configure(assume_negative_after="1h").cycle()
    project.source.add(1, 0.9, 0)
    assert counts(project.window(minutes=1)) == {"fp": 51, "tn": 50}


def test_a_join_that_matches_nothing_shows_an_id_from_each_side(anywhere):
    anywhere.source.create().add(50, 0.9, None).add(50, 0.1, None).create("l", LABELS)
    label(anywhere, [f"req-{id_}" for id_ in range(1, 46)], 1)
    status = anywhere.configure(assume_negative_after="1h", floors=[FLOOR], labels={"table": "l"}).cycle()
    kind, text = only_notice(status["windows"]["24h"])
    assert (kind, firing(status), counts(status["windows"]["24h"])) == ("unmatched_labels", [], {"unlabeled": 100})
    assert "No label in l has the id of a prediction: its ids are like 'req-" in text


def test_an_empty_table_of_labels_is_named(project):
    project.source.create().add(50, 0.9, None).create("l", LABELS)
    assert "l holds no label." in only_notice(project.configure(labels={"table": "l"}).window())[1]


@pytest.mark.parametrize(("model", "precision"), [({}, 0.75), ({"assume_negative_after": "1h"}, None)])
def test_one_source_that_matches_nothing_is_named_beside_one_that_does(project, model, precision):
    project.source.create().add(40, 0.9, None).add(50, 0.1, None).create("l", LABELS).create("chargebacks", LABELS)
    label(project, range(1, 31), 1)
    label(project, range(31, 41), 0)
    label(project, [f"req-{id_}" for id_ in range(41, 66)], 1, "chargebacks")
    status = project.configure(labels=[{"table": "chargebacks", "value": "positive"}, {"table": "l"}], **model).cycle()
    assert (status["windows"]["24h"]["precision"], status["windows"]["24h"]["recall"]) == (precision, None)
    assert "No label in chargebacks has the id of a prediction" in status["notices"][0]


@pytest.mark.parametrize(("unknown", "precision"), [(19, 1), (20, None)])
def test_many_unknown_label_values_leave_the_metrics_undefined_and_are_listed(project, unknown, precision):
    project.source.create().add(40, 0.9, 1).add(unknown, 0.9, -1)
    window = project.configure().window()
    assert window["precision"] == precision
    assert "what each value means: '-1'" in window["notices"][0]
    assert project.configure(positive="1", negative="-1").window()["fp"] == unknown


@pytest.mark.parametrize(("repeats", "provisional"), [(9, False), (29, True)])
def test_repeated_ids_give_no_verdict_until_the_config_says_what_they_mean(project, repeats, provisional):
    project.source.create().add(20, 0.9, None).add(repeats + 1, 0.9, None, id=99).create("l", LABELS)
    label(project, range(1, 21), 1)
    label(project, [99], 0)
    status = project.configure(labels={"table": "l"}, floors=[FLOOR]).cycle()
    assert (status["windows"]["24h"]["provisional"], firing(status)) == (
        provisional,
        [] if provisional else ["precision"],
    )
    replayed = project.json("backtest", "m", "--from", NOW.isoformat(), "--to", NOW.isoformat())
    assert ("ClassifierBelowFloor" in [alert["name"] for alert in replayed]) != provisional
    assert firing(project.configure(labels={"table": "l"}, floors=[FLOOR], repeats="all").cycle()) == ["precision"]
    assert counts(project.configure(labels={"table": "l"}, repeats="first").window()) == {"tp": 20, "fp": 1}


@pytest.mark.parametrize("engine", ["sqlite", "postgresql", "mariadb"])
def test_ids_that_the_database_keeps_unique_are_not_searched_for_repeats(project_on, engine):
    project = project_on(engine)
    project.source.create().add(1, 0.9, None).create("l", LABELS | {"id": "int"})
    model = project.configure(labels={"table": "l"}).model()
    assert Reader(model).schema.may_repeat_unexplained
    if engine != "mariadb":
        project.source.execute("CREATE UNIQUE INDEX partly ON p (id) WHERE score > 1")
        assert Reader(model).schema.may_repeat_unexplained
    project.source.execute("CREATE UNIQUE INDEX wholly ON p (id)")
    assert not Reader(model).schema.may_repeat_unexplained


def test_an_amount_given_as_the_weight_leaves_the_guard_on(project):
    source = project.source.create(columns=COLUMNS | {"w": "double"})
    source.add(100, 0.9, 1, w=50).add(20, 0.9, 0, w=50).add(5, 0.1, 1, w=50).add(5, 0.1, 0, w=50).add(
        5000, 0.1, None, w=50
    )
    window = project.configure(columns={"weight": "w"}).window()
    assert (window["precision"], window["recall"]) == (pytest.approx(100 / 120), None)
    assert "Money belongs in `columns.amount`" in only_notice(window)[1]


@pytest.mark.parametrize(
    "rows",
    [[(80, 0.9, 1), (20, 0.9, 0), (900, 0.1, None)], [(80, 0.9, 1), (20, 0.9, None), (900, 0.1, None)]],
    ids=["with negative verdicts", "without"],
)
def test_assuming_negatives_is_not_offered_where_only_flagged_rows_are_reviewed(project, rows):
    project.source.create()
    for row in rows:
        project.source.add(*row)
    assert "assume_negative_after" not in only_notice(project.configure().window())[1]


def test_complaints_are_no_random_sample(project):
    project.source.create().add(80, 0.9, 1).add(20, 0.9, 0).add(10, 0.1, 1).add(9000, 0.1, None)
    assert "sampled" not in only_notice(project.configure().window())[1]
    window = project.configure(partial_labels="sampled").window()
    assert (window["precision"], window["recall"]) == (0.8, None)


def test_a_sample_is_weighed_in_segments_and_in_tune_and_leaves_a_rules_recall_undefined(project):
    source = project.source.create(columns=COLUMNS | {"shop": "text"})
    for copies, score, truth in [(80, 0.9, 1), (20, 0.9, 0), (2, 0.4, 1), (2, 0.4, 0), (16, 0.1, 0), (1980, 0.1, None)]:
        source.add(copies, score, truth, shop="a")
    window = project.configure(partial_labels="sampled", segments=["shop"], rules={"r": "score > 0.3"}).window()
    assert window["recall"] == window["segments"]["shop"]["a"]["recall"] == pytest.approx(80 / 280)
    assert (window["rules"]["r"]["recall"], window["intervals"]["recall"][1] > 0.5) == (None, True)
    advice = project.json("tune", "m", "--now", NOW.isoformat())
    assert (advice["threshold"], advice["tp"], advice["fp"]) == (0.4, 280, 220)


@pytest.mark.parametrize(
    ("limit", "has_older_rows", "outcome"),
    [({"max": 30}, False, "none"), ({"max": 10}, False, "breached"), ({"max": 30}, True, "met")],
)
def test_a_rate_a_day_has_no_verdict_that_missing_days_could_change(project, limit, has_older_rows, outcome):
    source = project.source.create()
    for day in (0, 1, 2, *[40] * has_older_rows):
        source.add(40, 0.9, 0, ago(days=day, hours=2))
    floor = {"metric": "false_alarms_per_day", "strict": True} | limit
    (verdict,) = project.configure(windows=["7d"], floors=[floor]).cycle()["floors"][0]["verdicts"]
    assert (verdict["outcome"], verdict["reason"]) == (outcome, "young_table" if outcome == "none" else None)


def test_a_table_that_keeps_three_days_does_not_resolve_a_weekly_ceiling(project):
    source = project.source.create()
    for day in range(8):
        source.add(40, 0.9, 0, ago(days=day, hours=2))
    project.configure(windows=["7d"], floors=[{"metric": "false_alarms_per_day", "max": 30, "keep_firing_for": "0s"}])
    assert firing(project.cycle()) == ["false_alarms_per_day"]
    source.execute(f"DELETE FROM p WHERE predicted_at < {source.literal(NOW - timedelta(days=3), 'time')}")
    status = project.cycle(minutes=1)
    assert (round(status["windows"]["7d"]["false_alarms_per_day"]), firing(status)) == (17, ["false_alarms_per_day"])
