"""Values against scikit-learn, and intervals against simulation."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn import metrics as oracle

from monitor.results.documents import scores_json
from monitor.scoring.catalog import overall_metrics
from monitor.scoring.counts import Confusion, Layout
from monitor.scoring.intervals import clopper_pearson, wilson
from monitor.scoring.lookback import LabelFacts, ScoringOptions, last
from monitor.scoring.scorecard import whole_model_result
from monitor.scoring.window import WindowScores

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def window(layout, confusion, **options):
    lookback = SimpleNamespace(
        depth=1440,
        delays=None,
        counts=lambda ages: Confusion(layout, confusion),
        label_facts=LabelFacts(),
        repeated_rows=lambda minutes: np.zeros(1),
    )
    return WindowScores(ScoringOptions(layout=layout, betas=(2, 0.5), guarded=False, **options), lookback, last(1440))


def confusion_of(layout, decided, truth, weight):
    cell = decided * (layout.classes + 1) + truth
    return np.array([[np.bincount(cell, weight**plane, layout.cells) for plane in range(len(layout.planes))]])


@pytest.mark.parametrize("seed", range(40))
def test_metrics_equal_scikit_learns(seed):
    random = np.random.default_rng(seed)
    classes, size = int(random.choice([2, 2, 3, 6])), int(random.choice([1, 3, 10, 500]))
    layout = Layout(classes=classes, weighted=seed % 2 == 1, multiclass=classes > 2)
    decided, truth = (random.choice(classes, size, p=random.dirichlet([0.5] * classes)) for _ in range(2))
    weight = random.choice([0.5, 1, 30], size) if layout.weighted else np.ones(size)
    entry = scores_json(whole_model_result(window(layout, confusion_of(layout, decided, truth, weight))))

    expected = {"accuracy": oracle.accuracy_score(truth, decided, sample_weight=weight)}
    for average in ("macro", "weighted", "micro") if layout.multiclass else ("binary",):
        options = {"average": average, "sample_weight": weight, "zero_division": np.nan, "labels": range(classes)}
        values = {
            "precision": oracle.precision_score(truth, decided, **options),
            "recall": oracle.recall_score(truth, decided, **options),
        }
        values |= {f"f{beta}": oracle.fbeta_score(truth, decided, beta=beta, **options) for beta in (1, 2, 0.5)}
        expected |= {f"{name}_{average}".removesuffix("_binary"): value for name, value in values.items()}
    assert {name: entry[name] for name in expected} == pytest.approx(
        {k: None if np.isnan(v) else v for k, v in expected.items()}
    )


@pytest.mark.parametrize(("ours", "method"), [(wilson, "wilson"), (clopper_pearson, "exact")])
@pytest.mark.parametrize(("tp", "fp"), [(3, 1), (0, 7), (7, 0), (400, 500)])
def test_intervals_of_proportions_equal_scipys(tp, fp, ours, method):
    confusion = np.array([[[9, 0, 0, fp, tp, 0, 0, 0, 0, 0]]], float)
    entry = scores_json(whole_model_result(window(Layout(), confusion, intervals=ours)))
    assert entry["intervals"]["precision"] == pytest.approx(list(binomtest(tp, tp + fp).proportion_ci(method=method)))


def coverage(layout, shares, weights, rows, metrics):
    """Of 3,000 windows drawn from a table of decision by label, the share whose interval holds the true value."""
    cells = np.pad(np.pad(np.array(shares, float), ((0, 0), (0, 1))).ravel(), (0, 4))
    weight = np.pad(np.repeat(weights, layout.classes + 1), (0, 4), constant_values=1)
    planes = np.array([weight**plane for plane in range(len(layout.planes))], float)
    drawn = np.random.default_rng(0).poisson(cells / cells.sum() * rows / weight, (3000, 1, 1, len(cells)))
    truth = window(layout, (planes * cells / weight)[None]).scores(metrics).value
    scores = window(layout, drawn * planes).scores(metrics)
    held = ((scores.low <= truth) & (truth <= scores.high)).sum(0) / (~np.isnan(scores.value)).sum(0)
    return dict(zip(metrics, held[0], strict=True))


@pytest.mark.parametrize("rows", [1500, 100_000])
@pytest.mark.parametrize("unflagged_weight", [1, 20])
def test_binary_intervals_cover(rows, unflagged_weight):
    metrics = ("precision", "recall", "f1", "f2", "f0.5", "accuracy", "fpr", "prevalence")
    found = coverage(Layout(weighted=unflagged_weight > 1), [[970, 8], [6, 16]], [unflagged_weight, 1], rows, metrics)
    assert all(0.925 <= share <= (0.98 if rows > 1500 else 1) for share in found.values()), found


@pytest.mark.parametrize("rows", [150, 20_000])
@pytest.mark.parametrize("shares", [[[60, 6, 3], [5, 15, 2], [1, 2, 6]], [[20, 15, 10], [15, 10, 10], [2, 3, 15]]])
def test_intervals_of_averages_cover(rows, shares):
    found = coverage(Layout(classes=3, multiclass=True), shares, [1, 1, 1], rows, overall_metrics([2])[:-1])
    assert all(0.925 <= share < 1 for share in found.values()), found


@pytest.mark.parametrize("positives", [60, 3000])
@pytest.mark.parametrize("spread", [0.5, 1.5])
def test_intervals_of_amounts_cover_although_a_few_rows_hold_most_of_the_money(positives, spread):
    """Amounts are log-normal. At a spread of 1.5, the largest 1% of the rows hold a fifth of the total."""
    random, layout, runs = np.random.default_rng(0), Layout(has_amounts=True), 600
    expected = {(1, 1): 0.7 * positives, (0, 1): 0.3 * positives, (1, 0): 0.3 * positives, (0, 0): positives}
    confusion = np.zeros((runs, 1, len(layout.planes), layout.cells))
    for run in range(runs):
        for (decision, label), rows in expected.items():
            amounts = random.lognormal(4, spread, random.poisson(rows))
            sums = [len(amounts), amounts.sum(), (amounts**2).sum(), len(amounts)]
            confusion[run, 0, :, layout.cell(decision=decision, label=label)] = sums
    a_day = 0.3 * positives * np.exp(4 + spread**2 / 2)
    truth = {"recall_by_amount": 0.7, "precision_by_amount": 0.7, "missed_amount_per_day": a_day}
    scores, values = window(layout, confusion).scores(tuple(truth)), np.array(list(truth.values()))
    covered = ((scores.low <= values) & (values <= scores.high)).mean(0)
    print(covered)
    assert (covered >= 0.925).all(), covered
