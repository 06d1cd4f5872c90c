"""Reads one record: its prefixes, its logger's fields, and then its message, by a format's measure or in general."""

from __future__ import annotations

from logsearch import columns
from logsearch.columns import (
    ABSENT,
    BLANK,
    FLAGS,
    HEADER,
    INDENTED,
    LEVEL,
    NO_POINTS,
    POINTS,
    PROGRESS,
    SAID_RANK,
    SILENT,
    STEP,
    TABLE,
    WRAPPED,
)
from logsearch.kernels.parse import grammar as g
from logsearch.kernels.parse.cells import read_cells
from logsearch.kernels.parse.guards import has_code
from logsearch.kernels.parse.logger import fields_end, read_logger
from logsearch.kernels.parse.message import read_message
from logsearch.kernels.parse.patterns import first_match
from logsearch.kernels.parse.prefixes import read_prefixes
from logsearch.kernels.parse.row import Row, flag, get, put
from logsearch.kernels.runtime.bits import item
from logsearch.kernels.runtime.source import Bytes, Ints, shared
from logsearch.kernels.text.chars import WHITE, has, skip
from logsearch.kernels.text.layout import READ_LIMIT
from logsearch.kernels.text.rebuilding import BOM
from logsearch.kernels.text.records import trimmed, within_limit

_MOST_GLUED = 4


@shared
def _note_place(column: int, place: int, usual: int, row: Row) -> None:
    if place != usual:
        put(row, column, min(place - row[2], READ_LIMIT - 1))


@shared
def _is_measure(text: Bytes, body: int, end: int, tables: Ints, row: Row) -> bool:
    pattern = first_match(text, body, end, tables, g.MEASURES, row)[0]
    if pattern:
        flag(row, HEADER if item(tables, pattern + g.KIND) & g.HEADING else PROGRESS)
        put(row, TABLE, item(tables, pattern + g.TABLE_NAME))
    return pattern != 0


@shared
def read_record(text: Bytes, start: int, whole_end: int, tables: Ints, row: Row) -> None:
    end = trimmed(text, start, whole_end)
    if end == start:
        flag(row, BLANK)
        return
    end = within_limit(text, start, min(end + 1, whole_end))  # a prefix may end in a space
    if has_code(text, start, end, row):
        flag(row, WRAPPED)
        return
    start += 3 if has(text, start, end, BOM) else 0
    fields = start
    for glued in range(_MOST_GLUED):
        inner, message, stop = read_prefixes(text, start, end, tables, row)
        whole = message > inner and get(row, LEVEL) != ABSENT
        last = max(trimmed(text, start, stop), message)
        body = read_logger(text, inner, message, last, row)
        if not glued:
            fields = message if whole or body == inner else fields_end(text, message, body, last)
            _note_place(columns.INNER, inner, row[2], row)
            _note_place(columns.MESSAGE, message, inner, row)
            _note_place(columns.BODY, fields, message, row)
            _note_place(columns.END, stop, end, row)
            flag(row, SILENT if trimmed(text, inner, last) == inner else 0)
            if _is_measure(text, fields, last, tables, row):
                return
        start, end = read_message(text, body, last, row), last
        if not glued:
            read_cells(text, fields, start, row)
            if skip(text, inner, body, WHITE) > inner + 1 and get(row, POINTS) == 0:
                flag(
                    row, INDENTED if get(row, STEP) == ABSENT else 0
                )  # YAML's `info:` passes for a logger's field
        if start >= end:
            break
    if get(row, FLAGS) & NO_POINTS:
        put(row, POINTS, 0)
        put(row, STEP, ABSENT)
        put(row, SAID_RANK, ABSENT)
