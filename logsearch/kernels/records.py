"""The kernels that find a batch's records and read them.

`classify` turns the text into bit planes, one bit for each byte. A tile is 64 bytes: one int64 of a plane.
Every CR and every LF ends a record, so a CRLF leaves a blank one between its two bytes.
"""

from __future__ import annotations

from logsearch.columns import ABSENT, BLOCK, FLAGS, LINE, NESTED_BAR, POINTS
from logsearch.kernels.bits import (
    HIGHS,
    LOWER,
    at,
    between,
    count_ones,
    equal,
    first_one,
    literal,
    plus,
    shift_down,
)
from logsearch.kernels.chars import (
    BACKSLASH,
    CLOSE_SQUARE,
    CR,
    DOT,
    ESC,
    LF,
    OPEN_SQUARE,
    SPACE,
    find,
    had,
    peek,
)  # fmt: skip
from logsearch.kernels.message import read_record
from logsearch.kernels.row import ESCAPES, FIXED, LONGEST_STRING, get, put
from logsearch.kernels.source import Bytes, Int, Ints, Longs, kernel, shared

WORD_PLANE, DIGIT_PLANE, DOT_PLANE, LEAD_PLANE, END_PLANE, LF_PLANE, ESC_PLANE = range(7)
PLANES = 7
_CURSOR_UP = literal(b"\x1b[A")


@shared
def _gather(marks: Int) -> Int:
    """One bit for each byte's 0x80."""
    return shift_down(shift_down(marks, 7) * 0x0102040810204080, 56)


@kernel
def classify(i: int, eights: Longs, planes: Bytes, stride: int) -> None:
    """Neighbouring threads read neighbouring words, and the CPU's loop is vectorised."""
    eight = eights[i]
    digits, feeds = between(eight, 0x30, 0x39), equal(eight, LF)
    planes[WORD_PLANE * stride + i] = _gather(digits | between(eight | LOWER, 0x61, 0x7A))
    planes[DIGIT_PLANE * stride + i] = _gather(digits)
    planes[DOT_PLANE * stride + i] = _gather(equal(eight, DOT))
    planes[LEAD_PLANE * stride + i] = _gather(eight & eight << 1 & HIGHS)
    planes[END_PLANE * stride + i] = _gather(feeds | equal(eight, CR))
    planes[LF_PLANE * stride + i] = _gather(feeds)
    planes[ESC_PLANE * stride + i] = _gather(equal(eight, ESC))


@kernel
def count_ends(tile: int, planes: Longs, stride: int, counts: Longs, tally: Longs) -> None:
    """Records in the low half and LFs in the high half, so that one running sum serves both."""
    counts[tile] = (
        count_ones(planes[END_PLANE * stride + tile]) | count_ones(planes[LF_PLANE * stride + tile]) << 32
    )
    if planes[ESC_PLANE * stride + tile]:
        tally[ESCAPES] = 1


@kernel
def place_ends(tile: int, planes: Longs, stride: int, sums: Longs, offsets: Longs, lines: Ints) -> None:
    """Fills the strings column's offsets, and the count of LFs before each offset."""
    ends, feeds = planes[END_PLANE * stride + tile], planes[LF_PLANE * stride + tile]
    record = (sums[tile] & 0xFFFFFFFF) - count_ones(ends)
    line = (sums[tile] >> 32) - count_ones(feeds)
    while ends:
        bit = first_one(ends)
        record += 1
        line += feeds >> bit & 1
        offsets[record] = 64 * tile + bit + 1
        lines[record] = line
        ends &= plus(ends, -1)


