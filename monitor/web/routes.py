"""What the HTTP server answers, and who may see what."""

import hmac
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Protocol
from urllib.parse import unquote, urlsplit
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from flask import Flask, Response, request
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4

from monitor.config.settings import Auth, Settings, is_loopback
from monitor.errors import StoreError
from monitor.results.addresses import PageAddress
from monitor.results.documents import Json, status_document
from monitor.store.database import Store
from monitor.store.status import read_reports
from monitor.web.page.render import Page

MAX_HEADER_BYTES = 32_768
MAX_BODY_BYTES = 1024
_STORE_READS_AT_ONCE = 4
_STORE_WAIT_SECONDS = 10


class Daemon(Protocol):
    settings: Settings
    store: Store
    refused_config: str | None

    def is_alive(self) -> bool: ...
    def is_ready(self) -> bool: ...
    def scrape(self) -> bytes: ...


def _text(text: str, status: int = 200, **headers: str) -> Response:
    return Response(
        text + "\n", status, {name.replace("_", "-"): value for name, value in headers.items()}, "text/plain"
    )


def application(daemon: Daemon) -> Flask:
    app = Flask(__name__, static_folder=None)
    app.json.sort_keys = False  # type: ignore[attr-defined]
    app.wsgi_app = _without_prefix(app, daemon)  # type: ignore[method-assign, assignment]
    pages = Page(daemon.store, daemon.settings)
    store_reads = threading.Semaphore(_STORE_READS_AT_ONCE)

    @contextmanager
    def turn_at_the_store() -> Iterator[None]:
        """Readers of the page must not take all of the store's connections from the cycles."""
        if not store_reads.acquire(timeout=_STORE_WAIT_SECONDS):
            raise StoreError("The store is slow to answer. Try again in a moment.")
        try:
            yield
        finally:
            store_reads.release()

    app.before_request(_too_large)
    app.before_request(lambda: None if request.path in ("/healthz", "/readyz") else _refusal(daemon.settings))
    app.register_error_handler(StoreError, lambda error: _text(str(error), 503))

    @app.get("/healthz")
    def healthz() -> Response:
        return _text("ok") if daemon.is_alive() else _text("the scheduler has stalled", 503)

    @app.get("/readyz")
    def readyz() -> Response:
        return _text("ok") if daemon.is_ready() else _text("waiting for the first cycles, or for the store", 503)

    @app.get("/metrics")
    def metrics() -> Response:
        return Response(daemon.scrape(), content_type=CONTENT_TYPE_PLAIN_0_0_4)

    @app.get("/api/status")
    def status() -> Json:
        with turn_at_the_store():
            return status_document(read_reports(daemon.store, list(daemon.settings.models), datetime.now(UTC)))

    @app.get("/")
    def page() -> Response:
        nonlocal pages
        if pages.settings is not daemon.settings:
            pages = Page(daemon.store, daemon.settings)
        address = PageAddress.from_query(request.args)
        with turn_at_the_store():
            text = pages.render(address, datetime.now(UTC), refused_config=daemon.refused_config)
        return Response(text, 200 if address.model in (None, *pages.settings.models) else 404)

    @app.errorhandler(404)
    def not_found(error: Exception) -> Response:
        return _text("There is no such page. If a proxy passes its prefix on, end `external_url` with that.", 404)

    @app.after_request
    def harden(response: Response) -> Response:
        response.headers.update({"X-Content-Type-Options": "nosniff", "Cache-Control": "no-store"})
        return response

    return app


def _without_prefix(app: Flask, daemon: Daemon) -> WSGIApplication:
    """Every path also answers under that of `external_url`, since a proxy may pass that on or strip it."""
    routed = app.wsgi_app

    def strip(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        prefix, path = unquote(urlsplit(daemon.settings.base_url).path, "latin-1"), environ["PATH_INFO"]
        if prefix and f"{path}/".startswith(f"{prefix}/") and not app.url_map.bind("").test(path):
            environ["PATH_INFO"] = path.removeprefix(prefix) or "/"
        return routed(environ, start_response)

    return strip


def _too_large() -> Response | None:
    header_bytes = len(request.full_path) + sum(len(name) + len(value) for name, value in request.headers)
    if header_bytes > MAX_HEADER_BYTES or (request.content_length or 0) > MAX_BODY_BYTES:
        return _text(f"A request may have {MAX_HEADER_BYTES} bytes of headers and {MAX_BODY_BYTES} of body.", 413)
    return None


def _refusal(settings: Settings) -> Response | None:
    if settings.auth:
        if settings.auth.disabled or _is_authorized(settings.auth):
            return None
        return _text(
            "Give the token, or the user and password.", 401, WWW_Authenticate='Basic realm="classifier-monitor"'
        )
    if request.path == "/metrics":
        return None
    if not is_loopback(settings.listen.host):
        return _text("Off loopback, this needs `auth` in the config. To do without, write `auth: none`.", 403)
    # Any site that the user visits can point a name of its own at 127.0.0.1, and read what answers to that name.
    host = urlsplit(f"//{request.host}").hostname or ""
    if not is_loopback(host) and host != urlsplit(settings.base_url).hostname:
        return _text("This host name is not the monitor's. Set `external_url` to it, or set `auth`.", 403)
    return None


def _is_authorized(auth: Auth) -> bool:
    """A browser can't send a bearer token, so the token is also taken as the password of any user."""

    def equal(offered: str | None, wanted: str | None) -> bool:
        return bool(wanted) and hmac.compare_digest((offered or "").encode(), str(wanted).encode())

    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() == "bearer":  # Flask would take a token with an = in it for a list of parameters.
        return equal(token.strip(), auth.token)
    if not (given := request.authorization):
        return False
    as_user = equal(given.username, auth.user) & equal(given.password, auth.password)
    return as_user or equal(given.password, auth.token)
