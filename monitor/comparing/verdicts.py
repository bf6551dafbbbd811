"""From differences and guards to a verdict on each metric."""

from collections.abc import Callable, Collection, Sequence

from monitor.results.comparisons import Difference, Standing
from monitor.results.windows import Interval
from monitor.scoring.arrays import number
from monitor.scoring.catalog import metric_named
from monitor.scoring.differences import Differences, LabeledCells

_NOTHING = Difference(a=None, b=None, difference=None, interval=None, verdict=Standing.NO_VERDICT)


def judged(
    samples: Sequence[LabeledCells],
    metrics: Sequence[str],
    *,
    is_hidden: Callable[[str], bool],
    is_provisional: Callable[[str], bool],
    in_doubt: Collection[Standing] = (),
) -> dict[str, Difference]:
    """A verdict that is `in_doubt` could come from a bias, and is not given."""
    found, by_metric = Differences.between(samples, metrics), {}
    for place, metric in enumerate(metrics):
        a, b, low, high = (number(array[place]) for array in (found.a, found.b, found.low, found.high))
        if is_hidden(metric):
            by_metric[metric] = _NOTHING
        elif a is None or b is None or low is None or high is None:
            by_metric[metric] = Difference(a=a, b=b, difference=None, interval=None, verdict=Standing.NO_VERDICT)
        else:
            interval = Interval(low, high)
            verdict = _standing(metric, interval)
            if is_provisional(metric) or verdict in in_doubt:
                verdict = Standing.NO_VERDICT
            by_metric[metric] = Difference(a=a, b=b, difference=b - a, interval=interval, verdict=verdict)
    return by_metric


def _standing(metric: str, interval: Interval) -> Standing:
    if interval.low <= 0 <= interval.high:
        return Standing.UNDECIDED
    is_higher = interval.low > 0
    return Standing.BETTER if is_higher != metric_named(metric).lower_is_better else Standing.WORSE