@shared
def _escape_end(text: Bytes, i: int, end: int) -> int:
    """The end of the ANSI escape at `i`, or `i` if it is incomplete. `search.text.ESCAPE` says the same."""
    kind, j = peek(text, i + 1, end), i + 2
    if kind == CLOSE_SQUARE:
        while j < end and at(text, j) != 7 and at(text, j) != ESC:
            j += 1
        if peek(text, j, end) == 7:
            return j + 1
        return j + 2 if peek(text, j + 1, end) == BACKSLASH else i
    if kind == OPEN_SQUARE:
        while 0x30 <= peek(text, j, end) <= 0x3F:
            j += 1
    else:
        j -= 1
    while 0x20 <= peek(text, j, end) <= 0x2F:
        j += 1
    return j + 1 if (0x40 if kind == OPEN_SQUARE else 0x30) <= peek(text, j, end) <= 0x7E else i


@shared
def _record_end(text: Bytes, start: int, end: int) -> int:
    """Leaves out the line end."""
    while end > start and (at(text, end - 1) == LF or at(text, end - 1) == CR):
        end -= 1
    return end


@kernel
def strip_escapes(record: int, text: Bytes, offsets: Longs, fields: Ints, records: int) -> None:
    """Closes up the record over its escapes, and pads it with spaces."""
    start = offsets[record]
    end = _record_end(text, start, offsets[record + 1])
    kept = i = find(text, start, end, ESC)
    if i < end and had(text, end, start, _CURSOR_UP):
        fields[FLAGS * records + record] = NESTED_BAR
    while i < end:
        after = _escape_end(text, i, end) if at(text, i) == ESC else i
        if after == i:
            text[kept] = text[i]
            kept, after = kept + 1, i + 1
        i = after
    while kept < end:
        text[kept] = SPACE
        kept += 1


@kernel
def read_records(
    record: int,
    text: Bytes,
    offsets: Longs,
    fields: Ints,
    records: int,
    strings: Longs,
    slots: int,
    found: Longs,
    room: int,
    tally: Longs,
) -> None:
    start = offsets[record]
    row = (fields, record, records, strings, slots, found, room, tally)
    put(row, FLAGS, get(row, FLAGS) & NESTED_BAR)
    for column in range(FLAGS + 1, POINTS):
        put(row, column, ABSENT)
    put(row, POINTS, 0)
    read_record(text, start, _record_end(text, start, offsets[record + 1]), row)


@kernel
def locate_records(record: int, firsts: Longs, blocks: int, lines: Ints, fields: Ints, records: int) -> None:
    """`firsts` holds each block's first record."""
    low, high = 0, blocks
    while high - low > 1:
        middle = (low + high) >> 1
        low, high = (middle, high) if firsts[middle] <= record else (low, middle)
    fields[BLOCK * records + record] = low
    fields[LINE * records + record] = lines[record] - lines[firsts[low]]


@kernel
def order_points(
    i: int, found: Longs, fields: Ints, records: int, sums: Longs, keys: Ints, units: Ints, values: Longs
) -> None:
    """Puts points in record order, without those of records that turned out to hold none."""
    record, ordinal = found[3 * i] >> 32, found[3 * i] & 0xFFFFFFFF
    count = fields[POINTS * records + record]
    if ordinal < count:
        place = sums[record] - count + ordinal
        keys[place] = found[3 * i + 1] >> 32
        units[place] = found[3 * i + 1] & 0xFFFFFFFF
        values[place] = found[3 * i + 2]


@kernel
def spell_strings(i: int, text: Bytes, strings: Longs, used: Longs, cells: Bytes, numbers: Ints) -> None:
    """Copies each interned string into a cell, its size first, and numbers the used slots densely."""
    held = strings[used[i]]
    start, size = held & ((1 << 38) - 1), held >> 38 & 255
    numbers[FIXED + used[i]] = FIXED + i
    cells[i * (LONGEST_STRING + 1)] = size
    for j in range(size):
        cells[i * (LONGEST_STRING + 1) + 1 + j] = text[start + j]


@kernel
def renumber(i: int, column: Ints, numbers: Ints) -> None:
    if column[i] >= FIXED:
        column[i] = numbers[column[i]]
