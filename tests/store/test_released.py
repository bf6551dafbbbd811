"""A store of each released format opens whole.

`released/` holds SQLite dumps of `configured` after one cycle, with the fingerprint that it has on RELEASED_SOURCE.
"""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from monitor.config import fingerprint
from monitor.counting.windows import CycleResults
from monitor.cycle import Cycles
from monitor.store.database import Store
from monitor.store.tables import REVISION
from tests.support.project import COLUMNS, NOW

DUMPS = sorted(Path(__file__).with_name("released").glob("*.sql"))
RELEASED_SOURCE = "postgresql://reader:secret@127.0.0.1:1/app?sslmode=disable"
each_format = pytest.mark.parametrize("dump", DUMPS, ids=lambda dump: dump.stem)


def configured(project, webhook, **model):
    project.top = {"notify": [{"webhook": webhook, "name": "hook"}]}
    return project.configure(segments=["shop"], floors={"precision": 0.7}, **model)


def fill(project):
    project.source.create(columns=COLUMNS | {"shop": "text"}).add(30, 0.9, 1, shop="a").add(20, 0.9, 0, shop="b")


def load(project, script):
    with closing(sqlite3.connect(project.folder / "monitor.db")) as connection:
        connection.executescript(script.replace("CONFIG_PATH", str(project.path)))


def load_for_a_live_source(project, inbox, dump):
    """A fingerprint covers the source's path, which is new in each run."""
    fill(project)
    released, live = (
        configured(project, inbox.url, source=RELEASED_SOURCE).model(),
        configured(project, inbox.url).model(),
    )
    script = dump.read_text()
    for digest in (fingerprint.fingerprint, fingerprint._fingerprint_of_format_0001):
        script = script.replace(digest(released), digest(live))
    load(project, script)


def test_the_current_format_has_a_dump():
    assert DUMPS[-1].stem == REVISION


@each_format
def test_counts_and_curves_need_no_rebuild(project, inbox, dump):
    """The source is one that can't be reached, so they can only have come from the store."""
    settings = configured(project, inbox.url, source=RELEASED_SOURCE).settings()
    load(project, dump.read_text())
    with closing(Store(settings.store).open()) as store:
        cycles = Cycles(settings.models["m"], store)
    window = CycleResults(cycles.counts, NOW, cycles.analyses).window("24h")
    assert (window.segments["shop"]["b"].counts.fp, window.whole_model.values["average_precision"]) == (20, 0.6)
    assert not cycles.counts.take_unsaved().replaces_all


@each_format
def test_results_can_be_read_before_a_first_cycle(project, inbox, dump):
    load_for_a_live_source(project, inbox, dump)
    assert "FIRING ClassifierBelowFloor" in project.command("status").stdout
    assert project.json("status")["models"]["m"]["windows"]["24h"]["segments"]["shop"]["a"]["tp"] == 30
    project.command("report", "-o", report := project.folder / "report.html")
    assert "floor 0.7" in report.read_text()
    assert len(project.history()) == 1
    assert Store(project.settings().store).check() == dump.stem  # A daemon of that release may be running.


@each_format
def test_history_alerts_and_waiting_messages_carry_over(project, inbox, dump):
    load_for_a_live_source(project, inbox, dump)
    result = project.command("run", "--once", "--now", "2026-03-01T12:01Z")
    assert "rebuilt" not in result.stderr
    (alert,) = project.json("status")["models"]["m"]["alerts"]
    assert alert["fired_at"] == "2026-03-01T12:00:00Z"
    assert [message["alerts"][0]["id"] for message in inbox.messages] == [alert["id"]]
    assert [row["precision"] for row in project.recorded()] == [0.6, 0.6]


def test_an_incident_from_format_0001_is_resolved_under_the_key_that_opened_it(project, inbox):
    load_for_a_live_source(project, inbox, DUMPS[0])
    project.configure(floors=None).cycle(minutes=1)
    project.configure(floors={"precision": 0.7}).cycle(minutes=2)
    fired, retired, fired_again = (message["incident"] for message in inbox.messages)
    assert fired == retired == "classifier-monitor-62c66a7a5dd70c31" != fired_again
