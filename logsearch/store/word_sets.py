"""A segment's file `sets`: how many records of each block have each word set and level.

It is one zstd frame. Two uint32s count the sets and the *unlisted* stretches, whose word sets were too many to be worth
listing. Then come those stretches' numbers, the count of entries up to the end of each block, also as uint32s, and the
entries of `kernels/text/word_sets.py`, as a plane for each of their bytes. The sets' words are in the word index.
"""

import struct
from array import array
from collections.abc import Iterable

from logsearch.kernels.runtime import native
from logsearch.kernels.text.layout import ENTRY_BYTES, MOST_SETS
from logsearch.store.frames import unpack

HEADER = struct.Struct("<2I")


class WordSets:
    """The file, as read."""

    def __init__(self, stored: bytes, blocks: int) -> None:
        self._data, self._blocks = unpack(stored), blocks
        self.count, unlisted = HEADER.unpack_from(self._data)
        self._ends, self.size = HEADER.size + 4 * unlisted, len(self._data)
        self.unlisted = frozenset(array("I", self._data[HEADER.size : self._ends]))

    def totals(self, sets: Iterable[int] | None, level: int = 0) -> "array[int]":
        """The running count, before each block and after the last, of the records that have one of these sets, or any.

        They must have this level too, counted from 1. Unlisted stretches have none.
        """
        chosen = bytearray(MOST_SETS) if sets is not None else bytearray(b"\1") * MOST_SETS
        for number in sets or ():
            chosen[number] = 1
        totals, planes = array("q", bytes(8 * (self._blocks + 1))), self._ends + 4 * self._blocks
        start, entries = native.address_of_bytes(self._data), (len(self._data) - planes) // ENTRY_BYTES
        native.library().count_sets(
            start + planes, entries, start + self._ends, self._blocks, native.address(chosen), level,
            totals.buffer_info()[0],
        )  # fmt: skip
        return totals
