"""Reads stored files by position: their bytes, a range of lines, or the records around matches."""

from array import array
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from itertools import groupby

from logsearch.kernels.text.packed import Streams
from logsearch.search.query import Query
from logsearch.search.sifting import sift
from logsearch.search.text import Found, Place, places_of
from logsearch.store.catalog import File, Snapshot
from logsearch.store.segment import Stretch

_EVERYTHING = Query([])


def file_places(snapshot: Snapshot, file: File) -> Iterator[Place]:
    for piece in snapshot.pieces(file):
        yield from places_of(file, piece, snapshot.segment(piece.segment))


def read_block(place: Place) -> Found:
    """All the records that are not blank."""
    streams = Streams.plain(place.segment.spared_text(place.block))
    stretch = Stretch(streams, array("Q", (0, streams.templates)), bytes)
    hits = sift(stretch, _EVERYTHING, place.segment.workspace.memory, lambda: bytes([place.first_line == 1]))
    return Found(place, hits.rows, hits.text) if hits else Found(place, b"", b"")


class _Neighbourhood:
    """One file's matches with the records around them, each once."""

    def __init__(self, snapshot: Snapshot, file: File, before: int, after: int) -> None:
        self._places = list(file_places(snapshot, file))
        self._numbers = {(place.segment.path, place.block): n for n, place in enumerate(self._places)}
        self._before, self._after = before, after
        self._done = -1  # the last block dealt with
        self._unshown: Found | None = None  # the end of that block
        self._owed = 0  # records still due after the last match

    def _following(self, stop: int) -> Iterator[Found]:
        while self._owed > 0 and self._done + 1 < stop:
            self._done += 1
            found = read_block(self._places[self._done])
            self._unshown = found.part(self._owed, len(found))
            yield found.part(0, self._owed, frozenset(found.slots))
            self._owed -= len(found)

    def _preceding(self, number: int, wanted: int) -> list[Found]:
        blocks = []
        while wanted > 0 and number > self._done:
            number -= 1
            found = self._unshown if number == self._done else read_block(self._places[number])
            if found:
                count = len(found)
                blocks.append(found.part(max(count - wanted, 0), count, frozenset(found.slots)))
                wanted -= count
        return blocks[::-1]

    def around(self, blocks: Iterable[Found]) -> Iterator[Found]:
        for matched in blocks:
            number = self._numbers[matched.place.segment.path, matched.place.block]
            yield from self._following(number)
            found = read_block(matched.place)
            count, hits = len(found), [bisect_left(found.slots, slot) for slot in matched.slots]
            yield from self._preceding(number, self._before - hits[0])
            picks = list(range(min(self._owed, count)))
            for hit in hits:
                start = max(hit - self._before, picks[-1] + 1 if picks else 0)
                picks += range(start, min(hit + self._after + 1, count))
            yield found.pick(picks, frozenset(found.slots).difference(matched.slots))
            self._done, self._owed = number, hits[-1] + self._after + 1 - count
            self._unshown = found.part(picks[-1] + 1, count)
        yield from self._following(len(self._places))


def with_context(snapshot: Snapshot, blocks: Iterable[Found], before: int, after: int) -> Iterator[Found]:
    """Adds up to this many records, not counting blank ones, before and after each match."""
    for file, group in groupby(blocks, lambda found: found.place.file):
        yield from (found for found in _Neighbourhood(snapshot, file, before, after).around(group) if found)
