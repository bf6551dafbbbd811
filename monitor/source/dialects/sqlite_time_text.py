"""The forms of time in `source.time_text`, read without regular expressions."""

from monitor.source.dialects.base import Dialect
from monitor.source.sql import Sql, Template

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


def usual_forms(dialect: Dialect, text: Sql, zone: str) -> Sql:
    """The forms that nearly every table has, several times faster than `all_forms`."""
    whole, uncut = (dialect.to_utc(Template(seconds, text), zone) for seconds in (_WHOLE, _SECONDS.format("{0}")))
    return Template(_USUAL, text, whole, uncut)


def all_forms(dialect: Dialect, text: Sql, zone: str) -> Sql:
    """SQLite has no regular expressions, and before 3.46 a parser too shallow for nested steps."""
    return Template(" ".join(_STEPS.split()), text, dialect.to_utc(Template("m_seconds"), zone))
