"""Why a value is not read as a time."""

import re

_REMEDY = "Convert the column in a `query` or a view, to a timestamp or to text such as 2026-03-04 10:00."
_CAUSES = {
    r"\d{1,2}[-/.]\d{1,2}[-/.]\d{2}(\d{2})?\b.*": "Its day and month could be in either order.",
    r".*\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\b.*": "The names of months are not read.",
    r".*\d ?[ap]m\b.*": "A 12-hour clock is not read.",
    r"\d{1,2}:\d\d.*": "It has no date.",
    r"\d{4}-\d\d-\d\d[T ][\d:.]+ ?[a-z][a-z/_]{2,}": "It names a zone but gives no offset, and names are ambiguous.",
    r"\d{4}-\d\d?": "It has no day.",
    r"(0000-00-00|1970-01-01|0001-01-01).*|0+": "That is a program's stand-in for no time.",
    r"\d{4}-\d\d-\d\d([T ][\d:.]+)?": "There is no such day or hour.",
    r"\d{4}[-/.]\d\d?[-/.]\d\d?\b.*": "It needs two digits for each field, and - or / in the date.",
    r"[345]\d{4}(\.\d+)?": "It looks like a spreadsheet's number of days, whose first day we can't know.",
    r"24\d{5}(\.\d+)?": "It looks like a Julian day, which is not read.",
    r"-?[\d.]+(e[+-]?\d+)?": "It is neither a time since 1970, in seconds to nanoseconds, nor a date like 20260304.",
}


def why_unreadable(value: str) -> str:
    causes = (cause for pattern, cause in _CAUSES.items() if re.fullmatch(pattern, value.strip(), re.IGNORECASE))
    return f"{next(causes, 'It is not ISO 8601.')} {_REMEDY}"
