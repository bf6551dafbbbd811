"""A page that is left open beside a real daemon."""

import re
import signal
from datetime import timedelta

import pytest
import requests
from playwright.sync_api import expect

from tests.support.pages import rows_of, section
from tests.support.processes import Process, find, free_port, wait_for
from tests.support.project import COLUMNS
from tests.support.rig import Rig

NGINX = """
daemon off; master_process off; pid nginx.pid; error_log stderr; events {{}}
http {{
  access_log off;
  client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
  server {{ listen 127.0.0.1:{port}; location /ml/monitor {{ proxy_pass {upstream}; }} }}
}}
"""


def test_it_follows_the_daemon_keeps_the_readers_place_and_says_when_it_cannot(project, inbox, page):
    rig = Rig(project, inbox)
    project.source.execute("ALTER TABLE p ADD COLUMN shop text", "UPDATE p SET shop = 's' || (id % 20)")
    project.source.tables["p"] = COLUMNS | {"shop": "text"}
    with rig.configure({"segments": ["shop"]}).daemon() as daemon:
        page.goto(daemon.url + "?model=m")
        badges, table = page.locator(".summary h2 .badge"), section(page, "By shop")
        expect(badges).to_have_text(["✔ ok"])
        table.get_by_role("button", name="Show all 20").click()
        table.get_by_role("button", name="shop").click()
        page.evaluate("scrollBy(0, document.querySelector('[data-sortable]').getBoundingClientRect().top)")
        place, order = table.bounding_box()["y"], rows_of(table)

        rig.flip()
        expect(badges).to_have_text(["▲ warning"])
        expect(page).to_have_title(re.compile("^warning"))
        assert (table.bounding_box()["y"], rows_of(table)) == (pytest.approx(place, abs=1), order)
        rig.flip()
        expect(badges).to_have_text(["✔ ok"])

        (project.folder / "monitor.yaml").write_text(project.path.read_text() + "intervall: 5s\n")
        daemon.signal(signal.SIGHUP)
        expect(page.locator("#refused")).to_contain_text("intervall")

        project.source.execute("ALTER TABLE p RENAME TO gone")
        expect(badges.last).to_have_text("▲ stale")
        expect(page.locator(".summary")).to_contain_text("The last cycle failed")
        expect(section(page, "Measured")).to_have_class(re.compile("stale"))
    expect(page.get_by_role("alert")).to_contain_text("The daemon can't be reached")


@pytest.mark.parametrize("passes_its_prefix", [True, False])
def test_behind_nginx_on_a_postgresql_store(project, inbox, page, postgresql, passes_its_prefix):
    rig, port = Rig(project, inbox), free_port()
    url = f"http://127.0.0.1:{port}/ml/monitor"
    project.source.add(50, 0.9, 1, rig.now() - timedelta(hours=9))
    rig.flip()
    rig.configure({"rules": {"high": "score > 0.8"}}, store=postgresql.new_database(), external_url=url)
    with project.daemon() as daemon:
        upstream = daemon.url if passes_its_prefix else f"{daemon.url}/"
        config = NGINX.format(port=port, upstream=upstream)
        (project.folder / "nginx.conf").write_text(
            config if passes_its_prefix else config.replace("monitor {", "monitor/ {")
        )
        command = [find("nginx"), "-e", "stderr", "-p", project.folder, "-c", "nginx.conf"]
        with Process(command, project.folder / "nginx.log"):
            wait_for(lambda: requests.get(f"{url}/api/status", timeout=5).ok and inbox.messages)
            page.goto(inbox.messages[0]["link"])
            expect(page.locator(".card")).to_contain_text("show no clear start")
            page.get_by_role("link", name="high").click()
            expect(page.locator(".chart.history canvas")).to_be_visible()
            page.get_by_role("link", name="classifier-monitor").click()
            assert page.url.startswith(url) and daemon.get("/metrics").ok

            rig.flip()
            expect(page.locator(".summary .badge")).to_have_text(["✔ ok"])
            daemon.stop()
            expect(page.get_by_role("alert")).to_contain_text("HTTP 502")
            assert "unknown" in page.locator(".badge.ok").evaluate("one => getComputedStyle(one, '::after').content")
            daemon.start()
            expect(page.get_by_role("alert")).to_be_hidden()
