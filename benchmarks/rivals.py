"""What users run today. Each gives, by window and segment value, the counts that must equal the monitor's."""

import json
import sys
import time
from collections import Counter
from datetime import datetime

import sqlalchemy as sa

from monitor.times import parse_duration

_LATEST = (
    "p LEFT JOIN (SELECT id, label, labeled_at, row_number() OVER (PARTITION BY "
    "id ORDER BY labeled_at DESC) AS place FROM l) l"
    " ON l.id = p.id AND place = 1"
)
_LOOKUP = (
    "p LEFT JOIN LATERAL (SELECT label, labeled_at FROM l WHERE l.id = p.id ORDER BY labeled_at DESC LIMIT 1) l ON true"
)


_APPLIES = "labeled_at BETWEEN predicted_at AND predicted_at + interval '1 day'"
_LATEST_WITHIN = (
    "(SELECT DISTINCT ON (p.id, predicted_at) predicted_at, score, shop, label FROM p JOIN l"
    f" ON l.id = p.id AND {_APPLIES} ORDER BY p.id, predicted_at, labeled_at DESC, label DESC) p"
)
_LOOKUP_WITHIN = _LOOKUP.replace("ORDER BY", f"AND {_APPLIES} ORDER BY")
_IS_FIRST = "NOT EXISTS (SELECT 1 FROM p earlier WHERE earlier.id = p.id AND earlier.predicted_at < p.predicted_at)"


def _labeled_rows(load, *, is_longest):
    if not load.second_table:
        return "p"
    if load.business == "within":
        return _LATEST_WITHIN if is_longest else _LOOKUP_WITHIN
    rows = _LATEST if is_longest or load.engine == "trino" else _LOOKUP
    if load.business == "two-tables":
        label = "CASE WHEN c.id IS NULL THEN label ELSE 1 END AS label"
        return f"(SELECT p.*, {label} FROM {rows} LEFT JOIN (SELECT DISTINCT id FROM c) c ON c.id = p.id) p"
    return f"(SELECT p.*, label FROM {rows} WHERE {_IS_FIRST}) p" if load.business == "repeats" else rows


def _during(window, now, *, typed=False):
    start, end = (f"{'TIMESTAMP ' * typed}'{time:%Y-%m-%d %H:%M:%S}'" for time in (now - parse_duration(window), now))
    return f"predicted_at >= {start} AND predicted_at < {end}"


def _known(now):
    return f"CASE WHEN labeled_at <= '{now:%Y-%m-%d %H:%M:%S}' THEN label END"


def exporter(connection, load, now):
    """One GROUP BY for each window. With a second table, each window gets the faster of two joins."""
    if load.multiclass:
        cells = {"correct": "label = guess", "wrong": "label <> guess"}
    else:
        cells = {
            "tp": "score >= 0.5 AND label = 1",
            "fp": "score >= 0.5 AND label = 0",
            "fn": "score < 0.5 AND label = 1",
        }
        cells |= {"tn": "score < 0.5 AND label = 0"}
    sums = ", ".join(f"count(CASE WHEN {condition} THEN 1 END)" for condition in cells.values())
    found = {}
    for window in load.windows:
        rows = _labeled_rows(load, is_longest=window == load.windows[-1])
        during = _during(window, now, typed=load.engine == "trino")
        result = connection.exec_driver_sql(f"SELECT shop, {sums} FROM {rows} WHERE {during} GROUP BY shop")
        found[window] = {shop: dict(zip(cells, counts, strict=True)) for shop, *counts in result}
    return found


def pandas_and_scikit_learn(url, windows, now, second_table, multiclass):
    """Prints the counts, and the seconds that the curve areas added."""
    import pandas as pd
    from sklearn import metrics

    engine, now = sa.create_engine(url), datetime.fromisoformat(now).replace(tzinfo=None)
    label = "id" if second_table else f"{_known(now)} AS label"
    columns = f"predicted_at, shop, {'guess' if multiclass else 'score'}, {label}"
    frame = pd.read_sql(
        f"SELECT {columns} FROM p WHERE {_during(windows[-1], now)}", engine, parse_dates=["predicted_at"]
    )
    if second_table:
        labels = (
            pd.read_sql("SELECT id, label, labeled_at FROM l", engine)
            .sort_values("labeled_at")
            .drop_duplicates("id", keep="last")
        )
        frame = frame.merge(labels[labels.labeled_at <= now], on="id")
    frame, found, areas = frame.dropna(subset="label"), {}, 0.0
    for window in windows:
        rows = frame[frame.predicted_at >= now - parse_duration(window)]
        for shop, group in [(None, rows), *rows.groupby("shop")]:
            if multiclass:
                matrix = metrics.confusion_matrix(group.label, group.guess)
                counts = {"correct": int(matrix.trace()), "wrong": int(matrix.sum() - matrix.trace())}
            else:
                truth = group.label.astype(int)
                matrix = metrics.confusion_matrix(truth, (group.score >= 0.5).astype(int), labels=[0, 1])
                counts = dict(zip(("tn", "fp", "fn", "tp"), matrix.ravel().tolist(), strict=True))
                began = time.perf_counter()
                if truth.nunique() == 2:
                    counts |= {
                        "average_precision": metrics.average_precision_score(truth, group.score),
                        "roc_auc": metrics.roc_auc_score(truth, group.score),
                    }
                areas += time.perf_counter() - began
            if shop is not None:
                found.setdefault(window, {})[shop] = counts
    print(json.dumps({"counts": found, "area_seconds": areas}))


def require_agreement(status, theirs):
    for window, shops in theirs.items():
        ours, totals = status["windows"][window], Counter()
        for shop, counts in shops.items():
            totals.update({name: count for name, count in counts.items() if isinstance(count, int)})
            entry = ours["segments"]["shop"].get(shop)
            if entry and any(
                abs(entry[name] - value) > 0.002 for name, value in counts.items() if entry[name] is not None
            ):
                raise SystemExit(f"{window}, shop {shop}: we have {entry} and they have {counts}")
        if any(ours[name] != count for name, count in totals.items()) or not totals:
            raise SystemExit(f"{window}: we have {[ours[name] for name in totals]} and they have {totals}")


if __name__ == "__main__":
    pandas_and_scikit_learn(**json.loads(sys.argv[1]))
