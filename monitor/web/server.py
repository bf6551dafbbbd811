"""The HTTP server, and who may see what."""

import hmac
import logging
import threading
from datetime import UTC, datetime
from typing import Any, Protocol
from urllib.parse import urlsplit

from cheroot import wsgi
from cheroot.ssl.builtin import BuiltinSSLAdapter
from flask import Flask, Response, request
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4

from monitor.config.settings import Address, Auth, Settings, is_loopback
from monitor.errors import MonitorError, StoreError
from monitor.store.database import Store
from monitor.store.status import read_status
from monitor.web.page import render_page

MAX_HEADER_BYTES = 32_768
MAX_BODY_BYTES = 1024


class Daemon(Protocol):
    settings: Settings
    store: Store

    def is_alive(self) -> bool: ...
    def is_ready(self) -> bool: ...
    def scrape(self) -> bytes: ...


class _Cheroot(wsgi.Server):
    def error_log(self, msg: str = "", level: int = logging.INFO, traceback: bool = False) -> None:
        logging.getLogger(__name__).debug("%s", msg)  # A client's failed handshake is not our fault to report.


class Server:
    def __init__(self, daemon: Daemon) -> None:
        self._settings = settings = daemon.settings
        self._server = _Cheroot(
            tuple(settings.listen),
            application(daemon),
            numthreads=12,
            server_name="classifier-monitor",
            shutdown_timeout=1,
            request_queue_size=64,
        )
        self._server.max_request_header_size, self._server.max_request_body_size = MAX_HEADER_BYTES, MAX_BODY_BYTES
        if settings.tls:
            self._server.ssl_adapter = BuiltinSSLAdapter(str(settings.tls.certificate), str(settings.tls.key))

    @property
    def url(self) -> str:
        address = Address(self._settings.listen.host, int(self._server.bind_addr[1]))
        return f"{'https' if self._settings.tls else 'http'}://{address}"

    def start(self) -> None:
        try:
            self._server.prepare()
        except OSError as error:
            raise MonitorError(
                f"cannot listen on {self._settings.listen}. Free the port, or change `listen`: {error}"
            ) from None
        threading.Thread(target=self._server.serve, name="http", daemon=True).start()

    def stop(self) -> None:
        self._server.stop()


def _text(text: str, status: int = 200, **headers: str) -> Response:
    return Response(
        text + "\n", status, {name.replace("_", "-"): value for name, value in headers.items()}, "text/plain"
    )


def application(daemon: Daemon) -> Flask:
    app = Flask(__name__, static_folder=None)
    app.json.sort_keys = False  # type: ignore[attr-defined]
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
    def status() -> dict[str, Any]:
        return read_status(daemon.store, list(daemon.settings.models), datetime.now(UTC))

    @app.get("/")
    def page() -> Response:
        names, model = list(daemon.settings.models), request.args.get("model")
        if model is not None and model not in names:
            return _text("There is no such model in the config.", 404)
        return Response(render_page(daemon.store, names, datetime.now(UTC), model))

    @app.after_request
    def harden(response: Response) -> Response:
        response.headers.update({"X-Content-Type-Options": "nosniff", "Cache-Control": "no-store"})
        return response

    return app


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
    if not (given := request.authorization):
        return False

    def equal(offered: str | None, wanted: str | None) -> bool:
        return bool(wanted) and hmac.compare_digest((offered or "").encode(), str(wanted).encode())

    as_user = equal(given.username, auth.user) & equal(given.password, auth.password)
    return as_user or equal(given.token or given.password, auth.token)
