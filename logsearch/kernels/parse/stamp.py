"""Timestamps, as the `minute` and `micros` of `logsearch.columns`."""

from __future__ import annotations

import numpy as np

from logsearch.columns import ABSENT, YEARLESS, ZONELESS
from logsearch.kernels.parse.keywords import MONTH, WEEKDAY, WESTMOST, ZONE, keyword
from logsearch.kernels.parse.row import EPOCH
from logsearch.kernels.runtime.bits import HIGHS, at, between, literal, load
from logsearch.kernels.runtime.source import Bytes, large, shared
from logsearch.kernels.text.chars import (  # fmt: skip
    ALNUM,
    CLOSE_SQUARE,
    COLON,
    COMMA,
    DIGIT,
    DOT,
    LETTER,
    MINUS,
    PLUS,
    SLASH,
    SPACE,
    UNDERSCORE,
    UPPER,
    WHITE,
    ZERO,
    has,
    is_a,
    long_whole,
    peek,
    skip,
    whole,
)

NO_STAMP = -1
"""In place of a stamp's end, where other digits would not make one either."""

_NO_YEAR = 0
_UNCLEAR_YEAR = -1
_DAYS_BEFORE = np.cumsum([0, 0, 31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31])  # in a leap year
_NO_ZONE = 1 << 12
_DATE_DIGITS, _CLOCK_DIGITS = (
    literal(each)[1] & HIGHS for each in (b"\xff" * 4 + b"-\xff\xff-", b"\xff\xff \xff\xff:\xff\xff")
)
_AM, _PM = literal(b" AM"), literal(b" PM")


@shared
def _two(text: Bytes, i: int, end: int) -> int:
    """The two digits at `i`, or -1."""
    if i + 2 > end:
        return -1
    tens, ones = at(text, i) - ZERO, at(text, i + 1) - ZERO
    return tens * 10 + ones if 0 <= tens <= 9 and 0 <= ones <= 9 else -1


@shared
def _fraction(text: Bytes, i: int, end: int) -> tuple[int, int]:
    mark = peek(text, i, end)
    stop = skip(text, i + 1, end, DIGIT)
    if (mark != DOT and mark != COMMA) or stop == i + 1:
        return 0, i
    micros = 0
    for place in range(i + 1, i + 7):
        micros = micros * 10 + (at(text, place) - ZERO if place < stop else 0)
    return micros, stop


@shared
def _offset(text: Bytes, i: int, end: int) -> tuple[int, int]:
    """Minutes ahead of UTC, from `Z`, ` CET`, `+02:00`, `+02` or ` +0200`, and where that ends. Else _NO_ZONE."""
    if peek(text, i, end) == 0x5A:
        return 0, i + 1
    named, name_end = _NO_ZONE, skip(text, i + 1, min(i + 6, end), UPPER)
    if peek(text, i, end) == SPACE and name_end > i + 3 and not is_a(peek(text, name_end, end), ALNUM):
        meaning = keyword(text, i + 1, name_end)
        if meaning & ZONE:
            named, i = 30 * (meaning & 255) - 60 * WESTMOST, name_end
    j = i + 1 if peek(text, i, end) == SPACE else i
    sign, hours = peek(text, j, end), _two(text, j + 1, end)
    if (sign != PLUS and sign != MINUS) or not 0 <= hours <= 14:
        return named, i
    stop = j + (6 if peek(text, j + 3, end) == COLON else 5)
    minutes = _two(text, stop - 2, end)
    if minutes < 0 and j == i:
        minutes, stop = 0, j + 3
    if not 0 <= minutes < 60 or is_a(peek(text, stop, end), ALNUM):
        return named, i
    return (hours * 60 + minutes) * (1 if sign == PLUS else -1), stop


