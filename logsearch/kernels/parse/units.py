"""What follows a number: its unit, or something that shows it to be no quantity."""

from __future__ import annotations

from logsearch.kernels.parse.keys import word_end
from logsearch.kernels.parse.keywords import COUNTER_KEY, QUALIFIER, STEP_KEY, TIME_UNIT, UNIT, keyword
from logsearch.kernels.runtime.bits import literal
from logsearch.kernels.runtime.source import Bytes, large, shared
from logsearch.kernels.text.chars import (  # fmt: skip
    ALNUM,
    CLOSE_ROUND,
    COLON,
    COMMA,
    DIGIT,
    DOT,
    EQUALS,
    HEADER_MARK,
    LETTER,
    MINUS,
    OPEN_ROUND,
    PERCENT,
    SLASH,
    SPACE,
    UNDERSCORE,
    WHITE,
    has,
    is_a,
    peek,
    skip,
)

PLAIN, DURATION, RATE = 1, 2, 3
_LONGEST = 32
_PER = literal(b" / ")


@shared
def _rate_end(text: Bytes, start: int, slash: int, end: int) -> int:
    """The end of `tokens/s/GPU` or `ms/step`, which must hold a known unit; `start` for `train/loss`."""
    known, i = keyword(text, start, slash), slash
    while peek(text, i, end) == SLASH:
        word = i + 1
        i = skip(text, word, end, LETTER)
        known |= keyword(text, word, i)
    return i if known & (UNIT | TIME_UNIT) and i > word else start


@large
def unit_after(text: Bytes, stop: int, end: int) -> tuple[int, int, int]:
    """The start, end and kind of the unit of a number that ends at `stop`; `stop`, `stop` and 0 for none."""
    start = stop + 1 if peek(text, stop, end) == SPACE else stop
    first = peek(text, start, end)
    if first == PERCENT:
        return start, start + 1, PLAIN
    if (
        first == SLASH
        and start == stop
        and keyword(text, stop + 1, skip(text, stop + 1, end, LETTER)) & TIME_UNIT
    ):
        last = _rate_end(text, stop, stop, end)
        return stop, last, RATE if last > stop else 0
    bracketed = first == OPEN_ROUND  # `441.5 (ms)`
    start += 1 if bracketed else 0
    if not is_a(peek(text, start, end), LETTER):
        return stop, stop, 0
    i = word_end(text, start, min(start + _LONGEST, end))
    after = peek(text, i, end)
    spaced = start > stop
    if (spaced and (after == COLON or after == EQUALS)) or (bracketed and after != CLOSE_ROUND):
        return stop, stop, 0  # the next key, or a remark
    i = skip(text, start, i, LETTER)
    meaning = keyword(text, start, i)
    kind = DURATION if meaning & TIME_UNIT else PLAIN if meaning & UNIT else 0
    if peek(text, i, end) == SLASH:
        i = _rate_end(text, start, i, end)
        kind = RATE if i > start else 0
    elif kind == DURATION and has(text, i, end, _PER):
        last = skip(text, i + 3, end, LETTER)
        if keyword(text, i + 3, last) & (STEP_KEY | COUNTER_KEY) and peek(text, last, end) != SPACE:
            i, kind = last, RATE
    if kind == 0 or peek(text, i, end) == UNDERSCORE or is_a(peek(text, i, end), DIGIT):
        return stop, stop, 0
    if spaced and (kind == RATE or meaning & QUALIFIER or (kind == PLAIN and i == start + 1)):
        following = skip(text, i, end, WHITE)
        if following > i and is_a(peek(text, following, end), DIGIT):
            return stop, stop, 0  # the next key, as in `ms/batch 702` or `min 0.2`
    return start, i, kind


@large
def _mixed_end(text: Bytes, stop: int, end: int) -> int:
    parts, last = 0, stop
    while True:
        unit = stop + 1 if peek(text, stop, end) == SPACE else stop
        i = skip(text, unit, end, LETTER)
        letter = peek(text, unit, end)
        if parts and peek(text, stop, end) == COLON:
            return word_end(text, skip(text, stop, end, DIGIT | HEADER_MARK), end)
        if not (keyword(text, unit, i) & TIME_UNIT or (i == unit + 1 and (letter == 0x64 or letter == 0x6D))):
            return last if parts > 1 else -1
        parts, last = parts + 1, i
        i = skip(text, i + 1 if peek(text, i, end) == COMMA else i, min(i + 2, end), WHITE)
        stop = skip(text, i, end, DIGIT)
        if stop == i:
            return last if parts > 1 else -1
        if peek(text, stop, end) == DOT:
            stop = skip(text, stop + 1, end, DIGIT)


@shared
def mixed_duration_end(text: Bytes, stop: int, end: int) -> int:
    """The end of `1h 2m 3s` or `1 day, 2:03:04`, given that of its first number, which is no value; else -1."""
    unit = stop + 1 if peek(text, stop, end) == SPACE else stop
    letter = peek(text, unit, end)
    minutes = letter == 0x6D and peek(text, unit + 1, end) != 0x73
    return _mixed_end(text, stop, end) if letter == 0x64 or letter == 0x68 or minutes else -1


@shared
def continues(text: Bytes, stop: int, end: int) -> bool:
    """Whether a number is the start of a version, address, date, clock time, list, fraction or identifier."""
    after = peek(text, stop, end)
    if after == SPACE:
        return False
    if is_a(after, ALNUM) or after == UNDERSCORE:
        return True
    if after == COLON or after == COMMA:
        return is_a(peek(text, stop + 1, end), DIGIT)
    return (after == DOT or after == MINUS or after == SLASH) and is_a(peek(text, stop + 1, end), ALNUM)
