"""Steps and other counters that are named by a word, or known by where they stand."""

from __future__ import annotations

from logsearch.columns import ABSENT, BAR, BAR_NAME, BAR_TOTAL, FLAGS, POINTS, PROGRESS, STEP, TOTAL, Mark
from logsearch.kernels.parse.guards import Number, at_most, counted, numeral
from logsearch.kernels.parse.keys import word_before, word_start
from logsearch.kernels.parse.keywords import (  # fmt: skip
    AFTER,
    COUNTER_KEY,
    EPOCH_KEY,
    GLOBAL,
    GLOBAL_STEP_KEY,
    NOT_STEP,
    QUALIFIER,
    STEP_KEY,
    keyword,
)
from logsearch.kernels.parse.row import NO_UNIT, Row, add_point, flag, get, put, put_first, span
from logsearch.kernels.parse.units import continues
from logsearch.kernels.runtime.bits import at, literal
from logsearch.kernels.runtime.source import Bytes, large, shared
from logsearch.kernels.text.chars import (  # fmt: skip
    CLOSE_ROUND,
    COLON,
    DIGIT,
    DOT,
    EQUALS,
    HEADER_MARK,
    LETTER,
    OPEN_ROUND,
    OPEN_SQUARE,
    SLASH,
    SPACE,
    WHITE,
    find,
    has,
    is_a,
    peek,
    peek_back,
    skip,
    skip_back,
)

NO_SEPARATOR = -1
_OF, _LEADING, _EPOCH = literal(b" of "), Mark.LEADING, Mark.EPOCH
_AT_SIGN = 0x40


@shared
def _leads(text: Bytes, separator: int, row: Row) -> bool:
    """Whether a counter comes first in its record, or next after the epoch. A leading `batch=16` is a size."""
    if get(row, FLAGS) & PROGRESS:
        return get(row, POINTS) == 1
    return get(row, POINTS) == 0 and (separator < 0 or at(text, separator) == COLON)


@shared
def _has_unit(text: Bytes, stop: int, end: int) -> bool:
    """`step: 2(factor)` and `step: 30 (epochs)` are sizes of a step. `step 30 (train)` is a position."""
    bracket = skip(text, stop, min(stop + 1, end), WHITE)
    close = skip(text, bracket + 1, end, LETTER)
    if peek(text, bracket, end) != OPEN_ROUND or peek(text, close, end) != CLOSE_ROUND:
        return False
    return bracket == stop or keyword(text, bracket + 1, close - 1) & EPOCH_KEY != 0


@large
def total_after(text: Bytes, stop: int, end: int, row: Row) -> tuple[int, int]:
    """The recipe and end of the total in `3/90`, `3 / 90` or `3 of 90`, given the 3's end; else ABSENT and that."""
    i = skip(text, stop, min(stop + 1, end), WHITE)
    if peek(text, i, end) == SLASH:
        i = skip(text, i + 1, end, WHITE)
    elif has(text, stop, end, _OF):
        i = stop + 4
    else:
        return ABSENT, stop
    total, i = numeral(text, i, end, row)
    return total, i if total >= 0 or peek(text, stop, end) == SLASH else stop


@shared
def read_position(
    text: Bytes, floor: int, word: int, meaning: int, separator: int, number: Number, end: int, row: Row
) -> int:
    """A step, perhaps with its total. Returns its end, or -1 if the number is something else."""
    start, stop, integer = number
    before = word_before(text, word, floor)[1]
    if before & NOT_STEP:
        return -1
    if not integer:  # `9.000` and `1e+06`, except where tqdm has rounded it to three digits
        rounded = get(row, BAR_NAME) != ABSENT and find(text, start, stop, 0x65) < stop
        if rounded or separator == NO_SEPARATOR or not meaning & STEP_KEY:
            return -1
    if _has_unit(text, stop, end):
        return -1
    total, stop = total_after(text, stop, end, row)
    count = ABSENT if continues(text, stop, end) else counted(text, number, row)
    if count < 0:
        return -1
    if meaning & GLOBAL_STEP_KEY or before & GLOBAL or (meaning & STEP_KEY and get(row, STEP) == ABSENT):
        put(row, STEP, count)
        put(row, TOTAL, total)
    elif not meaning & STEP_KEY:
        if get(row, BAR) != ABSENT or not (stop > number[1] or _leads(text, separator, row)):
            return -1
        put(row, BAR, count)
        put_first(row, TOTAL, total if get(row, STEP) == ABSENT else ABSENT)
    return stop


