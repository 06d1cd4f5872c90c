"""Progress bars and counters."""

from __future__ import annotations

from logsearch.columns import ABSENT, BAR, BAR_NAME, BAR_TOTAL, FIXED_STRINGS, PROGRESS, STEP
from logsearch.kernels.bits import literal
from logsearch.kernels.chars import (
    BREAK,
    CLOSE_SQUARE,
    COMMA,
    DIGIT,
    LETTER,
    MINUS,
    OPEN_SQUARE,
    PIPE,
    SLASH,
    SPACE,
    WHITE,
    find,
    has,
    peek,
    peek_back,
    skip,
    skip_back,
    skip_to,
    whole,
)  # fmt: skip
from logsearch.kernels.number import read_number
from logsearch.kernels.row import Row, add_point, flag, get, intern, put, put_first
from logsearch.kernels.source import Bytes, shared

_RATE = FIXED_STRINGS.index("bar rate")
_CLOCKS, _ENDLESS = literal(b" ["), literal(b"it [")
_BOX_DRAWING = 0xE2


@shared
def _draw(text: Bytes, body: int, bar: int, count: int, total: int, row: Row) -> None:
    """The bar's name is its description up to the first digit or mark: `Epoch` of `Epoch 3:`."""
    first = skip_to(text, body, bar, LETTER)
    put(
        row,
        BAR_NAME,
        intern(text, first, skip_back(text, skip_to(text, first, bar, DIGIT | BREAK), first, WHITE), row),
    )
    put(row, BAR, count)
    put(row, BAR_TOTAL, total)


@shared
def _rate(text: Bytes, i: int, end: int, row: Row) -> int:
    """Reads `[00:10<00:20, 2.1it/s` from its bracket, and returns its end."""
    close = find(text, i, end, CLOSE_SQUARE)
    comma = find(text, i, close, COMMA)
    if comma == close:
        return close
    start = skip(text, comma + 1, close, WHITE)
    value, stop, _ = read_number(text, start, close, row)
    after = find(text, stop, close, COMMA)
    if stop > start:
        add_point(row, _RATE, intern(text, skip(text, stop, after, WHITE), after, row), value)
    return after


@shared
def read_tqdm(text: Bytes, body: int, start: int, pipe: int, end: int, row: Row) -> int:
    """`12%|##  | 3/25 [00:10<00:20, 2.1it/s`, given its start and first pipe. Returns where the postfix begins."""
    count, i = whole(text, find(text, pipe + 1, min(pipe + 1000, end), PIPE) + 2, end)
    if count < 0 or peek(text, i, end) != SLASH:  # scaled counts such as `1.2G/5G`, or a bar cut short
        return min(find(text, pipe, min(pipe + 1000, end), CLOSE_SQUARE), end)
    total, i = whole(text, i + 1, end)
    if get(row, BAR) != ABSENT or not has(text, i, end, _CLOCKS):
        return find(text, i, end, CLOSE_SQUARE)
    _draw(text, body, start, count, total, row)
    return _rate(text, i, end, row)


@shared
def read_counter(text: Bytes, body: int, start: int, end: int, row: Row) -> int:
    """Keras's `600/600 - `, tqdm's `50it [`, or a position such as `[ 60/4572]`. Returns `start` for none."""
    count, i = whole(text, start, end)
    if count < 0:
        return start
    before = skip_back(text, start, body, WHITE)
    if has(text, i, end, _ENDLESS) and get(row, BAR) == ABSENT:
        _draw(text, body, start, count, ABSENT, row)
        return _rate(text, i, end, row)
    if peek(text, i, end) != SLASH:
        return start
    total, i = whole(text, skip(text, i + 1, end, WHITE), end)
    if total < count:
        return start
    if peek_back(text, before, body) == OPEN_SQUARE and peek(text, i, end) == CLOSE_SQUARE:
        flag(row, PROGRESS)
        put_first(row, BAR, count)
        put_first(row, BAR_TOTAL, total)
        return i
    mark = peek(text, i + 1, end)
    if (
        before == body
        and peek(text, i, end) == SPACE
        and (mark == MINUS or mark == OPEN_SQUARE or mark == _BOX_DRAWING)
    ):
        put_first(row, STEP, count)
        return i
    return start
