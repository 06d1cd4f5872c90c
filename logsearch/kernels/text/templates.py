"""The kernels that find a batch's templates and split its records into the streams of `layout.py`.

Whichever record of a template reaches the hash table first *holds* it. The others are compared with the holder byte
for byte, so no two templates ever merge. Templates are numbered by their first records, so the streams do not depend
on the order of threads.
"""

from __future__ import annotations

import numpy as np

from logsearch.kernels.runtime.bits import (  # fmt: skip
    MIX,
    count_ones,
    first_one,
    item,
    load,
    low_bits,
    plus,
    prefetch,
    shift_down,
)
from logsearch.kernels.runtime.source import (
    Bytes,
    Int,
    Ints,
    Longs,
    claim,
    fetch_add,
    fetch_max,
    fetch_or,
    kernel,
    shared,
)
from logsearch.kernels.runtime.wide import copy, digit_marks, digitless_hash, find_far, marks_unlike
from logsearch.kernels.text.balancing import piece_of_record, piece_of_template, prefetch_firsts
from logsearch.kernels.text.chars import ESC
from logsearch.kernels.text.layout import (  # fmt: skip
    BOUNDS,
    COLUMNS,
    ESCAPED,
    FIRST,
    FIRSTS,
    HOLDER,
    MEMBERS,
    MISBUILT,
    NUMBERS,
    RECORDS,
    SIZE,
    START,
    STRETCH,
    TEMPLATE,
    TEMPLATE_SLOTS,
    TEMPLATES,
    WIDTH,
)
from logsearch.kernels.text.rebuilding import WINDOW, cell, rebuild_piece, window
from logsearch.kernels.text.records import LOW, pad_visible, record_end
from logsearch.kernels.text.repeats import Run, list_repeat, repeat_start

_AHEAD = 2048  # bytes, about twenty records


@shared
def stretch_of(place: int, bounds: Longs, stretches: int, kind: int) -> int:
    """The last stretch whose bound of this kind is not beyond this place."""
    low, high = 0, stretches
    while high - low > 1:
        middle = (low + high) >> 1
        low, high = (middle, high) if bounds[BOUNDS * middle + kind] <= place else (low, middle)
    return low


@shared
def _hashed(text: Bytes, i: int, end: int) -> Int:
    mixed = np.int64(end - i)
    while i < end:
        mixed = (mixed ^ shift_down(mixed, 32) ^ digitless_hash(text, i, end - i)) * MIX
        i += 64
    return (mixed ^ shift_down(mixed, 32)) * MIX


@shared
def set_bits(plane: Longs, i: int, bits: Int) -> None:
    low, high = bits << (i & 63), shift_down(shift_down(bits, 1), 63 - (i & 63))
    if low & ~plane[i >> 6]:
        fetch_or(plane, i >> 6, low)
    if high & ~plane[(i >> 6) + 1]:
        fetch_or(plane, (i >> 6) + 1, high)


@shared
def _bits_at(plane: Longs, i: int) -> Int:
    """Sixty-four, from the i-th on."""
    word = np.uint64(i >> 6)
    return shift_down(plane[word], i & 63) | plane[word + np.uint64(1)] << 1 << 63 - (i & 63)


@shared
def _joins(text: Bytes, start: int, held: int, size: int, marks: Longs) -> bool:
    """Whether two records differ only in digits. If so, marks those bytes of the one at `held`."""
    i, unmarked = 0, np.int64(0)
    while i < size:
        unlike = marks_unlike(text, start + i, text, held + i) & low_bits(size - i)
        if unlike:
            if unlike & ~digit_marks(text, start + i):
                return False
            if unlike & ~_bits_at(marks, held + i):  # a marked byte is a digit, and most are marked early on
                if unlike & ~digit_marks(text, held + i):
                    return False
                unmarked = np.int64(1)
        i += 64
    i = 0 if unmarked else size
    while i < size:
        set_bits(marks, held + i, marks_unlike(text, start + i, text, held + i) & low_bits(size - i))
        i += 64
    return True


