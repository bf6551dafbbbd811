"""SQLite and MariaDB send a result's columns as lists of numbers, with numbers for segment values too."""

from datetime import timedelta
from functools import partial
from unittest.mock import Mock

import numpy as np
import pytest
import sqlalchemy as sa

from monitor.source.predictions import Scope
from monitor.source.reader import reading
from tests.support.project import COLUMNS, NOW, InProcess

AWKWARD = [0.1 + 0.2, -1e-300, 1.7976931348623157e308, 2**53 - 1, 1e21, 0, None]


def read_back(project, values, kind):
    project.source.create("p", COLUMNS | {"x": kind}).insert("p", [{"x": value} for value in values])
    with reading(project.configure().model()) as reader:
        x = sa.table("p", sa.column("x")).c.x
        (found,), _ = reader.database.arrays(sa.select(x), are_whole=kind == "int")
    return found


@pytest.mark.parametrize("engine", ["sqlite", "mariadb"])
@pytest.mark.parametrize(("values", "kind"), [(AWKWARD, "double"), ([-1, None, 2**53], "int"), ([], "int")])
def test_numbers_keep_every_digit(project_on, engine, values, kind):
    np.testing.assert_array_equal(read_back(project_on(engine), values, kind), np.array(values, float))


def test_a_list_that_the_server_cuts_short_loses_no_row(project_on):
    project = project_on("mariadb")

    def shorten(connection, cursor, *_):
        cursor.execute("SET group_concat_max_len = 100")

    sa.event.listen(sa.Engine, "before_cursor_execute", shorten)
    try:
        assert read_back(project, range(1000, 1021), "int").tolist() == list(range(1000, 1021))
    finally:
        sa.event.remove(sa.Engine, "before_cursor_execute", shorten)


@pytest.mark.parametrize("engine", ["sqlite", "mariadb"])
def test_a_new_segment_value_is_told_from_those_that_have_numbers(project_on, engine):
    project, expected = project_on(engine), {}
    project.source.create("p", COLUMNS | {"shop": "text"})
    cycles = InProcess(project.configure(segments=["shop"]))
    for minute, shop in enumerate(["a", "A", "a ", "1", "it's 100% :a \\ {0}", None, "ä"], 1):
        project.source.add(minute, 0.9, 1, shop=shop)
        cycles.run(NOW + timedelta(minutes=minute))
        expected[shop or "(null)"] = minute
        found = cycles.status["windows"]["24h"]["segments"]["shop"]
        assert {name: entry["tp"] for name, entry in found.items()} == expected


def test_a_value_that_is_no_text_does_not_double_every_statement(project, monkeypatch):
    project.source.create("p", COLUMNS | {"shop": "text"}).add(2, 0.9, 1, shop="a")
    project.source.execute("UPDATE p SET shop = CAST(x'ff' AS text) WHERE id = 1")
    with reading(project.configure(segments=["shop"]).model()) as reader:
        ask = partial(reader.counts, Scope([reader.model.kept_at(NOW)], NOW), {0: None})
        ask(), ask()
        monkeypatch.setattr(reader.database, "arrays", arrays := Mock(wraps=reader.database.arrays))
        assert (sorted(ask().segments[0].distinct), arrays.call_count) == (["0xFF", "a"], 1)
