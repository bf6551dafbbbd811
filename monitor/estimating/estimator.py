"""Gathers what the counts and the scores say of each age, and estimates each window from it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from monitor.estimating.ages import Blocks
from monitor.estimating.eventual import eventual_counts
from monitor.estimating.lesson import Answer, Lesson
from monitor.estimating.outstanding import Evidence, Further, Outstanding
from monitor.estimating.pace import Pace
from monitor.scoring.arrays import Array, ratio
from monitor.scoring.counts import Confusion, Plane, rule_slices
from monitor.scoring.lookback import Counted, ScoringOptions
from monitor.times import Span, clip_spans, merge_spans, minutes_in

FEWEST_SETTLED_ROWS, FEWEST_SETTLED_POSITIVES = 200, 20

_MOST_SERIES = 256
_SERIES_AT_ONCE = 32
_DRAWS, _FEWEST_DRAWS = 400, 41
_DRAWN_CELLS = 2_000_000


@dataclass(frozen=True)
class Eventual:
    """One window's counts once its labels are in."""

    draws: Confusion
    """[draw, estimated slice, ...]. The first is the likeliest."""
    is_blind: bool
    """The labels that have come for a tenth or more of it say nothing of the rest."""
    unfamiliar_share: Array
    """[estimated slice]: of the rows, on the side that has the most, those with scores that no settled row had."""


