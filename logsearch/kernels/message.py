"""Reads one record: its header, then its message, hopping from one digit or separator to the next."""

from __future__ import annotations

from logsearch import columns
from logsearch.columns import (
    ABSENT,
    BAR,
    BAR_NAME,
    BLANK,
    FLAGS,
    GROUP_RANK,
    LEVEL,
    NO_POINTS,
    POINTS,
    PROGRESS,
    SAID_RANK,
    SETTING,
    STEP,
)  # fmt: skip
from logsearch.kernels.bandwidth import read_bandwidth
from logsearch.kernels.bars import read_counter, read_tqdm
from logsearch.kernels.bits import LOWER, at, begins, between, equal, first_one, literal, look, shift_down
from logsearch.kernels.chars import (
    ALNUM,
    CLOSE_SQUARE,
    COLON,
    COMMA,
    DIGIT,
    DOT,
    EQUALS,
    KEY,
    LETTER,
    MINUS,
    NAME,
    OPEN_CURLY,
    OPEN_ROUND,
    OPEN_SQUARE,
    PLUS,
    QUOTES,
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
    skip_back,
    whole,
)  # fmt: skip
from logsearch.kernels.header import read_header
from logsearch.kernels.keywords import CONSTANT, keyword
from logsearch.kernels.mlperf import MARKER, read_mlperf
from logsearch.kernels.nccl import is_nccl_prefix, read_nccl
from logsearch.kernels.pairs import read_bare, read_pair
from logsearch.kernels.row import Row, flag, get, put, put_first
from logsearch.kernels.source import Bytes, shared

READ_LIMIT = 1 << 16
"""Fields and metrics come from this many of a record's first bytes, which bounds one GPU thread's work."""

_MOST_GLUED = 4
_WARNING, _ERROR, _EXCEPTION = literal(b"Warning"), literal(b"Error"), literal(b"xception")
_TRACEBACK, _MOST_RECENT, _FILE = literal(b"Tracebac"), literal(b" (most r"), literal(b'File "')
_BAR, _LEADER, _TEE, _TEE_END = literal(b"%|"), literal(b" ..."), literal(b"[rank"), literal(b"]:")
_RANK, _BULLET, _SOURCE = literal(b"rank "), literal(b"- "), literal(b".cpp:")
_WATCHDOG, _NCCL, _PROCESS = literal(b"] Watchd"), literal(b"] NCCL"), literal(b"] Proces")


@shared
def _next_mark(text: Bytes, i: int, end: int) -> int:
    """The next digit, `:`, `;`, `<` or `=`, or the next word that may be `nan` or `inf`; else `end`."""
    while i < end:
        eight = look(text, i, end)
        found = between(eight, 0x30, 0x3D)
        word = look(text, i + 1, end) | LOWER
        third = look(text, i + 3, end) | LOWER
        special = equal(eight, SPACE) & (
            equal(word, 0x6E) & equal(third, 0x6E) | equal(word, 0x69) & equal(third, 0x66)
        )
        if found | special:
            place = first_one(found | special)
            return i + (place >> 3) + (shift_down(special, place) & 1)  # type: ignore[no-any-return]
        i += 8
    return end


@shared
def _raised(text: Bytes, body: int, colon: int, row: Row) -> bool:
    """Whether a Python warning or exception is named before this colon. It then gives the level."""
    if had(text, colon, body, _WARNING):
        put_first(row, LEVEL, columns.WARNING)
    elif (had(text, colon, body, _ERROR) and is_a(peek_back(text, colon - 5, body), ALNUM)) or had(
        text, colon, body, _EXCEPTION
    ):
        put_first(row, LEVEL, columns.ERROR)
    else:
        return False
    return True


@shared
def _bracketed_rank(text: Bytes, body: int, i: int, end: int, row: Row) -> None:
    """`[Rank 3]`, with `i` at the number. ProcessGroupNCCL prints the rank within a group that way."""
    rank, stop = whole(text, i, end)
    if peek(text, stop, end) != CLOSE_SQUARE:
        return
    source = skip_back(text, i - 8, body, DIGIT)
    grouped = peek_back(text, i - 5, body) != OPEN_SQUARE or had(text, source, body, _SOURCE)
    eight = look(text, stop, end)
    grouped = grouped or begins(eight, _WATCHDOG) or begins(eight, _NCCL) or begins(eight, _PROCESS)
    put_first(row, GROUP_RANK if grouped else SAID_RANK, rank)


@shared
def _number(text: Bytes, body: int, floor: int, i: int, end: int, row: Row) -> int:
    """A digit, `nan` or `inf` that follows no separator. Returns the end of what was understood, or -1."""
    before = peek_back(text, i, body)
    if is_a(before, KEY) and before != MINUS:
        return -1
    stop = skip(text, i, end, DIGIT)
    if has(text, stop, end, _BAR):
        return read_tqdm(text, body, i, stop + 1, end, row)
    stop = read_counter(text, body, i, end, row)
    if stop > i:
        return stop
    if before == MINUS:
        i -= 1
    if i > body and not is_a(peek_back(text, i, body), WHITE):
        return -1
    if i - 5 >= body and begins(look(text, i - 5, end) | LOWER, _RANK):
        _bracketed_rank(text, body, i, end, row)
    return read_bare(text, floor, i, end, row)


