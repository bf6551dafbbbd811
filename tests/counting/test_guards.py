"""Partial labels must not read as a perfect or a dead model."""

from datetime import timedelta

import pytest

from tests.support.project import COLUMNS, NOW, ago, firing

ONE_SIDED = {
    "only alerts are reviewed": ([(8, 0.9, 1), (2, 0.9, 0), (1000, 0.1, None)], 0.8, "No unflagged row is labeled"),
    "one miss is reported": (
        [(830, 0.9, 1), (170, 0.9, 0), (1, 0.1, 1), (2000, 0.1, None)],
        0.83,
        "only positives are labeled",
    ),
    "blocked orders get no outcome": (
        [(200, 0.9, None), (40, 0.1, 1), (900, 0.1, 0)],
        None,
        "No flagged row is labeled",
    ),
    "only chargebacks": (
        [(80, 0.9, 1), (120, 0.9, None), (20, 0.1, 1), (500, 0.1, None)],
        None,
        "assume_negative_after",
    ),
}


@pytest.mark.parametrize(("rows", "precision", "words"), ONE_SIDED.values(), ids=ONE_SIDED)
def test_one_sided_labels_leave_what_they_distort_undefined(project, rows, precision, words):
    project.source.create()
    for row in rows:
        project.source.add(*row)
    status = project.configure(floors={"recall": 0.5}, rules={"r": "score > 0"}).cycle()
    window = status["windows"]["24h"]
    assert (window["precision"], firing(status), window["rules"]["r"]["recall"]) == (precision, [], None)
    assert {
        window[name] for name in ("recall", "f1", "accuracy", "fpr", "prevalence", "average_precision", "roc_auc")
    } == {None}
    assert words in window["notices"][0]
    assert project.configure(partial_labels="trust").window()["recall"] is not None


def test_an_even_sample_needs_no_weight(project):
    project.source.create().add(9, 0.9, 1).add(91, 0.9, None).add(3, 0.1, 1).add(117, 0.1, 0).add(880, 0.1, None)
    window = project.configure().window()
    assert (window["recall"], window["label_coverage_flagged"], window["label_coverage_unflagged"]) == (
        0.75,
        0.09,
        0.12,
    )


def test_weights_make_an_uneven_sample_count_but_not_certain(project):
    source = project.source.create(columns=COLUMNS | {"w": "double"})
    source.add(80, 0.9, 1, w=1).add(1, 0.1, 1, w=100).add(9, 0.1, 0, w=100).add(990, 0.1, None)
    window = project.configure(columns={"weight": "w"}).window()
    assert (window["fn"], window["unlabeled"], window["recall"]) == (100, 990, pytest.approx(80 / 180))
    assert window["intervals"]["recall"][1] > 0.75  # One miss was seen, not a hundred.


def test_by_label_time_coverage_still_goes_by_prediction_time(project):
    project.source.create().add(40, 0.9, 1, ago(days=9), labeled_at=ago(hours=1)).add(
        10, 0.9, 0, ago(days=9), labeled_at=ago(hours=1)
    )
    project.source.add(1, 0.1, 1, ago(days=9), labeled_at=ago(hours=1)).add(900, 0.1, None, ago(days=9))
    window = project.configure(window_by="label").window()
    assert (window["precision"], window["recall"]) == (0.8, None)


def slow_truths(source, days=20, dated=True):
    """A true precision of 0.8, with false positives labeled in minutes and true ones in two and a half days."""
    for hours in range(1, days * 24, 2):
        at = ago(hours=hours)
        known = dated or hours > 60
        source.add(4, 0.9, 0, at, labeled_at=at + timedelta(minutes=10))
        source.add(16, 0.9, 1 if known else None, at, labeled_at=at + timedelta(hours=60))


@pytest.mark.parametrize("dated", [True, False])
def test_unsettled_labels_give_no_verdict_and_name_the_maturity_that_does(project, dated):
    slow_truths(
        project.source.create(columns={k: v for k, v in COLUMNS.items() if dated or k != "labeled_at"}), dated=dated
    )
    status = project.configure(floors={"precision": 0.75}).cycle()
    window = status["windows"]["24h"]
    assert (window["precision"], window["provisional"]) == (0, True)
    assert [alert["name"] for alert in status["alerts"]] == ["ClassifierUnmeasured"]
    assert "`maturity: 3d`" in window["notices"][0]
    assert "`maturity: 3d`" in project.command("check", "--now", NOW.isoformat(), exit_status=3).stdout
    window = project.configure(maturity="3d").window()
    assert (window["precision"], window["provisional"]) == (0.8, False)


def test_slow_labels_that_ignore_the_outcome_still_give_a_verdict(project):
    source = project.source.create()
    for hours in range(1, 200):
        at = ago(hours=hours)
        for delay in (timedelta(minutes=10), timedelta(days=2)):
            source.add(4 if hours > 24 else 1, 0.9, 1, at, labeled_at=at + delay).add(
                1 if hours > 24 else 4, 0.9, 0, at, labeled_at=at + delay
            )
    status = project.configure(floors={"precision": 0.75}).cycle()
    assert (firing(status), firing(status, "ClassifierDegraded")) == (["precision"], ["precision"])


def test_assumed_negatives_do_not_vouch_for_flagged_rows(project):
    at = ago(hours=30)
    project.source.create().add(20, 0.9, 1, at).add(200, 0.9, None, at).add(20, 0.1, 1, at).add(5000, 0.1, None, at)
    assert project.configure(assume_negative_after="1d", assume_negative_for="unflagged").window()["precision"] is None


def test_a_small_segment_shares_the_models_guard(project):
    source = project.source.create(columns=COLUMNS | {"shop": "text"})
    source.add(35, 0.9, 1, shop="small").add(15, 0.9, None, shop="small").add(500, 0.9, None, shop="big")
    assert project.configure(segments=["shop"]).window()["segments"]["shop"]["small"]["precision"] is None


def test_a_rule_whose_hits_were_not_reviewed_has_no_precision(project):
    project.source.create().add(50, 0.9, 1).add(50, 0.9, 0).add(5000, 0.1, None)
    rules = project.configure(rules={"wide": "score > 0", "narrow": "score > 0.8"}).window()["rules"]
    assert (rules["wide"]["precision"], rules["narrow"]["precision"]) == (None, 0.5)


def test_reviews_beside_chargebacks_need_no_maturity_and_the_advised_one_settles(project):
    source = project.source.create()
    for day in range(1, 130):
        at = ago(days=day, hours=-2)
        source.add(8, 0.9, 1, at).add(2, 0.9, 0, at).add(20, 0.1, None, at)
        source.add(1 + day % 3, 0.1, 1, at, labeled_at=at + timedelta(days=10 + day % 40))
    assert "maturity:" not in project.configure(windows=["7d"]).command("check", "--now", NOW.isoformat()).stdout
    assert not any(
        project.configure(windows=["7d"], maturity=maturity).window()["provisional"] for maturity in ("0s", "60d")
    )
