"""SQLite has only nested loops, so a join that it misjudges takes time with the square of the rows."""

from contextlib import contextmanager

import pytest
import sqlalchemy as sa

from monitor.scoring.counts import Plane
from monitor.source.predictions import Scope
from monitor.source.reader import reading
from monitor.times import minute_of
from tests.support.project import NOW, Project, ago
from tests.support.traffic import load, simulate

LABELS = {"id": "int", "label": "int", "labeled_at": "time"}


@contextmanager
def counting_steps():
    """An entry for each thousand of SQLite's own instructions."""
    steps = []

    def count_steps(connection, cursor, statement, *_):
        if statement.startswith("WITH"):
            cursor.connection.set_progress_handler(lambda: steps.append(1), 1000)

    sa.event.listen(sa.Engine, "before_cursor_execute", count_steps)
    try:
        yield steps
    finally:
        sa.event.remove(sa.Engine, "before_cursor_execute", count_steps)


def steps_of_a_cycle_and_a_backtest(folder, rows, indexed, labels):
    folder.mkdir()
    project = Project(folder)
    project.source.create(indexed=indexed).add(rows, 0.9, None).create("l", LABELS, indexed=LABELS.keys() & indexed)
    project.source.insert("l", [{"id": id_, "label": 1, "labeled_at": ago(minutes=5)} for id_ in range(1, rows + 1)])
    if "predicted_at" in indexed:
        project.source.execute("ANALYZE")
    project.configure(labels={"table": "l", **labels}, floors={"precision": 0.5})
    with counting_steps() as steps:
        assert project.window()["tp"] == rows
        project.json("backtest", "m", "--from", ago(hours=1).isoformat(), "--to", NOW.isoformat())
    return len(steps)


@pytest.mark.parametrize("indexed", [(), ("id",), ("predicted_at", "labeled_at")])
@pytest.mark.parametrize("labels", [{}, {"pick": "majority", "within": "1d"}])
def test_work_grows_no_faster_than_the_rows(tmp_path, indexed, labels):
    few, many = (steps_of_a_cycle_and_a_backtest(tmp_path / str(rows), rows, indexed, labels) for rows in (250, 1000))
    assert 2 * few < many < 5 * few


def test_statistics_do_not_turn_many_short_spans_into_a_scan(project):
    load(project, simulate(days=30, daily=1000)).configure()
    spans = [(start, start + 60) for start in range(minute_of(ago(days=30)), minute_of(NOW), 150)]

    def recount():
        with reading(project.model()) as reader, counting_steps() as steps:
            reader.rely_on(reader.survey(NOW), NOW)
            return reader.counts(Scope(spans, NOW), {}).sums[Plane.ROWS].sum(), len(steps)

    rows, steps = recount()
    project.source.execute("ANALYZE")
    assert recount() == (rows, pytest.approx(steps, rel=0.5))
    assert rows > 300
