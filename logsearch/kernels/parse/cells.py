"""Lines that may be a table's header or one of its rows. Each cell becomes a point, beside those read in general.

A record cannot tell whether it is part of a table. `runs/metrics/cells.py` puts rows and headers together.
"""

from __future__ import annotations

from logsearch.columns import ABSENT, BAR_NAME, DEVICE, FLAGS, HEADER, NO_POINTS, POINTS, STEP, TABLE, Mark
from logsearch.kernels.parse.guards import number_at
from logsearch.kernels.parse.keys import has_letter
from logsearch.kernels.parse.keywords import EPOCH_KEY, STEP_KEY, keyword
from logsearch.kernels.parse.number import any_number, has_decimal_comma, starts_number
from logsearch.kernels.parse.row import NO_UNIT, Row, add_point, flag, get, put, span
from logsearch.kernels.parse.units import unit_after
from logsearch.kernels.runtime.bits import HIGHS, at, between, equal, first_one, literal, look, shift_down
from logsearch.kernels.runtime.source import Bytes, large, shared
from logsearch.kernels.text.chars import (  # fmt: skip
    CLOSE_CURLY,
    COLON,
    COMMA,
    DIGIT,
    DOT,
    EQUALS,
    LETTER,
    OPEN_CURLY,
    OPEN_ROUND,
    OPEN_SQUARE,
    PERCENT,
    PIPE,
    QUOTE,
    SEMICOLON,
    SLASH,
    SPACE,
    TAB,
    UNDERSCORE,
    WHITE,
    find,
    has,
    is_a,
    peek,
    skip,
    skip_back,
    skip_to,
)

_PIPES, _COMMAS, _SPACES, _MEMBER = Mark.PIPES, Mark.COMMAS, Mark.SPACES, Mark.MEMBER
_WHOLE, _DECIMAL, _WORDS, _JOINED = Mark.WHOLE, Mark.DECIMAL, Mark.WORDS, Mark.JOINED
_SEMICOLONS = -1  # a layout that is stored as _COMMAS, since its cells mean the same
_LIGHT, _HEAVY, _DOUBLE = literal("│".encode()), literal("┃".encode()), literal("║".encode())
_BOX_DRAWING, _STAR = 0xE2, 0x2A
_MOST_CELLS, _LONGEST_WORDS = 500, 100
_MOST_WORDS, _MOST_CLOSE_HEADINGS = 4, 8  # of a heading; and in a header that has only single spaces


@shared
def _is_csv(layout: int) -> bool:
    return layout == _COMMAS or layout == _SEMICOLONS


@shared
def _rule_size(text: Bytes, i: int, end: int) -> int:
    """The bytes of an upright rule at `i`; 0 if there is none."""
    byte = peek(text, i, end)
    if byte != _BOX_DRAWING:
        return 1 if byte == PIPE else 0
    return 3 if has(text, i, end, _LIGHT) or has(text, i, end, _HEAVY) or has(text, i, end, _DOUBLE) else 0


@shared
def _next_rule(text: Bytes, i: int, end: int) -> int:
    """Where the next upright rule stands, or `end`."""
    while i < end:
        eight = look(text, i, end)
        found = equal(eight, PIPE) | equal(eight ^ HIGHS, _BOX_DRAWING - 0x80)
        i += first_one(found) >> 3
        if found:
            if _rule_size(text, i, end):
                return i
            i += 1
    return end


@shared
def _next_pair_mark(text: Bytes, i: int, end: int) -> int:
    """Where `:`, `=` or `{` next stands, or `end`."""
    while i < end:
        eight = look(text, i, end)
        found = equal(eight, COLON) | equal(eight, EQUALS) | equal(eight, OPEN_CURLY)
        if found:
            return i + (first_one(found) >> 3)
        i += 8
    return end


@shared
def _next_layout_mark(text: Bytes, i: int, end: int) -> int:
    """Passes over words, single spaces and the punctuation that `_layout` ignores. It may stop early."""
    while i < end:
        eight = look(text, i, end)
        found = (
            between(eight, COLON, EQUALS) | between(eight, OPEN_CURLY, PIPE) | between(eight, 1, SPACE - 1)
        )
        found |= equal(eight, COMMA) | equal(eight, QUOTE) | equal(eight ^ HIGHS, _BOX_DRAWING - 0x80)
        found |= equal(eight, SPACE) & shift_down(between(eight, 1, SPACE), 8)
        if found:
            return i + (first_one(found) >> 3)
        i += 7  # so that two spaces are seen together
    return end


