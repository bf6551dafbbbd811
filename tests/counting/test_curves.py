"""Curve areas and threshold advice, against scikit-learn and an exhaustive search."""

import numpy as np
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

from monitor.counting import histograms
from monitor.errors import SourceError
from monitor.source.reader import Reader
from tests.support.project import COLUMNS, NOW, ago, firing

SCALES = {
    "probabilities": lambda margin: 1 / (1 + np.exp(-margin)),
    "logits": lambda margin: margin,
    "0 to 1000": lambda margin: np.round(1000 / (1 + np.exp(-margin))),
    "heavy ties": lambda margin: np.round(margin / 3),
    "under 0.001": lambda margin: np.exp(3 * margin - 40),
    "over 0.999": lambda margin: 1 - np.exp(-margin - 16),
    "bunched with an outlier": lambda margin: np.where(margin > 4, 1e9, 500 + margin * 1e-7),
}


@pytest.fixture(autouse=True)
def bin_even_small_tables(monkeypatch):
    monkeypatch.setattr(histograms, "_EXACT_ROWS", 150)


def fill(project, scale, seed, size=4000, kind="double"):
    random = np.random.default_rng(seed)
    label = (random.random(size) < random.choice([0.01, 0.1])).astype(int)
    score = SCALES[scale](random.normal(3 * label - 2, 1.5))
    score = score.astype(np.float32).astype(float) if kind == "single" else score
    shop, weight = random.choice(["a", "b", "c"], size, p=[0.8, 0.17, 0.03]), random.choice([1.0, 5.0], size)
    rows = zip(
        score.tolist(),
        label.tolist(),
        shop.tolist(),
        weight.tolist(),
        random.integers(1, 1400, size).tolist(),
        strict=True,
    )
    project.source.create(columns=COLUMNS | {"score": kind, "shop": "text", "w": "double"})
    project.source.insert(
        "p", [{"score": s, "label": y, "shop": k, "w": w, "predicted_at": ago(minutes=m)} for s, y, k, w, m in rows]
    )
    return score, label, shop, weight


def check_areas(project, scale, seed, weighted):
    score, label, shop, weight = fill(project, scale, seed)
    window = project.configure(segments=["shop"], columns={"weight": "w"} if weighted else None).window()
    for entry, rows in [
        (window, shop != ""),
        *((entry, shop == name) for name, entry in window["segments"]["shop"].items()),
    ]:
        arguments, options = (label[rows], score[rows]), {"sample_weight": weight[rows] if weighted else None}
        expected = (
            [average_precision_score(*arguments, **options), roc_auc_score(*arguments, **options)]
            if label[rows].any()
            else [None, None]
        )
        assert [entry["average_precision"], entry["roc_auc"]] == pytest.approx(expected, abs=0.002)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("scale", SCALES)
def test_areas_on_any_score_range(project, scale, seed):
    check_areas(project, scale, seed, weighted=seed == 1)


def test_areas_on_every_engine(anywhere):
    check_areas(anywhere, "logits", 4, weighted=True)


def test_each_class_has_its_own_areas(project):
    random = np.random.default_rng(0)
    label = random.integers(0, 3, 900)
    scores = random.normal(np.eye(3)[label])
    project.source.create(columns={"predicted_at": "time", "label": "int", **dict.fromkeys("abc", "double")})
    rows = zip(label.tolist(), scores.tolist(), strict=True)
    project.source.insert(
        "p", [{"predicted_at": ago(hours=1), "label": y, **dict(zip("abc", s, strict=True))} for y, s in rows]
    )
    window = project.configure(threshold=None, classes={0: "a", 1: "b", 2: "c"}).window()
    expected = [average_precision_score(label == k, scores[:, k]) for k in range(3)]
    assert [entry["average_precision"] for entry in window["classes"].values()] == pytest.approx(expected, abs=0.002)
    assert window["average_precision"] == pytest.approx(np.mean(expected), abs=0.002)


def test_a_floor_on_an_area_only_warns(project):
    project.source.create().add(500, 0.4, 1).add(500, 0.6, 0)
    status = project.configure(floors={"roc_auc": 0.7}).cycle()
    assert (firing(status), firing(status, "ClassifierDegraded")) == (["roc_auc"], [])
    assert status["windows"]["24h"]["curves_at"] == "2026-03-01T12:00:00Z"


def tune(project, *words):
    return project.json("tune", "m", "--now", NOW.isoformat(), *words)


GOALS = {
    "--maximize f1": (lambda tp, fp, fn, tn: 2 * tp / (2 * tp + fp + fn), lambda *_: True),
    "--maximize f2 --max-fpr 0.02": (
        lambda tp, fp, fn, tn: 5 * tp / (5 * tp + fp + 4 * fn),
        lambda tp, fp, fn, tn: fp / (fp + tn) <= 0.02,
    ),
    "--maximize precision --min-recall 0.6": (
        lambda tp, fp, fn, tn: tp / (tp + fp),
        lambda tp, fp, fn, tn: tp / (tp + fn) >= 0.6,
    ),
    "--maximize recall --max-flagged-per-day 333": (
        lambda tp, fp, fn, tn: tp / (tp + fn),
        lambda tp, fp, fn, tn: tp + fp <= 333,
    ),
    "--maximize recall --min-precision 0.25 --max-false-alarms-per-day 90": (
        lambda tp, fp, fn, tn: tp / (tp + fn),
        lambda tp, fp, fn, tn: (tp / (tp + fp) >= 0.25) & (fp <= 90),
    ),
    "--fp-cost 1 --fn-cost 25": (lambda tp, fp, fn, tn: -np.log(fp + 25 * fn), lambda *_: True),
}


