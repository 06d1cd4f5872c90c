"""The records that have ended in a file since it had some earlier size. It reads at most two blocks' text."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from logsearch.search.scan import Scan
from logsearch.search.text import Found
from logsearch.store.catalog import File, Piece, Snapshot

_Block = tuple[str, int]


class Growth(NamedTuple):
    file: File
    pieces: list[Piece]  # the blocks that have new text
    firsts: Mapping[_Block, int]  # where a block starts with old records, its first new slot
    stops: Mapping[_Block, int]  # where one ends in a record that is still being written, its slot

    def new_in(self, found: Found) -> Found:
        block = found.place.segment.info.name, found.place.block
        start = bisect_left(found.slots, self.firsts[block]) if block in self.firsts else 0
        return found.part(
            start, bisect_left(found.slots, self.stops[block]) if block in self.stops else len(found)
        )


def _ends(text: bytes) -> int:
    return text.count(b"\n") + text.count(b"\r")


def growth_of(snapshot: Snapshot, file: File, size: int) -> Growth:
    """The file must be larger than `size`. Merges cut blocks anew, so only a count of bytes can mark a place."""
    pieces = [piece for piece in snapshot.pieces(file) if piece.start + piece.size > size]
    first, segment = pieces[0], snapshot.segment(pieces[0].segment)
    sizes, newlines = segment.blocks.size, segment.blocks.newlines
    at = sizes[first.first_block] + size - first.start
    block = bisect_right(sizes, at, first.first_block, first.first_block + first.blocks) - 1
    skipped = sizes[block] - sizes[first.first_block]
    pieces[0] = first._replace(
        start=first.start + skipped,
        size=first.size - skipped,
        first_line=first.first_line + newlines[block] - newlines[first.first_block],
        first_block=block,
        blocks=first.first_block + first.blocks - block,
    )
    firsts = (
        {(first.segment, block): _ends(segment.text(block)[: at - sizes[block]])} if at > sizes[block] else {}
    )
    last, segment = pieces[-1], snapshot.segment(pieces[-1].segment)
    end, newlines = last.first_block + last.blocks, segment.blocks.newlines
    unfinished = file.lines >= last.first_line + newlines[end] - newlines[last.first_block]
    return Growth(
        file, pieces, firsts, {(last.segment, end - 1): _ends(segment.text(end - 1))} if unfinished else {}
    )


def new_matches(scan: Scan, growths: list[Growth]) -> Iterator[Found]:
    """Takes those of one run."""
    by_file = {growth.file.id: growth for growth in growths}
    pieces = ((growth.file, piece) for growth in growths for piece in growth.pieces)
    for found in scan.found([growths[0].file.run], (), False, pieces):
        if len(found := by_file[found.place.file.id].new_in(found)):
            yield found
