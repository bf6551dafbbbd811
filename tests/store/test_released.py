"""A store of each released format opens whole. `released/` holds SQLite dumps of `configured`, after one cycle."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from monitor.counting.results import Results
from monitor.cycle import Cycles
from monitor.store.database import Store
from monitor.store.tables import REVISION
from tests.support.project import COLUMNS, NOW, counts

DUMPS = sorted(Path(__file__).with_name("released").glob("*.sql"))


def configured(project, webhook):
    project.source.create(columns=COLUMNS | {"shop": "text"}).add(30, 0.9, 1, shop="a").add(20, 0.9, 0, shop="b")
    project.top = {"notify": [{"webhook": webhook, "name": "hook"}]}
    return project.configure(segments=["shop"], floors={"precision": 0.7})


def load_dump(project, inbox, dump):
    settings = configured(project, inbox.url).settings()
    with closing(sqlite3.connect(project.folder / "monitor.db")) as connection:
        # The fingerprint covers the source's path, which is new in each run.
        script = dump.read_text().replace("FINGERPRINT", settings.models["m"].fingerprint)
        connection.executescript(script.replace("CONFIG_PATH", str(project.path)))
    return settings


def test_the_current_format_has_a_dump():
    assert DUMPS[-1].stem == REVISION


@pytest.mark.parametrize("dump", DUMPS, ids=lambda dump: dump.stem)
def test_counts_history_alerts_and_waiting_messages_carry_over(project, inbox, dump):
    settings = load_dump(project, inbox, dump)
    store = Store(settings.store).open()
    window = Results(Cycles(settings, settings.models["m"], store).books, NOW).window("24h")
    store.close()
    assert (counts(window["segments"]["shop"]["b"]), window["average_precision"]) == ({"fp": 20}, 0.6)

    (alert,) = project.cycle(minutes=1)["alerts"]
    assert alert["fired_at"] == "2026-03-01T12:00:00Z"
    assert [message["alerts"][0]["id"] for message in inbox.messages] == [alert["id"]]
    assert [row["precision"] for row in project.history()] == [0.6, 0.6]
    project.command("report", "-o", project.folder / "report.html")


def test_an_incident_from_format_0001_is_resolved_under_the_key_that_opened_it(project, inbox):
    load_dump(project, inbox, DUMPS[0])
    project.configure(floors=None).cycle(minutes=1)
    project.configure(floors={"precision": 0.7}).cycle(minutes=2)
    fired, retired, fired_again = (message["incident"] for message in inbox.messages)
    assert fired == retired == "classifier-monitor-62c66a7a5dd70c31" != fired_again
