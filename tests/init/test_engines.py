"""Each engine's catalog and types, and tables that are larger than a sample."""

import pytest

from monitor.discovery import catalog, rhythm, sample
from tests.support import schemas
from tests.support.schemas import World, assert_true_counts, load, plain, table

SERVERS = ["postgresql", "mariadb", "duckdb", "clickhouse"]


@pytest.fixture
def small_samples(monkeypatch):
    monkeypatch.setattr(sample, "FIRST_ROWS", 40)
    for module in (sample, rhythm):
        monkeypatch.setattr(module, "MOST_ROWS", 300)


@pytest.mark.parametrize("engine", ["sqlite", *SERVERS])
def test_it_joins_tables_whose_samples_do_not_meet(project_on, init, engine, small_samples):
    project, w = project_on(engine), World(rows=900)
    scores = table(id=w.ids, txn_id=w.uuids, scoredAt=w.at, score=w.score, country=w.any_of("de", "fr"))
    reviews = table(id=w.ids[::-1], txn_id=w.uuids, is_fraud=w.truth, created_at=w.at)[::-1]
    schema = plain(w, {"scores": scores, "reviews": reviews})
    load(project, schema.tables)
    assert "Matched in a sample" in init(project, *schema.options)
    assert_true_counts(project, schema)


@pytest.mark.parametrize("engine", SERVERS)
def test_it_looks_in_other_schemas(project_on, init, engine):
    project, w = project_on(engine), World(rows=400)
    name = f"a_{project.folder.name[-12:]}".lower()
    kind = "DATABASE" if engine == "clickhouse" else "SCHEMA"
    project.source.execute(f"CREATE {kind} {name}")
    try:
        schema = plain(w, {f"{name}.scores": table(txn=w.uuids, at=w.at, score=w.score)})
        load(project, schema.tables | {"outcomes": table(txn=w.uuids, label=w.truth)})
        init(project, *schema.options, "--table", f"{name}.scores" if engine in ("mariadb", "clickhouse") else "scores")
        assert_true_counts(project, schema)
    finally:
        project.source.execute(f"DROP {kind} {name}{' CASCADE' if engine in ('postgresql', 'duckdb') else ''}")


def test_it_takes_a_partitioned_tables_parent_and_a_materialized_view(project_on, init):
    project, w = project_on("postgresql"), World(rows=600)
    load(project, {"loaded": table(id=w.ids, at=w.at, score=w.score, label=w.truth)})
    project.source.execute(
        "CREATE SCHEMA ml",
        "CREATE TABLE ml.scores (id bigint, at timestamp, score float8, extra jsonb) PARTITION BY HASH (id)",
        *(f"CREATE TABLE scores_{n} PARTITION OF ml.scores FOR VALUES WITH (MODULUS 2, REMAINDER {n})" for n in (0, 1)),
        "INSERT INTO ml.scores SELECT id, at, score, '{}' FROM loaded",
        "CREATE TABLE t AS SELECT sum(power(2::numeric, id)) FILTER (WHERE label) AS bits FROM loaded",
        "CREATE MATERIALIZED VIEW truth AS"
        " SELECT n AS score_id, mod(div(bits, power(2::numeric, n)), 2) = 1 AS label FROM t, generate_series(1, 600) n",
        "DROP TABLE loaded",
    )
    init(project, "--threshold", "0.5")
    assert all(words in project.path.read_text() for words in ("table: ml.scores\n", "table: truth\n"))
    assert_true_counts(project, plain(w, {}))


def test_it_names_the_tables_that_it_did_not_look_at(project, init, monkeypatch):
    monkeypatch.setattr(catalog, "_MOST_SAMPLED", 2)
    schema = schemas.the_models_output_is_named_like_the_truth()
    load(project, schema.tables)
    assert "Not looked at, to stay quick: product_reviews, page_views, users." in init(project)
    assert_true_counts(project, schema)
