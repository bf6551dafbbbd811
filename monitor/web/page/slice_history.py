"""The history of a segment value, class or rule. None is recorded, so it is restated from the stored counts."""

from collections.abc import Iterator
from datetime import datetime
from functools import lru_cache
from itertools import islice

import numpy as np

from monitor.config.fingerprint import has_fingerprint
from monitor.config.model import Axis, Model
from monitor.counting.restated import RestatedPast
from monitor.counting.slices import SliceIndex
from monitor.results.alerts import Subject
from monitor.results.history import Record
from monitor.scoring.arrays import Array
from monitor.scoring.buckets import ENTRY
from monitor.scoring.counts import WHOLE_MODEL, rule_slices
from monitor.state import SavedState
from monitor.store.database import Store
from monitor.store.states import read_buckets, read_state

_KEPT = 16
_USED_FOR_SECONDS = 300
_MINUTES_AT_ONCE = 500


class SliceHistories:
    """Each takes a read of all the model's buckets, so an open page does not get a new one at every refresh."""

    def __init__(self, store: Store, models: dict[str, Model]) -> None:
        self._store, self.models = store, models
        self._past = lru_cache(_KEPT)(self._read)

    def records(self, name: str, window: str, subject: Subject, *, after: datetime, before: datetime) -> list[Record]:
        model = self.models[name]
        if window not in model.windows or (subject.class_ and subject.class_ not in model.classes):
            return []
        without_class = Subject(segment=subject.segment, value=subject.value, rule=subject.rule)
        past = self._past(name, without_class, int(before.timestamp() // _USED_FOR_SECONDS))
        of_class = list(model.classes).index(subject.class_) if subject.class_ else None
        return past.records(window, after=after, before=before, of_class=of_class) if past else []

    def _read(self, name: str, subject: Subject, period: int) -> RestatedPast | None:
        model, state = self.models[name], SavedState.from_json(read_state(self._store, name))
        if not (state.counts and has_fingerprint(model, state.fingerprint)):
            return None

        def entries(axis: Axis) -> Iterator[Array]:
            buckets = read_buckets(self._store, name, axis)
            while some := list(islice(buckets, _MINUTES_AT_ONCE)):
                yield np.frombuffer(b"".join(packed for _, packed in some), ENTRY)

        index = _slices(model, SliceIndex(model, state.counts.segment_values)).get(subject)
        return None if index is None else RestatedPast(model, state.counts, entries, slice_index=index)


def _slices(model: Model, index: SliceIndex) -> dict[Subject, int]:
    rules = zip(model.rules, rule_slices(len(model.rules)), strict=True)
    return {
        Subject(): WHOLE_MODEL,
        **{Subject(rule=rule): place for rule, place in rules},
        **{
            Subject(segment=segment, value=value): place
            for segment, names in index.names().items()
            for place, value in names.items()
        },
    }
