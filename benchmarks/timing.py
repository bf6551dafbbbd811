"""Times commands, and prints results."""

import json
import subprocess
import tempfile
import time

from tests.support.processes import MONITOR

_FOUND_PROBLEMS = 3  # As `check` exits.


def report(name, text):
    print(f"{name:<17}{text}", flush=True)


def timed(command):
    """Seconds, peak MiB and output of a new process."""
    with tempfile.TemporaryFile() as output, tempfile.NamedTemporaryFile("r") as peak:
        began = time.perf_counter()
        # A child's peak starts at its parent's size, so a small process must stand between.
        measured = ["/usr/bin/time", "-q", "-o", peak.name, "-f", "%M", *map(str, command)]
        ran = subprocess.run(measured, stdout=output, check=False)
        seconds = time.perf_counter() - began
        if ran.returncode != _FOUND_PROBLEMS:
            ran.check_returncode()
        output.seek(0)
        return seconds, int(peak.read()) / 1024, output.read()


def run_once(project, now):
    seconds, memory, output = timed([*MONITOR, "run", "--once", "--json", "--now", now.isoformat(), "-c", project.path])
    return seconds, memory, json.loads(output)["models"]["m"]
