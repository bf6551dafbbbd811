"""Everything that is known of one model's rows, and when each part of it is due to be read again."""

import logging
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any

import numpy as np

from monitor.config.model import Model
from monitor.counting.analysis import analyse
from monitor.counting.ledger import CHEAP_ROWS, Ledger, Progress
from monitor.counting.slots import Slot, Slots
from monitor.errors import SourceError
from monitor.scoring.counts import Array
from monitor.scoring.delays import Delays, sample_minutes, summarize
from monitor.source.reader import Reader
from monitor.source.rows import Scope
from monitor.source.survey import Survey
from monitor.times import MINUTE, Span
from monitor.watchdog import Watchdog

log = logging.getLogger(__name__)

_REFRESHES_PER_WINDOW = 12
_LONGEST_RELOAD = timedelta(hours=6)
_MOST_CHANGE_IN_ROWS = 0.25  # Beyond this, as after a load, a window's curves are refreshed at once.
_CURVE_COST = 5  # A row costs a curve several times what it costs a count, since each score may be a group.


@dataclass
class Present:
    """The counts as of one cycle. See `scoring.reading.Past`."""

    main: Ledger
    by_prediction: Ledger
    end: int
    depth: int
    delays: Delays | None
    _known: dict[tuple[Ledger, int, int], Array] = field(default_factory=dict)

    def counts(self, newest: int, oldest: int) -> Array:
        return self._sum(self.main, newest, oldest)

    def traffic(self, newest: int, oldest: int) -> Array:
        return self._sum(self.by_prediction, newest, oldest)

    def blocks(self, newest: int, oldest: int, minutes: int, slots: Array, of_class: int | None) -> Array:
        return self.main.blocks(self.end - oldest, self.end - newest, minutes, slots, of_class)

    def _sum(self, ledger: Ledger, newest: int, oldest: int) -> Array:
        key = (ledger, newest, min(oldest, self.depth))
        if key not in self._known:
            self._known[key] = ledger.confusion(self.end - key[2], self.end - newest)
        return self._known[key]


