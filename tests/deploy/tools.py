"""Running the checkers, and servers on the shipped configs."""

import subprocess
import sys
from pathlib import Path

import requests
import yaml

from tests.support.processes import find, free_port
from tests.support.servers import HttpServer

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"


class Refused(Exception):
    """A program exited with a failure. The text is its output."""


def tool(*names):
    return find(*names, also=[Path(sys.executable).parent])


def run(name, *words, **options):
    done = subprocess.run([tool(name), *map(str, words)], capture_output=True, text=True, timeout=120, **options)
    if done.returncode:
        raise Refused(done.stdout + done.stderr)
    return done


def read_yaml(path):
    return yaml.safe_load(path.read_text())


def rewrite(source, target, replacements):
    """Copies a file with changes, each of which must apply."""
    text = source.read_text()
    for old, new in replacements.items():
        assert old in text, f"{source} lacks {old!r}"
        text = text.replace(old, str(new))
    target.write_text(text)
    return target


class ConfiguredServer(HttpServer):
    def __init__(self, binary, config, *flags):
        self.address = f"127.0.0.1:{free_port()}"
        self.url = f"http://{self.address}"
        command = [binary, f"--config.file={config}", f"--web.listen-address={self.address}", *flags]
        super().__init__(command, config.with_suffix(".log"))

    def get(self, path, **parameters):
        response = requests.get(self.url + path, parameters, timeout=5)
        assert response.status_code != 400, response.text
        response.raise_for_status()
        return response.json()


def alertmanager_on(config, folder):
    binary = tool("prometheus-alertmanager", "alertmanager")
    return ConfiguredServer(binary, config, f"--storage.path={folder / 'alertmanager'}", "--cluster.listen-address=")


def prometheus_on(config, folder):
    return ConfiguredServer(tool("prometheus"), config, f"--storage.tsdb.path={folder / 'prometheus'}")
