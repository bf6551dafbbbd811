"""Two things that are read only now and then: the survey of the whole table, and how long labels take."""

from datetime import datetime

from msgspec import Struct

from monitor.config.model import Model
from monitor.counting.schedule import CHEAP_ROWS, is_due
from monitor.scoring.delays import Delays, sample_minutes, summarize
from monitor.source.reader import Reader
from monitor.source.rows import Scope
from monitor.source.survey import Survey
from monitor.times import MINUTE, Span

_SURVEY_COST = 10  # It reads the whole table, which may be far longer than the lookback.
_DELAY_READS_PER_LOOKBACK = 8


class LastSurvey(Struct, frozen=True):
    found: Survey
    at: datetime | None
    """None once it can no longer be relied on."""


class LastDelays(Struct, frozen=True):
    found: Delays
    at: datetime | None


def survey_is_due(model: Model, last: LastSurvey | None, now: datetime, *, rows: float) -> bool:
    cost = max(rows, CHEAP_ROWS) * _SURVEY_COST
    return is_due(last.at if last else None, now, period=model.audit, rows=cost, interval=model.interval)


def current_delays(
    reader: Reader, last: LastDelays | None, now: datetime, *, held: Span, rows: float
) -> LastDelays | None:
    """Measured on the oldest of the rows that are held, whose labels have had the longest to come."""
    model, (first, end) = reader.model, held
    if not reader.schema.labeled_at or model.window_by == "label":
        return None
    period = min(model.audit, (end - first) * MINUTE / _DELAY_READS_PER_LOOKBACK)
    if last and not is_due(last.at, now, period=period, rows=rows, interval=model.interval):
        return last
    oldest = Scope([(first, first + sample_minutes(end - first, rows=rows))], now)
    return LastDelays(summarize(reader.delays(oldest)) if rows else Delays(), at=now)
