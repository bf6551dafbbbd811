"""Real servers, each started on a free port of 127.0.0.1 with its files in a folder of its own."""

import hashlib
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import uuid
from contextlib import ExitStack, contextmanager
from pathlib import Path

import requests
import sqlalchemy as sa
import yaml

from tests.support.processes import NotInstalled, Process, find, free_port, make_certificate, wait_for


class DatabaseServer(Process):
    def __init__(self, account):
        """These servers refuse to run as root."""
        self.folder, self.port = Path(tempfile.mkdtemp(prefix="monitor-test-")), free_port()
        self.as_user = {"user": account, "cwd": self.folder} if os.geteuid() == 0 else {}
        if self.as_user:
            shutil.chown(self.folder, account)

    def execute(self, statement):
        engine = sa.create_engine(self.url, isolation_level="AUTOCOMMIT", poolclass=sa.NullPool)
        with engine.connect() as connection:
            result = connection.execute(sa.text(statement))
            return result.all() if result.returns_rows else []

    def wait_until_ready(self):
        wait_for(lambda: self.execute("SELECT 1"), 60, ignoring=sa.exc.DBAPIError)

    def new_database(self):
        name = f"test_{uuid.uuid4().hex}"
        self.execute(f"CREATE DATABASE {name}")
        return self.url.set(database=name).render_as_string(hide_password=False)

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)


class PostgreSQL(DatabaseServer):
    def __init__(self, settings=("fsync=off",), standby_of=None):
        folders = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
        initdb, postgres = find("initdb", also=folders), find("postgres", also=folders)
        super().__init__("postgres")
        data = self.folder / "data"
        create = [initdb, "-D", data, "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-sync"]
        if standby_of:
            primary = ["-h", "127.0.0.1", "-p", str(standby_of.port), "-U", "postgres"]
            create = [find("pg_basebackup", also=folders), "-D", data, *primary, "-R", "-c", "fast", "--no-sync"]
        subprocess.run(create, check=True, capture_output=True, **self.as_user)
        # A zone other than UTC, so that a query which leans on the server's is caught.
        options = [word for setting in ("timezone=Pacific/Auckland", *settings) for word in ("-c", setting)]
        command = [postgres, "-D", data, "-h", "127.0.0.1", "-p", self.port, "-k", self.folder, *options]
        Process.__init__(self, command, self.folder / "log", signal.SIGINT, **self.as_user)
        self.url = sa.make_url(f"postgresql+psycopg://postgres@127.0.0.1:{self.port}/postgres")


class MariaDB(DatabaseServer):
    """Or MySQL, if MYSQLD names its server."""

    def __init__(self, settings=("--innodb-flush-log-at-trx-commit=0",), tls=False):
        if server := os.environ.get("MYSQLD"):
            install, settings = [server, "--no-defaults", "--initialize-insecure"], [*settings, "--mysqlx=0"]
        else:
            server = find("mariadbd")
            install = [find("mariadb-install-db"), "--no-defaults", "--auth-root-authentication-method=normal"]
        super().__init__("mysql")
        if tls:
            make_certificate(self.folder)
            (self.folder / "key.pem").chmod(0o644)
            settings = [*settings, f"--ssl-cert={self.folder / 'cert.pem'}", f"--ssl-key={self.folder / 'key.pem'}"]
        data = f"--datadir={self.folder / 'data'}"
        scratch = f"--tmpdir={self.folder}"  # A server that starts deletes the temporary tables that it finds there.
        settings = [*settings, scratch]
        subprocess.run([*install, data, scratch], check=True, capture_output=True, **self.as_user)
        command = [server, "--no-defaults", data, "--bind-address=127.0.0.1", f"--port={self.port}", *settings]
        command += [
            f"--socket={self.folder / 'socket'}",
            "--default-time-zone=+09:00",
            "--character-set-server=utf8mb4",
        ]
        Process.__init__(self, command, self.folder / "log", **self.as_user)
        self.url = sa.make_url(f"mysql+pymysql://root@127.0.0.1:{self.port}/mysql")


class HttpServer(Process):
    def wait_until_ready(self):
        wait_for(lambda: requests.get(f"{self.url}/-/ready", timeout=5).ok)


class Alertmanager(HttpServer):
    def __init__(self, folder, webhook):
        binary, address = find("prometheus-alertmanager", "alertmanager"), f"127.0.0.1:{free_port()}"
        route = {"receiver": "test", "group_by": ["..."], "group_wait": "0s", "group_interval": "1s"}
        config = {"route": route, "receivers": [{"name": "test", "webhook_configs": [{"url": webhook}]}]}
        (folder / "alertmanager.yml").write_text(yaml.safe_dump(config))
        files = [f"--config.file={folder / 'alertmanager.yml'}", f"--storage.path={folder / 'alertmanager'}"]
        super().__init__(
            [binary, *files, f"--web.listen-address={address}", "--cluster.listen-address="],
            folder / "alertmanager.log",
        )
        self.url = f"http://{address}"

    def alerts(self):
        return requests.get(f"{self.url}/api/v2/alerts", timeout=5).json()