@shared
def _layout(text: Bytes, first: int, end: int) -> tuple[int, int]:
    """What parts the cells, or 0 for a line of pairs or prose; and their end, which a progress bar may follow."""
    i, layout = first, 0
    while i < end:
        byte = at(text, i)
        if byte == EQUALS or byte == OPEN_CURLY:
            return 0, end
        elif byte == COLON and is_a(peek(text, i + 1, end), WHITE):
            digits = skip(text, i + 1, end, WHITE)
            after = skip(text, digits, end, DIGIT)
            return (_SPACES if after > digits and peek(text, after, end) == PERCENT and layout else 0), i
        elif byte == QUOTE and _is_csv(layout):
            i = find(text, i + 1, end, QUOTE)
        elif _rule_size(text, i, end):
            if i > first and at(text, i - 1) == PERCENT and not layout:
                return 0, end
            layout = _PIPES
        elif not layout and byte == SEMICOLON:
            layout = _SEMICOLONS
        elif not layout and byte == COMMA:
            in_cell = peek(text, skip(text, i + 1, end, DIGIT), end) == SEMICOLON  # `0,25;`
            layout = _SEMICOLONS if in_cell and has_decimal_comma(text, first, end) else _COMMAS
        elif not layout and (byte == TAB or (byte == SPACE and is_a(peek(text, i + 1, end), WHITE))):
            layout = _SPACES
        i = _next_pair_mark(text, i + 1, end) if layout == _PIPES else _next_layout_mark(text, i + 1, end)
    counts = keyword(text, first, skip(text, first, end, LETTER)) & (STEP_KEY | EPOCH_KEY)
    return (_SPACES if not layout and (counts or is_a(at(text, first), DIGIT)) else layout), end


@shared
def _cell(text: Bytes, i: int, end: int, layout: int) -> tuple[int, int, int]:
    """The start and end of the cell at `i`, and where the next begins, which after the last is beyond `end`."""
    if layout == _SPACES:
        stop = skip_to(text, i, end, WHITE)
        empty = peek(text, stop, end) == TAB and peek(text, stop + 1, end) == TAB
        return i, stop, end + 1 if stop == end else stop + 1 if empty else skip(text, stop, end, WHITE)
    start = stop = skip(text, i, end, WHITE)
    if _is_csv(layout):
        separator = COMMA if layout == _COMMAS else SEMICOLON
        if peek(text, start, end) == QUOTE:
            stop = find(text, start + 1, end, QUOTE)
            return start + 1, stop, find(text, stop, end, separator) + 1
        stop = find(text, start, end, separator)
        return start, skip_back(text, stop, start, WHITE), stop + 1
    stop = _next_rule(text, start, end)
    following = stop + _rule_size(text, stop, end)
    while start < stop and at(text, start) == _STAR:  # Markdown's bold
        start += 1
    return start, skip_back(text, stop, start, WHITE), following if following < end else end + 1


@shared
def _value(text: Bytes, start: int, stop: int, layout: int, row: Row) -> tuple[int, int]:
    """The key and unit of a cell that is a number: `3`, `0.5 s`, `3/50` or `0.5 ± 0.1`. Else the key is 0."""
    if not starts_number(text, start, stop):
        return 0, 0
    if layout == _SEMICOLONS and has_decimal_comma(text, start, stop):
        _, i, integer = any_number(text, start, stop, COMMA)
    else:
        _, i, integer = number_at(text, start, stop, row)
    if i == start:
        return 0, 0
    unit, i, _ = unit_after(text, i, stop)
    rest = skip(text, i + 1, stop, DIGIT) if integer and peek(text, i, stop) == SLASH else i
    after = peek(text, skip(text, rest, stop, WHITE), stop)
    if after and after < 128 and after != OPEN_ROUND and after != _STAR and after != 0x2B:  # `+/-`
        return 0, 0
    return (_WHOLE if integer else _DECIMAL), span(unit, i, row)


