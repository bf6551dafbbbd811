"""From the text of a time to seconds since 1970, in SQL. NULL if it is no time.

Read are ISO 8601 (calendar, week and ordinal dates, with or without separators) and what programs print in its place:
2026/03/01, a space for the T, UTC or GMT for Z, and a zone's name after the offset, as Go and Java write it.
"""

from functools import partial

from monitor.source.dialects.base import Dialect
from monitor.source.sql import Sql, Template, case

_YEAR = "(19|2[0-9])[0-9]{2}"
_LEAP_YEAR = "((19|2[0-9])(0[48]|[2468][048]|[13579][26])|2000)"
_MONTH_AND_DAY = "((0[1-9]|1[0-2]){0}(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2]){0}(29|30)|(0[13578]|1[02]){0}31)"
_CALENDAR_DATE = "|".join(
    f"{_YEAR}{mark}{_MONTH_AND_DAY.format(mark)}|{_LEAP_YEAR}{mark}02{mark}29" for mark in ("[-/]", "")
)
_WEEK_DATE = f"{_YEAR}-?W(0[1-9]|[1-4][0-9]|5[0-3])-?[1-7]"
_ORDINAL_DATE = f"{_YEAR}-(00[1-9]|0[1-9][0-9]|[12][0-9]{{2}}|3[0-5][0-9]|36[0-5])|{_LEAP_YEAR}-366"
_CLOCK = "(([01][0-9]|2[0-3])(:?[0-5][0-9](:?([0-5][0-9]|60)([.,][0-9]+)?)?)?|24(:?00){0,2}([.,]0+)?)"
_OFFSET = r" ?(Z|UTC|GMT|[+-](0[0-9]|1[0-4])(:?[0-5][0-9])?(( |\[).*)?)"
_TIME = f"^({_CALENDAR_DATE}|{_WEEK_DATE}|{_ORDINAL_DATE})([T ]?{_CLOCK})?({_OFFSET})?$"
_ANY_DATE = "^[0-9]{4}([-/][0-9]{2}[-/][0-9]{2}|-?W[0-9]{2}-?[0-9]|-[0-9]{3}|[0-9]{4})[T ]?"


def by_patterns(dialect: Dialect, text: Sql, zone: str) -> Sql:
    """For engines with regular expressions. Nothing is cast unless all of it matches, so no row fails a statement."""

    def read(text: Sql) -> Sql:
        after_date = Template(dialect.strip_pattern, text, _ANY_DATE)
        seconds = dialect.let(
            "m_rest", after_date, lambda rest: _seconds(dialect, _midnight(dialect, text), rest, zone)
        )
        return case([(Template(dialect.matches, text, _TIME), seconds)])

    return dialect.let("m_time", Template("upper({0})", Template(dialect.trim, text)), read)


def _number(dialect: Dialect, text: Sql, start: int, length: int) -> Sql:
    return Template(dialect.double, Template("concat('0', substr({0}, {1}, {2}))", text, start, length))


def _midnight(dialect: Dialect, text: Sql) -> Sql:
    digits, number = Template("replace(replace({0}, '-', ''), '/', '')", text), partial(_number, dialect)

    def start_of(date: str) -> Sql:
        return Template(dialect.epoch, Template(dialect.date, Template(date, digits)))

    january_4 = start_of("concat(substr({0}, 1, 4), '0104')")  # Always in week 1.
    weekday = Template("({0} + 3) % 7", Template(dialect.integer, Template("{0} / 86400", january_4)))
    by_week = Template("{0} * 7 + {1} - 8 - {2}", number(digits, 6, 2), number(digits, 8, 1), weekday)
    by_ordinal = Template("{0} - 4", number(digits, 5, 3))
    days_later = case([(Template("substr({0}, 5, 1) = 'W'", digits), by_week)], by_ordinal)
    has_no_month = Template(dialect.matches, text, "^.{4}(-?W|-[0-9]{3})")
    return case([(has_no_month, Template("{0} + {1} * 86400", january_4, days_later))], start_of("substr({0}, 1, 8)"))


def _seconds(dialect: Dialect, midnight: Sql, after_date: Sql, zone: str) -> Sql:
    without, number = partial(Template, dialect.strip_pattern), partial(_number, dialect)

    def on_the_clock(clock: Sql) -> Sql:
        fields = number(clock, 1, 2), number(clock, 3, 2), number(clock, 5, 9)  # HHMMSS.ffffff
        return Template("{0} + {1} * 3600 + {2} * 60 + {3}", midnight, *fields)

    def in_utc(local: Sql) -> Sql:
        after_clock = without(after_date, "^[0-9:.,]* ?")
        offset = Template("replace({0}, ':', '')", without(after_clock, "[^0-9:+-].*$"))  # +HHMM, or nothing.
        sign = Template("CASE WHEN {0} LIKE '-%' THEN -60 ELSE 60 END", after_clock)
        utc = Template("{0} - {1} * ({2} * 60 + {3})", local, sign, number(offset, 2, 2), number(offset, 4, 2))
        return utc if zone == "UTC" else case([(Template("{0} = ''", after_clock), dialect.to_utc(local, zone))], utc)

    clock = Template("replace(replace({0}, ':', ''), ',', '.')", without(after_date, "[^0-9:.,].*$"))
    return dialect.let("m_local", dialect.let("m_clock", clock, on_the_clock), in_utc)


