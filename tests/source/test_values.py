"""However an engine holds a value, the result is the clean table's."""

from datetime import datetime

import pytest

from tests.support.project import COLUMNS, NOW, ago, counts


@pytest.mark.parametrize(
    ("score", "label", "yes", "no"),
    [("single", "bool", True, False), ("decimal", "decimal", 1, 0), ("text", "double", 1, 0)],
)
def test_a_score_equal_to_the_threshold_meets_it(anywhere, score, label, yes, no):
    source = anywhere.source.create(columns=COLUMNS | {"score": score, "label": label})
    written = str if score == "text" else float
    source.add(1, written(0.7), yes).add(2, written(0.69), yes).add(4, written(0.1), no).add(8, None, no).add(
        16, written(0.9), None
    )
    assert counts(anywhere.configure(threshold=0.7).window()) == {
        "tp": 1,
        "fn": 2,
        "tn": 4,
        "invalid": 8,
        "unlabeled": 16,
    }


def test_a_row_threshold_of_another_width_is_met(anywhere):
    source = anywhere.source.create(columns=COLUMNS | {"score": "single", "cut": "double"})
    source.add(1, 0.7, 1, cut=0.7).add(2, 0.1, 1, cut=0.1).add(4, 0.69, 1, cut=0.7).add(8, 0.9, 1)
    window = anywhere.configure(threshold=None, columns={"threshold": "cut"}).window()
    assert counts(window) == {"tp": 3, "fn": 4, "invalid": 8}
    assert window["invalid_by_reason"]["threshold"] == 8


def test_nan_is_no_score(anywhere):
    if anywhere.source.kind == "mysql":
        anywhere.source.create(columns=COLUMNS | {"score": "text"})
    else:
        anywhere.source.create()
    anywhere.source.add(1, "0.9", 1).add(2, "NaN", 1).add(4, "Infinity", 0)
    window = anywhere.configure().window()
    assert (counts(window), window["average_precision"]) == ({"tp": 1, "invalid": 6}, 1)


def test_a_table_imported_from_csv(anywhere):
    source = anywhere.source.create(columns=dict.fromkeys(COLUMNS, "text"))
    rows = [
        ("0.9", "TRUE"),
        ("9e-1", " yes "),
        (" .9", "1.00"),
        ("10", "f"),
        ("0.1", "No"),
        ("0.9", ""),
        ("0.9", "maybe"),
    ]
    rows += [("abc", "1"), ("", "1"), ("1e999", "1"), ("0,9", "1")]
    source.insert(
        "p", [{"predicted_at": "2026-03-01 10:00:00", "score": s, "label": y, "labeled_at": ""} for s, y in rows]
    )
    window = anywhere.configure().window()
    assert counts(window) == {"tp": 3, "fp": 1, "tn": 1, "unlabeled": 1, "invalid": 5}
    assert window["invalid_by_reason"] == {"decision": 4, "threshold": 0, "label": 1, "weight": 0}


INSIDE = [
    *(
        "2026-03-01T10:00:00Z",
        "2026-03-01 13:00:00+02:00",
        "2026-03-01 13:00+02",
        "2026-03-01T13:59:59+0200",
        "2026-03-01",
    ),
    *("2026-02-28 12:00:00", "2026-02-28T12:00", "2026-03-01 11:59:59.9996", "2026-03-01T11:59:59.999999999Z"),
    *(
        "2026-02-28 02:30:00-09:30",
        "2026-03-02T01:00:00+14:00",
        "2026-03-01 10:00:00 UTC",
        "1772359200",
        "1772359200000",
    ),
]
OUTSIDE = ["2026-02-28 11:59:59.999", "2026-03-01T12:00:00", "2026-03-01 07:00:00 -0500", "2026-02-28", "2024-02-29"]
UNREADABLE = ["03/01/2026 10:00", "2026-02-31x", "2026-13-01", "2026-02-29", "20260301", "", None]


