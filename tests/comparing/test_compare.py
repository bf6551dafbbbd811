"""`monitor compare`, its Python form, and the comparisons that the daemon keeps."""

from datetime import timedelta
from unittest import mock

import numpy as np
import pandas as pd
import pytest
import yaml
from sklearn import metrics

from benchmarks.comparisons import CASES, measure
from monitor import Monitor
from monitor.cycle import Cycles
from tests.support.project import COLUMNS, NOW, ago
from tests.support.traffic import load, simulate

AT_NOW = ("--now", NOW.isoformat())


def with_shadow(project, shadow=(), **live):
    project.configure(**live)
    config = yaml.safe_load(project.path.read_text())
    config["models"]["shadow"] = config["models"]["m"] | {"columns": {"score": "shadow"}} | dict(shadow)
    project.path.write_text(yaml.safe_dump(config, sort_keys=False))
    return project


def compare(project, *words):
    return project.json("compare", *(words or ("m", "shadow")), *AT_NOW)


def rivals(*, daily=6000, days=1, seed=0):
    """The shadow model is a little better, and mostly agrees."""
    rows = simulate(days=days, daily=daily, seed=seed).assign(delay=0)
    noise = np.random.default_rng(seed).normal(0, 0.02, len(rows))
    return rows.assign(shadow=rows.score + noise + 0.02 * rows.label)


def test_two_models_on_the_same_rows_are_counted_together_in_the_source(anywhere):
    source = anywhere.source.create(columns=COLUMNS | {"shadow": "single"})
    source.add(40, 0.9, 1, shadow=0.7).add(25, 0.1, 1, shadow=0.7).add(2, 0.9, 1, shadow=0.1)
    source.add(10, 0.9, 0, shadow=0.7).add(100, 0.1, 0, shadow=0.1).add(7, 0.9, 0, shadow=None)
    found = compare(with_shadow(anywhere, {"threshold": 0.7}))
    recall = found["metrics"]["recall"]
    assert (found["paired"], found["labeled_rows"], recall["verdict"]) == (True, [177, 177], "better")
    assert (recall["a"], recall["b"], found["metrics"]["precision"]["a"]) == pytest.approx((42 / 67, 65 / 67, 42 / 52))
    assert "7 rows are left out" in found["notices"][0]


def test_pairing_shows_a_gain_that_two_intervals_hide(project):
    rows = rivals()
    with_shadow(load(project, rows))
    f1 = compare(project)["metrics"]["f1"]
    expected = [metrics.f1_score(rows.label, rows[column] >= 0.5) for column in ("score", "shadow")]
    assert [f1["a"], f1["b"]] == pytest.approx(expected)
    assert 0 < f1["interval"][0] < f1["difference"] < f1["interval"][1]
    apart = Monitor(project.path).evaluate(now=NOW)
    assert apart.f1_lower.max() < apart.f1_upper.min()

    assert "shadow is better" in project.command("compare", "m", "shadow", "--require", "f1", *AT_NOW).stdout
    refusal = project.refusal("compare", "shadow", "m", "--require", "f1", *AT_NOW, exit_status=3)
    assert "m is not shown to be better by f1" in refusal
    frame = Monitor(project.path).compare("m", "shadow", now=NOW).set_index("metric")
    assert frame.loc["f1", ["difference_lower", "difference_upper"]].tolist() == f1["interval"]


def test_fewer_false_positives_count_as_better(project):
    project.source.create(columns=COLUMNS | {"shadow": "double"})
    project.source.add(50, 0.9, 1, shadow=0.9).add(40, 0.9, 0, shadow=0.1).add(99, 0.1, 0, shadow=0.1)
    found = compare(with_shadow(project))["metrics"]
    assert [found[name]["verdict"] for name in ("fpr", "precision", "recall")] == ["better", "better", "undecided"]


