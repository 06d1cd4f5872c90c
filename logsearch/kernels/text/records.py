"""The kernels that find a batch's records, and what is visible of each.

Every CR and every LF ends a record, so a CRLF leaves a blank one between its two bytes. A tile is 64 bytes.
"""

from __future__ import annotations

from logsearch.kernels.runtime.bits import ONES, at, count_ones, first_one, load, low_bits, plus, prefetch
from logsearch.kernels.runtime.source import Bytes, Longs, kernel, routine, shared
from logsearch.kernels.runtime.wide import copy, find_far, marks_equal
from logsearch.kernels.text.chars import (  # fmt: skip
    BACKSLASH,
    CLOSE_SQUARE,
    CR,
    ESC,
    KEY,
    LF,
    OPEN_SQUARE,
    SPACE,
    WHITE,
    peek,
    skip_back,
)
from logsearch.kernels.text.layout import ESCAPES, READ_LIMIT

_AHEAD = 4096  # the processor does not look beyond the end of a page by itself

LOW = (1 << 32) - 1
"""One running sum often serves two counts, in the low and the high half of an int64."""


@routine
def add_up(sums: Longs, count: int) -> int:
    """The CPU's `Lane.add_up`."""
    total = 0
    for i in range(count):
        sums[i] = total = total + sums[i]
    return total


@kernel
def count_ends(tile: int, text: Bytes, planes: Longs, sums: Longs, tally: Longs) -> None:
    """`planes` gets the tile's record ends and its LFs, a bit for each byte, and `sums` their counts."""
    prefetch(text, 64 * tile + _AHEAD)
    feeds = marks_equal(text, 64 * tile, 0, LF)
    ends = feeds | marks_equal(text, 64 * tile, 0, CR)
    planes[2 * tile], planes[2 * tile + 1] = ends, feeds
    sums[tile] = count_ones(ends) | count_ones(feeds) << 32
    if marks_equal(text, 64 * tile, 0, ESC):
        tally[ESCAPES] = 1


@kernel
def count_blocks(block: int, planes: Longs, sums: Longs, ends: Longs, counts: Longs) -> None:
    """The records and LFs up to the end of each block."""
    tile = (ends[block] - 1) >> 6
    beyond = ~low_bits(ends[block] - 64 * tile)
    counts[block] = sums[tile] - (
        count_ones(planes[2 * tile] & beyond) | count_ones(planes[2 * tile + 1] & beyond) << 32
    )


@kernel
def place_ends(tile: int, planes: Longs, sums: Longs, offsets: Longs) -> None:
    """Fills the strings column's offsets."""
    ends = planes[2 * tile]
    record = (sums[tile] & LOW) - count_ones(ends)
    if tile == 0:
        offsets[0] = 0
    while ends:
        record += 1
        offsets[record] = 64 * tile + first_one(ends) + 1
        ends &= plus(ends, -1)


@shared
def _escape_end(text: Bytes, i: int, end: int) -> int:
    """The end of the ANSI escape at `i`, or `i` if it is incomplete. `search.matchers.ESCAPE` says the same."""
    kind, j = peek(text, i + 1, end), i + 2
    if kind == CLOSE_SQUARE:
        while j < end and at(text, j) != 7 and at(text, j) != ESC:
            j += 1
        if peek(text, j, end) == 7:
            return j + 1
        return j + 2 if peek(text, j + 1, end) == BACKSLASH else i
    if kind == OPEN_SQUARE:
        while 0x30 <= peek(text, j, end) <= 0x3F:
            j += 1
    else:
        j -= 1
    while 0x20 <= peek(text, j, end) <= 0x2F:
        j += 1
    return j + 1 if (0x40 if kind == OPEN_SQUARE else 0x30) <= peek(text, j, end) <= 0x7E else i


@shared
def copy_visible(target: Bytes, to: int, text: Bytes, i: int, end: int) -> int:
    """Copies a record without its escapes. Returns where the copy ends."""
    kept = i
    while i < end:
        i = find_far(text, i, end, ESC)
        after = _escape_end(text, i, end) if i < end else end
        if after > i:
            copy(target, to, text, kept, i - kept)
            to, kept = to + i - kept, after
        i = max(after, i + 1)
    copy(target, to, text, kept, end - kept)
    return to + end - kept


@shared
def pad_visible(target: Bytes, to: int, text: Bytes, start: int, end: int) -> None:
    """Copies a record without its escapes, and fills up with spaces, so that offsets stay as they are."""
    for i in range(copy_visible(target, to, text, start, end), to + end - start):
        target[i] = SPACE


@shared
def record_end(text: Bytes, start: int, end: int) -> int:
    """Leaves out the line end."""
    while end > start and (at(text, end - 1) == LF or at(text, end - 1) == CR):
        end -= 1
    return end


@shared
def trimmed(text: Bytes, start: int, end: int) -> int:
    """Leaves out white space, of which `pad_visible` leaves much."""
    while end - 8 >= start and load(text, end - 8) == SPACE * ONES:
        end -= 8
    return skip_back(text, end, start, WHITE)


@shared
def within_limit(text: Bytes, start: int, end: int) -> int:
    """Cuts a long record between two words, so that no number is read in part."""
    return skip_back(text, start + READ_LIMIT, start, KEY) if end - start > READ_LIMIT else end
