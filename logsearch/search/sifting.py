"""Runs a query on one stretch. Templates decide what they can, and only hits and doubtful records are rebuilt."""

from array import array
from bisect import bisect_left
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Literal, NamedTuple

from logsearch.kernels.runtime.native import Memory
from logsearch.kernels.text.layout import BY_RECORD, NO, PADDING, SLOT, TEMPLATE, VERDICT, YES
from logsearch.kernels.text.packed import Unpacked
from logsearch.search.query import Query
from logsearch.search.text import HIT_BYTES, column, picked, texts_of
from logsearch.store.segment import Stretch, Unwrapped

Wanted = Literal["counts", "slots", "texts"]
"""How much of `Hits` must be filled: only `before`, also the slot in each of the `rows`, or all."""


class Hits(NamedTuple):
    before: Sequence[int]  # a running count before each block, and after the last
    rows: bytes = b""
    text: bytes = b""


def _refine(unpacked: Unpacked, query: Query) -> bool:
    """Has Python look at the first records that the kernels let through. Returns whether any template is left."""
    memory, count = unpacked.memory, unpacked.count
    places = memory("chosen", 4 * count), memory("text", len(unpacked.firsts))
    size = unpacked.code.list_templates(unpacked.firsts, unpacked.templates, count, *places)
    firsts = bytes(memory.view("text", size)).split(b"\n")[:-1]
    chosen, kept = memory.view("chosen", 4 * count).cast("i"), set(query.keep_templates(firsts))
    verdicts = memory.view("templates", 4 * TEMPLATE * count).cast("i")[VERDICT::TEMPLATE]
    for number in set(range(len(firsts))) - kept:
        verdicts[chosen[number]] = NO
    return any(verdicts)


def _kept(hits: Hits, kept: list[int]) -> Hits:
    return Hits([bisect_left(kept, count) for count in hits.before], picked(hits.rows, kept), hits.text)


def _judged(stretch: Stretch, query: Query, memory: Memory) -> Unpacked | None:
    """With the kernels' verdicts, unless they are all NO."""
    unpacked = Unpacked(stretch.source, stretch.records[-1] - stretch.records[0], memory)
    templates = unpacked.firsts, unpacked.templates, unpacked.count
    verdict, spare = YES if query.blind else BY_RECORD, memory("spare", len(unpacked.firsts))
    possible = unpacked.code.judge_templates(*templates, *query.programs[0], verdict, spare)
    for words, way in query.points:
        if possible and stretch.parses:
            possible = unpacked.screen_points(stretch.parses(), words, way)
    return unpacked if possible else None


def may_match(stretch: Stretch, query: Query, memory: Memory) -> bool:
    return _judged(stretch, query, memory) is not None


def sift(
    stretch: Stretch,
    query: Query,
    memory: Memory,
    opens_file: Callable[[], bytes],
    level: int = 0,
    wanted: Wanted = "texts",
) -> Hits | None:
    """The records that match and have at least this level, counted from 1.

    `opens_file` gives a byte for each block, which is not 0 if a file starts there: a byte-order mark is then no text.
    """
    unpacked = _judged(stretch, query, memory)
    if unpacked is None or not (query.exact or _refine(unpacked, query)):
        return None
    before = unpacked.pick_records(stretch.records, stretch.levels() if level else b"", level)
    if not before[-1]:
        return None
    if wanted != "texts" and query.blind and not unpacked.marked:
        return Hits(before, bytes(memory.view("hits", HIT_BYTES * before[-1])) if wanted == "slots" else b"")
    unsure = not query.exact and (unpacked.marked or not query.blind)
    least, blocks = BY_RECORD if wanted == "counts" and not unsure else YES, len(before) - 1
    code, templates, rows = unpacked.code, unpacked.templates, memory("hits", 0)
    size = code.plan_hits(templates, rows, before[-1], least, memory("needs", 8))
    if any(memory.view("needs", 8)):
        unpacked.read_numbers()
        unpacked.read_digits(least)
    size = code.rebuild_hits(
        unpacked.firsts, unpacked.varies, unpacked.digits, templates, *query.programs[1], least,
        opens_file() if unpacked.marked else bytes(blocks), blocks, before.buffer_info()[0], rows,
        memory("text", 2 * size + PADDING),
    )  # fmt: skip
    if least == BY_RECORD or not before[-1]:
        return Hits(before) if before[-1] else None
    hits = Hits(before, bytes(memory.view("hits", HIT_BYTES * before[-1])), bytes(memory.view("text", size)))
    return _kept(hits, query.keep(texts_of(hits.rows, hits.text))) if unsure else hits


def _picks(hits: Hits, stretch: Stretch) -> list[int]:
    """The record of each hit, counted in the stretch."""
    slots, starts = column(hits.rows, SLOT), (count - stretch.records[0] for count in stretch.records)
    blocks = zip(starts, pairwise(hits.before), strict=False)
    return [start + slot for start, (first, end) in blocks for slot in slots[first:end]]


def sift_spoken(
    stretch: Stretch, unwrapped: Unwrapped, query: Query, memory: Memory, opens_file: Callable[[], bytes]
) -> Hits | None:
    """The records that match, and those with a statement that does."""
    statements = Stretch(unwrapped.source, array("Q", (0, len(unwrapped.owners))), bytes)
    hits, said = sift(stretch, query, memory, opens_file), sift(statements, query, memory, lambda: bytes(1))
    found = set(_picks(hits, stretch) if hits else ())
    wanted = found.union(unwrapped.owners[n] for n in (_picks(said, statements) if said else ()))
    every = sift(stretch, Query([]), memory, opens_file) if wanted != found else None
    if every is None:
        return hits
    return _kept(every, [n for n, record in enumerate(_picks(every, stretch)) if record in wanted])
