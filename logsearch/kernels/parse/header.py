"""What stands before a record's message: the prefixes of launchers, then the logger's time and level."""

from __future__ import annotations

from logsearch import columns
from logsearch.columns import ABSENT, HOST, LEVEL, MINUTE, PID, RANK, SAID_RANK, TASK, TEE, TEE_SAYS_RANK
from logsearch.kernels.parse.guards import (
    numeral,
    read_time,
)
from logsearch.kernels.parse.keywords import EPOCH_KEY, LEVEL_WORD, RESULT, STEP_KEY, keyword
from logsearch.kernels.parse.nccl import is_nccl_prefix
from logsearch.kernels.parse.row import EPOCH, STAMP, Row, flag, get, put, put_first, span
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
    LESS,
    LETTER,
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
    has,
    is_a,
    peek,
    peek_back,
    skip,
    skip_to,
)

_RANK, _TEE_END, _MPI_END = literal(b"[rank"), literal(b"]:"), literal(b"]<std")
_RANK_WORD, _PY = literal(b"rank"), literal(b".py ")
_PID, _IP, _LABEL_END = literal(b"pid="), literal(b", ip="), literal(b": ")
_LIBFABRIC, _KERNEL, _TRACEBACK = literal(b"libfabri"), literal(b" kernel:"), literal(b"Tracebac")


@shared
def _bracket_prefix(text: Bytes, i: int, end: int, row: Row) -> int:
    """torchrun's `[default1]:`, PyTorch's `[rank9]:` or Open MPI's `[1,9]<stdout>:`."""
    digits = skip(text, i + 1, end, LETTER)
    number, j = numeral(text, digits, end, row)
    if number < 0:
        return i
    if digits == i + 1:
        rank, stop = numeral(text, j + 1, end, row)
        if peek(text, j, end) != COMMA or not has(text, stop, end, _MPI_END):
            return i
        put_first(row, RANK, rank)
        return min(stop + 10, end)
    if not has(text, j, end, _TEE_END):
        return i
    says_rank = digits == i + 5 and has(text, i, end, _RANK)
    if get(row, TEE) == ABSENT:
        put(row, TEE, number)
        flag(row, TEE_SAYS_RANK if says_rank else 0)
    elif says_rank:
        put_first(row, RANK, number)  # the outer prefix was the launcher's, so this one is PyTorch's
    return j + 2


@shared
def _process_prefix(text: Bytes, i: int, end: int, row: Row) -> int:
    """Ray's and vLLM's `(Worker pid=412, ip=10.0.0.2)`."""
    equals = find(text, i, min(i + 80, end), EQUALS)
    if not had(text, min(equals + 1, end), i, _PID):
        return i
    pid, j = numeral(text, equals + 1, end, row)
    close = find(text, j, min(j + 60, end), CLOSE_ROUND)
    if peek(text, close, end) != CLOSE_ROUND:
        return i
    put_first(row, PID, pid)
    if has(text, j, end, _IP):
        put_first(row, HOST, span(j + 5, skip(text, j + 5, close, NAME), row))
    return close + 1


@shared
def _launchers(text: Bytes, i: int, end: int, row: Row) -> int:
    while True:
        j = skip(text, i, end, WHITE)
        first = peek(text, j, end)
        after = j
        if first == OPEN_SQUARE:
            after = _bracket_prefix(text, j, end, row)
        elif first == OPEN_ROUND:
            after = _process_prefix(text, j, end, row)
        if after == j:
            return i
        i = after


@shared
def _level_of_letter(letter: int) -> int:
    if letter == 0x49:
        return columns.INFO
    if letter == 0x57:
        return columns.WARNING
    if letter == 0x45:
        return columns.ERROR
    if letter == 0x46 or letter == 0x43:
        return columns.CRITICAL
    return columns.DEBUG if letter == 0x44 or letter == 0x56 else ABSENT


@shared
def _level(text: Bytes, start: int, i: int, stop: int, end: int, row: Row) -> int:
    """The level that the word at `i` names, if it is set off as loggers do it."""
    before, after = peek_back(text, i, start), peek(text, stop, end)
    if stop == i + 1:
        # `[E socket.cpp:1]`, `[NeMo W 2024-...` and TensorFlow's `...00.1: I file.cc:1]`
        timed = get(row, MINUTE) != ABSENT and had(text, i, start, _LABEL_END)
        dated = is_a(peek(text, stop + 1, end), DIGIT) and skip(text, stop + 1, end, DIGIT) >= stop + 5
        return (
            _level_of_letter(at(text, i))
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
    """A stamp, with glog's level letter before it and its process after it, or syslog's host."""
    first = at(text, i)
    glog = _level_of_letter(first) != ABSENT and is_a(peek(text, i + 1, end), DIGIT)
    if not glog and not is_a(first, DIGIT) and not (is_a(first, UPPER) and peek(text, i + 3, end) == SPACE):
        return i
    j = i + 1 if glog else i
    stop = read_time(text, j, end, STAMP, row)
    if stop == j:
        return read_time(text, i, end, EPOCH, row) if peek_back(text, i, start) == OPEN_SQUARE else i
    if glog:
        put_first(row, LEVEL, _level_of_letter(first))
        pid, j = numeral(text, skip(text, stop, end, WHITE), end, row)
        if j > stop and peek(text, j, end) == SPACE:
            put_first(row, PID, pid)
            return j
    else:
        j = skip(text, stop + 1, min(stop + 64, end), NAME)
        if has(text, j, end, _KERNEL):
            put_first(row, HOST, span(stop + 1, j, row))
            return j + 8
    return stop


@shared
def _libfabric(text: Bytes, i: int, end: int, row: Row) -> None:
    """`libfabric:pid:seconds::provider:subsystem:function():line<level>`."""
    pid, i = numeral(text, i + 10, end, row)
    put_first(row, PID, pid)
    i = find(text, read_time(text, i + 1, end, EPOCH, row), end, LESS) + 1
    meaning = keyword(text, i, skip(text, i, end, LETTER))
    if meaning & LEVEL_WORD:
        put_first(row, LEVEL, meaning & 255)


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


@shared
def _logger(text: Bytes, start: int, end: int, row: Row) -> int:
    """Reads a time and a level in either order, among a few names. Returns the end of the last one found."""
    body = i = start
    spare = 1  # names that may still come before the next time or level
    timed = levelled = False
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


@large
def read_header(text: Bytes, start: int, end: int, row: Row) -> int:
    """Returns where the message begins."""
    i = skip(text, start, end, WHITE)
    j = skip(text, i, end, DIGIT)
    labelled = has(text, j, end, _LABEL_END) or (j + 1 == end and at(text, j) == COLON)
    task = numeral(text, i, end, row)[0] if labelled else ABSENT
    if task >= 0:
        put_first(row, TASK, task)
        start = i = min(j + 2, end)
    name_end = skip(text, i, min(i + 64, end), NAME)
    if name_end == i + 9 and has(text, i, end, _LIBFABRIC) and peek(text, name_end, end) == COLON:
        _libfabric(text, i, end, row)
        return end
    if has(text, name_end, end, _LABEL_END) and skip_to(text, i, name_end, DIGIT) < name_end:
        # pdsh's `node2: ` looks like any `key: value`, so it counts only before another prefix.
        j = _launchers(text, name_end + 2, end, row)
        body = _logger(text, j, end, row)
        if j > name_end + 2 or get(row, MINUTE) != ABSENT or has(text, j, end, _TRACEBACK):
            put_first(row, HOST, span(i, name_end, row))
            return body
        return start
    return _logger(text, _launchers(text, start, end, row), end, row)
