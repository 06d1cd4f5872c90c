"""Where the parsers put what they find in one record.

They put no value, but a *recipe*: the place in the record where the value stands, and how to read it. The recipes
then serve every record of the template. `values.py` follows them, and `guards.py` says which records they fit.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from logsearch.columns import ABSENT, FLAGS, NAMES, POINTS
from logsearch.kernels.runtime.source import fetch_add, shared
from logsearch.kernels.text.layout import POINTS_FOUND, READ_LIMIT

Row = Any
"""(cells, this parse's first cell, where the record starts, guards, found points, their room, tally)"""

GUARDS = len(NAMES)
"""A parse has a cell for each column, and this one for the count of its guards."""
CELLS = GUARDS + 1
MOST_GUARDS = 16
"""With more, every later record of the template is odd."""

# A recipe is a place below READ_LIMIT, plus READ_LIMIT times a text's size or one of these ways to read a number.
DIGITS, COUNT = 0, 1
STAMP, EPOCH = 0, 1

NOWHERE = -1
"""In place of a column."""

LONGEST_STRING = 127
NO_UNIT = 0
"""A text of size 0 is the one of the grammar's strings that its place numbers."""

UNDECIDED = 0x7FF4 << 48
"""Plus 256 times its start, and its size: a value of over 19 digits so near a tie that the host must round it."""


@shared
def get(row: Row, column: int) -> int:
    return np.int64(row[0][np.uint64(row[1] + column)])  # type: ignore[return-value]


@shared
def put(row: Row, column: int, value: int) -> None:
    row[0][np.uint64(row[1] + column)] = value


@shared
def put_first(row: Row, column: int, value: int) -> None:
    """Where a record says something twice, the first counts."""
    if get(row, column) == ABSENT:
        put(row, column, value)


@shared
def flag(row: Row, bits: int) -> None:
    put(row, FLAGS, get(row, FLAGS) | bits)


@shared
def recipe(i: int, way: int, row: Row) -> int:
    return way * READ_LIMIT + i - row[2]  # type: ignore[no-any-return]


@shared
def followed(recipe: int, start: int) -> tuple[int, int]:
    """A recipe's place in the record at `start`, and its way or size."""
    return start + (recipe & READ_LIMIT - 1), recipe >> 16


@shared
def span(start: int, stop: int, row: Row) -> int:
    """The recipe of a text."""
    return recipe(start, min(stop - start, LONGEST_STRING), row) if stop > start else NO_UNIT


@shared
def add_point(row: Row, key: int, unit: int, number: int) -> None:
    """`number` is where the value starts. Points of different parses may arrive in any order."""
    place = fetch_add(row[6], POINTS_FOUND, 1)
    ordinal = get(row, POINTS)
    put(row, POINTS, ordinal + 1)
    if place < row[5]:
        row[4][2 * place] = row[1] << 32 | ordinal << 16 | number - row[2]
        row[4][2 * place + 1] = key << 32 | unit
