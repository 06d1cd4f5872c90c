"""Matches terms against templates, and against records only where their digits matter.

A query comes as the parts of `layout.py`, which lead from one term to the next. A part's spelling is its bytes and
then, for each, the bits that are set before comparing: 0x20 lets a letter have either case, and 0x0F any digit pass.
"""

from __future__ import annotations

import numpy as np

from logsearch.kernels.runtime.bits import at, first_one, item, load, low_bits, plus
from logsearch.kernels.runtime.source import Bytes, Ints, Longs, kernel, routine, shared
from logsearch.kernels.runtime.wide import copy, marks_equal
from logsearch.kernels.text.chars import (
    ALNUM,
    WHITE,
    has,
    is_a,
    peek,
    skip,
    skip_to,
)
from logsearch.kernels.text.layout import (  # fmt: skip
    ACCEPT,
    BY_RECORD,
    COLUMNS,
    DIGIT_CHUNK,
    EDGES,
    ENDS_WORD,
    ESCAPED,
    FEED,
    GOES_ON,
    HIT,
    IF_FOUND,
    IF_NOT,
    LENGTH,
    LINE,
    MEMBERS,
    NO,
    PART,
    SIZE,
    SLOT,
    SPELLING,
    START,
    STARTS_WORD,
    TEMPLATE,
    TEXT_SIZE,
    TEXT_START,
    VERDICT,
)
from logsearch.kernels.text.rebuilding import BOM, cell, rebuild_record
from logsearch.kernels.text.records import copy_visible
from logsearch.kernels.text.word_edges import in_word

_OF_TEMPLATE, _RANK = TEXT_START, TEXT_SIZE
"""What a hit's row holds until it has text: its template, and how many records of that come before it."""

Terms = tuple[Ints, Bytes, int]
"""(parts, spellings, the first part to try)"""


@shared
def _part_end(text: Bytes, start: int, i: int, end: int, terms: Terms, part: int) -> int:
    """The end of the part's first occurrence from `i` on, in the record at `start`; else -1."""
    parts, spellings, _ = terms
    word, size = item(parts, PART * part + SPELLING), item(parts, PART * part + LENGTH)
    last = word + size - 1
    while i + size <= end:
        found = marks_equal(text, i, at(spellings, word + size), at(spellings, word))
        found &= marks_equal(text, i + size - 1, at(spellings, last + size), at(spellings, last))
        found &= low_bits(end - size + 1 - i)
        while found:
            place, same = i + first_one(found), 1
            while same < size and at(text, place + same) | at(spellings, word + size + same) == at(
                spellings, word + same
            ):
                same += 1
            if same == size:
                edges = parts[PART * part + EDGES]
                if not (edges & STARTS_WORD and in_word(text, place, start)):
                    if not (edges & ENDS_WORD and is_a(peek(text, place + size, end), ALNUM)):
                        return place + size
            found &= plus(found, -1)
        i += 64
    return -1


@shared
def _next_term(text: Bytes, start: int, end: int, terms: Terms, first: int) -> int:
    """Where one term leads. Its parts have no space between them, and each is taken at its earliest place."""
    parts, last, i = terms[0], first, start
    while parts[PART * last + EDGES] & GOES_ON:
        last += 1
    while True:
        stop = _part_end(text, start, i, end, terms, first)
        if stop < 0:
            return item(parts, PART * last + IF_NOT)
        part = first
        i = skip_to(text, stop, end, WHITE) if last > first else end
        while part < last and stop >= 0:
            part += 1
            stop = _part_end(text, start, stop, i, terms, part)
        if stop >= 0:
            return item(parts, PART * last + IF_FOUND)


@shared
def _matches(text: Bytes, start: int, end: int, terms: Terms) -> bool:
    part = terms[2]
    while part >= 0:
        part = _next_term(text, start, end, terms, part)
    return part == ACCEPT and skip(text, start, end, WHITE) < end


@kernel
def match_templates(
    template: int,
    firsts: Bytes,
    templates: Ints,
    parts: Ints,
    spellings: Bytes,
    entry: int,
    verdict: int,
    visible: Bytes,
) -> None:
    """Gives `verdict` to a template whose first record matches. `visible` gets those that have escapes, without."""
    text, start = firsts, cell(templates, template, START)
    end = start + cell(templates, template, SIZE) - 1
    if cell(templates, template, ESCAPED):
        text, end = visible, copy_visible(visible, start, firsts, start, end)
    if has(firsts, start, start + cell(templates, template, SIZE), BOM):  # no text at the start of a file
        verdict = BY_RECORD
    elif not _matches(text, start, end, (parts, spellings, entry)):
        verdict = NO
    templates[TEMPLATE * template + VERDICT] = verdict


@routine
def judge_templates(
    firsts: Bytes,
    templates: Ints,
    count: int,
    parts: Ints,
    spellings: Bytes,
    entry: int,
    verdict: int,
    visible: Bytes,
) -> int:
    """Returns how many may match."""
    possible = 0
    for template in range(count):
        match_templates(template, firsts, templates, parts, spellings, entry, verdict, visible)
        possible += 0 if cell(templates, template, VERDICT) == NO else 1
    return possible


