"""Merges the hits of all files into the order of their moments. A block is read when its turn may have come."""

import heapq
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple, TypeVar

import numpy as np

from logsearch.finding.periods import UNDATED, bounds
from logsearch.finding.selection import selected
from logsearch.runs.reader import IndexReader
from logsearch.search.filters import Filters
from logsearch.search.query import Query
from logsearch.search.scan import Scan
from logsearch.search.text import Found, place_of
from logsearch.store.catalog import File, Piece, Run

Item = TypeVar("Item")

_WAITING = 32 << 20  # bytes of hits that wait for their turn in memory; the rest are read again
_HIT_COST = 50  # beside its text


class _Unread(NamedTuple):
    """Some blocks of one stretch. `order` is the first one's place among all, by run, file and line."""

    file: File
    piece: Piece
    order: int


class _Waiting(NamedTuple):
    """A block's hits, and their moments."""

    found: Found
    times: Any
    order: int


def _cost(found: Found) -> int:
    return len(found.text) + _HIT_COST * len(found)


def _unread(
    reader: IndexReader, scan: Scan, runs: Sequence[Run] | None
) -> Iterator[tuple[int, int, _Unread]]:
    """Each with the earliest and latest moment that it may have."""
    order = 0
    for file, visits in groupby(scan.visits(runs), lambda visit: visit.file):
        spans = {
            (extent.piece.segment, block): span
            for extent, span in bounds(reader, file)
            for block in extent.blocks
        }
        for _, piece, segment, _, blocks in visits:
            own = [spans[piece.segment, block] for block in blocks]
            part = _Unread(file, place_of(file, piece, segment, blocks.start).piece(len(blocks)), order)
            yield min(low for low, _ in own), max(high for _, high in own), part
            order += len(blocks)


def in_time_order(
    reader: IndexReader,
    query: Query,
    runs: Sequence[Run] | None,
    filters: Filters,
    reverse: bool,
    items_of: Callable[[Found], Sequence[Item]],
) -> Iterator[Item]:
    """`items_of` gives an item for each of a block's hits. Ties are in run, file and line order, or its reverse."""
    scan, sign, waiting = Scan(reader, query, filters), -1 if reverse else 1, 0
    heap: list[tuple[int, int, Any]] = [
        (-high, -(part.order + part.piece.blocks - 1), part)
        if reverse
        else (max(low, UNDATED), part.order, part)
        for low, high, part in _unread(reader, scan, runs)
    ]
    heapq.heapify(heap)
    while heap:
        key, order, head = heap[0]
        if type(head) is _Unread:
            heapq.heappop(heap)
            blocks = scan.found([head.file.run], (), True, iter([(head.file, head.piece)]))
            for found in list(selected(reader, blocks, filters) if filters.need_fields else blocks):
                place, own = found.place, head.order + found.place.block - head.piece.first_block
                stretch = reader.run(place.file.run).stretch_at(place)
                times = sign * stretch.field("moment")[stretch.rows_of(place.block, found.slots)]
                turn = int(times.min()), sign * own
                if waiting < _WAITING or head.piece.blocks == 1 and turn == (key, order):
                    found = found.compact()
                    waiting += _cost(found)
                    heapq.heappush(heap, (*turn, _Waiting(found, times, own)))
                else:
                    heapq.heappush(heap, (*turn, _Unread(place.file, place.piece(1), own)))
        elif type(head) is _Waiting:
            waiting -= _cost(head.found)
            items, picks = items_of(head.found), np.arange(len(head.times))[::sign]
            picks = picks[np.argsort(head.times[picks], kind="stable")][::-1]
            heapq.heapreplace(
                heap, (key, order, (head.times[picks].tolist(), [items[n] for n in picks.tolist()]))
            )
        else:
            times, items = head
            times.pop()
            yield items.pop()
            if times:
                heapq.heapreplace(heap, (times[-1], order, head))
            else:
                heapq.heappop(heap)