@kernel
def find_templates(
    record: int,
    text: Bytes,
    offsets: Longs,
    bounds: Longs,
    stretches: int,
    table: Longs,
    marks: Longs,
    holders: Ints,
    leads: Longs,
) -> None:
    """`leads` gets how far a holder is behind its template's first record. A table has more slots than records."""
    row = BOUNDS * stretch_of(record, bounds, stretches, RECORDS)
    base = bounds[row + TEMPLATE_SLOTS]
    mask = bounds[row + BOUNDS + TEMPLATE_SLOTS] - base - 1
    start, size = offsets[record], offsets[record + 1] - offsets[record]
    prefetch(text, start + _AHEAD)
    prefetch(text, start + _AHEAD + 64)
    mixed = _hashed(text, start, start + size)
    slot, entry = shift_down(mixed, 33), mixed << 32 | record + 1
    while True:
        held = table[base + (slot & mask)]
        if held == 0:
            held = claim(table, base + (slot & mask), entry)
        if held == 0:
            holders[record] = record
            return
        holder = (held & LOW) - 1
        if held >> 32 == entry >> 32 and offsets[holder + 1] - offsets[holder] == size:
            if _joins(text, start, offsets[holder], size, marks):
                holders[record] = holder
                if record < holder:
                    fetch_max(leads, holder, holder - record)
                return
        slot += 1


@kernel
def count_firsts(record: int, offsets: Longs, holders: Ints, leads: Longs, sums: Longs) -> None:
    """First records in the high half and their bytes in the low, one place on, for a sum of what comes before."""
    first = holders[record] - leads[holders[record]] == record
    sums[record + 1] = 1 << 32 | offsets[record + 1] - offsets[record] if first else 0
    if record == 0:
        sums[0] = 0


@kernel
def sample_sums(stretch: int, bounds: Longs, sums: Longs, samples: Longs) -> None:
    samples[stretch] = sums[bounds[BOUNDS * stretch + RECORDS]]


@kernel
def rank_records(
    i: int,
    shares: int,
    bounds: Longs,
    holders: Ints,
    leads: Longs,
    sums: Longs,
    templates: Ints,
    seen: Ints,
    which: Ints,
    ranks: Ints,
) -> None:
    """Takes one share of a stretch's records in order, and ranks each among its template's in that share."""
    stretch, share = i // shares, i % shares
    first = bounds[BOUNDS * stretch + RECORDS]
    each = (bounds[BOUNDS * (stretch + 1) + RECORDS] - first + shares - 1) // shares
    for record in range(
        first + share * each, min(first + (share + 1) * each, bounds[BOUNDS * (stretch + 1) + RECORDS])
    ):
        holder = item(holders, record)
        template = sums[holder - leads[holder]] >> 32
        which[record], ranks[record] = template, seen[template * shares + share]
        seen[template * shares + share] += 1
        if holder - leads[holder] == record:
            row = TEMPLATE * template
            templates[row + FIRST], templates[row + HOLDER], templates[row + STRETCH] = (
                record,
                holder,
                stretch,
            )
            templates[row + START] = bounds[BOUNDS * stretch + FIRSTS] + ((sums[record] - sums[first]) & LOW)


@kernel
def count_members(
    template: int, shares: int, offsets: Longs, templates: Ints, seen: Ints, repeat_sums: Longs, sums: Longs
) -> None:
    """Also makes `seen` the records before each share, and clears the `sums` that `copy_firsts` adds to.

    `repeat_sums` gets the count of its repeats, one place on.
    """
    members = 0
    for i in range(template * shares, (template + 1) * shares):
        members, seen[i] = members + item(seen, i), members
    row, first = TEMPLATE * template, cell(templates, template, FIRST)
    templates[row + SIZE], templates[row + MEMBERS] = offsets[first + 1] - offsets[first], members
    templates[row + ESCAPED], repeat_sums[template + 1], sums[template + 1] = 0, members - 1, 0
    if template == 0:
        repeat_sums[0] = sums[0] = 0


@kernel
def copy_firsts(
    i: int,
    count: int,
    piece: int,
    text: Bytes,
    offsets: Longs,
    marks: Bytes,
    templates: Ints,
    firsts: Bytes,
    varies: Longs,
    sums: Longs,
) -> None:
    """Takes a piece of a first record. Also adds the size of its digit columns to `sums`, one place on."""
    template, offset = piece_of_template(i, count, piece, templates)
    prefetch_firsts(template, count, text, offsets, templates)
    size = min(cell(templates, template, SIZE) - offset, piece)
    if size <= 0:
        return
    start, to = offsets[cell(templates, template, FIRST)] + offset, cell(templates, template, START) + offset
    copy(firsts, to, text, start, size)
    if find_far(text, start, start + size, ESC) < start + size:
        templates[TEMPLATE * template + ESCAPED] = 1
    held, later = offsets[cell(templates, template, HOLDER)] + offset, cell(templates, template, MEMBERS) - 1
    done = varying = 0
    while done < size and later:
        bits = window(marks, held + done, size - done)
        set_bits(varies, to + done, bits)
        done, varying = done + WINDOW, varying + count_ones(bits)
    if varying:
        fetch_add(sums, template + 1, varying * later)


