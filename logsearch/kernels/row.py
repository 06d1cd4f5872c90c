"""Where the parsers put what they find in one record."""

from __future__ import annotations

from typing import Any

import numpy as np

from logsearch.columns import ABSENT, FIXED_STRINGS, FLAGS, POINTS
from logsearch.kernels.bits import MIX, look, shift_down
from logsearch.kernels.source import Bytes, Int, claim, fetch_add, large, shared

Row = Any
"""(fields, this record's index, the number of records, strings, its slots, found points, their room, tally)"""

# The tally's entries.
POINTS_FOUND, STRINGS_FULL, WORDS_FOUND, WORDS_FULL, ESCAPES = range(5)
TALLY = 5

LONGEST_STRING = 127
MOST_PROBES = 48  # a table that needs more is reported full, and the kernel runs again with a larger one
FIXED = len(FIXED_STRINGS)
NO_UNIT = 0


@shared
def get(row: Row, column: int) -> int:
    return np.int64(row[0][np.uint64(column * row[2] + row[1])])  # type: ignore[return-value]


@shared
def put(row: Row, column: int, value: int) -> None:
    row[0][np.uint64(column * row[2] + row[1])] = value


@shared
def put_first(row: Row, column: int, value: int) -> None:
    """Where a record says something twice, the first counts."""
    if get(row, column) == ABSENT:
        put(row, column, value)


@shared
def flag(row: Row, bits: int) -> None:
    put(row, FLAGS, get(row, FLAGS) | bits)


@large
def intern(text: Bytes, start: int, stop: int, row: Row) -> int:
    """A number for this text that is the same throughout the batch. Slots hold (hash, size, start)."""
    size = min(stop - start, LONGEST_STRING)
    if size <= 0:
        return NO_UNIT
    stop = start + size
    mixed = (look(text, start, stop) ^ look(text, max(stop - 8, start), stop) * 31) * MIX
    i = start + 8
    while i < stop - 8:
        mixed = (mixed ^ shift_down(mixed, 29) ^ look(text, i, stop)) * MIX
        i += 8
    mixed = (mixed ^ shift_down(mixed, 32)) * MIX
    tag = shift_down(mixed, 48) << 8 | size
    slot = shift_down(mixed, 24)
    for _ in range(MOST_PROBES):
        slot = (slot + 1) & (row[4] - 1)
        held = row[3][slot]
        if held == 0:
            held = claim(row[3], slot, tag << 38 | start)
        if held == 0:
            return FIXED + slot  # type: ignore[no-any-return]
        if held >> 38 == tag:
            shift, i = (held & ((1 << 38) - 1)) - start, start
            while i < stop and look(text, i, stop) == look(text, i + shift, stop + shift):
                i += 8
            if i >= stop:
                return FIXED + slot  # type: ignore[no-any-return]
    row[7][STRINGS_FULL] = 1
    return NO_UNIT


@shared
def add_point(row: Row, key: int, unit: int, value: Int) -> None:
    """`value` is the bits of a float64. Points of different records may arrive in any order."""
    place = fetch_add(row[7], POINTS_FOUND, 1)
    ordinal = get(row, POINTS)
    put(row, POINTS, ordinal + 1)
    if place < row[6]:
        row[5][3 * place] = row[1] << 32 | ordinal
        row[5][3 * place + 1] = key << 32 | unit
        row[5][3 * place + 2] = value
