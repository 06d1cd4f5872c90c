"""Rebuilds records from the streams of `layout.py`.

The routines take nothing on trust: each returns -1 where the streams do not fit one another.
"""

from __future__ import annotations

import numpy as np

from logsearch.kernels.runtime.bits import (
    begins,
    count_ones,
    first_one,
    item,
    literal,
    load,
    low_bits,
    plus,
    shift_down,
)
from logsearch.kernels.runtime.source import Bytes, Int, Ints, Longs, routine, shared
from logsearch.kernels.runtime.wide import copy, marks_equal
from logsearch.kernels.text.chars import CR, ESC, LF
from logsearch.kernels.text.layout import COLUMNS, ESCAPED, FEED, MEMBERS, SIZE, START, TEMPLATE
from logsearch.kernels.text.records import copy_visible

WINDOW = 56
"""The bits that one load of eight bytes gives from any bit on."""

_TILE = 128  # records that are rebuilt together, and so must fit the nearest cache

BOM = literal(b"\xef\xbb\xbf")

Streams = tuple[Bytes, Bytes, Bytes]
"""(first records, their varying bytes, digits)"""


@shared
def cell(templates: Ints, template: int, column: int) -> int:
    return item(templates, TEMPLATE * template + column)


@shared
def window(plane: Bytes, i: int, count: int) -> Int:
    """`count` bits from the i-th on, but at most WINDOW."""
    return shift_down(load(plane, i >> 3), i & 7) & ~(np.int64(-1) << min(count, WINDOW))


@shared
def count_varying(plane: Bytes, start: int, size: int) -> int:
    count = i = 0
    while i < size:
        count += count_ones(window(plane, start + i, size - i))
        i += WINDOW
    return count


@shared
def rebuild_piece(
    target: Bytes,
    to: int,
    templates: Ints,
    template: int,
    rank: int,
    offset: int,
    size: int,
    streams: Streams,
) -> None:
    """Writes `size` bytes, from `offset` on, of the record that has `rank` others of its template before it."""
    firsts, varies, digits = streams
    start, stride = cell(templates, template, START) + offset, cell(templates, template, MEMBERS) - 1
    copy(target, to, firsts, start, size)
    place = cell(templates, template, COLUMNS) + rank - 1
    place += stride * count_varying(varies, start - offset, offset if rank else 0)
    i = 0 if rank else size
    while i < size:
        varying = window(varies, start + i, size - i)
        while varying:
            target[np.uint64(to + i + first_one(varying))] = digits[np.uint64(place)]
            place, varying = place + stride, varying & plus(varying, -1)
        i += WINDOW


@shared
def rebuild_record(
    target: Bytes, to: int, templates: Ints, template: int, rank: int, streams: Streams
) -> None:
    rebuild_piece(target, to, templates, template, rank, 0, cell(templates, template, SIZE), streams)


@routine
def find_firsts(firsts: Bytes, size: int, templates: Ints, count: int) -> int:
    """Fills the templates' rows as far as their first records tell. Zeros follow those.

    Returns 1 if one starts with a byte-order mark.
    """
    row = start = escaped = marked = i = 0
    while i < size:
        feeds, escapes = marks_equal(firsts, i, 0, LF), marks_equal(firsts, i, 0, ESC)
        ends = feeds | marks_equal(firsts, i, 0, CR)
        while ends:
            if row == TEMPLATE * count:
                return -1
            bit, upto = first_one(ends), ends ^ plus(ends, -1)
            templates[row + START], templates[row + SIZE] = start, i + bit + 1 - start
            templates[row + ESCAPED], templates[row + FEED] = (
                1 if escaped | escapes & upto else 0,
                feeds >> bit & 1,
            )
            marked |= 1 if begins(load(firsts, start), BOM) else 0
            row, start, escaped = row + TEMPLATE, i + bit + 1, 0
            ends, escapes = ends & ~upto, escapes & ~upto
        escaped |= escapes
        i += 64
    return marked if row == TEMPLATE * count and start == size else -1


