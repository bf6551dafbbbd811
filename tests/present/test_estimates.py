"""Estimates against what the simulated labels say in the end."""

from datetime import timedelta

import numpy as np
import pytest
from sklearn import metrics

from monitor import Monitor
from monitor.present import estimates
from monitor.times import format_time
from tests.support.project import COLUMNS, NOW
from tests.support.traffic import DAY, alerts, load, simulate


def eventual(rows, metric="recall", weight=None):
    window = rows[(rows.minute >= -DAY) & (rows.minute < 0)]
    return getattr(metrics, f"{metric}_score")(
        window.label, window.score >= 0.5, sample_weight=weight and window[weight]
    )


def holds(estimate, metric, value, *, within):
    low, high = estimate["intervals"][metric]
    return low <= value <= high and high - low < 2 * within


def slow(**options):
    return simulate(days=20, daily=1500, delay=DAY, **options)


def test_with_every_label_it_is_the_measurement(project):
    status = load(project, simulate(days=3, daily=1000, delay=0)).configure(betas=[2], segments=["shop"]).cycle()
    estimate, measured = status["estimates"]["24h"], status["windows"]["24h"]
    for own, its in ((estimate, measured), (estimate["segments"]["shop"]["b"], measured["segments"]["shop"]["b"])):
        for metric in ("precision", "recall", "f1", "f2"):
            assert [own[metric], *own["intervals"][metric]] == pytest.approx([its[metric]] * 3)
    assert (estimate["end"], estimate["label_coverage"]) == (measured["end"], 1)


def test_with_no_label_it_goes_by_the_scores(project):
    rows = slow().assign(delay=3 * DAY)
    is_sure = (rows.minute >= -DAY) & ((rows.score > 0.8) | (rows.score < 0.1))
    rows = rows[(rows.minute < -DAY) | is_sure]
    estimate = load(project, rows).configure(maturity="3d").cycle()["estimates"]["24h"]
    assert (estimate["end"], estimate["label_coverage"]) == (format_time(NOW), 0)
    assert (
        estimate["precision"] == pytest.approx(eventual(rows, "precision"), abs=0.03) and estimate["precision"] > 0.93
    )


def test_labels_that_are_overdue_say_as_much_as_those_that_came(project):
    rows = slow()
    rows.loc[(rows.minute >= -DAY) & (rows.index % 10 == 0), "label"] = 1
    rows.loc[rows.label == 0, "delay"] = 5
    estimate = load(project, rows).configure().cycle()["estimates"]["24h"]
    assert eventual(rows) < 0.65 and holds(estimate, "recall", eventual(rows), within=0.02)


@pytest.mark.parametrize("hour", [-11, 3], ids=["just before it", "long after"])
def test_a_nightly_batch_of_positives_is_not_overdue_before_its_hour(project, hour):
    rows = slow(until=timedelta(hours=hour))
    at_two = (rows.minute + 10 * 60) // DAY * DAY + 14 * 60
    load(project, rows.assign(delay=(at_two - rows.minute).where(rows.label == 1))).configure(
        assume_negative_after="2d"
    )
    estimate = project.cycle(hours=hour)["estimates"]["24h"]
    assert holds(estimate, "precision", eventual(rows.assign(minute=rows.minute - hour * 60), "precision"), within=0.1)


def test_rows_that_are_never_labeled_are_not_waited_for(project):
    rows = slow()
    rows.loc[rows.index % 3 == 0, "delay"] = None
    estimate = load(project, rows).configure().cycle()["estimates"]["24h"]
    assert holds(estimate, "recall", eventual(rows.dropna()), within=0.09)


def test_amounts_follow_the_outcome(project):
    rows = slow()
    rows["usd"] = np.random.default_rng(1).lognormal(np.where((rows.label == 1) & (rows.score < 0.5), 5, 3), 0.5)
    estimate = load(project, rows).configure(columns={"amount": "usd"}).cycle()["estimates"]["24h"]
    missed = rows[(rows.minute >= -DAY) & (rows.label == 1) & (rows.score < 0.5)].usd.sum()
    assert holds(estimate, "recall_by_amount", eventual(rows, weight="usd"), within=0.1)
    assert holds(estimate, "missed_amount_per_day", missed, within=0.4 * missed)


