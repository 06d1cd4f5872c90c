"""Searches that go on to a run's facts: filters on fields, and hits that have them."""

import sys
from collections.abc import Container, Iterable, Iterator, Sequence
from itertools import chain, repeat
from typing import TYPE_CHECKING

from logsearch.search.filters import Filters
from logsearch.search.hits import Hit
from logsearch.search.query import Query
from logsearch.search.scan import Scan
from logsearch.search.text import Found
from logsearch.store.catalog import Run, Snapshot

if TYPE_CHECKING:
    from logsearch.runs.run_data import RunData


def run_data(snapshot: Snapshot, run: Run) -> "RunData":
    """Loads NumPy and pyarrow, which a search with no fields does without."""
    from logsearch.runs.run_data import RunData

    return RunData.of(snapshot, run)


def matches(
    snapshot: Snapshot,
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
    blocks = Scan(snapshot, query, filters, most=most).found(runs, done, limited)
    return filtered(snapshot, blocks, filters) if filters and filters.need_fields else blocks


def filtered(snapshot: Snapshot, blocks: Iterator[Found], filters: Filters) -> Iterator[Found]:
    """Loads NumPy only once there is a record to look at."""
    for first in blocks:
        from logsearch.runs.selection import selected

        yield from selected(snapshot, chain([first], blocks), filters)


def as_hits(snapshot: Snapshot, blocks: Iterable[Found], fields: bool) -> Iterator[Hit]:
    for found in blocks:
        file = found.place.file
        texts = [text.decode(errors="replace") for text in found.texts]
        values = run_data(snapshot, file.run).hit_fields(found.place, found.slots) if fields else ()
        hits = map(Hit, repeat(file.run.name), repeat(file.path), found.lines, texts, *values)
        if found.context:
            yield from (
                hit._replace(context=slot in found.context)
                for hit, slot in zip(hits, found.slots, strict=True)
            )
        else:
            yield from hits
