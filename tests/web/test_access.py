import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
import requests

from monitor.store.database import Store
from monitor.web import routes, server
from monitor.web.routes import application
from tests.support.processes import make_certificate, wait_for

PATHS = ("/healthz", "/metrics", "/api/status", "/")


@pytest.fixture
def answers(project):
    """Status codes by path. No socket is opened, so `listen` can be any address."""

    def answers(top, **request):
        project.top = top
        settings = project.configure().settings()
        daemon = SimpleNamespace(
            settings=settings,
            store=Store(settings.store).open(),
            is_alive=lambda: True,
            scrape=bytes,
            refused_config=None,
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
        ({"token": "to=ken"}, {"headers": {"Authorization": "Bearer to=ken"}}, True),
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


@pytest.fixture
def serving(project):
    """A real server for a daemon that does nothing else. Gives its address, and a function that gets a path."""
    with ExitStack() as stack:

        def start(tls):
            make_certificate(project.folder)
            project.top = {"listen": "127.0.0.1:0"} | (
                {"tls": {"certificate": "cert.pem", "key": "key.pem"}} if tls else {}
            )
            daemon = SimpleNamespace(
                settings=project.configure().settings(),
                store=None,
                is_alive=lambda: True,
                scrape=bytes,
                refused_config=None,
            )
            (running := server.Server(daemon)).start()
            stack.callback(running.stop)

            def get(path, timeout=5):
                return requests.get(running.url + path, timeout=timeout, verify=project.folder / "cert.pem").status_code

            return ("127.0.0.1", int(running.url.rpartition(":")[2])), get

        yield start


@pytest.mark.parametrize("tls", [False, True])
def test_idle_and_slow_clients_hold_up_no_probe(serving, tls, monkeypatch):
    monkeypatch.setattr(server, "REQUEST_SECONDS", 600)  # So an answer can't come from their being cut off.
    address, get = serving(tls)
    with ExitStack() as stack:
        clients = [stack.enter_context(socket.create_connection(address, timeout=30)) for _ in range(200)]
        for client in clients[::2]:
            client.sendall(b"\x16\x03" if tls else b"GET /metrics HTTP/1.1\r\nHost: ")
        assert (get("/healthz"), get("/metrics")) == (200, 200)
        monkeypatch.setattr(server, "MAX_UNFINISHED_REQUESTS", 100)
        assert clients[1].recv(1) == b""


def test_status_calls_that_wait_for_the_store_hold_up_no_scrape(serving, monkeypatch):
    waiting, store_is_back = [], threading.Event()
    monkeypatch.setattr(routes, "read_reports", lambda *_: waiting.append(1) or (store_is_back.wait(60) and {}))
    _, get = serving(tls=False)
    with ThreadPoolExecutor(30) as pool:
        calls = [pool.submit(get, "/api/status", timeout=60) for _ in range(30)]
        wait_for(lambda: len(waiting) >= 4)
        assert (get("/metrics"), len(waiting)) == (200, 4)
        store_is_back.set()
        assert {call.result() for call in calls} == {200}
