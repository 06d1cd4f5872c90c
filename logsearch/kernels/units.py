"""What follows a number: its unit, or something that shows it to be no quantity."""

from __future__ import annotations

from logsearch.kernels.chars import (
    ALNUM,
    CLOSE_ROUND,
    COLON,
    COMMA,
    DIGIT,
    DOT,
    EQUALS,
    LETTER,
    MINUS,
    OPEN_ROUND,
    PERCENT,
    SLASH,
    SPACE,
    UNDERSCORE,
    WHITE,
    is_a,
    peek,
    skip,
)  # fmt: skip
from logsearch.kernels.keys import word_end
from logsearch.kernels.keywords import QUALIFIER, TIME_UNIT, UNIT, keyword
from logsearch.kernels.source import Bytes, large, shared

PLAIN, DURATION, RATE = 1, 2, 3
_LONGEST = 32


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
    if kind == 0 or peek(text, i, end) == UNDERSCORE or is_a(peek(text, i, end), DIGIT):
        return stop, stop, 0
    if spaced and (kind == RATE or meaning & QUALIFIER or (kind == PLAIN and i == start + 1)):
        following = skip(text, i, end, WHITE)
        if following > i and is_a(peek(text, following, end), DIGIT):
            return stop, stop, 0  # the next key, as in `ms/batch 702` or `min 0.2`
    return start, i, kind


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