class Books:
    def __init__(
        self,
        model: Model,
        saved: dict[str, Any] | None = None,
        analyses: dict[str, Any] | None = None,
        *,
        watchdog: Watchdog | None = None,
    ) -> None:
        self.model, self._watchdog = model, watchdog
        self.analyses: dict[str, dict[str, Any]] = analyses or {}
        self.analyses_changed = False
        saved = saved or {}
        self.slots = Slots(model, saved.get("slots", ()))
        self._open_ledgers()
        for name, progress in saved.get("progress", {}).items():
            self.ledgers[name].progress = Progress.from_json(progress)
        self.wiped = not saved
        """Whether the stored counts must be deleted before the unsaved ones are written."""
        self.survey = Survey(**saved["survey"]) if saved.get("survey") else None
        self.delays = Delays(**saved["delays"]) if saved.get("delays") else None
        self.newest_label: float | None = saved.get("newest_label")
        self._read_at: dict[str, float] = saved.get("read_at", {})
        self.emptied: dict[int, float] = dict(saved.get("emptied", ()))
        """When each of these slots lost its last row other than by age. It is still watched, in case of a reload."""

    def to_json(self) -> dict[str, Any]:
        return {
            "slots": self.slots.segments,
            "progress": {name: ledger.progress.to_json() for name, ledger in self.ledgers.items()},
            "survey": self.survey and asdict(self.survey),
            "delays": self.delays and asdict(self.delays),
            "newest_label": self.newest_label,
            "read_at": self._read_at,
            "emptied": list(self.emptied.items()),
        }

    def mark_saved(self) -> None:
        self.wiped = self.analyses_changed = False
        for ledger in self.ledgers.values():
            ledger.unsaved = {}

    def _open_ledgers(self) -> None:
        """Windows by label time need counts by prediction time too, for coverage."""
        axes = dict.fromkeys([self.model.window_by, "prediction"])
        self.ledgers = {axis: Ledger(self.model, self.slots, by_label=axis == "label") for axis in axes}
        self.main = self.ledgers[self.model.window_by]

    @cached_property
    def reader(self) -> Reader:
        return Reader(self.model, self._watchdog)

    def present(self, now: datetime) -> Present:
        end = self.model.end_at(now)
        firsts = [first for ledger in self.ledgers.values() if (first := ledger.tally.first_minute()) is not None]
        return Present(self.main, self.ledgers["prediction"], end, end - min(firsts, default=end), self.delays)

    def update(self, now: datetime, on_chunk: Callable[[float], None] = lambda share: None) -> None:
        """Makes the counts true as of now. `on_chunk` may save them while a backfill goes on."""
        try:
            self._survey(now)
            self._catch_up(now)
            self._backfill(now, on_chunk)
            self._measure_delays(now)
        except SourceError:
            self._read_at = {}  # The table may come back different.
            for ledger in self.ledgers.values():
                ledger.distrust()
            raise
        dated = (self.newest_label, *(ledger.newest_label for ledger in self.ledgers.values()))
        self.newest_label = max((seconds for seconds in dated if seconds and seconds <= now.timestamp()), default=None)
        if self.survey and not self.reader.still_relies_on(self.survey):
            self._read_at["survey"] = 0

    def _catch_up(self, now: datetime) -> None:
        had_rows = self._slots_with_rows(now)
        try:
            landed_since = self.ledgers["prediction"].catch_up(self.reader, now)
            if self.main.by_label:  # Labels in a second table may have been waiting for those predictions.
                self.main.catch_up(self.reader, now, also_since=landed_since if self.model.labels else None)
        finally:
            has_rows, long_ago = self._slots_with_rows(now), (now - _LONGEST_RELOAD).timestamp()
            emptied = dict.fromkeys(had_rows, now.timestamp()) | self.emptied
            self.emptied = {slot: at for slot, at in emptied.items() if slot not in has_rows and at > long_ago}

    def _slots_with_rows(self, now: datetime) -> set[int]:
        if not self.model.segments:
            return set()
        end = self.model.end_at(now)
        confusion = self.main.confusion(end - self.model.counted_minutes, end)
        return set(np.flatnonzero(confusion.any(axis=(1, 2))).tolist())

    def analyse(self, now: datetime) -> None:
        """Refreshes the curves that are due. They are no reason to fail a cycle whose counts are good."""
        model, end = self.model, self.model.end_at(now)
        lag = model.lag.total_seconds()
        self.analyses = {
            window: one for window, one in self.analyses.items() if window in model.windows and one["lag"] == lag
        }
        for window, minutes in model.window_minutes.items():
            span, rows = (end - minutes, end), self.main.rows(end - minutes, end)
            period = min(model.audit, max(minutes / _REFRESHES_PER_WINDOW, 10) * MINUTE)
            last = self.analyses.get(window, {})
            has_failed = "error" in last
            has_moved = abs(rows - last.get("rows", rows)) > _MOST_CHANGE_IN_ROWS * max(rows, last.get("rows", 0))
            if (
                last
                and not has_moved
                and not self._due(window, now, period / (6 if has_failed else 1), rows * _CURVE_COST)
            ):
                continue
            try:
                result = analyse(self.reader, self.main, self.slots, self._scope(span, now))
            except SourceError as error:
                if not has_failed:
                    log.warning("%s: no curves for the %s window: %s", model.name, window, error)
                result = {"areas": {}, "curves": {}, "error": str(error)}
            self._read_at[window] = now.timestamp()
            result |= {"lag": lag, "rows": rows}
            self.analyses_changed |= result != self.analyses.get(window)
            self.analyses[window] = result

    def analysed_at(self, window: str) -> float | None:
        return self._read_at.get(window)

    def _scope(self, span: Span, now: datetime) -> Scope:
        return Scope([span], now, self.main.by_label)

    def _due(self, what: str, now: datetime, period: timedelta, rows: float) -> bool:
        """After the period, or sooner if reading the rows costs no more than CHEAP_ROWS a cycle."""
        wait = min(period, self.model.interval * (rows // CHEAP_ROWS))
        return not 0 <= now.timestamp() - self._read_at.get(what, 0) < wait.total_seconds()

    def _survey(self, now: datetime) -> None:
        """At least once an audit: the columns, their indexes, the unreadable times, and slots that have emptied."""
        # A survey reads the whole table. So it comes sooner only at a tenth of the usual cheap rate.
        rows = max(self.main.rows(*self.main.progress.counted), CHEAP_ROWS) * 10
        if not self.survey or self._due("survey", now, self.model.audit, rows):
            self._release_slots(now)
            before, self.survey = self.survey, self.reader.survey(now)
            self.newest_label, self._read_at["survey"] = self.survey.newest_label, now.timestamp()
            for ledger in self.ledgers.values():
                ledger.progress.full_audit_due |= bool(before and self.survey.reads_more_than(before))
        self.reader.rely_on(self.survey, now)

    def _release_slots(self, now: datetime) -> None:
        """Frees the slots of values that have left the lookback, and lets merged values have them."""
        if not all(ledger.complete for ledger in self.ledgers.values()):
            return
        used = np.sum([ledger.confusion(*ledger.progress.counted) for ledger in self.ledgers.values()], axis=0)
        for column in range(len(self.model.segments)):
            empty = {index: slot for index, slot in self.slots.of_column(column).items() if not used[index].any()}
            pinned = self.slots.pinned(column)
            freed = {
                index: slot for index, slot in empty.items() if slot.value not in pinned and index not in self.emptied
            }
            self.slots.release(freed)
            if freed:
                self.analyses = {}
            if self.slots.overflows(column) and any(slot.value for slot in freed.values()):
                self._restart(column, now, keep=self.slots.values(column))

    def _restart(self, column: int, now: datetime, keep: list[str]) -> None:
        """Starts the counts again, with this column's slots given to `keep` and then to its largest values."""
        end, limit = self.model.end_at(now), self.model.max_segment_values
        largest = self.reader.largest_values(
            self._scope((end - self.model.counted_minutes, end), now), column, 2 * limit + 9
        )
        self.slots.release(self.slots.of_column(column))
        self.slots.admit(column, dict.fromkeys([*self.slots.pinned(column), *keep, *largest]))
        self._open_ledgers()
        self.wiped, self.analyses, self.emptied = True, {}, {}

    def _backfill(self, now: datetime, on_chunk: Callable[[float], None]) -> None:
        columns = range(len(self.model.segments))
        for column in columns:
            if self.slots.overflows(column) and any(
                Slot(column, v) not in self.slots for v in self.slots.pinned(column)
            ):
                self._restart(column, now, keep=self.slots.values(column))
        ranked = {column for column in columns if self.slots.overflows(column)}
        while pending := [ledger for ledger in self.ledgers.values() if not ledger.complete]:
            ledger = pending[0]
            if not ledger.progress.cursor:
                ledger.catch_up(self.reader, now)
            for share in ledger.backfill(self.reader, now):
                if crowded := [column for column in columns if self.slots.overflows(column) and column not in ranked]:
                    for column in crowded:
                        self._restart(column, now, keep=[])
                    ranked.update(crowded)
                    break
                on_chunk(share)

    def _measure_delays(self, now: datetime) -> None:
        """On the oldest rows, whose labels have had the longest to come."""
        present = self.present(now)
        if not self.reader.schema.labeled_at or self.main.by_label:
            self.delays = None
            return
        first, rows = present.end - present.depth, self.main.rows(present.end - present.depth, present.end)
        if self.delays and not self._due("delays", now, min(self.model.audit, present.depth * MINUTE / 8), rows):
            return
        oldest = self._scope((first, first + sample_minutes(present.depth, rows)), now)
        self.delays = summarize(self.reader.delays(oldest)) if rows else Delays()
        self._read_at["delays"] = now.timestamp()