def check_advice(project, scale, kind="double"):
    score, label, _, _ = fill(project, scale, seed=3, kind=kind)
    project.configure()

    def cells(thresholds):
        flagged = score >= np.reshape(thresholds, (-1, 1))
        tp, fp = flagged @ label, flagged @ (1 - label)
        return tp, fp, label.sum() - tp, (1 - label).sum() - fp

    everywhere = cells(np.unique(score))
    for words, (objective, allowed) in GOALS.items():
        advice = tune(project, *words.split())
        found = [advice[name] for name in ("tp", "fp", "fn", "tn")]
        assert found == [
            cell[0] for cell in cells(np.float32(advice["threshold"]) if kind == "single" else advice["threshold"])
        ]
        assert allowed(*found)
        assert objective(*found) >= np.where(allowed(*everywhere), objective(*everywhere), -np.inf).max() - 0.002


@pytest.mark.parametrize("scale", SCALES)
def test_advice_matches_an_exhaustive_search(project, scale):
    check_advice(project, scale)


def test_advice_for_four_byte_scores(project_on):
    check_advice(project_on("postgresql"), "probabilities", "single")


def test_advice_is_a_short_number_beside_the_deployed_one(project):
    project.source.create().add(30, 0.912, 1).add(20, 0.634, 1).add(10, 0.634, 0).add(900, 0.55, 0)
    advice = tune(project.configure())
    assert (advice["threshold"], advice["fp"], advice["deployed"]["threshold"], advice["deployed"]["fp"]) == (
        0.6,
        10,
        0.5,
        910,
    )
    text = project.command("tune", "m", "--now", NOW.isoformat()).stdout
    assert "a threshold of 0.6 gives the highest f1: 0.909 (0.837 to 0.951), against 0.099" in text


def test_constraints_that_nothing_meets_get_no_advice(project):
    project.source.create().add(30, 0.9, 1).add(10, 0.9, 0)
    message = project.configure().refusal(
        "tune", "m", "--now", NOW.isoformat(), "--min-precision", "0.9", exit_status=1
    )
    assert "precision at least 0.9 (the highest is 0.75)" in message


def test_one_sided_labels_get_no_advice_below_the_threshold(project):
    project.source.create().add(30, 0.9, 1).add(10, 0.6, 1).add(9, 0.6, 0).add(3, 0.4, 1).add(900, 0.3, None)
    assert "one-sided" in project.configure().refusal("tune", "m", "--now", NOW.isoformat(), exit_status=1)
    advice = tune(project, "--fp-cost", "1", "--fn-cost", "100")
    assert (advice["threshold"], advice["recall"], min(row["threshold"] for row in advice["table"])) == (0.5, None, 0.5)
    assert "can't be judged" in advice["notices"][0]


@pytest.mark.parametrize("exact_rows", [150, 30_000], ids=["binned", "exact"])
def test_a_limit_on_flagged_rows_counts_the_unlabeled_ones_too_when_windows_go_by_label(
    project, monkeypatch, exact_rows
):
    monkeypatch.setattr(histograms, "_EXACT_ROWS", exact_rows)
    random, at = np.random.default_rng(0), ago(hours=3)
    scores = random.random(5000)
    labels = [{"label": int(random.random() < score), "labeled_at": at} for score in scores[:500]] + [{}] * 4500
    rows = [{"predicted_at": at, "score": score} | label for score, label in zip(scores, labels, strict=True)]
    project.source.create().insert("p", rows)
    advice = tune(project.configure(window_by="label"), "--max-flagged-per-day", "300")
    assert 250 < advice["flagged_per_day"] == (scores >= advice["threshold"]).sum() <= 300
    assert advice["tp"] + advice["fp"] == (scores[:500] >= advice["threshold"]).sum()
    assert advice["deployed"]["flagged_per_day"] == project.window()["flagged_per_day"] == (scores >= 0.5).sum()


def test_curves_move_with_the_maturity(project):
    project.source.create().add(3000, 0.9, 1).add(3000, 0.1, 0).add(500, 0.1, 1, ago(hours=80)).add(
        5000, 0.9, 0, ago(hours=80)
    )
    assert project.configure().window()["roc_auc"] == 1
    assert project.configure(maturity="3d").window(minutes=1)["roc_auc"] == 0


def test_curves_that_fail_leave_the_counts_and_are_logged_once(project, monkeypatch):
    def fail(*arguments, **options):
        raise SourceError("too slow")

    monkeypatch.setattr(Reader, "scores", fail)
    project.source.create().add(5, 0.9, 1)
    runs = [project.configure().command("run", "--once", "--now", f"2026-03-01T12:0{minute}Z") for minute in range(3)]
    assert ["no curves" in run.stderr for run in runs] == [True, False, False]
    window = project.window(minutes=3)
    assert (window["tp"], window["roc_auc"], window["notices"]) == (5, None, ["Curves could not be computed: too slow"])
