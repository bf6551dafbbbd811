from types import SimpleNamespace

import pytest
import requests

from monitor.store.database import Store
from monitor.web.server import application
from tests.support.processes import make_certificate, wait_for

PATHS = ("/healthz", "/metrics", "/api/status", "/")


@pytest.fixture
def answers(project):
    """Status codes by path. No socket is opened, so `listen` can be any address."""

    def answers(top, **request):
        project.top = top
        settings = project.configure().settings()
        daemon = SimpleNamespace(
            settings=settings, store=Store(settings.store).open(), is_alive=lambda: True, scrape=bytes
        )
        return [application(daemon).test_client().get(path, **request).status_code for path in PATHS]

    return answers


def test_off_loopback_the_page_and_the_api_are_closed_until_the_config_speaks(answers):
    assert answers({}) == [200] * 4
    assert answers({"listen": "0.0.0.0:9750"}) == [200, 200, 403, 403]
    assert answers({"listen": "0.0.0.0:9750", "auth": "none"}) == [200] * 4


def test_on_loopback_a_foreign_host_name_is_refused(answers):
    request = {"headers": {"Host": "monitor.example"}}
    assert answers({}, **request) == [200, 200, 403, 403]
    assert answers({"external_url": "https://monitor.example/"}, **request) == [200] * 4


@pytest.mark.parametrize(
    ("auth", "given", "allowed"),
    [
        ({"token": "tökens"}, {"auth": ("anyone", "tökens")}, True),
        ({"token": "token"}, {"headers": {"Authorization": "Bearer token"}}, True),
        ({"token": "token"}, {"headers": {"Authorization": "Bearer wrong"}}, False),
        ({"token": "token"}, {}, False),
        ({"user": "ana", "password": "open-up"}, {"auth": ("ana", "open-up")}, True),
        ({"user": "ana", "password": "open-up"}, {"auth": ("bob", "open-up")}, False),
        ({"user": "ana", "password": "open-up"}, {"auth": ("", "")}, False),
    ],
)
def test_authentication_covers_all_but_the_probes(answers, auth, given, allowed):
    assert answers({"auth": auth}, **given) == [200, *[200 if allowed else 401] * 3]


def test_tls_and_request_limits(project):
    make_certificate(project.folder)
    project.source.create()
    project.top = {"tls": {"certificate": "cert.pem", "key": "key.pem"}}
    with project.configure().daemon(wait=False) as daemon:
        daemon.url, trust = daemon.url.replace("http", "https"), {"verify": project.folder / "cert.pem"}
        wait_for(lambda: daemon.get("/readyz", **trust).ok)
        assert daemon.get("/", headers={"X-Big": "x" * 33_000}, **trust).status_code == 413
        assert requests.post(daemon.url, "x" * 2000, timeout=5, **trust).status_code == 413
        assert daemon.get("/?model=nope", **trust).status_code == 404
