"""Sets up the demo: a simulated source, and its config."""

import threading
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

from monitor.errors import ConfigError
from monitor.tasks.simulation import DEPLOYED_AGO, TEAMS, Simulation
from monitor.times import format_time

_CONFIG = """\
# All of this data is simulated.
source: sqlite:///demo-source.db
store: sqlite:///demo-store.db
listen: "{listen}"
interval: 10s

models:
  fraud:
    table: payments
    threshold:
      - {{value: 0.62}}
      - {{value: 0.7, from: {deployed}}}
    segments: [country, model_version]
    rules:
      large_amount: amount > 800
      many_attempts: attempts >= 5
      new_device: new_device = 1
    floors: {{precision: 0.7, recall: 0.65}}
  fraud_shadow:
    table: payments
    columns: {{score: shadow_score}}
    threshold: 0.7
  order_fraud:
    table: orders
    threshold: 0.55
    assume_negative_after: 10d  # Chargebacks are slow, so the measurements are ten days old.
    windows: [24h, 7d]
    floors: {{recall: 0.6}}
  ticket_router:
    table: tickets
    classes: [{teams}]
    columns: {{decision: routed_to}}
    floors: {{f1_macro: 0.75}}
"""


def prepare(path: Path, listen: str) -> None:
    """Writes the config and the databases beside it, and keeps the traffic coming."""
    source = path.with_name("demo-source.db")
    if taken := [file for file in (path, source, path.with_name("demo-store.db")) if file.exists()]:
        raise ConfigError(
            f"{taken[0]} exists, and is never overwritten. Name a file in an empty folder, or leave out -c."
        )
    now = datetime.now(UTC).replace(microsecond=0)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(
        _CONFIG.format(
            listen=listen, deployed=format_time(now - timedelta(seconds=DEPLOYED_AGO)), teams=", ".join(TEAMS)
        )
    )
    simulation = Simulation(source, now.timestamp())
    simulation.advance(now.timestamp())

    def feed() -> None:
        while source.exists():
            simulation.advance(time.time())
            time.sleep(5)

    threading.Thread(target=feed, name="traffic", daemon=True).start()
