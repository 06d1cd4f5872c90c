"""Numeric pairs: what a number is, given the words before it and the unit after it.

The kernels store keys as printed. Whether a key names a metric is decided on the host (`metric_names`).
"""

from __future__ import annotations

from logsearch.columns import (
    ABSENT,
    FLAGS,
    GROUP_RANK,
    MINUTE,
    POINTS,
    PROGRESS,
    SAID_RANK,
    STEP,
    TABLE,
    Mark,
)
from logsearch.kernels.parse.guards import (
    Number,
    counted,
    numeral,
    read_time,
    type_name,
)
from logsearch.kernels.parse.keys import (  # fmt: skip
    has_letter,
    is_identifier,
    is_range,
    key_start,
    last_word,
    phrase_start,
    qualified,
    word_before,
    word_start,
)
from logsearch.kernels.parse.keywords import (  # fmt: skip
    COUNTER_KEY,
    EPOCH_KEY,
    FILLER,
    LINK,
    NOT_STEP,
    RANK_KEY,
    RESULT,
    STEP_KEY,
    TIME_KEY,
    TIME_UNIT,
    TOOK,
    TRAINING,
    UNIT,
    WRAPPER,
    keyword,
)
from logsearch.kernels.parse.phrases import note_phase, read_fraction, read_share, subject, trailing_key
from logsearch.kernels.parse.positions import NO_SEPARATOR, read_pass, read_position, total_after
from logsearch.kernels.parse.row import (
    EPOCH,
    LONGEST_STRING,
    STAMP,
    Row,
    add_point,
    flag,
    get,
    put,
    put_first,
    span,
)
from logsearch.kernels.parse.structured import read_structured
from logsearch.kernels.parse.units import DURATION, RATE, continues, mixed_duration_end, unit_after
from logsearch.kernels.runtime.bits import LOWER, at, begins, literal, look
from logsearch.kernels.runtime.source import Bytes, large, shared
from logsearch.kernels.text.chars import (  # fmt: skip
    CLOSE_SQUARE,
    COLON,
    COMMA,
    DIGIT,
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
    WHITE,
    ZERO,
    find,
    find_between,  # fmt: skip
    had,
    is_a,
    peek,
    peek_back,
    skip,
    skip_back,
)

Word = tuple[int, int, int]
"""(start, end, meaning)"""
Unit = tuple[int, int, int]
"""(start, end, kind)"""

_MOST_BARE_WORDS = 3
_LONGEST_NEXT_KEY, _LONGEST_ASIDE = 24, 80
_MOST_PHRASE_WORDS = 9  # before `in 3.2s`
_GLOBAL_STEP, _NUM_UPDATES, _THEIR_SIZE = literal(b"bal_step"), literal(b"_updates"), len("global_step")
_HEADING_END, _SOURCE = literal(b") |"), literal(b".cpp:")
_UPRIGHT, _NUMBER_SIGN = literal("│".encode()), 0x23
_ARROW, _LORA, _ALPHA, _ADAPTER = literal(b"->"), literal(b"lora"), literal(b"alpha"), literal(b"adapter")
_QLORA, _LOW_RANK, _TIME, _MEMBER = literal(b"qlora"), literal(b"low"), Mark.TIME, Mark.MEMBER
_WATCHDOG, _NCCL, _PROCESS = literal(b"] Watchd"), literal(b"] NCCL"), literal(b"] Proces")


@shared
def _meaning(text: Bytes, word: int, stop: int, fraction: bool) -> int:
    """That of a key's last word. `trainer/global_step` and `valid_num_updates` are steps too.

    Where the value is a `fraction`, the key may be one as well: `step/max_steps`.
    """
    slash = find(text, word, stop, SLASH) if fraction else stop
    if slash < stop and keyword(text, word, slash) & STEP_KEY:
        return keyword(text, word, slash)
    tail = stop - _THEIR_SIZE
    if tail > word + 5:
        eight = look(text, stop - 8, stop)
        if (begins(eight, _GLOBAL_STEP) and at(text, tail - 1) == SLASH) or (
            begins(eight, _NUM_UPDATES) and tail == word + 6
        ):
            word = tail
    return keyword(text, word, stop)