@routine
def list_templates(firsts: Bytes, templates: Ints, count: int, chosen: Ints, text: Bytes) -> int:
    """Writes the number and the visible first record of each that may match, with an LF. Returns their size."""
    listed = to = 0
    for template in range(count):
        start = cell(templates, template, START)
        end = start + cell(templates, template, SIZE) - 1
        if cell(templates, template, VERDICT) != NO and not has(firsts, start, end, BOM):
            to = copy_visible(text, to, firsts, start, end) + 1
            chosen[listed], text[to - 1] = template, 10
            listed += 1
    return to


@routine
def pick_records(
    numbers: Bytes, width: int, templates: Ints, count: int, records: Longs, blocks: int,
    levels: Bytes, least_level: int, before: Ints, hits: Ints,
) -> int:  # fmt: skip
    """Writes a row for each record that has the level and whose template may match. Returns -1 for bad numbers.

    `records` and `before` count the records and the rows before each block.
    """
    mask, begun, picked = low_bits(8 * width), 0, 0
    for template in range(count):
        templates[TEMPLATE * template + MEMBERS] = 0
    for block in range(blocks):
        before[block], first, line = picked, records[block] - records[0], 0
        for record in range(first, records[block + 1] - records[0]):
            number = load(numbers, record * width) & mask
            begun += 0 if number else 1
            template = (number if number else begun) - 1
            if template >= begun or begun > count:
                return -1
            if cell(templates, template, VERDICT) != NO:
                row, rank = np.uint64(HIT * picked), cell(templates, template, MEMBERS)
                templates[np.uint64(TEMPLATE * template + MEMBERS)] = rank + 1
                hits[row + np.uint64(SLOT)], hits[row + np.uint64(LINE)] = record - first, line
                hits[row + np.uint64(_OF_TEMPLATE)], hits[row + np.uint64(_RANK)] = template, rank
                picked += 0 if least_level and at(levels, record) < least_level else 1
            line += cell(templates, template, FEED)
    before[blocks] = picked
    return 0 if begun == count else -1


@routine
def plan_hits(templates: Ints, hits: Ints, picked: int, least: int, needs: Longs) -> int:
    """Returns the size of the picked records whose verdict is `least` or more.

    `needs` gets whether rebuilding them takes digits.
    """
    size = later = 0
    for hit in range(picked):
        template = item(hits, HIT * hit + _OF_TEMPLATE)
        if cell(templates, template, VERDICT) >= least:
            size += cell(templates, template, SIZE)
            later |= item(hits, HIT * hit + _RANK)
    needs[0] = later
    return size


@routine
def choose_chunks(templates: Ints, count: int, least: int, chunks: Bytes) -> int:
    """Marks the chunks of digits that those templates need."""
    for template in range(count):
        start, end = cell(templates, template, COLUMNS), cell(templates, template + 1, COLUMNS)
        if cell(templates, template, VERDICT) >= least and end > start:
            for chunk in range(start // DIGIT_CHUNK, (end - 1) // DIGIT_CHUNK + 1):
                chunks[chunk] = 1
    return 0


@routine
def rebuild_hits(
    firsts: Bytes, varies: Bytes, digits: Bytes, templates: Ints, parts: Ints, spellings: Bytes, entry: int,
    least: int, opens_file: Bytes, blocks: int, before: Ints, hits: Ints, text: Bytes,
) -> int:  # fmt: skip
    """Rebuilds the picked records whose verdict is `least` or more, and keeps the rows of those that match.

    Returns the size of their visible text. `text` has room for them all, twice over.
    """
    kept = to = first = 0
    for block in range(blocks):
        last = item(before, block + 1)
        for hit in range(first, last):
            slot, template = item(hits, HIT * hit + SLOT), item(hits, HIT * hit + _OF_TEMPLATE)
            verdict, start, end = cell(templates, template, VERDICT), to, to
            if verdict >= least:
                size, escaped = cell(templates, template, SIZE) - 1, cell(templates, template, ESCAPED)
                raw, rank = to + size if escaped else to, item(hits, HIT * hit + _RANK)
                rebuild_record(text, raw, templates, template, rank, (firsts, varies, digits))
                end = copy_visible(text, to, text, raw, raw + size) if escaped else to + size
                start += 3 if slot == 0 and opens_file[block] and has(text, raw, raw + size, BOM) else 0
                if verdict == BY_RECORD and not _matches(text, start, end, (parts, spellings, entry)):
                    continue
            row, to = HIT * kept, end
            hits[row + SLOT], hits[row + LINE] = slot, hits[HIT * hit + LINE]
            hits[row + TEXT_START], hits[row + TEXT_SIZE] = start, end - start
            kept += 1
        before[block + 1], first = kept, last
    return to


@routine
def print_hits(
    hits: Ints,
    count: int,
    text: Bytes,
    name: Bytes,
    name_size: int,
    first_line: int,
    marks: Bytes,
    out: Bytes,
) -> int:
    """Writes `name:line:text` lines, with each hit's mark for the colons. Returns their size."""
    to = 0
    for hit in range(count):
        copy(out, to, name, 0, name_size)
        line, size = first_line + hits[HIT * hit + LINE], item(hits, HIT * hit + TEXT_SIZE)
        to, power = to + name_size + 2, 10
        out[to - 2] = marks[hit]
        while power <= line:
            to, power = to + 1, power * 10
        out[to], place, rest = marks[hit], to, np.uint64(line)
        while rest:
            place -= 1
            out[place], rest = np.uint64(0x30) + rest % np.uint64(10), rest // np.uint64(10)
        copy(out, to + 1, text, item(hits, HIT * hit + TEXT_START), size)
        to += size + 2
        out[to - 1] = 10
    return to
