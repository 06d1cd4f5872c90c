"""MLPerf's records: `:::MLLOG {json}`, and the older `:::MLL seconds key: {json}`."""

from __future__ import annotations

from logsearch.columns import MLPERF, SETTING, STEP
from logsearch.kernels.bits import at, literal
from logsearch.kernels.chars import (
    BACKSLASH,
    CLOSE_CURLY,
    COLON,
    COMMA,
    OPEN_CURLY,
    QUOTE,
    SPACE,
    WHITE,
    find,
    has,
    peek,
    skip,
    whole,
)  # fmt: skip
from logsearch.kernels.keywords import NAME_KEY, STEP_KEY, TIME_KEY, VALUE_KEY, keyword
from logsearch.kernels.number import read_number
from logsearch.kernels.row import NO_UNIT, Row, add_point, flag, intern, put_first
from logsearch.kernels.source import Bytes, shared
from logsearch.kernels.stamp import read_epoch

MARKER = literal(b":::MLL")
_OLD = literal(b":::MLL ")


@shared
def _string_end(text: Bytes, i: int, end: int) -> int:
    """The closing quote of the string that opens at `i`, or `end`."""
    i = find(text, i + 1, end, QUOTE)
    while i < end and at(text, i - 1) == BACKSLASH:
        i = find(text, i + 1, end, QUOTE)
    return i


@shared
def _point(text: Bytes, key: int, key_end: int, i: int, end: int, row: Row) -> None:
    i += 1 if peek(text, i, end) == QUOTE else 0
    value, stop, _ = read_number(text, i, end, row)
    after = peek(text, stop, end)
    if stop > i and key_end > key and (after == COMMA or after == CLOSE_CURLY or after == QUOTE):
        add_point(row, intern(text, key, key_end, row), NO_UNIT, value)


@shared
def read_mlperf(text: Bytes, i: int, end: int, row: Row) -> None:
    """A number under `value` is named by the record's key, and numbers in a dict there by their own keys."""
    flag(row, MLPERF | SETTING)
    name = name_end = value = value_end = 0
    if has(text, i, end, _OLD):
        i = read_epoch(text, i + 7, end, row)
        name = find(text, i, end, SPACE) + 1
        name_end = find(text, name, end, COLON)
    i = find(text, i, end, QUOTE)
    while i < end:
        close = _string_end(text, i, end)
        j = close + 1
        if peek(text, j, end) == COLON:
            meaning = keyword(text, i + 1, close)
            j = skip(text, j + 1, end, WHITE)
            if meaning & STEP_KEY:
                put_first(row, STEP, whole(text, j, end)[0])
            elif i < value_end:
                _point(text, i + 1, close, j, end, row)
            elif meaning & TIME_KEY:
                read_epoch(text, j, end, row)
            elif meaning & NAME_KEY and name == 0:
                name, name_end = j + 1, _string_end(text, j, end)
            elif meaning & VALUE_KEY and value == 0:
                value = j
                value_end = find(text, j, end, CLOSE_CURLY) if peek(text, j, end) == OPEN_CURLY else 0
            if peek(text, j, end) == QUOTE:
                j = _string_end(text, j, end) + 1
        i = find(text, j, end, QUOTE)
    if value and name_end < end:
        _point(text, name, name_end, value, end, row)
