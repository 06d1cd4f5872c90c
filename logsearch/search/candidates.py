"""The stretches that can match a query, and each file's blocks in them, in run, file and line order."""

import warnings
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from logsearch.errors import DamagedIndexError
from logsearch.store.catalog import File, Piece, Run, Snapshot
from logsearch.store.lookup import count_records, find_stretches, stretches_with
from logsearch.store.needs import ANYTHING, Need, for_segment
from logsearch.store.recent import Recent
from logsearch.store.segment import Segment
from logsearch.store.word_summary import may_satisfy

_ALWAYS_CHECKED = 1 << 30
"""The word indexes of this much text are checksummed on every query; beyond it, those whose files changed."""
_KEPT = 16 << 20  # bytes of what was found in segments
_WORTH_LOOKING_UP = 4  # stretches; on fewer, an alternative is tried sooner than it is looked up


class Visit(NamedTuple):
    """The blocks that one piece of a file has in one stretch."""

    file: File
    piece: Piece
    segment: Segment
    stretch: int
    blocks: range


class _Found(NamedTuple):
    stretches: Sequence[int] = ()
    totals: Sequence[int] = ()


class Candidates:
    """Those that have the words and this level, counted from 1.

    Word sets tell exactly which stretches have a record that satisfies a `decisive` need. With `counted`, those are no
    candidates, and `totals` gives their counts.
    """

    def __init__(
        self,
        snapshot: Snapshot,
        need: Need,
        level: int = 0,
        decisive: Need | None = None,
        counted: bool = False,
    ) -> None:
        self._snapshot, self._need, self._level = snapshot, need, level
        self._decisive, self._counted = decisive if counted or decisive != ANYTHING else None, counted
        self._found: Recent[_Found] = Recent(_KEPT)
        self._checked = 0

    def _look_up(self, segment: Segment) -> _Found:
        self._checked += segment.info.size
        thorough, level = self._checked <= _ALWAYS_CHECKED, self._level
        if self._decisive is None or not segment.info.has_sets or segment.is_outline:
            return _Found(find_stretches(segment, self._need, thorough, None, level))
        totals = count_records(segment, self._decisive, thorough, level, self._counted)
        unlisted = find_stretches(segment, self._need, thorough, segment.word_sets.unlisted)
        if self._counted:
            return _Found(unlisted, totals if totals[-1] else ())
        return _Found(sorted(stretches_with(segment, totals).union(unlisted)))

    def _find(self, name: str) -> _Found:
        snapshot = self._snapshot
        if not may_satisfy(snapshot.root, name, for_segment(self._need, name not in snapshot.without_sets)):
            return _Found()
        segment = snapshot.segment(name)
        try:
            found, totals = self._look_up(segment)
        except DamagedIndexError as error:
            warnings.warn(f"{error}. Reading that segment's text instead", stacklevel=1)
            found, totals = range(len(segment.first_blocks) - 1), ()
        if found and segment.is_outline:
            return _Found(range(len(segment.first_blocks) - 1))
        return _Found(found and segment.passing(found, self._level), totals)

    def _of(self, name: str) -> _Found:
        if (found := self._found.get(name)) is None:
            found = self._find(name)
            self._found.put(name, found, 1000 + 8 * sum(map(len, found)))
        return found

    def stretches(self, name: str) -> Sequence[int]:
        """Those of one segment, in order."""
        return self._of(name).stretches

    def totals(self, name: str) -> Sequence[int]:
        """The running count before each block of a segment, and after the last. Empty if it counts none."""
        return self._of(name).totals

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
