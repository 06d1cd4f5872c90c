"""Kernels and helpers that even out the work of a GPU's threads.

The 32 threads of a warp run each other's branches and wait for the slowest, and real records differ a hundredfold
in length. So a kernel may take long records in *pieces*, one for each thread, and may take its items in an *order*
that puts similar ones side by side. Neither changes a result. The CPU takes whole records as they come.

Of `count` records, item `n` is the first piece of record `n`. Item `count + k` is the later piece, if there is one,
that starts in the k-th span of `piece` bytes. Two later pieces never start in one span, so no list of them is needed.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from logsearch.kernels.runtime.bits import prefetch
from logsearch.kernels.runtime.engine import Array, Lane
from logsearch.kernels.runtime.source import Bytes, Ints, Longs, kernel, shared
from logsearch.kernels.text.layout import FIRST, START
from logsearch.kernels.text.rebuilding import cell

_WAYS = 16  # sorted runs that one launch merges

NO_PIECE = 1 << 40
"""The offset of an item that stands for no piece. It is past the end of any record."""


@shared
def _later_piece(start: int, place: int, piece: int) -> int:
    """The offset of the first piece at or after `place`, in a record that begins at `start`."""
    return (place - start + piece - 1) // piece * piece if place > start else NO_PIECE


@shared
def piece_of_record(item: int, count: int, piece: int, offsets: Longs) -> tuple[int, int]:
    """An item's record, and the offset of its piece there, which may be past the record's end."""
    if item < count:
        return item, 0
    place, low, high = (item - count) * piece, 0, count
    while high - low > 1:
        middle = (low + high) >> 1
        low, high = (middle, high) if offsets[middle] <= place else (low, middle)
    return low, _later_piece(offsets[low], place, piece)


@shared
def piece_of_template(item: int, count: int, piece: int, templates: Ints) -> tuple[int, int]:
    """Like `piece_of_record`, for the first records of the templates."""
    if item < count:
        return item, 0
    place, low, high = (item - count) * piece, 0, count
    while high - low > 1:
        middle = (low + high) >> 1
        low, high = (middle, high) if cell(templates, middle, START) <= place else (low, middle)
    return low, _later_piece(cell(templates, low, START), place, piece)


@shared
def prefetch_firsts(template: int, count: int, text: Bytes, offsets: Longs, templates: Ints) -> None:
    """For the CPU, which takes the `count` templates in order and would wait for each one's first record."""
    prefetch(offsets, cell(templates, min(template + 8, count - 1), FIRST))
    start = offsets[cell(templates, min(template + 3, count - 1), FIRST)]
    for line in range(4):
        prefetch(text, start + 64 * line)


@kernel
def merge_runs(
    i: int, count: int, run: int, keys: Longs, items: Longs, new_keys: Longs, new_items: Longs
) -> None:
    """One pass of a stable merge sort: moves an item to its rank among `_WAYS` neighbouring runs of this length."""
    key, start = keys[i], i - i % (_WAYS * run)
    to, last = start, min(start + _WAYS * run, count)
    while start < last:
        low, high = start, min(start + run, last)
        while low < high:
            middle = (low + high) >> 1
            before = keys[middle] < key + (1 if middle < i else 0)
            low, high = (middle + 1, high) if before else (low, middle)
        to, start = to + low - start, start + run
    new_keys[to], new_items[to] = key, items[i]


def in_order(lane: Lane, weigh: Callable[..., None], count: int, *arguments: Any, span: int) -> Array:
    """The items 0 to `count`, in the order in which the lane should take them. The next call reuses the array.

    `weigh` is a kernel that writes an item's key into its last argument. Items are sorted within runs of at least
    `span`, and not by CuPy, whose sort would make the host wait.
    """
    items, run, turn = lane.counting(count), 1, 0
    if lane.has_warps:
        lane.launch(weigh, count, *arguments, keys := lane.scratch("keys 0", count))
        while run < min(count, span):
            turn = 1 - turn
            merged = lane.scratch(f"keys {turn}", count), lane.scratch(f"order {turn}", count)
            lane.launch(merge_runs, count, count, run, keys, items, *merged)
            (keys, items), run = merged, run * _WAYS
    return items
