"""Compares a log with stored files, using their blocks' checksums instead of their text."""

import contextlib
from collections.abc import Iterator, Sequence
from enum import Enum
from typing import NamedTuple

from xxhash import xxh3_64

from logsearch.errors import DamagedIndexError, SourceError
from logsearch.indexer.sources.streams import CHUNK, FileStream, Stream
from logsearch.store.catalog import Piece, Snapshot
from logsearch.store.checksum import digest

SAMPLED_BLOCKS = 32


class Relation(Enum):
    """Of a log to a stored file, where one of the two starts with the other."""

    SHORTER = 1
    EQUAL = 2
    LONGER = 3


class Care(Enum):
    """How much of a file that has grown is compared with what is stored of it."""

    END = 1
    SAMPLES = 2
    ALL = 3


class Block(NamedTuple):
    start: int  # in its file
    size: int
    digest: int
    newlines_before: int
    newlines: int
    segment: str
    number: int


def _blocks_of(snapshot: Snapshot, piece: Piece, first: int = 0) -> Iterator[Block]:
    _, size, newlines, digests = snapshot.segment(piece.segment).blocks
    start, before = piece.start - size[piece.first_block], piece.first_line - 1 - newlines[piece.first_block]
    for at in range(piece.first_block + first, piece.first_block + piece.blocks):
        counts = before + newlines[at], newlines[at + 1] - newlines[at]
        yield Block(start + size[at], size[at + 1] - size[at], digests[at], *counts, piece.segment, at)


def _blocks(snapshot: Snapshot, file: int) -> Iterator[Block]:
    for piece in snapshot.pieces(file):
        yield from _blocks_of(snapshot, piece)


def last_block(snapshot: Snapshot, file: int) -> Block | None:
    piece = snapshot.last_piece(file)
    return next(_blocks_of(snapshot, piece, piece.blocks - 1)) if piece else None


def samples_agree(snapshot: Snapshot, file: int, stream: FileStream, care: Care) -> bool:
    """Whether the last block, or evenly spread ones with the first and last among them, are still where they were."""
    with contextlib.suppress(DamagedIndexError):
        if care is Care.END:
            last = last_block(snapshot, file)
            return last is None or digest(stream.read_at(*last[:2])) == last.digest
        blocks = list(_blocks(snapshot, file))
        picks = {
            at * (len(blocks) - 1) // (SAMPLED_BLOCKS - 1) for at in range(SAMPLED_BLOCKS if blocks else 0)
        }
        return all(digest(stream.read_at(*blocks[at][:2])) == blocks[at].digest for at in sorted(picks))
    return False


class _Comparison:
    def __init__(self, snapshot: Snapshot, file: int) -> None:
        self._snapshot, self._blocks = snapshot, _blocks(snapshot, file)
        self._block: Block | None = None
        self._state, self._seen = xxh3_64(), 0
        self.relation: Relation | None = None

    def feed(self, data: memoryview) -> bool:
        """Returns whether the answer is still open."""
        while data:
            self._block = self._block or next(self._blocks, None)
            if self._block is None:
                self.relation = Relation.LONGER
                return False
            count = min(self._block.size - self._seen, len(data))
            self._state.update(data[:count])
            self._seen, data = self._seen + count, data[count:]
            if self._seen == self._block.size:
                if self._state.intdigest() != self._block.digest:
                    return False
                self._block, self._state, self._seen = None, xxh3_64(), 0
        return True

    def end(self) -> None:
        if block := self._block:
            text = self._snapshot.segment(block.segment).text(block.number)
            self.relation = (
                Relation.SHORTER if digest(text[: self._seen]) == self._state.intdigest() else None
            )
        else:
            self.relation = Relation.SHORTER if next(self._blocks, None) else Relation.EQUAL


def compare(snapshot: Snapshot, files: Sequence[int], stream: Stream) -> dict[int, Relation]:
    """Reads no further than it must. A fault ends the log there; a damaged stored file matches nothing."""
    comparisons = {file: _Comparison(snapshot, file) for file in files}
    undecided, size = list(comparisons.values()), 16 << 10
    while undecided:
        data = b""
        with contextlib.suppress(OSError, SourceError):
            data, size = stream.read(size), CHUNK
        asked, undecided = undecided, []
        for comparison in asked:
            with contextlib.suppress(DamagedIndexError):
                if not data:
                    comparison.end()
                elif comparison.feed(memoryview(data)):
                    undecided.append(comparison)
    return {file: found.relation for file, found in comparisons.items() if found.relation}
