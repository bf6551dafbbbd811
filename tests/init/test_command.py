import re

import numpy as np
import pandas as pd
import pytest

from tests.support.project import NOW, ago, counts
from tests.support.schemas import DAY, World, assert_true_counts, load, longest_window, plain, table

AT_NOON = ("--now", NOW.isoformat())
CLASSES = np.array(["Billing", "Shipping", "Abuse", "Unknown"])


def test_it_finds_the_table_and_leaves_the_threshold_to_the_user(project):
    project.source.create("users", {"id": "int", "created_at": "time"})
    project.source.create("scored_orders", {"Scored At": "time", "fraudProbability": "double", "is_fraud": "bool"})
    project.source.insert("scored_orders", [{"Scored At": ago(hours=1), "fraudProbability": 0.8, "is_fraud": True}])
    assert "Fill in `threshold`" in project.command("init", project.source.url).stdout
    assert "threshold: missing" in project.refusal("check")
    project.path.write_text(project.path.read_text().replace("threshold: ", "threshold: 0.7"))
    assert counts(project.json("run", "--once", *AT_NOON)["models"]["scored_orders"]["windows"]["30d"]) == {"tp": 1}
    before = project.path.read_text()
    assert "never overwritten" in project.refusal("init", project.source.url)
    assert project.path.read_text() == before


@pytest.mark.parametrize(("negative", "expected"), [(0, "maturity: 30d"), (25, "window_by: label")])
def test_it_finds_a_label_table_and_waits_for_slow_labels_but_keeps_no_password(
    project_on, monkeypatch, negative, expected
):
    project = project_on("postgresql")
    project.source.create("predictions", {"id": "int", "created_at": "instant", "score": "double"})
    project.source.create("outcomes", {"id": "int", "prediction_id": "int", "fraud": "int", "created_at": "instant"})
    project.source.execute(
        "INSERT INTO predictions SELECT n, now() - n * interval '1 hour', 0.9 FROM generate_series(1, 2400) n",
        "INSERT INTO outcomes SELECT id, id, mod(id, 2),"
        f" created_at + interval '1 day' * CASE mod(id, 2) WHEN 1 THEN 25 ELSE {negative} END FROM predictions",
    )
    result = project.command("init", project.source.url.replace("postgres@", "postgres:hunter2@"), "--threshold", "0.5")
    written = project.path.read_text()
    assert "hunter2" not in written + result.output
    assert all(words in written for words in ("postgres:${DB_PASSWORD}@", "id: prediction_id", expected))
    monkeypatch.setenv("DB_PASSWORD", "hunter2")
    assert project.json("run", "--once")["models"]["predictions"]["windows"]["7d"]["precision"] == pytest.approx(
        0.5, abs=0.01
    )


def simple(world, **more):
    return table(created_at=world.at, score=world.score, label=world.truth, **more)


def test_it_ends_with_the_counts_and_suggests_floors_that_load(project, init):
    load(project, {"p": simple(World())})
    said = " ".join(init(project, "--threshold", "0.5").split())
    window = longest_window(project)
    assert " ".join(f"{window[cell]:,}" for cell in ("tp", "fp", "fn", "tn")) in said
    project.path.write_text(project.path.read_text().replace("# floors:", "floors:"))
    floors = {floor.metric: floor.min for floor in project.settings().models["p"].floors}
    assert window["recall"] - 0.2 < floors["recall"] < window["recall"]


