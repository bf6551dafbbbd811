"""SQLite has only nested loops, so a join that it misjudges takes time with the square of the rows."""

import pytest
import sqlalchemy as sa

from tests.support.project import NOW, Project, ago

LABELS = {"id": "int", "label": "int", "labeled_at": "time"}


def steps_of_a_cycle_and_a_backtest(folder, rows, indexed, labels):
    """In thousands of SQLite's own instructions."""
    folder.mkdir()
    project, steps = Project(folder), []
    project.source.create(indexed=indexed).add(rows, 0.9, None).create("l", LABELS, indexed=indexed)
    project.source.insert("l", [{"id": id_, "label": 1, "labeled_at": ago(minutes=5)} for id_ in range(1, rows + 1)])
    project.configure(labels={"table": "l", **labels}, floors={"precision": 0.5})

    def count_steps(connection, cursor, statement, *_):
        if statement.startswith("WITH"):
            cursor.connection.set_progress_handler(lambda: steps.append(1), 1000)

    sa.event.listen(sa.Engine, "before_cursor_execute", count_steps)
    try:
        assert project.window()["tp"] == rows
        project.json("backtest", "m", "--from", ago(hours=1).isoformat(), "--to", NOW.isoformat())
    finally:
        sa.event.remove(sa.Engine, "before_cursor_execute", count_steps)
    return len(steps)


@pytest.mark.parametrize("indexed", [(), ("id",)])
@pytest.mark.parametrize("labels", [{}, {"pick": "majority", "within": "1d"}])
def test_work_grows_no_faster_than_the_rows(tmp_path, indexed, labels):
    few, many = (steps_of_a_cycle_and_a_backtest(tmp_path / str(rows), rows, indexed, labels) for rows in (250, 1000))
    assert 2 * few < many < 5 * few