_NN = "[0-9][0-9]"
_SECONDS = "round((julianday({}) - 2440587.5) * 86400)"
# SQLite's own functions round fractions up, and take 30 February for 2 March.
_WHOLE = _SECONDS.format("substr({0}, 1, 19)")
_FRACTION = "CAST(substr({0}, 20, 7) AS REAL)"
_AFTER_FRACTION = "ltrim(substr({0}, 20), '.0123456789')"
_USUAL = (
    "CASE WHEN {0} GLOB '????-??-[01]????:??:??' OR {0} GLOB '????-??-2[0-8]???:??:??' THEN {2}"
    " WHEN {0} NOT GLOB '????-??-?????:??:??*' THEN NULL"
    " WHEN substr({0}, 9, 2) > '28' AND date(substr({0}, 1, 10), '+0 days') <> substr({0}, 1, 10) THEN NULL"
    " WHEN length({0}) = 19 THEN {1}"
    f" WHEN substr({{0}}, 20, 1) = '.' AND {_AFTER_FRACTION} = '' THEN {{1}} + {_FRACTION}"
    f" WHEN {_AFTER_FRACTION} = 'Z' OR {_AFTER_FRACTION} GLOB '[+-]{_NN}:{_NN}'"
    f" THEN {_SECONDS.format(f'substr({{0}}, 1, 19) || {_AFTER_FRACTION}')}"
    f" + (substr({{0}}, 20, 1) = '.') * {_FRACTION} END"
)
# OFFSET keeps each step apart. Else SQLite would work it out again wherever a later one names it.
_STEPS = f"""
WITH m_text(t) AS (SELECT upper(trim({{0}})) LIMIT 1 OFFSET 0),
m_split(t, d, after_date) AS (
  SELECT t, replace(replace(t, '-', ''), '/', ''),
    ltrim(substr(t, CASE WHEN t GLOB '????[-/]??[-/]*' OR t GLOB '????-W*' THEN 11 ELSE 9 END), 'T ')
  FROM m_text LIMIT 1 OFFSET 0),
m_parts(d, day, after_date, after_clock) AS (
  SELECT d, CASE
      WHEN t GLOB '{_NN * 2}[-/]{_NN}[-/]{_NN}*' OR t GLOB '{_NN * 4}*'
      THEN substr(d, 1, 4) || '-' || substr(d, 5, 2) || '-' || substr(d, 7, 2)
      WHEN d GLOB '{_NN * 2}W{_NN}[1-7]*' AND substr(d, 6, 2) BETWEEN '01' AND '53'
      THEN date(substr(d, 1, 4) || '-01-04', '-6 days', 'weekday 1',
        (substr(d, 6, 2) * 7 + substr(d, 8, 1) - 8) || ' days')
      WHEN t GLOB '{_NN * 2}-[0-3]{_NN}*'
        AND substr(d, 5, 3) BETWEEN '001' AND strftime('%j', substr(t, 1, 5) || '12-31')
      THEN date(substr(d, 1, 4) || '-01-01', (substr(d, 5, 3) - 1) || ' days') END,
    after_date, ltrim(after_date, ':.,0123456789')
  FROM m_split LIMIT 1 OFFSET 0),
m_fields(day, clock, zone) AS (
  SELECT day, replace(replace(substr(after_date, 1, length(after_date) - length(after_clock)), ':', ''), ',', '.'),
    replace(replace(ltrim(after_clock), ':', ''), '[', ' ') || ' '
  FROM m_parts WHERE date(day, '+0 days') = day AND day BETWEEN '1900' AND '3000' LIMIT 1 OFFSET 0),
m_local(m_seconds, zone) AS (
  SELECT {_SECONDS.format("day")} + substr(clock, 1, 2) * 3600 + substr(clock, 3, 2) * 60 + substr(clock, 5, 9), zone
  FROM m_fields
  WHERE (length(clock) IN (0, 2, 4, 6) AND clock NOT GLOB '*.*' OR clock GLOB '{_NN * 3}.[0-9]*')
    AND (clock < '24' OR rtrim(clock, '0.') = '24') AND substr(clock, 3, 2) < '60' AND substr(clock, 5, 2) < '61'
  LIMIT 1 OFFSET 0)
SELECT CASE WHEN zone = ' ' THEN {{1}} WHEN zone IN ('Z ', 'UTC ', 'GMT ') THEN m_seconds
  WHEN (zone GLOB '[+-]{_NN} *' OR zone GLOB '[+-]{_NN}[0-5][0-9] *') AND substr(zone, 2, 2) < '15'
  THEN m_seconds - substr(zone, 1, 3) * 3600 - (substr(zone, 1, 1) || substr(zone, 4, 2)) * 60 END
FROM m_local"""


def usual_in_sqlite(dialect: Dialect, text: Sql, zone: str) -> Sql:
    """The forms that nearly every table has, several times faster than `any_in_sqlite`."""
    whole, uncut = (dialect.to_utc(Template(seconds, text), zone) for seconds in (_WHOLE, _SECONDS.format("{0}")))
    return Template(_USUAL, text, whole, uncut)


def any_in_sqlite(dialect: Dialect, text: Sql, zone: str) -> Sql:
    """SQLite has no regular expressions, and before 3.46 a parser too shallow for nested steps."""
    return Template(" ".join(_STEPS.split()), text, dialect.to_utc(Template("m_seconds"), zone))
