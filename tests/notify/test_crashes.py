"""A process that is killed at any step between a change of state and its delivery loses no notification."""

import signal
import subprocess
import sys

import pytest

from tests.support.project import NOW

# Runs the real command, and kills its process just before or after one function.
_KILL = """
import os, pkgutil, signal, sys
from monitor.cli import main

owner, _, name = sys.argv[1].rpartition(".")
owner = pkgutil.resolve_name(owner)
original = getattr(owner, name)

def fatal(*arguments, **options):
    if sys.argv[2] == "after":
        original(*arguments, **options)
    os.kill(os.getpid(), signal.SIGKILL)

setattr(owner, name, fatal)
main(sys.argv[3:])
"""
STEPS = [
    ("monitor.cycle.advance", "after"),
    ("monitor.cycle.record_incidents", "after"),
    ("monitor.cycle.enqueue", "after"),
    ("monitor.cycle.Cycles._conclude", "after"),
    ("monitor.notify.webhook.post", "before"),
    ("monitor.notify.webhook.post", "after"),
    ("monitor.store.outbox.mark_delivered", "after"),
]


def run_and_die(project, function, when, now=NOW):
    words = ["run", "--once", "--now", now.isoformat(), "-c", project.path]
    assert (
        subprocess.run([sys.executable, "-c", _KILL, function, when, *words], capture_output=True).returncode
        == -signal.SIGKILL
    )


@pytest.mark.parametrize(("function", "when"), STEPS)
def test_firing_and_resolving_are_each_told_once(project, inbox, function, when):
    project.source.create().add(30, 0.9, 1).add(20, 0.9, 0)
    project.top = {"notify": [{"webhook": inbox.url}]}
    project.configure(floors=[{"metric": "precision", "min": 0.8, "keep_firing_for": "0s"}])
    run_and_die(project, function, when)
    project.cycle(minutes=1)
    project.source.add(500, 0.9, 1)
    run_and_die(project, function, when, NOW.replace(minute=2))
    project.cycle(minutes=3)
    assert inbox.states() == ["firing", "resolved"]


@pytest.mark.parametrize("store", ["sqlite", "postgresql"])
def test_a_migration_that_is_killed_leaves_nothing_half_made(project, request, store):
    project.source.create().add(1, 0.9, 1)
    project.top = {"store": request.getfixturevalue(store).new_database()} if store == "postgresql" else {}
    run_and_die(project.configure(), "alembic.op.create_index", "after")
    assert project.window()["tp"] == 1