@shared
def _rank(text: Bytes, body: int, word: int, number: Number, end: int, row: Row) -> None:
    """`[Rank 3]`. ProcessGroupNCCL prints the rank within a group that way."""
    eight = look(text, number[1], end)
    if eight & 255 == CLOSE_SQUARE:
        source = skip_back(text, number[0] - 8, row[2], DIGIT)
        grouped = peek_back(text, word, body) != OPEN_SQUARE or had(text, source, row[2], _SOURCE)
        grouped = grouped or begins(eight, _WATCHDOG) or begins(eight, _NCCL) or begins(eight, _PROCESS)
        put_first(row, GROUP_RANK if grouped else SAID_RANK, counted(text, number, row))


@shared
def _is_about_adapters(text: Bytes, body: int, word: int, end: int) -> bool:
    """Whether a `rank` at `word` is that of a matrix."""
    for i in range(max(body, word - _LONGEST_ASIDE), min(end, word + _LONGEST_ASIDE)):
        eight = look(text, i, end) | LOWER
        if not is_a(peek_back(text, i, body), LETTER) or begins(look(text, i - 1, end) | LOWER, _QLORA):
            if (
                begins(eight, _LORA)
                or begins(eight, _ADAPTER)
                or (i == word - 4 and begins(eight, _LOW_RANK))
            ):
                return True
            if begins(eight, _ALPHA) and word < i < word + _LONGEST_NEXT_KEY:
                return True
    return False


@shared
def _duration_key(text: Bytes, floor: int, word: int, stop: int) -> tuple[int, int]:
    """The phrase before `in 3.2s` or `took 3.2s`, less a path or an identifier at its end."""
    last = word_before(text, word, floor)[0]
    if last < word and is_identifier(text, last, word - 1):
        word, stop = last, word
        last = word_before(text, word, floor)[0]
    if not has_letter(text, last, word):
        return (word if stop >= word + 4 else -1), stop
    return phrase_start(text, last, floor, _MOST_PHRASE_WORDS), word - 1


@shared
def _bare_key(
    text: Bytes, floor: int, word: int, meaning: int, plain: bool, stop: int, end: int, row: Row
) -> int:
    """With no separator, only a field of its own is a pair: a short key, and no prose after the value.

    A `plain` number is one that prose is full of: whole and without a unit, or `nan`.
    """
    start = phrase_start(text, word, floor, _MOST_BARE_WORDS)
    if meaning & RESULT:
        return start if start >= 0 else qualified(text, word, floor)
    if start < 0:
        return -1
    among_others = get(row, POINTS) > 0 or get(row, STEP) != ABSENT
    before = skip_back(text, start, floor, WHITE)
    if plain and peek_back(text, before, floor) != PIPE:
        if not (among_others and start == word and before <= floor + 1):
            return -1
    if peek(text, stop, end) == SPACE and is_a(peek(text, stop + 1, end), LETTER):
        if plain and start < word:
            return -1
        reach = min(stop + _LONGEST_NEXT_KEY, end)  # words may follow only as the key of another pair
        if find_between(text, stop, reach, ZERO, EQUALS) == reach and (plain or not among_others):
            return -1
    return start


@shared
def _heading_unit(text: Bytes, body: int, start: int) -> tuple[int, int]:
    """The unit that Megatron puts before all the fields of a record: `time (ms) | forward: 3.1 | ...`."""
    close = find(text, body, start, PIPE) - 2
    unit = word_start(text, close, body)
    if unit > body and begins(look(text, close, start), _HEADING_END) and at(text, unit - 1) == OPEN_ROUND:
        if keyword(text, unit, close) & (UNIT | TIME_UNIT):
            return unit, close
    return 0, 0


@shared
def _rule_start(text: Bytes, stop: int, floor: int) -> int:
    """Where a `|` or `│` that ends at `stop` begins, or -1."""
    if peek_back(text, stop, floor) == PIPE:
        return stop - 1
    return stop - 3 if had(text, stop, floor, _UPRIGHT) else -1


@shared
def _cell_end(text: Bytes, body: int, rule_end: int, stop: int, end: int) -> int:
    """The end of the key in a table's row of two cells, `| loss | 0.5 |`, given the middle rule's; else -1."""
    rule = _rule_start(text, rule_end, body)
    if rule < 0:
        return -1
    key_end, last = skip_back(text, rule, body, WHITE), skip(text, unit_after(text, stop, end)[1], end, WHITE)
    key = skip_back(text, key_end, body, KEY | WHITE)
    first = _rule_start(text, key, body)
    framed = first >= 0 and skip(text, body, first, WHITE) == first and _rule_start(text, end, stop) == last
    return key_end if (framed or (key == body and last == end)) and has_letter(text, key, key_end) else -1


