"""The order in which the kernels run on a batch. Both engines follow it, each with its own arrays."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from logsearch import columns
from logsearch.kernels import cleaning, distinct, records
from logsearch.kernels.engine import PADDING, Array, Lane
from logsearch.kernels.number import UNDECIDED
from logsearch.kernels.row import (
    ESCAPES,
    FIXED,
    LONGEST_STRING,
    POINTS_FOUND,
    STRINGS_FULL,
    TALLY,
    WORDS_FOUND,
    WORDS_FULL,
)  # fmt: skip
from logsearch.words import FILTER_CHUNK, SUMMARY_SLOTS

_BYTES_PER_SLOT = 256  # of text. On real logs, a number then has a false match in about one block in fifty.


class TooManyRecords(MemoryError):
    pass


class Fields(NamedTuple):
    """What the records say. The arrays are the lane's, and good until its next batch."""

    table: Array  # a row for each of `columns.NAMES`, a column for each record
    keys: Array  # for each point, in record order
    units: Array
    values: Array
    strings: list[bytes]  # what keys, units and `columns.TEXT_COLUMNS` are indices of

    def downloaded(self, lane: Lane) -> "Fields":
        table, keys, units, values = map(lane.download, self[:4])
        return Fields(table, keys, units, values, self.strings)


class Scanned(NamedTuple):
    fields: Fields
    offsets: Array  # of the records in the text
    newlines: NDArray[np.int32]  # in each block
    words: Array  # every block's distinct words, each followed by a space
    word_ends: NDArray[np.int64]
    numbers: Array  # the filter's slots
    summary: Array  # the slots of the Bloom filter of words


def _zeros(lane: Lane, name: str, count: int, dtype: Any = np.int64) -> Array:
    array = lane.scratch(name, count, dtype)
    array.fill(0)
    return array


def _strings(lane: Lane, text: Array, interned: Array, targets: list[Array]) -> tuple[list[bytes], Array]:
    """Spells the interned strings, and makes the slot numbers in `targets` indices of that list."""
    used = lane.xp.flatnonzero(interned)
    numbers = lane.scratch("numbers", FIXED + len(interned), np.int32)
    cells = lane.scratch("cells", len(used) * (LONGEST_STRING + 1), np.uint8)
    lane.launch(records.spell_strings, len(used), text, interned, used, cells, numbers)
    for target in targets:
        lane.launch(records.renumber, len(target), target, numbers)
    spelled = lane.download(cells).tobytes()
    found = [spelled[i + 1 : i + 1 + spelled[i]] for i in range(0, len(spelled), LONGEST_STRING + 1)]
    return [name.encode() for name in columns.FIXED_STRINGS] + found, numbers


def read_fields(lane: Lane, text: Array, offsets: Array, has_escapes: bool) -> Fields:
    """Reads a strings column. If it has escapes, they are removed from `text` itself."""
    xp, count = lane.xp, len(offsets) - 1
    flat = lane.scratch("fields", len(columns.NAMES) * count, np.int32)
    table = flat.reshape(len(columns.NAMES), count)
    table[columns.FLAGS] = 0
    if has_escapes:
        lane.launch(records.strip_escapes, count, text, offsets, flat, count)
    slots, room = 1 << 14, len(text) // 16 + 64
    while True:  # again with larger tables, in the rare case that they fill
        tally, interned = _zeros(lane, "tally", TALLY), _zeros(lane, "strings", slots)
        found = lane.scratch("found", 3 * room, np.int64)
        lane.launch(
            records.read_records, count, text, offsets, flat, count, interned, slots, found, room, tally
        )
        totals = lane.download(tally).tolist()
        if totals[POINTS_FOUND] <= room and not totals[STRINGS_FULL]:
            break
        slots, room = slots * (8 if totals[STRINGS_FULL] else 1), max(room, totals[POINTS_FOUND])
    sums = xp.cumsum(table[columns.POINTS], dtype=np.int64, out=lane.scratch("point sums", count, np.int64))
    points = int(sums[-1])
    keys, units = lane.scratch("keys", points, np.int32), lane.scratch("units", points, np.int32)
    bits = lane.scratch("values", points, np.int64)
    lane.launch(records.order_points, totals[POINTS_FOUND], found, flat, count, sums, keys, units, bits)
    named = [table[columns.NAMES.index(name)] for name in columns.TEXT_COLUMNS]
    strings, numbers = _strings(lane, text, interned, [keys, units, *named])
    values = bits.view(np.float64)
    undecided = xp.flatnonzero(bits >> 48 == UNDECIDED >> 48)
    if len(undecided):
        literals = [strings[number] for number in numbers[bits[undecided] - UNDECIDED].tolist()]
        values[undecided] = xp.asarray([float(literal.replace(b",", b"")) for literal in literals])
    return Fields(table, keys, units, values, strings)


