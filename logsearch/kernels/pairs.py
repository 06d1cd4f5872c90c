"""Numeric pairs: given a separator or a number, finds the key before it and the unit after it.

The kernels store keys as printed. Whether a key names a metric is decided on the host (`metric_names`).
"""

from __future__ import annotations

from logsearch.columns import ABSENT, LEVEL, PROGRESS, SAID_RANK, STEP
from logsearch.kernels.bits import at, literal
from logsearch.kernels.chars import (
    ALNUM,
    CLOSE_ROUND,
    CLOSE_SQUARE,
    COLON,
    COMMA,
    DIGIT,
    DOT,
    EQUALS,
    KEY,
    LETTER,
    MINUS,
    OPEN_ROUND,
    OPEN_SQUARE,
    PERCENT,
    PIPE,
    QUOTES,
    SLASH,
    SPACE,
    UNDERSCORE,
    WHITE,
    has,
    is_a,
    peek,
    peek_back,
    skip,
    skip_back,
    skip_to,
    whole,
)  # fmt: skip
from logsearch.kernels.keywords import (
    EPOCH_KEY,
    LEVEL_KEY,
    LEVEL_WORD,
    PER,
    RANK_KEY,
    STEP_KEY,
    TIME_KEY,
    TIME_UNIT,
    TOOK,
    UNIT,
    keyword,
)  # fmt: skip
from logsearch.kernels.number import read_number
from logsearch.kernels.row import LONGEST_STRING, Row, add_point, flag, get, intern, put_first
from logsearch.kernels.source import Bytes, shared
from logsearch.kernels.stamp import read_epoch, read_stamp

_MOST_KEY_WORDS = 6
_MOST_BARE_KEY_WORDS = 2  # before a value with no separator
_MOST_PHRASE_WORDS = 9  # before `in 3.2s`
_TENSOR = literal(b"tensor(")


@shared
def _unit(text: Bytes, stop: int, end: int) -> tuple[int, int, int]:
    """The unit after a number that ends at `stop`: its start, its end and its meaning (0 for none)."""
    start = stop + 1 if peek(text, stop, end) == SPACE else stop
    if peek(text, start, end) == PERCENT:
        return start, start + 1, UNIT
    if peek(text, start, end) == OPEN_ROUND:  # `441.5 (ms)`
        i = skip(text, start + 1, end, LETTER)
        meaning = keyword(text, start + 1, i) & (UNIT | TIME_UNIT) if peek(text, i, end) == CLOSE_ROUND else 0
        return start + 1, i, meaning
    word = i = start
    while True:
        i = skip(text, word, end, LETTER)
        if i == word or peek(text, i, end) != SLASH:
            break
        word = i + 1
    after = peek(text, i, end)
    if i == word or is_a(after, DIGIT) or after == UNDERSCORE:
        return stop, stop, 0
    if start > stop and (after == COLON or after == EQUALS):
        return stop, stop, 0  # the next key
    meaning = keyword(text, word, i) & (UNIT | TIME_UNIT)
    if word > start:  # a rate, unless it is the next key, as in `ms/batch 702`
        return start, i, UNIT if meaning or not is_a(peek(text, i + 1, end), DIGIT) else 0
    return start, i, meaning


@shared
def _continues(text: Bytes, stop: int, end: int) -> bool:
    """Whether a number is the start of a version, address, date, clock time, list, fraction or identifier."""
    after = peek(text, stop, end)
    if is_a(after, ALNUM) or after == UNDERSCORE:
        return True
    joins = after == DOT or after == MINUS or after == SLASH
    return is_a(
        peek(text, stop + 1, end), ALNUM if joins else DIGIT if after == COLON or after == COMMA else 0
    )


@shared
def _words_back(text: Bytes, start: int, floor: int, most: int) -> int:
    """Extends a key that starts at `start` over the words before it. Returns -1 past `most` words: prose."""
    for _ in range(most):
        if peek_back(text, start, floor) != SPACE:
            return start
        word = skip_back(text, start - 1, floor, KEY)
        if skip_to(text, word, start - 1, LETTER) == start - 1:
            return start
        start = word
    return -1


@shared
def _key(text: Bytes, floor: int, stop: int, one_word: bool) -> tuple[int, int, int]:
    """The key that ends at `stop`: its start (-1 for none), the start of its last word, and its end."""
    floor = max(floor, stop - LONGEST_STRING)
    last = peek_back(text, stop, floor)
    if is_a(last, QUOTES):
        start = stop - 1
        while start > floor and at(text, start - 1) != last:
            start -= 1
        return (start if floor < start < stop - 1 else -1), start, stop - 1
    word_end = stop
    if last == CLOSE_ROUND or last == CLOSE_SQUARE:  # a unit or a qualifier
        bracket = stop - 1
        while bracket > floor and at(text, bracket) != (OPEN_ROUND if last == CLOSE_ROUND else OPEN_SQUARE):
            bracket -= 1
        word_end = bracket - 1 if peek_back(text, bracket, floor) == SPACE else bracket
    word = skip_back(text, word_end, floor, KEY)
    word = skip_to(text, word, word_end, ALNUM) if peek(text, word, word_end) != UNDERSCORE else word
    if skip_to(text, word, word_end, LETTER) == word_end:
        return -1, word, stop
    return (word if one_word else _words_back(text, word, floor, _MOST_KEY_WORDS)), word, stop


