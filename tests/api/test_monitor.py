"""The Python API gives what the commands give, and leaves nothing behind."""

import gc
import logging
import signal
import threading
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as oracle

from monitor import ConfigError, Monitor, MonitorError
from tests.support.processes import wait_for
from tests.support.project import COLUMNS, NOW, ago

AT_NOON = ("--now", NOW.isoformat())


@pytest.fixture
def frame():
    random = np.random.default_rng(0)
    label = random.random(5000) < 0.2
    return pd.DataFrame(
        {
            "predicted_at": pd.Timestamp(NOW) - pd.to_timedelta(random.uniform(1, 86_000, 5000), unit="s"),
            "score": (random.normal(0.4, 0.2, 5000) + 0.3 * label).round(3),
            "label": label,
            "shop": random.choice(["a", "b"], 5000),
        }
    )


def fill(project, **model):
    source = project.source.create(columns=COLUMNS | {"shop": "text"})
    source.add(30, 0.9, 1, shop="a").add(20, 0.7, 0, shop="b").add(5, 0.2, 1, shop="a").add(45, 0.1, 0, shop="b")
    return project.configure(segments=["shop"], **model)


def test_evaluate_has_a_row_for_each_window_and_slice_with_the_whole_model_first(project):
    fill(project, windows=["1h", "24h"], rules={"high": "score > 0.8"})
    found = Monitor(project.path).evaluate(now="2026-03-01T12:00:00Z")
    assert list(found.columns[:8]) == ["model", "window", "segment", "value", "class", "rule", "tp", "fp"]
    day = found[found.window == "24h"]
    assert day[["segment", "value", "rule"]].fillna("").to_numpy().tolist() == [
        ["", "", ""],
        ["shop", "a", ""],
        ["shop", "b", ""],
        ["", "", "high"],
    ]
    whole, expected = day.iloc[0], project.cycle()["windows"]["24h"]
    assert [whole[name] for name in ("tp", "precision", "roc_auc")] == [30, 0.6, expected["roc_auc"]]
    assert [whole.recall_lower, whole.recall_upper] == expected["intervals"]["recall"]
    assert (whole.end, found.precision.dtype) == (NOW, float)
    assert found[found.window == "1h"][["precision", "precision_lower"]].isna().all(axis=None)


def test_columns_are_there_also_when_nothing_is_defined(project):
    project.source.create()
    monitor = Monitor(project.configure().path)
    assert monitor.evaluate(now=NOW)[["precision", "f1_upper"]].dtypes.tolist() == [float, float]
    assert monitor.backtest(now=NOW).fired_at.dt.day.tolist() == monitor.curves(now=NOW).threshold.tolist() == []


@pytest.mark.parametrize(
    "as_saved",
    [
        lambda frame: frame,
        lambda frame: frame.set_index("predicted_at"),
        lambda frame: frame.assign(predicted_at=frame.predicted_at.dt.tz_localize(None)),
        lambda frame: frame.assign(predicted_at=frame.predicted_at.dt.tz_convert("Asia/Tokyo")),
        lambda frame: frame.assign(predicted_at=frame.predicted_at.astype(str), label=frame.label.astype(float)),
        lambda frame: frame.astype({"score": "float32", "label": "Int8", "shop": "category"}),
        lambda frame: frame.assign(label=frame.label.map({True: "yes", False: "no"}).astype("category")),
    ],
    ids=["plain", "time as index", "no zone", "Tokyo", "text times", "small types", "categorical labels"],
)
def test_a_frame_is_counted_as_scikit_learn_counts_it(frame, as_saved):
    found = Monitor.from_frame(as_saved(frame), threshold=0.7, segments=["shop"]).evaluate(window="24h", now=NOW)
    parts = [frame, frame[frame.shop == "a"], frame[frame.shop == "b"]]
    for row, part in zip(found.itertuples(), parts, strict=True):
        assert [row.tn, row.fp, row.fn, row.tp] == oracle.confusion_matrix(
            part.label, part.score >= 0.7
        ).ravel().tolist()
        assert row.average_precision == pytest.approx(oracle.average_precision_score(part.label, part.score))


def test_labels_may_be_a_frame_of_their_own(frame):
    frame = frame.rename_axis("id")
    labels = frame.label[frame.index % 2 == 0].reset_index()
    monitor = Monitor.from_frame(frame.drop(columns="label"), threshold=0.7, labels={"table": labels})
    whole = monitor.evaluate(window="24h", now=NOW).iloc[0]
    assert (whole.unlabeled, whole.tp + whole.fn) == (2500, labels.label.sum())


def test_curves_equal_scikit_learns(frame):
    curve = Monitor.from_frame(frame, threshold=0.7).curves(window="24h", now=NOW)
    precision, recall, thresholds = oracle.precision_recall_curve(frame.label, frame.score)
    at = thresholds.searchsorted(curve.threshold)
    assert len(curve) > 50
    assert curve[["precision", "recall"]].to_numpy() == pytest.approx(np.c_[precision[at], recall[at]], abs=1e-4)