def test_flags_that_nobody_reviewed_give_no_verdict(project):
    """On the labeled rows, the shadow model would look far more precise."""
    source = project.source.create(columns=COLUMNS | {"shadow": "double"})
    source.add(100, 0.9, 1, shadow=0.9).add(60, 0.9, 0, shadow=0.1).add(10, 0.9, 0, shadow=0.9)
    source.add(80, 0.1, None, shadow=0.9).add(2000, 0.1, None, shadow=0.1)
    found = compare(with_shadow(project))
    assert {(one["b"], one["verdict"]) for one in found["metrics"].values()} == {(None, "no_verdict")}
    assert "Of the rows that only shadow flags, 0% are labeled" in found["notices"][0]
    project.refusal("compare", "m", "shadow", "--require", "precision", *AT_NOW, exit_status=3)


@pytest.mark.parametrize("whose", ["all", "unflagged"])
def test_no_verdict_goes_against_flags_that_are_only_assumed_to_be_wrong(project, whose):
    source, at = project.source.create(columns=COLUMNS | {"shadow": "double"}), ago(hours=30)
    source.add(100, 0.9, 1, at, shadow=0.9).add(10, 0.9, 0, at, shadow=0.9).add(5, 0.9, 0, at, shadow=0.1)
    source.add(80, 0.1, None, at, shadow=0.9).add(8, 0.1, 1, at, shadow=0.9).add(900, 0.1, None, at, shadow=0.1)
    found = compare(with_shadow(project, assume_negative_after="1d", assume_negative_for=whose))
    assert [found["metrics"][name]["verdict"] for name in ("precision", "recall")] == ["no_verdict", "better"]
    assert "shadow may be better than it reads" in found["notices"][0]


def test_a_shadow_that_scored_few_of_the_rows_gets_no_verdict_until_the_window_fits(project):
    rows = rivals(days=3)
    with_shadow(load(project, rows.assign(shadow=rows.shadow.where(rows.minute > -1500))), windows=["24h", "3d"])
    assert (
        "too many for a verdict"
        in project.command("compare", "m", "shadow", *AT_NOW, "--require", "f1", exit_status=3).stdout
    )
    assert [(one["window"], one["metrics"]["f1"]["verdict"]) for one in project.cycle()["comparisons"]] == [
        ("24h", "better")
    ]


def test_the_daemons_verdict_follows_a_shadow_that_breaks(project):
    rows = simulate(days=1, daily=40_000, until=timedelta(hours=1)).assign(delay=0)
    rows["shadow"] = (rows.score + 0.02 * rows.label).where(rows.minute < 0, 0.99)
    settings = with_shadow(load(project, rows), signals=False, estimates=False).settings()
    with project.store() as store:
        live, shadow = (Cycles(model, store) for model in settings.models.values())
        verdicts = []
        for now in (NOW, NOW + timedelta(minutes=30)):
            shadow.run(settings, now)
            with mock.patch("monitor.explaining._SLOW_SECONDS", 1000):
                live.run(settings, now), live.explain(settings)
            verdicts.append(live.status.evaluation.comparisons[0].metrics["precision"].verdict)
    assert verdicts == ["better", "worse"]


def test_an_audit_stands_for_the_rows_that_it_was_drawn_from(project):
    source = project.source.create(columns=COLUMNS | {"shadow": "double"})
    source.add(100, 0.9, 1, shadow=0.9).add(50, 0.9, 0, shadow=0.1)
    source.add(5, 0.1, 1, shadow=0.9).add(15, 0.1, 0, shadow=0.9).add(180, 0.1, None, shadow=0.9)
    source.add(100, 0.1, 0, shadow=0.1).add(900, 0.1, None, shadow=0.1)
    found = compare(with_shadow(project, partial_labels="sampled"))["metrics"]
    assert (found["precision"]["b"], found["recall"]["a"]) == pytest.approx((150 / 300, 100 / 150))


