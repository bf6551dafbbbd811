"""What is read only now and then, beside the counts. Each is kept with its time, which is None once it is in doubt."""

from datetime import datetime, timedelta

from msgspec import Struct
from msgspec.structs import replace

from monitor.config.model import Model
from monitor.counting.minutes import MinuteCounts
from monitor.counting.schedule import CHEAP_ROWS, is_due, refresh_period, window_read_is_due
from monitor.results.windows import InvalidReason
from monitor.scoring.counts import Confusion, Plane
from monitor.scoring.delays import Delays, sample_minutes, summarize
from monitor.scoring.lookback import LabelFacts
from monitor.source import probes
from monitor.source.predictions import Scope
from monitor.source.reader import Reader
from monitor.source.survey import Survey
from monitor.times import MINUTE, Span

_SURVEY_COST = 10  # It reads the whole table, which may be far longer than the lookback.
_DELAY_READS_PER_LOOKBACK = 8
_WHILE_FAULTY = timedelta(minutes=10)


class LastSurvey(Struct, frozen=True):
    found: Survey
    at: datetime | None


class LastDelays(Struct, frozen=True):
    found: Delays
    at: datetime | None


class Symptoms(Struct, frozen=True):
    """What the counts show, that the source is then asked to explain."""

    may_lack_labels: bool
    has_unknown_labels: bool


class LastLabelFacts(Struct, frozen=True):
    found: LabelFacts
    at: datetime | None
    symptoms: Symptoms


class LastRepeats(Struct, frozen=True):
    repeated_rows: int
    at: datetime | None
    window_rows: float


class SideReads(Struct, frozen=True, kw_only=True):
    delays: LastDelays | None = None
    labels: LastLabelFacts | None = None
    repeats: dict[int, LastRepeats] = {}
    """By the minutes of the window."""
    has_older_rows: bool = False

    def in_doubt(self) -> SideReads:
        return SideReads(delays=self.delays and replace(self.delays, at=None))

    def refreshed(
        self, reader: Reader, by_window_time: MinuteCounts, by_prediction_time: MinuteCounts, now: datetime
    ) -> SideReads:
        """Those that are due."""
        model = reader.model
        start, end = model.lookback_at(now)
        lookback = by_window_time.confusion((start, end)).whole_model
        first = min(by_prediction_time.first_minute or end, end)
        repeats = {}
        for window, minutes in model.window_minutes.items() if reader.schema.may_repeat_unexplained else ():
            rows = by_window_time.rows(model.window_at(window, now))
            repeats[minutes] = _current_repeats(reader, self.repeats.get(minutes), now, window=window, rows=rows)
        rate_windows = (model.window_of(floor) for floor in model.floors if floor.definition.per_day)
        may_be_too_young = any(end - first < model.window_minutes[window] for window in rate_windows)
        return SideReads(
            delays=_current_delays(reader, self.delays, now, held=(first, end), rows=float(lookback.rows)),
            labels=_current_label_facts(reader, self.labels, now, held=lookback),
            repeats=repeats,
            has_older_rows=may_be_too_young and probes.has_rows_before(reader.schema, start),
        )


def survey_is_due(model: Model, last_at: datetime | None, now: datetime, *, rows: float) -> bool:
    return is_due(last_at, now, period=model.audit, rows=max(rows, CHEAP_ROWS) * _SURVEY_COST, interval=model.interval)


def _current_delays(
    reader: Reader, last: LastDelays | None, now: datetime, *, held: Span, rows: float
) -> LastDelays | None:
    """Measured on the oldest of the rows that are held, whose labels have had the longest to come."""
    model, (first, end) = reader.model, held
    if not reader.schema.has_label_times or model.window_by == "label":
        return None
    period = min(model.audit, (end - first) * MINUTE / _DELAY_READS_PER_LOOKBACK)
    if last and not is_due(last.at, now, period=period, rows=rows, interval=model.interval):
        return last
    if not rows:
        return LastDelays(Delays(), at=now)
    delays = summarize(reader.delays(Scope([(first, first + sample_minutes(end - first, rows=rows))], now)))
    if delays.skewed and delays.maturity * MINUTE > model.lag:
        delays = delays.advising(summarize(reader.delays_of_a_year(now, rows_a_minute=rows / (end - first))))
    return LastDelays(delays, at=now)


def _current_label_facts(
    reader: Reader, last: LastLabelFacts | None, now: datetime, *, held: Confusion
) -> LastLabelFacts:
    """`held` is the whole model's lookback. Where it shows labels that are all understood, nothing needs asking."""
    model, rows = reader.model, float(held.rows)
    unknown = float(held.invalid_by_reason[InvalidReason.LABEL])
    surely_real = held.counts().rows.positives if model.assume_negative_after else held.labeled(Plane.ROWS).sum()
    symptoms = Symptoms(may_lack_labels=bool(rows and not surely_real + unknown), has_unknown_labels=bool(unknown))
    if last and last.symptoms == symptoms:
        if last.found.unmatched or not last.found.any_is_real:
            is_current = not is_due(last.at, now, period=_WHILE_FAULTY, rows=rows, interval=model.interval)
        else:
            is_current = not survey_is_due(model, last.at, now, rows=rows)
        if is_current:
            return last
    scope = Scope([model.lookback_at(now)], now, model.window_by == "label")
    return LastLabelFacts(label_facts(reader, scope, symptoms), at=now, symptoms=symptoms)


def label_facts(reader: Reader, scope: Scope, symptoms: Symptoms) -> LabelFacts:
    model, schema = reader.model, reader.schema
    any_is_real = not (symptoms.may_lack_labels and model.assume_negative_after) or probes.has_a_label(schema, scope)
    # One source's labels in the counts say nothing of another's.
    suspects = schema.sources if model.labels and (symptoms.may_lack_labels or len(model.labels) > 1) else ()
    return LabelFacts(
        any_is_real=any_is_real,
        unmatched=tuple(filter(None, (probes.unmatched(schema, source) for source in suspects))),
        unknown_values=probes.unknown_values(schema) if symptoms.has_unknown_labels else (),
    )


def _current_repeats(
    reader: Reader, last: LastRepeats | None, now: datetime, *, window: str, rows: float
) -> LastRepeats:
    model = reader.model
    period = refresh_period(model, window)
    if last and not window_read_is_due(model, last.at, now, period=period, rows=rows, rows_then=last.window_rows):
        return last
    scope = Scope([model.window_at(window, now)], now, model.window_by == "label")
    return LastRepeats(probes.repeated_rows(reader.schema, scope) if rows else 0, at=now, window_rows=rows)
