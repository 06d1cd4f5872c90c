"""Takes one layer of wrapping off records whose message cannot be read where it stands.

It may be a JSON string, lie in several parts, spell out its control characters, or have no-break spaces. What comes
out are *statements*: each a line as the program wrote it, after the wrappers' prefixes. Every record owns one or more.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from logsearch.kernels.parse import grammar as g
from logsearch.kernels.parse.codes import NUMBER_SIGN, code_size, coded_byte, is_no_break_space
from logsearch.kernels.parse.row import CELLS, Row, put
from logsearch.kernels.runtime.bits import at, item
from logsearch.kernels.runtime.source import Bytes, Ints, Longs, helpers_in, routine, shared
from logsearch.kernels.runtime.wide import copy
from logsearch.kernels.text.chars import (
    BACKSLASH,
    COLON,
    CR,
    LF,
    QUOTE,
    SPACE,
    TAB,
    find,
    has,
    peek,
    peek_back,
)
from logsearch.kernels.text.rebuilding import BOM
from logsearch.kernels.text.records import copy_visible, record_end

if TYPE_CHECKING:
    from logsearch.kernels.parse import patterns
else:
    patterns = helpers_in("parse.patterns")

LONGEST_LABEL = 512
"""Of the prefixes that are repeated before each statement of a record."""

_AT = ord("@")  # goes before seconds since 1970, as `date` takes them
_DOCKER_PART = 16_000  # Docker cuts a line at 16 KiB, and leaves the LF off each part but the last

# The cells of the output's state.
SIZE, COUNT, CHANGED, _START, _LABEL, _OWNER = range(6)
STATE = 6
Out = tuple[Bytes, Longs, Ints, Longs]
"""(text, offsets, each statement's owner, state)"""


@shared
def _write(out: Out, text: Bytes, start: int, end: int) -> None:
    copy(out[0], out[3][SIZE], text, start, end - start)
    out[3][SIZE] += end - start


@shared
def _write_byte(out: Out, byte: int) -> None:
    out[0][out[3][SIZE]] = byte
    out[3][SIZE] += 1


@shared
def _end_statement(out: Out, byte: int, owner: int) -> None:
    state = out[3]
    _write_byte(out, byte)
    out[2][state[COUNT]] = owner
    state[COUNT] += 1
    out[1][state[COUNT]] = state[SIZE]


@shared
def _label(out: Out, owner: int) -> None:
    """What has been written of this statement is the label of its record's others."""
    state = out[3]
    start = out[1][state[COUNT]]
    state[_START], state[_LABEL], state[_OWNER] = start, min(state[SIZE] - start, LONGEST_LABEL), owner


@shared
def _emit(out: Out, byte: int) -> None:
    """A line end starts another statement, unless this one has nothing but its label."""
    state = out[3]
    if byte != LF and byte != CR:
        _write_byte(out, byte)
    elif state[SIZE] > out[1][state[COUNT]] + state[_LABEL]:
        _end_statement(out, byte, state[_OWNER])
        _write(out, out[0], state[_START], state[_START] + state[_LABEL])


@shared
def _finish(out: Out) -> None:
    state = out[3]
    start = out[1][state[COUNT]]
    if start > state[_START] and state[SIZE] == start + state[_LABEL]:
        state[SIZE] = start
    else:
        _end_statement(out, LF, state[_OWNER])


@shared
def _hex(text: Bytes, i: int, end: int) -> int:
    value = 0
    for n in range(4):
        digit = peek(text, i + n, end)
        value = value << 4 | (digit & 15) + (9 if digit > 0x39 else 0) & 15
    return value


@shared
def _emit_character(out: Out, code: int) -> None:
    more = 0 if code < 0x80 else 1 if code < 0x800 else 2 if code < 0x10000 else 3
    _emit(out, code >> 6 * more | (0xFF80 >> more & 0xFF if more else 0))
    while more:
        more -= 1
        _write_byte(out, code >> 6 * more & 63 | 0x80)


@shared
def _emit_json(out: Out, text: Bytes, i: int, end: int) -> None:
    while i < end:
        code, i = at(text, i), i + 1
        if code != BACKSLASH:
            _write_byte(out, code)
            continue
        code, i = peek(text, i, end), i + 1
        if code == 0x75:
            code, i = _hex(text, i, end), i + 4
            if (
                code >> 10 == 0x36
                and peek(text, i, end) == BACKSLASH
                and _hex(text, i + 2, end) >> 10 == 0x37
            ):
                code, i = 0x10000 + ((code & 0x3FF) << 10 | _hex(text, i + 2, end) & 0x3FF), i + 6
        else:
            code = (
                LF
                if code == 0x6E
                else CR
                if code == 0x72
                else TAB
                if code == 0x74
                else 8
                if code == 0x62
                else 12
                if code == 0x66
                else code & 127
            )
        _emit_character(out, code)


@shared
def _emit_decoded(out: Out, text: Bytes, i: int, end: int) -> bool:
    """Returns whether there was a code."""
    found = False
    while i < end:
        byte, size = at(text, i), 0
        if byte == NUMBER_SIGN or byte == BACKSLASH:
            size = code_size(text, 0, i, end) if coded_byte(text, i, end) else 0
        _emit(out, coded_byte(text, i, end) if size else byte)
        i, found = i + max(size, 1), found or size > 0
    return found


@shared
def _with_plain_spaces(text: Bytes, end: int) -> int:
    """Replaces each no-break space, and returns the text's new end."""
    i = to = 0
    while i < end:
        is_space = is_no_break_space(text, i, end)
        text[to] = SPACE if is_space else at(text, i)
        i, to = i + (2 if is_space else 1), to + 1
    return to


@shared
def _wrapper(text: Bytes, end: int, tables: Ints, same: int, row: Row) -> tuple[int, int, patterns.Match]:
    """The first prefix that hides its message or is of the format `same`, and its start; else 0 and the last's end."""
    i = inner = 3 if has(text, 0, end, BOM) else 0
    for _ in range(g.MOST_PREFIXES):
        pattern, match = patterns.first_match(text, i, end, tables, g.PREFIXES, row)
        if not pattern:
            break
        kind = item(tables, pattern + g.KIND)
        if kind & (g.QUOTED | g.PARTIAL) or item(tables, pattern + g.FORMAT) == same:
            return pattern, i, match
        inner, i = inner if kind & g.LOGGER else match[0], match[0]
    return 0, inner, (inner, inner, inner)


@shared
def _string_end(text: Bytes, i: int, end: int) -> int:
    while i < end and at(text, i) != QUOTE:
        i += 2 if at(text, i) == BACKSLASH else 1
    return min(i, end)


@shared
def _goes_on(text: Bytes, start: int, end: int, kind: int) -> bool:
    if kind & g.QUOTED:
        return end - start >= _DOCKER_PART and not (
            at(text, end - 2) == BACKSLASH and at(text, end - 1) == 0x6E
        )
    return kind & g.PARTIAL != 0


@shared
def _emit_part(
    out: Out,
    text: Bytes,
    end: int,
    tables: Ints,
    found: tuple[int, int, patterns.Match],
    owner: int,
    row: Row,
) -> bool:
    """Writes a wrapped message, after a label if it has an `owner`. Returns whether it goes on."""
    pattern, start, (stop, time, time_end) = found
    kind = item(tables, pattern + g.KIND)
    close = _string_end(text, stop, end) if kind & g.QUOTED else end
    if owner >= 0:
        if kind & g.QUOTED and time_end == time:
            _, (_, time, time_end) = patterns.find_trailer(text, close, end, tables, pattern, row)
        _write(out, text, 0, start)
        if time_end > time:  # which then stands as `--timestamps` would put it
            if find(text, time, time_end, COLON) == time_end:
                _write_byte(out, _AT)
            _write(out, text, time, time_end)
            _write_byte(out, SPACE)
        _label(out, owner)
    if kind & g.QUOTED:
        _emit_json(out, text, stop, close)
    else:
        _write(out, text, stop, end)
    return _goes_on(text, stop, close, kind)


@shared
def _may_end_line(text: Bytes, i: int, end: int) -> bool:
    following = peek(text, i + 1, end)
    if at(text, i) == NUMBER_SIGN:
        return following == 0x30
    return at(text, i) == BACKSLASH and following != QUOTE


@shared
def _fresh_row(cells: Ints, longs: Longs) -> Row:
    """For patterns to note in what nobody reads."""
    row = (cells, np.int64(0), np.int64(0), longs, longs, np.int64(0), longs)
    for column in range(CELLS):
        put(row, column, 0)
    return row


@routine
def unwrap(
    text: Bytes, starts: Longs, ends: Longs, follows: Bytes, count: int, tables: Ints, spare: Bytes,
    cells: Ints, longs: Longs,
    statements: Bytes, room: int, offsets: Longs, owners: Ints, most: int, state: Longs,
) -> int:  # fmt: skip
    """`follows` is not 0 for a record that is the next line after the one before it. `state` starts as zeros.

    Returns -1 if the statements might outgrow `room` bytes or be more than `most`.
    """
    out, record, parts, same = (statements, offsets, owners, state), 0, 0, -1
    offsets[0] = 0
    while record < count or parts:
        start, end = (starts[record], ends[record]) if record < count else (0, 0)
        size = copy_visible(spare, 0, text, start, record_end(text, start, end))
        pieces = 2 + parts
        for i in range(size):
            pieces += 1 if _may_end_line(spare, i, size) else 0
        if (
            state[SIZE] + 2 * (end - start) + pieces * (LONGEST_LABEL + 1) > room
            or state[COUNT] + pieces > most
        ):
            return -1
        row = _fresh_row(cells, longs)
        found = _wrapper(spare, size, tables, same, row)
        plain = size if found[0] else _with_plain_spaces(spare, size)
        goes_on, line_end = False, CR if peek_back(text, end, start) == CR else LF
        if parts and not (
            record < count and follows[record] and found[0] and item(tables, found[0] + g.FORMAT) == same
        ):
            record -= 1  # its last part is missing
        elif found[0]:
            goes_on, same = (
                _emit_part(out, spare, size, tables, found, -1 if parts else record, row),
                item(tables, found[0] + g.FORMAT),
            )
            parts, state[CHANGED] = parts + 1, 1
        elif plain < size:  # the next layer has any prefixes that those hid
            _write(out, spare, 0, plain)
            _end_statement(out, line_end, record)
            state[CHANGED] = 1
        else:
            before, written = state[COUNT], state[SIZE]
            _write(out, spare, 0, found[1])
            _label(out, record)
            if _emit_decoded(out, spare, found[1], size):
                state[CHANGED] = 1
                _finish(out)
            else:  # as it was, with its escapes
                state[COUNT], state[SIZE] = before, written
                _write(out, text, start, record_end(text, start, end))
                _end_statement(out, line_end, record)
        record += 1
        if parts and not goes_on:
            _finish(out)
            for later in range(record - parts + 1, record):
                _write(out, statements, state[_START], state[_START] + state[_LABEL])
                _end_statement(out, LF, later)
            parts, same = 0, -1
    return 0


@routine
def list_formats(
    text: Bytes, end: int, tables: Ints, kind: int, cells: Ints, longs: Longs, formats: Ints
) -> int:
    """Those whose PREFIXES or MEASURES match, one after another. Returns their count."""
    row, i, count = _fresh_row(cells, longs), 0, 0
    while count < g.MOST_PREFIXES:
        pattern, (i, _, _) = patterns.first_match(text, i, end, tables, kind, row)
        if not pattern:
            break
        formats[count], count = item(tables, pattern + g.FORMAT), count + 1
    return count


@routine
def ends_in_part(text: Bytes, end: int, tables: Ints, cells: Ints, longs: Longs) -> int:
    """1 if the message of a line goes on in the next."""
    pattern, _, (stop, _, _) = _wrapper(text, end, tables, -1, _fresh_row(cells, longs))
    kind = item(tables, pattern + g.KIND) if pattern else 0
    close = _string_end(text, stop, end) if kind & g.QUOTED else end
    return 1 if _goes_on(text, stop, close, kind) else 0
