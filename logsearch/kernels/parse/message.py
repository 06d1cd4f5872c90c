"""Reads a message, hopping from one digit or separator to the next."""

from __future__ import annotations

from logsearch.columns import (
    ABSENT,
    BAR_NAME,
    LEVEL,
    MINUTE,
    POINTS,
    PROGRESS,
    STEP,
)
from logsearch.kernels.parse.bars import read_bar, read_bracketed
from logsearch.kernels.parse.braces import lists_dicts, note_brace_line, note_braces
from logsearch.kernels.parse.guards import (
    Number,
    number_at,
    read_time,
    type_name,
)
from logsearch.kernels.parse.keys import last_word, word_end
from logsearch.kernels.parse.keywords import (
    CONSTANT,
    LEVEL_KEY,
    LEVEL_WORD,
    MONTH,
    TIME_KEY,
    WEEKDAY,
    WRAPPER,
    keyword,
)
from logsearch.kernels.parse.mlperf import MARKER, read_mlperf
from logsearch.kernels.parse.nccl import is_nccl_prefix, read_nccl
from logsearch.kernels.parse.number import is_special, starts_number
from logsearch.kernels.parse.pairs import read_pair
from logsearch.kernels.parse.positions import NO_SEPARATOR, is_glued_counter, read_unnamed
from logsearch.kernels.parse.row import STAMP, Row, flag, get, put, put_first
from logsearch.kernels.parse.shapes import (
    DUMP,
    Counts,
    is_argument,
    is_assignment,
    is_long_dump,
    is_raised,
    is_unreadable,
    judge,
)
from logsearch.kernels.runtime.bits import (
    LOWER,
    ONES,
    at,
    between,
    equal,
    first_one,
    literal,
    look,
    plus,
)
from logsearch.kernels.runtime.source import Bytes, shared
from logsearch.kernels.runtime.wide import find_far
from logsearch.kernels.text.chars import (  # fmt: skip
    ALNUM,
    CLOSE_CURLY,
    CLOSE_ROUND,
    CLOSE_SQUARE,
    COLON,
    COMMA,
    DIGIT,
    DOT,
    EQUALS,
    GREATER,
    HEADER_MARK,
    KEY,
    LETTER,
    MINUS,
    NAME,
    OPEN_CURLY,
    OPEN_ROUND,
    OPEN_SQUARE,
    PERCENT,
    PLUS,
    QUOTES,
    SLASH,
    SPACE,
    WHITE,
    ZERO,
    find,
    had,
    has,
    is_a,
    peek,
    peek_back,
    skip,
    skip_back,
    skip_to,
)

_PASSED = -1
_TEXT, _EMPTY = 1 << 40, 1 << 41  # beyond the bits of any meaning
_MOST_MISSES = 8  # numbers in a row that mean nothing. After them, only separators are looked for.
_WATCH = 40  # a `nan` with no separator is looked for this far after the start, or after another such pair
_TEE = literal(b"[rank")


@shared
def _next_mark(text: Bytes, i: int, end: int, lowest: int, watch: int) -> int:
    """The next byte from `lowest` to `=` or, before `watch`, a word that may be `nan` or `inf`; else `end`."""
    while i < end:
        eight = look(text, i, end)
        found = between(eight, lowest, EQUALS)
        if i < watch:
            # Words whose third letter is `n` or `f`, which differ in one bit, are checked in full.
            third = equal(look(text, i + 3, end) | LOWER | 0x08 * ONES, 0x6E) & equal(eight, SPACE)
            third &= ~found & plus(found, -1)
            while third:
                word = i + (first_one(third) >> 3) + 1
                if is_special(look(text, word, end)):
                    return word
                third &= plus(third, -1)
        if found:
            return i + (first_one(found) >> 3)
        i += 8
    return end


@shared
def _is_key(text: Bytes, i: int, end: int) -> bool:
    """Whether another pair follows a slash, as in DeepSpeed's `epoch=0/micro_step=8/global_step=2`."""
    return is_a(peek(text, i, end), LETTER) and peek(text, skip(text, i, end, NAME), end) == EQUALS