def test_tune_history_and_backtest_equal_the_commands(project):
    fill(project, floors={"precision": 0.8}).cycle()
    project.cycle(minutes=1)
    monitor = Monitor(project.path)

    advice, printed = (
        monitor.tune(now=NOW, min_precision=0.9),
        project.json("tune", "m", *AT_NOON, "--min-precision", 0.9),
    )
    assert advice[advice.advised].threshold.item() == printed["threshold"] == 0.9
    assert (advice[advice.deployed].fp.item(), advice.attrs["rationale"]) == (20, printed["rationale"])

    history = monitor.history(start=NOW + timedelta(seconds=1))
    assert (history.evaluated_at.tolist(), history.f1.item()) == (
        [NOW + timedelta(minutes=1)],
        project.history()[-1]["f1"],
    )
    assert monitor.history(restated=True).tp.tolist() == [30, 30, 30]
    assert monitor.history().restated.tolist() == [True, False, False]

    alerts, printed = (
        monitor.backtest(start=ago(hours=3), end=NOW),
        project.json("backtest", "m", "--from", ago(hours=3), *AT_NOON),
    )
    assert list(zip(alerts.name, alerts.fired_at, strict=True)) == [
        (one["name"], pd.Timestamp(one["fired_at"])) for one in printed
    ]
    assert "ClassifierBelowFloor" in alerts.name.tolist()


def test_nothing_is_stored_sent_configured_or_left_open(project_on, inbox):
    project = project_on("postgresql")
    project.top = {"notify": [{"webhook": inbox.url}]}
    fill(project, floors={"precision": 0.8})

    def surroundings():
        handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)]
        return handlers, list(logging.root.handlers), logging.root.level, gc.get_threshold()

    before, threads, monitor = surroundings(), set(threading.enumerate()), Monitor(project.path)
    sessions = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
    for method in (monitor.evaluate, monitor.curves, monitor.tune, monitor.backtest):
        assert len(method(now=NOW))
        wait_for(lambda: project.source.execute(sessions) == [(0,)], 5)
    wait_for(lambda: set(threading.enumerate()) <= threads, 5)
    assert (surroundings(), inbox.messages, [file.name for file in project.folder.iterdir()]) == (
        before,
        [],
        ["monitor.yaml"],
    )


@pytest.mark.parametrize(
    ("ask", "words"),
    [
        (lambda frame: Monitor.from_frame(frame, treshold=0.7), "config: models.model.treshold: unknown key. Did you"),
        (lambda frame: Monitor.from_frame(frame.drop(columns="score"), threshold=1).evaluate(), "no column 'score'"),
        (lambda frame: Monitor.from_frame(frame, threshold=1).evaluate(now="noon"), "now: 'noon' is not a time"),
        (lambda frame: Monitor.from_frame(frame, threshold=1).tune(min_recall=80), "min_recall: this lies between"),
        (lambda frame: Monitor.from_frame(frame, threshold=1).tune(fp_cost=1), "the costs of both"),
        (lambda frame: Monitor.from_frame(frame, threshold=1).evaluate("mode"), "Did you mean 'model'"),
        (lambda frame: Monitor.from_frame(frame, threshold=1).history(), "no recorded history"),
        (lambda frame: Monitor.from_frame(frame.assign(Score=1), threshold=1), "'score', 'Score' differ at most"),
        (lambda frame: Monitor.from_frame(frame.score, threshold=1), "not a Series"),
        (Monitor, "use Monitor.from_frame"),
        (lambda frame: Monitor("absent.yaml"), "absent.yaml: No such file"),
    ],
)
def test_a_mistake_names_its_place(frame, ask, words):
    with pytest.raises(ConfigError, match=words):
        ask(frame)


def test_a_mapping_may_hold_several_models(project):
    fill(project)
    models = {
        name: {"table": "p", "threshold": at, "windows": "24h"}
        for name, at in (("loose", 0.5), ("tight", np.float64(0.8)))
    }
    monitor = Monitor({"source": project.source.url, "models": models})
    assert monitor.evaluate(now=NOW).set_index("model").precision.to_dict() == {"loose": 0.6, "tight": 1}
    with pytest.raises(MonitorError, match="Name one of: loose, tight"):
        monitor.tune()


def test_python_values_and_awkward_frames_give_the_clean_result(frame):
    frame = frame.assign(tier=[3, None, 4, 3] * 1250, band=pd.cut(frame.score, 3), month=pd.Period("2026-03", "M"))
    keys = {"threshold": 0.7, "segments": frame.columns[4:6], "maturity": timedelta(0), "windows": [timedelta(days=1)]}
    found = Monitor.from_frame(frame[::-1], **keys).evaluate(now=NOW)
    assert found[found.segment == "tier"].value.tolist() == ["(null)", "3", "4"]
    assert (found.window[0], found.tp[0]) == ("1d", (frame.label & (frame.score >= 0.7)).sum())
