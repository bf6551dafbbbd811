"""The daemon's peak memory for configs at the stated limits, on 20,000 simulated rows.

It fails if one passes the limit in deploy/kubernetes/, or its own lower one.

    python -m benchmarks.memory [NAME ...]
"""

import re
import sys
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pandas as pd
import requests
import yaml

from tests.support.processes import wait_for
from tests.support.project import Project

ROWS = 20_000
KUBERNETES_MIB = 1024
SEGMENTS = [f"s{number}" for number in range(20)]
CLASSES = {"threshold": None, "classes": list(map(str, range(250))), "columns": {"decision": "guess", "label": "class"}}
WINDOWS = [f"{days}d" for days in range(1, 21)]
WEIGHTED = {"columns": {"weight": "w"}}
MODELS = {
    "20-segments": {"segments": SEGMENTS, "floors": {"precision": 0.1}},
    "20-segments-watched": {
        **WEIGHTED,
        "segments": SEGMENTS,
        "floors": [{"metric": metric, "min": 0.1, "segment": name} for name in SEGMENTS for metric in ("recall", "f1")],
    },
    "7998-values-watched": {
        "segments": ["many"],
        "max_segment_values": 7998,
        "windows": ["30d"],
        "floors": [{"metric": "precision", "min": 0.9, "segment": "many", "min_support": 1}],
    },
    "250-classes": CLASSES | {"segments": ["few"], "max_segment_values": 5, "floors": {"accuracy": 0.1}},
    "250-classes-watched": {
        **CLASSES,
        "segments": ["few"],
        "max_segment_values": 5,
        "windows": WINDOWS,
        "floors": [{"metric": m, "min": 0.1, "class": name} for name in CLASSES["classes"] for m in ("recall", "f1")],
    },
    "200-rules": {
        **WEIGHTED,
        "rules": {f"r{number}": f"s{number % 20} < {number // 4}" for number in range(200)},
        "windows": WINDOWS,
        "betas": list(range(2, 12)),
        "floors": [{"metric": "precision", "min": 0.1, "rule": f"r{number}"} for number in range(200)],
    },
    "3660-days": {"segments": SEGMENTS, "windows": ["3660d"], "floors": {"precision": 0.1}},
    "1000-models": {"where": "rowid <= 1000", "floors": {"precision": 0.1}},
}
LIMITS_MIB = {"20-segments": 300}


def fill(source):
    random = np.random.default_rng(0)
    times = pd.Series(
        datetime.now(UTC).replace(tzinfo=None) - pd.to_timedelta(random.integers(60, 30 * 86400, ROWS), "s")
    )
    sizes = dict.fromkeys(SEGMENTS, 100) | {"many": 8000, "few": 5, "guess": 250, "class": 250, "label": 2, "w": 9}
    columns = {name: random.integers(0, size, ROWS) for name, size in sizes.items()}
    frame = pd.DataFrame({"predicted_at": times, "labeled_at": times, "score": random.random(ROWS), **columns})
    frame.to_sql("p", source.engine, index=False)


def peak_mib(name):
    """Of a daemon, until each model has had its cycles and the gauges and the status have been fetched."""
    with tempfile.TemporaryDirectory() as folder:
        project = Project(Path(folder))
        fill(project.source)
        config = yaml.safe_load(project.configure(**{"windows": None} | MODELS[name]).path.read_text())
        interval, wanted = "15s", 2
        if name == "1000-models":
            config["models"], interval, wanted = dict.fromkeys(map(str, range(1000)), config["models"]["m"]), "5m", 1
        project.path.write_text(yaml.safe_dump(config | {"interval": interval}))
        with project.daemon(wait=False) as daemon:

            def has_had_its_cycles():
                time.sleep(2)
                text = daemon.get("/metrics").text
                cycles = re.findall(r'^monitor_cycles_total.*result="success"} (.*)', text, re.MULTILINE)
                return cycles and min(map(float, cycles)) >= wanted

            wait_for(has_had_its_cycles, 1800)
            requests.get(f"{daemon.url}/api/status", timeout=300).raise_for_status()
            return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{daemon.child.pid}/status").read_text())[1]) / 1024


def main():
    over = []
    for name in sys.argv[1:] or MODELS:
        print(f"{name:<22}{(mib := peak_mib(name)):.0f} MiB", flush=True)
        over += [name] * (mib > LIMITS_MIB.get(name, KUBERNETES_MIB))
    sys.exit(f"over the limit: {', '.join(over)}" if over else 0)


if __name__ == "__main__":
    main()