@shared
def _text_value(text: Bytes, floor: int, separator: int, i: int, stop: int, end: int, row: Row) -> int:
    """The meaning of a value that is a word. A structured logger's level or date is noted."""
    called = peek(text, stop, end) == OPEN_ROUND
    meaning = type_name(text, i, stop, row) if called else keyword(text, i, stop)
    if meaning & (LEVEL_WORD | MONTH | WEEKDAY) and (
        at(text, separator) == EQUALS or is_a(at(text, i - 1), QUOTES)
    ):
        word, word_stop = last_word(text, skip_back(text, separator, floor, WHITE), floor)
        key = keyword(text, word, word_stop)
        if meaning & LEVEL_WORD and key & LEVEL_KEY:
            put_first(row, LEVEL, meaning & 255)
        elif key & TIME_KEY:
            read_time(text, i, end, STAMP, MINUTE, row)
    return meaning


@shared
def _glued_prefix(text: Bytes, body: int, colon: int) -> int:
    """The start of a `[rank3]:` that ends at this colon within a message, or -1."""
    digits = skip_back(text, colon - 1, body, DIGIT)
    return digits - 5 if body + 5 < digits < colon - 1 and had(text, digits, body, _TEE) else -1


@shared
def _taken_over(text: Bytes, body: int, floor: int, i: int, end: int, counts: Counts, row: Row) -> int:
    """Where to go on, if the separator at `i` shows a message of another kind; else -1."""
    after = peek(text, i + 1, end)
    if at(text, i) == EQUALS:
        if counts[0] >= 4 or not is_argument(text, body, i):
            return -1
        flag(row, DUMP if get(row, STEP) == ABSENT else 0)
    elif after == COLON and has(text, i, end, MARKER):
        return read_mlperf(text, i, end, row)
    elif is_a(after, DIGIT) and is_nccl_prefix(text, i, end):
        read_nccl(text, floor, i, end, row)
    elif counts[3] or not is_raised(text, body, i, row):
        return -1
    return end


@shared
def _value_start(text: Bytes, separator: int, end: int) -> tuple[int, int]:
    """Where the value after a separator starts, and the bracket that closes it, or 0. Of a list only `loss: [0.5]` and
    `lr=[1e-05, 1e-05]` are read: for any other, the second is _PASSED, and the first is where to go on."""
    i = skip(text, separator + (2 if peek(text, separator + 1, end) == GREATER else 1), end, WHITE)
    if peek(text, i, end) != OPEN_SQUARE:
        return i + (1 if is_a(peek(text, i, end), QUOTES) else 0), 0
    stop = skip(text, i + 1, end, DIGIT)
    after, colon = peek(text, stop, end), at(text, separator) == COLON
    if (
        stop == i + 1
        or after == SLASH
        or after == CLOSE_SQUARE
        or (colon and after != DOT and after != COMMA)
    ):
        return i, _PASSED
    close = find(text, stop, end, CLOSE_SQUARE)
    if after == COMMA or (colon and skip_to(text, stop, close, WHITE | HEADER_MARK) < close):
        return close, _PASSED
    return i + 1, CLOSE_SQUARE


@shared
def _after_separator(text: Bytes, floor: int, separator: int, end: int, row: Row) -> tuple[int, int, int]:
    """As `_value_start`, but a word is passed too, and then comes its meaning, with _TEXT set."""
    i, closer = _value_start(text, separator, end)
    if closer == _PASSED or starts_number(text, i, end):
        return i, closer, 0
    stop = word_end(text, i, end)
    meaning = _text_value(text, floor, separator, i, stop, end, row)
    if meaning & WRAPPER and peek(text, stop, end) == OPEN_ROUND:
        return stop + (2 if peek(text, stop + 1, end) == OPEN_SQUARE else 1), CLOSE_ROUND, 0
    return stop, _PASSED, meaning | (_TEXT if stop > i else _EMPTY)


