"""The page of a store that cycles at made-up times have filled, and ways to read it in a browser."""

import threading
from contextlib import contextmanager
from datetime import timedelta
from types import SimpleNamespace
from unittest import mock

from werkzeug.serving import WSGIRequestHandler, make_server

from monitor.web import routes
from tests.support.project import NOW

PHONE = {"width": 375, "height": 800}


class _Quiet(WSGIRequestHandler):
    def log(self, *_):
        pass


@contextmanager
def serving(project, now=NOW + timedelta(seconds=1)):
    """Gives the URL of the daemon's routes, with the clock stopped and no cycles running."""
    with project.store() as store, mock.patch.object(routes, "datetime", SimpleNamespace(now=lambda zone: now)):
        daemon = SimpleNamespace(settings=project.settings(), store=store, refused_config=None)
        server = make_server("127.0.0.1", 0, routes.application(daemon), threaded=True, request_handler=_Quiet)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.port}/"
        finally:
            server.shutdown()
            server.server_close()


def open_report(project, page):
    project.command("report", "-o", report := project.folder / "report.html")
    page.goto(report.as_uri())
    return report.as_uri()


def drawn(page, selector=".chart.history"):
    """What the first such chart has drawn: its points by the label of each line. A gap is None."""
    page.locator(selector).first.scroll_into_view_if_needed()
    page.locator(selector).first.locator("canvas").wait_for()
    return page.locator(selector).first.evaluate(
        """(box) => {
          const { series, data } = charts.get(box);
          const points = (values) => [...values].flatMap((y, at) => (y === undefined ? [] : [[data[0][at], y]]));
          return Object.fromEntries(series.map((one, place) => [one.label, points(data[place])]));
        }"""
    )


def rows_of(section):
    return section.locator("tbody tr:visible > th").all_inner_texts()


def section(page, heading):
    return page.locator("section").filter(has=page.get_by_role("heading", level=2, name=heading))


def fits_a_phone(page, *locators):
    """Nothing scrolls sideways, and these are wholly on the screen's width."""
    page.set_viewport_size(PHONE)
    boxes = [locator.bounding_box() for locator in locators]
    is_inside = all(box["x"] >= 0 and box["x"] + box["width"] <= PHONE["width"] for box in boxes)
    return is_inside and page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
