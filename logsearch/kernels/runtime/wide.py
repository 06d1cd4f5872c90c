"""Sixty-four bytes at a time, as one bit for each. They may all be read: text is followed by PADDING.

The CPU build replaces the marks and moves with vector instructions (`vectors.py`), and the CUDA build `word` and
`copy` with aligned accesses (`aligned.py`).
"""

from __future__ import annotations

import numpy as np

from logsearch.kernels.runtime.bits import (
    HIGHS,
    MIX,
    ONES,
    between,
    first_bytes,
    first_one,
    load,
    low_bits,
    plus,
    shift_down,
)
from logsearch.kernels.runtime.source import Bytes, Int, shared


@shared
def _gathered(highs: Int) -> Int:
    """One bit for each byte's 0x80. The product is unsigned, since it must wrap."""
    return np.int64(np.uint64(shift_down(highs, 7)) * np.uint64(0x0102040810204080) >> np.uint64(56))


@shared
def _nonzero(eight: Int) -> Int:
    return _gathered((plus(eight & ~HIGHS, ~HIGHS) | eight) & HIGHS)


@shared
def word(text: Bytes, i: int, n: int) -> Int:
    """The n-th eight of the bytes from `i` on."""
    return load(text, i + 8 * n)


@shared
def marks_equal(text: Bytes, i: int, fold: int, byte: int) -> Int:
    """The bytes that are `byte` once the bits of `fold` are set."""
    marks, eight = np.int64(0), np.int64(np.uint64(byte) * np.uint64(ONES))
    for n in range(8):
        marks |= _nonzero((word(text, i, n) | np.int64(fold) * ONES) ^ eight) << 8 * n
    return ~marks


@shared
def marks_between(text: Bytes, i: int, fold: int, low: int, high: int) -> Int:
    """Likewise for a range of ASCII."""
    marks = np.int64(0)
    for n in range(8):
        marks |= _gathered(between(word(text, i, n) | fold * ONES, low, high)) << 8 * n
    return marks


@shared
def marks_unlike(text: Bytes, i: int, other: Bytes, j: int) -> Int:
    marks = np.int64(0)
    for n in range(8):
        marks |= _nonzero(word(text, i, n) ^ word(other, j, n)) << 8 * n
    return marks


@shared
def _digitless_term(eight: Int, key: Int) -> Int:
    eight &= ~(shift_down(between(eight, 0x30, 0x39), 7) * 15)
    return (eight ^ shift_down(eight, 32)) * key


@shared
def digitless_hash(text: Bytes, i: int, count: int) -> Int:
    """Of `count` bytes, but at most 64, with every digit set to 0."""
    total, key = np.int64(0), MIX
    if count >= 64:  # unrolled, and with no masks
        for n in range(8):
            total, key = plus(total, _digitless_term(word(text, i, n), key)), key * MIX
        return total
    while count > 0:
        total = plus(total, _digitless_term(first_bytes(word(text, i, 0), count), key))
        key, i, count = key * MIX, i + 8, count - 8
    return total


@shared
def move_8(target: Bytes, to: int, source: Bytes, i: int) -> None:
    for n in range(8):
        target[to + n] = source[i + n]


@shared
def move_32(target: Bytes, to: int, source: Bytes, i: int) -> None:
    for n in range(4):
        move_8(target, to + 8 * n, source, i + 8 * n)


@shared
def digit_marks(text: Bytes, i: int) -> Int:
    return marks_between(text, i, 0, 0x30, 0x39)


@shared
def find_far(text: Bytes, i: int, end: int, byte: int) -> int:
    """Where the byte next stands, or `end`."""
    while i < end:
        found = marks_equal(text, i, 0, byte) & low_bits(end - i)
        if found:
            return i + first_one(found)
        i += 64
    return end


@shared
def copy(target: Bytes, to: int, source: Bytes, i: int, size: int) -> None:
    """Writes no byte beyond the last, which may be another thread's."""
    done = 0
    if size >= 32:
        while done < size - 32:
            move_32(target, to + done, source, i + done)
            done += 32
        move_32(target, to + size - 32, source, i + size - 32)
    elif size >= 8:
        while done < size - 8:
            move_8(target, to + done, source, i + done)
            done += 8
        move_8(target, to + size - 8, source, i + size - 8)
    elif size > 0:
        for n in range(7):
            target[to + min(n, size - 1)] = source[i + min(n, size - 1)]
