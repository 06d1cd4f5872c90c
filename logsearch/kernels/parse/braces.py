"""Notes where dicts open and close, so that `runs/metrics/paths.py` can give each key its path.

A brace is noted with the name that stands before it, as in `"val": {` or `losses={`.
"""

from __future__ import annotations

from logsearch.columns import ABSENT, POINTS, TABLE, Mark
from logsearch.kernels.parse.keys import has_letter, last_word
from logsearch.kernels.parse.keywords import EVALUATION, TRAINING, keyword
from logsearch.kernels.parse.row import LONGEST_STRING, Row, add_point, get, put, span
from logsearch.kernels.runtime.bits import at, equal, first_one, look
from logsearch.kernels.runtime.source import Bytes, large, shared
from logsearch.kernels.text.chars import (  # fmt: skip
    CLOSE_CURLY,
    COLON,
    COMMA,
    EQUALS,
    OPEN_CURLY,
    OPEN_SQUARE,
    QUOTES,
    WHITE,
    find,
    is_a,
    peek,
    peek_back,
    skip,
    skip_back,
)

_BRACE, _PHASE, _MEMBER = Mark.BRACE, Mark.PHASE, Mark.MEMBER


@shared
def _next_brace(text: Bytes, i: int, end: int) -> int:
    while i < end:
        eight = look(text, i, end)
        found = equal(eight, OPEN_CURLY) | equal(eight, CLOSE_CURLY)
        if found:
            return i + (first_one(found) >> 3)
        i += 8
    return end


@large
def _name(text: Bytes, body: int, brace: int) -> tuple[int, int]:
    """The start and end of the name before a `{`, with any quotes. Both are `brace` if it has none."""
    floor = max(body, brace + 1 - LONGEST_STRING)
    stop = skip_back(text, brace, floor, WHITE)
    if peek_back(text, stop, floor) == COLON or peek_back(text, stop, floor) == EQUALS:
        stop = skip_back(text, stop - 1, floor, WHITE)
    word, word_stop = last_word(text, stop, floor)
    if is_a(peek_back(text, stop, floor), QUOTES) and word < word_stop:
        return word - 1, stop
    return (word, stop) if word_stop == stop and has_letter(text, word, stop) else (brace, brace)


@large
def note_braces(
    text: Bytes, body: int, brace: int, depth: int, i: int, end: int, row: Row
) -> tuple[int, int]:
    """Adds a point for each brace from `brace` up to `i`, except those outside any dict with a name.

    `depth` counts the noted ones that are open. Returns the next brace, or `end`, and the depth there.
    """
    while brace < i:
        opens = at(text, brace) == OPEN_CURLY
        start, stop = _name(text, body, brace) if opens else (brace, brace)
        if keyword(text, start, stop) & (EVALUATION | TRAINING):  # `Test: {` is a phase, and no path
            if get(row, POINTS):
                add_point(row, span(start, stop, row), _PHASE, start)
            start = brace
        if depth or start < brace:
            add_point(row, span(start, brace + 1, row), _BRACE, brace)
            depth += 1 if opens else -1
        brace = _next_brace(text, brace + 1, end)
    return brace, depth


@large
def note_brace_line(text: Bytes, body: int, first: int, end: int, row: Row) -> None:
    """A line that opens or closes a dict of many lines is part of a table, which its brace names.

    The text of a bare `{` starts with a space if it is indented.
    """
    closes, opens = at(text, first) == CLOSE_CURLY, at(text, end - 1) == OPEN_CURLY
    if opens and closes:  # `}, {` in a list leaves the path as it is
        return
    if closes:
        put(row, TABLE, span(first, first + 1, row))
    elif opens and (get(row, TABLE) == ABSENT or get(row, TABLE) == _MEMBER):
        start = _name(text, body, end - 1)[0]
        put(row, TABLE, span(start - (1 if start == end - 1 and first > body + 1 else 0), end, row))


@large
def lists_dicts(text: Bytes, first: int, end: int) -> bool:
    """Whether the message is a list of several dicts, each of which may have a step of its own."""
    if at(text, first) != OPEN_SQUARE or peek(text, skip(text, first + 1, end, WHITE), end) != OPEN_CURLY:
        return False
    i = find(text, first, end, CLOSE_CURLY)
    while i < end:
        if peek(text, i + 1, end) == COMMA and peek(text, skip(text, i + 2, end, WHITE), end) == OPEN_CURLY:
            return True
        i = find(text, i + 1, end, CLOSE_CURLY)
    return False
