"""How rows divide between some cells, against what is usual for that hour of the week."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from monitor.scoring.arrays import Array, ratio
from monitor.signals.episodes import STILL_COMING, Look, shortest
from monitor.signals.memory import Episode, Normal
from monitor.signals.series import DAY, HOUR, SPANS, USUAL_WEEKS, WEEK, Series

SAMPLED_ROWS_AN_HOUR = 500
"""As many of a busy table's older rows as are read for their scores."""

_MOST_SURPRISE = 50
_STILL_FLAGGING = 3  # Rows in half a week.
_BURST_ROWS, _RARE = 25, 0.2
_MOST_ROWS = 20_000  # More say little: real shares wander.
_RHYTHM_ROWS = 30  # An hour's own share counts as much as the day's once it rests on this many rows of the cell.
_EVIDENCE_TO_BE_BACK = 40
_BACK_AT = 0.25  # Of the episode's distance, which grows with the square of the move.
_WEEK_HOURS = WEEK // HOUR


class Shares(NamedTuple):
    seen: Array
    """[..., cell]. NaN without rows."""
    usual: Array
    """The same, and NaN without a past."""
    rows: Array
    """As many as the evidence counts."""
    dispersion: float = 1
    """How many times more the past hours varied than independent rows would."""

    @property
    def distance(self) -> Array:
        return _divergence(self.seen, self.usual)

    @property
    def odds_ratio(self) -> Array:
        """[..., cell]: the greater odds over the lesser."""
        seen, usual = self.seen * (1 - self.usual), self.usual * (1 - self.seen)
        return ratio(np.maximum(seen, usual), np.minimum(seen, usual), otherwise=np.inf)

    def discounted(self) -> Shares:
        """For bursts. They make rows less than independent, and a few of them are no rise of a rare cell."""
        burst = ratio(_BURST_ROWS, self.rows, otherwise=0)[..., None] * (self.usual < _RARE)
        seen = self.seen - (self.seen - self.usual).clip(0, burst)
        return Shares(seen / seen.sum(-1, keepdims=True), self.usual, self.rows / self.dispersion)


class _Past(NamedTuple):
    shares: Array
    """[hour of the week, cell]"""
    rows: float
    """That they rest on. None count before a whole day has passed."""
    dispersion: float


