"""Numbers that no key stands right before, and the words that tell training from evaluation."""

from __future__ import annotations

from logsearch.columns import ABSENT, BAR, FLAGS, POINTS, PROGRESS, STEP, Mark
from logsearch.kernels.parse.guards import Number, number_at
from logsearch.kernels.parse.keys import has_letter, qualified, word_end, word_start
from logsearch.kernels.parse.keywords import EVALUATION, PREPOSITION, RESULT, TRAINING, keyword
from logsearch.kernels.parse.row import NO_UNIT, Row, add_point, get, span
from logsearch.kernels.parse.units import continues, unit_after
from logsearch.kernels.runtime.bits import at, literal
from logsearch.kernels.runtime.source import Bytes, large, shared
from logsearch.kernels.text.chars import (  # fmt: skip
    CLOSE_ROUND,
    COMMA,
    DIGIT,
    DOT,
    EQUALS,
    GREATER,
    HEADER_MARK,
    KEY,
    LETTER,
    MINUS,
    OPEN_ROUND,
    PERCENT,
    PIPE,
    SLASH,
    SPACE,
    WHITE,
    find,
    had,
    is_a,
    peek,
    peek_back,
    skip,
    skip_back,
    skip_to,
)

_FRACTION, _SHARE, _PHASE = Mark.FRACTION, Mark.SHARE, Mark.PHASE
_PER = literal(b" per ")
_LONGEST_SUBJECT = 100
_MOST_TRAILING_WORDS = 3


@large
def subject(text: Bytes, body: int, stop: int, row: Row) -> tuple[int, int]:
    """The `Test loss` of `Test loss after 3 epochs: 0.5`, if the record has no value yet; else the start is -1."""
    i = body
    if get(row, POINTS) > (1 if get(row, FLAGS) & PROGRESS else 0) or stop > body + _LONGEST_SUBJECT:
        return -1, stop
    while i < stop:
        word = skip_to(text, i, stop, KEY)
        i = skip(text, word, stop, KEY)
        if peek(text, i, stop) == SPACE and keyword(text, skip_back(text, i, word, LETTER), i) & RESULT:
            following = i + (2 if peek(text, i + 1, stop) == OPEN_ROUND else 1)
            if keyword(text, following, skip(text, following, stop, LETTER)) & PREPOSITION:
                return qualified(text, word, body), i
    return -1, stop


@large
def trailing_key(
    text: Bytes, floor: int, i: int, after: int, timed: bool, end: int, row: Row
) -> tuple[int, int]:
    """The words after the value in a field such as `| 37.5% MFU |`. They may be none. Else the start is -1."""
    before = peek_back(text, skip_back(text, i, floor, WHITE), floor)
    if not (before == PIPE or before == COMMA or before == MINUS or before == OPEN_ROUND):
        return -1, after
    word = stop = after
    for _ in range(_MOST_TRAILING_WORDS):
        if peek(text, stop, end) == SPACE and is_a(peek(text, stop + 1, end), LETTER):
            word, stop = stop + 1, word_end(text, stop + 1, end)
    following = peek(text, skip(text, stop, end, WHITE), end)
    if (
        following
        and following != PIPE
        and following != COMMA
        and following != MINUS
        and following != CLOSE_ROUND
    ):
        return -1, after
    if had(text, word, after + 1, _PER):  # `18.5 tokens per second`
        return (-1 if timed else after + 1), stop
    if before == OPEN_ROUND:
        return -1, after
    counts = get(row, STEP) != ABSENT or get(row, BAR) != ABSENT or get(row, FLAGS) & PROGRESS
    if counts or (keyword(text, word, stop) & RESULT and not timed) or find(text, word, stop, SLASH) < stop:
        return min(after + 1, stop), stop
    return -1, after


@shared
def read_share(text: Bytes, key: int, stop: int, end: int, row: Row) -> int:
    """The `(98%)` after a count that ends at `stop`. Returns its end, or else `stop`."""
    i = skip(text, stop, end, WHITE) + 1
    if peek(text, i - 1, end) != OPEN_ROUND or not is_a(peek(text, i, end), DIGIT):
        return stop
    last = number_at(text, i, end, row)[1]
    if peek(text, last, end) != PERCENT:
        return stop
    add_point(row, key, _SHARE, i)
    return last


@large
def read_fraction(text: Bytes, key: int, number: Number, end: int, row: Row) -> int:
    """`98/100`, perhaps with `(98%)` or `= 0.98`, which is then the value. Returns its end, or -1."""
    i, stop, _ = number
    below = skip(text, skip(text, stop, end, WHITE) + 1, end, WHITE)
    stop = skip(text, below, end, DIGIT)
    if stop == below or continues(text, stop, end) or unit_after(text, stop, end)[2]:
        return -1
    mark = skip(text, stop, end, WHITE)
    result = skip(text, mark + (2 if peek(text, mark + 1, end) == GREATER else 1), end, WHITE)
    if peek(text, mark, end) != EQUALS or not is_a(peek(text, result, end), DIGIT):
        add_point(row, key, _FRACTION, i)
        return read_share(text, key, stop, end, row)
    last = number_at(text, result, end, row)[1]
    add_point(row, key, span(last, last + 1, row) if peek(text, last, end) == PERCENT else NO_UNIT, result)
    return last


@shared
def _phase_end(text: Bytes, word: int, end: int) -> int:
    """The end of a word such as `Test` or `train`, unless it is part of a name or a path; else `word`."""
    stop = skip(text, word, end, LETTER)
    after = peek(text, stop, end)
    parted = not is_a(after, KEY) or (after == DOT and not is_a(peek(text, stop + 1, end), LETTER))
    parted = parted or (after == MINUS and not keyword(text, stop + 1, word_end(text, stop, end)) & RESULT)
    return stop if parted and keyword(text, word, stop) & (EVALUATION | TRAINING) else word


@large
def title(text: Bytes, i: int, end: int) -> tuple[int, int]:
    """The first such word before the first fraction, if it is one of evaluation. Else the two are the same."""
    while i < end:
        word = skip_to(text, i, end, KEY)
        stop = _phase_end(text, word, end)
        if stop > word:
            return word, (stop if keyword(text, word, stop) & EVALUATION else word)
        i = skip(text, word, end, DIGIT)
        if i > word and peek(text, i, end) == DOT and is_a(peek(text, i + 1, end), DIGIT):
            break
        i = skip(text, i, end, KEY)
    return end, end


@shared
def note_phase(text: Bytes, floor: int, start: int, key_end: int, row: Row) -> None:
    """Such a word within a record, at or just before the start of a key, holds for the points after it."""
    word, stop = start, _phase_end(text, start, key_end)
    if stop == word:
        stop = skip_back(text, start, floor, WHITE | HEADER_MARK)
        if not has_letter(text, max(stop - 1, floor), stop):
            return
        word = word_start(text, stop, floor)
        stop = _phase_end(text, word, stop) if at(text, word) < 128 else word
    if word < stop < key_end:
        add_point(row, span(word, stop, row), _PHASE, word)
