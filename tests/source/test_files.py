"""Files as tables. However a CSV file was saved, it gives the true counts or a refusal that names the cause."""

import gzip

import duckdb
import pytest
import yaml

from tests.support.project import NOW, InProcess, counts

HEADER = "id,predicted_at,score,label"
ROWS = [
    "1,2026-03-01 10:00:00,0.9,1",
    "2,2026-03-01 10:01:00,0.875,1",
    "3,2026-03-01 10:02:00,0.5,0",
    "4,2026-03-01 10:03:00,0.25,1",
    "5,2026-03-01 10:04:00,0.1,",
]
TRUTH = {"tp": 2, "fp": 1, "fn": 1, "unlabeled": 1}
TWICE = {name: 2 * count for name, count in TRUTH.items()}


def lines(*rows):
    return "\n".join(rows) + "\n"


CLEAN = lines(HEADER, *ROWS)
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
REVERSED = lines(*(",".join(reversed(row.split(","))) for row in (HEADER.upper(), *ROWS)))


def with_files(project, files, **model):
    """The config has no `source`."""
    for name, content in files.items():
        (project.folder / name).parent.mkdir(exist_ok=True)
        (project.folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    config = yaml.safe_load(project.configure(**{"table": next(iter(files), None)} | model).path.read_text())
    project.path.write_text(yaml.safe_dump({"models": config["models"]}))
    return project


def write_parquet(path, csv, columns="*"):
    path.parent.mkdir(parents=True, exist_ok=True)
    (text := path.with_suffix(".txt")).write_text(csv)
    duckdb.read_csv(str(text)).select(columns).write_parquet(str(path))


SAVED = {
    "clean.csv": CLEAN,
    "tabs.tsv": CLEAN.replace(",", "\t"),
    "pipes.csv": CLEAN.replace(",", "|"),
    "decimal-commas.csv": GERMAN,
    "excel.csv": "sep=;\r\n".encode("utf-8-sig") + GERMAN.replace("\n", "\r\n").encode(),
    "bom.csv": CLEAN.encode("utf-8-sig"),
    "PACKED.CSV.GZ": gzip.compress(CLEAN.encode(), mtime=0),
    "it's 100% :new [1].csv": CLEAN,
    "reversed.csv": REVERSED,
    "spaces.csv": CLEAN.replace(",", " , "),
    "empty-rows.csv": lines("", HEADER, *ROWS[:2], "", ",,,", *ROWS[2:], ",,,", ""),
    "title.csv": lines("Scores, March", "", HEADER, *ROWS),
    "padded-title.csv": lines("Scores,,,", ",,,", HEADER, *ROWS),
    "pandas-index.csv": lines("," + HEADER, *(f"{index},{row}" for index, row in enumerate(ROWS))),
    "trailing-commas.csv": CLEAN.replace("\n", ",\n"),
    "hash.csv": CLEAN.replace("\n3,", "\n#3,"),
    "from-r.csv": CLEAN.replace(",\n", ",NA\n"),
    "offsets.csv": CLEAN.replace(" 10:", "T19:").replace(":00,", ":00+09:00,"),
}


@pytest.mark.parametrize("name", SAVED)
def test_csv_as_people_save_it_gives_the_true_counts(project, name):
    assert counts(with_files(project, {name: SAVED[name]}).window()) == TRUTH


REFUSED = {
    "it is not in UTF-8": CLEAN.encode("utf-16"),
    "line 7 is not in UTF-8": lines(HEADER, *ROWS, "é,2026-03-01 10:00:00,0.9,1").encode("cp1252"),
    "line 4 has more cells": lines(HEADER, *ROWS[:2], *(row + ",x" for row in ROWS[2:])),
    "line 7 has fewer cells": lines(HEADER, *ROWS, "5 rows"),
    "line 4 has a stray quote": CLEAN.replace("\n3,", '\n"3,'),
    "line endings of two kinds": HEADER + "\r\n" + lines(*ROWS),
    "has 'score' twice": lines(HEADER + ",Score", *(row + ",0" for row in ROWS)),
    "found no header": CLEAN.replace(",", "~"),
    "is empty": "",
    "holds '1,250', which may have a thousands separator": CLEAN.replace("0.9", '"1,250"'),
    "holds '1.250', which may have a thousands separator": GERMAN.replace("0,9", "1.250"),
    "03/01/2026": CLEAN.replace("2026-03-01", "03/01/2026"),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_file_that_would_be_misread_is_refused_with_the_cause(project, cause):
    assert cause in with_files(project, {"p.csv": REFUSED[cause]}).refusal()


def test_a_type_may_change_far_down_the_file(project):
    whole = ["1,2026-03-01 10:00:00,0,0"] * 30_000
    late = ["a7,2026-03-01 10:00:00,0.4,0", "a8,2026-03-01T10:00:00Z,0.45,yes"]
    with_files(project, {"p.csv": lines(HEADER, *whole, *late)}, threshold=0.3)
    assert counts(project.window()) == {"tn": 30_000, "fp": 1, "tp": 1}


@pytest.mark.parametrize("ids", [("007", "07", "7"), [f"1234567890123456789012{last}" for last in "123"]])
def test_ids_keep_every_digit(project, ids):
    predictions = lines("id,predicted_at,score", *(f"{id_},2026-03-01 10:00:00,0.9" for id_ in ids))
    files = {"p.csv": predictions, "l.csv": lines("id,label", f"{ids[0]},1", f"{ids[1]},0")}
    assert counts(with_files(project, files, labels={"table": "l.csv"}).window()) == {"tp": 1, "fp": 1, "unlabeled": 1}


def test_numbers_compare_as_numbers_and_segments_stay_as_written(project):
    rows = [f"2026-03-01 10:00:00;0,9;1;{rest}" for rest in ("90,5;1.1", "1000;1.10", "900,25;1.1", "NaN;1.1")]
    files = {"p.csv": lines("predicted_at;score;label;amount;version", *rows)}
    window = with_files(project, files, where="amount > 800", segments=["version"]).window()
    assert {value: entry["tp"] for value, entry in window["segments"]["version"].items()} == {"1.1": 1, "1.10": 1}


def test_a_filter_on_numbers_is_told_which_value_is_none(project):
    files = {"p.csv": lines(HEADER + ",amount", ROWS[0] + ",5", ROWS[1] + ",12 EUR")}
    assert "amount is read as text, since it holds '12 EUR'" in with_files(project, files, where="amount > 8").refusal()


def test_the_files_of_a_glob_are_read_by_their_own_headers(project):
    files = {"data/a.csv": GERMAN, "data/B.CSV": REVERSED, "data/none-yet.csv": HEADER, "data/.draft.csv": CLEAN}
    assert counts(with_files(project, files, table="data/*.csv").window()) == TWICE


def test_a_column_that_one_file_lacks_is_refused_only_if_it_is_used(project):
    files = {"a.csv": CLEAN, "b.csv": lines(HEADER + ",shop", *(row + ",x" for row in ROWS))}
    assert counts(with_files(project, files, table="*.csv").window()) == TWICE
    for use in ({"segments": ["shop"]}, {"where": "shop <> 'test'"}, {"rules": {"x": "shop = 'x'"}}):
        assert "a.csv has no column 'shop'" in with_files(project, files, table="*.csv", **use).refusal()


def test_parquet_files_with_labels_in_another(project):
    write_parquet(project.folder / "lake/shop=a/0.parquet", CLEAN, "id, predicted_at, score")
    write_parquet(project.folder / "lake/shop=b/0.parquet", REVERSED, "score, predicted_at, id + 10 AS id")
    write_parquet(project.folder / "labels.PARQUET", CLEAN, "id, label")
    model = {"table": "lake/**/*.parquet", "labels": {"table": "labels.PARQUET"}, "segments": ["shop"]}
    by_shop = with_files(project, {}, **model).window()["segments"]["shop"]
    assert {shop: counts(entry) for shop, entry in by_shop.items()} == {"a": TRUTH, "b": {"unlabeled": 5}}


def test_a_running_monitor_sees_a_new_file_whatever_its_layout(project):
    with_files(project, {"a.csv": CLEAN}, table="*.csv")
    with project.store() as store:
        running = InProcess(project, store)
        running.run(NOW)
        (project.folder / "b.csv").write_text(REVERSED.replace(" 10:", " 11:"))
        running.run(NOW.replace(minute=1))
        assert counts(running.status["windows"]["24h"]) == TWICE


def test_labels_in_a_file_join_a_table_of_a_duckdb_database(project_on):
    project = project_on("duckdb")
    project.source.create().add(2, 0.9, None)
    (project.folder / "l.csv").write_text("id,label\n1,1\n2,0\n")
    assert counts(project.configure(labels={"table": "l.csv"}).window()) == {"tp": 1, "fp": 1}


def test_a_file_that_cannot_be_reached_is_explained(project):
    project.source.create()
    assert (
        "labels.table: l.csv names a file, which only DuckDB" in project.configure(labels={"table": "l.csv"}).refusal()
    )
    assert f"no file matches {project.folder / '*.csv'}" in with_files(project, {}, table="*.csv").refusal()
    assert "source: missing" in with_files(project, {"p.csv": CLEAN}, labels={"table": "l"}).refusal()
    assert "can't be read as Parquet" in with_files(project, {"p.parquet": CLEAN}).refusal()
