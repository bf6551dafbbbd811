"""The guards: where a window's labels can't support a metric, it is hidden or provisional."""

from functools import cached_property

import numpy as np

from monitor.results.windows import InvalidReason
from monitor.scoring.arrays import Array, ratio
from monitor.scoring.catalog import Needs, metric_named
from monitor.scoring.counts import Plane, of_whole_model
from monitor.scoring.lookback import EVERYTHING, Ages, Lookback, ScoringOptions, Unmatched
from monitor.scoring.one_sided import OneSided
from monitor.scoring.unsettled import Unsettled

_MANY_ROWS = 20
_MANY_SHARE = 0.2
_MANY_REPEATS = 10
_MANY_REPEATS_SHARE = 0.01


class Guards:
    """For one window. Masks are [..., slice]."""

    def __init__(self, options: ScoringOptions, lookback: Lookback, ages: Ages, of_class: int | None) -> None:
        self._options, self._lookback, self._minutes = options, lookback, ages.oldest - ages.newest
        self._ages, self._window = ages, lookback.counts(ages)
        self._counts = self._window.counts(of_class)
        self._nowhere = np.zeros(self._counts.rows.total.shape, bool)
        self.one_sided = OneSided(options, lookback, self._window, self._counts, of_class)
        self.unsettled = Unsettled(options, lookback, self._counts.rows, of_class)

    def hidden(self, metric: str) -> Array:
        """Where this metric would be wrong."""
        definition = metric_named(metric)
        hidden = self._hidden[definition.needs]
        return hidden | self.lacks_amounts if definition.by_amount else hidden

    def provisional(self, metric: str) -> Array:
        """Where it may be."""
        return self._provisional[metric_named(metric).needs]

    @cached_property
    def _hidden(self) -> dict[Needs, Array]:
        unusable = self._nowhere | self.no_labels | self.unknown_labels | bool(self.broken_joins)
        flagged_labels, all_labels = self.one_sided.masks if self._options.guarded else (False, False)
        return {
            Needs.NO_LABELS: self._nowhere,
            Needs.FLAGGED_LABELS: unusable | flagged_labels,
            Needs.ALL_LABELS: unusable | all_labels,
        }

    @cached_property
    def _provisional(self) -> dict[Needs, Array]:
        flagged_labels, all_labels = self.unsettled_masks
        return {
            Needs.NO_LABELS: self._nowhere,
            Needs.FLAGGED_LABELS: flagged_labels | self.repeated_ids | self.stalled_labels,
            Needs.ALL_LABELS: all_labels | self.repeated_ids | self.stalled_labels,
        }

    @cached_property
    def unsettled_masks(self) -> tuple[Array, Array]:
        """For the metrics that need the flagged rows' labels, and for those that need all."""
        if not self._options.guarded or not self.unsettled.may_be:
            return self._nowhere, self._nowhere
        flagged_labels, all_labels = self.unsettled.masks
        # Where everything but precision is hidden, the unflagged side's delay no longer matters.
        return flagged_labels, np.where(self._hidden[Needs.ALL_LABELS], flagged_labels, all_labels)

    @cached_property
    def stalled_labels(self) -> Array:
        """[..., 1]: rows would be assumed negative because their labels have stopped coming."""
        return self._lookback.stalled(self._ages) if self._options.assumes_negatives else np.zeros(1, bool)

    @cached_property
    def no_labels(self) -> Array:
        """[..., 1]: the whole lookback holds none."""
        on_record = self._lookback.counts(EVERYTHING).whole_model
        labels = on_record.labeled(Plane.ROWS).sum((-2, -1)) + on_record.invalid_by_reason[InvalidReason.LABEL]
        return np.asarray(labels == 0)[..., None]

    @property
    def broken_joins(self) -> list[Unmatched]:
        """The sources whose rows would be assumed negative for want of a matching id."""
        unmatched = self._lookback.label_facts.unmatched if self._options.assumes_negatives else ()
        return [one for one in unmatched if one.labels >= _MANY_ROWS]

    @cached_property
    def unknown_labels(self) -> Array:
        """So many labels are not understood that they are likely a whole class."""
        unknown = self._window.invalid_by_reason[InvalidReason.LABEL]
        return _are_many(unknown, among=unknown + self._counts.rows.labeled.sum(-1))

    @cached_property
    def lacks_amounts(self) -> Array:
        if not self._options.layout.has_amounts:
            return self._nowhere
        labeled, with_amount = self._counts.rows.labeled, self._counts.plane(Plane.ROWS_WITH_AMOUNT).labeled
        return np.asarray(ratio((labeled - with_amount).sum(-1), labeled.sum(-1), otherwise=0) >= _MANY_SHARE)

    @cached_property
    def repeated_ids(self) -> Array:
        """[..., 1]: one label may count for many rows."""
        repeated, rows = self._lookback.repeated_rows(self._minutes), of_whole_model(self._counts.rows.total)
        return np.asarray((repeated >= _MANY_REPEATS) & (repeated >= _MANY_REPEATS_SHARE * rows))


def _are_many(rows: Array, *, among: Array) -> Array:
    """In a small slice the share is enough, if the whole model has the fault."""
    has_the_share = (rows > 0) & (rows >= _MANY_SHARE * among)
    has_the_fault = has_the_share & (rows >= _MANY_ROWS)
    return np.asarray(has_the_fault | (has_the_share & of_whole_model(has_the_fault)))
