"""Where a word starts: after any byte but a letter or a digit, and after `words.SPELLED_ESCAPE`."""

from __future__ import annotations

from logsearch.kernels.runtime.bits import at
from logsearch.kernels.runtime.source import Bytes, shared
from logsearch.kernels.text.chars import (
    ALNUM,
    BACKSLASH,
    DIGIT,
    OPEN_SQUARE,
    is_a,
    peek_back,
    skip,
    skip_back,
)
from logsearch.words import LONGEST_COLOUR

_HASH, _SEMICOLON, _A, _B, _F, _M, _N, _R, _T, _U = b"#;abfmnrtu"


@shared
def _json_escape_size(text: Bytes, i: int) -> int:
    """The letters and digits that an escape has from `i` on, after its backslash; 0 if it is none."""
    letter = at(text, i) | 0x20
    if letter != _U:
        return 1 if letter == _N or letter == _R or letter == _T or letter == _B or letter == _F else 0
    size = 1
    while size < 5 and (is_a(at(text, i + size), DIGIT) or _A <= at(text, i + size) | 0x20 <= _F):
        size += 1
    return size if size == 5 else 0


@shared
def _ends_colour(text: Bytes, place: int, start: int) -> bool:
    """Whether the `m` before this place ends a colour code that is spelled out."""
    i = place - 1
    while place - i <= LONGEST_COLOUR and (
        is_a(peek_back(text, i, start), DIGIT) or peek_back(text, i, start) == _SEMICOLON
    ):
        i -= 1
    if peek_back(text, i, start) != OPEN_SQUARE:
        return False
    in_json = peek_back(text, i - 1, start) | 0x20 == _B
    stop = i - 2 if in_json else i - 1
    i = skip_back(text, stop, start if start > stop - 3 else stop - 3, DIGIT)
    if in_json:
        escape = peek_back(text, i, start) | 0x20 == _U and peek_back(text, i - 1, start) == BACKSLASH
    else:
        escape = peek_back(text, i, start) == _HASH
    return escape and i == stop - 3


@shared
def in_word(text: Bytes, place: int, start: int) -> bool:
    """Whether no word can start at this place of the record at `start`."""
    before = peek_back(text, place, start)
    if not is_a(before, ALNUM):
        return False
    if before | 0x20 == _M:
        return not _ends_colour(text, place, start)
    if peek_back(text, place - 1, start) == BACKSLASH:
        return _json_escape_size(text, place - 1) != 1
    return peek_back(text, place - 5, start) != BACKSLASH or _json_escape_size(text, place - 5) != 5


@shared
def escape_tail(text: Bytes, run: int, start: int) -> int:
    """How many bytes at the start of a run of letters and digits are the end of an escape; mostly 0."""
    before = peek_back(text, run, start)
    if before == BACKSLASH:
        return _json_escape_size(text, run)
    if before != OPEN_SQUARE and before != _SEMICOLON:
        return 0
    i = skip(text, run, run + LONGEST_COLOUR, DIGIT)
    return i + 1 - run if at(text, i) | 0x20 == _M and _ends_colour(text, i + 1, start) else 0
