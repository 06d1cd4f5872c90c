"""The routines that list a segment's word sets, and count where each occurs.

An *entry* says how many records of one block have one word set and one level. It has 48 bits: the set's number in
16, the level in 8 and the count in 24. Entries are in the order of their blocks.
"""

from __future__ import annotations

import numpy as np

from logsearch.kernels.runtime.bits import MIX, at, first_one, item, load, low_bits, plus, shift_down
from logsearch.kernels.runtime.source import Bytes, Ints, Longs, routine, shared
from logsearch.kernels.runtime.wide import digit_marks, marks_between
from logsearch.kernels.text.chars import ALNUM, LF, SPACE, WHITE, has, skip
from logsearch.kernels.text.layout import ESCAPED, MOST_SETS, SET_LEVELS, SIZE, START
from logsearch.kernels.text.rebuilding import BOM, cell
from logsearch.kernels.text.records import copy_visible
from logsearch.kernels.text.spelling import summarise
from logsearch.kernels.text.word_edges import escape_tail
from logsearch.words import LONG_WORD

_BLANK, _DOUBTFUL = -1, -2


@shared
def _visible(firsts: Bytes, templates: Ints, template: int, spare: Bytes) -> tuple[Bytes, int, int]:
    """A first record without its escapes and its line end: the text that holds it, its start and its end."""
    start = cell(templates, template, START)
    end = start + cell(templates, template, SIZE) - 1
    if not cell(templates, template, ESCAPED):
        return firsts, start, end
    end = copy_visible(spare, 0, firsts, start, end)
    spare[end] = LF
    return spare, 0, end


@shared
def _spell_if_plain(text: Bytes, i: int, stop: int, spelled: Bytes, to: int, summary: Longs) -> int:
    """A long word counts by the part that is indexed."""
    size = min(stop - i, LONG_WORD)
    mixed, highs = np.int64(0), 0x40
    for j in range(size):
        byte = at(text, i + j) | 0x20
        spelled[np.uint64(to + j)], mixed, highs = byte, (mixed ^ byte) * MIX, highs & byte
    if not highs:  # which only digits lack
        return to
    summarise(mixed, summary)
    spelled[to + size] = SPACE
    return to + size + 1


@shared
def _spell_set(text: Bytes, start: int, end: int, spelled: Bytes, to: int, room: int, summary: Longs) -> int:
    """Writes a record's plain words and an LF. Returns their end, and stops once that is past the room."""
    i = start
    while i < end and to <= room:
        words = (digit_marks(text, i) | marks_between(text, i, 0x20, 0x61, 0x7A)) & low_bits(end - i)
        todo, after = words & ~(words << 1), i + 64
        while todo and to <= room:
            word = i + first_one(todo)
            stop, inner = (
                word + first_one(~shift_down(words, word - i)),
                word + escape_tail(text, word, start),
            )
            if stop == i + 64:
                after = stop = skip(text, stop, end, ALNUM)
            to = _spell_if_plain(text, word, stop, spelled, to, summary)
            if word < inner < stop:
                to = _spell_if_plain(text, inner, stop, spelled, to, summary)
            todo &= plus(todo, -1)
        i = after
    spelled[to] = LF
    return to + 1


@shared
def _wordless(text: Bytes, start: int, end: int) -> int:
    """_BLANK, 0 for other text, or _DOUBTFUL for a byte-order mark alone, which is blank only at a file's start."""
    marked = has(text, start, end, BOM)
    if skip(text, start + (3 if marked else 0), end, WHITE) < end:
        return 0
    return _DOUBTFUL if marked else _BLANK


@routine
def number_sets(
    firsts: Bytes, templates: Ints, count: int, hashes: Longs, table: Longs, slots: Ints, known: int,
    spare: Bytes, spelled: Bytes, room: int, summary: Longs, sets: Ints,
) -> int:  # fmt: skip
    """Gives each template of a stretch its set's number in `sets`, or -1 if it is blank, and spells the new sets.

    `table` has the segment's `known` sets so far: 2 * MOST_SETS pairs of a hash and a number, counted from 1.
    The new sets' words go into the Bloom filter `summary`.
    Returns the size of the spellings, or -1 if they do not fit or a record is in doubt. The table is then as it was.
    """
    to, total = 0, known
    for template in range(count):
        mixed = hashes[template]
        kind = 0
        if mixed == 0:
            text, start, end = _visible(firsts, templates, template, spare)
            kind = _wordless(text, start, end)
        if kind == _BLANK:
            sets[template] = _BLANK
            continue
        slot = shift_down(mixed, 40) & 2 * MOST_SETS - 1
        while table[2 * slot + 1] and table[2 * slot] != mixed:
            slot = slot + 1 & 2 * MOST_SETS - 1
        if table[2 * slot + 1] == 0 and total < MOST_SETS:
            text, start, end = _visible(firsts, templates, template, spare)
            to = _spell_set(text, start, end, spelled, to, room, summary)
            table[2 * slot], table[2 * slot + 1], slots[total] = mixed, total + 1, slot
            total += 1
        if table[2 * slot + 1] == 0 or to > room or kind == _DOUBTFUL:
            for number in range(known, total):
                table[2 * item(slots, number) + 1] = 0
            return -1
        sets[template] = table[2 * slot + 1] - 1
    return to


@routine
def tally_sets(
    numbers: Bytes, width: int, records: Ints, blocks: int, levels: Bytes, sets: Ints,
    latest: Ints, entries: Longs, counts: Ints,
) -> int:  # fmt: skip
    """Writes a stretch's entries, and returns how many. `records` counts each block's records, `counts` its entries.

    `latest` is all zeros, before and after. Meanwhile it has the block's entry for each set and level, counted from 1.
    """
    mask, record, begun, count = low_bits(8 * width), 0, 0, 0
    for block in range(blocks):
        first = count
        for _ in range(item(records, block)):
            number = load(numbers, record * width) & mask
            begun += 0 if number else 1
            own, level = item(sets, (number if number else begun) - 1), at(levels, record)
            record += 1
            if own == _BLANK:
                continue
            place = np.uint64(own * SET_LEVELS + level)
            if latest[place] == 0:
                entries[count] = own | level << 16
                latest[place] = count = count + 1
            entries[np.uint64(latest[place] - 1)] += 1 << 24
        for entry in range(first, count):
            latest[(entries[entry] & 0xFFFF) * SET_LEVELS + (entries[entry] >> 16 & 0xFF)] = 0
        counts[block] = count - first
    return count