@shared
def _key_end(
    text: Bytes, body: int, floor: int, separator: int, number: Number, end: int, row: Row
) -> tuple[int, int]:
    """Where the key before a number would end, and the separator, which for an unusual one is that same place."""
    i, stop, integer = number
    if separator != NO_SEPARATOR:
        return skip_back(text, separator, floor, WHITE), separator
    key_end = skip_back(text, i, floor, WHITE)
    last = peek_back(text, key_end, floor)
    if last == _NUMBER_SIGN:  # `Step #20`
        return skip_back(text, key_end - 1, floor, WHITE), separator
    if is_a(last, LETTER):  # `Epoch number 3`
        word = word_start(text, key_end, floor) if integer else key_end
        filled = keyword(text, word, key_end) & FILLER and word_before(text, word, floor)[1] & (
            EPOCH_KEY | STEP_KEY
        )
        return (word - 1 if filled else key_end), separator
    if last == OPEN_ROUND and key_end == i:  # `loss tensor(0.5)`
        word = word_start(text, i - 1, floor)
        wrapped = type_name(text, word, i - 1, row) & WRAPPER
        return (skip_back(text, word, floor, WHITE) if wrapped else key_end), separator
    if last == COMMA and is_a(peek_back(text, key_end - 1, floor), QUOTES):  # `('loss', 0.5)`
        paired = peek_back(text, last_word(text, key_end - 1, floor)[0] - 1, floor) == OPEN_ROUND
        return (key_end - 1, key_end - 1) if paired and not integer else (key_end, separator)
    if (last == MINUS or had(text, key_end, floor, _ARROW)) and not integer:  # `loss - 0.5`
        word_stop = skip_back(text, key_end - (1 if last == MINUS else 2), floor, WHITE)
        named = keyword(text, skip_back(text, word_stop, floor, LETTER), word_stop) & RESULT
        return (word_stop, word_stop) if named else (key_end, separator)
    cell = _cell_end(text, body, key_end, stop, end) if key_end < i else -1
    if cell < floor:
        return key_end, separator
    put(row, TABLE, _MEMBER)
    return cell, cell


@shared
def _field(
    text: Bytes, body: int, floor: int, word: Word, separator: int, number: Number, end: int, row: Row
) -> int:
    """Reads a step, a time or a rank. Returns its end, or -1 if the number is none of them."""
    (start, _, meaning), (i, stop, integer), bare = word, number, separator == NO_SEPARATOR
    if meaning & (STEP_KEY | COUNTER_KEY):
        return read_position(text, floor, start, meaning, separator, number, end, row)
    if meaning & TRAINING and integer:
        return read_pass(text, number, end, row)
    if meaning & TIME_KEY and not bare:
        stamped = read_time(text, i, end, STAMP, MINUTE, row) if integer else i
        stamped = stamped if stamped > i else read_time(text, i, end, EPOCH, MINUTE, row)
        return stamped if stamped > i else -1
    if not (meaning & RANK_KEY and integer):
        return -1
    if bare:
        _rank(text, body, start, number, end, row)
    elif stop == end and skip_back(text, start, body, WHITE) == body:
        pass  # by itself it is a setting, such as LoRA's
    elif _is_about_adapters(text, body, start, end):
        pass
    elif key_start(text, start, 0, floor, at(text, separator) == EQUALS) == start:
        put_first(row, SAID_RANK, numeral(text, i, end, row)[0])
    return stop


@shared
def _unmarked_key(
    text: Bytes, floor: int, word: Word, key_end: int, number: Number, unit: Unit, end: int, row: Row
) -> tuple[int, int]:
    """The start and end of a key that no separator follows. The start is -1 if there is none."""
    (start, word_stop, meaning), (_, stop, integer), (_, unit_end, kind) = word, number, unit
    if meaning & TOOK:
        return _duration_key(text, floor, start, key_end) if kind == DURATION else (-1, 0)
    if meaning & LINK:  # `loss is 2.3`
        key_end = start - 1
        start, meaning = word_before(text, start, floor)
    if key_end <= start or not (key_end == word_stop or meaning & RESULT):
        return -1, key_end
    plain = (integer and not kind) or is_a(at(text, stop - 1), LETTER)
    return _bare_key(text, floor, start, meaning, plain, unit_end, end, row), key_end


@shared
def _note_pair(
    text: Bytes, body: int, floor: int, start: int, key_end: int, i: int, unit: Unit, row: Row
) -> None:
    unit_start, unit_end, kind = unit
    if not kind and start > body + 8 and at(text, start - 2) == PIPE and get(row, STEP) == ABSENT:
        unit_start, unit_end = _heading_unit(text, body, start)
        flag(row, PROGRESS if unit_end else 0)
    if get(row, POINTS) > (1 if get(row, FLAGS) & PROGRESS else 0):
        note_phase(text, floor, start, key_end, row)
    add_point(
        row, span(start, key_end, row) if start < key_end else _TIME, span(unit_start, unit_end, row), i
    )


