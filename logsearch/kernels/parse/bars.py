"""Progress bars and counters."""

from __future__ import annotations

from logsearch.columns import ABSENT, BAR, BAR_NAME, BAR_TOTAL, FLAGS, PROGRESS, STEP, TOTAL, Mark
from logsearch.kernels.parse.guards import (
    at_most,
    number_at,
    numeral,
)
from logsearch.kernels.parse.keys import word_start
from logsearch.kernels.parse.keywords import COUNTER_KEY, EPOCH_KEY, STEP_KEY, keyword
from logsearch.kernels.parse.row import (
    NO_UNIT,
    Row,
    add_point,
    flag,
    get,
    put,
    put_first,
    span,
)
from logsearch.kernels.parse.units import RATE, unit_after
from logsearch.kernels.runtime.bits import at, between, equal, first_one, literal, look
from logsearch.kernels.runtime.source import Bytes, large, shared
from logsearch.kernels.text.chars import (  # fmt: skip
    CLOSE_SQUARE,
    COLON,
    COMMA,
    DIGIT,
    LETTER,
    MINUS,
    OPEN_ROUND,
    OPEN_SQUARE,
    PIPE,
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
    skip_to,
)

_RATE, _EPOCH = Mark.BAR_RATE, Mark.EPOCH
_BAR, _CLOCKS, _ENDLESS, _NO_TOTAL = literal(b"%|"), literal(b" ["), literal(b"it ["), literal(b"/? [")
_BOX_DRAWING = 0xE2
_LONGEST_BAR, _LONGEST_PACE = 1000, 28  # in bytes
_PERCENT = literal(b"% ")


@shared
def _name(text: Bytes, body: int, bar: int, row: Row) -> int:
    """A bar's name is its description up to the first digit or mark: `Epoch` of `Epoch 3:`."""
    i = first = skip_to(text, body, bar, LETTER)
    while i < bar:
        eight = look(text, i, bar)
        found = between(eight, 0x30, 0x3E) | equal(eight, OPEN_ROUND) | equal(eight, OPEN_SQUARE)
        i += first_one(found) >> 3
        if found:
            break
    return span(first, skip_back(text, min(i, bar), first, WHITE), row)


@shared
def _rate_end(text: Bytes, first: int, close: int, end: int, row: Row) -> int:
    """Reads the `2.1it/s` that may stand at `first`."""
    if not is_a(peek(text, first, close), DIGIT):
        return first
    stop = number_at(text, first, close, row)[1]
    unit, unit_end, kind = unit_after(text, stop, close)
    after = peek(text, unit_end, end)
    if kind == RATE and (after == COMMA or after == CLOSE_SQUARE or after == SPACE):
        add_point(row, _RATE, span(unit, unit_end, row), first)
    return unit_end


@shared
def _note_bar(text: Bytes, body: int, start: int, count: int, total: int, row: Row) -> None:
    put(row, BAR_NAME, _name(text, body, start, row))
    put(row, BAR, count)
    put(row, BAR_TOTAL, total)


@shared
def _tqdm(text: Bytes, body: int, start: int, count: int, total: int, i: int, end: int, row: Row) -> int:
    """Reads ` [00:10<00:20, 2.1it/s` at `i`. Returns where the postfix begins."""
    close = find(text, i, end, CLOSE_SQUARE)
    if get(row, BAR_NAME) != ABSENT:
        return close
    _note_bar(text, body, start, count, total, row)
    comma = find(text, i, close, COMMA)
    first = skip(text, comma + 1, close, WHITE)
    stop = _rate_end(text, first, close, end, row)
    return stop if stop > first else comma


@shared
def _ruled(text: Bytes, body: int, start: int, i: int, end: int, row: Row) -> int:
    """Reads Ultralytics' `━━── 3/25 2.1it/s 1.4s<9.1s` at `i`. Returns `end`, or -1."""
    count, i = numeral(text, skip(text, skip_to(text, i, end, WHITE), end, WHITE), end, row)
    if count < 0 or peek(text, i, end) != SLASH or get(row, BAR_NAME) != ABSENT:
        return -1
    total, i = numeral(text, i + 1, end, row)
    if total < 0 or end > i + _LONGEST_PACE:
        return -1
    _note_bar(text, body, start, count, total, row)
    _rate_end(text, i + 1, end, end, row)
    return end