@large
def read_unnamed(text: Bytes, body: int, floor: int, number: Number, end: int, row: Row) -> int:
    """`after 200 steps`, or a bare `20/391` that opens the message or follows the epoch. Returns its end, or -1."""
    i, stop, _ = number
    if get(row, STEP) != ABSENT or get(row, BAR) != ABSENT:
        return -1
    follows_epoch = get(row, FLAGS) & PROGRESS and get(row, POINTS) == 1
    if skip_back(text, i, floor, WHITE | HEADER_MARK) == floor and (floor == body or follows_epoch):
        total, after = total_after(text, stop, end, row)
        if total >= 0 and not continues(text, after, end):
            count = numeral(text, i, end, row)[0]
            if at_most(text, count, total, end, row):
                put(row, BAR, count)
                put(row, BAR_TOTAL, total)
                return after
    if peek(text, stop, end) != SPACE or not (
        peek_back(text, i - 1, floor) == _AT_SIGN or word_before(text, i, floor)[1] & AFTER
    ):
        return -1
    word, after = stop + 1, skip(text, stop + 1, end, LETTER)
    if keyword(text, word, after) & QUALIFIER and peek(text, after, end) == SPACE:
        word, after = after + 1, skip(text, after + 1, end, LETTER)
    meaning = keyword(text, word, after)
    if meaning & EPOCH_KEY or (keyword(text, word, after - 1) & EPOCH_KEY and at(text, after - 1) == 0x73):
        add_point(row, span(word, word + 5, row), NO_UNIT, i)
        flag(row, PROGRESS)
    elif meaning & (STEP_KEY | COUNTER_KEY):
        put(row, BAR, counted(text, number, row))
    else:
        return -1
    return after


@shared
def read_pass(text: Bytes, number: Number, end: int, row: Row) -> int:
    """The epoch in `Train: 3 [20/90]` or `Train: 3/9 (33%) [20/90]`. Returns its end, or -1."""
    stop = total_after(text, number[1], end, row)[1]
    if peek(text, stop + 1, end) == OPEN_ROUND:
        stop = find(text, stop, min(stop + 8, end), CLOSE_ROUND) + 1
    count = skip(text, stop + 2, end, WHITE)
    if peek(text, stop + 1, end) != OPEN_SQUARE or peek(text, skip(text, count, end, DIGIT), end) != SLASH:
        return -1
    add_point(row, _EPOCH, NO_UNIT, number[0])
    flag(row, PROGRESS)
    return stop


@shared
def is_glued_counter(text: Bytes, first: int, i: int) -> bool:
    """Whether the digit at `i` begins the count of `Step100` or `[Epoch3]`."""
    if i > first + 40 or not is_a(at(text, i - 1), LETTER):
        return False
    word = word_start(text, i, first)
    opens = word == first or at(text, word - 1) == OPEN_SQUARE
    return opens and keyword(text, word, i) & (STEP_KEY | EPOCH_KEY) != 0


@shared
def note_leading(text: Bytes, first: int, end: int, row: Row) -> None:
    """A whole number that opens a line of values, as in `s:128` or `[100]`. Only its file can show it to count."""
    word = skip(text, first, end, WHITE | HEADER_MARK)
    i = word_stop = skip(text, word, end, LETTER)
    if word_stop > word:
        i += 1 if peek(text, i, end) == COLON or peek(text, i, end) == EQUALS else 0
        i = skip(text, i, end, WHITE)
    stop = skip(text, i, end, DIGIT)
    if i < stop < end and at(text, stop) != DOT and not continues(text, stop, end):
        add_point(row, span(word, word_stop, row), _LEADING, i)
