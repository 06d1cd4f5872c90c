"""Eight bytes at a time in one integer, the first byte lowest."""

from __future__ import annotations

from typing import Any

import numpy as np

from logsearch import words
from logsearch.kernels.runtime.source import Bytes, Int, Ints, shared


def signed(value: int) -> Int:
    """The low 64 bits of a Python integer, as an int64."""
    return np.int64((value + (1 << 63)) % (1 << 64) - (1 << 63))


def literal(text: bytes) -> tuple[Int, Int]:
    """Up to eight bytes in the form that `begins` compares."""
    assert len(text) <= 8
    return signed((1 << 8 * len(text)) - 1), signed(int.from_bytes(text, "little"))


ONES = 0x0101010101010101
HIGHS = signed(0x80 * ONES)
LOWER = 0x20 * ONES  # OR-ing this lowers letters, and leaves digits and dots alone
MIX = signed(words.MIX)


@shared
def plus(a: Int, b: Int) -> Int:
    """Wrapping addition. Numba lets the compiler assume that a signed sum never overflows."""
    return np.int64(np.uint64(np.int64(a)) + np.uint64(np.int64(b)))


@shared
def shift_down(bits: Int, count: int) -> Int:
    return np.int64(np.uint64(np.int64(bits)) >> np.uint64(count))


@shared
def below(a: Int, b: Int) -> bool:
    """Unsigned comparison."""
    return np.uint64(np.int64(a)) < np.uint64(np.int64(b))  # type: ignore[return-value]


@shared
def count_ones(bits: Int) -> int:
    """LLVM knows this idiom, and emits one instruction."""
    x = np.uint64(bits)
    x = x - ((x >> np.uint64(1)) & np.uint64(0x55 * ONES))
    x = (x & np.uint64(0x33 * ONES)) + ((x >> np.uint64(2)) & np.uint64(0x33 * ONES))
    x = (x + (x >> np.uint64(4))) & np.uint64(0x0F * ONES)
    return np.int64((x * np.uint64(ONES)) >> np.uint64(56))  # type: ignore[return-value]


@shared
def first_one(bits: Int) -> int:
    """The position of the lowest set bit; 64 if there is none."""
    return count_ones(~bits & plus(bits, -1))


@shared
def between(eight: Int, low: int, high: int) -> Int:
    """0x80 in each byte that lies from `low` to `high`, both ASCII."""
    seven = eight & ~HIGHS
    return plus(seven, ONES * (0x80 - low)) & ~plus(seven, ONES * (0x7F - high)) & ~eight & HIGHS


@shared
def equal(eight: Int, byte: int) -> Int:
    """0x80 in each byte that is this ASCII byte."""
    other = eight ^ (ONES * byte)
    return ~(plus(other & ~HIGHS, ~HIGHS) | other) & HIGHS


@shared
def low_bits(count: int) -> Int:
    """The lowest `count` bits, which is not negative; all of them from 64 up."""
    return np.int64(-1) if count >= 64 else ~(np.int64(-1) << count)


@shared
def at(text: Bytes, i: int) -> int:
    return np.int64(text[np.uint64(i)])  # type: ignore[return-value]


@shared
def item(numbers: Ints, i: int) -> int:
    return np.int64(numbers[np.uint64(i)])  # type: ignore[return-value]


@shared
def load(text: Bytes, i: int) -> Int:
    """Eight bytes that are known to exist. LLVM makes one load of this where the processor allows."""
    low = at(text, i) | at(text, i + 1) << 8 | at(text, i + 2) << 16 | at(text, i + 3) << 24
    return low | at(text, i + 4) << 32 | at(text, i + 5) << 40 | at(text, i + 6) << 48 | at(text, i + 7) << 56


@shared
def first_bytes(eight: Int, count: int) -> Int:
    """The first `count` bytes, at least one, and zeros after them."""
    return eight & shift_down(-1, 64 - 8 * min(count, 8))


@shared
def look(text: Bytes, i: int, end: int) -> Int:
    """Eight bytes from `i`, with zeros in place of those at or past `end`."""
    if i + 8 <= end:
        return load(text, i)
    if i >= end:
        return np.int64(0)
    if end >= 8:
        return shift_down(load(text, end - 8), 8 * (i + 8 - end))
    eight = np.int64(0)
    while end > i:
        end -= 1
        eight = eight << 8 | at(text, end)
    return eight


@shared
def begins(eight: Int, wanted: tuple[Int, Int]) -> bool:
    return eight & wanted[0] == wanted[1]  # type: ignore[no-any-return]


@shared
def prefetch(array: Any, i: int) -> None:
    """A hint that this element will soon be read. It need not exist. Only the CPU build acts on it."""