@shared
def _minute(year: int, month: int, day: int, minute: int) -> int:
    if not 1 <= month <= 12 or not 1 <= day <= _DAYS_BEFORE[month + 1] - _DAYS_BEFORE[month]:
        return ABSENT
    days: int = _DAYS_BEFORE[month] + day - 1
    if year == _NO_YEAR:
        return YEARLESS - max(days * 1440 + minute, 0)
    if not 1971 <= year <= 2099 or (year & 3 and month == 2 and day == 29):
        return ABSENT
    days += (year - 1970) * 365 + ((year - 1969) >> 2) - (1 if year & 3 and month > 2 else 0)
    return days * 1440 + minute


@shared
def _numbered_date(text: Bytes, i: int, end: int) -> tuple[int, int, int, int]:
    """Year, month, day and end. The end is -1 if this is no date."""
    first, j = whole(text, i, end)
    size, mark = j - i, peek(text, j, end)
    if 1 <= size <= 2 and is_a(peek(text, j + 1, end), LETTER) and peek(text, j + 4, end) == mark:
        meaning = keyword(text, j + 1, j + 4)  # `25 Dec 2024`, `20/Apr/2025` or `07-Jan-2025`
        year, stop = whole(text, j + 5, end)
        dated = meaning & MONTH and stop == j + 9 and (mark == SPACE or mark == SLASH or mark == MINUS)
        return year, meaning & 255, first, (stop if dated else -1)
    if mark == SPACE and 3 <= size <= 8:  # MDD, MMDD, YYMMDD or YYYYMMDD
        year = _NO_YEAR if size <= 4 else first // 10000 + (2000 if size == 6 else 0)
        return year, first // 100 % 100, first % 100, j
    if (mark != MINUS and mark != SLASH and mark != DOT) or not 1 <= size <= 4:
        return 0, 0, 0, -1
    second, j = whole(text, j + 1, end)
    if peek(text, j, end) != mark:
        return _NO_YEAR, first, second, (j if size == 2 and mark != DOT else -1)
    third, stop = whole(text, j + 1, end)
    if size == 4:
        return first, second, third, stop
    if stop - j == 3 and mark == SLASH and first <= 12 and peek(text, stop + 9, end) == CLOSE_SQUARE:
        return 2000 + third, first, second, stop  # Rich's `[10/30/25 16:50:57]`
    if stop - j != 5:
        return _UNCLEAR_YEAR, 1, 1, stop  # 13/09/24 can be read three ways
    if mark == SLASH and first <= 12:
        return third, first, second, stop
    return third, second, first, stop


@shared
def _named_date(text: Bytes, i: int, end: int) -> tuple[int, int, int, int]:
    """`Sun Feb 23`, `Feb 27 2025` or `Jun  1`: year, month (0 if none is named), day and end."""
    meaning = keyword(text, i, min(i + 3, end))
    if meaning & WEEKDAY:
        i = skip(text, i + (4 if peek(text, i + 3, end) == COMMA else 3), end, WHITE)
        meaning = keyword(text, i, min(i + 3, end))
        if is_a(peek(text, i, end), DIGIT):  # `Tue, 07 Jan 2025`
            return _numbered_date(text, i, end)
    day, i = whole(text, skip(text, i + 3, end, WHITE), end)
    if not meaning & MONTH or day < 0:
        return 0, (1 if meaning & MONTH else 0), 0, -1
    year, after = whole(text, skip(text, i + 1, end, WHITE), end)
    if year > 999:
        return year, meaning & 255, day, after
    return _NO_YEAR, meaning & 255, day, i


