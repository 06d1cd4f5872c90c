"""Matches the patterns of format files, as `grammar.py` lays them out.

Of alternatives the first that matches counts, and a run takes all that it can, so no step is ever taken twice.
A first pass finds the way through a pattern. A second goes that way only, and notes the fields.
"""

from __future__ import annotations

import numpy as np

from logsearch import columns
from logsearch.columns import ABSENT, HOST, LEVEL, RANK, TASK, TEE, TEE_SAYS_RANK
from logsearch.kernels.parse import grammar as g
from logsearch.kernels.parse.guards import digit_at, number_at, numeral, read_time
from logsearch.kernels.parse.keywords import LEVEL_WORD, keyword
from logsearch.kernels.parse.row import NOWHERE, Row, add_point, flag, get, put, put_first, span
from logsearch.kernels.runtime.bits import at, item
from logsearch.kernels.runtime.source import Bytes, Int, Ints, large, shared
from logsearch.kernels.text.chars import DIGIT, LETTER, find, is_a, peek, skip

Match = tuple[int, int, int]
"""(its end or -1, and the start and end of its time, which are its own start if it has none)"""

_FARTHEST = 200  # bytes that UNTIL goes


@shared
def level_of_letter(letter: int) -> int:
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
def level_of_severity(severity: int) -> int:
    """Syslog's, from 0 to 7."""
    if severity <= 2:
        return columns.CRITICAL
    return columns.CRITICAL + 2 - severity if severity <= 5 else columns.CRITICAL + 3 - severity


@shared
def _spells(text: Bytes, i: int, end: int, tables: Ints, word: int, size: int) -> bool:
    same = 0
    while same < size and i + same < end and at(text, i + same) == item(tables, word + same):
        same += 1
    return same == size


@shared
def _run_end(text: Bytes, i: int, end: int, tables: Ints, members: int) -> int:
    while i < end and item(tables, members + (at(text, i) >> 4)) >> (at(text, i) & 15) & 1:
        i += 1
    return i


@shared
def _note_run(text: Bytes, i: int, stop: int, field: int, row: Row) -> None:
    value = span(i, stop, row) if field == HOST else numeral(text, i, stop, row)[0]
    if field == TASK and get(row, TEE) != ABSENT:
        return  # srun starts torchrun, and never the reverse
    if field != g.WORKER_RANK:
        put_first(row, field, value)
    elif get(row, TEE) == ABSENT:
        put(row, TEE, value)
        flag(row, TEE_SAYS_RANK)
    else:
        put_first(row, RANK, value)  # the outer prefix was the launcher's, so this one is PyTorch's


@shared
def _advance(text: Bytes, i: int, end: int, tables: Ints, step: int, field: int, row: Row) -> int:
    """Takes a step that reads text. Returns where that ends, or -1."""
    code, a, b = item(tables, step + g.CODE), item(tables, step + g.A), item(tables, step + g.B)
    if code == g.BYTES:
        return i + b if _spells(text, i, end, tables, a, b) else -1
    if code == g.EXACT:
        return i + 1 if is_a(peek(text, i, end), DIGIT) and digit_at(text, i, row) == a else -1
    if code == g.RUN:
        stop = _run_end(text, i, min(i + (b & 0xFFFF), end), tables, a)
        if field and stop > i:
            _note_run(text, i, stop, field, row)
        return stop if stop - i >= b >> 16 else -1
    if code == g.UNTIL:
        last = min(i + _FARTHEST, end)
        while i < last and not _spells(text, i, end, tables, a, b):
            i += 1
        return i if i < last else -1
    if code == g.TIME:
        stop = read_time(text, i, end, a, field if field else NOWHERE, row)
    elif code == g.NUMBER:
        stop = number_at(text, i, end, row)[1]
        if field:
            add_point(row, a, b, i)
    else:
        stop, level = i + 1, level_of_letter(peek(text, i, end))
        if code == g.LEVEL_NAME:
            stop = skip(text, i, end, LETTER)
            level = keyword(text, i, stop) & 255 if keyword(text, i, stop) & LEVEL_WORD else ABSENT
        elif code == g.PRIORITY:
            stop, priority = skip(text, i, min(i + 3, end), DIGIT), 0
            for place in range(i, stop):
                priority = 10 * priority + digit_at(text, place, row) - 0x30
            level = level_of_severity(priority & 7) if stop > i else ABSENT
        if field:
            put_first(row, LEVEL, level)
        stop = i if level == ABSENT else stop
    return stop if stop > i else -1


@large
def _follow(
    text: Bytes, start: int, end: int, tables: Ints, pattern: int, failed: Int, noting: bool, row: Row
) -> tuple[int, int, int, Int]:
    """A Match, and a bit for each alternative that has failed."""
    i = time = time_end = start
    step, places, reach = pattern + g.HEAD, np.int64(0), min(end, start + g.REACH)
    while step:
        code, passed = item(tables, step + g.CODE), True
        if code < g.END:
            stop = _advance(text, i, reach, tables, step, item(tables, step + g.FIELD) if noting else 0, row)
            passed = stop >= 0
            if passed and code == g.TIME and item(tables, step + g.FIELD):
                time, time_end = i, stop
            i = stop if passed else i
        elif code == g.DONE:
            return i, time, time_end, failed
        elif code == g.TRY:
            places, passed = places << 12 | i - start, not failed >> item(tables, step + g.A) & 1
        elif code == g.KEEP:
            places >>= 12
        elif code == g.BACK:
            i, places = start + (places & g.REACH), places >> 12  # type: ignore[assignment]
            failed |= np.int64(1) << item(tables, step + g.A)
        else:
            passed = code == g.END and i == end
        step = step + g.STEP_SIZE if passed else item(tables, step + g.OTHERWISE)
    return -1, start, start, failed


@shared
def first_match(text: Bytes, i: int, end: int, tables: Ints, kind: int, row: Row) -> tuple[int, Match]:
    """The first of the PREFIXES or MEASURES that matches at `i`, with its fields noted; else 0."""
    place = item(tables, kind + peek(text, i, end))
    while item(tables, place):
        pattern = item(tables, place)
        stop, _, _, failed = _follow(text, i, end, tables, pattern, np.int64(0), False, row)
        if stop > i:
            stop, time, time_end, _ = _follow(text, i, end, tables, pattern, failed, True, row)
            return pattern, (stop, time, time_end)
        place += 1
    return 0, (-1, i, i)


@shared
def find_trailer(text: Bytes, i: int, end: int, tables: Ints, pattern: int, row: Row) -> tuple[int, Match]:
    """Where a pattern's trailer, which starts with a literal, next matches; else `end`."""
    trailer = item(tables, pattern + g.TRAILER)
    while trailer and i < end:
        i = find(text, i, end, item(tables, item(tables, trailer + g.HEAD + g.A)))
        stop, time, time_end, _ = _follow(text, i, end, tables, trailer, np.int64(0), False, row)
        if stop >= 0:
            return i, (stop, time, time_end)
        i += 1
    return end, (-1, end, end)