def test_labels_from_another_table_and_classes(project):
    random, names = np.random.default_rng(1), np.array(["cat", "dog", "owl"])
    label = random.integers(3, size=900)
    old, new = (np.where(random.random(900) < right, label, random.integers(3, size=900)) for right in (0.6, 0.8))
    rows = pd.DataFrame({"id": range(900), "predicted_at": ago(hours=2), "old": names[old], "new": names[new]})
    labels = pd.DataFrame({"id": range(900), "label": names[label]})
    for name, frame in (("rows", rows), ("labels", labels)):
        frame.to_csv(project.folder / f"{name}.csv", index=False)
    shared = {"table": str(project.folder / "rows.csv"), "labels": {"table": str(project.folder / "labels.csv")}}
    models = {name: shared | {"classes": names.tolist(), "columns": {"decision": name}} for name in ("old", "new")}
    f1 = Monitor({"models": models}).compare("old", "new", now=NOW).set_index("metric").loc["f1_macro"]
    assert (f1.paired, f1.verdict) == (True, "better")
    assert f1.b == pytest.approx(metrics.f1_score(label, new, average="macro"))


def test_two_values_of_any_column(project):
    rows = rivals()
    rows["score"] = rows.score.where(rows.shop != "b", rows.score + 0.3 * rows.label)
    load(project, rows).configure(max_segment_values=1)
    found = compare(project, "m", "a", "b", "--segment", "shop")
    assert found == compare(project, "a", "b", "--segment", "shop")
    in_b = rows[rows.shop == "b"]
    assert found["metrics"]["recall"]["b"] == pytest.approx(metrics.recall_score(in_b.label, in_b.score >= 0.5))
    assert (found["paired"], found["metrics"]["recall"]["verdict"], found["notices"]) == (False, "better", [])


def test_models_on_other_rows_are_unpaired_and_told_apart(project):
    rows = rivals()
    load(load(project, rows), rows[(rows.label == 1) | (rows.shop == "a")], table="q")
    found = compare(with_shadow(project, {"table": "q"}))
    assert (found["paired"], found["notice_kinds"]) == (False, ["other_traffic"])
    assert [found["metrics"][name]["verdict"] for name in ("precision", "recall")] == ["no_verdict", "undecided"]


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (("m",), "name two models"),
        (("m", "m"), "named twice"),
        (("m", "shadw"), "Did you mean 'shadow'?"),
        (("m", "shadow", "--require", "f2"), "can't be compared by 'f2'"),
        (("m", "a", "z", "--segment", "shop"), "no row in the lookback has shop = 'z'"),
        (("m", "a", "b", "--segment", "shops"), "has no column 'shops'"),
    ],
)
def test_bad_usage_is_explained(project, words, expected):
    assert expected in with_shadow(load(project, rivals(daily=100))).refusal("compare", *words, *AT_NOW)


def test_the_daemon_compares_only_what_serves_the_same_traffic(project):
    rows = rivals(days=7, daily=1000)
    is_new = (rows.minute > -3000) & (rows.shop < "c")
    rows = rows.assign(modelVersion=np.where(is_new, "v2", "v1"), conversion_channel=rows.shop, app_version=rows.shop)
    rows["version"] = np.where(rows.minute > -3000, "after", "before")
    load(load(project, rows), rows, table="q")
    with_shadow(
        project, segments=["modelVersion", "conversion_channel", "app_version", "version"], windows=["24h", "7d"]
    )
    config = yaml.safe_load(project.path.read_text())
    config["models"] |= {"unrelated": {"table": "q", "threshold": 0.6}, "again": {"table": "p", "threshold": 0.5}}
    project.path.write_text(yaml.safe_dump(config, sort_keys=False))
    found = project.cycle()["comparisons"]
    assert [(one["a"], one["b"], one["window"]) for one in found] == [("m", "shadow", "7d"), ("v1", "v2", "24h")]
    assert found[0] == compare(project)
    assert "shadow against m" in project.command("status").stdout


def test_intervals_hold_the_true_difference():
    """`benchmarks.comparisons` has many more cases, and samples enough to judge each."""
    cases = ("20 positives", "nearly the same model", "100 positives, unpaired")
    assert 0.93 <= np.mean([measure(CASES[case], samples=200, seed=0, size=200_000)[0] for case in cases]) < 0.98
