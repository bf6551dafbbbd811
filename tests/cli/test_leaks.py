"""Secrets stay out of what is shown and stored, and output overwrites nothing that matters."""

import pytest
import sqlalchemy as sa

SECRET = "Tenant-9f8e7d6c5b4a"


@pytest.mark.parametrize("engine", ["sqlite", "postgresql", "mariadb"])
@pytest.mark.parametrize(
    "model",
    [
        {"where": "${KEY} = 1"},
        {"where": "id = = '" + "x" * 62 + "${KEY}'"},
        {"table": None, "query": 'SELECT * FROM p WHERE `${KEY}` > "${KEY}"'},
        {"rules": {"r": "nope(${KEY})"}},
    ],
)
def test_a_variable_in_sql_is_masked_when_the_database_echoes_it(project_on, engine, model, monkeypatch):
    monkeypatch.setenv("KEY", SECRET)
    project = project_on(engine)
    project.source.create()
    said = project.configure(**model).refusal() + project.command("status", "--json").stdout
    assert "the database refuses" in said
    assert not any(piece in said.lower() for piece in ("tenant", "9f8e7d", "6c5b4a"))


@pytest.mark.parametrize(
    "address",
    [
        "u@127.0.0.1:5432/db;password=hunter22",
        "u@127.0.0.1:5432/db&password=hunter22",
        "u@127.0.0.1:5432/db; Password=hunter22",
        "127.0.0.1:5432/db?password=a@hunter22",
    ],
)
def test_a_url_whose_password_would_be_taken_for_a_name_is_refused_unread(project, address, monkeypatch):
    monkeypatch.setattr(sa, "create_engine", lambda *_, **__: pytest.fail("it went on to connect"))
    said = project.configure(source=f"postgresql://{address}").refusal()
    assert "models.m.source: " in said
    assert "hunter22" not in said


def test_a_password_is_not_given_away_by_its_mask(project, postgresql):
    project.configure(source=f"postgresql://postgres:postgres@127.0.0.1:{postgresql.port}/absent")
    said = project.refusal(exit_status=1)
    assert "postgresql+psycopg://postgres:***@127.0.0.1" in said


@pytest.mark.parametrize("name", ["monitor.db", "monitor.db-wal", "monitor.yaml", "source.db", "link"])
def test_a_report_overwrites_only_a_web_page(project, name):
    project.source.create().add(1, 0.9, 1)
    project.configure().cycle()
    (project.folder / "link").symlink_to("monitor.db")
    assert "never overwritten" in project.refusal("report", "-o", project.folder / name)
    for _ in range(2):
        project.command("report", "-o", project.folder / "report.html")
    assert project.window(minutes=1)["tp"] == 1
