"""Where a key begins, found backwards from its end. No key begins before `floor`."""

from __future__ import annotations

from logsearch.kernels.parse.keywords import QUALIFIER, RESULT, TIME_UNIT, TOOK, keyword
from logsearch.kernels.parse.row import LONGEST_STRING
from logsearch.kernels.runtime.bits import (
    HIGHS,
    LOWER,
    at,
    between,
    count_ones,
    equal,
    first_one,
    load,
    look,
    shift_down,
)
from logsearch.kernels.runtime.source import Bytes, Int, large, shared
from logsearch.kernels.text.chars import (  # fmt: skip
    APOSTROPHE,
    CLOSE_ROUND,
    CLOSE_SQUARE,
    COLON,
    DIGIT,
    DOT,
    EQUALS,
    KEY,
    LETTER,
    MINUS,
    OPEN_ROUND,
    OPEN_SQUARE,
    QUOTES,
    SLASH,
    SPACE,
    UNDERSCORE,
    WHITE,
    find_between,
    is_a,
    peek,
    peek_back,
    skip,
    skip_back,
)

_MOST_WORDS = 7
_LONGEST_ORDINAL = 6  # `99.9th`
_SHORTEST_ID = 16
_AT_SIGN = 0x40
_SYMBOLS = 0xE2  # leads the UTF-8 of arrows, boxes and blocks


@shared
def _outside_words(eight: Int) -> Int:
    """0x80 in each byte that is neither of the class KEY nor beyond ASCII."""
    letters = between(eight | LOWER, 0x60, 0x7A) & ~equal(eight, 0x60)  # with `@`
    return ~(letters | between(eight, 0x2D, 0x39) | equal(eight, UNDERSCORE) | eight) & HIGHS


@shared
def _bytes_after_last(marks: Int) -> int:
    """How many of eight bytes follow the last one that has 0x80."""
    marks |= shift_down(marks, 8)
    marks |= shift_down(marks, 16)
    return 8 - count_ones(marks | shift_down(marks, 32))


@shared
def word_start(text: Bytes, i: int, floor: int) -> int:
    while i > floor:
        if i < 8:
            while i > floor and (is_a(at(text, i - 1), KEY) or at(text, i - 1) > 127):
                i -= 1
            return i
        outside = _outside_words(load(text, i - 8))
        if outside:
            return max(i - _bytes_after_last(outside), floor)
        i -= 8
    return floor


@shared
def word_end(text: Bytes, i: int, end: int) -> int:
    while True:
        outside = _outside_words(look(text, i, end))
        if outside:
            return i + (first_one(outside) >> 3)
        i += 8


@shared
def has_letter(text: Bytes, i: int, stop: int) -> bool:
    while i < stop:
        byte = at(text, i)
        if is_a(byte, LETTER) or (0xC3 <= byte < 0xEE and byte != _SYMBOLS):
            return True
        eight = look(text, i + 1, stop)
        i += 1 + (first_one(between(eight | LOWER, 0x61, 0x7A) | eight & HIGHS) >> 3)
    return False


@large
def word_before(text: Bytes, start: int, floor: int) -> tuple[int, int]:
    """The start and meaning of the word one space before `start`; `start` and 0 if there is none."""
    if peek_back(text, start, floor) != SPACE:
        return start, 0
    word = word_start(text, start - 1, floor)
    return (word if word < start - 1 else start), keyword(text, word, start - 1)


@shared
def is_identifier(text: Bytes, start: int, stop: int) -> bool:
    """A path, or a long word with a digit. In a key it would make a new series of every record."""
    if at(text, start) == SLASH:
        return stop > start + 1
    return stop - start >= _SHORTEST_ID and find_between(text, start, stop, 0x30, 0x39) < stop