@dataclass(frozen=True, kw_only=True)
class Estimator:
    """For one moment."""

    options: ScoringOptions
    lesson: Lesson
    pace: Pace | None
    counts: Counted
    scores: Callable[[Span], Array]
    """Rows as [slice, decision, score bin]."""
    span: Span
    """The minutes that both of those hold, up to now."""
    stalled: Sequence[Span]
    """Minutes whose predictions lack labels that were due."""
    windows: Mapping[str, int]

    @cached_property
    def _blocks(self) -> Blocks:
        start, now = self.span
        cuts = [*self.windows.values(), self.lesson.settled_after, self.options.lag_minutes]
        cuts += [now - minute for span in self.stalled for minute in span]
        return Blocks(now=now, depth=now - start, cuts=cuts)

    @cached_property
    def _is_stalled(self) -> Array:
        """[block]"""
        return np.array([any(a < end and start < b for a, b in self.stalled) for start, end in self._blocks.spans])

    @cached_property
    def _is_assumed(self) -> Array:
        """[block]: whether its unlabeled rows are counted as negatives."""
        return self._blocks.older_than(self.options.lag_minutes) & self.options.assumes_negatives

    @cached_property
    def _is_settled(self) -> Array:
        return self._blocks.older_than(self.lesson.settled_after) & ~self._is_stalled

    @cached_property
    def settled(self) -> Confusion:
        nothing = self.counts.confusion((0, 0))
        spans = (span for span, is_settled in zip(self._blocks.spans, self._is_settled, strict=True) if is_settled)
        each = (self.counts.confusion(span).array for span in merge_spans(list(spans)))
        return Confusion(nothing.layout, sum(each, nothing.array))

    @cached_property
    def slices(self) -> Array:
        """Those that are estimated: the whole model first, and the largest segment values. Maybe none."""
        rows = self.settled.counts().rows
        labeled = rows.labeled.sum(-1)
        has_enough = (labeled >= FEWEST_SETTLED_ROWS) & (rows.positives >= FEWEST_SETTLED_POSITIVES)
        has_enough[list(rule_slices(self.options.rules))] = False
        largest_first = np.argsort(-labeled, kind="stable")
        most = max(_MOST_SERIES // self.options.layout.classes, 1)
        return np.asarray(largest_first[has_enough[largest_first]][:most])

    def is_spoilt(self, window: str) -> bool:
        """Whether it holds rows that were assumed negative for want of labels that stalled."""
        return bool((self._is_stalled & self._is_assumed & ~self._blocks.older_than(self.windows[window])).any())

    def eventual(self, window: str) -> Eventual:
        """There must be `slices`. The same counts give the same draws."""
        now, minutes = self._blocks.now, self._unsettled_minutes(self.windows[window])
        further, random = self._further_within(minutes), np.random.default_rng(1)
        so_far = self.counts.confusion((now - self.windows[window], now)).of_slice(self.slices)
        unfamiliar = np.concatenate([one.unfamiliar_share(minutes) for one in self._outstanding])
        return Eventual(
            draws=eventual_counts(so_far, self.settled.of_slice(self.slices), further, random),
            is_blind=minutes_in(clip_spans(list(self.stalled), now - minutes, now)) >= self.windows[window] / 10,
            unfamiliar_share=unfamiliar.reshape(len(self.slices), -1).max(-1),
        )

    @cached_property
    def _further_within(self) -> Callable[[int], Further]:
        """Where labels are prompt, all windows wait for the same rows."""
        draws = int(np.clip(_DRAWN_CELLS // (len(self.slices) * self.options.layout.size), _FEWEST_DRAWS, _DRAWS))
        outstanding = self._outstanding

        @cache
        def further(minutes: int) -> Further:
            random = np.random.default_rng(0)
            parts = [one.further(minutes, random, draws=draws) for one in outstanding]
            return Further(*(np.hstack(rows) for rows in zip(*parts, strict=True)))

        return further

    def _unsettled_minutes(self, window_minutes: int) -> int:
        """The part of a window that may still get labels."""
        (unsettled,) = np.nonzero(~self._is_settled)
        return min(window_minutes, int(self._blocks.bounds[max(unsettled, default=0) + 1]))

    @cached_property
    def _outstanding(self) -> list[Outstanding]:
        classes, lesson = self.options.layout.classes, self.lesson
        decision = np.tile(np.arange(classes), len(self.slices))
        side = decision * (not self.options.layout.multiclass)
        right, wrong, unlabeled = self._rows_by_block()
        mix, come = self._mix(fallback=lesson.mix[side]), self._come()
        pace_labels = self.pace.labels.max(-1) if self.pace else np.zeros(len(lesson.labeled))
        log_odds, is_unfamiliar = lesson.log_odds, lesson.is_unfamiliar
        found = []
        for first in range(0, len(side), _SERIES_AT_ONCE):
            some = slice(first, first + _SERIES_AT_ONCE)
            evidence = Evidence(
                labeled=np.stack([right[some], wrong[some]], axis=-1),
                unlabeled=unlabeled[some],
                mix=mix[some],
                log_odds=log_odds[side[some]],
                is_unfamiliar=is_unfamiliar[side[some]],
                come=come[side[some]],
                pace_labels=pace_labels[side[some]],
                is_settled=self._is_settled,
                in_pairs=not self.options.layout.multiclass,
            )
            longest = self._unsettled_minutes(max(self.windows.values()))
            found.append(Outstanding(evidence, self._blocks, longest_window=longest))
        return found

    def _rows_by_block(self) -> Array:
        """The right, the wrong and the unlabeled rows, each as [series, block]."""
        by_block = []
        for span in self._blocks.spans:
            confusion = self.counts.confusion(span).of_slice(self.slices)
            labeled = confusion.labeled(Plane.ROWS)
            right = np.diagonal(labeled, axis1=-2, axis2=-1)
            by_block.append([right, labeled.sum(-1) - right, confusion.unlabeled(Plane.ROWS)])
        rows = np.moveaxis(np.array(by_block), 0, -1).reshape(3, -1, len(by_block))
        return np.asarray(rows * ~(self._is_stalled & self._is_assumed))

    def _mix(self, *, fallback: Array) -> Array:
        """[series, block, bin]. A block that the sample of scores has missed is like the next older one."""
        by_block = []
        for span in reversed(self._blocks.spans):
            rows = self.scores(span)[self.slices].reshape(fallback.shape)
            in_all = rows.sum(-1, keepdims=True)
            fallback = np.where(in_all > 0, ratio(rows, in_all), fallback)
            by_block.append(fallback)
        return np.stack(by_block[::-1], axis=1)

    def _come(self) -> Array:
        """[side, block, answer]"""
        come = np.full((len(self.lesson.labeled), len(self._is_stalled), len(Answer)), np.nan)
        if self.pace:
            come = self.pace.come(self._blocks.bounds, now=self._blocks.now)
        come[:, self._is_stalled] = np.nan
        come[:, self._is_assumed] = 1
        return come