@large
def _walk(
    text: Bytes, i: int, end: int, layout: int, noting: bool, labels: bool, row: Row
) -> tuple[int, int, int]:
    """The counts of cells, of numbers, and of numbers that follow another. With prose, there are no cells.

    With `labels`, words that single spaces part are one cell.
    """
    cells = numbers = neighbours = 0
    previous, previous_end = _WORDS, -2
    while i <= end and cells < _MOST_CELLS:
        start, stop, i = _cell(text, i, end, layout)
        while labels and i == stop + 1 and is_a(peek(text, i, end), LETTER) and at(text, stop) == SPACE:
            if not is_a(at(text, start), LETTER) or starts_number(text, i, end):
                break
            _, stop, i = _cell(text, i, end, layout)
        key, unit = _value(text, start, stop, layout, row)
        if key:
            numbers, neighbours = numbers + 1, neighbours + (0 if previous == _WORDS else 1)
            previous = key
        else:
            worded = has_letter(text, start, stop) and stop - start <= _LONGEST_WORDS
            joined = layout == _SPACES and start == previous_end + 1 and at(text, start - 1) == SPACE
            if worded and joined and previous != _WORDS:
                return 0, 0, 0
            key, unit = (span(start, stop, row) if worded else NO_UNIT), _WORDS
            if joined and previous == _WORDS:
                unit = _JOINED
            if is_a(peek(text, start, stop), DIGIT) and skip(text, start, stop, DIGIT) > start + 3:
                key = NO_UNIT  # a date or an identifier, which would make a text of every record
            previous = _WORDS
        if noting:
            add_point(row, key, unit, min(start, end - 1))
        cells, previous_end = cells + 1, stop
    return cells, numbers, neighbours


@shared
def _count_words(text: Bytes, i: int, stop: int) -> int:
    """Up to a bracketed unit."""
    words = 0
    while i < stop and at(text, i) != OPEN_ROUND and at(text, i) != OPEN_SQUARE:
        words, i = words + 1, skip(text, skip_to(text, i, stop, WHITE), stop, WHITE)
    return words


@large
def _is_header(text: Bytes, i: int, end: int, layout: int) -> bool:
    """Whether cells that are no numbers look like headings, and not like prose or code."""
    counts = keyword(text, i, skip(text, i, end, LETTER)) & (STEP_KEY | EPOCH_KEY)
    named = words = 0
    previous_end, most = -2, _MOST_CLOSE_HEADINGS if counts and layout == _SPACES else _MOST_WORDS
    while i <= end:
        start, stop, i = _cell(text, i, end, layout)
        first = peek(text, start, stop)
        if layout == _SPACES:
            words = words + 1 if start == previous_end + 1 and at(text, previous_end) == SPACE else 1
        else:
            words = _count_words(text, start, stop)
        if _is_csv(layout) and peek(text, i, end) == SPACE and (words > 1 or at(text, end - 1) == COMMA):
            return False
        if words > most or (layout != _PIPES and is_a(first, DIGIT)):
            return False
        if is_a(first, LETTER) or first == UNDERSCORE or first > 127:
            named += 1
        elif first and _is_csv(layout) and named:
            return False
        previous_end = stop
    return named > (0 if layout == _PIPES else 1) and at(text, end - 1) != DOT


@shared
def read_cells(text: Bytes, body: int, end: int, row: Row) -> None:
    first = skip(text, body, end, WHITE)
    if (
        first >= end
        or get(row, FLAGS) & NO_POINTS
        or get(row, TABLE) == _MEMBER
        or at(text, first) == CLOSE_CURLY
        or get(row, DEVICE) != ABSENT
    ):
        return
    if get(row, STEP) != ABSENT and get(row, POINTS) > 0:
        return
    layout, end = _layout(text, first, end)
    if not layout:
        return
    i = first + _rule_size(text, first, end)
    cells, numbers, neighbours = _walk(text, i, end, layout, False, False, row)
    if cells < 2 or (numbers == 1 and _is_csv(layout)) or (numbers and layout == _SPACES and not neighbours):
        return
    if not numbers:
        if get(row, POINTS) > (0 if get(row, BAR_NAME) == ABSENT else 1) or not _is_header(
            text, i, end, layout
        ):
            return
        flag(row, HEADER)
    put(row, TABLE, _COMMAS if _is_csv(layout) else layout)
    _walk(text, i, end, layout, True, layout == _SPACES and numbers > 0, row)
