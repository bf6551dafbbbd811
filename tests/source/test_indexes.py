"""Index advice names the table that stores a column, and following it makes the column searchable."""

import pytest

from monitor.source.database import Database
from monitor.source.indexes import create_index
from monitor.source.relation import Relation

ENGINES = ["sqlite", "postgresql", "mariadb"]
JOINED = (
    "SELECT e.made AS predicted_at, e.id AS event, e.shop, s.made AS opened FROM events e JOIN shops s ON s.id = e.shop"
)


@pytest.fixture(params=ENGINES)
def shop(request, project_on):
    project = project_on(request.param)
    project.source.create("events", {"id": "int", "shop": "int", "made": "time"})
    project.source.create("shops", {"id": "int", "made": "time"})
    project.source.execute(f"CREATE VIEW joined AS {JOINED}", "CREATE VIEW outermost AS SELECT * FROM joined")
    return project


def relation(project, **keys):
    model = project.configure(**{"table": None} | keys).model()
    return Relation(Database(model.url, timeout=10), model, model.place)


def advice(project, *names, **keys):
    found = relation(project, **keys)
    return create_index(found, [found.column(name) for name in names])


def targets(statements):
    return [statement.partition(" ON ")[2] for statement in statements]


@pytest.mark.parametrize("keys", [{"table": "joined"}, {"table": "outermost"}, {"query": JOINED + " -- 5% of :all"}])
def test_a_renamed_column_is_traced_to_its_table(shop, keys):
    assert targets(advice(shop, "opened", **keys)) == ["shops (made);"]
    statements = advice(shop, "predicted_at", **keys)
    assert targets(statements) == ["events (made);"]
    assert not relation(shop, **keys).time("predicted_at", "UTC").indexed
    shop.source.execute(statements[0].replace("CONCURRENTLY", ""))
    assert relation(shop, **keys).time("predicted_at", "UTC").indexed


def test_several_columns_get_one_index(shop):
    assert targets(advice(shop, "shop", "id", table="events")) == ["events (shop, id);"]
    statements = advice(shop, "event", "predicted_at", table="joined")
    assert targets(statements) == ["events (id, made);"]
    shop.source.execute(statements[0].replace("CONCURRENTLY", ""))


def test_a_computed_column_gets_the_candidate_tables_and_no_statement(shop):
    query = "SELECT coalesce(e.made, s.made) AS made FROM events e JOIN shops s ON s.id = e.shop"
    (comment,) = advice(shop, "made", query=query)
    assert comment.startswith("-- ") and "events or shops" in comment


def test_no_index_is_advised_where_none_could_serve(shop):
    (comment,) = advice(shop, "made", query="SELECT made FROM events ORDER BY id LIMIT 5")
    assert comment.startswith("-- ") and "events" in comment


@pytest.mark.parametrize("engine", ["sqlite", "postgresql"])
def test_a_union_gets_an_index_on_each_table(project_on, engine):
    project = project_on(engine)
    project.source.create("old", {"made": "time"}).create("New_Rows", {"Made At": "time"})
    statements = advice(project, "made", query='SELECT made FROM old UNION ALL SELECT "Made At" FROM New_Rows')
    assert sorted(target.lower().replace('"', "") for target in targets(statements)) == [
        "new_rows (made at);",
        "old (made);",
    ]
    project.source.execute(*(statement.replace("CONCURRENTLY", "") for statement in statements))


def test_a_view_of_a_partitioned_table_in_another_schema(project_on):
    project = project_on("postgresql")
    project.source.execute(
        "CREATE SCHEMA ml",
        "CREATE TABLE ml.events (made timestamp) PARTITION BY RANGE (made)",
        "CREATE TABLE ml.rest PARTITION OF ml.events DEFAULT",
        "CREATE VIEW v AS SELECT made AS predicted_at FROM ml.events",
        "CREATE MATERIALIZED VIEW kept AS SELECT * FROM v",
    )
    assert targets(advice(project, "predicted_at", table="v")) == ["ml.rest (made);", "ml.events (made);"]
    assert targets(advice(project, "predicted_at", table="kept")) == ["kept (predicted_at);"]