@pytest.mark.parametrize(
    ("every", "batches", "rows", "windows"),
    [
        ("1min", 6000, 12000, "[24h, 7d, 30d]"),
        ("5s", 20000, 20000, "[1h, 24h, 7d]"),
        ("1D", 20, 8000, "[24h, 7d, 30d]"),
        ("7D", 10, 4000, "[7d, 14d, 28d]"),
        ("30D", 4, 2000, "[31d, 92d]"),
        ("4h", 500, 500, "[30d, 90d]"),
    ],
)
def test_windows_fit_the_schedule_and_the_volume(project, init, every, batches, rows, windows):
    world = World(rows=rows)
    world.at = pd.date_range(end=world.at[-1], periods=batches, freq=every).repeat(rows // batches)
    load(project, {"p": simple(world)})
    assert f"windows: {windows}" in init(project)


@pytest.mark.parametrize("given", ["a decision", "named scores", "numbered scores"])
def test_it_sees_several_classes(project, init, given):
    world = World(rows=1200, days=20)
    true = world.random.integers(4, size=world.rows)
    odds = np.exp(world.random.normal(size=(world.rows, 4)) + 2 * np.eye(4)[true])
    shares, said = odds / odds.sum(1, keepdims=True), odds.argmax(1)
    outputs = {
        "a decision": {"routed_to": CLASSES[said], "confidence": shares.max(1)},
        "named scores": {f"p_{name.lower()}": shares[:, place] for place, name in enumerate(CLASSES[:3])}
        | {"p_unknown": shares[:, 3]},
        "numbered scores": {f"out{place}": shares[:, place] for place in range(4)},
    }
    labeled = world.some(0.9)
    rows = table(created_at=world.at, **outputs[given], final_queue_label=np.where(labeled, CLASSES[true], None))
    load(project, {"tickets": rows})
    init(project)
    window = longest_window(project)
    assert sorted(window["classes"]) == sorted(CLASSES)
    assert window["classes"]["Abuse"]["tp"] == (labeled & (true == 2) & (said == 2)).sum()


def test_labels_that_do_not_join_are_named_with_an_id_from_each_side(project, init):
    world = World(rows=200)
    labels = table(request_id=[f"req-{n}" for n in world.ids], label=world.truth)
    load(project, {"p": simple(world, request_id=world.ids).drop(columns="label"), "labels": labels})
    said = init(project, "--threshold", "0.5")
    assert "it has request_id = 'req-1', and p has request_id = 1." in said
    assert "columns.label" in project.refusal("check")


def test_a_candidate_for_the_labels_can_be_pasted(project, init):
    world = World()
    scores = simple(world, id=world.ids).drop(columns="label")
    load(project, {"orders": scores, "losses": table(order_id=world.ids, hit=world.truth)})
    init(project, "--threshold", "0.5")
    text = project.path.read_text()
    project.path.write_text(text.replace('labels: ""', f"labels: {re.search(r'#   ({.*)', text)[1]}"))
    assert_true_counts(project, plain(world, {}))


def test_two_tables_of_predictions_are_a_question_that_table_answers(project, init):
    load(project, {"fraud_scores": simple(World(rows=300)), "spam_scores": simple(World(rows=400))})
    assert "Candidates: fraud_scores | spam_scores" in init(project, "--threshold", "0.5")
    project.path.unlink()
    assert "Did you mean 'spam_scores'" in project.refusal("init", project.source.url, "--table", "spam_score")
    assert "This config gives" in init(project, "--threshold", "0.5", "--table", "spam_scores")


def test_a_bad_answer_is_asked_again_and_none_leaves_a_blank(project, init):
    load(project, {"p": simple(World(rows=300))})
    assert "'70%' is not a number" in init(project, answers=["70%", "0.7"])
    assert project.settings().models["p"].single_threshold == 0.7
    project.path.unlink()
    assert "Fill in `threshold`" in init(project, answers=[""])


def test_a_table_that_it_cannot_use_is_named_with_what_it_lacks(project):
    world = World(rows=100)
    load(project, {"predictions": simple(world).drop(columns="created_at"), "orders": table(at=world.at, n=world.ids)})
    assert "predictions: no column holds times" in project.refusal("init", project.source.url)
    assert not project.path.exists()


def test_names_and_values_are_never_taken_for_yaml_or_variables(project, init):
    world = World(rows=600)
    words = np.where(world.truth, "${HOME}: [a]", "b, #c\nd")
    load(project, {"my: table": table(**{"at\n#": world.at, "${score}": world.score, "true label": words})})
    init(project, "--threshold", "0.5")
    assert_true_counts(project, plain(world, {}))


def test_files_are_named_from_the_configs_folder(project, monkeypatch):
    world = World(rows=600)
    (data := project.folder / "data").mkdir()
    scores = simple(world, id=world.ids).drop(columns="label")
    for part, rows in enumerate([scores[:300], scores[300:]]):
        rows.to_csv(data / f"scores-{part}.csv", index=False, sep=";")
    table(score_id=world.ids, label=world.truth).to_csv(data / "labels.csv", index=False)
    monkeypatch.chdir(data)
    assert "'scores-*.csv'" in project.refusal("init", "scores-0.csv", "scores-1.csv")
    assert "no file matches" in project.refusal("init", "absent.csv")
    project.command("init", "scores-*.csv", "labels.csv", "--threshold", "0.5")
    assert 'table: "data/scores-*.csv"' in project.path.read_text()
    assert_true_counts(project, plain(world, {}))


def test_old_predictions_are_counted_at_their_own_time(project, init):
    world = World(rows=600)
    world.at -= 400 * DAY
    load(project, {"p": simple(world)})
    assert f"With --now {world.at[-1].ceil('h'):%Y-%m-%dT%H:%M:%S}Z, this config gives" in init(
        project, "--threshold", "0.5"
    )


@pytest.mark.parametrize("doubt", ["whether the model was right", "it is 0 wherever reviewed_at is empty"])
def test_a_label_that_may_not_be_the_true_class_is_a_question(project, init, doubt):
    world = World()
    reviewed = world.some(0.4)
    if "right" in doubt:
        label = {"outcome": np.where(world.truth == world.flagged, "correct", "incorrect")}
    else:
        label = {"is_fraud": world.truth & reviewed, "reviewed_at": pd.Series(world.at).where(reviewed)}
    load(project, {"p": table(created_at=world.at, score=world.score, **label)})
    assert doubt in init(project, "--threshold", "0.5")
    assert "columns.label" in project.refusal("check")