@shared
def _counter_end(
    text: Bytes, body: int, floor: int, separator: int, number: Number, end: int, row: Row
) -> int:
    """The end of a progress bar or of a position in brackets that starts with this number; else -1."""
    i, stop, integer = number
    done, after = -1, peek(text, stop, end)
    if integer and (after == PERCENT or after == SLASH or after == 0x69):
        done = read_bar(text, body, i, stop, end, row)
    if integer and done < 0 and separator < 0 and (after == SLASH or after == CLOSE_SQUARE or after == MINUS):
        bracket = skip_back(text, i, floor, WHITE)
        if peek_back(text, bracket, floor) == OPEN_SQUARE:
            done = read_bracketed(text, floor, bracket - 1, i, end, row)
    if integer and done < 0 and (separator < 0 or separator == floor) and (after == SLASH or after == SPACE):
        done = read_unnamed(text, body, floor, number, end, row)
    return done


@shared
def _pair_end(text: Bytes, body: int, floor: int, separator: int, number: Number, end: int, row: Row) -> int:
    stop = number[1]
    joined = peek(text, stop, end) == SLASH and separator >= 0 and at(text, separator) == EQUALS
    joined = joined and _is_key(text, stop + 1, end)
    done = read_pair(text, body, floor, separator, number, stop if joined else end, row)
    return done + 1 if joined and done >= 0 else done


@shared
def read_message(text: Bytes, body: int, end: int, row: Row) -> int:
    """Returns where another record is glued on, or `end`. No key begins before `floor`."""
    i = first = skip(text, body, end, WHITE)
    if i >= end or is_unreadable(text, i, end, row):
        return end
    floor, watch, resume = body, i + _WATCH, end
    pairs = texts = constants = fractions = misses = depth = 0
    brace = -1  # it is looked for once a pair needs it
    while resume == end:
        i = _next_mark(text, i, end, ZERO if misses < _MOST_MISSES else COLON, watch)
        if i >= end:
            break
        mark, before, separator, closer = at(text, i), peek_back(text, i, body), NO_SEPARATOR, 0
        if mark == COLON or mark == EQUALS:
            done = _taken_over(text, body, floor, i, end, (pairs, texts, constants, fractions), row)
            if done >= 0:
                return done
            if mark == COLON and before == CLOSE_SQUARE and _glued_prefix(text, body, i) >= 0:
                resume = _glued_prefix(text, body, i)
                break
            separator, pairs = i, pairs + 1
            i, closer, meaning = _after_separator(text, floor, separator, end, row)
            texts += 1 if meaning & _TEXT else 0
            if meaning & CONSTANT:
                constants, floor = constants + 1, i
            if meaning and is_long_dump((pairs, texts, constants, fractions), row):
                flag(row, DUMP)
                return end
            if closer == _PASSED:
                continue
        elif not is_a(mark, ALNUM):
            i += 1
            continue
        elif (before == MINUS or before == PLUS) and is_a(peek_back(text, i - 1, body), WHITE):
            i -= 1
        elif is_a(before, KEY) and not is_glued_counter(text, first, i):
            i, misses = word_end(text, i, end), misses + 1
            continue
        number, points = number_at(text, i, end, row), get(row, POINTS)
        done = _counter_end(text, body, floor, separator, number, end, row)
        if done < 0 and number[1] > i and (separator >= 0 or i == first or before != DOT):
            if pairs == 1 and separator >= 0 and is_assignment(text, body, separator, number, end, row):
                break
            if brace < 0 <= separator:
                brace = find_far(text, first, end, OPEN_CURLY)
            if brace < i and separator >= 0:
                brace, depth = note_braces(text, body, brace, depth, i, end, row)
                points = get(row, POINTS)
            done = _pair_end(text, body, floor, separator, number, end, row)
            fractions += 1 if get(row, POINTS) > points and not number[2] else 0
        if done < 0:
            i, misses = word_end(text, max(number[1], i + 1), end), misses + 1
            continue
        watch = done + _WATCH if separator < 0 or number[2] else watch
        floor = i = find(text, done, min(done + 200, end), closer) if closer else done
        misses = 0
        if peek(text, i, end) == CLOSE_SQUARE and get(row, BAR_NAME) != ABSENT:
            resume = i + 1
    judge(text, body, first, resume, (pairs, texts, constants, fractions), row)
    if get(row, STEP) != ABSENT and lists_dicts(text, first, resume):
        put(row, STEP, ABSENT)
        flag(row, PROGRESS)
    if at(text, first) == CLOSE_CURLY or at(text, end - 1) == OPEN_CURLY:
        note_brace_line(text, body, first, end, row)
    return resume
