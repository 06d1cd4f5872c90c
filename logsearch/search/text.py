"""Places in stored files, and records found there."""

from array import array
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from logsearch.kernels.text.layout import HIT, LINE, PADDING, SLOT, TEXT_SIZE, TEXT_START
from logsearch.store.catalog import File, Piece
from logsearch.store.segment import Segment

HIT_BYTES = 4 * HIT


class Place(NamedTuple):
    """One block of one file."""

    file: File
    segment: Segment
    block: int
    first_line: int

    def piece(self, blocks: int) -> Piece:
        """This many blocks from here on. Its `start` and `size` mean nothing."""
        return Piece(self.file.id, 0, 0, self.first_line, self.segment.info.name, self.block, blocks)


def column(rows: bytes, which: int) -> list[int]:
    return memoryview(rows).cast("i")[which::HIT].tolist()


def texts_of(rows: bytes, text: bytes) -> list[bytes]:
    spans = zip(column(rows, TEXT_START), column(rows, TEXT_SIZE), strict=True)
    return [text[start : start + size] for start, size in spans]


def picked(rows: bytes, picks: Iterable[int]) -> bytes:
    return b"".join([rows[HIT_BYTES * n : HIT_BYTES * (n + 1)] for n in picks])


class Found:
    """Some of a block's records, as the kernels' `rows` of hits in their `text`, which has no escapes.

    A slot is a record's index in the block, where each CR and LF ends one. `context` are those that are no matches.
    """

    def __init__(self, place: Place, rows: bytes, text: bytes, context: frozenset[int] = frozenset()) -> None:
        self.place, self.rows, self.text, self.context = place, rows, text, context

    def __len__(self) -> int:
        return len(self.rows) // HIT_BYTES

    @cached_property
    def slots(self) -> list[int]:
        return column(self.rows, SLOT)

    @cached_property
    def lines(self) -> list[int]:
        return list(map(self.place.first_line.__add__, column(self.rows, LINE)))

    @cached_property
    def texts(self) -> list[bytes]:
        return texts_of(self.rows, self.text)

    def part(self, start: int, stop: int, context: frozenset[int] | None = None) -> "Found":
        rows = self.rows[HIT_BYTES * start : HIT_BYTES * stop]
        return Found(self.place, rows, self.text, self.context if context is None else context)

    def pick(self, picks: Iterable[int], context: frozenset[int] = frozenset()) -> "Found":
        return Found(self.place, picked(self.rows, picks), self.text, context)

    def compact(self) -> "Found":
        """With no text but its own."""
        rows = array("i", self.rows)
        rows[TEXT_START::HIT] = array("i", accumulate(map(len, self.texts), initial=0))[:-1]
        return Found(self.place, rows.tobytes(), b"".join(self.texts) + bytes(PADDING), self.context)

    def cut(self, spans_of: Callable[[bytes], Iterable[tuple[int, int]]]) -> "Found":
        """With a row for each span of each record."""
        rows, own = array("i"), array("i", self.rows)
        for number, text in enumerate(self.texts):
            row = own[HIT * number : HIT * (number + 1)]
            origin = row[TEXT_START]
            for start, end in spans_of(text):
                row[TEXT_START], row[TEXT_SIZE] = origin + start, end - start
                rows += row
        return Found(self.place, rows.tobytes(), self.text)


def place_of(file: File, piece: Piece, segment: Segment, block: int) -> Place:
    newlines = segment.blocks.newlines
    return Place(file, segment, block, piece.first_line + newlines[block] - newlines[piece.first_block])


def places_of(file: File, piece: Piece, segment: Segment) -> Iterator[Place]:
    return (place_of(file, piece, segment, piece.first_block + n) for n in range(piece.blocks))
