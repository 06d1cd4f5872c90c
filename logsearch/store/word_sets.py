"""A segment's file `sets`: how many records of each block have each word set and level.

It is one zstd frame. Two uint32s count the sets and the *unlisted* stretches, whose word sets were too many to be worth
listing. Then come those stretches' numbers, the count of entries up to the end of each block, also as uint32s, and the
entries of `kernels/text/word_sets.py`, as a plane for each of their bytes. The sets' words are in the word index.
"""

import struct
from array import array
from collections.abc import Iterable
from functools import cached_property

from logsearch.kernels.runtime import native
from logsearch.kernels.text.layout import ENTRY_BYTES, MOST_SETS
from logsearch.store.frames import unpack, unpack_start, unpacked_size

HEADER = struct.Struct("<2I")
_SET_PLANES = 2


class WordSets:
    """The file, of which only as much is unpacked as the questions so far have needed.

    Finding a set takes the first two planes, a third of the file. Only a count needs all of it.
    """

    def __init__(self, stored: bytes, blocks: int) -> None:
        self._stored, self._blocks, self._data = stored, blocks, b""
        self.size = unpacked_size(stored)

    def _through(self, planes: int) -> bytes:
        """The file from its start to the end of so many planes, or further."""
        # At most every block is an unlisted stretch.
        wanted = min(HEADER.size + 8 * self._blocks + self.size * planes // ENTRY_BYTES, self.size)
        if len(self._data) < wanted:
            self._data = unpack(self._stored) if wanted == self.size else unpack_start(self._stored, wanted)
        return self._data

    @property
    def count(self) -> int:
        return int(HEADER.unpack_from(self._through(0))[0])

    @cached_property
    def unlisted(self) -> frozenset[int]:
        data = self._through(0)
        return frozenset(array("I", data[HEADER.size : HEADER.size + 4 * HEADER.unpack_from(data)[1]]))

    def totals(self, sets: Iterable[int] | None, level: int = 0, counted: bool = True) -> "array[int]":
        """The running count, before each block and after the last, of the records that have one of these sets, or any.

        They must have this level too, counted from 1. Unlisted stretches have none. Unless `counted`, the totals
        rise in the same blocks, but by less.
        """
        chosen = bytearray(MOST_SETS) if sets is not None else bytearray(b"\1") * MOST_SETS
        for number in sets or ():
            chosen[number] = 1
        data = self._through(ENTRY_BYTES if counted else _SET_PLANES + bool(level))
        totals, ends = array("q", bytes(8 * (self._blocks + 1))), HEADER.size + 4 * len(self.unlisted)
        start, planes = native.address_of_bytes(data), ends + 4 * self._blocks
        native.library().count_sets(
            start + planes, (self.size - planes) // ENTRY_BYTES, start + ends, self._blocks,
            native.address(chosen), level, counted, totals.buffer_info()[0],
        )  # fmt: skip
        return totals
