"""What else changed when a metric fell."""

from collections.abc import Iterator
from datetime import timedelta

import numpy as np

from monitor.alerting.watches import SegmentNames
from monitor.diagnosing.stretch import MATERIAL_RATIO, Stretch
from monitor.discovery.names import is_model_version
from monitor.results.diagnoses import Factor, Onset
from monitor.scoring.arrays import Array, ratio
from monitor.scoring.counts import WHOLE_MODEL, Plane
from monitor.scoring.curves import Histogram, Truth
from monitor.scoring.lookback import Ages
from monitor.text import format_count, format_exact, format_share, printable
from monitor.times import DAY_MINUTES, readable_time

_NEAR_THE_ONSET = timedelta(hours=1)
_EARLIER_DAYS = 14
_FEWEST_ROWS = 20
_MATERIAL_SHARE = 0.2
_NEW_SHARE, _NEW_GROWTH = 0.02, 5
_MATERIAL_DISTANCE = 0.1
_BEYOND_CHANCE = 3  # Standard errors.
_DISTANCE_BEYOND_CHANCE = 2.0  # Kolmogorov-Smirnov, scaled.

type Checked = tuple[Factor, str | None]
"""With what changed, or None if nothing did. A factor that can't be checked is not listed."""


def what_changed(before: Stretch, since: Stretch, onset: Onset, segments: SegmentNames) -> Iterator[Checked]:
    """From the counts and the config."""
    model = since.model
    if model.threshold and not (model.columns.decision or model.columns.threshold):
        yield Factor.THRESHOLD, _scheduled_threshold(since, onset)
    earlier = _same_hours_on_earlier_days(before, since)
    rows_since = since.lookback.traffic(since.ages).rows
    yield from _shares_of_segments(np.sum(earlier, axis=0) if earlier else _rows(before), rows_since, segments)
    if earlier:
        own = since.slice_index
        yield Factor.TRAFFIC, _traffic([float(rows[own]) for rows in earlier], float(rows_since[own]))
    if since.scores.is_pooled or since.of_class is not None:
        yield Factor.CONFUSIONS, _confusions(before, since)
    if not since.scores.is_pooled:
        yield from _share(Factor.FLAG_RATE, "The share of rows that are flagged", before, since)
        yield from _share(Factor.PREVALENCE, "The share of rows that are positive", before, since)


def _scheduled_threshold(since: Stretch, onset: Onset) -> str | None:
    model = since.model
    segment, value = since.subject.segment, since.subject.value
    for entry in model.schedule:
        is_for_others = segment in entry.when and value not in entry.when[str(segment)]
        if (
            not is_for_others
            and entry.from_
            and onset.earliest - _NEAR_THE_ONSET <= entry.from_ <= onset.latest + _NEAR_THE_ONSET
        ):
            old = model.threshold_at(entry.from_ - timedelta(microseconds=1))
            origin = "" if old is None else f" from {format_exact(old)}"
            whose = " of some rows" if entry.when else ""
            return f"The threshold{whose} went{origin} to {format_exact(entry.value)} at {readable_time(entry.from_)}."
    return None


def _rows(stretch: Stretch) -> Array:
    return stretch.lookback.traffic(stretch.ages).rows


