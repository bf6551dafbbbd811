"""How many of the unlabeled rows will be labeled right, and how many wrong.

A *series* is the rows of one slice that got one decision. Each ends as right, wrong or never labeled. One that is still
unlabeled at some age is the likelier to be wrong, the slower wrong answers come and the sooner right ones do.
"""

from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from monitor.estimating import drift
from monitor.estimating.ages import Blocks
from monitor.estimating.lesson import Answer
from monitor.scoring.arrays import Array, ratio
from monitor.scoring.counts import NEGATIVE_CLASS, POSITIVE_CLASS

_PACE_WANDERS = 0.1  # By about this share of itself, from one day to the next.
_NO_OFFSET = len(drift.OFFSETS) // 2
_TINY = 1e-4
_COMPLETE = 0.97
_ALIKE_AFTER_A_DAY = 0.8  # How the errors of the periods' offsets are taken to be correlated.
_UNFAMILIAR_DOUBT = 2.0  # In log-odds.
_NORMAL_SCORES = np.linspace(-4, 4, 161)
_NORMAL_SHARES = np.array([NormalDist().cdf(score) for score in _NORMAL_SCORES])


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """Of some series."""

    labeled: Array
    """[series, block, answer]"""
    unlabeled: Array
    """[series, block]"""
    mix: Array
    """[series, block, bin]: how all its rows divide by score."""
    log_odds: Array
    """[series, bin]: of a wrong decision, but for a constant."""
    is_unfamiliar: Array
    """[series, bin]"""
    come: Array
    """[series, block, answer]: the share of such labels that should be in. NaN where that can't be known."""
    pace_labels: Array
    """[series]: how many labels that rests on."""
    is_settled: Array
    """[block]"""
    in_pairs: bool
    """Whether each two series are the sides of one slice."""


class Further(NamedTuple):
    """Rows, as [draw, series]. The first draw is the likeliest course, and is free of chance."""

    right: Array
    wrong: Array


