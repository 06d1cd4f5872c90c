"""The rows of nccl-tests' table: size, count, type, ..., then time, algbw, busbw and errors twice over."""

from __future__ import annotations

from logsearch.columns import FIXED_STRINGS, PROGRESS
from logsearch.kernels.parse.guards import (
    number_at,
    type_name,
)
from logsearch.kernels.parse.keywords import NCCL_TYPE
from logsearch.kernels.parse.row import Row, add_point, flag
from logsearch.kernels.runtime.source import Bytes, large
from logsearch.kernels.text.chars import ALNUM, DIGIT, WHITE, skip, skip_to

_SIZE, _TIME, _BYTES, _MICROSECONDS, _GB_PER_SECOND = map(
    FIXED_STRINGS.index, ("size", "time", "B", "us", "GB/s")
)


@large
def read_bandwidth(text: Bytes, start: int, end: int, row: Row) -> bool:
    """Whether the record at `start` is such a row."""
    count = skip(text, skip(text, start, end, DIGIT), end, WHITE)
    kind = skip(text, skip(text, count, end, DIGIT), end, WHITE)
    if kind == count or not type_name(text, kind, skip(text, kind, end, ALNUM), row) & NCCL_TYPE:
        return False
    cells, i = 0, kind
    while i < end:
        cells, i = cells + 1, skip(text, skip_to(text, i, end, WHITE), end, WHITE)
    if not 9 <= cells <= 11:  # the reduction and the root are not in every version
        return False
    flag(row, PROGRESS)
    add_point(row, _SIZE, _BYTES, start)
    i = kind
    for cell in range(8 - cells, 8):
        stop = number_at(text, i, end, row)[1]
        if cell >= 0 and cell & 3 != 3 and stop > i:
            add_point(row, _TIME + cell - (cell >> 2), _GB_PER_SECOND if cell & 3 else _MICROSECONDS, i)
        i = skip(text, skip_to(text, i, end, WHITE), end, WHITE)
    return True
