"""For labels that only come when something happens: how long to wait before taking silence for a negative."""

from datetime import timedelta

import numpy as np

from monitor.discovery.decisions import Flags
from monitor.discovery.draft import Draft, Question
from monitor.discovery.polarity import Polarity
from monitor.discovery.profile import DAY_SECONDS, HOUR_SECONDS
from monitor.discovery.rhythm import Activity
from monitor.scoring.delays import DELAY_STEPS
from monitor.times import MINUTE, format_age, format_duration, parse_duration

_FEWEST_EVENTS = 10
_FEWEST_EXPECTED = 3
_PATH = ("assume_negative_after",)


def settle_wait(draft: Draft, events: Polarity, activity: Activity, *, horizon: str | None, is_open: bool) -> None:
    """`horizon` is the `within` of the events, and `is_open` whether that is still to be answered."""
    truth = events.truth
    source = truth.column if truth.is_own else truth.table
    text = f"{source} has only positives. After how long is a prediction without one a negative?"
    delays = truth.delays[truth.delays > -DAY_SECONDS]
    if horizon:
        draft.set(_PATH, horizon, "The same as `within`.")
    elif is_open:
        draft.leave_blank(Question(path=_PATH, text=f"{text} Usually the same as `within`."))
    elif len(delays) < _FEWEST_EVENTS:
        draft.settle(Question(path=_PATH, text=text, candidates=("7d", "30d", "90d"), read=parse_duration))
    else:
        longest = float(delays.max())
        wait = format_duration(next((step for step in DELAY_STEPS if step * 60 >= longest), DELAY_STEPS[-1]) * MINUTE)
        fact = f"The slowest of {len(delays):,} took {format_age(timedelta(seconds=longest))}."
        if _could_be_slower(events, activity, longest):
            text = f"{text} {fact} The predictions don't go back far enough to show slower ones."
            draft.settle(Question(path=_PATH, text=text, candidates=(wait,), read=parse_duration))
        else:
            draft.set(_PATH, wait, f"{source} has only positives. {fact}")


def settle_who_is_assumed(draft: Draft, events: Polarity, flags: Flags | None) -> None:
    """A row that was stopped can have no event, so its silence says nothing."""
    path, sample = ("assume_negative_for",), events.truth.join.ours
    if flags is None:
        if _top_scores_have_none(events):
            draft.set(path, "unflagged", "The highest scores never have an event, so those rows seem to be stopped.")
        return
    has_event = np.isin(np.arange(len(sample)), events.truth.pairs[0])
    groups = flags.groups(sample)
    is_flagged = np.any(list(groups.values()), axis=0)
    usual_share = has_event[~is_flagged].sum() / max((~is_flagged).sum(), 1)
    for name, rows in sorted(groups.items(), key=lambda group: not flags.stops(group[0])):
        expected = usual_share * rows.sum()
        if rows.any() and has_event[rows].sum() <= expected / 2:
            fact = f"The {name!r} rows have {'hardly any' if has_event[rows].any() else 'no'} events"
            if expected >= _FEWEST_EXPECTED or flags.stops(name):
                draft.set(path, "unflagged", f"{fact}. They seem to be stopped, so they stay unlabeled.")
            else:
                text = f"{fact}. If they are stopped before one can happen, answer `unflagged`."
                draft.settle(Question(path=path, text=text, candidates=("all", "unflagged")))
            return


def _could_be_slower(events: Polarity, activity: Activity, longest: float) -> bool:
    predicted = np.nanmin(events.truth.predicted) if len(events.truth.predicted) else np.inf
    first = min(predicted, activity.hours.min(initial=2**40) * HOUR_SECONDS)
    newest = max(activity.hours.max(initial=0) * HOUR_SECONDS, np.nanmax(events.truth.predicted + events.truth.delays))
    return bool(longest > 0.8 * (newest - first))


def _top_scores_have_none(events: Polarity) -> bool:
    truth = events.truth
    if not truth.outputs.likely_scores or not len(truth.pairs[0]):
        return False
    scores = truth.join.ours[truth.outputs.likely_scores[0].name].numbers
    above = (scores > np.nanmax(scores[truth.pairs[0]])).sum()
    points_up = not events.against(truth.outputs.likely_scores[0].name).is_backwards
    return points_up and bool(above * len(truth.pairs[0]) / len(scores) >= _FEWEST_EXPECTED)
