"""Reads a stored file whole. An edited version takes its unchanged lines from later ones."""

from collections.abc import Iterator
from functools import cache

from logsearch.store.catalog import Piece, Share, Snapshot


def _stored(snapshot: Snapshot, piece: Piece, start: int, end: int) -> Iterator[bytes]:
    segment = snapshot.segment(piece.segment)
    sizes = segment.blocks.size
    shift = piece.start - sizes[piece.first_block]
    for block in piece.numbers:
        if (first := sizes[block] + shift) < end and start < sizes[block + 1] + shift:
            if text := segment.spared_text(block):
                yield text[max(start - first, 0) : end - first]


def text_of(snapshot: Snapshot, file: int) -> Iterator[bytes]:
    @cache
    def parts_of(file: int) -> list[Piece | Share]:
        parts: list[Piece | Share] = [*snapshot.pieces(file), *snapshot.shares(file)]
        return sorted(parts, key=lambda part: -part.start)

    due = [(part, 0, 1 << 62) for part in parts_of(file)]  # a stack, as there may be thousands of versions
    while due:
        part, start, end = due.pop()
        start, end = max(start, part.start), min(end, part.start + part.size)
        if start < end and isinstance(part, Piece):
            yield from _stored(snapshot, part, start, end)
        elif start < end and isinstance(part, Share):
            shift = part.later_start - part.start
            due += [(each, start + shift, end + shift) for each in parts_of(part.later)]
