"""What the shape of a message tells: whether it is a dump of settings, a traceback or a measurement."""

from __future__ import annotations

from logsearch import columns
from logsearch.columns import (
    ABSENT,
    BAR,
    BAR_NAME,
    FLAGS,
    INDENTED,
    LEVEL,
    MINUTE,
    NO_POINTS,
    POINTS,
    PROGRESS,
    SAID_RANK,
    SETTING,
    STEP,
    TABLE,
    Mark,
)
from logsearch.kernels.parse.guards import Number, is_zero
from logsearch.kernels.parse.keys import word_start
from logsearch.kernels.parse.keywords import (
    COUNTER_KEY,
    EPOCH_KEY,
    EVALUATION,
    RESULT,
    STEP_KEY,
    TRAINING,
    keyword,
)
from logsearch.kernels.parse.phrases import title
from logsearch.kernels.parse.positions import note_leading
from logsearch.kernels.parse.row import NO_UNIT, Row, add_point, flag, followed, get, put, put_first, span
from logsearch.kernels.runtime.bits import at, begins, equal, first_one, literal, look, shift_down
from logsearch.kernels.runtime.source import Bytes, large, shared
from logsearch.kernels.text.chars import (  # fmt: skip
    ALNUM,
    CLOSE_SQUARE,
    COLON,
    COMMA,
    DOT,
    EQUALS,
    KEY,
    LETTER,
    MINUS,
    OPEN_CURLY,
    OPEN_ROUND,
    PLUS,
    QUOTES,
    SPACE,
    TAB,
    WHITE,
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

DUMP = SETTING | NO_POINTS

Counts = tuple[int, int, int, int]
"""(pairs, those whose value is no number, those whose value is a constant such as None, fractional values)"""

_WARNING, _ERROR, _EXCEPTION = literal(b"Warning"), literal(b"Error"), literal(b"xception")
_TRACEBACK, _MOST_RECENT, _FILE = literal(b"Tracebac"), literal(b" (most r"), literal(b'File "')
_LEADER, _BULLET, _CELL, _OPTION = literal(b" ..."), literal(b"- "), literal(b"| "), literal(b"--")
_MOST_MEMBERS = 4  # on one line of a dict
_STEP, _MEMBER = Mark.STEP, Mark.MEMBER
_LONGEST_TITLE, _LONGEST_HEADING = 80, 100
_FARTHEST_LEADER = 160
_ENOUGH_CONSTANTS, _ENOUGH_TEXTS = 8, 12


@shared
def is_unreadable(text: Bytes, first: int, end: int, row: Row) -> bool:
    """Whether the message is a traceback's line or a shell's trace, which hold no measurement."""
    eight = look(text, first, end)
    if begins(eight, _TRACEBACK) and has(text, first + 9, end, _MOST_RECENT):
        put_first(row, LEVEL, columns.ERROR)
    elif begins(eight, _FILE):
        flag(row, NO_POINTS)
    elif eight & 255 == PLUS:
        flag(row, DUMP)
    else:
        return False
    return True


@shared
def is_raised(text: Bytes, body: int, colon: int, row: Row) -> bool:
    """Whether a Python warning or exception is named before this colon. It then gives the level."""
    last = peek_back(text, colon, body)
    if last == 0x67 and had(text, colon, body, _WARNING):
        put_first(row, LEVEL, columns.WARNING)
        return True
    error = last == 0x72 and had(text, colon, body, _ERROR) and is_a(peek_back(text, colon - 5, body), ALNUM)
    if error or (last == 0x6E and had(text, colon, body, _EXCEPTION)):
        put_first(row, LEVEL, columns.ERROR)
        return True
    return False


@shared
def is_argument(text: Bytes, body: int, equals: int) -> bool:
    """Whether this is the `=` of `--lr=1` or `Namespace(lr=1`. `Output(loss=1` is a result."""
    word = word_start(text, equals, body)
    if has(text, word, equals, _OPTION):
        return True
    called = peek_back(text, word, body) == OPEN_ROUND and is_a(peek_back(text, word - 1, body), ALNUM)
    return called and not keyword(text, word, equals) & (STEP_KEY | EPOCH_KEY | RESULT)


@shared
def is_assignment(text: Bytes, body: int, separator: int, number: Number, end: int, row: Row) -> bool:
    """Whether a message's first pair is source code: `loss = 0`, `t = 1e3 * (...)`.

    `step = 100` is none unless it is indented, as a traceback's code is.
    """
    if at(text, separator) != EQUALS or at(text, separator + 1) != SPACE:
        return False
    i = skip(text, number[1], end, WHITE)
    after = peek(text, i, end)
    if after == 0x2A or after == 0x2F or after == PLUS or after == 0x23:  # `*`, `/`, `+` or `#`
        return peek(text, i + 1, end) == SPACE
    if i == end and keyword(text, body, skip_back(text, separator, body, WHITE)) & STEP_KEY:
        return False
    alone = i == end or (after == MINUS and not is_a(peek(text, i + 2, end), ALNUM))
    return alone and (number[2] or is_zero(text, number, row))


@shared
def is_long_dump(counts: Counts, row: Row) -> bool:
    """Whether so much of the message is settings that the rest need not be read."""
    many = counts[2] >= _ENOUGH_CONSTANTS or (counts[1] >= _ENOUGH_TEXTS and counts[1] > 2 * get(row, POINTS))
    return many and get(row, STEP) == ABSENT and not get(row, FLAGS) & PROGRESS


@shared
def _has_leader(text: Bytes, first: int, end: int) -> bool:
    """`lr ........ 0.1`"""
    i = first
    while i < min(first + _FARTHEST_LEADER, end):
        dots = equal(look(text, i, end), DOT)
        dots &= shift_down(dots, 8)
        if dots and has(text, max(i + (first_one(dots) >> 3) - 1, first), end, _LEADER):
            return True
        i += 7
    return False


@shared
def _is_part_of_dump(text: Bytes, body: int, first: int, end: int, pairs: int) -> bool:
    eight, last = look(text, first, end), at(text, end - 1)
    if last == OPEN_CURLY or last == OPEN_ROUND:
        return True
    if last == COMMA and (pairs == 1 or (first > body + 1 and eight & 255 != OPEN_CURLY)):
        return True
    if begins(eight, _CELL):  # of a Markdown table
        return is_a(peek(text, skip(text, first + 1, end, WHITE), end), QUOTES)
    if is_a(eight & 255, QUOTES) and first > body and find(text, first, end, OPEN_CURLY) == end:
        return True
    return (first > body + 1 and begins(eight, _BULLET)) or _has_leader(text, first, end)


@shared
def _names_result(text: Bytes, first: int, end: int) -> bool:
    """`eval_loss=0.5,`, which is a result even in a call of many lines."""
    start = skip_to(text, first, end, LETTER)
    if not keyword(text, start, skip(text, start, end, LETTER)) & (EVALUATION | TRAINING):
        return False
    stop = skip(text, start, end, KEY)
    return keyword(text, skip_back(text, stop, start, LETTER), stop) & RESULT != 0


@shared
def _is_member(text: Bytes, first: int, end: int, pairs: int) -> bool:
    """Whether the message is one line of a dict, which may be one of results."""
    i = first + 1 if at(text, first) == OPEN_CURLY else first
    return 0 < pairs <= (_MOST_MEMBERS if i == first else 2) and is_a(peek(text, i, end), QUOTES)


@shared
def _note_member(row: Row) -> None:
    """Its step is a mere point, until the other lines show what the dict is."""
    if get(row, STEP) != ABSENT:
        add_point(row, _STEP, NO_UNIT, followed(get(row, STEP), row[2])[0])
    put(row, STEP, ABSENT)
    put(row, SAID_RANK, ABSENT)
    put(row, TABLE, _MEMBER)
    put(row, FLAGS, get(row, FLAGS) & ~PROGRESS | SETTING)


@shared
def _is_heading(text: Bytes, first: int, end: int, pairs: int) -> bool:
    """Whether a counter is all that the message says: `[batch=3/90]:` or `-- Round 3 --`."""
    if pairs <= 2 and at(text, end - 1) == COLON and at(text, end - 2) == CLOSE_SQUARE:
        return True
    word = skip_to(text, first, end, ALNUM)
    stop = skip(text, word, end, LETTER)
    return (
        pairs == 0
        and keyword(text, word, stop) & COUNTER_KEY != 0
        and skip_to(text, stop, end, LETTER) == end
    )


@large
def judge(text: Bytes, body: int, first: int, end: int, counts: Counts, row: Row) -> None:
    """Settles the step and the flags, once the message that starts at `first` has been read."""
    pairs, _, constants, fractions = counts
    drawn, points = get(row, BAR_NAME) != ABSENT, get(row, POINTS)
    phase = phase_end = end
    if points > 1 if drawn else (points > 0 or end < first + _LONGEST_HEADING):
        phase, phase_end = title(text, first, min(first + _LONGEST_TITLE, end))
        put_first(row, TABLE, span(phase, phase_end, row) if phase < phase_end else ABSENT)
    if get(row, BAR) != ABSENT and not drawn:
        evaluates = phase < min(phase_end, followed(get(row, BAR), row[2])[0])
        if (fractions or _is_heading(text, first, end, pairs)) and not evaluates:
            put_first(row, STEP, get(row, BAR))
        flag(row, PROGRESS if fractions else 0)
    if max(pairs, points) == 1 and (first > body + 1 or at(text, body) == TAB) and not drawn:
        logged = get(row, MINUTE) != ABSENT or get(row, LEVEL) != ABSENT  # loggers pad their fields
        flag(row, 0 if logged or (get(row, STEP) != ABSENT and (points > 0 or pairs == 0)) else INDENTED)
    if drawn:
        flag(row, PROGRESS if points > 1 else 0)
    elif get(row, STEP) != ABSENT and points > 0:
        return
    elif get(row, FLAGS) & PROGRESS and points > 1 and fractions and constants < 2:
        return
    elif _is_part_of_dump(text, body, first, end, pairs) or (constants >= 2 and constants * 8 >= pairs):
        if _is_member(text, first, end, pairs):
            _note_member(row)
        elif pairs == 1 and fractions and _names_result(text, first, end):
            flag(row, SETTING)
        else:
            flag(row, DUMP if get(row, STEP) == ABSENT or pairs == 1 else 0)
    else:
        put(row, FLAGS, get(row, FLAGS) & ~PROGRESS | (SETTING if pairs else 0))
        if fractions and get(row, STEP) == ABSENT:
            note_leading(text, first, end, row)
