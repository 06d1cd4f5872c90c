"""The kernels that find each stretch's distinct words and fill its filter of numbers, by `logsearch.words`.

A template's words are found once, in its first record. Those that hold a varying digit are listed as its *spots*,
which are all that is read of its other records. The hashes of its plain words add up to that of its word set,
and the words themselves are left out unless they are asked for.

Each stretch has a hash table. The key of a word of up to eight bytes is the word; a longer one has the sign bit,
a hash, its size and its place in the text, and is compared there. No two words ever merge.
"""

from __future__ import annotations

import numpy as np

from logsearch.kernels.runtime.bits import (
    HIGHS,
    LOWER,
    MIX,
    at,
    count_ones,
    first_bytes,
    first_one,
    load,
    low_bits,
    plus,
    shift_down,
    signed,
)
from logsearch.kernels.runtime.source import (
    Bytes,
    Int,
    Ints,
    Longs,
    claim,
    fetch_add,
    fetch_or,
    kernel,
    shared,
)
from logsearch.kernels.runtime.wide import digit_marks, marks_between, marks_equal
from logsearch.kernels.text.balancing import piece_of_template, prefetch_firsts
from logsearch.kernels.text.chars import (
    ALNUM,
    DIGIT,
    DOT,
    find_between,
    is_a,
    peek_back,
    skip,
    skip_back,
)
from logsearch.kernels.text.layout import (  # fmt: skip
    BOUNDS,
    ESCAPED,
    FILTER,
    FIRST,
    IDS,
    MEMBERS,
    MOST_IDS,
    MOST_PROBES,
    SIZE,
    START,
    STRETCH,
    TOTALS,
    WORD_BYTES,
    WORD_SLOTS,
    WORDS_FULL,
)
from logsearch.kernels.text.rebuilding import WINDOW, cell, window
from logsearch.kernels.text.records import LOW
from logsearch.kernels.text.repeats import Run, repeat_start
from logsearch.kernels.text.word_edges import escape_tail, in_word
from logsearch.words import (
    CROWDED,
    CUT_SHORT,
    ID_DIGITS,
    LONG_WORD,
    SHORT_NUMBER,
    UNIT_DIGITS,
    UNIT_LETTERS,
)

_LONG = signed(1 << 63)
_SHORTEST_ID, _LONGEST_ID = ID_DIGITS[0], ID_DIGITS[-1]
_CROWDED, _CUT_SHORT = ord(CROWDED), ord(CUT_SHORT)
_WORD, _ID, _NUMBER = range(3)

Sets = tuple[Longs, int, int, Longs, int, int, Longs, int, Longs]
"""(the tables, a stretch's first slot and its mask, the filters, its first and its bits, totals, its row, tally)"""


@shared
def _sets(stretch: int, bounds: Longs, table: Longs, filters: Longs, totals: Longs, tally: Longs) -> Sets:
    row = BOUNDS * stretch
    slot, first = bounds[row + WORD_SLOTS], bounds[row + FILTER]
    mask, bits = bounds[row + BOUNDS + WORD_SLOTS] - slot - 1, 64 * (bounds[row + BOUNDS + FILTER] - first)
    return table, slot, mask, filters, first, bits, totals, TOTALS * stretch, tally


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
def _add(text: Bytes, key: Int, mixed: Int, size: int, sets: Sets) -> None:
    table, base, mask, _, _, _, totals, row, tally = sets
    slot = shift_down(mixed, 34)
    last = slot + MOST_PROBES
    while slot < last:
        place = np.uint64(base + (slot & mask))
        held = table[place]
        if held == 0:
            held = claim(table, place, key)
            if held == 0:
                fetch_add(totals, row + WORD_BYTES, size + 1)
                return
        if held == key or (key < 0 and held >> 32 == key >> 32 and _same(text, held & LOW, key & LOW, size)):
            return
        slot += 1
    tally[WORDS_FULL] = 1


@shared
def _hashed(text: Bytes, start: int, size: int) -> tuple[Int, Int]:
    """A word's key and its hash."""
    key = first_bytes(load(text, start) | LOWER, size)
    mixed = key * MIX
    if size > 8:
        i = 8
        while i < size - 8:
            mixed = (mixed ^ shift_down(mixed, 29) ^ (load(text, start + i) | LOWER)) * MIX
            i += 8
        mixed = (mixed ^ shift_down(mixed, 29) ^ (load(text, start + size - 8) | LOWER)) * MIX
        key = _LONG | (shift_down(mixed, 16) & 0x7FFFFF) << 40 | size << 32 | start
    return key, (mixed ^ shift_down(mixed, 32)) * MIX


@shared
def _add_mark(text: Bytes, mark: int, sets: Sets) -> None:
    _add(text, np.int64(mark), np.int64(mark) * MIX, 1, sets)


