"""The kernels that find each block's distinct words and fill the filter of numbers, by the rules in `logsearch.words`.

Each group of 64 blocks has a hash table. A slot is a key and a bit for each block that has the word, so a
common word stays in one cache line. The key of a word of up to eight bytes is the word; a longer one has
the sign bit, a hash, its size and its place in the text, and is compared there. No two words ever merge.
"""

from __future__ import annotations

import numpy as np

from logsearch.kernels.bits import (
    HIGHS,
    LOWER,
    MIX,
    at,
    first_bytes,
    first_one,
    load,
    plus,
    shift_down,
    signed,
)  # fmt: skip
from logsearch.kernels.chars import ALNUM, DIGIT, DOT, SPACE, is_a, peek_back, skip, skip_back
from logsearch.kernels.records import DIGIT_PLANE, DOT_PLANE, LEAD_PLANE, WORD_PLANE
from logsearch.kernels.row import MOST_PROBES, WORDS_FOUND, WORDS_FULL
from logsearch.kernels.source import Bytes, Int, Longs, claim, fetch_add, fetch_or, kernel, shared
from logsearch.words import ID_DIGITS, LONG_WORD, SHORT_NUMBER, SUMMARY_SLOTS, UNIT_DIGITS, UNIT_LETTERS

assert (UNIT_DIGITS, UNIT_LETTERS) == (SHORT_NUMBER, 2)  # what `find_words` relies on
GROUP = 64
_LONG = signed(1 << 63)
_PLACE = (1 << 32) - 1
_SHORTEST_ID, _LONGEST_ID = ID_DIGITS[0], ID_DIGITS[-1]

Sets = tuple[Longs, Longs, Longs, int, Longs, Longs]
"""(the tables, where each group's table starts, found words, their room, each block's bytes of words, tally)"""


@shared
def _same(text: Bytes, a: int, b: int, size: int) -> bool:
    """For words of over eight bytes."""
    difference = (load(text, a + size - 8) ^ load(text, b + size - 8)) & ~LOWER
    i = 0
    while i < size - 8:
        difference |= (load(text, a + i) ^ load(text, b + i)) & ~LOWER
        i += 8
    return difference == 0  # type: ignore[no-any-return]


@shared
def _add(text: Bytes, key: Int, mixed: Int, size: int, block: int, sets: Sets) -> None:
    table, base = sets[0], sets[1][block >> 6]
    mask = sets[1][(block >> 6) + 1] - base - 1
    slot = shift_down(mixed, 36)
    for _ in range(MOST_PROBES):
        place = np.uint64(2 * (base + (slot & mask)))
        held = table[place]
        if held == 0:
            held = claim(table, place, key)
            held = held if held else key
        if held == key or (
            key < 0 and held >> 32 == key >> 32 and _same(text, held & _PLACE, key & _PLACE, size)
        ):
            bit, owners = np.int64(1) << (block & 63), place + np.uint64(1)
            if not table[owners] & bit and not fetch_or(table, owners, bit) & bit:
                found = fetch_add(sets[5], WORDS_FOUND, 1)
                if found < sets[3]:
                    sets[2][2 * found] = key
                    sets[2][2 * found + 1] = block << 32 | fetch_add(sets[4], block, size + 1)
            return
        slot += 1
    sets[5][WORDS_FULL] = 1


@shared
def _add_span(text: Bytes, start: int, size: int, block: int, sets: Sets) -> None:
    key = first_bytes(load(text, start) | LOWER, size)
    mixed = key * MIX
    if size > 8:
        i = 8
        while i < size - 8:
            mixed = (mixed ^ shift_down(mixed, 29) ^ (load(text, start + i) | LOWER)) * MIX
            i += 8
        mixed = (mixed ^ shift_down(mixed, 29) ^ (load(text, start + size - 8) | LOWER)) * MIX
        key = _LONG | (shift_down(mixed, 16) & 0x7FFFFF) << 40 | size << 32 | start
    _add(text, key, (mixed ^ shift_down(mixed, 32)) * MIX, size, block, sets)


@shared
def _run_end(plane: Longs, base: int, i: int) -> int:
    """The first position from `i` whose bit is clear."""
    tile = i >> 6
    clear = shift_down(~plane[base + tile], i & 63)
    while not clear:
        tile += 1
        i, clear = tile << 6, ~plane[base + tile]
    return i + first_one(clear)


@shared
def _mark_number(text: Bytes, end: int, size: int, bit: Int, numbers: Longs, slots: int) -> None:
    """As `words.number_slot` says."""
    size = min(size, 8)
    mixed = first_bytes(load(text, end - size), size) * MIX
    slot = np.uint64(shift_down(mixed, 32) * slots >> 32)
    fetch_or(numbers, slot, bit)


