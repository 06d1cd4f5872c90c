"""A segment's file `sets`: how many records of each block have each word set and level.

It is one zstd frame. Two uint32s count the sets and the *unlisted* stretches, whose word sets were too many to be worth
listing. Then come those stretches' numbers, the count of entries up to the end of each block, also as uint32s, and the
entries of `kernels/text/word_sets.py`, as a plane for each of their bytes. The sets' words are in the word index.
"""

import struct
from array import array
from collections.abc import Iterable
from typing import NamedTuple

from logsearch.kernels.runtime import native
from logsearch.kernels.text.layout import ENTRY_BYTES, MOST_SETS, PADDING, SET_LEVELS, TEMPLATE, number_width
from logsearch.store.frames import pack, unpack

_HEADER = struct.Struct("<2I")
_FREE_BYTES = 1 << 20
_TEXT_PER_BYTE = 32
"""Beyond those, a segment lists a byte of new word sets for so many of text. Prose has a set for each record."""
_LEAST_ROOM, _STRETCH_SHARE = (
    64 << 10,
    4,
)  # a stretch's new sets may have so many bytes, or this part of its text


class StretchSets(NamedTuple):
    """What listing a stretch's word sets takes. The streams are followed by PADDING."""

    firsts: bytes
    numbers: bytes
    levels: bytes
    hashes: bytes
    records: list[int]  # in each block
    size: int  # of its text


class WordSetWriter:
    def __init__(self) -> None:
        self._memory, self._sets, self._entries, self._room = native.Memory(), 0, 0, _FREE_BYTES
        self._table = (
            self._memory("table", 32 * MOST_SETS),
            self._memory("slots", 4 * MOST_SETS),
        )  # fresh, so zeros
        self._latest = self._memory("latest", 4 * SET_LEVELS * MOST_SETS)
        self._unlisted, self._ends, self._written = array("I"), array("I"), list[bytes]()

    def _numbered(self, stretch: StretchSets) -> list[str] | None:
        memory, count, size = self._memory, len(stretch.hashes) // 8, len(stretch.firsts)
        self._room += stretch.size // _TEXT_PER_BYTE
        room = min(self._room, max(stretch.size // _STRETCH_SHARE, _LEAST_ROOM))
        templates = memory("templates", 4 * TEMPLATE * (count + 1))
        native.library().find_firsts(stretch.firsts, size - PADDING, templates, count)
        places = memory("spare", size), memory("spelled", room + PADDING), room, memory("sets", 4 * count)
        used = native.library(native.INDEXING).number_sets(
            stretch.firsts, templates, count, stretch.hashes, *self._table, self._sets, *places
        )
        if used < 0:
            return None
        self._room -= used
        return str(memory.view("spelled", used), "ascii").split("\n")[:-1]

    def add(self, number: int, blocks: int, stretch: StretchSets | None) -> list[str] | None:
        """Takes each stretch in turn. Returns the words of each set that is new, or None if it stays unlisted."""
        if stretch is None or (new := self._numbered(stretch)) is None:
            self._unlisted.append(number)
            self._ends.extend([self._entries] * blocks)
            return None
        memory, records, count = self._memory, array("i", stretch.records), len(stretch.levels)
        added = native.library(native.INDEXING).tally_sets(
            stretch.numbers, number_width(count, len(stretch.hashes) // 8), records.buffer_info()[0], blocks,
            stretch.levels, memory("sets", 0), self._latest, self._entries, memory("entries", 8 * count),
            memory("ends", 4 * blocks),
        )  # fmt: skip
        self._sets, self._entries = self._sets + len(new), self._entries + added
        self._ends.frombytes(memory.view("ends", 4 * blocks))
        self._written.append(bytes(memory.view("entries", 8 * added)))
        return new

    def encoded(self) -> bytes:
        entries, header = b"".join(self._written), _HEADER.pack(self._sets, len(self._unlisted))
        planes = (entries[byte::8] for byte in range(ENTRY_BYTES))
        return pack(b"".join([header, self._unlisted, self._ends, *planes]))


class WordSets:
    """The file, as read."""

    def __init__(self, stored: bytes, blocks: int) -> None:
        self._data, self._blocks = unpack(stored), blocks
        self.count, unlisted = _HEADER.unpack_from(self._data)
        self._ends, self.size = _HEADER.size + 4 * unlisted, len(self._data)
        self.unlisted = frozenset(array("I", self._data[_HEADER.size : self._ends]))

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
