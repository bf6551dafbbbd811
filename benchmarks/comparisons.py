"""How often the intervals of `monitor compare` hold the true difference, on simulated rows.

Each case is a population of two million rows, whose metrics are the truth. Samples are drawn from it, and their counts
go through the product's own code.

    python -m benchmarks.comparisons [--samples 2000] [--seed 1]
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from monitor.scoring.counts import Layout, Plane
from monitor.scoring.differences import Differences, LabeledCells

TARGET = 0.93


@dataclass(frozen=True)
class Case:
    rows: int
    prevalence: float = 0.02
    correlation: float = 0.8
    """Of the two models' noise."""
    gain: float = 0.1
    """In B's separation of the classes, in standard deviations."""
    classes: int = 2
    audited: float = 1
    """The share of the rows that A does not flag which is labeled, and weighed up."""
    amounts: bool = False
    paired: bool = True

    @property
    def metrics(self):
        if self.classes > 2:
            return ("precision_macro", "recall_macro", "f1_macro", "f1_weighted", "accuracy")
        return ("precision_by_amount", "recall_by_amount") if self.amounts else ("precision", "recall", "f1", "fpr")


PAIRED = {
    "20 positives": Case(1000),
    "100 positives": Case(5000),
    "1,000 positives": Case(50_000),
    "balanced": Case(500, prevalence=0.5),
    "nearly the same model": Case(10_000, correlation=0.995, gain=0.02),
    "unrelated errors": Case(5000, correlation=0),
    "a large gain": Case(2500, gain=1),
    "a 5% audit": Case(50_000, audited=0.05),
    "heavy-tailed amounts": Case(10_000, amounts=True),
    "4 classes": Case(400, classes=4),
    "20 classes": Case(3000, classes=20),
}
CASES = PAIRED | {
    f"{name}, unpaired": replace(case, paired=False) for name, case in PAIRED.items() if case.correlation == 0.8
}


def population(case, random, size):
    """Labels, both models' decisions, and amounts."""
    if case.classes == 2:
        label = (random.random(size) < case.prevalence).astype(int)
    else:
        shares = 1 / np.arange(1, case.classes + 1)
        label = random.choice(case.classes, size, p=shares / shares.sum())
    shared, own = random.standard_normal((2, size, case.classes), np.float32)
    noises = shared, case.correlation * shared + np.sqrt(1 - case.correlation**2) * own
    decisions = []
    for noise, separation in zip(noises, (3, 3 + case.gain), strict=True):
        if case.classes == 2:
            decisions.append((noise[:, 0] + separation * label > 2.4).astype(int))
        else:
            decisions.append((noise + separation * (label[:, None] == np.arange(case.classes))).argmax(1))
    return label, np.array(decisions), random.lognormal(4 + label, 1.2)


def cells(case, label, decisions, amount, weight):
    layout = Layout(classes=case.classes, multiclass=case.classes > 2, weighted=True, has_amounts=case.amounts)
    shape = (case.classes,) * (len(decisions) + 1)
    keys, cell = np.unique(np.ravel_multi_index([label, *decisions], shape), return_inverse=True)
    terms = {Plane.WEIGHTS: weight, Plane.SQUARED_WEIGHTS: weight**2}
    terms |= {Plane.AMOUNTS: amount * weight, Plane.SQUARED_AMOUNTS: (amount * weight) ** 2}
    sums = {plane: np.bincount(cell, terms.get(plane)).astype(float) for plane in layout.planes}
    label, *decided = np.unravel_index(keys, shape)
    return LabeledCells(layout=layout, decisions=np.array(decided), label=label, sums=sums)


def measure(case, samples, seed, size=2_000_000):
    """For each metric: how often the interval held the truth, and how often it showed that B is better."""
    random = np.random.default_rng(seed)
    label, decisions, amount = population(case, random, size)
    a, b = cells(case, label, decisions, amount, np.ones(size)).values(case.metrics)

    def sample(models):
        rows = random.integers(size, size=case.rows)
        chance = np.where(decisions[models[0], rows] == 1, 1, case.audited)
        is_labeled = random.random(case.rows) < chance
        rows = rows[is_labeled]
        return cells(case, label[rows], decisions[:, rows][models], amount[rows], 1 / chance[is_labeled])

    held, shown = [], []
    for _ in range(samples):
        found = Differences.between([sample([0, 1])] if case.paired else [sample([0]), sample([1])], case.metrics)
        held.append((found.low <= b - a) & (b - a <= found.high))
        shown.append(found.low > 0)
    return np.mean(held, 0), np.mean(shown, 0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=1)
    options, lowest = parser.parse_args(), 1
    with ProcessPoolExecutor(2) as pool:
        found = pool.map(partial(measure, samples=options.samples, seed=options.seed), CASES.values())
        for (name, case), (held, shown) in zip(CASES.items(), found, strict=True):
            figures = (f"{one} {a:.1%} ({b:.0%})" for one, a, b in zip(case.metrics, held, shown, strict=True))
            print(f"{name:32}", ", ".join(figures), flush=True)
            lowest = min(lowest, held.min())
    print(f"The lowest coverage is {lowest:.1%}. In brackets: how often B came out higher beyond chance.")
    raise SystemExit(int(lowest < TARGET))


if __name__ == "__main__":
    main()