@pytest.mark.parametrize("model", [{"partial_labels": "sampled"}, {"columns": {"weight": "w"}}, {}], ids=str)
def test_a_sampled_side_is_weighed_or_else_gives_no_recall(project, model):
    rows = slow()
    rows["w"] = np.where(rows.score < 0.5, 4, 1)
    rows.loc[(rows.score < 0.5) & (rows.index % 4 > 0), "delay"] = None
    estimate = load(project, rows).configure(**model).cycle()["estimates"]["24h"]
    assert holds(estimate, "precision", eventual(rows, "precision"), within=0.07)
    if model:
        assert holds(estimate, "recall", eventual(rows.dropna(), weight="w"), within=0.13)
    else:
        assert (estimate["recall"], estimate["notice_kinds"]) == (None, ["one_sided_labels"])


def test_each_segment_value_has_its_own_calibration(project):
    rows = slow()
    rows.loc[(rows.shop == "a") & (rows.index % 2 == 0), "label"] = 0
    rows.loc[rows.index % 500 == 0, "shop"] = "tiny"
    by_shop = load(project, rows).configure(segments=["shop"]).cycle()["estimates"]["24h"]["segments"]["shop"]
    assert list(by_shop) == ["a", "b", "c", "d"]
    assert by_shop["a"]["intervals"]["precision"][1] < 0.6 < by_shop["b"]["intervals"]["precision"][0]


@pytest.mark.parametrize("scored", [True, False])
def test_classes_get_accuracy_and_their_scores(project, scored):
    rows, random = slow(), np.random.default_rng(3)
    chances = random.dirichlet([0.5] * 3, len(rows))
    rows = rows.assign(x=chances[:, 0], y=chances[:, 1], z=chances[:, 2], guess=np.array([*"xyz"])[chances.argmax(1)])
    rows["label"] = np.array([*"xyz"])[(chances.cumsum(1) < random.random((len(rows), 1))).sum(1)]
    model = (
        {"classes": {name: name for name in "xyz"}}
        if scored
        else {"classes": [*"xyz"], "columns": {"decision": "guess"}}
    )
    estimate = load(project, rows).configure(threshold=None, **model).cycle()["estimates"]["24h"]
    day = rows[rows.minute >= -DAY]
    assert holds(estimate, "accuracy", metrics.accuracy_score(day.label, day.guess), within=0.04)
    assert holds(estimate, "f1_macro", metrics.f1_score(day.label, day.guess, average="macro"), within=0.04)
    assert holds(
        estimate["classes"]["y"], "recall", metrics.recall_score(day.label == "y", day.guess == "y"), within=0.07
    )


def test_scores_may_have_any_range_and_run_either_way(project):
    rows = slow()
    load(project, rows.assign(score=-2000 * rows.score)).configure(threshold=-1000, scores="low_is_positive")
    assert holds(project.cycle()["estimates"]["24h"], "f1", eventual(rows, "f1"), within=0.05)


def test_scores_that_all_fall_may_be_a_fault_and_the_interval_allows_for_it(project):
    rows = slow().assign(delay=3 * DAY)
    rows.loc[rows.minute >= -DAY, "score"] *= 0.6
    estimate = load(project, rows).configure(maturity="3d").cycle()["estimates"]["24h"]
    assert holds(estimate, "recall", eventual(rows), within=0.2)


def test_scores_beyond_the_calibrated_range_widen_the_interval(project):
    rows = slow(until=timedelta(days=1)).assign(delay=3 * DAY)
    rows.loc[(rows.minute >= 0) & (rows.score >= 0.5), "score"] += 10
    load(project, rows).configure(maturity="3d")
    before, after = (project.cycle(days=days)["estimates"]["24h"] for days in (0, 1))
    assert after["notice_kinds"] == ["unfamiliar_scores"]
    assert np.diff(after["intervals"]["precision"]) > 2 * np.diff(before["intervals"]["precision"])


