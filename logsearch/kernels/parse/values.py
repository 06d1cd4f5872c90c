"""The kernels that follow a stored parse's recipes in each record that shares it. `parsing.py` has the layout."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from logsearch.columns import ABSENT, COLLECTED, MINUTE, POINTS, TABLE, Mark
from logsearch.kernels.parse.row import DIGITS, LONGEST_STRING, followed
from logsearch.kernels.runtime.bits import MIX, count_ones, first_bytes, item, load, shift_down
from logsearch.kernels.runtime.source import (
    Bytes,
    Int,
    Ints,
    Longs,
    claim,
    helpers_in,
    kernel,
    routine,
    shared,
)
from logsearch.kernels.text.chars import COMMA, DIGIT, QUOTE, find, peek_back, skip_to, whole_count
from logsearch.kernels.text.layout import MOST_PROBES, READ_LIMIT, STRINGS_FULL
from logsearch.kernels.text.records import record_end, trimmed, within_limit

if TYPE_CHECKING:
    from logsearch.kernels.parse import number, stamp
else:
    number, stamp = map(helpers_in, ("parse.number", "parse.stamp"))

LEVEL_SHIFT, POINTS_SHIFT = 12, 15
POINT = 3
"""The recipes of a point: its key, its unit and its value."""

FIXED = READ_LIMIT
"""Lower numbers are the grammar's strings."""
_COMMAS, _WHOLE, _DECIMAL, _FRACTION = Mark.COMMAS, Mark.WHOLE, Mark.DECIMAL, Mark.FRACTION
_PLACE = (1 << 38) - 1
_COLUMNS = (1 << POINTS) - (1 << MINUTE)


@shared
def read_end(text: Bytes, offsets: Longs, record: int) -> int:
    """As far as the parser read. White space at the end changes no value, and so may stay."""
    start, end = offsets[record], offsets[record + 1]
    if end - start <= READ_LIMIT:
        return end  # type: ignore[no-any-return]
    return within_limit(text, start, trimmed(text, start, record_end(text, start, end)))


@shared
def _recipe(parses: Ints, start: int, column: int) -> int:
    present = item(parses, start + 1)
    return (
        item(parses, start + 2 + count_ones(present & (1 << column) - 1)) if present >> column & 1 else ABSENT
    )


@shared
def _first_point(parses: Ints, start: int) -> int:
    return start + 2 + count_ones(item(parses, start + 1))


@shared
def _interned(text: Bytes, start: int, size: int, strings: Longs, slots: int, tally: Longs) -> int:
    """A number that is the same for equal texts. Slots hold (hash, size, start)."""
    stop = start + size
    mixed, i = first_bytes(load(text, start), size) * MIX, start + 8
    while i < stop:
        mixed = (mixed ^ shift_down(mixed, 29) ^ first_bytes(load(text, i), stop - i)) * MIX
        i += 8
    mixed = (mixed ^ shift_down(mixed, 32)) * MIX
    tag, slot = shift_down(mixed, 48) << 8 | size, shift_down(mixed, 24)
    for _ in range(MOST_PROBES):
        slot = (slot + 1) & (slots - 1)
        held = strings[slot]
        if held == 0:
            held = claim(strings, slot, tag << 38 | start)
        if held == 0:
            return FIXED + slot  # type: ignore[no-any-return]
        if held >> 38 == tag:
            shift, i = (held & _PLACE) - start, start
            while i < stop and not first_bytes(load(text, i) ^ load(text, i + shift), stop - i):
                i += 8
            if i >= stop:
                return FIXED + slot  # type: ignore[no-any-return]
    tally[STRINGS_FULL] = 1
    return 0


@shared
def _text(text: Bytes, start: int, recipe: int, strings: Longs, slots: int, tally: Longs) -> int:
    place, size = followed(recipe, start)
    return _interned(text, place, size, strings, slots, tally) if size > 0 else recipe


@shared
def _quotient(above: Int, below: Int) -> Int:
    """Of two floats' bits."""
    divisor = np.int64(below).view(np.float64)
    if not divisor > 0:
        return np.int64(number.NAN)
    return np.float64(np.int64(above).view(np.float64) / divisor).view(np.int64)


@kernel
def read_recipes(record: int, parses: Ints, starts: Ints, column: int, values: Ints) -> None:
    values[record] = _recipe(parses, item(starts, record), column)


@shared
def _integer(record: int, text: Bytes, offsets: Longs, parses: Ints, starts: Ints, column: int) -> int:
    recipe = value = _recipe(parses, item(starts, record), column)
    if recipe != ABSENT:
        (place, way), end = followed(recipe, offsets[record]), read_end(text, offsets, record)
        value = (
            whole_count(text, place, end)[0]
            if way == DIGITS
            else number.as_count(number.read_number(text, place, end)[0])
        )
    return value


@kernel
def read_integers(
    record: int, text: Bytes, offsets: Longs, parses: Ints, starts: Ints, column: int, values: Ints
) -> None:
    value = _integer(record, text, offsets, parses, starts, column)
    values[record] = value if value < 1 << 31 else ABSENT