@shared
def _set_term(mixed: Int, size: int) -> Int:
    """What a plain word with this hash adds to the hash of its record's word set."""
    mixed = (mixed ^ shift_down(mixed, 29) ^ size) * MIX
    return mixed ^ shift_down(mixed, 32)


@shared
def _mark_number(text: Bytes, end: int, size: int, sets: Sets) -> None:
    """As `words.number_slot` says."""
    (filters, first, bits), size = sets[3:6], min(size, 8)
    mixed = first_bytes(load(text, end - size), size) * MIX
    bit = shift_down(shift_down(mixed, 32) * bits, 32)
    fetch_or(filters, np.uint64(first + (bit >> 6)), np.int64(1) << (bit & 63))


@shared
def _address(text: Bytes, second: int, first: int) -> tuple[int, int]:
    """The start and size of four short numbers joined by dots, given the second. The size is 0 for none."""
    start = skip_back(text, second - 1, max(second - 1 - SHORT_NUMBER, first), DIGIT)
    while start < second - 1 and in_word(text, start, first):
        start += 1
    i = start
    for part in range(4):
        stop = skip(text, i, i + SHORT_NUMBER, DIGIT)
        if stop == i or (at(text, stop) != DOT if part < 3 else is_a(at(text, stop), ALNUM)):
            return start, 0
        i = stop + 1
    return start, i - 1 - start


@shared
def _indexed_as(text: Bytes, start: int, size: int, digits: int, first: int) -> tuple[int, int, int]:
    """The start, size and kind of what stands for a word that begins with so many digits. The size may be 0."""
    if digits == size:
        if _SHORTEST_ID <= size <= _LONGEST_ID:
            return start, size, _ID
        if size > SHORT_NUMBER:
            return start + max(size - 8, 0), min(size, 8), _NUMBER
        if at(text, start + size) != DOT or peek_back(text, start, first) != DOT:
            return start, 0, _WORD
        start, size = _address(text, start, first)
    elif (
        digits >= UNIT_DIGITS
        and size - digits <= UNIT_LETTERS
        and not is_a(at(text, start + size - 1), DIGIT)
    ):
        start, size = start + digits - 1, size - digits + 1
    return start, min(size, LONG_WORD), _WORD


@shared
def _add_characters(text: Bytes, i: int, leads: Int, sets: Sets) -> None:
    """A character that is not ASCII is a word of its own."""
    while leads:
        start = i + first_one(leads)
        size = 2 if at(text, start) < 0xE0 else 3 if at(text, start) < 0xF0 else 4
        key = first_bytes(load(text, start), size)
        if key & HIGHS == first_bytes(HIGHS, size):
            _add(text, key, key * MIX, size, sets)
        leads &= plus(leads, -1)


@shared
def _worth_a_look(text: Bytes, i: int, words: Int, digits: Int) -> Int:
    """The starts of words, less most of the short numbers that are no part of an address."""
    starts = words & ~(words << 1)
    short, run = np.int64(0), starts & digits & ~(marks_equal(text, i, 0, DOT) << 1 | 1)
    for size in range(1, SHORT_NUMBER + 1):
        short |= run & shift_down(~words, size)
        run &= shift_down(digits, size)
    return starts & ~short


@shared
def _alphanumerics(text: Bytes, i: int) -> Int:
    return digit_marks(text, i) | marks_between(text, i, 0x20, 0x61, 0x7A)


@shared
def _word_end(text: Bytes, i: int, end: int) -> int:
    while i < end:
        size = first_one(~_alphanumerics(text, i))
        if size < 64:
            return min(i + size, end)
        i += 64
    return end


@shared
def _own_words(text: Bytes, first: int, size: int, offset: int, piece: int) -> tuple[int, int]:
    """Where the words of a piece of a record may start: not in the rest of a word that began before it."""
    if offset >= size:
        return first, first
    i, stop = first + offset, first + min(offset + piece, size)
    return (_word_end(text, i, stop) if is_a(peek_back(text, i, first), ALNUM) else i), stop


@kernel
def weigh_words(
    i: int, count: int, piece: int, text: Bytes, offsets: Longs, templates: Ints, keys: Longs
) -> None:
    """The key by which `find_words` takes the pieces: how many words they have, and of which kinds."""
    template, offset = piece_of_template(i, count, piece, templates)
    first = offsets[cell(templates, template, FIRST)]
    place, stop = first + offset, first + min(offset + piece, cell(templates, template, SIZE))
    key = numbers = 0
    while place < stop:
        digits, words = digit_marks(text, place), _alphanumerics(text, place) & low_bits(stop - place)
        todo = _worth_a_look(text, place, words, digits)
        key, numbers = key << 6 | count_ones(todo), numbers + count_ones(todo & digits)
        place += 64
    keys[i] = (key << 8 | numbers) << 1 | min(cell(templates, template, MEMBERS) - 1, 1) if key else 0