@pytest.mark.parametrize(("days", "daily", "delay"), [(10, 15, 1), (10, 1000, 20 * DAY)], ids=["few", "still settling"])
def test_without_enough_settled_rows_it_is_undefined(project, days, daily, delay):
    estimate = load(project, simulate(days=days, daily=daily, delay=delay)).configure().cycle()["estimates"]["24h"]
    assert (estimate["precision"], estimate["intervals"], estimate["notice_kinds"]) == (None, {}, ["few_settled_rows"])


def test_without_label_times_it_still_estimates(project):
    rows = slow()
    rows.loc[(rows.label == 0) | (rows.minute + rows.delay > 0), "delay"] = None
    load(project, rows).source.execute("DROP INDEX p_labeled_at", "ALTER TABLE p DROP COLUMN labeled_at")
    estimate = project.configure(assume_negative_after="7d").cycle()["estimates"]["24h"]
    assert holds(estimate, "recall", eventual(rows), within=0.09)


def test_what_is_learned_survives_a_restart(project, monkeypatch):
    first = load(project, slow()).configure().cycle()["estimates"]
    monkeypatch.setattr(estimates, "learn", None)
    assert project.cycle()["estimates"] == first == project.json("status")["models"]["m"]["estimates"]


def test_a_floor_at_risk_warns_and_starts_no_retraining(project):
    rows = slow(until=timedelta(days=4))
    rows.loc[(rows.minute >= 0) & (rows.minute < 2 * DAY) & (rows.index % 3 > 0), "label"] = 0
    load(project, rows).configure(maturity="7d", floors=[{"metric": "precision", "min": 0.7, "keep_firing_for": "0s"}])
    assert not alerts(project.cycle())
    ((name, alert),) = alerts(project.cycle(days=1)).items()
    assert (name, alert["metric"]) == ("AtRisk/warning", "precision") and "It is not a measurement." in alert["summary"]
    project.command("status", "--check", exit_status=4)  # It is stale by now, but no floor alert fires.
    assert not alerts(project.cycle(days=4))
    (replayed,) = project.json(
        "backtest", "m", "--from", format_time(NOW), "--to", format_time(NOW + timedelta(days=4))
    )
    assert (replayed["name"], replayed["state"]) == ("ClassifierAtRisk", "resolved")


def test_a_dip_by_chance_is_no_risk(project):
    """Its labels are nearly all in, so the estimate's own interval is narrow."""
    load(project, simulate(days=25, daily=300)).configure(maturity="1h", floors={"precision": 0.77})
    frame = Monitor(project.path).track_record(start=NOW - timedelta(days=15), end=NOW)
    assert (frame.query("metric == 'precision'").high < 0.77).any()
    assert "ClassifierAtRisk" not in {one["name"] for one in project.json("backtest", "m", "--to", format_time(NOW))}


def test_the_track_record_knows_only_what_was_known_then(project):
    rows = slow().assign(delay=2 * DAY)
    rows.loc[rows.minute.between(-6 * DAY, -5 * DAY), "label"] = 1 - rows.label
    load(project, rows).configure()
    trials = Monitor(project.path).track_record(start=NOW - timedelta(days=9), end=NOW).query("metric == 'precision'")
    unseen = trials[trials["at"] == trials["at"][trials.eventual.idxmin()]].iloc[0]
    assert unseen.eventual < 0.3 and unseen.estimate > 0.7 and np.isnan(unseen.so_far)
    words = ("backtest", "m", "--from", format_time(NOW - timedelta(days=9)), "--to", format_time(NOW))
    precision, *_ = project.json(*words, "--estimates")
    assert precision["error"] == pytest.approx(abs(trials.estimate - trials.eventual).mean())
    assert f"{precision['coverage']:.0%}" in project.command(*words).stdout and precision["coverage"] < 0.8