@shared
def _address(text: Bytes, second: int) -> tuple[int, int]:
    """The start and size of four short numbers joined by dots, given the second. The size is 0 for none."""
    start = i = skip_back(text, second - 1, max(second - 1 - SHORT_NUMBER, 0), DIGIT)
    if is_a(peek_back(text, start, 0), ALNUM):
        return start, 0
    for part in range(4):
        stop = skip(text, i, i + SHORT_NUMBER, DIGIT)
        if stop == i or (at(text, stop) != DOT if part < 3 else is_a(at(text, stop), ALNUM)):
            return start, 0
        i = stop + 1
    return start, i - 1 - start


@shared
def _ahead(planes: Longs, i: int, count: int) -> Int:
    """A tile's bits as they are `count` bytes further on."""
    return shift_down(planes[i], count) | planes[i + 1] << (64 - count)


@shared
def _behind(planes: Longs, i: int, tile: int) -> Int:
    return planes[i] << 1 | (shift_down(planes[i - 1], 63) if tile else 0)


@kernel
def find_words(
    tile: int,
    text: Bytes,
    planes: Longs,
    stride: int,
    tile_blocks: Longs,
    block_ends: Longs,
    block_bits: Longs,
    numbers: Longs,
    slots: int,
    table: Longs,
    groups: Longs,
    found: Longs,
    room: int,
    sizes: Longs,
    tally: Longs,
) -> None:
    """A word belongs to the tile it starts in, so a long record is spread over many threads."""
    sets = (table, groups, found, room, sizes, tally)
    words, digits, dots = WORD_PLANE * stride + tile, DIGIT_PLANE * stride + tile, DOT_PLANE * stride + tile
    starts = planes[words] & ~_behind(planes, words, tile)
    short, dotted, run = np.int64(0), np.int64(0), starts & planes[digits]
    for size in range(1, SHORT_NUMBER + 1):
        numeric = run  # in the end, the words that begin with SHORT_NUMBER digits
        short |= run & ~_ahead(planes, words, size)
        dotted |= run & _ahead(planes, dots, size)
        run &= _ahead(planes, digits, size)
    dotted &= _behind(planes, dots, tile)
    leads = planes[LEAD_PLANE * stride + tile]
    todo = starts & ~short | dotted | leads
    block = tile_blocks[tile]
    while todo:
        bit = first_one(todo)
        todo &= plus(todo, -1)
        start = 64 * tile + bit
        while start >= block_ends[block]:
            block += 1
        if leads >> bit & 1:  # a character that is not ASCII is a word of its own
            lead = at(text, start)
            size = 2 if lead < 0xE0 else 3 if lead < 0xF0 else 4
            key = first_bytes(load(text, start), size)
            if key & HIGHS == first_bytes(HIGHS, size):
                _add(text, key, key * MIX, size, block, sets)
            continue
        if dotted >> bit & 1:
            start, size = _address(text, start)
        else:
            size = _run_end(planes, WORD_PLANE * stride, start) - start
            if numeric >> bit & 1:
                end = start + size
                rest = end - _run_end(planes, DIGIT_PLANE * stride, start)
                if rest == 0 and not _SHORTEST_ID <= size <= _LONGEST_ID:
                    _mark_number(text, end, size, block_bits[block], numbers, slots)
                    continue
                if 0 < rest <= UNIT_LETTERS and not is_a(at(text, end - 1), DIGIT):
                    start, size = end - rest - 1, rest + 1
        if size:
            _add_span(text, start, min(size, LONG_WORD), block, sets)


@shared
def _summarise(spelled: Bytes, start: int, end: int, summary: Longs) -> None:
    """As `words.summary_bits` says."""
    mixed, one = np.int64(0), np.int64(1)
    for i in range(start, end):
        mixed = (mixed ^ at(spelled, i)) * MIX
    mixed = (mixed ^ shift_down(mixed, 32)) * MIX
    bits = one << (mixed >> 58 & 63) | one << (mixed >> 52 & 63) | one << (mixed >> 46 & 63)
    slot = np.uint64(mixed >> 31 & SUMMARY_SLOTS - 1)
    if summary[slot] & bits != bits:
        fetch_or(summary, slot, bits)


@kernel
def spell_words(
    i: int, text: Bytes, found: Longs, sums: Longs, sizes: Longs, spelled: Bytes, summary: Longs
) -> None:
    """Writes each found word and a space into its block's stretch of `spelled`."""
    key, block = found[2 * i], found[2 * i + 1] >> 32
    start = place = sums[block] - sizes[block] + (found[2 * i + 1] & _PLACE)
    if key < 0:
        for j in range(key >> 32 & 255):
            spelled[place] = at(text, (key & _PLACE) + j) | 0x20
            place += 1
    else:
        while key:
            spelled[place] = key & 255
            key, place = key >> 8, place + 1
    spelled[place] = SPACE
    _summarise(spelled, start, place, summary)