@pytest.mark.parametrize("indexed", [(), ("predicted_at",)])
def test_times_as_text_in_mixed_forms(anywhere, indexed):
    source = anywhere.source.create(columns=COLUMNS | {"predicted_at": "text"}, indexed=indexed)
    groups = ((INSIDE, 1), (OUTSIDE + UNREADABLE, 0))
    source.insert("p", [{"predicted_at": at, "score": 0.9, "label": label} for times, label in groups for at in times])
    status = anywhere.configure().cycle()
    assert counts(status["windows"]["24h"]) == {"tp": len(INSIDE)}
    assert status["unreadable_times"]["predicted_at"] == len(UNREADABLE)


def test_epochs_in_seconds_and_milliseconds(anywhere):
    source = anywhere.source.create(columns=COLUMNS | {"predicted_at": "int"}, indexed=["predicted_at"])
    end = int(NOW.timestamp())
    source.add(1, 0.9, 1, at=end - 1).add(2, 0.9, 1, at=end * 1000 - 1).add(4, 0.9, 1, at=end - 86400)
    source.add(8, 0.9, 1, at=end).add(16, 0.9, 1, at=(end - 86400) * 1000 - 1)
    assert counts(anywhere.configure().window()) == {"tp": 7}


def test_dates_start_at_local_midnight(anywhere):
    source = anywhere.source.create(columns=COLUMNS | {"predicted_at": "date"}, indexed=["predicted_at"])
    source.add(1, 0.9, 1, at="2026-02-28").add(2, 0.9, 1, at="2026-03-01").add(4, 0.9, 1, at="2026-03-02")
    assert counts(anywhere.configure().window()) == {"tp": 2}
    assert counts(anywhere.configure(timezone="Pacific/Auckland").window()) == {"tp": 4}


def test_times_with_a_zone_ignore_the_configured_one(anywhere):
    source = anywhere.source.create(columns=COLUMNS | {"predicted_at": "instant", "labeled_at": "instant"})
    source.add(1, 0.9, 1, at=ago(minutes=31)).add(2, 0.9, 1, at=ago(minutes=29)).add(
        4, 0.9, 1, at=ago(hours=24, seconds=1)
    )
    assert counts(anywhere.configure(timezone="Asia/Kolkata").window()) == {"tp": 1, "unlabeled": 2}


def test_local_times_across_a_change_of_clocks(anywhere):
    # New York went from UTC-5 to UTC-4 on 8 March 2026. ClickHouse has no time without a zone, so it gets text.
    kind = "text" if anywhere.source.kind == "clickhousedb" else "time"
    source = anywhere.source.create(columns=COLUMNS | {"predicted_at": kind}, indexed=["predicted_at"])
    for copies, local in ((1, (7, 6, 59)), (2, (7, 7, 0)), (4, (8, 7, 59)), (8, (8, 8, 0))):
        source.add(copies, 0.9, 1, at=datetime(2026, 3, *local), labeled_at=None)
    assert counts(anywhere.configure(timezone="America/New_York").window(days=7)) == {"tp": 6}


def test_an_ambiguous_date_is_refused_with_its_column(anywhere):
    anywhere.source.create(columns=COLUMNS | {"predicted_at": "text"}).add(5, 0.9, 1, at="03/04/2026")
    message = anywhere.configure().refusal()
    assert "predicted_at" in message
    assert "'03/04/2026'" in message


def test_awkward_names_and_values_stay_text(anywhere):
    columns = {"Scored At": "time", "order": "double", "Is 100% Fraud": "text", "group": "text"}
    values = ["cat", "Cat", "cät", "o'brien\\", "100% :x ?", "(null)", None, ""]
    rows = [{"Scored At": ago(hours=1), "order": 0.9, "Is 100% Fraud": " ÉCHEC", "group": value} for value in values]
    anywhere.source.create(columns=columns).insert("p", rows)
    names = {"predicted_at": "Scored At", "score": "order", "label": "Is 100% Fraud"}
    window = anywhere.configure(columns=names, positive="échec", negative="it's ok", segments=["group"]).window()
    found = {name: entry["tp"] for name, entry in window["segments"]["group"].items()}
    assert found == dict.fromkeys([*values[:5], '"(null)"'], 1) | {"(null)": 2}