@routine
def read_numbers(numbers: Bytes, width: int, records: int, templates: Ints, count: int, which: Ints) -> int:
    """Gives each record its template, and each template its members. Returns the size of the text."""
    mask, begun, size = low_bits(8 * width), 0, 0
    for template in range(count):
        templates[TEMPLATE * template + MEMBERS] = 0
    for record in range(records):
        number = load(numbers, record * width) & mask
        begun += 0 if number else 1
        template = (number if number else begun) - 1
        if template >= begun or begun > count:
            return -1
        which[record] = template
        templates[np.uint64(TEMPLATE * template + MEMBERS)] += 1
    for template in range(count):
        size += cell(templates, template, MEMBERS) * cell(templates, template, SIZE)
    return size if begun == count else -1


@routine
def find_columns(varies: Bytes, templates: Ints, count: int) -> int:
    """Returns the size of the digits, which also follows the last template's row."""
    total = 0
    for template in range(count):
        templates[TEMPLATE * template + COLUMNS] = total
        later = cell(templates, template, MEMBERS) - 1
        if later:
            total += later * count_varying(
                varies, cell(templates, template, START), cell(templates, template, SIZE)
            )
    templates[TEMPLATE * count + COLUMNS] = total
    return total


@shared
def _rebuild_repeats(
    text: Bytes, starts: Longs, before: int, templates: Ints, template: int, streams: Streams
) -> None:
    """Writes all records of a template but the first. Their offsets follow the `before`-th of `starts`."""
    firsts, varies, digits = streams
    start, size = cell(templates, template, START), cell(templates, template, SIZE)
    count = cell(templates, template, MEMBERS) - 1
    for low in range(before + 1, before + 1 + count, _TILE):
        high = min(low + _TILE, before + 1 + count)
        for place in range(low, high):
            copy(text, starts[np.uint64(place)], firsts, start, size)
        column, i = cell(templates, template, COLUMNS) - before - 1, 0
        while i < size:
            varying = window(varies, start + i, size - i)
            while varying:
                offset = i + first_one(varying)
                for place in range(low, high):
                    text[np.uint64(starts[np.uint64(place)] + offset)] = digits[np.uint64(column + place)]
                column, varying = column + count, varying & plus(varying, -1)
            i += WINDOW


@routine
def rebuild_text(
    firsts: Bytes, varies: Bytes, digits: Bytes, templates: Ints, count: int, which: Ints, records: int,
    cursors: Ints, starts: Longs, text: Bytes, offsets: Longs,
) -> int:  # fmt: skip
    """Goes template by template, so that branches are predictable.

    `cursors` is scratch for each template, and `starts` for each record.
    """
    before = to = 0
    for template in range(count):
        cursors[template], before = before, before + cell(templates, template, MEMBERS)
    for record in range(records):
        template = item(which, record)
        offsets[record] = starts[np.uint64(item(cursors, template))] = to
        cursors[np.uint64(template)] += 1
        to += cell(templates, template, SIZE)
    offsets[records], before = to, 0
    for template in range(count):
        copy(text, starts[before], firsts, cell(templates, template, START), cell(templates, template, SIZE))
        _rebuild_repeats(text, starts, before, templates, template, (firsts, varies, digits))
        before += cell(templates, template, MEMBERS)
    return to


@routine
def rebuild_chosen(
    firsts: Bytes, varies: Bytes, digits: Bytes, templates: Ints, which: Ints, chosen: Longs, count: int,
    seen: Ints, text: Bytes, offsets: Longs,
) -> int:  # fmt: skip
    """Writes only the records with these rising numbers. `seen` starts as a zero for each template."""
    passed = to = 0
    for n in range(count):
        for record in range(passed, chosen[n]):
            seen[np.uint64(item(which, record))] += 1
        passed, template, offsets[n] = chosen[n], item(which, chosen[n]), to
        rebuild_record(text, to, templates, template, item(seen, template), (firsts, varies, digits))
        to += cell(templates, template, SIZE)
    offsets[count] = to
    return to


@routine
def strip_text(text: Bytes, offsets: Longs, templates: Ints, which: Ints, records: int, spare: Bytes) -> int:
    """Removes the escapes of rebuilt text, and fills up each such record with CRs.

    `spare` has room for the first records.
    """
    for record in range(records):
        template = item(which, record)
        if cell(templates, template, ESCAPED):
            size = cell(templates, template, SIZE) - 1
            copy(spare, 0, text, offsets[record], size)
            end = copy_visible(text, offsets[record], spare, 0, size)
            for i in range(end, offsets[record] + size):
                text[i] = CR
    return 0
