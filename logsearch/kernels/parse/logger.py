"""The fields of a logger that no format describes: a time and a level in either order, among a few names."""

from __future__ import annotations

from logsearch.columns import ABSENT, LEVEL, MINUTE, SAID_RANK
from logsearch.kernels.parse.guards import (
    numeral,
    read_time,
)
from logsearch.kernels.parse.keywords import EPOCH_KEY, LEVEL_WORD, RESULT, STEP_KEY, keyword
from logsearch.kernels.parse.nccl import is_nccl_prefix
from logsearch.kernels.parse.patterns import level_of_letter
from logsearch.kernels.parse.row import EPOCH, STAMP, Row, get, put_first
from logsearch.kernels.runtime.bits import LOWER, at, begins, literal, look
from logsearch.kernels.runtime.source import Bytes, large, shared
from logsearch.kernels.text.chars import (  # fmt: skip
    BREAK,
    CLOSE_ROUND,
    CLOSE_SQUARE,
    COLON,
    COMMA,
    DIGIT,
    EQUALS,
    GREATER,
    HEADER_MARK,
    KEY,
    LETTER,
    MINUS,
    NAME,
    OPEN_ROUND,
    OPEN_SQUARE,
    PIPE,
    SLASH,
    SPACE,
    UPPER,
    WHITE,
    find,
    had,
    is_a,
    peek,
    peek_back,
    skip,
    skip_back,
    skip_to,
)

_RANK_WORD, _PY, _LABEL_END, _SOURCE = literal(b"rank"), literal(b".py "), literal(b": "), literal(b".py:")
_LONGEST_FIELD = 120
_MOST_FIELDS = 8


@shared
def _level(text: Bytes, start: int, i: int, stop: int, end: int, row: Row) -> int:
    """The level that the word at `i` names, if it is set off as loggers do it."""
    before, after = peek_back(text, i, start), peek(text, stop, end)
    if stop == i + 1:
        # `[E socket.cpp:1]`, `[NeMo W 2024-...` and TensorFlow's `...00.1: I file.cc:1]`
        timed = get(row, MINUTE) != ABSENT and had(text, i, start, _LABEL_END)
        dated = is_a(peek(text, stop + 1, end), DIGIT) and skip(text, stop + 1, end, DIGIT) >= stop + 5
        return (
            level_of_letter(at(text, i))
            if after == SPACE and (before == OPEN_SQUARE or timed or dated)
            else ABSENT
        )
    meaning = keyword(text, i, stop)
    if not meaning & LEVEL_WORD or after == EQUALS:
        return ABSENT
    if is_a(at(text, i + 1), UPPER) or after == CLOSE_SQUARE or after == PIPE or after == GREATER:
        return meaning & 255
    # `error: 0.25` is a measurement.
    labels = after == COLON and not is_a(peek(text, skip(text, stop + 1, end, WHITE), end), DIGIT)
    return meaning & 255 if labels or before == OPEN_SQUARE else ABSENT


@shared
def _time(text: Bytes, start: int, i: int, end: int, row: Row) -> int:
    """A stamp, which may have a level's letter before it."""
    first = at(text, i)
    lettered = level_of_letter(first) != ABSENT and is_a(peek(text, i + 1, end), DIGIT)
    if (
        not lettered
        and not is_a(first, DIGIT)
        and not (is_a(first, UPPER) and (peek(text, i + 3, end) == SPACE or peek(text, i + 3, end) == COMMA))
    ):
        return i
    j = i + 1 if lettered else i
    stop = read_time(text, j, end, STAMP, MINUTE, row)
    if stop == j:
        return read_time(text, i, end, EPOCH, MINUTE, row) if peek_back(text, i, start) == OPEN_SQUARE else i
    if lettered:
        put_first(row, LEVEL, level_of_letter(first))
    return stop


@shared
def _rank_at(text: Bytes, i: int, end: int, row: Row) -> tuple[int, int]:
    """The recipe of `rank3`, `Rank 3` or `RANK=3`, and its end; -1 if there is none."""
    if not begins(look(text, i, end) | LOWER, _RANK_WORD):
        return -1, i
    mark = peek(text, i + 4, end)
    return numeral(text, i + (5 if mark == SPACE or mark == EQUALS else 4), end, row)


@shared
def _rank_label(text: Bytes, body: int, end: int, row: Row) -> None:
    """A message that opens with `[rank3] `, `(rank 3)`, `Rank 3:` or `rank 3 step 8`, unlike `Rank 3 has died`.

    `[Rank 3]` may be a rank within a group, which `pairs` tells.
    """
    i = skip(text, body, min(body + 8, end), WHITE | HEADER_MARK)
    rank, stop = _rank_at(text, i, end, row)
    if rank < 0 or (peek(text, stop, end) == CLOSE_SQUARE and at(text, i + 4) == SPACE):
        return
    j = skip(text, stop, end, WHITE)
    after = peek(text, j, end)
    opened = peek_back(text, i, body) == OPEN_SQUARE or peek_back(text, i, body) == OPEN_ROUND
    measures = keyword(text, j, skip(text, j, end, LETTER)) & (STEP_KEY | EPOCH_KEY | RESULT)
    if measures or after == COLON or after == PIPE or (opened and (j == stop or after == SLASH)):
        put_first(row, SAID_RANK, rank)


