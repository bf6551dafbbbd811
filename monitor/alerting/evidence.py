"""Whether chance can explain a shortfall, over a window or over its most recent part.

The evidence of a span is the one-sided binomial log-likelihood ratio against the floor, divided by how much more the
model's own history varies than independent rows would. The spans are the last 5, 10, 20 ... minutes, and the window.
"""

from typing import NamedTuple

import numpy as np

from monitor.config.floors import Floor
from monitor.scoring.arrays import Array
from monitor.scoring.catalog import Needs
from monitor.scoring.counts import Counts, Outcome, Side
from monitor.scoring.formulas import formulas
from monitor.scoring.lookback import Ages, last
from monitor.scoring.window import WindowScores
from monitor.times import DAY_MINUTES

CRITICAL_BAR = 12.5
"""At one look a minute, a model exactly at its floor passes this less than once a year."""

SHORTEST_SPAN = 5
_DOUBLING_SPANS = [SHORTEST_SPAN * 2**step for step in range(20)]
_SPANS_BEYOND_WINDOW = (2 * DAY_MINUTES, 4 * DAY_MINUTES, 7 * DAY_MINUTES)


class Evidence(NamedTuple):
    """For each slice, of the span where it is strongest."""

    strength: Array
    minutes: Array

    @classmethod
    def strongest(cls, by_span: dict[int, Array]) -> Evidence:
        strengths = np.array(list(by_span.values()))
        return cls(strengths.max(0), np.array(list(by_span))[strengths.argmax(0)])


class Trials(NamedTuple):
    """A metric as a binomial sample, in which a bad trial is one that counts against the floor."""

    bad: Array
    good: Array
    allowed: Array
    """The share of bad trials at which the metric equals its floor."""

    def evidence(self) -> Array:
        """How much better the share of bad trials fits itself than the allowed share. 0 unless it is the higher."""
        trials = self.bad + self.good
        allowed = np.broadcast_to(np.clip(self.allowed, 1e-15, 1 - 1e-15), trials.shape)
        is_over = self.bad > allowed * trials
        bad, good, trials, allowed = self.bad[is_over], self.good[is_over], trials[is_over], allowed[is_over]
        of_bad = bad * np.log(bad / (trials * allowed))
        of_good = good * np.log(good.clip(1e-300) / (trials * (1 - allowed)))
        evidence = np.zeros(is_over.shape)
        evidence[is_over] = of_bad + of_good
        return evidence


def critical_spans(floor: Floor, window_minutes: int) -> list[int]:
    if floor.definition.needs_whole_window:
        return [window_minutes]
    return [*(span for span in _DOUBLING_SPANS if span < window_minutes), window_minutes]


def warning_spans(floor: Floor, window_minutes: int) -> list[int]:
    """Also longer ones than the window, in which a small fall at low volume can show."""
    longer = [] if floor.definition.needs_whole_window else _SPANS_BEYOND_WINDOW
    return [*critical_spans(floor, window_minutes), *(span for span in longer if span > window_minutes)]


def counts_over(window: WindowScores, floor: Floor, ages: Ages) -> Counts:
    return window.sample_of(ages).counts_for(floor.metric)


def trials_of(floor: Floor, counts: Counts, *, days: Array | float) -> Trials:
    sample = formulas(floor.metric).binomial(counts, days=days)
    hits, misses = sample.hits.squeeze(-1), sample.misses.squeeze(-1)
    share = sample.to_share(floor.limit).squeeze(-1)
    if floor.is_ceiling:
        return Trials(bad=hits, good=misses, allowed=share)
    return Trials(bad=misses, good=hits, allowed=1 - share)


def weigh(window: WindowScores, floor: Floor, *, dispersion: dict[int, Array]) -> Evidence:
    """For the critical alert. `dispersion` is by span."""
    expected, by_span = expected_coverage(window), {}
    for minutes in critical_spans(floor, window.minutes):
        counts = counts_over(window, floor, last(minutes))
        is_fair_sample = order_is_random(window) and minutes == window.minutes
        if labels_may_lag(window, floor) and not is_fair_sample:
            counts = with_benefit_of_doubt(counts, floor, coverage=expected)
        by_span[minutes] = trials_of(floor, counts, days=minutes / DAY_MINUTES).evidence() / dispersion[minutes]
    return Evidence.strongest(by_span)


def labels_may_lag(window: WindowScores, floor: Floor) -> bool:
    return floor.definition.needs is not Needs.NO_LABELS and window.options.guarded and not window.options.by_label


def order_is_random(window: WindowScores) -> bool:
    """Whether labels are known to take as long for one outcome as for the other."""
    delays = window.lookback.delays
    return delays is not None and not delays.skewed


def expected_coverage(window: WindowScores) -> Array:
    """[..., slice, side]: the share of rows that will have a label in the end."""
    return np.asarray(np.fmax(window.guards.unsettled.settled_coverage, window.counts.rows.coverage))


def with_benefit_of_doubt(counts: Counts, floor: Floor, *, coverage: Array) -> Counts:
    """With the labels that are still to come taken to favour the model, so that their order can't matter."""
    rows, metric = counts.rows, floor.definition
    if not rows.unlabeled.any():
        return counts
    to_come = (coverage * rows.valid - rows.labeled).clip(0)

    def merit(outcome: Outcome) -> float:
        raises_by = metric.hits.get(outcome, 0) - metric.misses.get(outcome, 0)
        return -raises_by if floor.is_ceiling else raises_by

    return counts.with_more_rows(
        {
            max(Outcome.TP, Outcome.FP, key=merit): to_come[..., Side.FLAGGED],
            max(Outcome.FN, Outcome.TN, key=merit): to_come[..., Side.UNFLAGGED],
        }
    )
