"""Which column says when a prediction was made, and which when its label came."""

import numpy as np

from monitor.discovery import names
from monitor.discovery.draft import Draft, Question
from monitor.discovery.profile import DAY_SECONDS, HOUR_SECONDS, Profile
from monitor.discovery.sample import Sample
from monitor.scoring.arrays import Array

_SURE, _LIKELY, _UNTOLD, _UNLIKELY = range(4)


def prediction_times(sample: Sample) -> list[Profile]:
    """The best first."""
    times = [column for column in sample if column.is_time and _known_share(column) >= 0.5]
    times.sort(key=lambda column: (_known_share(column) < 0.9, _standing(column), column.is_date))
    if times and times[0].is_date:
        finer = [one for one in times if not one.is_date and _standing(one) < _UNLIKELY and _agree(times[0], one)]
        times = [*finer, *(one for one in times if one not in finer)]
    return times


def settle_prediction_time(draft: Draft, sample: Sample) -> None:
    best, *others = prediction_times(sample)
    rivals = [other for other in others if _is_rival(other, best)]
    path = ("columns", "predicted_at")
    if rivals or _standing(best) == _UNLIKELY:
        text = "Which column says when the prediction was made?"
        draft.settle(Question(path=path, text=text, candidates=tuple(one.name for one in (best, *(rivals or others)))))
    else:
        passed_over = f"Rather than {', '.join(one.name for one in others[:3])}." if others else "The only time."
        draft.set(path, best.name, passed_over)


def label_time(rows: Array, predicted: Array, *, among: list[Profile]) -> Profile | None:
    """The best of these columns at telling when a label came. `predicted` has the time for each of `rows`."""

    def delays(column: Profile) -> Array:
        found = column.seconds[rows] - predicted + (DAY_SECONDS if column.is_date else 0)
        return np.asarray(found[np.isfinite(found)])

    def merit(column: Profile) -> tuple[bool, bool, bool, bool, bool]:
        is_copy = not np.nan_to_num(column.seconds[rows] - predicted).any()
        is_filled = len(delays(column)) >= 0.9 * len(rows)
        told = names.LABEL_TIME.fits(column.name)
        return is_filled, not is_copy, told, not names.OTHER_TIME.fits(column.name), not column.is_date

    # Where an id is scored again and again, its event comes before the later scores.
    later = [column for column in among if (delays(column) > -HOUR_SECONDS).sum() > 0.25 * len(delays(column))]
    return max(later, key=merit, default=None)


def _known_share(column: Profile) -> float:
    return float(np.isfinite(column.seconds).sum() / max(len(column.seconds), 1))


def _standing(column: Profile) -> int:
    if names.OTHER_TIME.fits(column.name) and not names.snake(column.name).startswith(("predict", "scor")):
        return _UNLIKELY
    if names.LABEL_TIME.fits(column.name) and not names.SCORE.fits(column.name) and "scored" not in column.name.lower():
        return _UNLIKELY
    if names.PREDICTION_TIME.fits(column.name):
        return _SURE
    return _LIKELY if names.ROW_TIME.fits(column.name) else _UNTOLD


def _agree(one: Profile, other: Profile) -> bool:
    tolerance = 1.5 * DAY_SECONDS if one.is_date or other.is_date else HOUR_SECONDS / 4
    gaps = np.abs(one.seconds - other.seconds)
    return bool((gaps <= tolerance).sum() >= 0.95 * np.isfinite(gaps).sum())


def _is_rival(other: Profile, best: Profile) -> bool:
    if _agree(other, best) or _known_share(other) < 0.9 or _standing(other) == _UNLIKELY:
        return False
    return _standing(best) != _SURE or _standing(other) == _SURE
