"""The routine that answers a query from the entries of `word_sets.py`."""

from __future__ import annotations

from logsearch.kernels.runtime.bits import at, item
from logsearch.kernels.runtime.source import Bytes, Ints, Longs, routine


@routine
def count_sets(
    planes: Bytes,
    entries: int,
    ends: Ints,
    blocks: int,
    chosen: Bytes,
    least_level: int,
    counted: int,
    totals: Longs,
) -> int:
    """Writes the running total, before each block and after the last, of the records that have a chosen set and level.

    `planes` has the first byte of every entry, then every second byte, and so on. `chosen` has a byte for each set.
    Unless `counted`, an entry counts as one record. The planes of counts are then not read, nor the levels' without
    a level.
    """
    total = entry = totals[0] = 0
    for block in range(blocks):
        end = min(item(ends, block), entries)
        while entry < end:
            if at(chosen, at(planes, entry) | at(planes, entries + entry) << 8):
                if least_level == 0 or at(planes, 2 * entries + entry) >= least_level:
                    if counted:
                        for byte in range(3):
                            total += at(planes, (3 + byte) * entries + entry) << 8 * byte
                    else:
                        total += 1
            entry += 1
        totals[block + 1] = total
    return total
