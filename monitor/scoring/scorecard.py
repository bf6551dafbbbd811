"""From arrays of counts and scores to results."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from monitor.results.windows import Interval, OutcomeCounts, SliceResult
from monitor.scoring.arrays import Array, numbers, rounded
from monitor.scoring.catalog import AREAS
from monitor.scoring.counts import WHOLE_MODEL, Counts, Outcome
from monitor.scoring.formulas import Scores
from monitor.scoring.notices import notices, notices_by_slice
from monitor.scoring.window import WindowScores


def slice_results(window: WindowScores) -> list[SliceResult]:
    """Of one cycle: a result for each slice."""
    metrics = (*window.metrics, *AREAS)
    provisional = window.guards.provisional("recall")
    found = results(window.counts, metrics, _with_areas(window), pooled=window.is_pooled, provisional=provisional)
    for index, noted in notices_by_slice(window).items():
        found[index] = replace(found[index], notices=noted)
    return found


def whole_model_result(window: WindowScores) -> SliceResult:
    """Of one cycle."""
    (result,) = _of_slice(window, WHOLE_MODEL, (*window.metrics, *AREAS), _with_areas(window))
    return replace(result, notices=notices(window, WHOLE_MODEL))


def slice_over_time(window: WindowScores, index: int) -> list[SliceResult]:
    """Of many cycles: a result for each, without curve areas or notices."""
    return _of_slice(window, index, window.metrics, window.scores(window.metrics))


def _with_areas(window: WindowScores) -> Scores:
    return Scores.side_by_side([window.scores(window.metrics), window.scores(AREAS)])


def _of_slice(window: WindowScores, index: int, metrics: Sequence[str], scores: Scores) -> list[SliceResult]:
    own = Scores(*(array[..., index, :] for array in scores))
    provisional = window.guards.provisional("recall")[..., index]
    return results(window.counts.of_slice(index), metrics, own, pooled=window.is_pooled, provisional=provisional)


def results(
    counts: Counts, metrics: Sequence[str], scores: Scores, *, pooled: bool = False, provisional: Array | bool = False
) -> list[SliceResult]:
    """One for each element of the leading axes."""
    values, lows, highs = (
        numbers(array.reshape(-1, len(metrics))) for array in (scores.value, scores.low, scores.high)
    )
    marks = np.broadcast_to(provisional, scores.value.shape[:-1]).ravel().tolist()
    return [
        SliceResult(
            counts=own_counts,
            values=dict(zip(metrics, own_values, strict=True)),
            intervals={
                metric: Interval(low, high)
                for metric, low, high in zip(metrics, own_lows, own_highs, strict=True)
                if low is not None
            },
            provisional=is_provisional,
        )
        for own_counts, own_values, own_lows, own_highs, is_provisional in zip(
            outcome_counts(counts, pooled=pooled), values, lows, highs, marks, strict=True
        )
    ]


def outcome_counts(counts: Counts, *, pooled: bool) -> list[OutcomeCounts]:
    """One for each element of the leading axes."""
    tp, fp, fn, tn = (counts.weights[outcome] for outcome in (Outcome.TP, Outcome.FP, Outcome.FN, Outcome.TN))
    if pooled:
        correct, wrong = tp, fp
        fn, tn = wrong, (counts.layout.classes - 1) * (correct + wrong) - wrong
    labeled = np.stack([tp, fp, fn, tn], axis=-1).reshape(-1, 4)
    labeled = rounded(labeled) if counts.layout.weighted else labeled.astype(int)
    unlabeled = counts.rows.unlabeled.sum(-1).astype(int).ravel()
    invalid = counts.rows[Outcome.INVALID].astype(int).ravel()
    return [
        OutcomeCounts(tp, fp, fn, tn, unlabeled, invalid, pooled)
        for (tp, fp, fn, tn), unlabeled, invalid in zip(
            labeled.tolist(), unlabeled.tolist(), invalid.tolist(), strict=True
        )
    ]
