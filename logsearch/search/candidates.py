"""The blocks that can match a query, in run, file and line order."""

import warnings
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache

from logsearch.errors import DamagedIndexError
from logsearch.search.text import Place, place_of
from logsearch.store.catalog import File, Piece, Run, Snapshot
from logsearch.store.word_index import Need, find_blocks
from logsearch.store.word_summary import may_satisfy

_ALWAYS_CHECKED = 1 << 30
"""The word indexes of this much text are checksummed on every query; beyond it, those whose files changed."""

_MOST_LOOKED_UP = 4000


def _pieces_with(
    snapshot: Snapshot, blocks_in: Callable[[str], Sequence[int]]
) -> Iterator[tuple[File, Piece]]:
    """A rare word's pieces are looked up, whatever the size of the catalog. A common one shows itself in the
    first few segments, and the rest are left until their turn, so that the first hits come at once."""
    blocks, count = {}, 0
    for name in snapshot.segment_names():
        blocks[name] = blocks_in(name)
        count += len(blocks[name])
        if count > _MOST_LOOKED_UP:
            return snapshot.all_pieces()
    return snapshot.pieces_at(blocks)


def candidates(snapshot: Snapshot, need: Need, runs: Sequence[Run] | None) -> Iterator[Place]:
    checked = 0

    @lru_cache(maxsize=4096)
    def blocks_in(name: str) -> Sequence[int]:
        nonlocal checked
        if not may_satisfy(snapshot.root, name, need):
            return ()
        segment = snapshot.segment(name)
        try:
            checked += segment.info.size
            return find_blocks(segment, need, thorough=checked <= _ALWAYS_CHECKED)
        except DamagedIndexError as error:
            warnings.warn(f"{error}. Reading that segment's text instead", stacklevel=1)
            return range(segment.info.blocks)

    pieces: Iterator[tuple[File, Piece]]
    if runs is not None:
        files = (file for run in runs for file in snapshot.files(run))
        pieces = ((file, piece) for file in files for piece in snapshot.pieces(file))
    else:
        pieces = _pieces_with(snapshot, blocks_in)
    for file, piece in pieces:
        blocks = blocks_in(piece.segment)
        first = bisect_left(blocks, piece.first_block)
        for block in blocks[first : bisect_left(blocks, piece.first_block + piece.blocks, first)]:
            yield place_of(file, piece, snapshot.segment(piece.segment), block)
