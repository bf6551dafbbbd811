"""From a database to a draft, one decision after another."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np

from monitor.config.document import KeyPath
from monitor.discovery import classes, clock, columns, labels, repeats, waiting
from monitor.discovery.catalog import Catalog
from monitor.discovery.draft import Ask, Draft
from monitor.discovery.flagging import settle_flags
from monitor.discovery.polarity import Polarity, settle_polarity
from monitor.discovery.rhythm import fitting_windows
from monitor.discovery.sources import choose_truths
from monitor.discovery.tables import Study, choose_table
from monitor.discovery.truth import Truth


@dataclass(frozen=True, kw_only=True)
class Discovery:
    table: str
    draft: Draft
    newest_hour: int | None
    """Since 1970, of the last prediction."""


def discover(catalog: Catalog, ask: Ask, *, is_first_named: bool, threshold: float | None, now: datetime) -> Discovery:
    draft = Draft(ask)
    if unseen := catalog.passed_over:
        listed = f"{', '.join(unseen[:3])}{f' and {len(unseen) - 3} more' if len(unseen) > 3 else ''}"
        draft.notes.append(f"Not looked at, to stay quick: {listed}. --table names the predictions.")
    study = choose_table(draft, catalog.samples, is_first_named=is_first_named, now=now)
    clock.settle_prediction_time(draft, study.sample)
    truths = choose_truths(draft, study)
    places: dict[Truth, KeyPath] = {one: () if one.is_own else ("labels", place) for place, one in enumerate(truths)}
    for truth, place in places.items():
        labels.describe_source(draft, truth, place)
    horizons = _settle_ids(draft, study, truths)
    for truth, place in places.items():
        if truth not in horizons:
            labels.settle_pick(draft, truth, place)

    is_binary = not classes.settle_classes(draft, study, truths)
    polarities = [settle_polarity(draft, truth, place) for truth, place in places.items()] if is_binary else []
    if is_binary:
        flags = settle_flags(draft, study, polarities, threshold=threshold)
        for events in [one for one in polarities if one.only_positives and _is_silent_on_many(one)][:1]:
            horizon = horizons.get(events.truth)
            is_open = events.truth in horizons and not horizon
            waiting.settle_wait(draft, events, study.activity, horizon=horizon, is_open=is_open)
            waiting.settle_who_is_assumed(draft, events, flags)
    elif threshold is not None:
        draft.notes.append("--threshold is not used, since the model has more than two classes.")

    columns.settle_extras(draft, study, is_binary=is_binary)
    draft.set(("windows",), *fitting_windows(study.activity, positive_share=_support_share(truths, polarities)))
    hours = study.activity.hours
    return Discovery(table=study.sample.table, draft=draft, newest_hour=int(hours[-1]) if len(hours) else None)


def _settle_ids(draft: Draft, study: Study, truths: list[Truth]) -> dict[Truth, str | None]:
    """Says what repeated ids mean. Gives the `within` of each source that needs one, or None if that is open."""
    joined = [truth for truth in truths if not truth.is_own]
    sample, key = (joined[0].join.ours, joined[0].join.our_key) if joined else (study.sample, ())
    found = repeats.find_repeats(sample, study.outputs, key) if key else repeats.own_repeats(sample, study.outputs)
    if columns.settle_scope(draft, sample, key=found.key if found and truths else key) or not truths:
        found = None
    horizons = {
        truth: repeats.ask_horizon(draft, found, truth, place)
        for place, truth in enumerate(joined)
        if repeats.needs_horizon(truth, found)
    }
    if found and not (horizons and found.is_rescoring):
        draft.set(("columns", "id"), labels.one_or_more(found.key))
        repeats.settle_repeats(draft, found)
    elif key and not found and (retries := repeats.own_repeats(sample, study.outputs)) and retries.are_copies:
        draft.notes.append(f"{retries.fact} All of them count. If they are retries, leave them out in a `query`.")
    return horizons


def _is_silent_on_many(events: Polarity) -> bool:
    """Whether there are rows left for which a negative would have to be assumed."""
    truth = events.truth
    return not truth.column or len(np.unique(truth.pairs[0])) < 0.9 * len(truth.join.ours)


def _support_share(truths: list[Truth], polarities: list[Polarity]) -> float:
    """The share of predictions that end up as known positives, or as the rows of an average class."""
    shares = []
    for truth in truths:
        rows, words = truth.outcomes
        positive = next((one.positive for one in polarities if one.truth is truth), ())
        known = rows[np.isin(words, positive)] if positive else rows[:: max(len(truth.values), 1)]
        shares.append(len(np.unique(known)) / len(truth.join.ours))
    return max(shares, default=0) or 0.1