@kernel
def number_records(
    record: int,
    shares: int,
    offsets: Longs,
    bounds: Longs,
    templates: Ints,
    seen: Ints,
    which: Ints,
    ranks: Ints,
    sums: Longs,
    numbers: Bytes,
    repeat_sums: Longs,
    repeats: Longs,
) -> None:
    """Writes the record's number, and lists it if it is a repeat."""
    template = item(which, record)
    row = BOUNDS * cell(templates, template, STRETCH)
    place, rank = record - bounds[row + RECORDS], item(ranks, record)
    if shares > 1:
        each = (bounds[row + BOUNDS + RECORDS] - bounds[row + RECORDS] + shares - 1) // shares
        ranks[record] = rank = rank + seen[template * shares + place // each]
    number, width = (template - bounds[row + TEMPLATES] + 1 if rank else 0), bounds[row + WIDTH]
    i = 0
    while i < width:
        numbers[bounds[row + NUMBERS] + place * width + i] = number >> 8 * i & 255
        i += 1
    if rank:
        list_repeat(repeats, repeat_sums[template] + rank - 1, record, offsets[record])
    else:
        templates[TEMPLATE * template + COLUMNS] = sums[template]


@shared
def split_digits(run: Run, before: int, text: Bytes, templates: Ints, varies: Bytes, digits: Bytes) -> None:
    """Copies the run's varying bytes into their columns. The template's repeats are listed from `before` on."""
    template, repeats, low, high = run
    size, bit = cell(templates, template, SIZE), cell(templates, template, START)
    column, stride = cell(templates, template, COLUMNS) - before, cell(templates, template, MEMBERS) - 1
    i = 0
    while i < size:
        varying = window(varies, bit + i, size - i)
        while varying:
            offset = i + first_one(varying)
            for place in range(low, high):
                digits[np.uint64(column + place)] = text[np.uint64(repeat_start(repeats, place) + offset)]
            column, varying = column + stride, varying & plus(varying, -1)
        i += WINDOW


@kernel
def check_rebuilt(
    i: int,
    count: int,
    piece: int,
    raw: Bytes,
    visible: Bytes,
    offsets: Longs,
    bounds: Longs,
    templates: Ints,
    which: Ints,
    ranks: Ints,
    firsts: Bytes,
    varies: Bytes,
    numbers: Bytes,
    digits: Bytes,
    rebuilt: Bytes,
    tally: Longs,
) -> None:
    """Rebuilds a piece of a record from the streams, as a reader will, and compares it with the original."""
    record, offset = piece_of_record(i, count, piece, offsets)
    start, size = offsets[record], offsets[record + 1] - offsets[record]
    if offset >= size:
        return
    template, rank = item(which, record), item(ranks, record)
    row = BOUNDS * cell(templates, template, STRETCH)
    width = bounds[row + WIDTH]
    number = load(numbers, bounds[row + NUMBERS] + (record - bounds[row + RECORDS]) * width) & low_bits(
        8 * width
    )
    wrong = 1
    if size == cell(templates, template, SIZE) and number == (
        template - bounds[row + TEMPLATES] + 1 if rank else 0
    ):
        start, size = start + offset, min(size - offset, piece)
        rebuild_piece(rebuilt, start, templates, template, rank, offset, size, (firsts, varies, digits))
        text, wrong, done = as_written(template, templates, raw, visible), 0, 0
        while done < size:
            unlike = marks_unlike(text, start + done, rebuilt, start + done) & low_bits(size - done)
            wrong, done = wrong + count_ones(unlike), done + 64
    if wrong:
        tally[MISBUILT] = 1


@shared
def as_written(template: int, templates: Ints, raw: Bytes, visible: Bytes) -> Bytes:
    """The text that has a template's records with their escapes. `raw` need hold only those that have any."""
    return raw if cell(templates, template, ESCAPED) else visible


@kernel
def copy_escaped(
    i: int, count: int, piece: int, offsets: Longs, templates: Ints, which: Ints, source: Bytes, target: Bytes
) -> None:
    """Takes a piece of a record."""
    record, offset = piece_of_record(i, count, piece, offsets)
    start, end = offsets[record] + offset, offsets[record + 1]
    if cell(templates, item(which, record), ESCAPED) and start < end:
        copy(target, start, source, start, min(end - start, piece))


@kernel
def strip_escapes(
    record: int, offsets: Longs, templates: Ints, which: Ints, raw: Bytes, visible: Bytes
) -> None:
    """`visible` starts as a copy of the text."""
    if cell(templates, item(which, record), ESCAPED):
        start = offsets[record]
        pad_visible(visible, start, raw, start, record_end(raw, start, offsets[record + 1]))