@shared
def _stamp(text: Bytes, i: int, end: int) -> tuple[int, int, int]:
    """A date and a clock time."""
    named = is_a(peek(text, i, end), LETTER)
    year, month, day, j = _named_date(text, i, end) if named else _numbered_date(text, i, end)
    missed = i if named and month else NO_STAMP  # after a month's name, a number's value says what it is
    if j < 0:
        return missed, ABSENT, 0
    mark = peek(text, j, end)
    if mark != SPACE and mark != 0x54 and mark != UNDERSCORE and mark != COLON and mark != COMMA:
        return missed, ABSENT, 0
    hour, j = whole(text, j + 1, end)
    minute, second = _two(text, j + 1, end), _two(text, j + 4, end)
    if peek(text, j, end) != COLON or peek(text, j + 3, end) != COLON or minute < 0 or second < 0:
        return missed, ABSENT, 0
    if not 0 <= hour < 24 or minute >= 60 or second > 60:
        return i, ABSENT, 0
    micros, stop = _fraction(text, j + 6, end)
    if year == _NO_YEAR and stop - j == 16:
        micros = 0  # PyTorch's nine digits come from another clock than its seconds
    afternoon = has(text, stop, end, _PM)
    if (afternoon or has(text, stop, end, _AM)) and not is_a(peek(text, stop + 3, end), ALNUM):
        hour, stop = hour % 12 + (12 if afternoon else 0), stop + 3
    offset, stop = _offset(text, stop, end)
    if named and year == _NO_YEAR:  # `date` and ctime put the year last, perhaps after a zone's name
        j = skip(text, skip(text, stop + 1, min(stop + 5, end), UPPER), end, WHITE)
        late_year, after = whole(text, j, end)
        if after - j == 4 and 1971 <= late_year <= 2099:
            year, stop = late_year, after
    if offset == _NO_ZONE:
        offset, micros = 0, micros + ZONELESS
    return stop, _minute(year, month, day, hour * 60 + minute - offset), second * 1_000_000 + micros


@shared
def is_plain_iso(text: Bytes, i: int, stop: int, end: int) -> bool:
    """Whether a stamp is `2025-03-02 08:15:00` and perhaps a fraction, with no zone whatever the digits after it."""
    if stop < i + 19 or (stop > i + 19 and skip(text, i + 20, stop, DIGIT) < stop):
        return False
    j = stop + (1 if peek(text, stop, end) == SPACE else 0)
    if (peek(text, j, end) == PLUS or peek(text, j, end) == MINUS) and _two(text, j + 1, end) >= 0:
        return False
    date, clock = between(load(text, i), 0x30, 0x39), between(load(text, i + 8), 0x30, 0x39)
    laid_out = date == _DATE_DIGITS and clock == _CLOCK_DIGITS
    marks = at(text, i + 4) == MINUS and (
        stop == i + 19 or at(text, i + 19) == DOT or at(text, i + 19) == COMMA
    )
    return laid_out and marks


@shared
def _pair(text: Bytes, i: int) -> int:
    return 10 * at(text, i) + at(text, i + 1) - 11 * ZERO


@shared
def plain_iso_minute(text: Bytes, i: int) -> int:
    """What `time_at` gives for a stamp that is laid out as `is_plain_iso` asks, or else ABSENT."""
    year, hour, minute = 100 * _pair(text, i) + _pair(text, i + 2), _pair(text, i + 11), _pair(text, i + 14)
    if year == _NO_YEAR or hour >= 24 or minute >= 60 or _pair(text, i + 17) > 60:
        return ABSENT
    return _minute(year, _pair(text, i + 5), _pair(text, i + 8), hour * 60 + minute)


@shared
def _epoch(text: Bytes, i: int, end: int) -> tuple[int, int, int]:
    """Seconds, milliseconds or microseconds since 1970, from 2001 to 2065."""
    stop = skip(text, i, end, DIGIT)
    if stop - i != 10 and stop - i != 13 and stop - i != 16:
        return NO_STAMP, ABSENT, 0
    if not 1 <= at(text, i) - ZERO <= 2:
        return i, ABSENT, 0
    micros = long_whole(text, i, stop) * (1_000_000 if stop - i == 10 else 1000 if stop - i == 13 else 1)
    if peek(text, stop, end) == DOT and stop - i < 16:
        fraction, after = _fraction(text, stop, end)
        micros, stop = micros + (fraction if stop - i == 10 else fraction // 1000), after
    return stop, micros // 60_000_000, micros % 60_000_000


@large
def time_at(text: Bytes, i: int, end: int, way: int) -> tuple[int, int, int]:
    """The end of the time at `i` (`i` or NO_STAMP if there is none), its minute or ABSENT, and its micros."""
    return _epoch(text, i, end) if way == EPOCH else _stamp(text, i, end)