@large
def read_bar(text: Bytes, body: int, start: int, stop: int, end: int, row: Row) -> int:
    """What may begin with the whole number from `start` to `stop`. Returns its end, or -1.

    That is tqdm's `12%|##  | 3/25 [00:10`, `3/25 [00:10` or `50it [00:10`, Keras's `600/600 - `, or Rich's
    `━━ 3/25`.
    """
    if has(text, stop, end, _PERCENT) and peek(text, stop + 2, end) == _BOX_DRAWING:
        return _ruled(text, body, start, stop + 2, end, row)
    drawn = has(text, stop, end, _BAR)
    reach = min(stop + _LONGEST_BAR, end)
    count, i = numeral(
        text, skip(text, find(text, stop + 2, reach, PIPE) + 1, end, WHITE) if drawn else start, end, row
    )
    total = ABSENT
    if has(text, i, end, _ENDLESS) or has(text, i, end, _NO_TOTAL):
        i += 2
    elif peek(text, i, end) == SLASH:
        total, i = numeral(text, i + 1, end, row)
    clock = skip(text, i + 2, end, DIGIT)
    if (
        count >= 0
        and i > stop
        and has(text, i, end, _CLOCKS)
        and clock > i + 2
        and peek(text, clock, end) == COLON
    ):
        return _tqdm(text, body, start, count, total, i, end, row)
    if drawn:  # scaled counts such as `1.2G/5G`, or a bar cut short
        return find(text, stop, reach, CLOSE_SQUARE)
    mark = peek(text, i + 1, end)
    if peek(text, i, end) == SPACE and skip_back(text, start, body, WHITE) == body:
        if (mark == MINUS or mark == OPEN_SQUARE or mark == _BOX_DRAWING) and at_most(
            text, count, total, end, row
        ):
            put_first(row, STEP, count)
            put_first(row, BAR_TOTAL, total)
            return i
    if start - 4 >= body and at(text, start - 4) == _BOX_DRAWING and at_most(text, count, total, end, row):
        put_first(row, BAR, count)
        put_first(row, BAR_TOTAL, total)
        return i
    return -1


@shared
def _precedes_position(text: Bytes, close: int, end: int, row: Row) -> bool:
    """Whether the first of two brackets ends here, as in `[3][50/100]`, so that it holds the epoch."""
    if peek(text, close + 1, end) != OPEN_SQUARE or get(row, FLAGS) & PROGRESS:
        return False
    i = skip(text, close + 2, end, WHITE)
    return is_a(peek(text, i, end), DIGIT) and peek(text, skip(text, i, end, DIGIT), end) == SLASH


@shared
def read_bracketed(text: Bytes, floor: int, bracket: int, start: int, end: int, row: Row) -> int:
    """`Epoch: [3]`, `Step [20/90]`, `Batch [10-20]` or a position such as `[ 60/4572]`. Returns its end, or -1."""
    count, i = numeral(text, start, end, row)
    total, ranged = ABSENT, peek(text, i, end) == MINUS
    if ranged:
        count, i = numeral(text, i + 1, end, row)
    elif peek(text, i, end) == SLASH:
        total, i = numeral(text, skip(text, i + 1, end, WHITE), end, row)
    shares = total >= 0 and peek(text, i, end) == SPACE and peek(text, i + 1, end) == OPEN_ROUND
    if count < 0 or not (shares or peek(text, i, end) == CLOSE_SQUARE):
        return -1
    stop = skip_back(text, bracket, floor, WHITE)
    stop -= 1 if peek_back(text, stop, floor) == COLON else 0
    word = word_start(text, stop, floor)
    meaning = keyword(text, word, stop)
    if ranged and not meaning & (STEP_KEY | COUNTER_KEY):
        return -1
    if meaning & EPOCH_KEY or (not meaning & STEP_KEY and _precedes_position(text, i, end, row)):
        add_point(row, span(word, stop, row) if meaning & EPOCH_KEY else _EPOCH, NO_UNIT, start)
        flag(row, PROGRESS)
    elif meaning & STEP_KEY:
        put_first(row, STEP, count)
        put_first(row, TOTAL, total)
    elif get(row, BAR_NAME) == ABSENT and at_most(text, count, total, end, row):
        put(row, BAR, count)
        put(row, BAR_TOTAL, total)
    elif meaning & COUNTER_KEY and total < 0:
        put_first(row, BAR, count)
    return i