class Outstanding:
    def __init__(self, evidence: Evidence, blocks: Blocks, *, longest_window: int) -> None:
        self._evidence, self._blocks, self._longest_window = evidence, blocks, longest_window
        self._is_settled = evidence.is_settled
        self._right, self._wrong = (evidence.labeled[..., answer, None] for answer in Answer)
        self._unlabeled = evidence.unlabeled[..., None]
        self._rows = self._right + self._wrong + self._unlabeled

    def _of_settled(self, by_block: Array) -> Array:
        return np.asarray(by_block[:, self._is_settled].sum(1, keepdims=True))

    @cached_property
    def _ever_labeled(self) -> Array:
        """[series, 1, 1]: the share of rows that get a label in the end. Without settled rows, all do."""
        due = np.nan_to_num(self._evidence.come, nan=1).clip(0.5)
        labels = self._of_settled((self._evidence.labeled / due).sum(-1, keepdims=True))
        return ratio(labels, self._of_settled(self._rows), otherwise=1).clip(max=1 - _TINY)

    @cached_property
    def _come(self) -> Array:
        """Where the pace is unknown, a block that has its usual share of labels has them all."""
        is_complete = self._right + self._wrong >= _COMPLETE * self._ever_labeled * self._rows
        come = self._evidence.come
        return np.where(np.isnan(come) & (is_complete | self._is_settled[:, None]), 1, come)

    @cached_property
    def _share_wrong(self) -> Array:
        """[series, block, offset]. At an offset of 0, the settled blocks have as many wrong rows as they really do."""
        evidence, labeled = self._evidence, self._right + self._wrong
        by_bin = self._of_settled(evidence.mix * labeled)[:, 0]
        wrong, odds = self._of_settled(self._wrong)[:, 0], evidence.log_odds
        for _ in range(8):  # Newton's method, with the whole model's odds as a weak prior.
            share, shift = _logistic(odds), (odds - evidence.log_odds)[:, :1]
            slope = (by_bin * share * (1 - share)).sum(-1, keepdims=True) + 1
            odds = odds + ((wrong - (by_bin * share).sum(-1, keepdims=True) - shift) / slope).clip(-1, 1)
        share = (evidence.mix @ _logistic(odds[..., None])).clip(1e-9, 1 - 1e-9)
        return _logistic(np.log(share / (1 - share)) + drift.OFFSETS)

    @cached_property
    def _fates(self) -> tuple[Array, Array, Array]:
        """[series, block, offset]: the chances that a row is unlabeled now, and in the end right, wrong or still so."""
        right, wrong = (np.nan_to_num(self._come[..., answer, None]) for answer in Answer)
        labeled, share = self._ever_labeled, self._share_wrong
        return labeled * (1 - share) * (1 - right), labeled * share * (1 - wrong), 1 - labeled

    @cached_property
    def _offsets(self) -> Array:
        """[series, period, offset]: the posterior."""
        share, blocks, is_known = self._share_wrong, self._blocks, ~np.isnan(self._come[..., :1])
        by_block = (
            self._wrong * np.log(share) + self._right * np.log1p(-share) + self._unlabeled * np.log(sum(self._fates))
        )
        log_likelihood = blocks.by_period(by_block * is_known)

        # However many rows there are, they say no more than the pace is sure, or than the grid can tell apart.
        still_due = 1 - np.nan_to_num(self._come).max(-1, keepdims=True)
        pace_doubt = still_due**2 * (_PACE_WANDERS**2 + 1 / (self._evidence.pace_labels[:, None, None] + 1))
        information = self._information * is_known
        doubt = blocks.by_period(information * pace_doubt)
        doubt += blocks.by_period(information) * (drift.SPACING[log_likelihood.argmax(-1)][..., None] / 3) ** 2
        newest = blocks.periods_within(self._longest_window)
        return drift.posterior(
            log_likelihood / (1 + doubt), blocks.period_days, newest=newest, in_pairs=self._evidence.in_pairs
        )

    @cached_property
    def _information(self) -> Array:
        """[series, block, 1]: about how many rows of the rarer answer the labels so far stand for."""
        share = self._share_wrong[..., _NO_OFFSET, None]
        due = np.nan_to_num(self._come).max(-1, keepdims=True)
        expected = self._rows * self._ever_labeled * due * share * (1 - share)
        return np.asarray(
            np.maximum(expected, ratio(self._right * self._wrong, self._right + self._wrong, otherwise=0))
        )

    @cached_property
    def _further(self) -> tuple[Array, Array]:
        """[series, block, offset]: the right and the wrong rows that are expected among the unlabeled."""
        right, wrong, never = self._fates
        unlabeled = self._unlabeled / (right + wrong + never)
        # Without a pace, labels only top each answer up to what the scores lead one to expect.
        in_the_end = self._rows * self._ever_labeled
        to_come = (in_the_end - self._right - self._wrong).clip(0)
        topping_up = (in_the_end * self._share_wrong - self._wrong).clip(0, to_come)
        is_known = ~np.isnan(self._come[..., :1])
        further_right = np.where(is_known, unlabeled * right, to_come - topping_up)
        return further_right, np.where(is_known, unlabeled * wrong, topping_up)

    def unfamiliar_share(self, minutes: int) -> Array:
        """[series]: of the window's unlabeled rows, those with scores that no settled row had."""
        evidence = self._evidence
        unlabeled = evidence.unlabeled * ~self._blocks.older_than(minutes)
        unfamiliar = (evidence.mix * evidence.is_unfamiliar[:, None]).sum(-1)
        return ratio((unlabeled * unfamiliar).sum(-1), unlabeled.sum(-1), otherwise=0)

    def further(self, minutes: int, random: np.random.Generator, *, draws: int) -> Further:
        """For the window of so many minutes."""
        blocks, (right, wrong) = self._blocks, self._further
        offsets = self._draw_offsets(minutes, random, draws=draws)
        by_period = (
            blocks.by_period(rows, within=minutes)
            for rows in (right, wrong, ratio(wrong**2, self._unlabeled, otherwise=0))
        )
        right, wrong, squares = (_interpolate(offsets, drift.OFFSETS, rows).sum(-1) for rows in by_period)
        unlabeled = (self._evidence.unlabeled * ~blocks.older_than(minutes)).sum(-1)

        # Rows of unlike chances vary less than as many alike: as little as fewer rows with a greater chance.
        trials = np.ceil(ratio(wrong**2, squares, otherwise=0) - 1e-6).clip(0, unlabeled)
        drawn_wrong = random.binomial(trials.astype(int), ratio(wrong, trials, otherwise=0).clip(0, 1))
        share_right = ratio(right, unlabeled - wrong, otherwise=0).clip(0, 1)
        drawn_right = random.binomial((unlabeled - drawn_wrong).astype(int), share_right)
        return Further(np.vstack([right[:1], drawn_right[1:]]), np.vstack([wrong[:1], drawn_wrong[1:]]))

    def _offset_for_usual_positives(self, minutes: int) -> Array:
        """[series, 1]: what gives a window the settled share of positives, whatever its scores say.

        Scores that all fall may mean fewer positives, or the same positives and a fault. Only labels can tell.
        """
        wrong = self._rows * self._share_wrong
        unflagged, flagged = slice(NEGATIVE_CLASS, None, 2), slice(POSITIVE_CLASS, None, 2)
        positives = wrong[unflagged] + self._rows[flagged] - wrong[flagged, :, ::-1]
        rows, in_window = self._rows[unflagged] + self._rows[flagged], ~self._blocks.older_than(minutes)
        usual = ratio(self._of_settled(positives)[..., _NO_OFFSET], self._of_settled(rows)[..., 0], otherwise=0)
        surplus = positives[:, in_window].sum(1) - usual * rows[:, in_window].sum(1)
        offset = drift.OFFSETS[abs(surplus).argmin(-1)]
        return np.stack([offset, -offset], axis=-1).reshape(-1, 1)

    def _fault_shares(self, random: np.random.Generator, *, draws: int) -> Array:
        """[draw, series, 1]: how much of that offset holds. In half the draws it is none."""
        return np.repeat(random.uniform(-1.2, 1.2, (draws, len(self._rows) // 2, 1)).clip(0), 2, axis=1)

    def _draw_offsets(self, minutes: int, random: np.random.Generator, *, draws: int) -> Array:
        """[draw, series, period]. The first draw has the medians."""
        posterior = self._offsets[:, : self._blocks.periods_within(minutes)]
        scores = random.standard_normal((draws, *posterior.shape[:2]))
        for period in range(1, scores.shape[-1]):
            alike = _ALIKE_AFTER_A_DAY ** self._blocks.period_days[period]
            scores[..., period] = alike * scores[..., period - 1] + np.sqrt(1 - alike**2) * scores[..., period]
        # What was learned is in doubt too, the more for rare errors, or for scores that it has not met.
        rarer = np.minimum(self._of_settled(self._right), self._of_settled(self._wrong))[:, 0]
        in_window = (self._information[..., 0] * ~self._blocks.older_than(minutes)).sum(-1, keepdims=True)
        doubt = np.hypot(
            1 / np.sqrt(rarer + in_window + 1), _UNFAMILIAR_DOUBT * self.unfamiliar_share(minutes)[:, None]
        )
        errors = doubt * random.standard_normal((draws, len(doubt), 1))
        if self._evidence.in_pairs:
            to_usual = self._offset_for_usual_positives(minutes)
            errors += to_usual / (1 + in_window * to_usual**2) * self._fault_shares(random, draws=draws)
        scores[0] = errors[0] = 0
        shares = np.interp(scores, _NORMAL_SCORES, _NORMAL_SHARES)
        return np.asarray(_interpolate(shares, posterior.cumsum(-1) - posterior / 2, drift.OFFSETS) + errors)


def _logistic(log_odds: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-log_odds)))


def _interpolate(at: Array, known: Array, values: Array) -> Array:
    """`np.interp` for each curve. `at` is [draw, series, period], and the others [series, period, point]."""
    known, values = np.broadcast_arrays(known, values)
    apart = 100.0 * np.arange(at[0].size).reshape(at[0].shape)  # Lays the curves end to end.
    within = at.clip(known[..., 0], known[..., -1])
    return np.asarray(np.interp(within + apart, (known + apart[..., None]).ravel(), values.ravel()))
