"""Searches that go on to a run's facts: filters on fields, and hits that have them."""

import sys
from collections.abc import Container, Iterable, Iterator, Sequence
from itertools import chain, repeat
from typing import Any

from logsearch.runs.reader import IndexReader
from logsearch.search.filters import Filters
from logsearch.search.hits import FIELDS, Hit
from logsearch.search.query import Query
from logsearch.search.scan import Scan
from logsearch.search.text import Found
from logsearch.store.catalog import Run
from logsearch.tables.rows import AsTime, time_at, time_text


def matches(
    reader: IndexReader,
    query: Query,
    runs: Sequence[Run] | None = None,
    filters: Filters | None = None,
    done: Container[Run] = (),
    most: int = sys.maxsize,
    limited: bool = False,
) -> Iterator[Found]:
    """The matching records of each block that has some. The caller may add runs to `done` as it goes.

    It gives up after `most` stretches. If `limited`, the caller wants only the first hits.
    """
    scan, pieces = Scan(reader, query, filters, most=most), None
    if filters and (periods := filters.ranges.get("near_time")):
        from logsearch.finding.periods import within

        pieces = within(reader, scan.candidate_pieces(runs), periods[0])
    blocks = scan.found(runs, done, limited, pieces)
    return filtered(reader, blocks, filters) if filters and filters.need_fields else blocks


def filtered(reader: IndexReader, blocks: Iterator[Found], filters: Filters) -> Iterator[Found]:
    """Loads NumPy only once there is a record to look at."""
    for first in blocks:
        from logsearch.finding.selection import selected

        yield from selected(reader, chain([first], blocks), filters)


def field_values(
    reader: IndexReader, found: Found, names: Sequence[str], as_time: AsTime = time_at
) -> list[list[Any]]:
    """These fields of some hits, in the types that users see."""
    data = reader.run(found.place.file.run)
    rows = (stretch := data.stretch_at(found.place)).rows_of(found.place.block, found.slots)
    return data.fields.values(stretch, rows, names, as_time)


def _values(reader: IndexReader, found: Found, fields: bool, as_time: AsTime) -> Iterator[tuple[Any, ...]]:
    """For each hit, all the values of `Hit`."""
    file = found.place.file
    texts = [text.decode(errors="replace") for text in found.texts]
    own: list[Iterable[Any]] = [repeat(None)] * (len(FIELDS) + 1)
    if fields:
        own = [*field_values(reader, found, FIELDS, as_time), repeat(reader.version_of(file))]
    context = map(found.context.__contains__, found.slots) if found.context else repeat(False)
    return zip(repeat(file.run.name), repeat(file.path), found.lines, texts, *own, context, strict=False)


def as_hits(reader: IndexReader, blocks: Iterable[Found], fields: bool) -> Iterator[Hit]:
    values = chain.from_iterable(_values(reader, found, fields, time_at) for found in blocks)
    return map(tuple.__new__, repeat(Hit), values)  # which is `Hit._make` with no Python


def as_rows(reader: IndexReader, names: Sequence[str], found: Found) -> Iterator[dict[str, Any]]:
    """The hits of a block for printing, with their times as text. `names` are the first fields of `Hit`."""
    return map(dict, map(zip, repeat(names), _values(reader, found, True, time_text)))
