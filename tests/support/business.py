"""Labels as businesses define them, changing at random, beside a row-by-row account of what they should count as."""

import random
from collections import Counter
from datetime import timedelta

from monitor.times import parse_duration
from tests.support.project import NOW

EVENTS = {"table": "events", "value": "positive"}
REVIEWS = {"table": "reviews", "columns": {"label": "verdict"}, "positive": "fraud", "negative": "legit"}
TWO_COLUMNS = {"id": ["id", "part"]}
ALL_KEYS = {
    "columns": TWO_COLUMNS | {"amount": "usd"},
    "scores": "low_is_positive",
    "repeats": "last",
    "labels": [
        EVENTS | {"columns": TWO_COLUMNS, "within": "9h"},
        REVIEWS | {"columns": TWO_COLUMNS | {"label": "verdict"}, "pick": "majority"},
    ],
}
SCENARIOS = {
    "all_keys": ALL_KEYS,
    "every key by label": ALL_KEYS | {"window_by": "label", "repeats": "first"},
    "withdrawals fall through": {"labels": [REVIEWS, EVENTS], "repeats": "all", "columns": {"amount": "usd"}},
    "events within a time": {"labels": EVENTS | {"within": "5h"}, "assume_negative_after": "5h"},
    "majority within a time": {"labels": REVIEWS | {"pick": "majority", "within": "12h"}},
    "any positive by label": {"labels": REVIEWS | {"pick": "any_positive"}, "repeats": "last", "window_by": "label"},
    "first of each id": {
        "repeats": "first",
        "columns": {"decision": "action"},
        "flagged": ["review", "block"],
        "unflagged": "allow",
    },
    "last of each id by label": {"repeats": "last", "window_by": "label"},
    "last, with maturity and a sample": {
        "repeats": "last",
        "maturity": "3h",
        "labels": REVIEWS,
        "partial_labels": "sampled",
    },
}

BLANK, UNKNOWN, NEGATIVE, POSITIVE = range(4)
_CODES = {None: BLANK, "unsure": UNKNOWN, "legit": NEGATIVE, "fraud": POSITIVE, 0: NEGATIVE, 1: POSITIVE}
_ID = {"id": "int", "part": "text"}


