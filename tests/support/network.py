"""A webhook receiver that can misbehave, and a TCP relay that can go silent."""

import json
import socket
import socketserver
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.processes import free_port


class Running:
    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.open.set()
        self.shutdown()
        self.server_close()


class Inbox(Running, ThreadingHTTPServer):
    """Answers with `statuses` in turn and then as `service` does, once `open`. It keeps what it accepted."""

    def __init__(self, port=0):
        super().__init__(("127.0.0.1", port), _Receive)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests, self.statuses, self.attempts, self.open = [], [], 0, threading.Event()
        self.open.set()
        self.most_bytes, self.retry_after = 2**20, "2"
        self.service = lambda path, headers, message: (200, "ok")

    @property
    def messages(self):
        return [json.loads(body) for _, _, body in self.requests]

    def states(self, name="ClassifierBelowFloor"):
        """What a receiver that drops repeats by id has learnt of an alert, in order."""
        unique = {message["id"]: message for message in self.messages if message["kind"] == "change"}
        return [alert["state"] for message in unique.values() for alert in message["alerts"] if alert["name"] == name]

    def handle_error(self, *_):
        """The sender may have given up, or been killed."""


class _Receive(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(length := int(self.headers["Content-Length"]))
        self.server.attempts += 1
        self.server.open.wait()
        if len(body) < length:
            return
        if self.server.statuses:
            status, text = self.server.statuses.pop(0), "no"
        elif length > self.server.most_bytes:
            status, text = 413, "too large"
        else:
            status, text = self.server.service(self.path, self.headers, json.loads(body))
        if status < 300:
            self.server.requests.append((self.path, self.headers, body))
        self.send_response(status)
        if status == 429:
            self.send_header("Retry-After", self.server.retry_after)
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


class Relay(Running, socketserver.ThreadingTCPServer):
    """Passes bytes to a local port while `open`. Otherwise it swallows them, as a black hole does."""

    daemon_threads = True

    def __init__(self, target_port):
        super().__init__(("127.0.0.1", 0), _Pass)
        self.target_port, self.port, self.open = target_port, self.server_address[1], threading.Event()
        self.open.set()
        self.links = []

    def cut(self):
        """Ends every connection, and refuses new ones."""
        self.target_port = free_port()
        for link in self.links:
            with suppress(OSError):
                link.shutdown(socket.SHUT_RDWR)


class _Pass(socketserver.BaseRequestHandler):
    def handle(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.server.target_port)) as target:
            self.server.links.append(target)
            threading.Thread(target=self._copy, args=(target, self.request), daemon=True).start()
            self._copy(self.request, target)

    def _copy(self, reader, writer):
        with suppress(OSError):
            while data := reader.recv(65536):
                if self.server.open.is_set():
                    writer.sendall(data)
            writer.shutdown(socket.SHUT_RDWR)
