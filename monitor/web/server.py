"""The HTTP server. Each connection has a thread of its own, so no slow client can make a probe or a scrape wait."""

import logging
import socket
import ssl
import threading
import time
from contextlib import suppress
from socketserver import TCPServer, ThreadingMixIn
from typing import Any
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer

from monitor.config.settings import Address, Settings
from monitor.errors import MonitorError
from monitor.web.routes import Daemon, application

log = logging.getLogger(__name__)

MAX_UNFINISHED_REQUESTS = 500
REQUEST_SECONDS = 10
"""For a client to send its whole request."""
_RESPONSE_SECONDS = 60


class _Handler(WSGIRequestHandler):
    server: _Listener
    timeout = _RESPONSE_SECONDS

    def parse_request(self) -> bool:
        try:
            return super().parse_request()
        finally:
            self.server.unfinished.pop(self.request, None)

    def log_message(self, format: str, *args: Any) -> None:
        log.debug(format, *args)


class _Listener(ThreadingMixIn, WSGIServer):
    daemon_threads = True
    request_queue_size = 512

    def __init__(self, settings: Settings) -> None:
        self.unfinished: dict[socket.socket, float] = {}
        """When each connection came that has not yet sent its request, oldest first."""
        self._tls = None
        if settings.tls:
            self._tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
            self._tls.load_cert_chain(settings.tls.certificate, settings.tls.key)
        self.address_family = socket.AF_INET6 if ":" in settings.listen.host else socket.AF_INET
        super().__init__(settings.listen, _Handler)

    def server_bind(self) -> None:
        TCPServer.server_bind(self)  # The usual one looks our name up in DNS, which can take seconds.
        self.server_name, self.server_port = "classifier-monitor", self.socket.getsockname()[1]
        self.setup_environ()

    def get_request(self) -> tuple[socket.socket, Any]:
        connection, address = super().get_request()
        if self._tls:  # The handshake comes with the first read, in the connection's own thread.
            connection = self._tls.wrap_socket(connection, server_side=True, do_handshake_on_connect=False)
        self.unfinished[connection] = time.monotonic()
        return connection, address

    def service_actions(self) -> None:
        """Cuts off the clients that are too slow, and the slowest if there are too many."""
        waiting = list(self.unfinished.copy().items())
        for place, (connection, came_at) in enumerate(waiting):
            if len(waiting) - place <= MAX_UNFINISHED_REQUESTS and time.monotonic() - came_at < REQUEST_SECONDS:
                return
            self.unfinished.pop(connection, None)
            with suppress(OSError):
                socket.socket.shutdown(connection, socket.SHUT_RDWR)

    def close_request(self, request: Any) -> None:
        self.unfinished.pop(request, None)
        super().close_request(request)

    def handle_error(self, request: Any, client_address: Any) -> None:
        log.debug("a connection failed", exc_info=True)  # A client's failed handshake is not our fault to report.


class Server:
    def __init__(self, daemon: Daemon) -> None:
        self._daemon, self._settings = daemon, daemon.settings

    @property
    def url(self) -> str:
        address = Address(self._settings.listen.host, self._listener.server_port)
        return f"{'https' if self._settings.tls else 'http'}://{address}"

    def start(self) -> None:
        try:
            self._listener = _Listener(self._settings)
        except OSError as error:
            raise MonitorError(
                f"cannot listen on {self._settings.listen}. Free the port, or change `listen`: {error}"
            ) from None
        self._listener.set_app(application(self._daemon))
        threading.Thread(target=self._listener.serve_forever, args=(0.2,), name="http", daemon=True).start()

    def stop(self) -> None:
        self._listener.shutdown()
        self._listener.server_close()
