"""The demo's simulated traffic: payments and orders scored for fraud, and support tickets routed to teams."""

import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd

DAY = 86400
PAYMENTS_A_DAY, ORDERS_A_DAY, TICKETS_A_DAY = 5000, 2000, 500
DEPLOYED_AGO, TROUBLE_AGO = 12 * DAY, 20 * 3600
TEAMS = ("billing", "shipping", "account", "abuse")

_TABLES = """
PRAGMA journal_mode = WAL;
CREATE TABLE payments (id INTEGER PRIMARY KEY, predicted_at TEXT, label INTEGER, labeled_at TEXT, score REAL,
    shadow_score REAL, country TEXT, model_version TEXT, amount REAL, attempts INTEGER, new_device INTEGER);
CREATE TABLE orders (id INTEGER PRIMARY KEY, predicted_at TEXT, label INTEGER, labeled_at TEXT, score REAL);
CREATE TABLE tickets (id INTEGER PRIMARY KEY, predicted_at TEXT, label TEXT, labeled_at TEXT, routed_to TEXT);
CREATE INDEX payments_predicted ON payments (predicted_at);
CREATE INDEX payments_labeled ON payments (labeled_at);
CREATE INDEX orders_predicted ON orders (predicted_at);
CREATE INDEX orders_labeled ON orders (labeled_at);
CREATE INDEX tickets_predicted ON tickets (predicted_at);
CREATE INDEX tickets_labeled ON tickets (labeled_at);
"""


class Simulation:
    """A row is written with its label and the time at which that will come. Until then the monitor ignores it."""

    def __init__(self, path: Path, started: float) -> None:
        self._path, self._started, self._until = path, started, started - 30 * DAY
        self._random = np.random.default_rng(7)
        with closing(sqlite3.connect(path)) as connection:
            connection.executescript(_TABLES)

    def advance(self, now: float) -> None:
        with closing(sqlite3.connect(self._path)) as connection:
            for table, make, daily in (
                ("payments", self._payments, PAYMENTS_A_DAY),
                ("orders", self._orders, ORDERS_A_DAY),
                ("tickets", self._tickets, TICKETS_A_DAY),
            ):
                count = self._random.poisson(daily * max(now - self._until, 0) / DAY)
                times = np.sort(self._random.uniform(self._until, max(now, self._until), count))
                labeled = times + self._random.exponential(45 * 60, count)
                columns = {"predicted_at": _text(times), "labeled_at": _text(labeled), **make(times)}
                pd.DataFrame(columns).to_sql(table, connection, if_exists="append", index=False)
        self._until = now

    def _payments(self, times: np.ndarray) -> dict[str, np.ndarray]:
        random, count = self._random, len(times)
        fraud = random.random(count) < 0.02
        country = random.choice(["us", "gb", "de", "br", "in"], count, p=[0.35, 0.15, 0.15, 0.2, 0.15])
        new = times > self._started - DEPLOYED_AGO
        # The trouble: a feature has broken in one country, and its honest payments look like fraud.
        broken = (times > self._started - TROUBLE_AGO) & (country == "br") & ~fraud
        margin = np.where(fraud, 1.9 + 0.4 * new, -4.0) + 3.0 * broken + random.normal(0, 1.6, count)
        shadow = np.where(fraud, 1.6, -3.8) + random.normal(0, 1.7, count)
        return {
            "label": fraud.astype(int),
            "score": (1 / (1 + np.exp(-margin))).round(5),
            "shadow_score": (1 / (1 + np.exp(-shadow))).round(5),
            "country": country,
            "model_version": np.where(new & (random.random(count) < 0.7), "v2", "v1"),
            "amount": random.lognormal(np.where(fraud, 5.6, 3.6), 1).round(2),
            "attempts": 1 + random.poisson(np.where(fraud, 3, 0.4)),
            "new_device": (random.random(count) < np.where(fraud, 0.6, 0.12)).astype(int),
        }

    def _orders(self, times: np.ndarray) -> dict[str, np.ndarray]:
        random, count = self._random, len(times)
        fraud = random.random(count) < 0.06
        score = 1 / (1 + np.exp(-random.normal(np.where(fraud, 1.4, -3), 1.4)))
        charged_back = times + random.uniform(2, 9, count) * DAY
        return {
            "label": np.where(fraud, 1, np.nan),
            "labeled_at": pd.Series(_text(charged_back)).where(fraud).to_numpy(),
            # The trouble: since a release yesterday, every score is halved. No label can show that yet.
            "score": (score * np.where(times > self._started - DAY, 0.5, 1)).round(5),
        }

    def _tickets(self, times: np.ndarray) -> dict[str, np.ndarray]:
        team, other = (self._random.choice(TEAMS, len(times), p=[0.4, 0.3, 0.2, 0.1]) for _ in range(2))
        return {"label": team, "routed_to": np.where(self._random.random(len(times)) < 0.85, team, other)}


def _text(seconds: np.ndarray) -> np.ndarray:
    return seconds.astype("datetime64[s]").astype(str)
