"""Runs a query: candidate stretches, sifted on all cores, then hits in run, file and line order."""

import os
import sys
from bisect import bisect_left
from collections import deque
from collections.abc import Container, Iterable, Iterator, Sequence
from functools import lru_cache, partial
from itertools import chain, compress, count, islice
from operator import ne

from logsearch.errors import DamagedTextError
from logsearch.search import plan
from logsearch.search.candidates import Alternatives, Candidates, Visit, pieces_of
from logsearch.search.filters import Filters
from logsearch.search.narrowing import narrowed
from logsearch.search.query import IS_WRAPPED, Query
from logsearch.search.sifting import Hits, Wanted, may_match, sift, sift_spoken
from logsearch.search.text import HIT_BYTES, Found, place_of
from logsearch.search.threads import NO_THREADS, Pool, Task
from logsearch.store.catalog import File, Piece, Run, Snapshot
from logsearch.store.needs import ANYTHING
from logsearch.store.recent import Recent
from logsearch.store.segment import Segment
from logsearch.tuning import keep_freed_pages

_KEPT = 64 << 20  # bytes of hits, since the files of one stretch may come up at different times
_HITS_COST = 500  # what keeping a stretch's result takes, beside its hits
_MOST_QUEUED = 4096  # visits
_MOST_WITHOUT_LOOKUP = 3  # stretches; so few are searched sooner than the query's words are looked up
_FEW = 1 << 20  # bytes of hits

Count = tuple[str, str, int]
"""A run's name, a file's path, and a number of its matches."""


def _size(hits: Hits | None) -> int:
    return _HITS_COST + (len(hits.rows) + len(hits.text) + 4 * len(hits.before) if hits else 0)


