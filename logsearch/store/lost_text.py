"""Moves damaged stretches into a segment of their own, so that the one which held them can be rewritten.

That segment keeps their blocks' sizes and checksums, by which a source can restore them, and their damaged bytes.
"""

import contextlib
from collections.abc import Sequence

import numpy as np

from logsearch.errors import DamagedIndexError
from logsearch.kernels.text.layout import END_OF_TIME
from logsearch.store.catalog import Piece
from logsearch.store.checksum import digest
from logsearch.store.format2 import FRAMES
from logsearch.store.segment import LOST, Segment, SegmentInfo
from logsearch.store.segment_writer import Packed, Part, SegmentWriter
from logsearch.store.set_listing import SetTable
from logsearch.words import SUMMARY_SLOTS


def _packed(segment: Segment, number: int, with_bytes: bool) -> Packed:
    _, sizes, newlines, checksums = segment.blocks
    frames, rows = [b""] * len(FRAMES), []
    with contextlib.suppress(DamagedIndexError):
        frames[0] = segment.read(*segment.places(number)[0]) if with_bytes else b""
    for block in range(*segment.first_blocks[number : number + 2]):
        count = newlines[block + 1] - newlines[block]
        rows.append((count + 1, sizes[block + 1] - sizes[block], count, checksums[block]))
    return Packed(rows, 0, frames, list(map(digest, frames)), "", (0, END_OF_TIME), 255)


def set_aside(
    root: str, segment: Segment, lost: Sequence[Piece], purging: bool
) -> tuple[SegmentInfo, list[Piece]]:
    """Returns the new segment, and the pieces there. If `purging`, bytes that hold any other block are left out."""
    in_use = {block for piece in lost for block in piece.numbers}
    numbers = sorted({*map(segment.stretch_of, in_use)})
    stretches = {number: range(*segment.first_blocks[number : number + 2]) for number in numbers}
    places = {block: n for n, block in enumerate(block for blocks in stretches.values() for block in blocks)}
    packed = [_packed(segment, n, not purging or in_use.issuperset(each)) for n, each in stretches.items()]
    writer = SegmentWriter(root, 1, SetTable())
    try:
        writer.append(Part(packed, np.full(8 * SUMMARY_SLOTS, 255, np.uint8)))  # any word may be there
        info = writer.finish(LOST)
    except BaseException:
        writer.abandon()
        raise
    return info, [piece._replace(segment=info.name, first_block=places[piece.first_block]) for piece in lost]
