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