@large
def read_logger(text: Bytes, start: int, message: int, end: int, row: Row) -> int:
    """Goes on from `message`, up to which a format knows the logger. Returns the end of the last time or level."""
    body = i = message
    timed = message > start
    levelled = timed and get(row, LEVEL) != ABSENT
    spare = 3 if timed else 1  # names that may still come before the next time or level
    rank = -1  # counts if it is among the logger's fields
    while not (timed and levelled):
        i = skip(text, i, min(i + 12, end), WHITE | HEADER_MARK)
        if i >= end:
            break
        stop = i if timed else _time(text, start, i, end, row)
        if stop > i:
            timed, levelled = True, levelled or get(row, LEVEL) != ABSENT
            body, i, spare = stop, stop, 3
            put_first(row, SAID_RANK, rank)
            continue
        if rank < 0 and not levelled:
            rank, stop = _rank_at(text, i, end, row)
            if rank >= 0:
                i = stop
                continue
        stop = skip_to(text, i, min(i + 100, end), WHITE | BREAK)
        level = ABSENT if levelled else _level(text, start, i, stop, end, row)
        if level != ABSENT:
            put_first(row, LEVEL, level)
            levelled = True
            body, i, spare = stop, stop, 2
            put_first(row, SAID_RANK, rank)
            continue
        after = peek(text, stop, end)
        # `(main.py 221)` and `rank3[4121]`
        closed = (after == CLOSE_ROUND and had(text, i, start, _PY)) or (after == CLOSE_SQUARE and rank >= 0)
        if spare == 0 or stop == i or after == EQUALS or (is_a(at(text, i), DIGIT) and not closed):
            break
        spare -= 0 if closed and is_a(at(text, i), DIGIT) else 1
        i = stop
        if after == COLON and is_a(peek(text, stop + 1, end), DIGIT):  # file:line
            if is_nccl_prefix(text, stop, end) or not (timed or levelled):
                break
            i = skip(text, stop + 1, end, DIGIT)
    _rank_label(text, body, end, row)
    return body


@shared
def _past_separator(text: Bytes, i: int, end: int) -> tuple[int, bool]:
    """Past ` - `, ` | `, ` >> `, `: ` or one space; and whether names are fields there."""
    j = skip(text, i, end, WHITE)
    mark = peek(text, j, end)
    j += (
        2
        if mark == GREATER and peek(text, j + 1, end) == GREATER
        else 1
        if mark == MINUS or mark == PIPE or mark == COLON
        else 0
    )
    if j > i and not is_a(at(text, j - 1), WHITE) and (j == end or at(text, j) == SPACE):
        return min(j + 1, end), mark == MINUS or mark == PIPE
    return (i + 1 if peek(text, i, end) == SPACE else i), False


@shared
def _field_end(text: Bytes, i: int, end: int, named: bool) -> int:
    """Of `[main]`, `[main](x.py 3)`, `x.py:3]` or, between separators, `main`; else `i`."""
    reach = min(i + _LONGEST_FIELD, end)
    if peek(text, i, end) == OPEN_SQUARE:
        close = find(text, i, reach, CLOSE_SQUARE)
        return close + 1 if close < reach else i
    stop = skip_to(text, i, reach, WHITE)
    line = skip_back(text, stop - 1, i, DIGIT)
    if stop > i and at(text, stop - 1) == CLOSE_SQUARE and had(text, line, i, _SOURCE):
        return stop
    mark = peek(text, stop + 1, end)
    plain = (
        named
        and stop > i
        and skip(text, i, stop, KEY | BREAK) == stop
        and find(text, i, stop, EQUALS) == stop
    )
    return stop if plain and (mark == MINUS or mark == PIPE) and peek(text, stop + 2, end) == SPACE else i


@large
def fields_end(text: Bytes, message: int, body: int, end: int) -> int:
    """Where the fields end that follow a logger's time and level, which end at `body`."""
    if body == message and is_a(peek(text, body, end), WHITE):
        return body  # the message is indented
    i = opened = body
    while opened > message and at(text, opened - 1) != OPEN_SQUARE and at(text, opened - 1) != CLOSE_SQUARE:
        opened -= 1
    if peek_back(text, opened, message) == OPEN_SQUARE:
        i = max(_field_end(text, opened - 1, end, False), i)
    name = skip(text, i + 1, end, NAME)
    if peek(text, i, end) == COLON and name > i + 1 and peek(text, name, end) == COLON:  # `INFO:root:`
        return name + 1
    for _ in range(_MOST_FIELDS):
        start, named = _past_separator(text, i, end)
        i = _field_end(text, start, end, named)
        if i == start:
            break
    return i
