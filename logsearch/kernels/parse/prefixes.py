"""Reads the prefixes before a record's message, which nest in any order. Format files say what they are."""

from __future__ import annotations

from logsearch.columns import ABSENT, INNER_SPEAKER, LEVEL, OUTER_SPEAKER, WRAPPED
from logsearch.kernels.parse import grammar as g
from logsearch.kernels.parse.patterns import find_trailer, first_match
from logsearch.kernels.parse.row import LONGEST_STRING, Row, flag, get, put, span
from logsearch.kernels.runtime.bits import item
from logsearch.kernels.runtime.source import Bytes, Ints, large, shared


@shared
def _note_speaker(start: int, stop: int, outermost: bool, row: Row) -> None:
    """Of a long label it keeps the end, where those of two processes differ."""
    put(
        row, OUTER_SPEAKER if outermost else INNER_SPEAKER, span(max(start, stop - LONGEST_STRING), stop, row)
    )


@large
def read_prefixes(text: Bytes, start: int, end: int, tables: Ints, row: Row) -> tuple[int, int, int]:
    """Returns the end of the last wrapper's prefix, that of all the prefixes, and where the message ends.

    The labels that say who spoke are noted in two runs, since a stamp may stand between them.
    """
    inner = i = label = label_end = start
    runs, own = 0, start <= row[2] + 3  # past any byte-order mark; else it is glued to another record's end
    for _ in range(g.MOST_PREFIXES):
        levelled = get(row, LEVEL) != ABSENT
        pattern, (stop, _, time_end) = first_match(text, i, end, tables, g.PREFIXES, row)
        if not pattern:
            break
        kind = item(tables, pattern + g.KIND)
        if kind & (g.QUOTED | g.PARTIAL) and own:
            flag(row, WRAPPED)
            return end, end, end
        if kind & g.SPEAKER and own:
            if time_end != label_end or not runs:
                label, runs = time_end, runs + 1
            label_end = stop
            _note_speaker(label, stop, runs == 1, row)
        end = find_trailer(text, stop, end, tables, pattern, row)[0]
        inner, i = inner if kind & g.LOGGER else stop, stop
        if kind & g.LOGGER and not levelled and get(row, LEVEL) != ABSENT:
            break  # a logger's whole header, after which the program speaks
    return inner, i, end