@shared
def _is_step(text: Bytes, start: int, word: int, meaning: int) -> bool:
    """`validate step` names the step; `time per step` does not."""
    if not meaning & STEP_KEY:
        return False
    return word == start or not keyword(text, skip_back(text, word - 1, start, KEY), word - 1) & PER


@shared
def _position(text: Bytes, stop: int, end: int) -> int:
    """The end of a counter's `/ total`, if it has one."""
    if peek(text, stop, end) != SLASH:
        return stop
    return skip(text, skip(text, stop + 1, end, WHITE), end, DIGIT)


@shared
def _field(text: Bytes, meaning: int, i: int, end: int, row: Row) -> int:
    """A structured logger's time or level. Returns the end of the value, or `i`."""
    if meaning & TIME_KEY:
        stop = read_stamp(text, i, end, row)
        return stop if stop > i else read_epoch(text, i, end, row)
    stop = skip(text, i, end, LETTER)
    level = keyword(text, i, stop)
    if not meaning & LEVEL_KEY or not level & LEVEL_WORD:
        return i
    put_first(row, LEVEL, level & 255)
    return stop


@shared
def read_pair(text: Bytes, floor: int, separator: int, i: int, end: int, row: Row) -> int:
    """`key: value` or `key=value`, with the value at `i`. Returns the value's end, or -1 if it is no number.

    The key starts no earlier than `floor`.
    """
    quoted = is_a(peek(text, i, end), QUOTES)
    listed = (
        at(text, separator) == EQUALS and peek(text, i, end) == OPEN_SQUARE
    )  # DeepSpeed's `lr=[1e-05, 1e-05]`
    i += 1 if quoted or listed else 7 if has(text, i, end, _TENSOR) else 0
    value, stop, integer = read_number(text, i, end, row)
    key_end = skip_back(text, separator, floor, WHITE)
    if stop == i and not (quoted or at(text, separator) == EQUALS):
        return -1
    start, word, key_end = _key(text, floor, key_end, at(text, separator) == EQUALS and key_end == separator)
    if start < 0:
        return -1
    meaning = keyword(text, word, key_end)
    if meaning & (TIME_KEY | LEVEL_KEY):
        after = _field(text, meaning, i, end, row)
        if after > i:
            return after
    if stop == i or (listed and integer):
        return -1
    unit, unit_end, kind = _unit(text, stop, end)
    if integer and not kind and _is_step(text, start, word, meaning):
        put_first(row, STEP, _counted(text, i, stop))
        return _position(text, stop, end)
    if meaning & EPOCH_KEY:
        flag(row, PROGRESS)
        stop = _position(text, stop, end)
    elif integer and meaning & RANK_KEY and word == start:
        put_first(row, SAID_RANK, whole(text, i, end)[0])
        return stop
    if not kind:
        unit = unit_end = stop
    if _continues(text, unit_end, end) or (quoted and not is_a(peek(text, unit_end, end), QUOTES)):
        return -1
    add_point(row, intern(text, start, key_end, row), intern(text, unit, unit_end, row), value)
    return unit_end + 1 if quoted else unit_end


@shared
def _counted(text: Bytes, i: int, stop: int) -> int:
    """A step, which may have thousands separators; ABSENT if it is signed or too large."""
    count, i = whole(text, i, stop)
    while i < stop and 0 <= count < 2_000_000:
        group, i = whole(text, i + 1, stop)
        count = count * 1000 + group
    return count if i == stop else ABSENT


@shared
def read_bare(text: Bytes, floor: int, i: int, end: int, row: Row) -> int:
    """A number at `i` after white space: `| loss 3.05 |`, `step 20`, `MA 16.2 GB`, `loaded in 3.2s`.

    Returns the value's end, or -1 if it is no number.
    """
    key_end = skip_back(text, i, floor, WHITE)
    word = skip_back(text, key_end, max(floor, key_end - LONGEST_STRING), KEY)
    value, stop, integer = read_number(text, i, end, row)
    if stop == i:
        return -1
    unit, unit_end, kind = _unit(text, stop, end)
    if not kind:
        unit = unit_end = stop
    meaning = keyword(text, word, key_end)
    if integer and not kind and meaning & (STEP_KEY | EPOCH_KEY):
        unit = unit_end = _position(text, stop, end)
    if _continues(text, unit_end, end):
        return -1
    if not is_a(peek(text, word, key_end), LETTER):
        return unit_end
    if integer and not kind and _is_step(text, floor, word, meaning):
        put_first(row, STEP, _counted(text, i, stop))
        return unit_end
    if meaning & EPOCH_KEY:
        flag(row, PROGRESS)
        start = word
    elif meaning & TOOK:
        key_end = skip_back(text, word, floor, WHITE)
        word = skip_back(text, key_end, floor, KEY)
        start = (
            _words_back(text, word, floor, _MOST_PHRASE_WORDS) if kind & TIME_UNIT and word < key_end else -1
        )
    else:
        # With no separator, only a field of its own is a pair: a short key, and no more prose after the value.
        start = _words_back(text, word, floor, _MOST_BARE_KEY_WORDS)
        fenced = peek_back(text, skip_back(text, start, floor, WHITE), floor) == PIPE
        after = skip(text, unit_end + 1, end, KEY)
        prose = peek(text, unit_end, end) == SPACE and after > unit_end + 1 and get(row, STEP) == ABSENT
        if (integer and not kind and not fenced) or (prose and not is_a(peek(text, after + 1, end), DIGIT)):
            start = -1
    if start >= 0:
        add_point(row, intern(text, start, key_end, row), intern(text, unit, unit_end, row), value)
    return unit_end