@kernel
def read_counters(
    record: int, text: Bytes, offsets: Longs, parses: Ints, starts: Ints, column: int, values: Longs
) -> None:
    values[record] = _integer(record, text, offsets, parses, starts, column)


@kernel
def read_times(
    record: int,
    text: Bytes,
    offsets: Longs,
    parses: Ints,
    starts: Ints,
    column: int,
    minutes: Ints,
    micros: Ints,
) -> None:
    """From the recipe in one column, or failing that the one in the other."""
    recipe = _recipe(parses, item(starts, record), column)
    if recipe == ABSENT:
        recipe = _recipe(parses, item(starts, record), MINUTE + COLLECTED - column)
    minute = micro = ABSENT
    if recipe != ABSENT:
        place, way = followed(recipe, offsets[record])
        _, minute, micro = stamp.time_at(text, place, read_end(text, offsets, record), way)
    minutes[record], micros[record] = minute, micro


@kernel
def read_texts(
    record: int,
    text: Bytes,
    offsets: Longs,
    parses: Ints,
    starts: Ints,
    column: int,
    values: Ints,
    strings: Longs,
    slots: int,
    tally: Longs,
) -> None:
    values[record] = _text(
        text, offsets[record], _recipe(parses, item(starts, record), column), strings, slots, tally
    )


@kernel
def read_point_texts(
    record: int,
    text: Bytes,
    offsets: Longs,
    parses: Ints,
    starts: Ints,
    before: Longs,
    part: int,
    known: Ints,
    values: Ints,
    strings: Longs,
    slots: int,
    tally: Longs,
) -> None:
    """Keys, or with a `part` of 1 units. `before` counts the points before each record.

    `known` starts as a zero for each recipe. A text without a digit is the same in all records that follow one.
    """
    place = _first_point(parses, item(starts, record)) + part
    for point in range(before[record], before[record + 1]):
        value = item(known, place)
        if not value:
            value = _text(text, offsets[record], item(parses, place), strings, slots, tally)
            start, size = followed(item(parses, place), offsets[record])
            if size > 0 and skip_to(text, start, start + size, DIGIT) == start + size:
                known[place] = value
        values[point] = value
        place += POINT


@kernel
def read_points(
    record: int, text: Bytes, offsets: Longs, parses: Ints, starts: Ints, before: Longs, values: Longs
) -> None:
    place, end = _first_point(parses, item(starts, record)) + 2, read_end(text, offsets, record)
    for point in range(before[record], before[record + 1]):
        i, last = offsets[record] + parses[place], end
        key = item(parses, place - 2)
        in_csv = (key == _WHOLE or key == _DECIMAL) and _recipe(
            parses, item(starts, record), TABLE
        ) == _COMMAS
        if in_csv and key == _WHOLE and peek_back(text, i, offsets[record]) != QUOTE:
            last = find(text, i, end, COMMA)  # which groups no digits here
        if in_csv and key == _DECIMAL and number.has_decimal_comma(text, i, end):
            value, stop, _ = number.any_number(text, i, end, COMMA)
        else:
            value, stop, _ = number.read_number(text, i, last)
        if item(parses, place - 1) == _FRACTION:
            value = _quotient(value, number.read_number(text, skip_to(text, stop, end, DIGIT), end)[0])
        values[point] = value
        place += POINT


@kernel
def spell_strings(
    i: int, text: Bytes, strings: Longs, used: Longs, first: int, cells: Bytes, numbers: Ints
) -> None:
    """Copies each interned string into a cell, its size first, and numbers the used slots from `first`."""
    held = strings[used[i]]
    start, size = held & _PLACE, held >> 38 & 255
    numbers[FIXED + used[i]] = first + i
    cells[i * (LONGEST_STRING + 1)] = size
    for j in range(size):
        cells[i * (LONGEST_STRING + 1) + 1 + j] = text[start + j]


@kernel
def renumber(i: int, column: Ints, numbers: Ints) -> None:
    if column[i] >= FIXED:
        column[i] = numbers[column[i]]


@shared
def _is_within(recipe: int, size: int) -> bool:
    place, length = followed(recipe, 0)
    return 0 <= length <= LONGEST_STRING and place < size


@routine
def find_parses(parses: Ints, size: int, record_sizes: Ints, count: int, strings: int, starts: Ints) -> int:
    """Where each stored parse starts. Returns the columns that any has, or -1 if one points beyond its records."""
    start = present = 0
    for parse in range(count):
        if start + 2 > size or parses[start] < 0 or parses[start + 1] & ~_COLUMNS:
            return -1
        starts[parse], present = start, present | parses[start + 1]
        end = _first_point(parses, start) + POINT * (parses[start] >> POINTS_SHIFT)
        for i in range(start + 2, min(end, size)):
            if not _is_within(item(parses, i), max(item(record_sizes, parse), strings)):
                return -1
        start = end
    return present if start == size else -1
