"""How quiet and how quick the critical alert and the warning are, beside the plain rule, on simulated traffic.

All are the product's own code, replayed at the default interval of a minute on a 24h window with a floor of 0.80.
The plain rule is the warning of a floor with `strict: true`. Each run has 30 healthy days behind it.

    python -m benchmarks.alerts [--years 5] [--falls 40]
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass

import numpy as np

from monitor.alerting.replay import replay
from monitor.alerting.snapshot import Snapshot
from monitor.alerting.watches import watches
from monitor.config.model import Model
from monitor.results.alerts import AlertName
from monitor.scoring.timeline import Changes, Timeline
from monitor.times import DAY_MINUTES

FLOOR, HEALTHY, START = 0.8, 0.83, 29_000_160
PAST = 30 * DAY_MINUTES
METRICS = ("precision", "recall", "f1")
RULES = ("critical", "warning", "plain")
TN, FN, UNFLAGGED, FP, TP, FLAGGED = range(6)  # The cells of a binary confusion.


@dataclass(frozen=True)
class Traffic:
    """`daily` is the metric's support a day, for each segment value if there are any."""

    daily: int
    level: float = HEALTHY
    bursts: bool = False
    swing: float = 0
    segments: int = 0
    delay: float = 0
    """The mean of an exponential delay, in minutes."""
    positive_delay: float | None = None


def simulate(metric, traffic, days, seed, fall_to=None):
    """Each rule's alerts in `days` days, in which the metric is `fall_to` if that is given."""
    random, minutes = np.random.default_rng(seed), PAST + int(days * DAY_MINUTES)
    floor = {"metric": metric, "min": FLOOR} | ({"segment": "s"} if traffic.segments else {})
    settings = {"table": "t", "threshold": 0.5, "windows": ["24h"], "segments": ["s"] * bool(traffic.segments)}
    model = Model.model_validate(settings | {"floors": [floor, floor | {"strict": True, "critical": False}]})

    size = 1.09 if traffic.bursts else 1
    count = random.poisson(traffic.daily * max(traffic.segments, 1) * minutes / DAY_MINUTES / size)
    minute = np.sort(random.integers(0, minutes, count))
    rows = np.where(traffic.bursts & (random.random(count) < 0.01), 10.0, 1.0)
    level = traffic.level + traffic.swing * np.sin(2 * np.pi * minute / DAY_MINUTES)
    level = level if fall_to is None else np.where(minute >= PAST, fall_to, level)
    hit = random.random(count) < (level / (2 - level) if metric == "f1" else level)
    miss = {"precision": FP, "recall": FN}.get(metric) or random.choice([FP, FN], count)
    cell = np.where(hit, TP, miss)
    if metric == "recall" and traffic.delay:  # With no negative label at all, the guard would hide the metric.
        minute, rows, cell, count = np.tile(minute, 2), np.tile(rows, 2), np.append(cell, np.full(count, TN)), 2 * count
    delay = np.where(
        np.isin(cell, (FP, TN)),
        traffic.delay,
        traffic.delay if traffic.positive_delay is None else traffic.positive_delay,
    )
    known = minute + 1 + (random.exponential(1, count) * delay).astype(int)

    late = known > minute + 1
    waiting = np.where(np.isin(cell, (FN, TN)), UNFLAGGED, FLAGGED)[late]
    parts = [
        (minute, known, cell, rows),
        (minute[late], minute[late], waiting, rows[late]),
        (minute[late], known[late], waiting, -rows[late]),
    ]
    minute, known, cell, rows = map(np.concatenate, zip(*parts, strict=True))
    if traffic.segments:  # No simulation has both segments and delays, so each row has just one change.
        own = cell + (1 + random.integers(0, traffic.segments, len(cell))) * model.layout.size
        minute, known, cell, rows = np.tile(minute, 2), np.tile(known, 2), np.concatenate([cell, own]), np.tile(rows, 2)
    changes = Changes.in_order([Changes(minute + START, known + START, cell, rows)])
    timeline = Timeline(
        options=model.scoring,
        slices=1 + traffic.segments,
        lookback_minutes=model.counted_minutes,
        by_window_time=changes,
        by_prediction_time=changes,
        has_label_times=True,
    )
    names = {"s": {1 + index: str(index) for index in range(traffic.segments)}} if traffic.segments else {}
    batches = timeline.batches((START + np.arange(PAST, minutes)) * 60.0)
    _, plain = watches(model)
    by_rule = {rule: [] for rule in RULES}
    for incident in replay(model, (Snapshot(model, one, times=one.times, segments=names) for one in batches)):
        if incident.name is AlertName.DEGRADED:
            by_rule["critical"].append(incident)
        elif incident.name is AlertName.BELOW_FLOOR:
            by_rule["plain" if incident.labels.floor == plain.labels.floor else "warning"].append(incident)
    return by_rule


