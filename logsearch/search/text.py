"""A block's text as records: what is visible, and on which line."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from typing import NamedTuple

from logsearch.store.catalog import File, Piece
from logsearch.store.segment import Segment

ESCAPE = re.compile(
    rb"\x1b(?:\[[0-?]*+[ -/]*+[@-~]|\][^\x07\x1b\r\n]*+(?:\x07|\x1b\\)|(?![\[\]])[ -/]*+[0-~])"
)
"""An ANSI control sequence, operating system command or short escape, as the kernels strip them."""

_FAR = 1000


class Place(NamedTuple):
    """One block of one file."""

    file: File
    segment: Segment
    block: int
    first_line: int


class Found(NamedTuple):
    """Some of a block's records. A slot is a record's index in the block, where each CR and LF ends one."""

    place: Place
    slots: list[int]
    lines: list[int]
    texts: list[bytes]
    context: frozenset[int] = frozenset()  # the slots that are not matches

    def head(self, count: int) -> "Found":
        return Found(self.place, self.slots[:count], self.lines[:count], self.texts[:count], self.context)


def place_of(file: File, piece: Piece, segment: Segment, block: int) -> Place:
    newlines = segment.blocks.newlines
    return Place(file, segment, block, piece.first_line + newlines[block] - newlines[piece.first_block])


def places_of(file: File, piece: Piece, segment: Segment) -> Iterator[Place]:
    return (place_of(file, piece, segment, piece.first_block + n) for n in range(piece.blocks))


def _count_far(text: bytes, byte: bytes, start: int, end: int) -> int:
    """`replace` hops with memchr, and over a long stretch is twice as fast as `count`."""
    return end - start - len(text[start:end].replace(byte, b""))


class BlockText:
    """`text` has no escapes and an LF after each record; `_feeds` is the same with its CRs still in place."""

    def __init__(self, place: Place, raw: bytes) -> None:
        self.place = place
        raw = raw.removeprefix(BOM_UTF8) if place.first_line == 1 else raw
        self._feeds = ESCAPE.sub(b"", raw) if b"\x1b" in raw else raw
        self.text = self._feeds.replace(b"\r", b"\n")

    def records(self) -> list[bytes]:
        """Every record, blank ones too, so that the index is the slot."""
        return self.text.split(b"\n")

    def at_slots(self, slots: list[int], records: list[bytes]) -> Found:
        first = self.place.first_line
        if b"\r" in self._feeds:
            lines_of: list[int] = []
            for number, line in enumerate(self._feeds.split(b"\n"), first):
                lines_of += [number] * (line.count(b"\r") + 1)
            lines = [lines_of[slot] for slot in slots]
        else:
            lines = [first + slot for slot in slots]
        return Found(self.place, slots, lines, [records[slot] for slot in slots])

    def at_spans(self, spans: list[tuple[int, int]]) -> Found:
        text, feeds = self.text, self._feeds
        returns = b"\r" in feeds
        slots, lines = [], []
        slot = position = 0
        line = self.place.first_line
        for start, _ in spans:
            count = bytes.count if start - position < _FAR else _count_far
            ended = count(text, b"\n", position, start)
            slot += ended
            line += count(feeds, b"\n", position, start) if returns else ended
            position = start
            slots.append(slot)
            lines.append(line)
        return Found(self.place, slots, lines, [text[start:end] for start, end in spans])

    def everything(self) -> Found:
        records = self.records()
        return self.at_slots([slot for slot, record in enumerate(records) if record.strip()], records)
