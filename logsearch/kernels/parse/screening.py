"""Rules out templates by their stored parses, before any record is rebuilt."""

from __future__ import annotations

from logsearch.columns import Mark
from logsearch.kernels.parse.row import followed
from logsearch.kernels.parse.values import POINT, POINTS_SHIFT
from logsearch.kernels.runtime.bits import at, count_ones, item
from logsearch.kernels.runtime.source import Bytes, Ints, routine, shared
from logsearch.kernels.text.chars import LETTER, MINUS, PLUS, SPACE, is_a, peek, skip_to
from logsearch.kernels.text.layout import NAN_VALUE, NO, SIZE, SPELLED_KEY, START, TEMPLATE, VERDICT
from logsearch.kernels.text.rebuilding import cell
from logsearch.kernels.text.records import copy_visible

_SPARED = 4  # in a verdict, for a while
_WORDS, _JOINED, _UNDERSCORE = Mark.WORDS, Mark.JOINED, ord("_")


@shared
def _is_nan(text: Bytes, i: int, end: int) -> bool:
    first = peek(text, i, end)
    return peek(text, i + 1 if first == MINUS or first == PLUS else i, end) | 0x20 == 0x6E


@shared
def _spells_at(text: Bytes, i: int, end: int, words: Bytes, length: int) -> bool:
    """In either case. A space between two words stands for any bytes that are no letters."""
    for place in range(length):
        if at(words, place) == SPACE:
            i = skip_to(text, i, end, LETTER)
        elif i < end and at(text, i) | 0x20 == at(words, place) | 0x20:
            i += 1
        else:
            return False
    return True


@shared
def _may_spell(text: Bytes, end: int, key: int, unit: int, words: Bytes, length: int, way: int) -> bool:
    """A key that is one of the grammar's strings may, unless it must be spelled: then the words must not go on with
    another. A table's cell need only have the first word."""
    start, size = followed(key, 0)
    if size == 0:
        return way != SPELLED_KEY
    is_cell = unit == _WORDS or unit == _JOINED
    if is_cell:
        for place in range(length - 1, -1, -1):
            length = place if at(words, place) == SPACE else length
    end, anywhere = min(start + size, end), is_cell or way != SPELLED_KEY
    for i in range(start, end):
        may_start = (
            anywhere or i == start or not (is_a(at(text, i - 1), LETTER) or at(text, i - 1) == _UNDERSCORE)
        )
        if may_start and _spells_at(text, i, end, words, length):
            return True
    return False


@routine
def screen_points(
    firsts: Bytes, templates: Ints, count: int, which: Ints, records: int,
    parses: Ints, size: int, words: Bytes, length: int, way: int, visible: Bytes,
) -> int:  # fmt: skip
    """Keeps the templates that have a point whose key may have these words, in one of `layout`'s ways, and those
    with a record that parses unlike them. Returns their count, or -1 if the parses do not fit."""
    start, kept = 1 + item(parses, 0), 0
    for odd in range(1, min(start, size)):
        if not 0 <= item(parses, odd) < records:
            return -1
        templates[TEMPLATE * item(which, item(parses, odd)) + VERDICT] |= _SPARED
    for template in range(count):
        if not 0 < start <= size - 2:
            return -1
        points = start + 2 + count_ones(item(parses, start + 1))
        start = points + POINT * (item(parses, start) >> POINTS_SHIFT)
        verdict, found = cell(templates, template, VERDICT), False
        if verdict != NO and start <= size:
            first = cell(templates, template, START)
            end = copy_visible(visible, 0, firsts, first, first + cell(templates, template, SIZE))
            for point in range(points, start, POINT):
                if way != NAN_VALUE or _is_nan(visible, followed(item(parses, point + 2), 0)[0], end):
                    key, unit = item(parses, point), item(parses, point + 1)
                    found = found or _may_spell(visible, end, key, unit, words, length, way)
        verdict = verdict & ~_SPARED if found or verdict & _SPARED else NO
        templates[TEMPLATE * template + VERDICT] = verdict
        kept += 0 if verdict == NO else 1
    return kept
