"""Weeks of simulated predictions in a SQLite source, whose labels carry the time at which they will come."""

import sqlite3
from contextlib import closing
from datetime import timedelta

import numpy as np
import pandas as pd

from tests.support.project import NOW

DAY = 1440


def simulate(*, days, daily, until=timedelta(0), seed=0, delay=10):
    """A fifth are positive, and precision and recall are near 0.8. `minute` counts from NOW, and `delay` is a mean."""
    random, last = np.random.default_rng(seed), until / timedelta(minutes=1)
    minute = np.sort(random.uniform(-days * DAY, last, random.poisson(daily * (days + last / DAY))))
    label = (random.random(len(minute)) < 0.2).astype(float)
    return pd.DataFrame(
        {
            "minute": minute,
            "score": 1 / (1 + np.exp(-random.normal(np.where(label, 1.1, -2.1), 1.3))),
            "label": label,
            "delay": random.exponential(delay, len(minute)),
            "shop": random.choice(["a", "b", "c", "d"], len(minute)),
        }
    )


def load(project, rows, table="p"):
    """Adds the rows. One without a `delay` is never labeled."""

    def text(minutes):
        return (NOW + pd.to_timedelta(minutes, unit="m")).dt.strftime("%Y-%m-%d %H:%M:%S")

    times = {"predicted_at": text(rows.minute), "labeled_at": text(rows.minute + rows.delay)}
    frame = rows.assign(label=rows.label.where(rows.delay.notna()), **times).drop(columns=["minute", "delay"])
    with closing(sqlite3.connect(project.folder / "source.db")) as connection:
        frame.to_sql(table, connection, if_exists="append", index_label="id")
        for column in times:
            connection.execute(f"CREATE INDEX IF NOT EXISTS {table}_{column} ON {table} ({column})")
    return project


def alerts(status):
    """Those that fire, by name and severity."""
    firing = (alert for alert in status["alerts"] if alert["state"] == "firing")
    return {f"{alert['name'].removeprefix('Classifier')}/{alert['severity']}": alert for alert in firing}
