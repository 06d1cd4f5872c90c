"""The routines with which `store/frames.py` gives zstd less to read."""

from __future__ import annotations

import numpy as np

from logsearch.kernels.runtime.bits import at
from logsearch.kernels.runtime.source import Bytes, routine
from logsearch.kernels.text.chars import ZERO


@routine
def drop_zeros(data: Bytes, used: Bytes, values: Bytes, size: int) -> int:
    """Sets a bit of `used` for each byte that is not zero, copies those to `values`, and returns their count.

    `size` is a multiple of eight. No branch depends on the data, which is random.
    """
    count = 0
    for group in range(size >> 3):
        bits = 0
        for place in range(8):
            byte = at(data, 8 * group + place)
            values[np.uint64(count)] = byte
            bits, count = bits | min(byte, 1) << place, count + min(byte, 1)
        used[group] = bits
    return count


@routine
def pair_digits(digits: Bytes, pairs: Bytes, size: int) -> int:
    """Writes two digits in each byte, the first in its high half. An odd last one is paired with 15.

    Returns -1 if a byte does not fit in a half.
    """
    others = np.uint8(0)
    for i in range(size >> 1):
        high, low = np.uint8(digits[2 * i] ^ ZERO), np.uint8(digits[2 * i + 1] ^ ZERO)
        pairs[i], others = high << 4 | low, np.uint8(others | high | low)
    if size & 1:
        pairs[size >> 1], others = digits[size - 1] << 4 | 15, np.uint8(others | digits[size - 1] ^ ZERO)
    return -1 if others > 15 else 0


@routine
def spread_digits(pairs: Bytes, digits: Bytes, size: int) -> int:
    """Undoes `pair_digits`."""
    for i in range(size >> 1):
        pair = pairs[i]
        digits[2 * i], digits[2 * i + 1] = pair >> 4 | ZERO, pair & 15 | ZERO
    if size & 1:
        digits[size - 1] = pairs[size >> 1] >> 4 | ZERO
    return 0
