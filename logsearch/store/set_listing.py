"""Lists the word sets of a segment in the making, and writes the file that `word_sets.py` reads."""

import threading
from array import array
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from logsearch.kernels.runtime import native
from logsearch.kernels.text.layout import ENTRY_BYTES, MOST_SETS, PADDING, SET_LEVELS
from logsearch.kernels.text.packed import Unpacked
from logsearch.store.frames import pack
from logsearch.store.word_sets import HEADER
from logsearch.words import SUMMARY_SLOTS

_FREE_BYTES = 1 << 20
_TEXT_PER_BYTE = 32
"""Beyond those, a segment lists a byte of new word sets for so many of text. Prose has a set for each record."""
_LEAST_ROOM, _STRETCH_SHARE = (
    64 << 10,
    4,
)  # a stretch's new sets may have so many bytes, or this part of its text
_PATIENCE, _RETRY = 2, 8
"""After so many refusals in a row, only one in so many of the stretches with few repeated templates is tried."""


class Entries(NamedTuple):
    """Those of one listed stretch."""

    data: bytes  # an int64 for each
    counts: list[int]  # of each block


class SetTable:
    """A segment's word sets. The threads that encode its stretches share it."""

    def __init__(self) -> None:
        self._lock, self._room = threading.Lock(), _FREE_BYTES
        # Not mapped: a fresh page that is read before it is written faults twice, and stops the other threads.
        self._table = bytearray(32 * MOST_SETS), bytearray(4 * MOST_SETS)
        self.summary = bytearray(8 * SUMMARY_SLOTS)
        """The Bloom filter of their words."""
        self.words: list[str] = []
        """Those of each set, by its number."""
        self.has_refused = False
        self._refusals = 0  # in a row

    def _numbered(self, stretch: Unpacked, hashes: memoryview, size: int) -> bool:
        """Puts each template's set into the stretch's memory, unless its new sets are too many."""
        memory = stretch.memory
        with self._lock:
            self._room += size // _TEXT_PER_BYTE
            if self._refusals >= _PATIENCE and self._refusals % _RETRY and 2 * len(stretch.firsts) > size:
                self._refusals += 1
                return False
            room = min(self._room, max(size // _STRETCH_SHARE, _LEAST_ROOM))
            used = native.library(native.INDEXING).number_sets(
                stretch.firsts, stretch.templates, stretch.count, native.address(hashes),
                *map(native.address, self._table), len(self.words),
                memory("spare", len(stretch.firsts)), memory("spelled", room + PADDING), room,
                native.address(self.summary), memory("sets", 4 * stretch.count),
            )  # fmt: skip
            if used < 0:
                self.has_refused, self._refusals = True, self._refusals + 1
                return False
            self._room, self._refusals = self._room - used, 0
            self.words += str(memory.view("spelled", used), "ascii").split("\n")[:-1]
        return True

    def entries(
        self, stretch: Unpacked, hashes: memoryview, levels: memoryview, records: Sequence[int], size: int
    ) -> Entries | None:
        """Lists a stretch of `size` bytes, whose blocks have so many `records`. None if it stays unlisted."""
        if not self._numbered(stretch, hashes, size):
            return None
        memory, blocks = stretch.memory, array("i", records)
        count = native.library(native.INDEXING).tally_sets(
            *stretch.numbers(), blocks.buffer_info()[0], len(blocks), native.address(levels), memory("sets", 0),
            memory("latest", 4 * SET_LEVELS * MOST_SETS), memory("entries", 8 * stretch.records),
            memory("counts", 4 * len(blocks)),
        )  # fmt: skip
        return Entries(
            bytes(memory.view("entries", 8 * count)),
            memory.view("counts", 4 * len(blocks)).cast("i").tolist(),
        )


def encode_sets(sets: int, stretches: Sequence[tuple[int, Entries | None]]) -> bytes:
    """Takes each stretch's count of blocks, and its entries."""
    unlisted = array("I", [number for number, (_, own) in enumerate(stretches) if own is None])
    ends = array(
        "I", accumulate(count for blocks, own in stretches for count in (own.counts if own else [0] * blocks))
    )
    entries = b"".join([own.data for _, own in stretches if own])
    planes = (entries[byte::8] for byte in range(ENTRY_BYTES))
    return pack(b"".join([HEADER.pack(sets, len(unlisted)), unlisted, ends, *planes]))
