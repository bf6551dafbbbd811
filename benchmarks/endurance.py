"""The long versions of the fault tests: pytest -s benchmarks/endurance.py"""

import os
import subprocess
from contextlib import contextmanager, suppress

import psutil
import pytest

from tests.daemon.test_faults import kill_at_random, outlast_store_fault
from tests.daemon.test_soak import soak
from tests.support import servers
from tests.support.network import Inbox
from tests.support.project import Project
from tests.support.rig import Rig


@pytest.fixture
def rig(tmp_path):
    with Inbox() as inbox:
        yield Rig(Project(tmp_path), inbox)


def test_100_kills(rig):
    kill_at_random(rig, kills=100)
    print(f"\n{len(rig.expected)} changes of state told, in {len(rig.inbox.messages)} messages")


@pytest.mark.skipif(os.geteuid() != 0, reason="mounting a small disk needs root")
def test_the_disk_fills(rig, tmp_path):
    @contextmanager
    def full(disk):
        with suppress(OSError), (disk / "filler").open("wb", buffering=0) as filler:
            while filler.write(bytes(4096)):
                pass
        yield
        (disk / "filler").unlink()

    (disk := tmp_path / "disk").mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", disk], check=True)
    try:
        with rig.configure(store=f"sqlite:///{disk}/monitor.db").daemon() as daemon:
            outlast_store_fault(rig, daemon, full(disk))
    finally:
        subprocess.run(["umount", disk], check=True)


def test_10000_cycles(tmp_path, monkeypatch):
    with servers.PostgreSQL() as server:
        readings = soak(
            Project(tmp_path, server.new_database()),
            server.new_database(),
            10_000,
            monkeypatch,
            bytes_in_use=lambda: psutil.Process().memory_info().rss,
        )
    print(f"\nbytes, objects, descriptors and threads after 5,000 and 10,000 cycles: {readings}")
