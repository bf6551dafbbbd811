"""Child processes on loopback, and waiting for them."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import requests


class NotInstalled(Exception):
    pass


def find(*names, also=()):
    for name in names:
        if found := shutil.which(name, path=os.pathsep.join([os.environ["PATH"], "/usr/sbin", *map(str, also)])):
            return found
    raise NotInstalled(f"{names[0]} is not installed")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition, seconds=30, ignoring=(requests.RequestException,)):
    """Returns the first true result."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            if result := condition():
                return result
        except ignoring as error:
            result = error
        if time.monotonic() > deadline:
            raise TimeoutError(f"after {seconds}s, {condition} gave {result!r}")
        time.sleep(0.05)


def make_certificate(folder):
    names = [
        "-subj",
        "/CN=test",
        "-addext",
        "subjectAltName=IP:127.0.0.1",
        "-keyout",
        "key.pem",
        "-out",
        "cert.pem",
    ]
    subprocess.run(
        [find("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes", *names],
        cwd=folder,
        check=True,
        capture_output=True,
    )


class Process:
    """Can be stopped and started again with the same command."""

    def __init__(self, command, log, stop_signal=signal.SIGTERM, **options):
        self.command, self.log, self.options = [str(word) for word in command], Path(log), options
        self.stop_signal, self.child = stop_signal, None

    def start(self):
        with self.log.open("ab") as log:
            self.child = subprocess.Popen(
                self.command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, **self.options
            )
        try:
            self.wait_until_ready()
        except BaseException as error:
            self.stop(signal.SIGKILL)
            error.add_note(self.output()[-2000:])
            raise
        return self

    def wait_until_ready(self):
        pass

    def signal(self, number):
        self.child.send_signal(number)

    def stop(self, number=None):
        if self.child.poll() is None:
            self.signal(signal.SIGCONT)
            self.signal(number or self.stop_signal)
        return self.child.wait(60)

    def output(self):
        return self.log.read_text(errors="replace")

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()


MONITOR = [sys.executable, "-m", "monitor"]