@shared
def _key(
    text: Bytes, floor: int, word: Word, key_end: int, separator: int, number: Number, unit: Unit, end: int, row: Row
) -> tuple[int, int]:  # fmt: skip
    """The start and end of the key whose last word this is. The start is -1 if there is none."""
    start, word_stop, meaning = word
    if word_stop < key_end and is_a(at(text, word_stop), QUOTES):
        return start, word_stop
    if separator == NO_SEPARATOR:
        return _unmarked_key(text, floor, word, key_end, number, unit, end, row)
    touching = at(text, separator) == COLON and number[0] == separator + 1
    plain = number[2] and not unit[2] and peek(text, number[1], end) != SLASH
    if touching and plain and get(row, STEP) == ABSENT and get(row, POINTS) == 0:
        return -1, key_end  # `host:8000`, `cuda:0`, `train.py:41`
    one_word = at(text, separator) == EQUALS and key_end == separator and at(text, word_stop) != SPACE
    return key_start(text, start, meaning, floor, one_word), key_end


@large
def read_pair(text: Bytes, body: int, floor: int, separator: int, number: Number, end: int, row: Row) -> int:
    """`loss: 3.05`, `"step": 20`, `| loss 3.05 |`, `MA 16.2 GB`, `loaded in 3.2s` or `1200 tokens/s`.

    The key starts no earlier than `floor`. Returns the end of what was understood, or -1.
    """
    i, stop, integer = number
    mixed = mixed_duration_end(text, stop, end) if integer else -1
    if mixed >= 0:
        return mixed
    if separator >= 0 and is_range(text, floor, separator, stop, end):
        return -1
    key_end, separator = _key_end(text, body, floor, separator, number, end, row)
    bare, floor = separator == NO_SEPARATOR, max(floor, key_end - LONGEST_STRING)
    start, word_stop = last_word(text, key_end, floor)
    keyed = has_letter(text, start, word_stop) and not (bare and word_stop < key_end)
    unit = unit_after(text, stop, end)
    _, after, kind = unit
    fraction = integer and not kind and peek(text, skip(text, stop, min(stop + 1, end), WHITE), end) == SLASH
    meaning = _meaning(text, start, word_stop, fraction) if keyed else 0
    word = start, word_stop, meaning
    done = _field(text, body, floor, word, separator, number, end, row) if meaning and not kind else -1
    if done < 0 and keyed and word_stop < key_end and not kind:
        done = read_structured(text, body, separator, number, end, row)
    if done >= 0:
        return done
    if meaning & EPOCH_KEY and not kind:
        after, fraction = total_after(text, stop, end, row)[1], False
    if continues(text, after, end) and not (fraction and keyed):
        return -1
    if meaning & EPOCH_KEY and not kind and not word_before(text, start, floor)[1] & NOT_STEP:
        flag(row, PROGRESS)
        key_end = word_stop
    elif keyed:
        start, key_end = _key(text, floor, word, key_end, separator, number, unit, end, row)
    elif kind == RATE and bare:
        start, key_end = unit[0], unit[1]
    else:
        start, key_end = (
            trailing_key(text, floor, i, after, kind == DURATION, end, row)
            if bare and not integer
            else (-1, 0)
        )
        if start == key_end and kind != DURATION:
            start = -1
        after = key_end if start >= 0 else after
    counted_noun = start > floor + 1 and keyed and not meaning & RESULT and is_a(at(text, start - 2), DIGIT)
    if (
        (start < 0 or counted_noun)
        and not fraction
        and (peek(text, unit[0], end) == PERCENT or not (integer or kind))
    ):
        named = subject(text, body, i, row)  # `accuracy on 10000 images: 54%`
        start, key_end = named if named[0] >= 0 else (start, key_end)
    if fraction and keyed and start >= 0:
        done = read_fraction(text, span(start, key_end, row), number, end, row)
    if done >= 0 or continues(text, unit[1] if fraction else after, end):
        return done
    if start < 0:
        return after if kind or not bare else -1
    _note_pair(text, body, floor, start, key_end, i, unit, row)
    if integer and keyed and not (kind or meaning & EPOCH_KEY):
        return read_share(text, span(start, key_end, row), after, end, row)
    return after
