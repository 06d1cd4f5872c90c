"""The stretches that can match a query, and each file's blocks in them, in run, file and line order."""

import warnings
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from logsearch.errors import DamagedIndexError
from logsearch.store.catalog import File, Piece, Run, Snapshot
from logsearch.store.recent import Recent
from logsearch.store.segment import Segment
from logsearch.store.word_index import Need, find_stretches
from logsearch.store.word_summary import may_satisfy

_ALWAYS_CHECKED = 1 << 30
"""The word indexes of this much text are checksummed on every query; beyond it, those whose files changed."""
_WORTH_LOOKING_UP = 4  # stretches; on fewer, an alternative is tried sooner than it is looked up


class Visit(NamedTuple):
    """The blocks that one piece of a file has in one stretch."""

    file: File
    piece: Piece
    segment: Segment
    stretch: int
    blocks: range


class Candidates:
    """Those that have the words, a stamp in these minutes and this level, counted from 1."""

    def __init__(
        self,
        snapshot: Snapshot,
        need: Need,
        minutes: range | None = None,
        level: int = 0,
    ) -> None:
        self._snapshot, self._need, self._minutes, self._level = snapshot, need, minutes, level
        self._found: Recent[Sequence[int]] = Recent(4096)
        self._checked = 0

    def _find(self, name: str) -> Sequence[int]:
        if not may_satisfy(self._snapshot.root, name, self._need):
            return ()
        segment, minutes = self._snapshot.segment(name), self._minutes
        if minutes is not None and not segment.info.may_have(minutes):
            return ()
        try:
            self._checked += segment.info.size
            found = find_stretches(segment, self._need, thorough=self._checked <= _ALWAYS_CHECKED)
        except DamagedIndexError as error:
            warnings.warn(f"{error}. Reading that segment's text instead", stacklevel=1)
            found = range(len(segment.first_blocks) - 1)
        if found and segment.is_outline:
            return range(len(segment.first_blocks) - 1)
        return found and segment.passing(found, minutes, self._level)

    def stretches(self, name: str) -> Sequence[int]:
        """Those of one segment, in order."""
        found = self._found.get(name)
        return self._found.put(name, self._find(name)) if found is None else found

    def visits(self, pieces: Iterator[tuple[File, Piece]]) -> Iterator[Visit]:
        for file, piece in pieces:
            if stretches := self.stretches(piece.segment):
                segment, end = self._snapshot.segment(piece.segment), piece.first_block + piece.blocks
                firsts = segment.first_blocks
                at = bisect_left(stretches, bisect_right(firsts, piece.first_block) - 1)
                while at < len(stretches) and firsts[number := stretches[at]] < end:
                    blocks = range(max(firsts[number], piece.first_block), min(firsts[number + 1], end))
                    yield Visit(file, piece, segment, number, blocks)
                    at += 1


class Alternatives:
    """Tells which of a query's many alternatives each stretch has the words for."""

    def __init__(self, needs: Sequence[Need], candidates: Candidates) -> None:
        self._needs, self._candidates = needs, candidates
        self._found: Recent[dict[int, list[int]]] = Recent(16)

    def _find(self, segment: Segment) -> dict[int, list[int]]:
        stretches = self._candidates.stretches(segment.info.name)
        if len(stretches) < _WORTH_LOOKING_UP or segment.is_outline:
            return {}
        found: dict[int, list[int]] = {stretch: [] for stretch in stretches}
        try:
            for number, need in enumerate(self._needs):
                for stretch in find_stretches(segment, need, True, stretches):
                    found[stretch].append(number)
        except DamagedIndexError:
            return {}
        return found

    def of(self, segment: Segment, stretch: int) -> list[int] | None:
        """None if any may match."""
        found = self._found.get(segment.path)
        return (self._found.put(segment.path, self._find(segment)) if found is None else found).get(stretch)


def pieces_of(snapshot: Snapshot, runs: Sequence[Run]) -> Iterator[tuple[File, Piece]]:
    files = (file for run in runs for file in snapshot.files(run, edited=True))
    return ((file, piece) for file in files for piece in snapshot.pieces(file))
