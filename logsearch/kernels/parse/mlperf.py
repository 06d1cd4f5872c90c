"""MLPerf's records: `:::MLLOG {json}`, and the older `:::MLL seconds key: {json}`."""

from __future__ import annotations

from logsearch.columns import MINUTE, MLPERF, PROGRESS, SETTING, STEP
from logsearch.kernels.parse.guards import (
    number_at,
    numeral,
    read_time,
)
from logsearch.kernels.parse.keys import last_word
from logsearch.kernels.parse.row import EPOCH, NO_UNIT, Row, add_point, flag, put_first, span
from logsearch.kernels.runtime.bits import begins, literal, load, shift_down
from logsearch.kernels.runtime.source import Bytes, large, shared
from logsearch.kernels.text.chars import (  # fmt: skip
    CLOSE_CURLY,
    COLON,
    COMMA,
    OPEN_CURLY,
    QUOTE,
    SPACE,
    find,
    has,
    peek,
)

MARKER = literal(b":::MLL")
_OLD, _NULL, _TRACKED = literal(b":::MLL "), literal(b"null"), literal(b"tracked_")

# Keys are known by their last bytes, the closing quote included.
_KEY, _VALUE, _TIME, _STEP = literal(b'"key"'), literal(b'"value"'), literal(b'time_ms"'), literal(b'"step"')
_STEP_NUM, _GLOBAL_STEP = literal(b'tep_num"'), literal(b'al_step"')
_EPOCH_NUM, _SAMPLES_COUNT = literal(b'och_num"'), literal(b's_count"')


@shared
def _point(text: Bytes, key: int, key_end: int, i: int, end: int, row: Row) -> None:
    i += 1 if peek(text, i, end) == QUOTE else 0
    stop = number_at(text, i, end, row)[1]
    after = peek(text, stop, end)
    if stop > i and key_end > key and (after == COMMA or after == CLOSE_CURLY or after == QUOTE):
        add_point(row, span(key, key_end, row), NO_UNIT, i)


@large
def read_mlperf(text: Bytes, start: int, end: int, row: Row) -> int:
    """A number under `value` is named by the record's key, and numbers in a dict there by their own keys.

    Returns where another such record is glued on, or `end`.
    """
    flag(row, MLPERF | SETTING)
    name = name_end = value = value_end = 0
    i = start + 8
    if has(text, start, end, _OLD):
        name = find(text, read_time(text, start + 7, end, EPOCH, MINUTE, row), end, SPACE) + 1
        name_end = find(text, name, end, COLON)
    while True:
        colon = find(text, i, end, COLON)
        if colon >= end or has(text, colon, end, MARKER):
            break
        i = colon + (2 if peek(text, colon + 1, end) == SPACE else 1)
        last = load(text, colon - 8)
        if shift_down(last, 56) != QUOTE:
            continue
        if begins(shift_down(last, 16), _STEP) or begins(last, _STEP_NUM) or begins(last, _GLOBAL_STEP):
            put_first(row, STEP, numeral(text, i, end, row)[0])
        elif colon < value_end:
            key, key_end = last_word(text, colon, value)
            _point(text, key, key_end, i, end, row)
        elif begins(last, _TIME):
            i = read_time(text, i, end, EPOCH, MINUTE, row)
        elif begins(last, _EPOCH_NUM) or begins(last, _SAMPLES_COUNT):
            flag(row, PROGRESS)
        elif begins(shift_down(last, 24), _KEY) and name == 0:
            name = i + 1
            i = name_end = find(text, name, end, QUOTE)
        elif begins(shift_down(last, 8), _VALUE) and value == 0:
            value = i
            if peek(text, i, end) == OPEN_CURLY:
                value_end = find(text, i, end, CLOSE_CURLY)
                flag(row, PROGRESS if has(text, name, end, _TRACKED) else 0)
    if value and name_end < end and not has(text, value, end, _NULL):
        _point(text, name, name_end, value, end, row)
    return colon
