"""The records around one line of a file, with the redraws of a progress bar folded into the last."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from logsearch.finding.matches import as_hits
from logsearch.finding.selection import selected
from logsearch.formats.remembering import ZEROED
from logsearch.reports.patterns.shapes import BAR, shape
from logsearch.runs.metrics.bars import FULL_BAR
from logsearch.runs.reader import IndexReader
from logsearch.search.filters import Filters
from logsearch.search.reading import file_places, read_block
from logsearch.search.text import Found, Place
from logsearch.store.catalog import File
from logsearch.tables.rows import Row


class _Record(NamedTuple):
    line: int
    found: Found
    number: int  # among those found
    redraws: int = 0  # that it stands for, beside itself


@lru_cache(4096)
def _shape(template: bytes) -> str:
    return shape(template.decode(errors="replace"))


def _records(reader: IndexReader, places: Iterable[Place], filters: Filters, step: int) -> Iterator[_Record]:
    blocks = filter(None, map(read_block, places))
    for found in selected(reader, blocks, filters) if filters else blocks:
        for number in range(len(found))[::step]:
            yield _Record(found.lines[number], found, number)


def _is_redrawn(record: _Record, following: _Record) -> bool:
    """Neighbours of one shape are redraws if they share a line, or are bars and the first is not full."""
    text, other = (each.found.texts[each.number][:1001] for each in (record, following))
    if (pattern := _shape(text.translate(ZEROED))) != _shape(other.translate(ZEROED)):
        return False
    return (record.line == following.line and record.found.place.file.lines > 1) or (
        BAR in pattern and FULL_BAR.encode() not in text
    )


def _folded(records: Iterable[_Record], step: int, most: int | None) -> list[_Record]:
    """`step` is -1 if they come backwards."""
    kept: list[_Record] = []
    last = None
    for record in records:
        if last and _is_redrawn(*(last, record)[::step]):
            kept[-1] = (kept[-1] if step < 0 else record)._replace(redraws=kept[-1].redraws + 1)
        elif len(kept) == most:
            break
        else:
            kept.append(record)
        last = record
    return kept[::step]


def view(
    reader: IndexReader, file: File, line: int, before: int, after: int, filters: Filters, fields: bool
) -> list[Row]:
    """`context` is false for the line's own records."""
    places = list(file_places(reader, file))
    firsts = [place.first_line for place in places]
    start, end = max(bisect_left(firsts, line) - 1, 0), bisect_right(firsts, line)
    above = (each for each in _records(reader, places[start::-1], filters, -1) if each.line < line)
    own = (each for each in _records(reader, places[start:end], filters, 1) if each.line == line)
    below = (each for each in _records(reader, places[max(end - 1, 0) :], filters, 1) if each.line > line)
    records = [*_folded(above, -1, before), *_folded(own, 1, None), *_folded(below, 1, after)]
    rows: list[Row] = []
    for found, group in groupby(records, lambda record: record.found):
        shown = list(group)
        hits = as_hits(reader, [found.pick(record.number for record in shown)], fields)
        rows += [
            {**hit._asdict(), "context": hit.line != line, "redraws": record.redraws}
            for hit, record in zip(hits, shown, strict=True)
        ]
    return rows
