"""The kernels that copy records into a strings column that is safe for regex libraries."""

from __future__ import annotations

from logsearch.kernels.runtime.bits import at
from logsearch.kernels.runtime.source import Bytes, Longs, kernel, shared
from logsearch.kernels.text.chars import SPACE, peek
from logsearch.kernels.text.layout import READ_LIMIT

_STAND_IN = ord("?")


@kernel
def measure_records(record: int, text: Bytes, offsets: Longs, sizes: Longs) -> None:
    """Leaves out trailing white space and controls, and cuts a long record between two words."""
    start, end = offsets[record], offsets[record + 1]
    while end > start and at(text, end - 1) <= SPACE:
        end -= 1
    if end - start > READ_LIMIT:
        end = start + READ_LIMIT
        while end > start and at(text, end) > SPACE:
            end -= 1
    sizes[record] = end - start


@shared
def _character_size(text: Bytes, i: int, end: int) -> int:
    """0 for a NUL, which ends a string in cuDF's regex engine, and for what is not UTF-8."""
    lead = at(text, i)
    if lead < 0x80:
        return 1 if lead else 0
    low = 0xA0 if lead == 0xE0 else 0x90 if lead == 0xF0 else 0x80
    high = 0x9F if lead == 0xED else 0x8F if lead == 0xF4 else 0xBF
    if not (0xC2 <= lead <= 0xF4 and low <= peek(text, i + 1, end) <= high):
        return 0
    size = 2 if lead < 0xE0 else 3 if lead < 0xF0 else 4
    for j in range(2, size):
        if peek(text, i + j, end) >> 6 != 2:
            return 0
    return size


@kernel
def copy_records(record: int, text: Bytes, offsets: Longs, bounds: Longs, clean: Bytes) -> None:
    i, shift = offsets[record], bounds[record] - offsets[record]
    end = bounds[record + 1] - shift
    while i < end:
        size = _character_size(text, i, end)
        clean[i + shift] = at(text, i) if size else _STAND_IN
        for j in range(1, size):
            clean[i + j + shift] = text[i + j]
        i += max(size, 1)
