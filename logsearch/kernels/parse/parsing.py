"""The kernels that parse each template's first record and each odd record, and store the recipes.

Parses are numbered as the templates are, and those of odd records follow. A stored parse is int32s: its flags,
level and count of points; a bit for each column that it has; those columns' recipes; and three for each point.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from logsearch.columns import ABSENT, COLLECTED, FLAGS, LEVEL, MINUTE, NESTED_BAR, POINTS, WRAPPED, YEARLESS
from logsearch.kernels.parse.row import CELLS, GUARDS, MOST_GUARDS, followed, get, put
from logsearch.kernels.parse.values import LEVEL_SHIFT, POINT, POINTS_SHIFT, read_end
from logsearch.kernels.runtime.bits import at, count_ones, first_one, item, literal, low_bits, plus
from logsearch.kernels.runtime.source import Bytes, Ints, Longs, fetch_max, helpers_in, kernel, shared
from logsearch.kernels.runtime.wide import digit_marks, marks_between, marks_equal
from logsearch.kernels.text.balancing import prefetch_firsts
from logsearch.kernels.text.chars import COLON, EQUALS, SPACE, had
from logsearch.kernels.text.layout import (  # fmt: skip
    BOUNDS,
    DIGITS_AT,
    EARLIEST,
    END_OF_TIME,
    FIRST,
    LATEST,
    ODD_AT,
    ODD_PARSES_AT,
    PARSES_AT,
    RECORDS,
    STRETCH,
    TEMPLATES,
    TOTALS,
    WORST,
)
from logsearch.kernels.text.rebuilding import cell
from logsearch.kernels.text.records import LOW, record_end
from logsearch.kernels.text.repeats import Run, repeat_record, repeat_start
from logsearch.kernels.text.templates import as_written

if TYPE_CHECKING:
    from logsearch.kernels.parse import guards as guarding
    from logsearch.kernels.parse import record as reading
    from logsearch.kernels.parse import stamp
else:
    guarding, reading, stamp = map(helpers_in, ("parse.guards", "parse.record", "parse.stamp"))

UNREAD = 255
"""In place of the level of a record that is wrapped."""

_CURSOR_UP = literal(b"\x1b[A")
_WEIGHED_BYTES, _WEIGHED_MARKS = 512, 6


@shared
def _raise_to(totals: Longs, place: int, value: int) -> None:
    if totals[place] < value:
        fetch_max(totals, place, value)


@shared
def _note_minute(totals: Longs, stretch: int, minute: int) -> None:
    """A stamp with no year may turn out to be any time."""
    if minute != ABSENT:
        _raise_to(totals, TOTALS * stretch + LATEST, END_OF_TIME if minute <= YEARLESS else minute)
        _raise_to(totals, TOTALS * stretch + EARLIEST, END_OF_TIME - max(minute, 0))


@shared
def _level_byte(cells: Ints, parse: int) -> int:
    return UNREAD if cells[CELLS * parse + FLAGS] & WRAPPED else item(cells, CELLS * parse + LEVEL) + 1


@kernel
def weigh_records(template: int, visible: Bytes, offsets: Longs, templates: Ints, keys: Longs) -> None:
    """The key by which `parse_records` takes the templates. Records that are punctuated alike are parsed alike.

    It is the first marks of punctuation, and then the counts of pairs, of all marks and of letters.
    """
    record = cell(templates, template, FIRST)
    i, end = offsets[record], min(offsets[record + 1], offsets[record] + _WEIGHED_BYTES)
    shape = taken = pairs = punctuation = letters = 0
    while i < end:
        inside, own = low_bits(end - i), marks_between(visible, i, 0x20, 0x61, 0x7A)
        marks = ~(own | digit_marks(visible, i) | marks_equal(visible, i, 0, SPACE)) & inside
        pairs += count_ones((marks_equal(visible, i, 0, COLON) | marks_equal(visible, i, 0, EQUALS)) & inside)
        punctuation, letters = punctuation + count_ones(marks), letters + count_ones(own & inside)
        while marks and taken < _WEIGHED_MARKS:
            byte = at(visible, i + first_one(marks))
            shape |= (byte ^ byte >> 3) % 32 << 5 * (_WEIGHED_MARKS - 1 - taken)
            marks, taken = marks & plus(marks, -1), taken + 1
        i += 64
    keys[template] = ((shape << 10 | pairs) << 10 | punctuation) << 10 | letters


@kernel
def parse_records(
    i: int, order: Longs, first_parse: int, count: int, raw: Bytes, visible: Bytes, offsets: Longs, templates: Ints,
    which: Ints, odd: Ints, tables: Ints, cells: Ints, guards: Longs, found: Longs, room: int, sizes: Longs,
    totals: Longs, tally: Longs,
) -> None:  # fmt: skip
    """Parses `count` first records in this `order` or, with a `first_parse` above 0, `odd` ones up to a -1."""
    parse = first_parse + i if first_parse else order[i]
    record = item(odd, i) if first_parse else cell(templates, parse, FIRST)
    if record < 0:
        return
    template = item(which, record) if first_parse else parse
    prefetch_firsts(template, count, visible, offsets, templates)
    start, text = offsets[record], as_written(template, templates, raw, visible)
    end = record_end(text, start, offsets[record + 1])
    row = (cells, CELLS * parse, start, guards, found, room, tally)
    for column in range(FLAGS + 1, POINTS):
        put(row, column, ABSENT)
    put(row, FLAGS, NESTED_BAR if had(text, end, start, _CURSOR_UP) else 0)
    put(row, POINTS, 0)
    put(row, GUARDS, 0)
    reading.read_record(visible, start, end, tables, row)
    size = 2 + POINT * get(row, POINTS)
    for column in range(MINUTE, POINTS):
        size += 0 if get(row, column) == ABSENT else 1
    sizes[parse + 1] = size
    stretch = cell(templates, template, STRETCH)
    _raise_to(totals, TOTALS * stretch + WORST, _level_byte(cells, parse))
    time = get(row, MINUTE) if get(row, COLLECTED) == ABSENT else get(row, COLLECTED)
    if time != ABSENT:
        place, way = followed(time, start)
        _note_minute(
            totals, stretch, stamp.time_at(visible, place, read_end(visible, offsets, record), way)[1]
        )


@shared
def mark_odd(
    run: Run, visible: Bytes, templates: Ints, cells: Ints, guards: Longs, odd_sums: Longs, totals: Longs
) -> None:
    """Counts each odd record of the run, one place on. Every time that a record states is among its guards."""
    template, repeats, low, high = run
    count, stretch = item(cells, CELLS * template + GUARDS), cell(templates, template, STRETCH)
    if count > MOST_GUARDS:
        for place in range(low, high):
            odd_sums[repeat_record(repeats, place) + 1] = 1
        return
    for i in range(count):
        guard, noted = guards[MOST_GUARDS * template + i], ABSENT
        for place in range(low, high):
            fits, minute = guarding.holds(guard, visible, repeat_start(repeats, place))
            if not fits:
                odd_sums[repeat_record(repeats, place) + 1] = 1
            elif minute != noted:
                _note_minute(totals, stretch, minute)
                noted = minute


@kernel
def list_odd(record: int, odd_sums: Longs, odd: Ints, room: int) -> None:
    if odd_sums[record] < min(odd_sums[record + 1], room):
        odd[odd_sums[record]] = record


@kernel
def total_stretches(
    stretch: int,
    bounds: Longs,
    digit_sums: Longs,
    odd_sums: Longs,
    sums: Longs,
    templates: int,
    room: int,
    totals: Longs,
) -> None:
    template, odd = bounds[BOUNDS * stretch + TEMPLATES], odd_sums[bounds[BOUNDS * stretch + RECORDS]]
    row = TOTALS * stretch
    totals[row + DIGITS_AT], totals[row + ODD_AT] = digit_sums[template], odd
    totals[row + PARSES_AT], totals[row + ODD_PARSES_AT] = sums[template], sums[templates + min(odd, room)]


@kernel
def write_parses(parse: int, cells: Ints, sums: Longs, parses: Ints) -> None:
    row, to, present = CELLS * parse, sums[parse] + 2, 0
    for column in range(MINUTE, POINTS):
        if cells[row + column] != ABSENT:
            parses[to] = cells[row + column]
            to, present = to + 1, present | 1 << column
    level, points = item(cells, row + LEVEL), item(cells, row + POINTS)
    parses[sums[parse]] = cells[row + FLAGS] | (level + 1) << LEVEL_SHIFT | points << POINTS_SHIFT
    parses[sums[parse] + 1] = present


@kernel
def write_points(i: int, found: Longs, cells: Ints, sums: Longs, parses: Ints) -> None:
    """Leaves out those of records that turned out to hold none."""
    row, ordinal = found[2 * i] >> 32, found[2 * i] >> 16 & 0xFFFF
    if ordinal < cells[row + POINTS]:
        to = sums[row // CELLS + 1] - POINT * (cells[row + POINTS] - ordinal)
        parses[to], parses[to + 1], parses[to + 2] = (
            found[2 * i + 1] >> 32,
            found[2 * i + 1] & LOW,
            found[2 * i] & 0xFFFF,
        )


@kernel
def assign_parses(
    record: int,
    which: Ints,
    templates: int,
    odd_sums: Longs,
    cells: Ints,
    sums: Longs,
    starts: Ints,
    levels: Bytes,
) -> None:
    """Where each record's parse is stored, and its level counted from 1."""
    parse = templates + odd_sums[record] if odd_sums[record + 1] > odd_sums[record] else item(which, record)
    starts[record], levels[record] = sums[parse], _level_byte(cells, parse)
