"""Stand-ins for services that can't run here. Each keeps its incidents, and enforces its documented limits."""

import email
import socketserver
import threading
from email import policy
from urllib.parse import urlsplit

from tests.support.network import Running


class PagerDuty:
    """Events API v2."""

    def __init__(self):
        self.open = {}

    def __call__(self, path, headers, event):
        if event["routing_key"] != "integration":
            return 400, "Invalid routing key"
        if len(event.get("dedup_key", "")) > 255 or len(event.get("payload", {}).get("summary", "")) > 1024:
            return 400, '{"status": "invalid event"}'
        if event["event_action"] == "resolve":
            self.open.pop(event["dedup_key"], None)
        else:
            self.open[event["dedup_key"]] = event["payload"]["summary"]
        return 202, "{}"


class SplunkOnCall:
    def __init__(self):
        self.open = {}

    def __call__(self, path, headers, event):
        if event["message_type"] == "RECOVERY":
            self.open.pop(event["entity_id"], None)
        else:
            self.open[event["entity_id"]] = event["entity_display_name"]
        return 200, "{}"


class Opsgenie:
    """An alert with the alias of an open one changes nothing in it."""

    def __init__(self):
        self.open = {}

    def __call__(self, path, headers, alert):
        address = urlsplit(path)
        if headers["Authorization"] != "GenieKey apikey":
            return 401, "{}"
        if address.path.endswith("/close"):
            if address.query == "identifierType=alias":
                self.open.pop(address.path.split("/")[-2], None)
        elif len(alert["message"]) > 130 or len(alert["description"]) > 15_000 or len(alert["alias"]) > 512:
            return 422, "{}"
        else:
            self.open.setdefault(alert["alias"], alert["priority"])
        return 202, '{"requestId": "1"}'


class MailServer(Running, socketserver.ThreadingTCPServer):
    """Gives the addresses in `refusals` that answer, and keeps the subject of each other's mail."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Smtp)
        self.port, self.refusals, self.subjects, self.open = self.server_address[1], {}, {}, threading.Event()


class _Smtp(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"220 ready\r\n")
        recipients = []
        for line in self.rfile:
            verb, answer = line[:4].upper(), "250 ok"
            if verb == b"RCPT":
                address = line.decode().partition("<")[2].partition(">")[0]
                answer = self.server.refusals.get(address, answer)
                recipients += [address] * answer.startswith("250")
            elif verb == b"DATA":
                self.wfile.write(b"354 go on\r\n")
                mail = email.message_from_bytes(b"".join(iter(self.rfile.readline, b".\r\n")), policy=policy.default)
                while recipients:
                    self.server.subjects.setdefault(recipients.pop(), []).append(mail["Subject"].split()[0])
            self.wfile.write(f"{answer}\r\n".encode())
