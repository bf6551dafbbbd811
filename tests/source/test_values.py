"""However an engine holds a value, the result is the clean table's."""

from datetime import datetime

import pytest

from tests.support.project import COLUMNS, ago, counts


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


def test_numbers_that_no_double_holds_stop_no_cycle(project_on):
    project = project_on("postgresql")
    project.source.execute(
        "CREATE TABLE p (predicted_at timestamp DEFAULT '2026-03-01 10:00', score numeric, label numeric, w float8)",
        "INSERT INTO p (score, label, w) VALUES (1e400, 1, 1), (1e-400, 0, 1), (0.9, 1, 1e-200), (0.9, 'NaN', 1)",
    )
    assert counts(project.configure(columns={"weight": "w"}).window()) == {"tn": 1, "unlabeled": 1, "invalid": 1}


def test_a_missing_label_that_was_written_as_text_is_no_label(anywhere):
    source = anywhere.source.create(columns=COLUMNS | {"label": "text", "labeled_at": "text"}).add(3, 0.9, "1.0")
    source.add(1, 0.9, "nan", labeled_at="NaT").add(1, 0.9, "<NA>", labeled_at="nan").add(1, 0.9, "NULL")
    status = anywhere.configure().cycle()
    assert (counts(status["windows"]["24h"]), status["notices"]) == ({"tp": 3, "unlabeled": 3}, [])


BYTES = {
    "sqlite": ("blob", "x'{}'"),
    "postgresql": ("bytea", "decode('{}', 'hex')"),
    "mysql": ("varbinary(9)", "x'{}'"),
    "duckdb": ("blob", "from_hex('{}')"),
    "trino": ("varbinary", "x'{}'"),
    "clickhousedb": ("String", "unhex('{}')"),
}


@pytest.mark.parametrize("most", [100, 4])
def test_segment_values_that_are_no_text_stay_apart(anywhere, most):
    source, (kind, literal) = anywhere.source, BYTES[anywhere.source.kind]
    ending = " ENGINE = Memory" if source.kind == "clickhousedb" else ""
    source.execute(f"CREATE TABLE b (id int, shop {kind}){ending}")
    values = ["FF", "FE", "61", "6120", "3F"]
    source.execute(f"INSERT INTO b VALUES {', '.join(f'({n}, {literal.format(x)})' for n, x in enumerate(values))}")
    source.create("q")
    for number in range(len(values)):
        source.add(5 - number, 0.9, 1, table="q", id=number)
    query = "SELECT predicted_at, score, label, shop FROM q JOIN b ON q.id = b.id"
    window = anywhere.configure(table=None, query=query, segments=["shop"], max_segment_values=most).window()
    assert sorted(entry["tp"] for entry in window["segments"]["shop"].values()) == [1, 2, 3, 4, 5]


def test_a_table_name_of_four_parts_is_refused(project_on):
    project = project_on("duckdb")
    project.source.create()
    assert "table: this has too many dots" in project.configure(table="a.b.c.p").refusal("check")
