"""From an estimated window's arrays to its results."""

from collections.abc import Mapping, Sequence

from monitor.estimating.window import EstimatedWindow, estimated_metrics
from monitor.results.outlook import Estimate, WindowEstimate
from monitor.results.windows import Interval
from monitor.scoring.arrays import number, numbers
from monitor.scoring.counts import WHOLE_MODEL
from monitor.scoring.lookback import ScoringOptions
from monitor.times import start_of


def window_estimate(
    window: EstimatedWindow,
    options: ScoringOptions,
    *,
    segments: Mapping[str, Mapping[int, str]],
    classes: Sequence[str],
) -> WindowEstimate:
    def estimate(index: int, of_class: int | None = None) -> Estimate:
        metrics, scores = estimated_metrics(options, of_class=of_class), window.scores(of_class)
        values, lows, highs = (numbers(array[index]) for array in (scores.value, scores.low, scores.high))
        return Estimate(
            label_coverage=number(window.coverage[index]),
            values=dict(zip(metrics, values, strict=True)),
            intervals={
                metric: Interval(low, high)
                for metric, low, high in zip(metrics, lows, highs, strict=True)
                if low is not None
            },
            notices=tuple(window.notices(index, of_class)),
        )

    estimated = set(window.slices.tolist())
    return WindowEstimate(
        start=start_of(window.span[0]),
        end=start_of(window.span[1]),
        whole_model=estimate(WHOLE_MODEL),
        segments={
            segment: {
                names[index]: estimate(index) for index in sorted(estimated & names.keys(), key=names.__getitem__)
            }
            for segment, names in segments.items()
        },
        classes={name: estimate(WHOLE_MODEL, place) for place, name in enumerate(classes if estimated else ())},
    )
