"""Small moves over a record. None reads at or past `end`, and each is content with `i` beyond it."""

from __future__ import annotations

import numpy as np

from logsearch.columns import COUNT_LIMIT
from logsearch.kernels.runtime.bits import at, begins, between, count_ones, equal, first_one, look
from logsearch.kernels.runtime.source import Bytes, Int, shared

TAB, LF, CR, ESC = 9, 10, 13, 27
SPACE, QUOTE, PERCENT, APOSTROPHE, OPEN_ROUND, CLOSE_ROUND, PLUS, COMMA, MINUS, DOT, SLASH = b" \"%'()+,-./"
ZERO, COLON, SEMICOLON, LESS, EQUALS, GREATER = b"0:;<=>"
OPEN_SQUARE, BACKSLASH, CLOSE_SQUARE, UNDERSCORE = b"[\\]_"
OPEN_CURLY, PIPE, CLOSE_CURLY = b"{|}"

_CLASSES = (
    "0123456789",
    "ABCDEFGHIJKLMNOPQRSTUVWXYZ",
    "abcdefghijklmnopqrstuvwxyz",
    " \t\v\f",
    "\"'",
    ".-_",
    "/@",
    "[]()|-:,<>",
    "[]()|:,<>=",
)
DIGIT, UPPER, SMALL, WHITE, QUOTES, JOINER, KEY_MARK, HEADER_MARK, BREAK = (
    1 << n for n in range(len(_CLASSES))
)
LETTER = UPPER | SMALL
ALNUM = LETTER | DIGIT
NAME = ALNUM | JOINER
KEY = NAME | KEY_MARK

_CLASS_OF = np.array(
    [sum(1 << bit for bit, members in enumerate(_CLASSES) if chr(byte) in members) for byte in range(256)],
    np.int16,
)


@shared
def is_a(byte: int, classes: int) -> bool:
    return _CLASS_OF[np.uint64(byte)] & classes != 0  # type: ignore[no-any-return]


@shared
def peek(text: Bytes, i: int, end: int) -> int:
    return at(text, i) if i < end else 0


@shared
def peek_back(text: Bytes, i: int, start: int) -> int:
    """The byte before `i`."""
    return at(text, i - 1) if i > start else 0


@shared
def has(text: Bytes, i: int, end: int, wanted: tuple[Int, Int]) -> bool:
    return begins(look(text, i, end), wanted)


@shared
def had(text: Bytes, i: int, start: int, wanted: tuple[Int, Int]) -> bool:
    """Whether the literal ends just before `i`."""
    first = i - (count_ones(wanted[0]) >> 3)
    return first >= start and begins(look(text, first, i), wanted)


@shared
def skip(text: Bytes, i: int, end: int, classes: int) -> int:
    while i < end and is_a(at(text, i), classes):
        i += 1
    return i


@shared
def skip_to(text: Bytes, i: int, end: int, classes: int) -> int:
    while i < end and not is_a(at(text, i), classes):
        i += 1
    return i


@shared
def skip_back(text: Bytes, i: int, start: int, classes: int) -> int:
    while i > start and is_a(at(text, i - 1), classes):
        i -= 1
    return i


@shared
def find(text: Bytes, i: int, end: int, byte: int) -> int:
    """Where this ASCII byte next stands, or `end`."""
    while i < end:
        found = equal(look(text, i, end), byte)
        if found:
            return i + (first_one(found) >> 3)
        i += 8
    return end


@shared
def find_between(text: Bytes, i: int, end: int, low: int, high: int) -> int:
    """Where a byte from `low` to `high` next stands, or `end`."""
    while i < end:
        found = between(look(text, i, end), low, high)
        if found:
            return i + (first_one(found) >> 3)
        i += 8
    return end


@shared
def whole_count(text: Bytes, i: int, end: int) -> tuple[int, int]:
    """The digits at `i` and where they end. The value is -1 if there are none, or if it is COUNT_LIMIT or more."""
    start, value = i, 0
    while i < end and 0 <= at(text, i) - ZERO <= 9:
        value = min(value * 10 + (at(text, i) - ZERO), 1 << 60 >> 1)
        i += 1
    return (value if i > start and value < COUNT_LIMIT else -1), i


@shared
def whole(text: Bytes, i: int, end: int) -> tuple[int, int]:
    """Like `whole_count`, for a value that must fit an int32."""
    value, stop = whole_count(text, i, end)
    return (value if value < 1 << 31 else -1), stop


@shared
def long_whole(text: Bytes, i: int, stop: int) -> int:
    """The value of the digits from `i` to `stop`, which are at most 18."""
    value = 0
    while i < stop:
        value = value * 10 + (at(text, i) - ZERO)
        i += 1
    return value
