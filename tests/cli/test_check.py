"""`monitor check` says "ready to run" only of a set-up that gives right numbers."""

import re
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.project import COLUMNS, NOW, ago

AT_NOON = ("--now", NOW.isoformat())
LABELS = {"id": "int", "label": "int", "labeled_at": "time"}


def check(project, *words, exit_status=3):
    return " ".join(project.command("check", *(words or AT_NOON), exit_status=exit_status).stdout.split())


def sound(project, *, columns=COLUMNS, at=None, **more):
    source = project.source.create(columns=columns)
    if source.kind == "sqlite":
        source.execute("PRAGMA journal_mode = WAL")
    for copies, score, label in [(40, 0.9, 1), (10, 0.6, 0), (20, 0.4, 1), (130, 0.1, 0)]:
        source.add(copies, score, label, at, **more)
    return source


def labels_apart(project):
    sound(project).create("l", LABELS)
    project.source.execute("INSERT INTO l SELECT id, label, labeled_at FROM p")


def test_a_sound_set_up_is_ready_to_run(project):
    sound(project)
    assert check(project.configure(floors={"precision": 0.7}), exit_status=0).endswith("is ready to run.")


def test_a_review_queue_that_watches_only_precision_has_a_note_and_no_problem(project):
    project.source.create().add(40, 0.9, 1).add(10, 0.6, 0).add(900, 0.1, None)
    assert "Note: 24h: No unflagged row is labeled" in check(
        project.configure(floors={"precision": 0.7}), exit_status=0
    )
    assert "Problem: 24h: No unflagged row is labeled" in check(project.configure(floors={"recall": 0.7}))


@pytest.mark.parametrize(
    ("model", "words"),
    [
        ({"threshold": 70}, "No row in the lookback is flagged. Scores run from 0.1 to 0.9."),
        ({"threshold": 0.01}, "Every row in the lookback is flagged."),
        ({"scores": "low_is_positive"}, "The score runs backwards"),
        ({"positive": "0", "negative": "1"}, "The score runs backwards: its ROC AUC is 0.02."),
        ({"positive": "1", "negative": "2"}, "what each value means: '0'"),
        ({"columns": {"decision": "label"}}, "All 200 labels equal the model's decision"),
        ({"where": "id < 0"}, "There is no prediction"),
        (
            {"floors": [{"metric": "precision", "min": 0.5, "min_support": 100}]},
            "usually rests on 50 rows, and needs 100",
        ),
        ({"floors": [{"metric": "flagged_per_day", "max": 100}]}, "The table's rows go back only 2h"),
        ({"where": "label = 0 OR score > 0.5", "assume_negative_after": "1h"}, "so recall reads 1"),
        (
            {"segments": ["label"], "floors": [{"metric": "f1", "min": 0.5, "segment": "label", "value": "11"}]},
            "Did you mean '1'",
        ),
    ],
)
def test_a_problem_is_named_with_its_fix(project, model, words):
    sound(project)
    assert words in check(project.configure(**model)).partition("Problem: ")[2]


def test_swapped_decision_values_are_a_problem(project):
    sound(project, columns=COLUMNS | {"action": "text"}).execute(
        "UPDATE p SET action = iif(score > 0.5, 'block', 'allow')"
    )
    project.configure(columns={"decision": "action"}, flagged="allow", unflagged="block")
    assert "Negatives are flagged more often than positives. Check `flagged`" in check(project)


def test_implausible_times_are_a_problem(project):
    sound(project, at=datetime.now(UTC) + timedelta(hours=2))
    assert "If their times are local, set `timezone`" in check(
        project.configure(), "--now", datetime.now(UTC).isoformat()
    )
    project.source.execute("UPDATE p SET predicted_at = '2024-03-31 12:00:00'")
    assert "The newest prediction is 700d old" in check(project)


def test_the_join_is_audited_on_every_engine(anywhere):
    anywhere.source.create().add(50, 0.9, None).add(50, 0.1, None).create("l", LABELS)
    came = [(range(1, 81), ago(hours=1), 1), (range(61, 81), ago(minutes=30), 0), (range(81, 101), ago(hours=9), 0)]
    rows = [{"id": id_, "label": label, "labeled_at": at} for ids, at, label in came for id_ in ids]
    anywhere.source.insert(
        "l", [*rows, *({"id": 1000 + id_, "label": 0, "labeled_at": ago(hours=1)} for id_ in range(40))]
    )
    text = check(anywhere.configure(labels={"table": "l"}, assume_negative_after="10m"))
    assert "l 160 75.0% 20 20 20 80" in text
    expected = ["Only 75% of the labels", "20 ids have labels that disagree", "17% of the labels in l are dated before"]
    assert [words for words in [*expected, "100% of the positives in l came after"] if words not in text] == []


def test_labels_that_apply_for_longer_than_the_wait_are_a_problem(project):
    labels_apart(project)
    project.configure(labels={"table": "l", "within": "2h"}, assume_negative_after="1h")
    assert "Set `assume_negative_after: 2h`" in check(project)
    check(project.configure(labels={"table": "l", "within": "1h"}, assume_negative_after="1h"), exit_status=0)


def test_repeated_and_unmatched_ids_are_problems(project):
    labels_apart(project)
    project.source.execute("INSERT INTO p SELECT * FROM p WHERE id < 30")
    assert "29 predictions repeat an id" in check(project.configure(labels={"table": "l"}))
    project.source.execute("UPDATE l SET id = id + 1000")
    assert "its ids are like '1001', and the predictions' like '1'" in check(
        project.configure(labels={"table": "l"}, repeats="first")
    )


def test_check_and_status_advise_the_same_maturity_when_labels_take_longer_than_the_lookback(project):
    source = project.source.create()
    for day in range(1, 200):
        at = ago(days=day)
        source.add(8, 0.9, 0, at, labeled_at=at + timedelta(minutes=5))
        for delay in (3, 12, 20, 40):
            source.add(8, 0.9, 1, at, labeled_at=at + timedelta(days=delay))
    project.configure(floors={"precision": 0.7})
    advised = re.findall(r"`maturity: (\w+)`", " ".join(project.window()["notices"]) + check(project))
    assert (len(advised), set(advised)) == (3, {"45d"})