@large
def phrase_start(text: Bytes, start: int, floor: int, most: int) -> int:
    """Extends a key over the words before it. Returns -1 past `most` words in all: that is prose."""
    for _ in range(most):
        if peek_back(text, start, floor) != SPACE:
            return start
        stop = start - 1
        if peek_back(text, stop, floor) == SLASH and peek_back(text, stop - 1, floor) == SPACE:
            stop -= 2  # `samples / sec`
        word = word_start(text, stop, floor)
        if word == stop - 1 and peek_back(text, word, floor) == APOSTROPHE:  # `valid_0's auc`
            word = word_start(text, word - 1, floor)
        if not has_letter(text, word, stop) or peek_back(text, word, floor) == EQUALS:
            return start
        if is_a(at(text, word), DIGIT):  # `50th percentile`, but not what follows `eta: 2h30m`
            if stop - word > _LONGEST_ORDINAL or peek_back(text, word - 1, floor) == COLON:
                return start
        elif is_identifier(text, word, stop):
            return start
        start = word
    return -1


@shared
def qualified(text: Bytes, word: int, floor: int) -> int:
    """Where `val loss` begins, given `loss`."""
    start, meaning = word_before(text, word, floor)
    return start if meaning & QUALIFIER else word


@shared
def _is_threshold(text: Bytes, floor: int, colon: int) -> bool:
    """Whether `mAP@0.5` ends here, and a number goes on from it."""
    if (
        not is_a(peek_back(text, colon, floor), DIGIT)
        or at(text, colon + 1) > 0x39
        or at(text, colon + 1) < DOT
    ):
        return False
    dot = skip_back(text, colon, floor, DIGIT) - 1
    return (
        peek_back(text, dot + 1, floor) == DOT
        and peek_back(text, skip_back(text, dot, floor, DIGIT), floor) == _AT_SIGN
    )


@shared
def is_range(text: Bytes, floor: int, separator: int, stop: int, end: int) -> bool:
    """Whether the number that ends at `stop` is part of a key such as `mAP@0.5:0.95`."""
    following = peek(text, skip(text, stop, min(stop + 1, end), WHITE), end)
    return (following == COLON or following == EQUALS) and _is_threshold(text, floor, separator)


@large
def last_word(text: Bytes, stop: int, floor: int) -> tuple[int, int]:
    """The last word of the key that ends at `stop`, leaving out a bracketed unit; all of a quoted key."""
    floor = max(floor, stop - LONGEST_STRING)
    last = peek_back(text, stop, floor)
    if is_a(last, QUOTES):
        word = word_start(text, stop - 1, floor)
        while word > floor and at(text, word - 1) != last:
            word -= 1
        return (word if word > floor else stop - 1), stop - 1
    if last == CLOSE_ROUND or last == CLOSE_SQUARE:
        stop, depth = stop - 1, 1
        while stop > floor and depth:
            stop -= 1
            depth += 1 if at(text, stop) == last else 0
            depth -= 1 if at(text, stop) == (OPEN_ROUND if last == CLOSE_ROUND else OPEN_SQUARE) else 0
        stop -= 1 if peek_back(text, stop, floor) == SPACE else 0
    word = word_start(text, stop, floor)
    while word < stop and (at(text, word) == MINUS or at(text, word) == DOT):
        word += 1
    if peek_back(text, word, floor) == COLON and _is_threshold(text, floor, word - 1):
        word = word_start(text, word - 1, floor)
    return word, stop


@shared
def key_start(text: Bytes, word: int, meaning: int, floor: int, one_word: bool) -> int:
    """Where a key before `:` or `=` begins, given its last word; -1 if the words are prose."""
    if peek_back(text, word, floor) != SPACE or word - 1 == floor:
        return word
    if one_word and meaning & TIME_UNIT:  # NeMo's `train_step_timing in s=0.4`
        one_word = not word_before(text, word, floor)[1] & TOOK
    start = -1 if one_word else phrase_start(text, word, floor, _MOST_WORDS)
    return qualified(text, word, floor) if start < 0 and (one_word or meaning & RESULT) else start
