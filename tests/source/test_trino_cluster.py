"""A coordinator and two workers. The conformance tests run on them too."""

import signal
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
import sqlalchemy as sa

from monitor.counting import tracker
from monitor.errors import SourceError
from tests.support.processes import wait_for
from tests.support.project import COLUMNS, NOW, InProcess, Project, counts

FILL = """
INSERT INTO big SELECT n, t, mod(n * 7919, 1000) / 1000.0,
    CASE WHEN mod(n, 11) > 0 THEN CAST(mod(n, 7) = 0 AS int) END, t, 's' || mod(n, 5)
FROM generate_series(1, 200000) n, LATERAL (SELECT timestamp '2026-03-01 12:00' - n * interval '1 s') AS times(t)
"""


def results(window):
    return counts(window), {name: counts(entry) for name, entry in window["segments"]["shop"].items()}


@pytest.mark.last  # It leaves the cluster with one worker.
def test_trino_counts_as_postgresql_does_on_both_workers_and_when_one_is_killed(trino, tmp_path, monkeypatch):
    monkeypatch.setattr(tracker, "CHEAP_ROWS", 0)
    project, model = Project(tmp_path, trino.postgresql_url), {"segments": ["shop"], "windows": ["7d"]}
    project.source.create("big", COLUMNS | {"shop": "text"}).execute(FILL)
    expected = results(project.configure(table="big", **model).window())

    # The memory connector spreads a table over the workers.
    for part in range(6):
        into = "INSERT INTO memory.default.big" if part else "CREATE TABLE memory.default.big AS"
        trino.execute(f"{into} SELECT * FROM postgresql.public.big WHERE mod(id, 6) = {part}")
    project.configure(source=trino.url, table="memory.default.big", **model)
    cycles = InProcess(project)
    cycles.run(NOW)
    assert results(cycles.status["windows"]["7d"]) == expected
    ours = "SELECT query_id FROM system.runtime.queries WHERE query LIKE '%WITH m_' || 'rows%memory%'"
    busy = trino.execute(
        f"SELECT node_id FROM system.runtime.tasks WHERE processed_input_rows > 0 AND query_id IN ({ours})"
    )
    assert {"worker1", "worker2"} <= {node for (node,) in busy}

    # Labels all over the lookback cost two statements, whose time ranges reach the connector.
    project.configure(source=trino.url, table="postgresql.public.big", **model)
    cycles, statements = InProcess(project), []
    cycles.run(NOW)
    project.source.execute("UPDATE big SET label = 1, labeled_at = '2026-03-01 12:00:30' WHERE mod(id, 800) = 0")

    def note(connection, cursor, statement, *_):
        statements.append(statement)

    sa.event.listen(sa.Engine, "before_cursor_execute", note)
    cycles.run(NOW + timedelta(minutes=1))
    sa.event.remove(sa.Engine, "before_cursor_execute", note)
    assert len(statements) == 2
    assert all('"predicted_at" >= TIMESTAMP' in statement for statement in statements)
    expected = results(project.configure(table="big", **model).window(minutes=1))
    assert results(cycles.status["windows"]["7d"]) == expected

    def busy_workers():
        running = "SELECT query_id FROM system.runtime.queries WHERE state = 'RUNNING' AND query LIKE '%WITH ' || 'm_%'"
        return trino.execute(
            f"SELECT node_id FROM system.runtime.tasks WHERE state = 'RUNNING' AND query_id IN ({running})"
        )

    def recovered_status():
        cycles.run(NOW + timedelta(minutes=1))
        return cycles.status

    # The lock holds the cycle's statement on the workers until one of them is dead.
    with ThreadPoolExecutor() as pool, project.source.engine.begin() as holder:
        holder.exec_driver_sql("LOCK TABLE big")
        cycle = pool.submit(cycles.run, NOW + timedelta(minutes=1))
        trino.nodes[wait_for(busy_workers, 90)[0].node_id].stop(signal.SIGKILL)
        assert isinstance(cycle.exception(), SourceError)
    status = wait_for(recovered_status, 120, ignoring=SourceError)
    assert (status["error"], results(status["windows"]["7d"])) == (None, expected)


def test_trino_takes_a_password_on_any_https_port_and_the_urls_session_properties(trino, project_on):
    project = project_on("trino")
    project.source.create().add(3, 0.9, 1)
    url = sa.make_url(project.source.url).set(port=trino.https_port, password="letmein")

    def source(**options):
        return url.set(query={"verify": str(trino.certificate), **options}).render_as_string(hide_password=False)

    assert counts(project.configure(source=source()).window()) == {"tp": 3}
    project.configure(source=source(session_properties='{"no_such_property": "1"}'))
    assert "property no_such_property" in project.refusal(exit_status=1)
    project.configure(source=source().replace("letmein", "wrong"))
    assert "401" in project.refusal(exit_status=1)
