"""Every reading whose course can depend on the value of a digit. The parsers look at digits only through these.

Each notes a *guard*: the question that it asked, where, and the answer. Another record of the template takes
the same course through the parsers if it gives the same answers. One that does not is *odd*, and is parsed alone.
"""

from __future__ import annotations

import numpy as np

from logsearch.columns import ABSENT
from logsearch.kernels.parse.codes import (
    NO_BREAK_START,
    NUMBER_SIGN,
    code_size,
    coded_byte,
    is_no_break_space,
)
from logsearch.kernels.parse.keywords import keyword
from logsearch.kernels.parse.number import as_count, read_number
from logsearch.kernels.parse.row import (  # fmt: skip
    CELLS,
    COUNT,
    DIGITS,
    EPOCH,
    GUARDS,
    LONGEST_STRING,
    MOST_GUARDS,
    NOWHERE,
    Row,
    followed,
    get,
    put,
    put_first,
    recipe,
)
from logsearch.kernels.parse.stamp import NO_STAMP, is_plain_iso, plain_iso_minute, time_at
from logsearch.kernels.runtime.bits import at, first_one, low_bits, plus
from logsearch.kernels.runtime.source import Bytes, Int, large, shared
from logsearch.kernels.runtime.wide import marks_equal
from logsearch.kernels.text.chars import (
    BACKSLASH,
    COMMA,
    DIGIT,
    LETTER,
    MINUS,
    PLUS,
    is_a,
    peek,
    skip,
    whole_count,
)

Number = tuple[int, int, bool]
"""(start, end, whether it is all digits)"""

_FITS, _ORDERED, _ENDS, _COUNTS, _ZERO, _MEANS, _CODED, _DIGIT, _PLAIN_ISO = range(
    2, 11
)  # STAMP and EPOCH are questions too
_SAFE_DIGITS = 9  # always fit a counter
_PLACE = (1 << 17) - 1


@shared
def _time_answer(i: int, stop: int, minute: int) -> int:
    return 2 * (stop - i) + (0 if minute == ABSENT else 1)


@large
def _answer(text: Bytes, question: int, i: int, end: int) -> int:
    if question == _FITS:
        return 1 if whole_count(text, i, end)[0] >= 0 else 0
    if question == _ORDERED:
        first, stop = whole_count(text, i, end)
        return 1 if first <= whole_count(text, skip(text, stop, end, ~DIGIT), end)[0] else 0
    if question == _DIGIT:
        return at(text, i)
    if question == _CODED:
        return coded_byte(text, i, end)
    if question == _MEANS:
        return keyword(text, i, end) >> 8
    value, stop, _ = read_number(text, i, end)
    if question == _ENDS:
        return stop - i
    return 1 if (value == 0 if question == _ZERO else as_count(value) >= 0) else 0


@shared
def _note(question: int, i: int, end: int, answer: int, row: Row) -> None:
    """A time that several patterns try is noted once."""
    guard = answer << 38 | (end - row[2]) << 21 | (i - row[2]) << 4 | question
    count, first = get(row, GUARDS), row[1] // CELLS * MOST_GUARDS
    for place in range(first, first + min(count, MOST_GUARDS)):
        if row[3][place] == guard:
            return
    put(row, GUARDS, count + 1)
    if count < MOST_GUARDS:
        row[3][first + count] = guard


@shared
def _ask(text: Bytes, question: int, i: int, end: int, row: Row) -> int:
    answer = _answer(text, question, i, end)
    _note(question, i, end, answer, row)
    return answer


@shared
def holds(guard: Int, text: Bytes, start: int) -> tuple[bool, int]:
    """Whether the record at `start` gives the guard's answer; and the minute, if the question was a time."""
    question, i, end = guard & 15, start + (guard >> 4 & _PLACE), start + (guard >> 21 & _PLACE)
    if question == _PLAIN_ISO:
        minute = plain_iso_minute(text, i)
        return minute != ABSENT, minute
    if question > EPOCH:
        return _answer(text, question, i, end) == guard >> 38, np.int64(ABSENT)  # type: ignore[return-value]
    stop, minute, _ = time_at(text, i, end, question)
    return _time_answer(i, stop, minute) == guard >> 38, minute


