"""How many rows came, against the same time in the last weeks."""

from collections.abc import Sequence

import numpy as np

from monitor.scoring.arrays import Array, ratio
from monitor.signals.episodes import SHORTEST_ALERT, STILL_COMING, Look, shortest
from monitor.signals.memory import Episode, Normal
from monitor.signals.series import DAY, HOUR, SPANS, USUAL_WEEKS, WEEK, Series

_MOST_EVIDENCE = 200  # Beyond this many rows, more say little: real traffic wanders by a share of itself.
_SLACKS_IN_A_PAUSE = 16
_TRIMS_IN_A_SPAN = 6
_BACK_AT = 0.5
_ROWS_TO_BE_BACK = 14
_WORTH_EXPLAINING = 3  # Nats.
_MADE_UP_SHARE = 0.75
_TIME_TO_MAKE_UP = 4  # Times the episode's length.


class Volume:
    """Predictions."""

    far_fewer = 0.25
    weeks_until_normal = 1
    restarts: Sequence[int] = ()

    def __init__(self, series: Series) -> None:
        self.series = series

    def typical(self, steps: Array, normal: Normal, spans: Array) -> Array:
        """[step, span]"""
        return _in_past_weeks(self.series, steps, spans, normal)

    def _at_least(self, steps: Array, normal: Normal) -> Array:
        """[step, span]. Rows may come an hour sooner or later than ever, and a batch by a share of its period."""
        pause = self.series.usual_pause(normal.until)
        slack, trim = max(pause // _SLACKS_IN_A_PAUSE, HOUR), np.minimum(SPANS, pause) // _TRIMS_IN_A_SPAN
        return _in_past_weeks(self.series, steps, SPANS, normal, slack=slack, trim=trim)

    def look(self, steps: Array, normal: Normal) -> Look:
        came, usual = self._came(steps), self._due(steps, normal)
        return Look(
            evidence=_evidence(came, usual),
            distance=np.zeros(came.shape),
            matters=came < self.far_fewer * usual,
            is_grave=came == 0,
            is_silent=came == 0,
        )

    def is_back(self, steps: Array, normal: Normal, episode: Episode) -> Array:
        came, usual = self._came(steps), self._due(steps, normal)
        is_enough = np.maximum(usual, came / _BACK_AT) >= _ROWS_TO_BE_BACK
        is_enough &= (SPANS >= SHORTEST_ALERT) & (steps[:, None] - SPANS >= episode.onset)
        has_outlived_its_past = np.isnan(usual).all(1) & (self.series.total(steps - DAY, steps) >= _ROWS_TO_BE_BACK)
        return np.asarray(shortest(is_enough, came >= _BACK_AT * usual) | has_outlived_its_past)

    def lasting(self, episode: Episode) -> int:
        return max(self.weeks_until_normal * WEEK, 3 * self.series.usual_pause(episode.onset))

    def is_alive(self, start: Array, end: Array) -> Array:
        return self.series.total(start, end) >= STILL_COMING

    def made_up_at(self, episode: Episode) -> int | None:
        """The step by which most of the rows that an ended episode lacked had come after all."""
        onset, ended, series = episode.onset, episode.ended or 0, self.series
        steps = np.arange(ended, min(onset + _TIME_TO_MAKE_UP * (ended - onset), series.end) + 1)
        weeks_before = WEEK * np.ceil((steps - onset) / WEEK).astype(int)
        missing = series.total(onset - weeks_before, steps - weeks_before) - series.total(onset, steps)
        is_made_up = missing <= (1 - _MADE_UP_SHARE) * missing[:1]
        return int(steps[is_made_up.argmax()]) if is_made_up.any() else None

    def _came(self, steps: Array) -> Array:
        return self.series.total(steps[:, None] - SPANS, steps[:, None])

    def _due(self, steps: Array, normal: Normal) -> Array:
        return self._at_least(steps, normal)


class LabelVolume(Volume):
    """Labels. A model that gets worse finds fewer positives too, so only a far deeper fall is a stall."""

    far_fewer = 0.1
    weeks_until_normal = 4

    def __init__(self, series: Series, *, waited: Series, predictions: Sequence[Series]) -> None:
        """`waited` has the sum of the labels' delays, in steps. `predictions` are the sides that they are for."""
        super().__init__(series)
        self._waited, self._predictions = waited, predictions

    def mean_delay(self, before: int) -> int:
        start = before - USUAL_WEEKS * WEEK
        return int(ratio(self._waited.total(start, before), self.series.total(start, before), otherwise=0))

    def _due(self, steps: Array, normal: Normal) -> Array:
        """No label is due for a prediction that was never made."""
        usual = self._at_least(steps, normal)
        is_low = _evidence(self._came(steps), usual) > _WORTH_EXPLAINING
        if not is_low.any():
            return usual
        made = np.ones(usual.shape)
        for side in self._predictions:
            for ends in (steps, steps - self.mean_delay(normal.until)):
                expected = _in_past_weeks(side, ends, SPANS, normal)
                made = np.minimum(made, ratio(side.total(ends[:, None] - SPANS, ends[:, None]), expected, otherwise=1))
        return np.where(is_low & (made < _BACK_AT), usual * made, usual)


def _in_past_weeks(
    series: Series, steps: Array, spans: Array, normal: Normal, *, slack: int = 0, trim: Array | int = 0
) -> Array:
    """[step, span]: each week gives its fewest rows within the slack, and of the weeks it is the lower median.

    `trim` is cut from both ends of each span, or one of a whole period would always hold a batch.
    The steps must be consecutive. It is NaN where no week is normal.
    """
    nearest = max((int(steps[0]) // DAY * DAY - normal.until) // WEEK, 0) + 1
    weeks = np.arange(nearest, nearest + USUAL_WEEKS)
    ends = (np.arange(steps[0] - slack, steps[-1] + slack + 1) - WEEK * weeks[:, None])[..., None]
    rows = np.where(normal.holds(ends - spans, ends), series.total(ends - spans + trim, ends - trim), np.nan)
    by_week = np.sort(_running_minimum(rows, width=2 * slack + 1), axis=0)
    middle = (np.count_nonzero(~np.isnan(by_week), axis=0) - 1) // 2
    return np.asarray(np.take_along_axis(by_week, middle.clip(0)[None], axis=0)[0])


def _running_minimum(array: Array, *, width: int) -> Array:
    """Along the second axis."""
    covered = 1
    while covered < width:
        shift = min(covered, width - covered)
        array, covered = np.minimum(array[:, shift:], array[:, :-shift]), covered + shift
    return array


def _evidence(came: Array, usual: Array) -> Array:
    """The Poisson log-likelihood ratio of a fall."""
    share = ratio(came, usual, otherwise=1).clip(1e-9, 1)
    return np.asarray(np.nan_to_num(usual / (1 + usual / _MOST_EVIDENCE)) * (1 - share + share * np.log(share)))