@pytest.mark.parametrize("labels", [None, {"table": "l"}], ids=["in place", "second table"])
def test_every_engine_gives_the_same_signals_and_estimates(anywhere, tmp_path_factory, labels):
    def outlook(project):
        rows = simulate(days=11, daily=60, delay=DAY / 2).round({"minute": 0, "delay": 0, "score": 3})
        listed = [
            {"id": row.Index, "score": row.score, "label": int(row.label), "shop": row.shop}
            | {
                "predicted_at": NOW + timedelta(minutes=row.minute),
                "labeled_at": NOW + timedelta(minutes=row.minute + row.delay),
            }
            for row in rows.itertuples()
        ]
        project.source.create(columns=COLUMNS | {"shop": "text"}).insert("p", listed)
        if labels:
            project.source.create("l", {"id": "int", "label": "int", "labeled_at": "time"}).insert("l", listed)
        status = project.configure(labels=labels, segments=["shop"], maturity="3d").cycle()
        estimate = status["estimates"]["24h"]
        values = [signal[key] or 0 for signal in status["signals"] for key in ("value", "usual")]
        assert {signal["state"] for signal in status["signals"]} == {"usual"}
        return [estimate["precision"], estimate["recall"], *estimate["intervals"]["f1"], *values]

    assert outlook(anywhere) == pytest.approx(outlook(type(anywhere)(tmp_path_factory.mktemp("sqlite"))), rel=1e-4)


@pytest.mark.parametrize("days", [5, 20])
def test_labels_that_have_not_landed_yet_are_not_overdue(project, days):
    rows = simulate(days=days, daily=1500, delay=60)
    rows["delay"] = rows.delay.where((rows.label == 1) & (rows.minute + rows.delay < -12 * 60))
    status = (
        load(project, rows).configure(assume_negative_after="3d", signals=["risk"], floors={"precision": 0.6}).cycle()
    )
    assert holds(status["estimates"]["24h"], "precision", eventual(rows, "precision"), within=0.1)
    assert status["estimates"]["24h"]["notice_kinds"] == ["stalled_labels"] and not alerts(status)


def test_a_maturity_that_is_too_short_does_not_pass_rows_as_settled(project):
    rows = simulate(days=30, daily=500, delay=15 * DAY)
    rows.loc[rows.label == 0, "delay"] = 10
    assert load(project, rows).configure(maturity="1h").cycle()["estimates"]["24h"]["precision"] is None


def test_a_longer_lookback_settles_slower_labels(project):
    rows = simulate(days=100, daily=200).assign(delay=32 * DAY)
    assert load(project, rows).configure(lookback="100d").cycle()["estimates"]["24h"]["precision"] > 0.7


def test_unlabeled_rows_count_with_the_weights_that_they_have(project):
    rows = slow().assign(delay=3 * DAY, w=1.0)
    is_thinned = (rows.minute >= -2 * DAY) & (rows.score < 0.5)
    rows = rows.assign(w=np.where(is_thinned, 10, 1))[~is_thinned | (rows.index % 10 == 0)]
    estimate = load(project, rows).configure(columns={"weight": "w"}, maturity="3d").cycle()["estimates"]["24h"]
    assert holds(estimate, "recall", eventual(rows, weight="w"), within=0.25) and estimate["recall"] < 0.88


def test_a_backtest_takes_amounts_that_only_positives_have(project):
    rows = simulate(days=8, daily=1500, delay=120)
    rows = rows.assign(usd=(rows.score * 99).round(2) * rows.label, delay=rows.delay.where(rows.label == 1))
    load(project, rows).configure(columns={"amount": "usd"}, assume_negative_after="2d")
    record = Monitor(project.path).track_record(start=NOW - timedelta(days=3), end=NOW)
    assert record.query("metric == 'false_alarm_amount_per_day'").high.max() == pytest.approx(0, abs=1e-6)


def test_labels_that_stall_do_not_resolve_a_risk(project):
    rows = simulate(days=20, daily=1500, until=timedelta(days=3), delay=120)
    rows.loc[(rows.minute >= 0) & (rows.index % 3 > 0), "label"] = 0
    rows.loc[rows.minute + rows.delay >= DAY, "delay"] = None
    load(project, rows).configure(maturity="7d", floors=[{"metric": "precision", "min": 0.7, "keep_firing_for": "0s"}])
    assert set(alerts(project.cycle(days=1))) == {"AtRisk/warning"}
    assert set(alerts(project.cycle(days=3))) == {"AtRisk/warning", "LabelsStalled/warning"}