class Scan:
    """One search. The kernels filter by level; `finding/selection.py` applies the other filters to their hits.

    One of which only counts are `wanted` reads no text where word sets decide.
    """

    def __init__(
        self,
        snapshot: Snapshot,
        query: Query,
        filters: Filters | None,
        wanted: Wanted = "texts",
        most: int = sys.maxsize,
    ) -> None:
        self._snapshot, self._filters = snapshot, Filters() if filters is None else filters
        self._query, self._level = narrowed(snapshot, query, self._filters), self._filters.level
        self._wanted, self._whole, need = wanted, query, self._query.need
        if self._query is not query:  # narrowing goes by how values are spelled, which a wrapper may change
            need = plan.any_of([need, plan.all_of([query.need, IS_WRAPPED])])
        decisive = self._query.decisive
        self._candidates = Candidates(snapshot, need, self._level, decisive, wanted == "counts")
        self._alternatives = (
            Alternatives(query.alternatives, self._candidates) if query.alternatives else None
        )
        self._most, self.gave_up = most, False
        self._wrapped = Candidates(snapshot, IS_WRAPPED) if query.spoken or self._query is not query else None
        self._tasks: Recent[Task[Hits | None]] = Recent(_KEPT)
        keep_freed_pages()

    def _sift(self, segment: Segment, number: int, query: Query, wrapped: bool = False) -> Hits | None:
        try:
            return self._hits(segment, number, query, wrapped)
        except DamagedTextError:
            segment.lose(range(*segment.first_blocks[number : number + 2]))
            return None

    def _may_match(self, segment: Segment, number: int, query: Query) -> bool:
        try:
            return may_match(segment.stretch(number), query, segment.workspace.memory)
        except DamagedTextError:
            return True

    def _hits(self, segment: Segment, number: int, query: Query, wrapped: bool) -> Hits | None:
        def opens_file() -> bytes:
            opening = self._snapshot.opening_blocks(segment.info.name)
            return bytes(block in opening for block in range(*segment.first_blocks[number : number + 2]))

        stretch, memory = segment.stretch(number), segment.workspace.memory
        if wrapped and query.spoken and (unwrapped := segment.unwrapped(number)):
            return sift_spoken(stretch, unwrapped, query, memory, opens_file)
        return sift(stretch, query, memory, opens_file, self._level, self._wanted)

    def _start(self, pool: Pool, segment: Segment, number: int) -> Task[Hits | None]:
        """Python's patterns stay on the caller's thread, where an interrupt can stop them."""
        if self._wrapped and number in self._wrapped.stretches(segment.info.name):
            work = partial(self._sift, segment, number, self._whole, True)
            return pool.start(work) if self._query.exact else Task(work)
        some = self._alternatives.of(segment, number) if self._alternatives else None
        query = self._query if some is None else self._query.among(some)
        if query.exact:
            return pool.start(partial(self._sift, segment, number, query))
        possible = pool.start(partial(self._may_match, segment, number, query))
        return Task(lambda: self._sift(segment, number, query) if pool.result(possible) else None)

    def hits_in(self, segment: Segment, number: int) -> Hits | None:
        """The hits of one stretch. The latest are kept, since neighbouring runs ask for the same."""
        stretches = self._candidates.stretches(segment.info.name)
        if (at := bisect_left(stretches, number)) == len(stretches) or stretches[at] != number:
            return None
        if (task := self._tasks.get((segment.path, number))) is None:
            task = self._start(NO_THREADS, segment, number)
            self._tasks.put((segment.path, number), task, _size(task.result()))
        return task.result()

    def stored_order(self, pool: Pool) -> Iterator[tuple[Segment, int, Hits | None]]:
        """Every candidate stretch with its hits, whether or not a file still has its blocks."""
        ahead: deque[tuple[Segment, int, Task[Hits | None]]] = deque()

        def taken() -> tuple[Segment, int, Hits | None]:
            segment, number, task = ahead.popleft()
            hits = pool.result(task)
            self._tasks.put((segment.path, number), task, _size(hits))
            return segment, number, hits

        started = 0
        for name in self._snapshot.segment_names():
            for number in self._candidates.stretches(name):
                segment, started = self._snapshot.segment(name), started + 1
                ahead.append((segment, number, self._start(pool, segment, number)))
                if len(ahead) > min(started // 2, 2 * pool.size):  # few at first, when the caller may stop
                    yield taken()
        while ahead:
            yield taken()

    def candidate_pieces(self, runs: Sequence[Run] | None) -> Iterator[tuple[File, Piece]]:
        if runs is not None:
            pieces = pieces_of(self._snapshot, runs)
        else:
            pieces = self._snapshot.pieces_in(
                filter(self._candidates.stretches, self._snapshot.segment_names())
            )
        return (each for each in pieces if self._filters.admits_file(each[0].path))

    def visits(self, runs: Sequence[Run] | None) -> Iterator[Visit]:
        """Where there may be hits. It reads no text."""
        return self._candidates.visits(self.candidate_pieces(runs))

    def _until_enough(self, visits: Iterator[Visit]) -> Iterator[Visit]:
        seen = set()
        for visit in visits:
            seen.add((visit.segment.path, visit.stretch))
            if len(seen) > self._most:
                self.gave_up = True
                return
            yield visit

    def _pieces(self, pool: Pool, runs: Sequence[Run] | None, limited: bool) -> Iterator[tuple[File, Piece]]:
        """Where hits are few, they are found first and only their files are looked up, whatever the size of the
        catalog. Where they are many, that shows soon, and the rest are left until their turn."""
        if runs is not None or self._most < sys.maxsize or self._filters.files:
            return self.candidate_pieces(runs)
        blocks: dict[str, list[int]] = {}
        size = text = 0
        for seen, (segment, number, hits) in enumerate(self.stored_order(pool), 1):
            first, end = segment.first_blocks[number : number + 2]
            size, text = size + _size(hits), text + segment.blocks.size[end] - segment.blocks.size[first]
            # Hits count as common sooner if a quarter of the segment's stretches so far have been candidates.
            is_common = text > 64 * _FEW or (text > 16 * _FEW and number < 4 * seen)
            if size > min(_FEW + text // 50, _KEPT * 3 // 4) or (limited and blocks and is_common):
                return self._snapshot.all_pieces()
            if hits:
                found = (first + n for n in range(end - first) if hits.before[n] < hits.before[n + 1])
                blocks.setdefault(segment.info.name, []).extend(found)
        return self._snapshot.pieces_at(blocks)

    def _sifted(self, pool: Pool, visits: Iterator[Visit]) -> Iterator[tuple[Visit, Hits]]:
        visits = visits if self._most == sys.maxsize else self._until_enough(visits)
        queued: deque[tuple[Visit, Task[Hits | None], bool]] = deque()
        started = 0
        while True:
            while started <= 2 * pool.size and len(queued) < _MOST_QUEUED and (visit := next(visits, None)):
                key = visit.segment.path, visit.stretch
                task = self._tasks.get(key)
                started += (new := task is None)
                task = task or self._tasks.put(
                    key, self._start(pool, visit.segment, visit.stretch), _HITS_COST
                )
                queued.append((visit, task, new))
            if not queued:
                return
            visit, task, new = queued.popleft()
            hits = pool.result(task)
            if new:
                started -= 1
                self._tasks.put((visit.segment.path, visit.stretch), task, _size(hits))
            if hits:
                yield visit, hits

    def found(
        self,
        runs: Sequence[Run] | None,
        done: Container[Run],
        limited: bool,
        pieces: Iterator[tuple[File, Piece]] | None = None,
    ) -> Iterator[Found]:
        """With `pieces`, only those of the runs' blocks."""
        with Pool() as pool:
            pieces, candidates = pieces or self._pieces(pool, runs, limited), self._candidates
            if runs is not None and self._query.exact:
                head = list(islice(pieces, _MOST_WITHOUT_LOOKUP + 1))
                if sum(1 + piece.size // (2 * _FEW) for _, piece in head) <= _MOST_WITHOUT_LOOKUP:
                    candidates = Candidates(self._snapshot, ANYTHING, self._level)
                pieces = chain(head, pieces)
            visits = candidates.visits(pieces)
            if self._query.spoken:  # a report's
                visits = (visit for visit in visits if not visit.file.edited)
            wanted = (visit for visit in visits if visit.file.run not in done)
            for (file, piece, segment, number, blocks), (before, rows, text) in self._sifted(pool, wanted):
                first = segment.first_blocks[number]
                for block in blocks:
                    start, end = before[block - first], before[block - first + 1]
                    if start < end and file.run not in done:
                        place = place_of(file, piece, segment, block)
                        yield Found(place, rows[HIT_BYTES * start : HIT_BYTES * end], text)

    def _listed_counts(self, runs: Sequence[Run] | None) -> Iterator[Count]:
        """Those that word sets give."""
        totals_of = self._candidates.totals
        if runs is not None:
            for file, piece in pieces_of(self._snapshot, runs):
                if totals := totals_of(piece.segment):
                    yield file.run.name, file.path, totals[piece.numbers.stop] - totals[piece.first_block]
            return
        for name in self._snapshot.segment_names():
            if totals := totals_of(name):
                blocks = list(compress(count(), map(ne, totals, totals[1:])))
                for run, path, first, end in self._snapshot.owners_at(name, blocks):
                    yield run, os.fsdecode(path), totals[end] - totals[first]

    def counts(self, runs: Sequence[Run] | None, done: Container[str] = ()) -> Iterator[Count]:
        """In any order, and a file may have several. No text is read of a run once its name is in `done`."""
        if self._query.decisive:
            yield from (
                each for each in self._listed_counts(runs) if each[2] and self._filters.admits_file(each[1])
            )
        with Pool() as pool:
            visits = self._candidates.visits(self._pieces(pool, runs, limited=True))
            wanted = (visit for visit in visits if visit.file.run.name not in done)
            for (file, _, segment, number, blocks), hits in self._sifted(pool, wanted):
                first = segment.first_blocks[number]
                if found := hits.before[blocks.stop - first] - hits.before[blocks.start - first]:
                    yield file.run.name, file.path, found

    def count(self, runs: Sequence[Run] | None) -> int:
        if runs is not None or self._filters.files:
            return sum(found for *_, found in self.counts(runs))
        total, unused_in = 0, lru_cache(1)(self._snapshot.unused_blocks)

        def in_use(segment: Segment, first: int, before: Sequence[int]) -> int:
            unused = (n - first for n in unused_in(segment) if 0 <= n - first < len(before) - 1)
            return before[-1] - sum(before[n + 1] - before[n] for n in unused)

        for name in self._snapshot.segment_names() if self._query.decisive else ():
            if totals := self._candidates.totals(name):
                total += in_use(self._snapshot.segment(name), 0, totals)
        with Pool() as pool:
            for segment, number, found in self.stored_order(pool):
                total += in_use(segment, segment.first_blocks[number], found.before) if found else 0
        return total


def limited(blocks: Iterable[Found], limit: int | None) -> Iterator[Found]:
    """The first `limit` records."""
    if limit is None:
        yield from blocks
        return
    for found in blocks if limit > 0 else ():
        yield found.part(0, limit)
        limit -= len(found)
        if limit <= 0:
            return
