"""A score inside an array or JSON is refused with a query, and that query gives the true counts."""

import re

import pytest
import yaml

from tests.support.project import ago, counts

ARRAY, OBJECT = "'[{0}, {1}]'", """'{{"legit": {0}, "is fraud": {1}}}'"""
SECOND, FRAUD = "item 2", "'is fraud'"
STORED = [
    ("postgresql", "real[]", "ARRAY[{0}, {1}]", SECOND),
    ("postgresql", "jsonb", ARRAY, SECOND),
    ("postgresql", "json", OBJECT, FRAUD),
    ("postgresql", "text", OBJECT, FRAUD),
    ("duckdb", "float[]", "[{0}, {1}]", SECOND),
    ("duckdb", "double[2]", "[{0}, {1}]", SECOND),
    ("duckdb", 'struct(legit double, "is fraud" double)', "row({0}, {1})", FRAUD),
    ("duckdb", "map(text, double)", "map(['legit', 'is fraud'], [{0}, {1}])", FRAUD),
    ("duckdb", "json", OBJECT, FRAUD),
    ("clickhouse", "Array(Float32)", "[{0}, {1}]", SECOND),
    ("clickhouse", "Map(String, Float64)", "map('legit', {0}, 'is fraud', {1})", FRAUD),
    ("clickhouse", "String", OBJECT, FRAUD),
    ("mariadb", "json", ARRAY, SECOND),
    ("mariadb", "text", OBJECT, FRAUD),
    ("sqlite", "text", ARRAY, SECOND),
    ("sqlite", "text", OBJECT, FRAUD),
]


def offered(refusal, which):
    return yaml.safe_load(re.search(rf"(query: .*)  # If the score is {which}", refusal)[1])


@pytest.mark.parametrize(("engine", "kind", "value", "which"), STORED)
def test_the_offered_query_gives_the_true_counts(project_on, engine, kind, value, which):
    project = project_on(engine)
    rows = [(0.1, 0.9, 1), (0.3, 0.7, 1), (0.2, 0.8, 0), (0.9, 0.1, 1)]
    project.source.execute(
        f"CREATE TABLE p (predicted_at varchar(30), score {kind}, label int)"
        + (" ENGINE = Memory" if engine == "clickhouse" else ""),
        *(f"INSERT INTO p VALUES ('{ago(hours=2)}', {value.format(no, yes)}, {label})" for no, yes, label in rows),
    )
    refusal = project.configure().refusal()
    assert "columns.score: score holds an array or JSON" in refusal
    project.configure(table=None, threshold=0.7, columns={"score": "score_value"}, **offered(refusal, which))
    assert counts(project.window()) == {"tp": 2, "fp": 1, "fn": 1}


def test_a_file_gets_a_query_on_the_file(project_on):
    project = project_on("duckdb")
    rows = f"SELECT '{ago(hours=2)}' AS predicted_at, [0.1, 0.9] AS score, 1 AS label"
    project.source.execute(f"COPY ({rows}) TO '{project.folder / 'p.parquet'}'")
    refusal = project.configure(table="p.parquet").refusal()
    project.configure(table=None, columns={"score": "score_value"}, **offered(refusal, SECOND))
    assert counts(project.window()) == {"tp": 1}


def test_a_query_is_told_what_to_add_and_is_not_repeated(project):
    project.source.create()
    query = "SELECT '2026-03-01' AS predicted_at, '[0.1, 0.9]' AS p, 1 AS label WHERE 'private' <> ''"
    refusal = project.configure(table=None, query=query, columns={"score": "p"}).refusal()
    assert "json_extract(p, '$[1]') AS p_value" in refusal and "private" not in refusal