class Business:
    def __init__(self, project, scenario, *, seed, indexed):
        self.random, self.source, self.now = random.Random(seed), project.source, NOW
        common = {"windows": ["3h", "24h"], "lookback": "2d", "audit": "1000h", "segments": ["country"]}
        self.config = common | {"partial_labels": "trust"} | SCENARIOS[scenario]
        labels = self.config.get("labels", [])
        self.sources = labels if isinstance(labels, list) else [labels]
        self.id_columns = self.config.get("columns", {}).get("id", ["id"])
        self.tables = {"p": [], "events": [], "reviews": []}
        own = {"predicted_at": "time", "score": "double", "usd": "double", "action": "text", "country": "text"}
        columns = {"p": own | {"label": "int"}, "events": {}, "reviews": {"verdict": "text"}}
        for table, its in columns.items():
            its = _ID | its | {"labeled_at": "time"}
            self.source.create(
                table, its, [name for name in ("id", "predicted_at", "labeled_at") if indexed and name in its]
            )
        project.configure(**self.config)

    def _time(self, seconds):
        return self.now - timedelta(seconds=self.random.uniform(0, seconds))

    def _an_id(self):
        return {"id": self.random.choice([None, *range(60)]), "part": self.random.choice(["a", "A", "b"])}

    def _insert(self, table, rows):
        self.tables[table] += rows
        self.source.insert(table, rows)

    def predict(self, count, *, within):
        """Ids come again, and some rows are written twice."""
        choice, rows = self.random.choice, []
        for _ in range(count):
            at, score = self._time(within), choice([None, 0.5, *(self.random.random() for _ in range(8))])
            row = self._an_id() | {"predicted_at": at, "score": score, "country": choice(["de", "fr"])}
            row |= {"usd": choice([None, -5, *(self.random.uniform(1, 900) for _ in range(30))])}
            row |= {"action": choice(["allow", "ALLOW", "review", "block"]), "label": choice([0, 1, None])}
            row["labeled_at"] = None if row["label"] is None else at + (self.now - at) * self.random.random()
            rows += [row] * choice([1, 1, 1, 2])
        self._insert("p", rows)

    def label(self, count, *, within):
        verdicts = ["fraud", "legit"] * 8 + ["unsure", None]
        self._insert("events", [self._an_id() | {"labeled_at": self._time(within)} for _ in range(count // 4)])
        reviews = [self._an_id() | {"labeled_at": self._time(within)} for _ in range(count)]
        self._insert("reviews", [review | {"verdict": self.random.choice(verdicts)} for review in reviews])

    def _id(self, row):
        values = tuple(row[column] for column in self.id_columns)
        return None if None in values else values

    def _counted(self, now):
        repeats, chosen, without_id = self.config.get("repeats", "all"), {}, []
        known = [row for row in self.tables["p"] if row["predicted_at"] <= now]
        if repeats == "all":
            return known
        for row in sorted(known, key=lambda row: row["predicted_at"], reverse=repeats == "last"):
            if self._id(row):
                chosen.setdefault(self._id(row), row)
            else:
                without_id.append(row)
        return [*chosen.values(), *without_id]

    def _label_from(self, source, row, now):
        """(time, code), or None."""
        labels = [
            (one["labeled_at"], POSITIVE if "value" in source else _CODES[one["verdict"]])
            for one in self.tables[source["table"]]
            if self._id(row) and self._id(one) == self._id(row) and one["labeled_at"] <= now
        ]
        if "within" in source:
            labels = [
                one
                for one in labels
                if timedelta(0) <= one[0] - row["predicted_at"] <= parse_duration(source["within"])
            ]
        pick = source.get("pick", "latest")
        if pick == "latest":
            return max(labels, default=None)
        labels = [one for one in labels if one[1] != BLANK]
        if pick == "any_positive":
            return min((one for one in labels if one[1] == POSITIVE), default=max(labels, default=None))
        votes = Counter(code for _, code in labels)
        return max(labels, key=lambda one: (votes[one[1]], one), default=None)

    def _label(self, row, now):
        if not self.sources:
            return (row["labeled_at"], _CODES[row["label"]]) if row["labeled_at"] and row["labeled_at"] <= now else None
        found = [self._label_from(source, row, now) for source in self.sources]
        return next((one for one in found if one and one[1] != BLANK), found[-1])

    def is_flagged(self, row):
        if "flagged" in self.config:
            return row["action"] in self.config["flagged"]
        return None if row["score"] is None else self.oriented(row["score"]) >= self.oriented(0.5)

    def oriented(self, score):
        return -score if self.config.get("scores") == "low_is_positive" else score

    def window(self, name, now):
        """(row, outcome) for each row in the window."""
        lag = parse_duration(self.config.get("maturity") or self.config.get("assume_negative_after") or "0s")
        end, found = (now - lag).replace(second=0, microsecond=0), []
        for row in self._counted(now):
            labeled_at, code = self._label(row, now) or (None, BLANK)
            at = labeled_at if self.config.get("window_by") == "label" else row["predicted_at"]
            if at and end - parse_duration(name) <= at < end:
                code = NEGATIVE if code == BLANK and "assume_negative_after" in self.config else code
                found.append((row, self._outcome(self.is_flagged(row), code)))
        return found

    def _outcome(self, is_flagged, code):
        if is_flagged is None or code == UNKNOWN:
            return "invalid"
        return {BLANK: "unlabeled", POSITIVE: "tp" if is_flagged else "fn", NEGATIVE: "fp" if is_flagged else "tn"}[
            code
        ]

    def weights(self, window):
        """By outcome."""
        weights = dict.fromkeys(("tp", "fp", "fn", "tn", "unlabeled", "invalid"), 1)
        for is_flagged, outcomes in ((True, ("tp", "fp")), (False, ("fn", "tn"))):
            side = [outcome for row, outcome in window if outcome != "invalid" and self.is_flagged(row) == is_flagged]
            if self.config["partial_labels"] == "sampled" and (labeled := len(side) - side.count("unlabeled")):
                weights |= dict.fromkeys(outcomes, len(side) / labeled)
        return weights
