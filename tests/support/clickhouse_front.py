"""ClickHouse's HTTP interface in front of its real engine, which chDB runs in this process.

The engine itself enforces each user's profile. The cluster `two_shards` reads this same server twice.

    python clickhouse_front.py PORT FOLDER
"""

import base64
import re
import sys
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import chdb

PROFILES = {
    "default": {},
    "restricted": {"readonly": 1},
    "truncating": {"limit": 2},
    "breaking_off": {"max_result_rows": 2, "result_overflow_mode": "break"},
    "restricted_and_lossy": {"join_default_strictness": "ANY", "readonly": 1},
}
_NOT_SETTINGS = {"database", "query", "query_id", "session_id", "wait_end_of_query", "client_protocol_version"}
_SHARD = "<shard><replica><host>127.0.0.1</host><port>{port}</port></replica></shard>"
_CONFIG = (
    "<clickhouse><timezone>America/Denver</timezone><tcp_port>{port}</tcp_port>"
    f"<remote_servers><two_shards>{_SHARD * 2}</two_shards></remote_servers></clickhouse>"
)


class Front(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def do_GET(self):
        self.answer(200, b"Ok.\n")

    def do_POST(self):
        options = dict(parse_qsl(urlsplit(self.path).query))
        query = options.get("query", "") + self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        print(options.get("query_id"), " ".join(query.split())[:200], flush=True)
        try:
            self.answer(200, self.execute(query, options))
        except Exception as error:
            code = re.search(r"Code: (\d+)", str(error))
            self.answer(500, str(error).encode(), code[1] if code else "1")

    def execute(self, query, options):
        user = base64.b64decode(self.headers.get("Authorization", "Basic ").split(" ")[1]).decode().split(":")[0]
        settings = [*PROFILES[user or "default"].items(), *(o for o in options.items() if o[0] not in _NOT_SETTINGS)]
        found = re.search(r"\sFORMAT (\w+)\s*$", query)
        with closing(chdb.connect(self.server.database)) as session:
            session.query(f"USE {options.get('database', 'default')}")
            for name, value in settings:
                session.query(f"SET {name} = '{value}'")
            return session.query(query[: found.start()] if found else query, found[1] if found else "TSV").bytes()

    def answer(self, status, body, code=None):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        if code:
            self.send_header("X-ClickHouse-Exception-Code", code)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    port, folder = int(sys.argv[1]), Path(sys.argv[2])
    (folder / "config.xml").write_text(_CONFIG.format(port=port))
    server = ThreadingHTTPServer(("127.0.0.1", port), Front)
    server.database = f"{folder / 'data'}?config-file={folder / 'config.xml'}"
    with closing(chdb.connect(server.database)):  # Its memory lasts while a connection is open.
        server.serve_forever()
