"""How near the estimates come, beside isotonic calibration and the labels so far, on real scores with simulated delays.

Each stream is laid evenly over 60 days in a database, and `monitor backtest` estimates the last day's precision, recall
and F1 through the second half, with default settings. The baseline is scikit-learn's isotonic regression on the same
lookback's settled rows. `benchmarks.streams` says where the data comes from.

    python -m benchmarks.estimates --wheel nannyml-0.13.1-py3-none-any.whl --soccer soccer.csv [--streams ...] [-k TEXT]
"""

import argparse
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime, timedelta
from itertools import product
from statistics import geometric_mean
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.isotonic import IsotonicRegression

from benchmarks import streams
from benchmarks.signals import show
from monitor.api.memory import MemoryTables
from monitor.config.document import Document
from monitor.config.load import validate
from monitor.tasks.backtest import backtest

START, DAYS, FAULT_DAY, THRESHOLD = datetime(2026, 1, 1, tzinfo=UTC), 60, 45, 0.5
LOOKBACK_DAYS, WAIT_DAYS = 30, 15
SHAPES = ("exponential", "fixed", "heavy-tailed", "daily batches")


def delays(shape, mean, day, random):
    """In days."""
    if shape == "fixed":
        return mean * np.ones(len(day))
    if shape == "heavy-tailed":
        return mean * random.lognormal(-0.5, 1, len(day))
    if shape == "daily batches":  # What is ready comes at 02:00. Labels that take minutes are not batched.
        ready = day + random.exponential(1, len(day)) * np.where(mean > 1, mean - 0.5, mean)
        return np.where(mean > 1, np.ceil(ready - 1 / 12) + 1 / 12, ready) - day
    return mean * random.exponential(1, len(day))


class Scenario(NamedTuple):
    mean_delay: Callable
    """In days, by label. NaN is never."""
    shapes: tuple = SHAPES
    has_fault: bool = False


SCENARIOS = {
    "no labels for 10 days": Scenario(lambda label: np.full(len(label), 10), shapes=("fixed",)),
    "both outcomes take 2 days": Scenario(lambda label: np.full(len(label), 2)),
    "only positives come, in 3 days": Scenario(lambda label: np.where(label, 3, np.nan)),
    "negatives in 10 minutes, positives in 2 days": Scenario(lambda label: np.where(label, 2, 10 / 1440)),
    "half the scores shuffled, both take 2 days": Scenario(lambda label: np.full(len(label), 2), has_fault=True),
}


def scores_of(flagged, positive):
    tp, predicted, actual = positive[flagged].sum(), flagged.sum(), positive.sum()
    return {"precision": tp / max(predicted, 1), "recall": tp / actual, "f1": 2 * tp / (predicted + actual)}


def run(name, scenario_name, shape, files, seed):
    """Mean absolute errors of the estimate, the baseline and the labels so far; then coverage and width."""
    scenario, random = SCENARIOS[scenario_name], np.random.default_rng(seed)
    score, label = streams.stream(name, **files)
    day = np.linspace(0, DAYS, len(score), endpoint=False)
    if scenario.has_fault:
        (shuffled,) = np.nonzero((day >= FAULT_DAY) & (random.random(len(day)) < 0.5))
        score = score.copy()
        score[shuffled] = random.permutation(score[shuffled])
    delay = delays(shape, scenario.mean_delay(label), day, random)
    never = np.isnan(delay)
    delay = delay.clip(max=WAIT_DAYS) if never.any() else delay
    times = {
        key: START + pd.to_timedelta(days, unit="D").round("s")
        for key, days in (("predicted_at", day), ("labeled_at", day + delay))
    }
    frame = pd.DataFrame({"score": score, "label": pd.array(np.where(never, None, label), "Int64"), **times})
    settings = {"table": frame, "threshold": THRESHOLD, "windows": ["24h"]}
    settings |= {"assume_negative_after": f"{WAIT_DAYS}d"} if never.any() else {}

    tables = MemoryTables()
    config = {"source": tables.url, "models": {"m": tables.with_names(settings)}}
    model = validate(Document.from_mapping(config)).models["m"].varied(interval=timedelta(hours=1))
    first = FAULT_DAY + 1 if scenario.has_fault else DAYS / 2
    tried = backtest(
        model, start=START + timedelta(days=first), end=START + timedelta(days=DAYS + 25), with_trials=True
    ).trials
    tables.close()

    settled_after, found = WAIT_DAYS if never.any() else np.quantile(delay[label == 1], 0.95), []
    for at in sorted({trial.at for trial in tried if trial.at <= START + timedelta(days=DAYS)}):
        now = (at - START) / timedelta(days=1)
        window, settled = (day >= now - 1) & (day < now), (day >= now - LOOKBACK_DAYS) & (day < now - settled_after)
        calibration = IsotonicRegression(out_of_bounds="clip").fit(score[settled], label[settled])
        flagged = score[window] >= THRESHOLD
        baseline = scores_of(flagged, calibration.predict(score[window]))
        for trial in (one for one in tried if one.at == at):
            errors = (abs(value - trial.eventual) for value in (trial.estimate, baseline[trial.metric], trial.so_far))
            found.append([*errors, trial.low - 1e-9 <= trial.eventual <= trial.high + 1e-9, trial.high - trial.low])
    found = pd.DataFrame(found, columns=["estimate", "baseline", "so_far", "coverage", "width"]).astype(float)
    return {"stream": name, "labels": scenario_name, "shape": shape, "trials": len(found), **found.mean()}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--wheel", required=True)
    parser.add_argument("--soccer", required=True)
    parser.add_argument("--streams", nargs="+", default=streams.NAMES)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("-k", default="", help="only the runs whose labels and shape contain this")
    options = parser.parse_args()
    files = {"wheel": options.wheel, "soccer": options.soccer}
    runs = [
        (name, labels, shape, files, options.seed)
        for (labels, scenario), name in product(SCENARIOS.items(), options.streams)
        for shape in scenario.shapes
        if options.k in f"{labels} {shape}"
    ]
    with ProcessPoolExecutor() as pool:
        results = pd.DataFrame(pool.map(run, *zip(*runs, strict=True)))
    results["gain"], results["gain_so_far"] = (results[rival] / results.estimate for rival in ("baseline", "so_far"))
    print(results.round(4).to_string(index=False), end="\n\n")
    rows = [
        [
            labels,
            shape,
            f"{geometric_mean(own.gain):.2f}",
            " / ".join(f"{gain:.2f}" for gain in own.gain),
            "" if own.so_far.isna().all() else f"{own.gain_so_far.min():.2f}",
            f"{own.coverage.min():.0%}",
        ]
        for (labels, shape), own in results.groupby(["labels", "shape"], sort=False)
    ]
    show(
        [
            "labels",
            "delays",
            "times nearer",
            " / ".join(options.streams),
            "than the labels so far, at least",
            "lowest coverage",
        ],
        rows,
    )
    by_stream = ", ".join(f"{name} {own.coverage.mean():.1%}" for name, own in results.groupby("stream", sort=False))
    print(f"Coverage: {results.coverage.mean():.1%} in all; {by_stream}")


if __name__ == "__main__":
    main()
