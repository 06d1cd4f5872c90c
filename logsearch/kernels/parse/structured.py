"""The time and the level of a structured logger's JSON, where they are numbers."""

from __future__ import annotations

from logsearch import columns
from logsearch.columns import LEVEL, MINUTE
from logsearch.kernels.parse.guards import Number, digit_at, read_time
from logsearch.kernels.parse.patterns import level_of_severity
from logsearch.kernels.parse.row import EPOCH, STAMP, Row, put_first
from logsearch.kernels.runtime.bits import literal
from logsearch.kernels.runtime.source import Bytes, large, shared
from logsearch.kernels.text.chars import COLON, QUOTE, WHITE, ZERO, find, had, has, peek_back, skip_back

_DATE, _LEVEL, _LEVELNO = literal(b'"date"'), literal(b'"level"'), literal(b'levelno"')
_PRIORITY, _REAL, _STAMP = literal(b'RIORITY"'), literal(b"TIME_TI"), literal(b'MESTAMP"')
_MSG = literal(b'"msg"')


@shared
def _has_message(text: Bytes, i: int, end: int) -> bool:
    """As pino's and Bunyan's records have, and those of a game's levels do not."""
    i = find(text, i, end, QUOTE)
    while i < end and not has(text, i, end, _MSG):
        i = find(text, i + 1, end, QUOTE)
    return i < end


@large
def read_structured(text: Bytes, body: int, separator: int, number: Number, end: int, row: Row) -> int:
    """Takes a number after the colon at `separator`. Returns its end, or -1 if it is no time or level."""
    (i, stop, integer), key_end = number, skip_back(text, separator, body, WHITE)
    if peek_back(text, key_end, body) != QUOTE or peek_back(text, separator + 1, body) != COLON:
        return -1
    of_journal = had(text, key_end, body, _STAMP) and had(text, key_end - 8, body, _REAL)
    if of_journal or had(text, key_end, body, _DATE):
        stamped = read_time(text, i, end, STAMP, MINUTE, row) if integer else i
        stamped = stamped if stamped > i else read_time(text, i, end, EPOCH, MINUTE, row)
        return stamped if stamped > i else -1
    if integer and stop == i + 1 and had(text, key_end, body, _PRIORITY):
        put_first(row, LEVEL, level_of_severity(min(digit_at(text, i, row) - ZERO, 7)))
        return stop
    if not integer or stop != i + 2:
        return -1
    of_python = had(text, key_end, body, _LEVELNO)
    if not of_python and not (had(text, key_end, body, _LEVEL) and _has_message(text, body, end)):
        return -1
    # Python's levels go from 10 for debug, and pino's from 10 for trace.
    level = digit_at(text, i, row) - ZERO - (0 if of_python else 1)
    if digit_at(text, i + 1, row) != ZERO or not columns.TRACE <= level <= columns.CRITICAL:
        return -1
    put_first(row, LEVEL, level)
    return stop
