"""Rules out templates by their stored parses, before any record is rebuilt."""

from __future__ import annotations

from logsearch.kernels.parse.row import followed
from logsearch.kernels.parse.values import POINT, POINTS_SHIFT
from logsearch.kernels.runtime.bits import at, count_ones, item
from logsearch.kernels.runtime.source import Bytes, Ints, routine, shared
from logsearch.kernels.text.chars import MINUS, PLUS, peek
from logsearch.kernels.text.layout import NO, SIZE, START, TEMPLATE, VERDICT
from logsearch.kernels.text.rebuilding import cell
from logsearch.kernels.text.records import copy_visible

_SPARED = 4  # in a verdict, for a while


@shared
def _is_nan(text: Bytes, i: int, end: int) -> bool:
    first = peek(text, i, end)
    return peek(text, i + 1 if first == MINUS or first == PLUS else i, end) | 0x20 == 0x6E


@shared
def _may_spell(text: Bytes, end: int, key: int, letters: Bytes, count: int) -> bool:
    """A key that is one of the grammar's strings may."""
    start, size = followed(key, 0)
    for i in range(start, min(start + size, end) - count + 1):
        same = 0
        while same < count and at(text, i + same) | 0x20 == at(letters, same) | 0x20:
            same += 1
        if same == count:
            return True
    return size == 0


@routine
def screen_points(
    firsts: Bytes, templates: Ints, count: int, which: Ints, records: int,
    parses: Ints, size: int, letters: Bytes, length: int, nan: int, visible: Bytes,
) -> int:  # fmt: skip
    """Keeps the templates that have a point whose key may have these letters, with `nan` only one of NaN, and those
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
                if not nan or _is_nan(visible, followed(item(parses, point + 2), 0)[0], end):
                    found = found or _may_spell(visible, end, item(parses, point), letters, length)
        verdict = verdict & ~_SPARED if found or verdict & _SPARED else NO
        templates[TEMPLATE * template + VERDICT] = verdict
        kept += 0 if verdict == NO else 1
    return kept
