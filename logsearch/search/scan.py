"""Runs a query: candidate blocks, then their text, then hits."""

from collections.abc import Container, Iterable, Iterator, Sequence
from itertools import islice, repeat
from typing import TYPE_CHECKING

from logsearch.search.candidates import candidates
from logsearch.search.filters import Filters
from logsearch.search.hits import Hit
from logsearch.search.query import Query
from logsearch.search.text import BlockText, Found
from logsearch.store.catalog import Run, Snapshot

if TYPE_CHECKING:
    from logsearch.search.run_data import RunData


def run_data(snapshot: Snapshot, run: Run) -> "RunData":
    """Loads NumPy and pyarrow, which a search with no fields does without."""
    from logsearch.search.run_data import RunData

    return RunData.of(snapshot, run)


def matches(
    snapshot: Snapshot,
    query: Query,
    runs: Sequence[Run] | None = None,
    filters: Filters | None = None,
    done: Container[Run] = (),
    most_blocks: int | None = None,
) -> Iterator[Found]:
    """The matching records of each block that has some. The caller may add runs to `done` as it goes."""
    allowed = None
    if filters:
        from logsearch.search.selection import Selection

        selection = Selection(filters)
    for place in islice(candidates(snapshot, query.need, runs), most_blocks):
        if place.file.run in done:
            continue
        if filters:
            allowed = selection.slots(run_data(snapshot, place.file.run), place)
            if not allowed:
                continue
        found = query.match(BlockText(place, place.segment.text(place.block)), allowed)
        if found.slots:
            yield found


def limited(blocks: Iterable[Found], limit: int | None) -> Iterator[Found]:
    """The first `limit` records."""
    if limit is None:
        yield from blocks
        return
    for found in blocks if limit > 0 else ():
        yield found.head(limit)
        limit -= len(found.slots)
        if limit <= 0:
            return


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


def find(
    snapshot: Snapshot,
    query: Query,
    runs: Sequence[Run] | None = None,
    filters: Filters | None = None,
    *,
    fields: bool = True,
) -> Iterator[Hit]:
    """The hits in run, file and line order. Without `fields` they have only those three and the text."""
    return as_hits(snapshot, matches(snapshot, query, runs, filters), fields)