@shared
def numeral(text: Bytes, i: int, end: int, row: Row) -> tuple[int, int]:
    """The recipe of the digits at `i`, and their end. It is ABSENT if there are none, or too many for a counter."""
    stop = skip(text, i, end, DIGIT)
    if stop == i or (stop - i > _SAFE_DIGITS and not _ask(text, _FITS, i, stop, row)):
        return ABSENT, stop
    return recipe(i, DIGITS, row), stop


@shared
def at_most(text: Bytes, count: int, total: int, end: int, row: Row) -> bool:
    """Compares two numerals, of which the second is the next after the first."""
    return count >= 0 and total >= 0 and _ask(text, _ORDERED, followed(count, row[2])[0], end, row) == 1


@large
def number_at(text: Bytes, i: int, end: int, row: Row) -> Number:
    """It ends at `i` if there is none. `0,125` is no grouped number, and a very long one can be unreadable."""
    _, stop, integer = read_number(text, i, end)
    first = i + 1 if peek(text, i, end) == MINUS or peek(text, i, end) == PLUS else i
    comma = skip(text, first, min(first + 3, end), DIGIT)
    grouped = peek(text, comma, end) == COMMA and skip(text, comma + 1, end, DIGIT) == comma + 4
    if grouped or stop - i > LONGEST_STRING or (stop == i and is_a(peek(text, first + 1, end), ~LETTER)):
        _note(_ENDS, i, end, stop - i, row)
    return i, stop, integer


@shared
def counted(text: Bytes, number: Number, row: Row) -> int:
    """The recipe of the number as a step or a rank; ABSENT if it is negative, fractional or too large."""
    i, stop, integer = number
    plain = integer and stop - i <= _SAFE_DIGITS and at(text, i) != MINUS
    return recipe(i, COUNT, row) if plain or _ask(text, _COUNTS, i, stop, row) else ABSENT


@shared
def digit_at(text: Bytes, i: int, row: Row) -> int:
    return _ask(text, _DIGIT, i, i + 1, row)


@shared
def is_zero(text: Bytes, number: Number, row: Row) -> bool:
    return _ask(text, _ZERO, number[0], number[1], row) == 1


@shared
def type_name(text: Bytes, start: int, stop: int, row: Row) -> int:
    """`keyword`, for the callers that want one with digits, such as `np.float32`."""
    if stop > start and is_a(at(text, start), LETTER) and is_a(at(text, stop - 1), DIGIT):
        return _ask(text, _MEANS, start, stop, row) << 8
    return keyword(text, start, stop)


@shared
def has_code(text: Bytes, start: int, end: int, row: Row) -> bool:
    """Whether the record spells out a control character, or has a no-break space."""
    i = start
    while i < end:
        marks = marks_equal(text, i, 0, NUMBER_SIGN) | marks_equal(text, i, 0, BACKSLASH)
        marks = (marks | marks_equal(text, i, 0, NO_BREAK_START)) & low_bits(end - i)
        while marks:
            place = i + first_one(marks)
            if at(text, place) == NO_BREAK_START:
                if is_no_break_space(text, place, end):
                    return True
            elif code_size(text, start, place, end) and _ask(text, _CODED, place, end, row):
                return True
            marks &= plus(marks, -1)
        i += 64
    return False


@large
def read_time(text: Bytes, i: int, end: int, way: int, column: int, row: Row) -> int:
    """Reads a STAMP or an EPOCH. Returns its end, or `i` if none starts there."""
    stop, minute, _ = time_at(text, i, end, way)
    if stop == NO_STAMP:
        return i
    is_plain = (
        way != EPOCH and minute >= 0 and is_plain_iso(text, i, stop, end)
    )  # most are, and quick to check
    _note(_PLAIN_ISO if is_plain else way, i, end, _time_answer(i, stop, minute), row)
    if minute != ABSENT and column != NOWHERE:
        put_first(row, column, recipe(i, way, row))
    return stop
