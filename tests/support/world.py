"""A source that changes at random, kept beside a plain-Python record of what it should count as."""

import random
from collections import Counter
from datetime import timedelta

import numpy as np
from sklearn.metrics import multilabel_confusion_matrix

from monitor.times import parse_duration
from tests.support.project import NOW

CLASSES = ("a", "b", "c")
RULES = {
    "high": ("score >= 0.8", lambda row: (row["score"] or 0) >= 0.8),
    "german": ("country = 'de'", lambda row: row["country"] == "de"),
}
CHANGE = NOW - timedelta(hours=5, seconds=30)

SCENARIOS = {
    "plain": {},
    "no labeled_at": {},
    "second table": {"labels": {"table": "l"}},
    "second table without indexes": {"labels": {"table": "l"}},
    "second table by label in a zone": {"labels": {"table": "l"}, "window_by": "label", "timezone": "Europe/London"},
    "by label": {"window_by": "label"},
    "second table by label": {"labels": {"table": "l"}, "window_by": "label"},
    "weights and maturity": {"columns": {"weight": "w"}, "maturity": "90m"},
    "assumed negatives": {"assume_negative_after": "2h", "assume_negative_for": "unflagged", "labels": {"table": "l"}},
    "schedule": {
        "threshold": [
            {"value": 0.3},
            {"value": 0.6, "from": CHANGE.isoformat()},
            {"value": 0.8, "when": {"country": "us"}},
        ]
    },
    "classes": {"threshold": None, "rules": None, "classes": {"a": "score", "b": "score_b", "c": "score_c"}},
}


class World:
    def __init__(self, project, scenario, seed):
        self.random, self.source, self.now = random.Random(seed), project.source, NOW
        rules = {name: sql for name, (sql, _) in RULES.items()}
        common = {"windows": ["1h", "24h"], "lookback": "2d", "audit": "1h", "segments": ["country"], "rules": rules}
        self.config = common | {"max_segment_values": 3, "partial_labels": "trust"} | SCENARIOS[scenario]
        self.classes = CLASSES if "classes" in self.config else (0, 1)
        self.apart, self.dated = "labels" in self.config, scenario != "no labeled_at"
        self.rows, self.labels = {}, {}
        label = {"label": "text" if "classes" in self.config else "int"} | (
            {"labeled_at": "time"} if self.dated else {}
        )
        columns = {"id": "int", "predicted_at": "time", "country": "text"} | dict.fromkeys(
            ("score", "score_b", "score_c", "w"), "double"
        )
        indexed = () if "without indexes" in scenario else ("id", "predicted_at", "labeled_at")
        for table, its in (
            {"p": columns, "l": {"id": "int"} | label}.items() if self.apart else [("p", columns | label)]
        ):
            self.source.create(table, its, [name for name in indexed if name in its])
        project.configure(**self.config)

    def _time(self, seconds):
        return self.now - timedelta(seconds=self.random.uniform(0, seconds))

    def _label(self, row_id, at):
        choices = [*self.classes, *self.classes, None, "zz" if "classes" in self.config else 7]
        label = {"id": row_id, "label": self.random.choice(choices), "labeled_at": at if self.dated else None}
        self.labels[row_id] = [*(self.labels.get(row_id, []) if self.apart else []), label]
        return label

    def predict(self, count, within):
        """New rows, most of them labeled at some time between their prediction and a little after now."""
        choice, new, labels = self.random.choice, [], []
        for row_id in range(self.source.next_id, self.source.next_id + count):
            scores = {
                name: choice([None, *(step / 10 for step in range(11)), self.random.random()])
                for name in ("score", "score_b", "score_c")
            }
            row = {"id": row_id, "predicted_at": self._time(within), **scores, "w": choice([1, 1, 0.25, 40, None, -1])}
            self.rows[row_id] = row | {"country": choice(["us", "us", "de", "de", "fr", "br", "jp", None])}
            if self.random.random() < 0.7:
                age = (self.now - row["predicted_at"]).total_seconds()
                labels.append(self._label(row_id, self._time(age + 200) + timedelta(seconds=200)))
            new.append(self.rows[row_id] | (self.labels.get(row_id) or [{}])[-1])
        self.source.next_id += count
        self.source.insert("p", new)
        if self.apart:
            self.source.insert("l", labels)

    def relabel(self, count, within):
        """Labels, corrections, withdrawals and, in a second table, ties. They are dated up to `within` seconds back."""
        labels = []
        for row_id in self.random.sample(sorted(self.rows), count):
            at = self._time(within)
            labels += [self._label(row_id, at) for _ in range(self.random.choice([1, 1, 2]) if self.apart else 1)]
        if self.apart:
            self.source.insert("l", labels)
            return
        columns = {name: kind for name, kind in self.source.tables["p"].items() if name.startswith("label")}

        def update(label):
            values = ", ".join(f"{name} = {self.source.literal(label[name], kind)}" for name, kind in columns.items())
            return f"UPDATE p SET {values} WHERE id = {label['id']}"

        self.source.execute(*map(update, labels))

    def analyze(self):
        """Gives the planner the statistics that it has in production."""
        for table in self.source.tables:
            self.source.execute(f"ANALYZE {'TABLE ' * (self.source.kind == 'mysql')}{table}")

    def delete(self, count):
        gone = self.random.sample(sorted(self.rows), count)
        self.source.execute(f"DELETE FROM p WHERE id IN ({', '.join(map(str, gone))})")
        for row_id in gone:
            del self.rows[row_id]

    def decision(self, row):
        if "classes" in self.config:
            scores = [row[column] for column in self.config["classes"].values()]
            return None if None in scores else CLASSES[scores.index(max(scores))]
        threshold = 0.5
        if "threshold" in self.config:
            threshold = 0.8 if row["country"] == "us" else 0.6 if row["predicted_at"] >= CHANGE else 0.3
        return None if row["score"] is None else int(row["score"] >= threshold)

    def window(self, name, now=None):
        """(row, label) for each row in the window."""
        now = now or self.now
        lag = parse_duration(self.config.get("maturity") or self.config.get("assume_negative_after") or "0s")
        end = (now - lag).replace(second=0, microsecond=0)
        for row in self.rows.values():
            known = [one for one in self.labels.get(row["id"], []) if not one["labeled_at"] or one["labeled_at"] <= now]
            rank = {None: 0} | {value: 2 + index for index, value in enumerate(self.classes)}
            latest = max(known, key=lambda one: (one["labeled_at"] or now, rank.get(one["label"], 1)), default={})
            at = latest.get("labeled_at") if self.config.get("window_by") == "label" else row["predicted_at"]
            if at and end - parse_duration(name) <= at < end:
                assumed = "assume_negative_after" in self.config and self.decision(row) == 0
                yield row, 0 if assumed and latest.get("label") is None else latest.get("label")

    def expected(self, pairs, decide, of_class):
        """Counts by scikit-learn."""
        others, labeled = Counter(), []
        for row, label in pairs:
            weight = row["w"] if "columns" in self.config else 1
            if decide(row) is not None and label is None:
                others["unlabeled"] += 1
            elif decide(row) is None or label not in self.classes or weight is None or weight < 0:
                others["invalid"] += 1
            else:
                labeled.append((label, decide(row), weight))
        cells = np.zeros(4)
        if labeled:
            truth, decided, weights = zip(*labeled, strict=True)
            cells = multilabel_confusion_matrix(truth, decided, sample_weight=weights, labels=[of_class]).ravel()
        return dict(zip(("tn", "fp", "fn", "tp"), cells.tolist(), strict=True)) | {
            name: others[name] for name in ("unlabeled", "invalid")
        }
