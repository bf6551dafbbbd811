"""A webhook receiver that can misbehave, and a TCP relay that can go silent."""

import json
import socket
import socketserver
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class _Running:
    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.open.set()
        self.shutdown()
        self.server_close()


class Inbox(_Running, ThreadingHTTPServer):
    """Answers with `statuses` in turn and then 200, once `open`. It keeps the requests that it accepted."""

    def __init__(self, port=0):
        super().__init__(("127.0.0.1", port), _Receive)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests, self.statuses, self.attempts, self.open = [], [], 0, threading.Event()
        self.open.set()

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
        status = self.server.statuses.pop(0) if self.server.statuses else 200
        if status == 200 and len(body) == length:
            self.server.requests.append((self.path, self.headers, body))
        self.send_response(status)
        if status == 429:
            self.send_header("Retry-After", "2")
        self.send_header("Content-Length", "2")
        self.end_headers()
        self.wfile.write(b"ok")

    def log_message(self, *_):
        pass


class Relay(_Running, socketserver.ThreadingTCPServer):
    """Passes bytes to a local port while `open`. Otherwise it swallows them, as a black hole does."""

    daemon_threads = True

    def __init__(self, target_port):
        super().__init__(("127.0.0.1", 0), _Pass)
        self.target_port, self.port, self.open = target_port, self.server_address[1], threading.Event()
        self.open.set()


class _Pass(socketserver.BaseRequestHandler):
    def handle(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.server.target_port)) as target:
            threading.Thread(target=self._copy, args=(target, self.request), daemon=True).start()
            self._copy(self.request, target)

    def _copy(self, reader, writer):
        with suppress(OSError):
            while data := reader.recv(65536):
                if self.server.open.is_set():
                    writer.sendall(data)
            writer.shutdown(socket.SHUT_RDWR)
