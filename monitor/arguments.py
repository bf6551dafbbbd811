"""The values that the commands and the Python API take. Each is read from text, or raises ValueError."""

import math
from datetime import datetime

from monitor.times import MINUTE, parse_duration, parse_time


def time(text: str) -> datetime:
    moment = parse_time(text)
    if not 1980 <= moment.year < 2200:
        raise ValueError(f"{text} is out of range. Give a time from 1980 to 2199.")
    return moment


def window(text: str) -> str:
    length = parse_duration(text)
    if not length or length % MINUTE or length.days > 3660:
        raise ValueError(f"{text} is not a window. Give whole minutes up to 3660d, such as 24h or 7d.")
    return text


def amount(text: str) -> float:
    if not (0 <= (value := float(text)) < math.inf):
        raise ValueError(f"{text} is not a number of 0 or more.")
    return value


def share(text: str) -> float:
    if (value := amount(text)) > 1:
        raise ValueError(f"this lies between 0 and 1. For {value:g}%, write {value / 100:g}.")
    return value


def count(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise ValueError(f"{text} is not a whole number of 1 or more.")
    return int(text)
