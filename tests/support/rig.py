"""A real daemon on a real source, for tests that break something and then see that all is right again."""

import threading
import time
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

from prometheus_client.parser import text_string_to_metric_families

from monitor.times import parse_time
from tests.support.processes import wait_for
from tests.support.project import counts

FLOOR = {"metric": "precision", "min": 0.8, "keep_firing_for": "0s", "critical": False, "strict": True}


class Rig:
    def __init__(self, project, inbox):
        self.project, self.inbox, self.offset, self.expected = project, inbox, timedelta(0), []
        project.source.create(indexed=["predicted_at", "labeled_at"])
        project.top = {"interval": "1s", "timeout": "2s", "notify": [{"webhook": inbox.url, "timeout": "1s"}]}
        self.add(100)

    def now(self):
        return datetime.now(UTC) + self.offset

    def configure(self, model=(), **top):
        self.project.top |= top
        return self.project.configure(**{"floors": [FLOOR], **dict(model)})

    def add(self, rows):
        self.project.source.add(rows, 0.9, 1, self.now() - timedelta(hours=2))

    def flip(self):
        """Relabels half of the rows, so that the alert fires if it did not, and resolves if it did."""
        breach = self.expected[-1:] != ["firing"]
        now = self.project.source.literal(self.now(), "time")
        self.project.source.execute(f"UPDATE p SET label = {int(not breach)}, labeled_at = {now} WHERE id % 2 = 0")
        self.expected.append("firing" if breach else "resolved")

    def agrees(self, daemon):
        response = daemon.get("/api/status")
        status = response.json()["models"]["m"] if response.ok else {"stale": True}
        if status["stale"] or status["error"]:
            return False
        window = status["windows"]["24h"]
        start, end = (self.project.source.literal(parse_time(window[key]), "time") for key in ("start", "end"))
        query = f"SELECT label, count(*) FROM p WHERE predicted_at >= {start} AND predicted_at < {end} GROUP BY label"
        return counts(window) == {"tp" if label else "fp": rows for label, rows in self.project.source.execute(query)}

    def settle(self, daemon):
        """Waits until the counts equal a fresh count of the source, and every change has been told."""
        wait_for(lambda: self.agrees(daemon) and len(self.inbox.states()) >= len(self.expected), 40)
        assert self.inbox.states() == self.expected

    @contextmanager
    def scraping(self, daemon):
        """Meanwhile /metrics must always answer, and never show a result that is over three intervals old."""
        done, faults = threading.Event(), []

        def scrape():
            while not done.wait(0.1):
                try:
                    began, text = time.time(), daemon.get("/metrics").text
                    values = {
                        s.name: s.value for family in text_string_to_metric_families(text) for s in family.samples
                    }
                    if "classifier_precision" in values:
                        assert began - values["monitor_last_success_timestamp_seconds"] < 3.2
                except Exception as error:
                    faults.append(error)

        thread = threading.Thread(target=scrape)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()
        assert faults == []
