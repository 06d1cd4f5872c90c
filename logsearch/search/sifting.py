"""Runs a query on one stretch. Templates decide what they can, and only hits and doubtful records are rebuilt."""

from array import array
from bisect import bisect_left
from collections.abc import Callable, Sequence
from typing import NamedTuple

from logsearch.kernels.runtime.native import Memory
from logsearch.kernels.text.layout import BY_RECORD, NO, PADDING, TEMPLATE, VERDICT, YES
from logsearch.kernels.text.packed import Unpacked
from logsearch.search.query import Query
from logsearch.search.text import HIT_BYTES, picked, texts_of
from logsearch.store.segment import Stretch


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


def _verified(hits: Hits, query: Query) -> Hits:
    kept = query.keep(texts_of(hits.rows, hits.text))
    return Hits([bisect_left(kept, count) for count in hits.before], picked(hits.rows, kept), hits.text)


def _judged(stretch: Stretch, query: Query, memory: Memory) -> Unpacked | None:
    """With the kernels' verdicts, unless they are all NO."""
    unpacked = Unpacked(stretch.source, stretch.records[-1] - stretch.records[0], memory)
    templates = unpacked.firsts, unpacked.templates, unpacked.count
    verdict, spare = YES if query.blind else BY_RECORD, memory("spare", len(unpacked.firsts))
    return unpacked if unpacked.code.judge_templates(*templates, *query.programs[0], verdict, spare) else None


def may_match(stretch: Stretch, query: Query, memory: Memory) -> bool:
    return _judged(stretch, query, memory) is not None


def sift(
    stretch: Stretch,
    query: Query,
    memory: Memory,
    opens_file: Callable[[], bytes],
    level: int = 0,
    counting: bool = False,
) -> Hits | None:
    """The records that match and have at least this level, counted from 1. With `counting`, only `before` is sure.

    `opens_file` gives a byte for each block, which is not 0 if a file starts there: a byte-order mark is then no text.
    """
    unpacked = _judged(stretch, query, memory)
    if unpacked is None or not (query.exact or _refine(unpacked, query)):
        return None
    (_, records, levels), blocks = stretch, len(stretch.records) - 1
    code, firsts, templates, count = unpacked.code, unpacked.firsts, unpacked.templates, unpacked.count
    unpacked.read_numbers()
    marked = unpacked.marked
    unsure = not query.exact and (marked or not query.blind)
    least = BY_RECORD if counting and not unsure else YES
    if code.plan_hits(templates, count, least, memory("needs", 16)):
        unpacked.read_digits(least)
    most_hits, most_bytes = memory.view("needs", 16).cast("q")
    own_levels = levels().ljust(unpacked.records, b"\0") if level else b""
    size = code.collect_hits(
        firsts, unpacked.varies, unpacked.digits, templates, unpacked.which, memory.zeros("seen", 4 * count),
        *query.programs[1], least, own_levels, level,
        records.tobytes(), opens_file() if marked else bytes(blocks), blocks, memory("spare", 0),
        memory("before", 4 * (blocks + 1)), memory("hits", HIT_BYTES * most_hits), memory("text", most_bytes + PADDING),
    )  # fmt: skip
    before = array("i", bytes(memory.view("before", 4 * (blocks + 1))))
    if least == BY_RECORD or not before[-1]:
        return Hits(before) if before[-1] else None
    hits = Hits(before, bytes(memory.view("hits", HIT_BYTES * before[-1])), bytes(memory.view("text", size)))
    return _verified(hits, query) if unsure else hits