class Prometheus(HttpServer):
    def __init__(self, folder, target, job="classifier-monitor", rule_files=()):
        binary, address = find("prometheus"), f"127.0.0.1:{free_port()}"
        scrape = {"job_name": job, "static_configs": [{"targets": [target]}]}
        config = {
            "global": {"scrape_interval": "1s"},
            "scrape_configs": [scrape],
            "rule_files": list(map(str, rule_files)),
        }
        (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
        files = [f"--config.file={folder / 'prometheus.yml'}", f"--storage.tsdb.path={folder / 'prometheus'}"]
        super().__init__([binary, *files, f"--web.listen-address={address}"], folder / "prometheus.log")
        self.url = f"http://{address}"

    def query(self, expression):
        response = requests.get(f"{self.url}/api/v1/query", {"query": expression}, timeout=5)
        response.raise_for_status()
        return response.json()["data"]["result"]


class ClickHouse(Process):
    def __init__(self, folder):
        self.port = free_port()
        self.url = f"clickhousedb://default@127.0.0.1:{self.port}"
        command = [sys.executable, Path(__file__).with_name("clickhouse_front.py"), self.port, folder]
        super().__init__(command, folder / "log", signal.SIGKILL)

    def wait_until_ready(self):
        wait_for(lambda: requests.get(f"http://127.0.0.1:{self.port}/ping", timeout=30).ok)

    def new_database(self):
        name = f"test_{uuid.uuid4().hex}"
        requests.post(f"http://127.0.0.1:{self.port}", f"CREATE DATABASE {name}", timeout=30).raise_for_status()
        return f"{self.url}/{name}"


class TrinoNode(Process):
    def __init__(self, home, folder, name, port, coordinator_port, catalogs, https_port):
        (folder / "etc/catalog").mkdir(parents=True)
        (folder / "plugin").mkdir()
        for catalog, properties in catalogs.items():
            (folder / f"etc/catalog/{catalog}.properties").write_text(_properties(properties))
            (folder / "plugin" / catalog).symlink_to(home / "opt/trino-server/plugin" / catalog)
        config = {
            "http-server.http.port": port,
            "discovery.uri": f"http://127.0.0.1:{coordinator_port}",
            "node.environment": "test",
            "node.id": name,
            "node.bind-ip": "127.0.0.1",
            "node.internal-address": "127.0.0.1",
            "plugin.dir": folder / "plugin",
            "query.remote-task.max-error-duration": "3s",
            "coordinator": str(port == coordinator_port).lower(),
            "node-scheduler.include-coordinator": "false",
            "internal-communication.shared-secret": "for the tests",
        }
        if port == coordinator_port:
            config |= _passwords_over_https(home, folder, https_port)
        (folder / "etc/config.properties").write_text(_properties(config))
        java = [home / "bin/java", "-Xmx1500m", "-XX:TieredStopAtLevel=1", "-Djdk.attach.allowAttachSelf=true"]
        main = ["-Dconfig=etc/config.properties", "-cp", home / "opt/trino-server/lib/*", "io.trino.server.TrinoServer"]
        super().__init__([*java, *main], folder / "log", signal.SIGKILL, cwd=folder)


def _passwords_over_https(home, folder, port):
    """The user `monitor` has the password `letmein`. Plain HTTP stays open without one."""
    make_certificate(folder)
    (folder / "both.pem").write_text((folder / "key.pem").read_text() + (folder / "cert.pem").read_text())
    digest = hashlib.pbkdf2_hmac("sha1", b"letmein", b"salt", 1000).hex()
    (folder / "passwords").write_text(f"monitor:1000:{b'salt'.hex()}:{digest}")
    authenticator = {"password-authenticator.name": "file", "file.password-file": folder / "passwords"}
    (folder / "etc/password-authenticator.properties").write_text(_properties(authenticator))
    (folder / "plugin/passwords").symlink_to(home / "opt/trino-server/plugin/password-authenticators")
    return {
        "http-server.https.enabled": "true",
        "http-server.https.port": port,
        "http-server.https.keystore.path": folder / "both.pem",
        "http-server.authentication.type": "PASSWORD",
        "http-server.authentication.allow-insecure-over-http": "true",
    }


def _properties(values):
    return "".join(f"{key}={value}\n" for key, value in values.items())


class Trino:
    """A coordinator and two workers. The `postgresql` catalog reads a server that outlives any worker."""

    def __init__(self, folder, postgresql_url, **more_catalogs):
        home = Path(os.environ.get("TRINO_HOME", "/opt/trino"))
        if not (home / "opt/trino-server").exists():
            raise NotInstalled("Trino is not installed. Set TRINO_HOME to a conda prefix with trino-server")
        port, backing = free_port(), sa.make_url(postgresql_url)
        jdbc = {
            "connection-url": f"jdbc:postgresql://127.0.0.1:{backing.port}/{backing.database}",
            "connection-user": "postgres",
        }
        catalogs = {"memory": {"connector.name": "memory"}, "postgresql": {"connector.name": "postgresql", **jdbc}}
        catalogs |= more_catalogs
        ports = {"coordinator": port, "worker1": free_port(), "worker2": free_port()}
        self.https_port, self.certificate = free_port(), folder / "coordinator/cert.pem"
        self.nodes = {
            name: TrinoNode(home, folder / name, name, own, port, catalogs, self.https_port)
            for name, own in ports.items()
        }
        self.url, self.postgresql_url = f"trino://monitor@127.0.0.1:{port}", postgresql_url

    def execute(self, statement):
        with sa.create_engine(self.url).connect() as connection:
            result = connection.exec_driver_sql(statement)
            return result.all() if result.returns_rows else []

    def new_database(self):
        name = f"test_{uuid.uuid4().hex}"
        self.execute(f"CREATE SCHEMA memory.{name}")
        return f"{self.url}/memory/{name}"

    @contextmanager
    def running(self):
        with ExitStack() as stack:
            for node in self.nodes.values():
                stack.enter_context(node)
            self.wait_until_ready()
            yield self

    def wait_until_ready(self):
        def serving():
            nodes = self.execute("SELECT http_uri FROM system.runtime.nodes WHERE state = 'active'")
            return len(nodes) == 3 and not any(
                requests.get(f"{uri}/v1/info", timeout=5).json()["starting"] for (uri,) in nodes
            )

        wait_for(serving, 180, ignoring=Exception)
