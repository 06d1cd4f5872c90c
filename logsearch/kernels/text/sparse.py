"""The routine behind `store.frames.pack_sparse`."""

from __future__ import annotations

import numpy as np

from logsearch.kernels.runtime.bits import at
from logsearch.kernels.runtime.source import Bytes, routine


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