def false_alerts(metric, traffic, days, seed):
    """A year's worth, for each of RULES."""
    return np.array([len(incidents) for incidents in simulate(metric, traffic, days, seed).values()]) * 365 / days


def hours_to_see(metric, traffic, fall_to, days, seed):
    """For each of RULES. Infinite if it didn't fire within `days`. With segments, it follows one value."""
    hours = []
    for rule, incidents in simulate(metric, traffic, days, seed, fall_to).items():
        incidents = [one for one in incidents if one.labels.value in (None, "0")]
        if rule != "critical" and fall_to <= 0.7:  # After so deep a fall, a warning that resolves had fired by chance.
            incidents = [one for one in incidents if not one.resolved_at]
        first = min((one.fired_at.timestamp() for one in incidents), default=np.inf)
        hours.append((first / 60 - START - PAST) / 60)
    return hours


QUIET = {
    **{f"healthy, {daily:,} a day": Traffic(daily) for daily in (100, 1000, 10_000)},
    **{f"at its floor, {daily:,} a day": Traffic(daily, FLOOR) for daily in (100, 1000, 10_000)},
    **{f"bursts, {daily:,} a day": Traffic(daily, bursts=True) for daily in (100, 1000, 10_000)},
    **{f"daily swing of ±0.08, {daily:,} a day": Traffic(daily, swing=0.08) for daily in (100, 1000, 10_000)},
    "100 segment values, 100 a day each": Traffic(100, segments=100),
    "negatives labeled in 10m, positives in 2d, 1,000 a day": Traffic(1000, delay=10, positive_delay=2 * DAY_MINUTES),
}
QUICK = {
    "to 0.30, 1,000 a day": (Traffic(1000), 0.3, 0.5),
    "to 0.60, 10,000 a day": (Traffic(10_000), 0.6, 0.5),
    "to 0.60, 1,000 a day": (Traffic(1000), 0.6, 1),
    "to 0.30, 100 a day": (Traffic(100), 0.3, 1),
    "to 0.60, 100 a day": (Traffic(100), 0.6, 2),
    "to 0.75, 10,000 a day": (Traffic(10_000), 0.75, 2),
    "to 0.75, 1,000 a day": (Traffic(1000), 0.75, 7),
    "to 0.75, 100 a day": (Traffic(100), 0.75, 7),
    "to 0.60, in one of 100 segment values, 100 a day each": (Traffic(100, segments=100), 0.6, 2),
    "to 0.30, 1,000 a day, with bursts": (Traffic(1000, bursts=True), 0.3, 1),
    "to 0.60, 10,000 a day, after a daily swing": (Traffic(10_000, swing=0.08), 0.6, 1),
    "to 0.30, 1,000 a day, labels take 1h": (Traffic(1000, delay=60), 0.3, 1),
    "to 0.30, 1,000 a day, labels take 12h": (Traffic(1000, delay=720), 0.3, 2),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--years", type=int, default=5, help="for each cell; a fifth of that with segments")
    parser.add_argument("--falls", type=int, default=40, help="for each cell")
    parser.add_argument("--metrics", nargs="+", default=METRICS)
    parser.add_argument("--jobs", type=int)
    parser.add_argument("-k", default="", help="only the rows whose name contains this")
    options = parser.parse_args()
    with ProcessPoolExecutor(options.jobs) as pool:

        def runs(function, count, *arguments):
            return [
                [pool.submit(function, metric, *arguments, (METRICS.index(metric), seed)) for seed in range(count)]
                for metric in options.metrics
            ]

        quiet = {
            name: runs(false_alerts, options.years, one, 73 if one.segments else 365)
            for name, one in QUIET.items()
            if options.k in name
        }
        quick = {name: runs(hours_to_see, options.falls, *one) for name, one in QUICK.items() if options.k in name}
        for title, table, average in (
            ("false alerts a year", quiet, np.mean),
            ("median hours to see a fall", quick, np.median),
        ):
            rows = [
                [
                    name,
                    *(
                        " / ".join(
                            f"{value:,.{0 if value >= 20 else 1 if table is quiet else 2}f}"
                            for value in average([run.result() for run in cell], axis=0)
                        )
                        for cell in cells
                    ),
                ]
                for name, cells in table.items()
                if cells[0]
            ]
            header = [f"{title}: {' / '.join(RULES)}", *options.metrics]
            for row in (header, ["---"] * len(header), *rows):  # As Markdown, for docs/alerts.md.
                print(f"| {' | '.join(row)} |")
            print(flush=True)


if __name__ == "__main__":
    main()