def test_a_query_a_filter_and_rules_are_taken_as_written(anywhere):
    source = anywhere.source.create(columns=COLUMNS | {"note": "text"})
    source.add(1, 0.9, 1, note="a:b").add(2, 0.9, 0, note="a%").add(4, 0.9, 1, note="c")
    query = "SELECT * FROM p WHERE note <> ':x' -- all of them\n;"
    window = anywhere.configure(
        table=None, query=query, where="note LIKE 'a%' -- a", rules={"r": "note LIKE '%:b'"}
    ).window()
    assert (counts(window), counts(window["rules"]["r"])) == ({"tp": 1, "fp": 2}, {"tp": 1, "tn": 2})


def test_missing_columns_are_all_named_with_their_lines(anywhere):
    anywhere.source.create()
    message = anywhere.configure(columns={"score": "scor"}, segments=["lable"], rules={"r": "nope > 1"}).refusal()
    assert "monitor.yaml:9: models.m.columns.score: p has no column 'scor'. Did you mean 'score'?" in message
    assert "models.m.segments[0]: p has no column 'lable'. Did you mean 'label'" in message
    assert "models.m.rules.r: the database refuses this SQL" in message


def test_a_missing_table_is_named_with_its_neighbours(anywhere):
    anywhere.source.create("predictions")
    assert "Did you mean 'predictions'?" in anywhere.configure(table="prediction").refusal()


@pytest.mark.parametrize("indexed", [(), ("id",)])
def test_text_ids_that_differ_in_case_are_different(anywhere, indexed):
    source = anywhere.source.create(columns={"id": "text", "predicted_at": "time", "score": "double"})
    source.create("l", {"id": "text", "label": "int"}, indexed)
    source.add(1, 0.9, None, id="aB").add(1, 0.9, None, id="Ab").insert(
        "l", [{"id": "aB", "label": 1}, {"id": "Ab", "label": 0}]
    )
    assert counts(anywhere.configure(labels={"table": "l"}).window()) == {"tp": 1, "fp": 1}


UUID = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"


@pytest.mark.parametrize(
    ("engine", "ours", "theirs"),
    [
        ("postgresql", ("uuid", UUID), ("char(36)", UUID.upper())),
        ("postgresql", ("numeric(9, 2)", "7"), ("text", "7")),
        ("postgresql", ("bigint", "7"), ("text", "7")),
        ("mariadb", ("varchar(9) COLLATE utf8mb4_general_ci", "x"), ("varchar(9) COLLATE utf8mb4_unicode_ci", "x")),
    ],
)
def test_ids_of_unlike_types_still_join(project_on, engine, ours, theirs):
    project = project_on(engine)
    project.source.execute(
        f"CREATE TABLE p (id {ours[0]}, predicted_at timestamp, score real)",
        f"CREATE TABLE l (id {theirs[0]}, label int, labeled_at timestamp)",
        f"INSERT INTO p VALUES ('{ours[1]}', '2026-03-01 10:00', 0.9)",
        f"INSERT INTO l VALUES ('{theirs[1]}', 1, '2026-03-01 11:00')",
    )
    assert counts(project.configure(labels={"table": "l"}).window()) == {"tp": 1}


def test_numbers_that_no_double_holds_stop_no_cycle(project_on):
    project = project_on("postgresql")
    project.source.execute(
        "CREATE TABLE p (predicted_at timestamp DEFAULT '2026-03-01 10:00', score numeric, label numeric, w float8)",
        "INSERT INTO p (score, label, w) VALUES (1e400, 1, 1), (1e-400, 0, 1), (0.9, 1, 1e-200), (0.9, 'NaN', 1)",
    )
    assert counts(project.configure(columns={"weight": "w"}).window()) == {"tn": 1, "unlabeled": 1, "invalid": 1}