class Mix:
    """Each kind says how much of a move matters."""

    fewest_rows = 150
    """In fewer, one burst of like rows would be a shift."""
    rarest = 1e-3
    """No cell is taken to be usually rarer, or a handful of rows in it would be overwhelming evidence."""

    def __init__(self, series: Series, *, restarts: Sequence[int] = ()) -> None:
        self.series, self.restarts = series, restarts

    def matters(self, shares: Shares) -> Array:
        raise NotImplementedError

    def evidence(self, shares: Shares) -> Array:
        """Each further cell adds half a nat by chance. Taking that off the root keeps the tail as it is for two."""
        further_cells = shares.seen.shape[-1] - 2
        return np.asarray((np.sqrt(shares.rows * shares.distance) - np.sqrt(further_cells / 2)).clip(0) ** 2)

    def is_grave(self, shares: Shares) -> Array:
        return np.zeros(shares.rows.shape, bool)

    def most_rows(self, spans: Array) -> Array:
        return np.full(spans.shape, _MOST_ROWS)

    def shares(self, steps: Array, normal: Normal, spans: Array = SPANS) -> Shares:
        """[step, span]. The steps must be consecutive."""
        ends, starts = steps[:, None], steps[:, None] - spans
        by_hour, past_rows, dispersion = self._past(normal)
        each = np.arange(starts.min(), ends.max())
        expected = Series(
            int(each[0]), self.series.total(each, each + 1)[:, None] * by_hour[each // HOUR % _WEEK_HOURS]
        )
        rows = self.series.total(starts, ends)
        counted = np.minimum(rows, self.most_rows(spans))
        return Shares(
            seen=ratio(self.series.between(starts, ends), rows[..., None]),
            usual=ratio(expected.between(starts, ends), rows[..., None] if past_rows else 0),
            rows=np.where(rows >= self.fewest_rows, ratio(counted * past_rows, counted + past_rows, otherwise=0), 0),
            dispersion=dispersion,
        )

    def look(self, steps: Array, normal: Normal) -> Look:
        shares = self.shares(steps, normal)
        evidence, distance = np.nan_to_num(self.evidence(shares.discounted())), np.nan_to_num(shares.distance)
        is_silent = np.zeros(evidence.shape, bool)
        return Look(evidence, distance, self.matters(shares), self.is_grave(shares), is_silent)

    def is_back(self, steps: Array, normal: Normal, episode: Episode) -> Array:
        shares = self.shares(steps, normal)
        is_enough = (shares.rows * episode.distance >= _EVIDENCE_TO_BE_BACK) | (shares.rows >= _MOST_ROWS / 4)
        is_enough |= (SPANS == WEEK) & (shares.rows > 0)  # A small model never has more.
        is_near = (shares.distance < _BACK_AT * episode.distance) & ~self.matters(shares)
        return shortest(is_enough & (steps[:, None] - SPANS >= episode.onset), is_near)

    def lasting(self, episode: Episode) -> int:
        return max(WEEK, 3 * self.series.usual_pause(episode.onset))

    def is_alive(self, start: Array, end: Array) -> Array:
        return self.series.total(start, end) >= STILL_COMING

    def _past(self, normal: Normal) -> _Past:
        last_hour = normal.until // HOUR
        hours = np.arange(last_hour - USUAL_WEEKS * _WEEK_HOURS, last_hour)
        starts, ends = hours * HOUR, (hours + 1) * HOUR
        rows = self.series.between(starts, ends) * normal.holds(starts, ends)[:, None]
        by_weekday = np.roll(rows.reshape(USUAL_WEEKS, _WEEK_HOURS, -1).sum(0), hours[0], axis=0).reshape(7, 24, -1)
        by_hour, in_all = by_weekday.sum(0), by_weekday.sum((0, 1))
        shares = ((in_all + 0.5) / (in_all.sum() + 1)).clip(self.rarest)
        for finer in (by_hour, by_weekday):
            imagined = _RHYTHM_ROWS / np.minimum(shares, 1 - shares).clip(self.rarest)
            shares = ((finer + imagined * shares) / (finer.sum(-1, keepdims=True) + imagined)).clip(self.rarest)
        shares = (shares / shares.sum(-1, keepdims=True)).reshape(_WEEK_HOURS, -1)
        is_enough = normal.until - normal.since >= DAY
        return _Past(shares, float(in_all.sum()) * is_enough, self._dispersion(rows, shares[hours % _WEEK_HOURS]))

    def _dispersion(self, rows: Array, usual: Array) -> float:
        """Both are [hour, cell]. A few hours may have been a fault, so none counts for too much."""
        in_all = rows.sum(-1, keepdims=True)
        counted = np.minimum(in_all, self.most_rows(np.array(HOUR)))
        surprise = (counted * (ratio(rows, in_all, otherwise=0) - usual) ** 2 / usual).sum(-1) / (rows.shape[-1] - 1)
        mean = ratio(surprise.clip(max=_MOST_SURPRISE).sum(), np.count_nonzero(in_all), otherwise=1)
        return max(float(mean) - 0.1, 1)


class FlagRate(Mix):
    """Its cells are the unflagged rows and the flagged ones."""

    rarest = 1e-5

    def matters(self, shares: Shares) -> Array:
        return np.asarray(shares.odds_ratio[..., -1] >= 1.5)

    def is_grave(self, shares: Shares) -> Array:
        """Threefold, and surely more than twofold."""
        seen, usual = shares.seen[..., -1], shares.usual[..., -1]
        twofold = np.where(seen > usual, 2 * usual, usual / 2).clip(max=1 - self.rarest)
        is_sure = shares.rows * _divergence(shares.seen, np.stack([1 - twofold, twofold], axis=-1)) >= 5
        return np.asarray(((seen >= 3 * usual) | (3 * seen <= usual)) & is_sure)

    def is_alive(self, start: Array, end: Array) -> Array:
        return self.series.between(start, end)[..., -1] >= _STILL_FLAGGING


class InvalidRate(Mix):
    """Its cells are the valid rows and the invalid ones."""

    def matters(self, shares: Shares) -> Array:
        return np.asarray((shares.odds_ratio[..., -1] >= 2) & (shares.seen[..., -1] - shares.usual[..., -1] >= 0.1))

    def is_grave(self, shares: Shares) -> Array:
        """An invalid row is not flagged, so this is a threefold fall of the flags too."""
        return np.asarray(3 * shares.seen[..., 0] <= shares.usual[..., 0])

    def is_alive(self, start: Array, end: Array) -> Array:
        return self.series.between(start, end)[..., 0] >= STILL_COMING


class ClassMix(Mix):
    def matters(self, shares: Shares) -> Array:
        moves = abs(shares.seen - shares.usual)
        return np.asarray((moves.sum(-1) / 2 >= 0.1) | ((shares.odds_ratio >= 3) & (moves >= 0.02)).any(-1))


class ScoreSpread(Mix):
    """Its cells are ranges of scores, from the lowest."""

    fewest_rows = 300

    def evidence(self, shares: Shares) -> Array:
        """Most faults move all the scores one way, and a test for just that sees it sooner."""
        usual = shares.usual
        below = usual.cumsum(-1) - usual / 2
        height = np.log(below / (1 - below))
        height -= (usual * height).sum(-1, keepdims=True)
        one_way = shares.rows * (shares.seen * height).sum(-1) ** 2 / (usual * height**2).sum(-1) / 2
        return np.asarray(np.maximum(one_way, super().evidence(shares)))

    def matters(self, shares: Shares) -> Array:
        return np.asarray(shares.distance >= 0.025)  # A population stability index of about 0.05.

    def most_rows(self, spans: Array) -> Array:
        """Else the present would be held to a bar that was learned from far fewer rows."""
        return np.asarray((SAMPLED_ROWS_AN_HOUR * spans / HOUR).clip(SAMPLED_ROWS_AN_HOUR, _MOST_ROWS))


def _divergence(seen: Array, usual: Array) -> Array:
    """Kullback and Leibler's, in nats a row."""
    return np.asarray((seen * np.log(seen.clip(1e-12) / usual.clip(1e-12))).sum(-1).clip(0))