def _same_hours_on_earlier_days(before: Stretch, since: Stretch) -> list[Array]:
    """Each is [slice], in rows. Traffic and its mix have a rhythm, so only those hours are like the ones since."""
    first_day = -(-before.ages.newest // DAY_MINUTES)
    shifts = (DAY_MINUTES * day for day in range(first_day, first_day + _EARLIER_DAYS))
    spans = (Ages(since.ages.newest + shift, since.ages.oldest + shift) for shift in shifts)
    return [_rows(since.over(ages)) for ages in spans if ages.oldest <= since.lookback.depth]


def _traffic(earlier: list[float], since: float) -> str | None:
    low, high = min(earlier), max(earlier)
    has_risen = since > MATERIAL_RATIO * high + _BEYOND_CHANCE * np.sqrt(since)
    if not (has_risen or MATERIAL_RATIO * since < low - _BEYOND_CHANCE * np.sqrt(low)):
        return None
    usual = format_count(round(float(np.median(earlier))))
    return f"Traffic {'rose' if has_risen else 'fell'}: {format_count(since)} rows, where {usual} are usual."


def _shares_of_segments(rows_before: Array, rows_since: Array, segments: SegmentNames) -> Iterator[Checked]:
    before, since = (ratio(rows, rows[WHOLE_MODEL]) for rows in (rows_before, rows_since))
    is_new = (since >= _NEW_SHARE) & (since >= _NEW_GROWTH * before)
    has_grown = ((since - before >= _MATERIAL_SHARE) | is_new) & (rows_since >= _FEWEST_ROWS)
    for segment, names in segments.items():
        text = None
        if grown := [index for index in names if has_grown[index]]:
            index = max(grown, key=lambda one: since[one] - before[one])
            text = printable(f"{segment} = {names[index]} went {_from_to(before[index], since[index])} of rows.")
        yield Factor.VERSION if is_model_version(segment) else Factor.SEGMENTS, text


def _share(factor: Factor, name: str, before: Stretch, since: Stretch) -> Iterator[Checked]:
    metric = factor.value
    old, new = before.value(metric), since.value(metric)
    if old is None or new is None:
        return
    has_changed = since.is_well_under(before, metric) or before.is_well_under(since, metric)
    yield factor, f"{name} went {_from_to(old, new)}." if has_changed else None


def _confusions(before: Stretch, since: Stretch) -> str | None:
    """The mistake that has added the most wrong rows."""
    old, new = (one.scores.confusion.of_slice(one.slice_index).labeled(Plane.ROWS) for one in (before, since))
    rate_before, rate_since = (ratio(matrix, matrix.sum(0), otherwise=0) for matrix in (old, new))
    added = (rate_since - rate_before) * new.sum(0) * (1 - np.eye(len(new)))
    if since.of_class is not None:
        is_own = np.arange(len(new)) == since.of_class
        added *= is_own[:, None] | is_own
    decision, label = divmod(int(added.argmax()), len(added))
    if added[decision, label] <= _BEYOND_CHANCE * np.sqrt(new[decision, label]):
        return None
    names, rates = list(since.model.classes), _from_to(rate_before[decision, label], rate_since[decision, label])
    return printable(f"The share of {names[label]} that is taken for {names[decision]} went {rates}.")


def what_changed_in_scores(before: Stretch, since: Stretch) -> Iterator[Checked]:
    """This reads the source."""
    if not (before.histogram and since.histogram):
        return
    if since.model.columns.decision or since.model.columns.threshold:
        yield Factor.THRESHOLD, _logged_threshold(since, before.histogram, since.histogram)
    kinds = {"rows": list(Truth)}
    if not (since.is_hidden("recall") or since.is_provisional("recall")):
        kinds = {"positives": [Truth.POSITIVE], "negatives": [Truth.NEGATIVE]}
    for name, truths in kinds.items():
        yield Factor.SCORES, _scores(since, name, *(_Ranks(one, truths) for one in (before.histogram, since.histogram)))


class _Ranks:
    """How many of some rows score at least so much."""

    def __init__(self, histogram: Histogram, truths: list[Truth]) -> None:
        self.scores = histogram.low
        self._running = np.append(0, histogram.cells[:, histogram.layout.position(Plane.ROWS), truths].sum(-1).cumsum())
        self.rows = float(self._running[-1])

    def share_from(self, scores: Array | float) -> Array:
        return ratio(self._running[np.searchsorted(-self.scores, -scores, side="right")], self.rows)


def _scores(since: Stretch, name: str, old: _Ranks, new: _Ranks) -> str | None:
    """At the round score where the two differ most. Among many rows, a tail that has doubled matters too."""
    if min(old.rows, new.rows) < _FEWEST_ROWS:
        return None
    candidates = np.unique([float(f"{score:.2g}") for score in (*old.scores[::8], *new.scores[::8], *new.scores[:8])])
    share_before, share_since = old.share_from(candidates), new.share_from(candidates)
    distance, pooled = abs(share_since - share_before), (share_before + share_since) / 2
    error = np.sqrt(pooled * (1 - pooled) * (1 / old.rows + 1 / new.rows))
    is_material = (distance >= _MATERIAL_DISTANCE) | (distance >= 2 / 3 * pooled)
    distance = np.where(is_material & (distance > 2 * _DISTANCE_BEYOND_CHANCE * error), distance, 0)
    if not distance.any():
        return None
    at, model = int(distance.argmax()), since.model
    score = (
        f"{format_exact(model.oriented(candidates[at]))} or {'less' if model.scores == 'low_is_positive' else 'more'}"
    )
    return f"The share of {name} that score {score} went {_from_to(share_before[at], share_since[at])}."


def _logged_threshold(since: Stretch, before: Histogram, after: Histogram) -> str | None:
    """The config does not know it, but it shows as the score down to which every row is flagged."""
    if not all(one.unflagged.any() and not one.unflagged[0] for one in (before, after)):
        return None
    old, new = (float(one.low[one.unflagged.argmax() - 1]) for one in (before, after))
    for rows in (_Ranks(before, list(Truth)), _Ranks(after, list(Truth))):
        fewer, more = sorted(float(rows.share_from(score)) * rows.rows for score in (old, new))
        if more < MATERIAL_RATIO * fewer + _BEYOND_CHANCE * np.sqrt(more):
            return None
    old, new = since.model.oriented(old), since.model.oriented(new)
    return f"The threshold that the decisions show went from about {old:.4g} to about {new:.4g}."


def _from_to(before: float, since: float) -> str:
    return f"from {format_share(before)} to {format_share(since)}"