@shared
def _opening(text: Bytes, body: int, first: int, end: int, row: Row) -> None:
    """What the start and the end of a message tell about all of it."""
    eight, last = look(text, first, end), at(text, end - 1)
    if begins(eight, _TRACEBACK) and has(text, first + 9, end, _MOST_RECENT):
        put_first(row, LEVEL, columns.ERROR)
    elif begins(eight, _FILE):
        flag(row, NO_POINTS)
    elif (
        eight & 255 == PLUS or last == OPEN_CURLY or last == OPEN_ROUND
    ):  # a shell's trace, or a dump's start
        flag(row, SETTING | NO_POINTS)
    elif first > body and (
        is_a(eight & 255, QUOTES) or last == COMMA or (first > body + 1 and begins(eight, _BULLET))
    ):
        flag(row, SETTING | NO_POINTS)  # an indented line of a dump
    dots = find(text, first, min(first + 160, end), DOT)
    for _ in range(3):  # dots in a source file's name or the key may come before a leader
        if has(text, max(dots - 1, first), end, _LEADER):
            flag(row, SETTING | NO_POINTS)
        dots = find(text, dots + 1, min(first + 160, end), DOT)


@shared
def _message(text: Bytes, body: int, end: int, row: Row) -> int:
    """Returns where another record's prefix is glued on, or `end`."""
    i = skip(text, body, end, WHITE)
    if i >= end or (is_a(at(text, i), DIGIT) and read_bandwidth(text, i, end, row)):
        return end
    _opening(text, body, i, end, row)
    floor, pairs, constants = body, 0, 0
    while True:
        i = _next_mark(text, i, end)
        if i >= end:
            break
        mark, stop = at(text, i), -1
        if mark == COLON and has(text, i, end, MARKER):
            put(row, FLAGS, get(row, FLAGS) & ~NO_POINTS)
            read_mlperf(text, i, end, row)
            return end
        if mark == COLON and is_nccl_prefix(text, i, end):
            read_nccl(text, floor, i, end, row)
            return end
        if mark == COLON and _raised(text, body, i, row):
            return end
        if mark == COLON or mark == EQUALS:
            value = skip(text, i + 1, end, WHITE)
            if has(text, skip(text, value, end, DIGIT), end, _BAR):
                i = value
                continue
            pairs += 1
            if mark == EQUALS and pairs <= 3:  # `Namespace(lr=`: keyword arguments are settings
                call = skip_back(text, i, floor, NAME)
                if peek_back(text, call, floor) == OPEN_ROUND and is_a(
                    peek_back(text, call - 1, floor), ALNUM
                ):
                    flag(row, SETTING | NO_POINTS)
                    return end
            stop = read_pair(text, floor, i, value, end, row)
            if stop < 0 and keyword(text, value, skip(text, value, min(value + 6, end), LETTER)) & CONSTANT:
                constants += 1
        elif is_a(mark, ALNUM):
            if (
                i > body + 5
                and had(text, i, body, _TEE)
                and has(text, skip(text, i, end, DIGIT), end, _TEE_END)
            ):
                return i - 5
            drawn = get(row, BAR_NAME) != ABSENT
            stop = _number(text, body, floor, i, end, row)
            if not drawn and get(row, BAR_NAME) != ABSENT and peek(text, stop, end) == CLOSE_SQUARE:
                return stop + 1
        if stop > i:
            floor = i = stop
        else:
            i = skip(text, i + 1, end, NAME) if is_a(mark, ALNUM) else i + 1
    _judge(text, end, pairs, constants, row)
    return end


@shared
def _judge(text: Bytes, end: int, pairs: int, constants: int, row: Row) -> None:
    """Tells settings from measurements by the shape of the whole message."""
    counted = get(row, BAR) != ABSENT and get(row, BAR_NAME) == ABSENT
    if counted and get(row, POINTS) > 0:
        put_first(row, STEP, get(row, BAR))
    if get(row, STEP) != ABSENT or get(row, BAR) != ABSENT:
        put(row, FLAGS, get(row, FLAGS) & ~(SETTING | NO_POINTS) if counted or pairs > 1 else get(row, FLAGS))
    elif constants >= 2 and constants * 8 >= pairs:
        flag(row, SETTING | NO_POINTS)
    elif pairs and (
        pairs == 1 or constants or pairs > get(row, POINTS) + 1 or is_a(at(text, end - 1), UPPER)
    ):
        flag(row, SETTING)
    elif pairs and not get(row, FLAGS) & PROGRESS:
        flag(row, SETTING)


@shared
def read_record(text: Bytes, start: int, end: int, row: Row) -> None:
    end = skip_back(text, end, start, WHITE)
    if end == start:
        flag(row, BLANK)
        return
    if end - start > READ_LIMIT:  # cut between two words, so that no number is read in part
        end = skip_back(text, start + READ_LIMIT, start, KEY)
    for _ in range(_MOST_GLUED):
        if start < end:
            start = _message(text, read_header(text, start, end, row), end, row)
    if get(row, FLAGS) & NO_POINTS:
        put(row, POINTS, 0)
        put(row, STEP, ABSENT)
        put(row, SAID_RANK, ABSENT)