@kernel
def find_words(
    n: int,
    order: Longs,
    count: int,
    piece: int,
    text: Bytes,
    offsets: Longs,
    bounds: Longs,
    templates: Ints,
    varies: Bytes,
    table: Longs,
    filters: Longs,
    spots: Longs,
    counts: Longs,
    totals: Longs,
    tally: Longs,
    set_hashes: Longs,
    with_plain: int,
) -> None:
    """Takes a piece of a first record. A word has two bytes at least, so a template's spots start at half its START."""
    template, offset = piece_of_template(order[n], count, piece, templates)
    prefetch_firsts(template, count, text, offsets, templates)
    stretch = cell(templates, template, STRETCH)
    sets = _sets(stretch, bounds, table, filters, totals, tally)
    first, later = offsets[cell(templates, template, FIRST)], cell(templates, template, MEMBERS) - 1
    end, bit, ids = first + cell(templates, template, SIZE), cell(templates, template, START), 0
    (i, stop), set_hash = _own_words(text, first, end - first, offset, piece), np.int64(0)
    while i < stop:
        digits, after = digit_marks(text, i), i + 64
        words = _alphanumerics(text, i) & low_bits(end - i)
        _add_characters(text, i, marks_equal(text, i, 0x3F, 0xFF) & low_bits(stop - i), sets)
        todo = _worth_a_look(text, i, words, digits) & low_bits(stop - i)
        while todo:
            place = first_one(todo)
            todo &= plus(todo, -1)
            size, leading = first_one(~shift_down(words, place)), first_one(~shift_down(digits, place))
            plain = shift_down(digits, place) & low_bits(size) == 0
            if place + size == 64:
                after = _word_end(text, after, end)
                size, leading = after - i - place, skip(text, i + place, end, DIGIT) - i - place
                indexed = min(after, i + place + LONG_WORD)
                plain = find_between(text, i + place, indexed, 0x30, 0x39) == indexed
            tail = escape_tail(text, i + place, first)
            if 0 < tail < size:  # what follows is a word too
                if place + tail < 64:
                    todo |= np.int64(1) << (place + tail)
                else:
                    after = i + place + tail
                    stop = max(stop, after + 1)
            start, size, kind = _indexed_as(text, i + place, size, leading, first)
            if size == LONG_WORD:
                _add_mark(text, _CUT_SHORT, sets)
            if kind == _NUMBER:
                _mark_number(text, start + size, size, sets)
            elif size:
                key, mixed = _hashed(text, start, size)
                if with_plain or not plain:
                    _add(text, key, mixed, size, sets)
                if plain:
                    set_hash = plus(set_hash, _set_term(mixed, size))
                    continue
            if not later or not size:
                continue
            if size > WINDOW or cell(templates, template, ESCAPED):  # whose removal has moved the bytes
                varying = find_between(text, start, start + size, 0x30, 0x39) < start + size
            else:
                varying = window(varies, bit + start - first, size) != 0
            if varying:
                spots[(bit >> 1) + fetch_add(counts, template, 1)] = (start - first) << 16 | size << 8 | kind
                ids += later if kind == _ID else 0
        i = after
    if set_hash:
        fetch_add(set_hashes, template, set_hash)  # type: ignore[arg-type]
    if ids and fetch_add(totals, TOTALS * stretch + IDS, ids) + ids > bounds[BOUNDS * stretch + MOST_IDS]:
        _add_mark(text, _CROWDED, sets)


@shared
def read_spots(
    run: Run, text: Bytes, bounds: Longs, templates: Ints, table: Longs, filters: Longs, spots: Longs,
    counts: Longs, totals: Longs, tally: Longs,
) -> None:  # fmt: skip
    template, repeats, low, high = run
    stretch, first = cell(templates, template, STRETCH), cell(templates, template, START) >> 1
    sets = _sets(stretch, bounds, table, filters, totals, tally)
    filtered = _ID if totals[TOTALS * stretch + IDS] > bounds[BOUNDS * stretch + MOST_IDS] else _NUMBER
    for i in range(first, first + counts[template]):
        spot = spots[np.uint64(i)]
        offset, size = spot >> 16, spot >> 8 & 255
        if spot & 255 >= filtered:
            for place in range(low, high):
                _mark_number(text, repeat_start(repeats, place) + offset + size, size, sets)
        else:
            for place in range(low, high):
                key, mixed = _hashed(text, repeat_start(repeats, place) + offset, size)
                _add(text, key, mixed, size, sets)