def clean_strings(lane: Lane, text: Array, offsets: Array) -> tuple[Array, Array]:
    """A copy of a strings column without line ends, and with `?` for each NUL or byte that is not UTF-8."""
    count = len(offsets) - 1
    bounds = _zeros(lane, "clean offsets", count + 1)
    lane.launch(cleaning.measure_records, count, text, offsets, bounds[1:])
    lane.xp.cumsum(bounds, out=bounds)
    clean = lane.scratch("clean", int(bounds[-1]), np.uint8)
    lane.launch(cleaning.copy_records, count, text, offsets, bounds, clean)
    return clean, bounds


def _words(lane: Lane, text: Array, planes: Array, ends: NDArray[np.int64]) -> tuple[Array, ...]:
    xp, size, blocks = lane.xp, int(ends[-1]), len(ends)
    tiles, stride = -(-size // 64), len(planes) // records.PLANES
    tile_blocks = _zeros(lane, "tile blocks", tiles + 1)
    first_tiles, starting = np.unique(-(-ends // 64), return_counts=True)
    tile_blocks[xp.asarray(first_tiles)] = xp.asarray(starting)
    xp.cumsum(tile_blocks, out=tile_blocks)
    group_bytes = np.diff(np.append(ends[distinct.GROUP - 1 : -1 : distinct.GROUP], size), prepend=0)
    slots, room = 1 << np.ceil(np.log2(group_bytes / 256 + 2048)).astype(np.int64), size // 24 + 256
    numbers = _zeros(lane, "filter", -(-size // _BYTES_PER_SLOT // FILTER_CHUNK) * FILTER_CHUNK)
    bits = xp.asarray(np.int64(1) << np.arange(blocks) * 64 // blocks)
    while True:
        tally, sizes = _zeros(lane, "tally", TALLY), _zeros(lane, "word sizes", blocks)
        table, found = (
            _zeros(lane, "word table", 2 * int(slots.sum())),
            lane.scratch("found", 2 * room, np.int64),
        )
        places = (planes, stride, tile_blocks, xp.asarray(ends), bits, numbers, len(numbers))
        groups = xp.asarray(np.append(0, slots.cumsum()))
        lane.launch(distinct.find_words, tiles, text, *places, table, groups, found, room, sizes, tally)
        totals = lane.download(tally).tolist()
        if totals[WORDS_FOUND] <= room and not totals[WORDS_FULL]:
            break
        slots, room = slots * (4 if totals[WORDS_FULL] else 1), max(room, totals[WORDS_FOUND] * 2)
    sums = xp.cumsum(sizes)
    spelled = lane.scratch("spelled", int(sums[-1]), np.uint8)
    summary = _zeros(lane, "summary", SUMMARY_SLOTS)
    lane.launch(distinct.spell_words, totals[WORDS_FOUND], text, found, sums, sizes, spelled, summary)
    return spelled, sums, numbers, summary


def scan(lane: Lane, text: Array, block_ends: list[int]) -> Scanned:
    """Runs every kernel on blocks that lie end to end in the lane's memory, each ending in a CR or LF.

    `text` is aligned to eight bytes, has PADDING zeros after the last block, and is overwritten.
    """
    xp, ends = lane.xp, np.array(block_ends, np.int64)
    tiles = -(-block_ends[-1] // 64)
    assert len(text) >= block_ends[-1] + PADDING
    stride = tiles + 1  # a tile of zeros ends every plane
    eights = text[: 64 * stride].view(np.int64)
    planes = lane.scratch("planes", records.PLANES * stride, np.int64)
    tally, sums = _zeros(lane, "tally", TALLY), lane.scratch("sums", tiles, np.int64)
    lane.launch(records.classify, len(eights), eights, planes.view(np.uint8), 8 * stride)
    lane.launch(records.count_ends, tiles, planes, stride, sums, tally)
    xp.cumsum(sums, out=sums)
    count, has_escapes = int(sums[-1]) & 0xFFFFFFFF, bool(tally[ESCAPES])
    if count > lane.most_records and len(ends) > 1:
        raise TooManyRecords
    offsets, lines = lane.scratch("offsets", count + 1, np.int64), lane.scratch("lines", count + 1, np.int32)
    offsets[:1] = lines[:1] = 0
    lane.launch(records.place_ends, tiles, planes, stride, sums, offsets, lines)

    fields = read_fields(lane, text, offsets, has_escapes)
    firsts = xp.searchsorted(offsets, xp.asarray(np.append(0, ends)))
    lane.launch(records.locate_records, count, firsts, len(ends), lines, fields.table.reshape(-1), count)
    if has_escapes:
        lane.launch(records.classify, len(eights), eights, planes.view(np.uint8), 8 * stride)
    words, word_ends, numbers, summary = _words(lane, text, planes, ends)
    newlines = np.diff(lane.download(lines[firsts]))
    return Scanned(fields, offsets, newlines, words, lane.download(word_ends), numbers, summary)
